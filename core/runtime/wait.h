/* The program's threads waiting: for tasks, for an acquire, or for room in the window. */
#ifndef HEDDLE_RUNTIME_WAIT_H
#define HEDDLE_RUNTIME_WAIT_H

#include "runtime.h"

typedef struct waiter {
    hd_runtime *runtime;
    task *target;            /* NULL to wait for room */
    uint32_t or_signals;     /* any of these on the target will do as well as its end */
    uint64_t finished;       /* for room: how many tasks should have finished in all... */
    uint64_t least_finished; /* ...and how many must */
    uint32_t countdown;
    struct waiter *next;
} waiter;

static inline bool waiter_is_satisfied(const waiter *self)
{
    if (!self->target)
        return runtime_finished_count(self->runtime) >= self->finished;
    return task_is_done(self->target) || (task_signals(self->target) & self->or_signals);
}

/* The same between tasks, where reading the other workers' counters every time would cost too much.
 */
static inline bool waiter_may_stop(waiter *self)
{
    if (!self->target && self->countdown--)
        return false;
    self->countdown = (uint32_t)MIN(self->runtime->options.window / 64, 15);
    return waiter_is_satisfied(self);
}

bool wait_is_anyone_waiting(hd_runtime *runtime);

/* Deadlines are on clock_ns; zero only tries. */
hd_status wait_for_all(hd_runtime *runtime, uint64_t deadline);

/* The rest are called with the domain's lock, and let go of it while they wait. They fail only if
 * the wait does, never for the outcome of a task. */

/* The caller has pinned the target. */
hd_status wait_for_task(hd_runtime *runtime, task *target, uint32_t or_signals, uint64_t deadline);
/* For the tasks so far that use `buffer`, or for all if it is NULL. They are swept afterwards. */
hd_status wait_for_earlier(hd_runtime *runtime, const hd_buffer *buffer, uint64_t deadline);

/* Recycles finished tasks when that is worth it, and says whether the window is full. */
bool window_check(hd_runtime *runtime);
void window_hold(hd_runtime *runtime);

/* Never waits. */
static inline bool window_look(hd_runtime *runtime)
{
    return unlikely(load_relaxed(&runtime->domain.last_id) >= runtime->domain.check_at) &&
           window_check(runtime);
}

static inline void window_admit(hd_runtime *runtime)
{
    while (window_look(runtime))
        window_hold(runtime);
}

#endif
