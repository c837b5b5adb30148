/* A runtime's place among the ranks.
 *
 * An exchange gets a number on a channel when it is submitted (channel.h). Once it is due, a worker
 * hands it to the courier, a thread that alone calls the transport (link.h). There it meets its
 * partners (meeting.h): all offer their terms to each other, and so all come to the same verdict.
 */
#ifndef HEDDLE_RUNTIME_RANKS_RANKS_H
#define HEDDLE_RUNTIME_RANKS_RANKS_H

#include "frame.h"

struct meeting;

typedef enum ranks_stage {
    RANKS_OPENING,
    RANKS_OPEN,
    RANKS_CLOSING, /* nothing more is submitted, so what others wait for in vain is refused */
    RANKS_LEAVING  /* every task is over */
} ranks_stage;

typedef struct ranks {
    /* Fixed once it is open. */
    hd_runtime *runtime;
    uint32_t rank, count;
    struct channel *everyone;

    /* Ranks that close with different ones have run different programs, and hd_close says so. */
    uint64_t signature;

    /* This lock comes after every other. */
    pthread_mutex_t lock;
    pthread_cond_t news; /* for the courier, and for whoever waits for it */
    hashtable channels;
    GQueue inbox; /* meetings that the courier has yet to see */
    ranks_stage stage;
    bool is_joining; /* in the transport's `open` */
    bool has_courier, is_nudged;
    bool is_starved; /* there was no memory for a meeting, which its partners would await in vain */
    bool is_settled; /* the courier has heard all that this stage waits for */
    atomic_bool naps;
    pthread_t courier;

    /* The courier's. It holds this lock while it works, and takes no domain's meanwhile. */
    pthread_mutex_t work_lock;
    plugin *transport; /* NULL unless one is open */
    ranks_stage stage_seen;
    struct link *links; /* by rank */
    hashtable meetings;
    GQueue loopback;          /* offers from this rank to itself */
    GQueue over;              /* meetings whose tasks are to end */
    size_t waiting, sending;  /* meetings that have been joined; messages on their way out */
    uint32_t greeted, parted; /* other ranks */
    failure *fault;           /* why this rank or another could not open */
    failure *loss;            /* why the transport was given up */
    bool loss_is_heeded, loss_is_reported;
    bool has_diverged; /* an inferred transfer has shown that */
    uint32_t diverged_from;
} ranks;

/* Before any other plugin opens. Short of memory it may leave runtime->ranks NULL, which the other
 * three allow for. */
hd_status ranks_open(hd_runtime *runtime);
/* After them all, which gave `status`: returns that, or else the failure of another rank. */
hd_status ranks_greet(hd_runtime *runtime, hd_status status);
/* Once every task is over: waits for the other ranks to close. */
hd_status ranks_close(hd_runtime *runtime);
/* Once the workers have stopped. */
void ranks_free(hd_runtime *runtime);

/* courier.c */

hd_status courier_start(ranks *self);
/* NULL stands for one that there was no memory for. */
void courier_take(ranks *self, struct meeting *joining);
void courier_enter(ranks *self, ranks_stage stage);
/* Until every rank has opened, or has closed. */
void courier_await(ranks *self);
void courier_wake(ranks *self);

/* A worker has run out of tasks, perhaps for want of data. */
static inline void courier_nudge(ranks *self)
{
    if (unlikely(load_relaxed(&self->naps)))
        courier_wake(self);
}

/* divergence.c */

/* For the courier, now and then while it waits, with no lock: gives the transport up if the ranks
 * are out of step. */
void divergence_look(ranks *self);

/* part.c */

/* Stands in for the kernel of an exchange, even one that has failed. */
void exchange_start(frame *running);
/* Whether the runtime submitted it, for a region with an owner. */
bool exchange_is_inferred(const task *exchange);
/* For a replay that failed before it started: its exchanges still take part. */
void exchanges_forfeit(const task *replay);

/* meeting.c */

/* Under the top domain's lock: visits each exchange that has started, with words that it takes. */
typedef void (*exchange_visitor)(void *context, const task *exchange, char *words);
void exchanges_describe(hd_runtime *runtime, exchange_visitor visit, void *context);

#endif
