/* A worker is the right to run one block at a time on one engine. One of its own threads normally
 * holds it; a waiting thread of the program may borrow it. It gets another thread whenever a kernel
 * blocks in a wait, and that kernel takes it back before it goes on. */
#ifndef HEDDLE_RUNTIME_WORKER_H
#define HEDDLE_RUNTIME_WORKER_H

#include "device/device.h"
#include "intake.h"
#include "profile.h"
#include "thread.h"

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
    atomic_bool waits;
} offer;

/* See sprint.h. */
typedef struct sprint {
    _Atomic uint64_t ticket; /* the sprint's number above, the running node below */
    _Atomic(struct instance *) instance;
    _Atomic uint64_t first_due; /* by when node 0 had to be over, for the pace to be kept */
} sprint;

/* For operands and scratch. */
typedef struct arena {
    void *memory;
    size_t size;
} arena;

typedef struct worker {
    agent agent;

    /* Its holder's. */
    OWN_LINES device *device;
    struct driver *driver; /* of a queued device, or NULL */
    hd_worker_info info;
    uint32_t engine;
    bool searching; /* it counts in the runtime's `searching` */
    task *carried;  /* taken from the scheduler by a holder that could not run it */
    uint64_t idle_since;
    bool intake_was_thin;
    bool shared_blocks; /* since it last looked for work */
    arena arena;
    _Atomic uint64_t running_id; /* for dumps; zero between tasks */
    _Atomic(const hd_kernel *) running_kernel;

    OWN_LINES offer offer;
    OWN_LINES sprint sprint;
    intake batch;

    /* Changed under the park lock. */
    OWN_LINES _Atomic worker_state state;
    atomic_bool wanted;          /* by a held submitter, or by a kernel that is to go on */
    atomic_bool full;            /* a driver that takes no ready task for now */
    _Atomic uint64_t called_for; /* a driver was woken for work that these devices could do */
    bool held, lent, napping;
    bool turned_away; /* under the top domain's lock; see turn.h */
    uint32_t idle_threads, resumers;
    uint64_t alarm;   /* when the scheduler wants it woken, or HD_FOREVER */
    uint64_t poll_at; /* when a sleeping driver is to look at its queues, or HD_FOREVER */
    pthread_cond_t signal;
} worker;

/* A thread's hold on a worker. */
typedef struct seat {
    worker *worker;
    const unsigned *errors; /* this thread's error counter */
    struct seat *outer;     /* a kernel that waits may run its descendants */
    struct frame *frame;    /* the kernel that it runs; stale between tasks */
    unsigned depth;
    bool is_guest;   /* a thread of the program */
    bool must_leave; /* a guest has met work that it may not do */
} seat;

/* Every submission reads it. glibc keeps room for such variables even in a library loaded later. */
#ifdef __GLIBC__
__attribute__((tls_model("initial-exec")))
#endif
extern _Thread_local seat *current_seat;

struct waiter;

/* Runs tasks. False once the worker is asleep or another's. A guest, which has a waiter, may also
 * stop while it holds the worker, and then gets true. */
bool worker_work(worker *self, struct waiter *waiter);

/* Runs descendants on the stack of a kernel that waits. False if the waiter had better give the
 * worker up. */
bool worker_help(const struct waiter *waiting);

/* For a kernel that has taken its worker back. */
void worker_resume(worker *self);

/* Tries to put it to sleep. False if there is work after all; the caller then still holds it. */
bool worker_try_sleep(worker *self);

static inline void worker_show_running(worker *self, const hd_kernel *kernel, uint64_t id)
{
    store_release(&self->running_kernel, kernel);
    store_relaxed(&self->running_id, id);
}

static inline void worker_end_idle(worker *self)
{
    if (unlikely(self->idle_since)) {
        profile_phase(&self->agent, HD_PHASE_IDLE, self->idle_since, 0);
        self->idle_since = 0;
    }
}

/* Around getting a task's data into place. What was there already takes too little time to show. */
#define SHORTEST_FETCH_NS 5000

static inline uint64_t worker_begin_fetch(worker *self)
{
    worker_end_idle(self);
    return profile_begin(&self->agent, HD_PROFILE_PHASE);
}

static inline void worker_end_fetch(worker *self, uint64_t begin, const task *due)
{
    if (begin && profile_now(&self->agent, begin) - begin >= SHORTEST_FETCH_NS)
        profile_phase(&self->agent, HD_PHASE_FETCH, begin, due->sched.id);
}

#endif
