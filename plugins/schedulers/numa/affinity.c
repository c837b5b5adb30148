#include "affinity.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* An entry of `writers` is a datum's hash, with one more than the node in its lowest byte. A datum
 * has one slot, and is forgotten when another takes it. */
#define SLOT_BITS 18
#define NODE_MASK UINT64_C(255)
#define REMEMBERED_NODES 255
/* A written datum that leaves its node has to come back, while a copy of an input serves later
 * readers too. So one output outweighs two inputs of its size. */
#define WEIGHT_OF_WRITES 3

bool affinity_make(affinity *self, const hd_sched_host *host, const layout *machine)
{
    *self = (affinity){host, machine, NULL};
    for (uint32_t i = 0; i < machine->node_count; i++) {
        if (machine->nodes[i].shares_memory) {
            self->writers = calloc((size_t)1 << SLOT_BITS, sizeof *self->writers);
            return self->writers != NULL;
        }
    }
    return true;
}

void affinity_free(affinity *self)
{
    free((void *)self->writers);
}

static uint64_t hash_of(uint64_t datum)
{
    return (datum ^ (datum >> 32)) * UINT64_C(0x9E3779B97F4A7C15);
}

static _Atomic uint64_t *slot_of(const affinity *self, uint64_t hash)
{
    return &self->writers[hash >> (64 - SLOT_BITS)];
}

/* A reduction works on a private copy, and an untracked use may not be a use at all. */
static bool reads(const hd_sched_operand *operand)
{
    return operand->mode == HD_READ || operand->mode == HD_READWRITE || operand->mode == HD_COMMUTE;
}

static bool writes(const hd_sched_operand *operand)
{
    return operand->mode == HD_WRITE || operand->mode == HD_READWRITE ||
           operand->mode == HD_COMMUTE;
}

void affinity_note_writes(const affinity *self, const hd_sched_task *task, uint32_t index)
{
    hd_sched_operand operand;
    for (size_t i = 0; self->writers && self->host->operand(self->host, task, i, &operand); i++) {
        if (!writes(&operand))
            continue;
        uint64_t hash = hash_of(operand.datum);
        uint64_t entry = index < REMEMBERED_NODES ? (hash & ~NODE_MASK) | (index + 1) : 0;
        /* Even an equal value would take the cache line from its readers. */
        if (atomic_load_explicit(slot_of(self, hash), memory_order_relaxed) != entry)
            atomic_store_explicit(slot_of(self, hash), entry, memory_order_relaxed);
    }
}

/* One more than the node, or 0. */
static uint32_t last_writer(const affinity *self, uint64_t datum)
{
    uint64_t hash = hash_of(datum);
    uint64_t entry = atomic_load_explicit(slot_of(self, hash), memory_order_relaxed);
    return (entry ^ hash) & ~NODE_MASK ? 0 : (uint32_t)(entry & NODE_MASK);
}

typedef struct tally {
    uint64_t in_memory[HD_MAX_MEMORIES];
    uint64_t written_on[1 + REMEMBERED_NODES]; /* by `last_writer` */
} tally;

static void count_bytes(const affinity *self, const hd_sched_task *task, tally *bytes)
{
    const hd_sched_host *host = self->host;
    uint32_t memories = self->layout->memory_count, nodes = self->layout->node_count;
    memset(bytes->in_memory, 0, memories * sizeof(uint64_t));
    memset(bytes->written_on, 0,
           (1 + (nodes < REMEMBERED_NODES ? nodes : REMEMBERED_NODES)) * sizeof(uint64_t));
    hd_sched_operand operand;
    for (size_t i = 0; host->operand(host, task, i, &operand); i++) {
        uint64_t weight = operand.bytes * (writes(&operand) ? WEIGHT_OF_WRITES : 1);
        /* What is only written is not fetched from another memory, but its pages stay put. */
        if (memories > 1 && reads(&operand)) {
            uint64_t holders = host->holders(host, task, i) & (UINT64_MAX >> (64 - memories));
            for (; holders; holders &= holders - 1)
                bytes->in_memory[__builtin_ctzll(holders)] += weight;
        }
        if (self->writers && (reads(&operand) || writes(&operand)))
            bytes->written_on[last_writer(self, operand.datum)] += weight;
    }
}

/* Positive if node a has more of the bytes than node b. A copy costs more than a remote access. */
static int compare(const affinity *self, const tally *bytes, uint32_t a, uint32_t b)
{
    const node *nodes = self->layout->nodes;
    uint64_t in_a = bytes->in_memory[nodes[a].memory], in_b = bytes->in_memory[nodes[b].memory];
    if (in_a == in_b) {
        in_a = a < REMEMBERED_NODES ? bytes->written_on[a + 1] : 0;
        in_b = b < REMEMBERED_NODES ? bytes->written_on[b + 1] : 0;
    }
    return (in_a > in_b) - (in_a < in_b);
}

uint32_t affinity_choose(const affinity *self, const hd_sched_task *task, uint32_t preferred,
                         bool *has_data)
{
    tally bytes;
    count_bytes(self, task, &bytes);
    const node *nodes = self->layout->nodes;
    uint32_t best = preferred;
    bool found = nodes[best].devices & task->devices;
    *has_data = false;
    for (uint32_t i = 0; i + 1 < self->layout->node_count; i++) {
        uint32_t other = nodes[preferred].nearest[i];
        if (!(nodes[other].devices & task->devices))
            continue;
        int order = found ? compare(self, &bytes, other, best) : 1;
        *has_data |= found && order;
        best = order > 0 ? other : best;
        found = true;
    }
    return best;
}
