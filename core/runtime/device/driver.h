/* The worker of a queued device: it launches tasks ahead of the device, and finishes them as they
 * end. Everything here is for the holder of that worker, unless it says otherwise. */
#ifndef HEDDLE_RUNTIME_DRIVER_H
#define HEDDLE_RUNTIME_DRIVER_H

#include "job.h"

/* The most jobs that a device has at once. */
#define DRIVER_DEEPEST 256

typedef struct launch_queue {
    job *first, *last;
    job *unoffered; /* from this one on, nodes' successors have yet to be looked at */
    uint32_t depth;
    uint64_t operations;
    uint64_t watched; /* one past the operation that the device will ring for, or 0 */
    /* The first task, for dumps on any thread. The id is 0 if there is none. */
    _Atomic uint64_t first_id;
    _Atomic(const hd_kernel *) first_kernel;
} launch_queue;

typedef struct driver {
    queued *on;
    launch_queue *queues;
    uint32_t queue_count;
    uint32_t depth, shared_depth;
    uint64_t rings_seen, copies_seen; /* as of the last poll */
    bool has_prefetched;              /* since the last poll */
    bool was_copying; /* between the last two polls, so that ends were noticed late */
    uint64_t quiet_since, last_end;
    job *spare;
    task *first_follower, *last_follower; /* handed over, and waiting for room */
    task *set_aside; /* until `releases` moves on from the next; joined by `next_parked` */
    uint64_t releases_seen;

    OWN_LINES _Atomic(task *) handed_over; /* by any thread, newest first; see chain.h */
} driver;

/* NULL if memory is short. */
driver *driver_create(queued *on);
void driver_free(driver *self);

/* Finishes what has ended, and launches what may follow. False if there was nothing to do. */
bool driver_progress(seat *driving);
/* Whether it should leave ready tasks to the scheduler for now. */
bool driver_is_full(const driver *self);
/* Launches a task that the scheduler handed out, or passes it on, or fails it. False for a replay
 * that is to run task by task instead. */
bool driver_take(seat *driving, task *due);
/* Returns when nothing is left on its queues. */
void driver_drain(seat *driving);

/* Before it sleeps: asks the device to ring, and returns when to poll anyway. */
uint64_t driver_prepare_sleep(driver *self);
bool driver_has_news(const driver *self);

/* A device may hold launches back until it is polled, and should not idle through more copies. */
bool driver_should_poll(const driver *self);
/* For chain.c: whether there is room for this successor of a queued task, and launching it. */
bool driver_has_room_for(const driver *self, const task *later);
bool driver_chain(seat *driving, task *later, uint32_t queue);

#endif
