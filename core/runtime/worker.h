/* A worker is the right to run one block at a time on one engine. Its own thread normally holds
 * it; a waiting thread of the program may borrow it. */
#ifndef HEDDLE_RUNTIME_WORKER_H
#define HEDDLE_RUNTIME_WORKER_H

#include "config/setup.h"
#include "intake.h"
#include "profile.h"
#include "thread.h"

typedef struct device {
    plugin *plugin;
    uint32_t index_in_plugin;
    uint64_t flags;
    char *name;
    const hd_device_desc *desc;
    uint32_t first_worker, worker_count;
} device;

typedef enum worker_state {
    WORKER_AWAKE,
    WORKER_DROWSY, /* it can be woken, and is taking a last look for work */
    WORKER_ASLEEP,
    WORKER_STANDBY /* there is work, but its processor is left to a busy submitter */
} worker_state;

/* The blocks of a task, open to the other workers of the device. */
typedef struct offer {
    _Atomic uint64_t ticket; /* the offer's number above, the blocks unclaimed below */
    _Atomic(task *) task;
} offer;

typedef struct worker {
    agent agent;

    /* Its holder's. */
    OWN_LINES device *device;
    hd_worker_info info;
    uint32_t engine;
    bool searching; /* it counts in the runtime's `searching` */
    task *carried;  /* taken from the scheduler by a holder that could not run it */
    uint64_t idle_since;
    bool intake_was_thin;
    void *arena; /* operands and scratch */
    size_t arena_size;
    _Atomic(task *) running;

    OWN_LINES offer offer;
    intake batch;

    /* Changed under the park lock. */
    OWN_LINES _Atomic worker_state state;
    atomic_bool wanted; /* a held submitter asks to borrow it */
    bool lent, napping, has_thread;
    uint64_t alarm; /* when the scheduler wants it woken, or HD_FOREVER */
    pthread_cond_t signal;
    pthread_t thread;
} worker;

/* A thread's hold on a worker. */
typedef struct seat {
    worker *worker;
    const unsigned *errors; /* this thread's error counter */
    struct seat *outer;     /* a kernel may wait on another runtime, and so work for it */
} seat;

extern _Thread_local seat *current_seat;

struct waiter;

/* Runs tasks until the worker has gone to sleep or to standby (false), or until the waiter, which
 * may be NULL, is satisfied (true; the caller then still holds the worker). */
bool worker_work(worker *self, struct waiter *waiter);

/* Tries to put it to sleep. False if there is work after all; the caller then still holds it. */
bool worker_try_sleep(worker *self);

static inline void worker_end_idle(worker *self)
{
    if (unlikely(self->idle_since)) {
        profile_phase(&self->agent, HD_PHASE_IDLE, self->idle_since, 0);
        self->idle_since = 0;
    }
}

#endif
