/* A host for a scheduler, with simulated workers and time. It wakes a worker only when scheduler.h
 * says that it must, and then the one that a seed picks. */
#ifndef HEDDLE_CLI_CHECK_WORLD_H
#define HEDDLE_CLI_CHECK_WORLD_H

#include "../case.h"

#include <heddle-plugin/scheduler.h>

/* What happens in a world, and which faults are held against the scheduler. A task that is returned
 * twice, or to a worker that may not run it, always is. */
typedef struct plot {
    uint32_t devices, workers_each;
    uint32_t tasks;
    uint32_t seed;
    /* Each is a percentage of the tasks. */
    int dependent;  /* follow an earlier task */
    int restricted; /* are for some of the devices, or for one worker */
    int urgent;     /* have a priority */
    int returning;  /* are announced anew after `next` has returned them */
    int cancelled;  /* are submitted, but never ready */

    bool is_chain;       /* each task follows the one before */
    bool is_trickle;     /* all falls quiet after each submission */
    bool never_waits;    /* the program does not wait for its tasks */
    bool has_threads;    /* one for each worker */
    bool spoils_tasks;   /* a task's memory is garbage whenever the rules let it be */
    bool forgives_loss;  /* a task may be withheld for good */
    bool forgives_sleep; /* when all sleep with tasks ready, all are woken */
} plot;

typedef struct world world;

world *world_open(const subject *tested, plot story);
/* False if all have been submitted already. */
bool world_submit_next(world *self);
/* Submits the rest, and goes on until every task is over. */
void world_finish(world *self);
/* A digest of which worker got which task, in order. */
uint64_t world_history(const world *self);
void world_close(world *self);

#endif
