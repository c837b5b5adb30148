/* Turns a descriptor into a task with edges. */
#ifndef HEDDLE_RUNTIME_SUBMIT_H
#define HEDDLE_RUNTIME_SUBMIT_H

#include "runtime.h"

#define MAX_ARGS_SIZE ((size_t)1 << 30)

/* What a task has besides its descriptor. */
typedef struct request {
    const char *file;
    int line;
    uint16_t traits;
    bool exchanges; /* it has claims to be numbered; see ranks/channel.h */
    /* Has the last word, once the edges are listed and their tasks stamped. */
    hd_status (*veto)(const hd_task_desc *desc, domain *self);
    const ref_list *follows; /* more predecessors, whose failure is not its own */
} request;

/* Both are called under one hold of the domain's lock. The first either refuses and leaves no
 * trace, or gives the task its place in the order; the second lets it go. */
hd_status domain_prepare(domain *self, const hd_task_desc *desc, const request *extra,
                         task **prepared);
void domain_launch(domain *self, task *prepared);
/* Both in one. */
hd_status domain_submit(domain *self, const hd_task_desc *desc, const request *extra,
                        hd_task *handle);

/* Submits a checked descriptor to where it belongs: a recording, the caller's nest, or the top. */
hd_status submit_anywhere(hd_runtime *runtime, const hd_task_desc *desc, request extra,
                          hd_task *handle);

/* Under the lock: `*ours` is `desc` with its uses, and its gate as one more, in `own_uses`. */
hd_status domain_copy_uses(domain *self, const hd_task_desc *desc, hd_task_desc *ours,
                           request *extra);

/* Put the task's name and place before this thread's error. */
COLD hd_status name_refused(const char *kernel, const char *file, int line);
COLD hd_status refuse_region(size_t index, const hd_buffer *buffer, const box *shape,
                             const char *fault);

/* A worker that runs successors directly would pass over priorities and restrictions. */
static inline void heed_hints(hd_runtime *runtime, const task *added)
{
    if (unlikely(added->sched.priority || (added->traits & TRAIT_RESTRICTED)) &&
        load_relaxed(&runtime->runs_successors))
        store_relaxed(&runtime->runs_successors, false);
}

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
    if (unlikely(self->last_id == self->last_reserved_id))
        domain_reserve_ids(self);
    uint64_t id = ++self->last_id;
    count_up(&self->submitted);
    self->free_slots.count--;
    self->live.items[self->live.count++] = slot;
    slot->sched.id = id;
    slot->sched.devices = desc->kernel->devices;
    slot->sched.worker = HD_NO_WORKER;
    slot->sched.priority = desc->priority;
    store_relaxed(&slot->parked, 0);
    store_relaxed(&slot->signals, 0);
    slot->edges_left = slot->edge_count = edge_count;
    slot->kernel = desc->kernel;
    slot->args_size = (uint32_t)desc->args_size;
    slot->edges_at = (uint32_t)edges_at;
    slot->use_count = (uint16_t)desc->use_count;
    slot->traits = extra->traits | desc->kernel->traits;
    slot->ledger.id = id;
    slot->ledger.pins = 1;
    slot->ledger.file = extra->file;
    slot->ledger.line = extra->line;
    slot->ledger.named = false;
    return id;
}

ALWAYS_INLINE void give_handle(task *added, hd_task *handle)
{
    if (handle) {
        added->ledger.named = true;
        *handle = task_handle(added);
    }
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
