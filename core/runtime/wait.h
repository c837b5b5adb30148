/* Threads waiting: the program's, which run tasks meanwhile, and kernels, which run descendants or
 * give their worker up. */
#ifndef HEDDLE_RUNTIME_WAIT_H
#define HEDDLE_RUNTIME_WAIT_H

#include "frame.h"

/* The task behind a handle, pinned. One that has been swept is NULL, and its outcome is known. */
typedef struct awaited {
    task *live;
    failure *cause;
} awaited;

typedef struct waiter {
    hd_runtime *runtime;
    frame *frame; /* NULL for a thread of the program */
    uint64_t deadline;
    uint64_t owner; /* see acquire_owner */

    task *const *targets; /* pinned; any one will do */
    size_t count;         /* zero to wait for room in the window */
    uint32_t or_signals;  /* any of these on a target will do as well as its end */
    bool for_event, for_all_children;
    const awaited *later; /* what the same call will wait for next */
    size_t later_count;

    uint64_t finished;       /* for room: how many tasks should have finished in all... */
    uint64_t least_finished; /* ...how many must... */
    uint64_t devices;        /* ...and where the latest tasks may run */
    uint32_t countdown;

    /* Under the park lock. */
    bool ended;
    struct waiter *next;
} waiter;

static inline bool waiter_is_satisfied(const waiter *self)
{
    if (!self->count)
        return runtime_finished_count(self->runtime) >= self->finished;
    for (size_t i = 0; i < self->count; i++) {
        if (task_is_done(self->targets[i]) || (task_signals(self->targets[i]) & self->or_signals))
            return true;
    }
    return self->frame && self->for_event && task_is_doomed(self->frame->task);
}

/* The same between tasks, where reading the other workers' counters each time would cost too much.
 */
static inline bool waiter_may_stop(waiter *self)
{
    if (!self->count && self->countdown--)
        return false;
    self->countdown = (uint32_t)MIN(self->runtime->options.window / 64, 15);
    return waiter_is_satisfied(self);
}

/* Deadlines are on clock_ns; zero only tries. */
uint64_t deadline_after(uint64_t timeout);

/* With no lock held. HD_OK once it is satisfied; after a time-out or an interrupt, the error is not
 * yet set. */
hd_status waiter_wait(waiter *self);

/* Whether a thread of the program waits for something that has not happened. */
bool wait_is_anyone_waiting(hd_runtime *runtime);

/* await.c: waits for tasks. They fail only if the wait does, never for the outcome of a task. */

/* The caller's own domain; refuses a kernel that may not block, unless it only tries. */
hd_status domain_for_waiting(hd_runtime *runtime, uint64_t timeout, domain **found);

/* These two are called with the caller's domain locked, and unlock it while they wait. */
hd_status wait_for_task(domain *home, task *pinned, uint32_t or_signals, uint64_t deadline);
/* For the tasks so far that pass the filter. They are swept afterwards. */
hd_status wait_for_earlier(domain *home, task_filter filter, uint64_t deadline);

/* hd_wait_all, which does return a task's failure. */
hd_status wait_for_all(domain *home, uint64_t deadline);

#endif
