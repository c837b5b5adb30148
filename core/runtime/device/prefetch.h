/* Brings a task's inputs before it starts, on the thread of a driver that has nothing else to do.
 *
 * Bytes are only copied while they cannot change: after their earlier writers are over, and before
 * the task, which all later writers follow, has started or been passed over. */
#ifndef HEDDLE_RUNTIME_PREFETCH_H
#define HEDDLE_RUNTIME_PREFETCH_H

#include "queued.h"

/* From any thread. It may be ignored. */
void prefetch_ask(task *later, uint32_t memory, uint64_t needed_at);

/* For the driver: grants the most urgent wish. False if there was none. */
bool prefetch_one(queued *on);

/* Returns once nothing more will be copied for a task that has SIGNAL_PREFETCHED. */
void prefetch_withdraw(const task *starting);

static inline void prefetch_end(task *starting)
{
    if (task_raise(starting, SIGNAL_STARTED) & SIGNAL_PREFETCHED)
        prefetch_withdraw(starting);
}

#endif
