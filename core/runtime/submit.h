/* Turns a descriptor into a task with edges. */
#ifndef HEDDLE_RUNTIME_SUBMIT_H
#define HEDDLE_RUNTIME_SUBMIT_H

#include "runtime.h"

/* What a task has besides its descriptor. */
typedef struct request {
    const char *file;
    int line;
    uint16_t traits;
    bool only_if_ready;      /* HD_BUSY unless all its predecessors are done */
    const ref_list *follows; /* more predecessors, whose failure is not its own */
} request;

/* Both are called under one hold of the domain's lock. The first either refuses and leaves no
 * trace, or gives the task its place in the order; the second lets it go. */
hd_status domain_prepare(domain *self, const hd_task_desc *desc, const request *extra,
                         task **prepared);
void domain_launch(domain *self, task *prepared);

/* The rest is what the quick way and the general one share. */

/* Lists each predecessor once, for the attempt that has this stamp. Returns the list's new end. */
ALWAYS_INLINE edge *edges_add(edge *end, uint64_t stamp, task_ref earlier, hd_hazard hazard)
{
    if (!ref_is_live(earlier))
        return end;
    ledger *entry = &earlier.task->ledger;
    if (entry->stamp == stamp) {
        *entry->edge |= EDGE_BIT(hazard);
        return end;
    }
    entry->stamp = stamp;
    entry->edge = end;
    *end = (edge)earlier.task | EDGE_BIT(hazard);
    return end + 1;
}

/* Makes the first free slot, whose payload is written, the newest task. Returns its id. */
ALWAYS_INLINE uint64_t domain_enrol(domain *self, task *slot, const hd_task_desc *desc,
                                    const request *extra, size_t edges_at, uint32_t edge_count)
{
    uint64_t id = count_up(&self->last_id);
    self->free_slots.count--;
    self->live.items[self->live.count++] = slot;
    slot->sched.id = id;
    slot->sched.devices = self->runtime->all_devices;
    slot->sched.worker = HD_NO_WORKER;
    slot->sched.priority = desc->priority;
    store_relaxed(&slot->parked, 0);
    store_relaxed(&slot->signals, 0);
    slot->edges_left = slot->edge_count = edge_count;
    slot->kernel = desc->kernel;
    slot->args_size = (uint32_t)desc->args_size;
    slot->edges_at = (uint32_t)edges_at;
    slot->use_count = (uint16_t)desc->use_count;
    slot->traits = extra->traits;
    slot->ledger.id = id;
    slot->ledger.pins = 1;
    slot->ledger.file = extra->file;
    slot->ledger.line = extra->line;
    slot->ledger.named = false;
    return id;
}

static inline void profile_live_edges(agent *source, const task *added)
{
    const edge *edges = task_edges(added);
    uint64_t id = added->sched.id;
    for (uint32_t i = 0, count = added->edge_count; i < count; i++)
        profile_emit(source, HD_PROFILE_EDGE, (uint32_t)__builtin_ctzl(edges[i]), id,
                     untag(edges[i])->ledger.id, 0);
}

/* A predecessor that has been swept needs no edge, but belongs in the picture. */
static inline void profile_swept_edge(agent *source, uint64_t id, task_ref earlier,
                                      hd_hazard hazard)
{
    if (earlier.id && !ref_is_live(earlier))
        profile_emit(source, HD_PROFILE_EDGE, hazard, id, earlier.id, 0);
}

#endif
