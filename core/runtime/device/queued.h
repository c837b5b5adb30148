/* A queued device: the calls into its plugin, and waiting for it. From any thread. */
#ifndef HEDDLE_RUNTIME_QUEUED_H
#define HEDDLE_RUNTIME_QUEUED_H

#include "pool.h"
#include "worker.h"

/* Whoever needs a copy makes it, and holds the queue until it has ended. */
typedef struct copy_queue {
    pthread_mutex_t lock;
    _Atomic uint64_t operations;
} copy_queue;

/* An input to be brought ahead of time; see prefetch.h. */
typedef struct wish {
    task *task;
    uint64_t needed_at;
    uint32_t use;
    bool is_for_host;
} wish;

#define MOST_WISHES 64

typedef struct queued {
    agent reporter; /* for all its lanes */
    pthread_mutex_t report_lock;
    uint64_t *lane_ends;
    uint32_t first_lane;

    hd_runtime *runtime;
    const device *device;
    const hd_device_table *table;
    void *state;
    worker *worker;
    uint32_t index;  /* among the runtime's devices */
    uint32_t number; /* among the queued ones */
    uint32_t space;  /* the bit of the memory that it works on; see replica.h */
    copy_queue copies[HD_QUEUE_LAUNCH];

    _Atomic(char *) loss; /* why it is dead, or NULL */
    _Atomic uint64_t rings;
    _Atomic uint64_t releases; /* and whatever else may end the wait of a task that was set aside */
    _Atomic uint64_t crowded_until; /* nobody spins for it before then */
    pthread_mutex_t ring_lock;
    pthread_cond_t rung;

    /* Under the memory lock. */
    pool pool;
    GQueue by_age;         /* the replicas that can be evicted, least recently used first */
    GQueue wrapped;        /* the program's own */
    uint32_t passing_pins; /* those that will go without the program's help */
    uint32_t held_pins;
    wish wishes[MOST_WISHES];
    _Atomic uint32_t wish_count;
    const task *prefetching;
} queued;

/* NULL if memory is short. */
queued *queued_create(hd_runtime *runtime, const device *owner);
void queued_free(queued *self);

/* The device whose memory has this bit in a set of memories; NULL if there is none. */
queued *queued_with_memory(const hd_runtime *runtime, uint32_t memory);

static inline bool queued_is_unified(const queued *self)
{
    return self->device->flags & HD_DEVICE_UNIFIED;
}

static inline bool queued_is_lost(const queued *self)
{
    return load_acquire(&self->loss) != NULL;
}

/* Sets this thread's error to the cause. */
hd_status queued_report_loss(const queued *self);

/* A slot failed: makes that this thread's error, and takes note if the device is lost. */
hd_status queued_failed(queued *self, hd_status status, unsigned errors_before);

typedef struct move {
    hd_copy copy;
    struct replica *replica;
} move;

/* Fills in their `size`, `device` and `queue`, and returns when they have all ended. One without a
 * `host` is from a peer. */
hd_status queued_copy(queued *self, uint32_t queue, move *moves, size_t count);

void queued_ring(queued *self);
/* Has the tasks that wait for an acquire's room tried again. */
void queued_note_release(queued *self);
void queued_watch(queued *self, uint32_t queue, uint64_t operation);
/* When to poll again, if nothing has ended since `since`. */
uint64_t queued_next_poll(const queued *self, uint64_t since);
/* False, at once, if it is time to sleep instead; otherwise it lets other threads run. */
bool queued_spin(queued *self, uint64_t since);
/* Sleeps until then, or until `rings` has moved on from `seen`. */
void queued_sleep(queued *self, uint64_t seen, uint64_t since);

/* Emits an event that spans some time on one of its lanes. */
void queued_profile(queued *self, uint32_t lane, hd_profile_kind kind, uint32_t detail,
                    uint64_t first, uint64_t begin, uint64_t end);

#endif
