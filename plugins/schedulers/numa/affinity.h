/* Which node has a task's data. The host knows which memories do; among the nodes of one memory, a
 * datum counts as being where it was last written. Any thread may call these. */
#ifndef HEDDLE_NUMA_AFFINITY_H
#define HEDDLE_NUMA_AFFINITY_H

#include "layout.h"

typedef struct affinity {
    const hd_sched_host *host;
    const layout *layout;
    _Atomic uint64_t *writers; /* a cache, or NULL if no nodes share a memory */
} affinity;

/* False if memory ran out. Free it either way. */
bool affinity_make(affinity *self, const hd_sched_host *host, const layout *machine);
void affinity_free(affinity *self);

/* The task is about to run on that node. */
void affinity_note_writes(const affinity *self, const hd_sched_task *task, uint32_t index);

/* Of the nodes that may run the task, the one with most of its bytes, where written ones count
 * more. Among equals, the nearest to `preferred`. `has_data` says whether another has fewer. */
uint32_t affinity_choose(const affinity *self, const hd_sched_task *task, uint32_t preferred,
                         bool *has_data);

#endif
