/* Sleeping, waking and lending workers. While work flows, only `sleepers` is ever read.
 *
 * No wake-up is lost: whoever makes work publishes it and then reads `sleepers`; a worker raises
 * `sleepers` and then looks for work once more. The lock comes after the domain's. */
#ifndef HEDDLE_RUNTIME_PARK_H
#define HEDDLE_RUNTIME_PARK_H

#include "worker.h"

typedef struct park {
    OWN_LINES _Atomic uint32_t sleepers; /* drowsy or asleep */
    atomic_bool stopping;
    OWN_LINES _Atomic uint32_t searching; /* workers that will find new work without being woken */

    OWN_LINES pthread_mutex_t lock;
    pthread_cond_t news; /* for waiters */
    struct waiter *waiters;
    uint32_t asleep;
    int submitter_cpu;
    uint64_t quiet_at;  /* how many tasks there were when the submitter was found to have paused */
    const worker *turn; /* see turn.h */
    bool turn_is_promised; /* to a kernel that has yet to get that worker back */
    ARRAY(pthread_t) threads;

    /* See hd_set_interrupt_check. */
    bool (*interrupt_check)(void *context);
    void *interrupt_context;
    uint64_t interrupt_period;

    /* The silence that stall.c watches. */
    uint64_t progress, report_at;
} park;

void park_init(park *self);
void park_add_worker(park *self, worker *added);
hd_status park_start_threads(hd_runtime *runtime);
void park_stop_threads(hd_runtime *runtime);
void park_free(park *self);

/* These three take the lock only if someone sleeps. The first two need a fence before them. */
void park_wake_some(const agent *waker, uint64_t devices, uint32_t count);
static inline void park_wake_any(park *self, const agent *waker)
{
    if (unlikely(atomic_load(&self->sleepers)) && !atomic_load(&self->searching))
        park_wake_some(waker, UINT64_MAX, 1);
}
/* False if it was awake. */
bool park_wake(worker *sleeper);

void park_set_alarm(worker *sleeper, uint64_t time);
void park_tell_waiters(park *self);

/* For a worker's holder. The first says whether all the others sleep. The second says whether it is
 * now asleep, and no longer the caller's, as it is after the third, which answers `wanted`. */
bool park_begin_sleep(worker *self);
bool park_end_sleep(worker *self, bool found_work, uint64_t poll_at);
void park_yield(worker *self);

/* The rest need the lock. */

/* A worker on standby, or else, if allowed, a sleeping one; NULL if there is none. */
worker *park_borrow(hd_runtime *runtime, bool sleeping_too);
void park_give_back(worker *borrowed);
/* For a kernel that is about to block; it fails if a thread is needed and cannot start. */
hd_status park_hand_over(worker *self);
void park_take_back(worker *self);
/* If a worker shares this thread's processor, asks it to go to standby. */
void park_ask_for_worker(hd_runtime *runtime);
/* Sets those on standby to work, and the sleepers too if asked. */
void park_call_up(hd_runtime *runtime, bool sleeping_too);
/* Whether nothing runs, and nothing will unless the program acts. */
bool park_is_still(const struct waiter *asker);

#endif
