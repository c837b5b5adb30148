#include "workload.h"

#include "system.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_THREADS = 1024
};

uint64_t spin_rounds;
__thread tally *own_tally;
static tally tallies[MAX_THREADS];
static atomic_size_t tally_count;

static void allocate_pattern(pattern *self, size_t period, size_t cell_count)
{
    *self = (pattern){.steps = allocate(period * sizeof(step)),
                      .period = period,
                      .cells = allocate(cell_count * sizeof(cell)),
                      .cell_count = cell_count};
    pattern_reset(self);
}

static void make_chains(pattern *self, uint32_t count)
{
    allocate_pattern(self, count, count);
    for (uint32_t i = 0; i < count; i++)
        self->steps[i] = (step){.output = i, .edge_count = 1, .edges = {(uint8_t)count}};
}

/* Two rows take turns; a task reads the three nearest cells of the other row, around a ring. */
static void make_stencil(pattern *self)
{
    allocate_pattern(self, 2 * PATTERN_WIDTH, 2 * PATTERN_WIDTH);
    for (uint32_t i = 0; i < 2 * PATTERN_WIDTH; i++) {
        uint32_t column = i % PATTERN_WIDTH;
        uint32_t other_row = i < PATTERN_WIDTH ? PATTERN_WIDTH : 0;
        step *task = &self->steps[i];
        *task = (step){.output = i, .input_count = 3, .edge_count = 3};
        for (uint32_t k = 0; k < 3; k++) {
            uint32_t neighbour = (column + PATTERN_WIDTH - 1 + k) % PATTERN_WIDTH;
            task->inputs[k] = other_row + neighbour;
            task->edges[k] = (uint8_t)(PATTERN_WIDTH + column - neighbour);
        }
    }
}

/* One writer of cell 0, then its readers. */
static void make_fan_out(pattern *self)
{
    allocate_pattern(self, PATTERN_WIDTH + 1, PATTERN_WIDTH + 1);
    step *writer = &self->steps[0];
    for (uint32_t i = 1; i <= PATTERN_WIDTH; i++) {
        writer->edges[writer->edge_count++] = (uint8_t)i;
        self->steps[i] =
            (step){.output = i, .input_count = 1, .edge_count = 1, .edges = {(uint8_t)i}};
    }
}

/* Sweeps over a torus of tiles; a task reads the tiles to its left and above it. */
static void make_tiles(pattern *self, uint32_t side)
{
    uint32_t count = side * side;
    allocate_pattern(self, count, count);
    self->side = side;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t left = i - i % side + (i + side - 1) % side;
        uint32_t above = (i + count - side) % count;
        self->steps[i] = (step){.output = i, .input_count = 2, .inputs = {left, above}};
    }
}

bool pattern_create(const char *name, pattern *self)
{
    if (strcmp(name, "independent") == 0)
        make_chains(self, PATTERN_WIDTH);
    else if (strcmp(name, "chain") == 0)
        make_chains(self, 1);
    else if (strcmp(name, "stencil") == 0)
        make_stencil(self);
    else if (strcmp(name, "fan-out") == 0)
        make_fan_out(self);
    else if (strcmp(name, "tiles-100") == 0)
        make_tiles(self, 10);
    else if (strcmp(name, "tiles-10000") == 0)
        make_tiles(self, 100);
    else
        return false;
    return true;
}

void pattern_free(pattern *self)
{
    free(self->steps);
    free(self->cells);
}

void pattern_reset(const pattern *self)
{
    for (size_t i = 0; i < self->cell_count; i++)
        self->cells[i].value = mix(UINT64_MAX, i);
}

uint64_t pattern_checksum(const pattern *self)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < self->cell_count; i++)
        sum = mix(sum, self->cells[i].value);
    return sum;
}

/* Bound by latency, which a busy sibling hyperthread hardly changes. The chain continues from the
 * thread's previous task, so that the processor cannot overlap two spins. */
__attribute__((noinline)) void spin(tally *thread, uint64_t rounds)
{
    uint64_t state = thread->spin_state;
    for (uint64_t i = 0; i < rounds; i++)
        state = state * state + 1;
    thread->spin_state = state;
}

tally *tally_claim(void)
{
    size_t index = atomic_fetch_add(&tally_count, 1);
    if (index >= MAX_THREADS)
        die("more than %d threads ran tasks", MAX_THREADS);
    own_tally = &tallies[index];
    return own_tally;
}

const tally *tally_list(size_t *count)
{
    *count = atomic_load(&tally_count);
    return tallies;
}
