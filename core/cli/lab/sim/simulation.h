/* One run of a problem under one scheduler plugin, in simulated time. */
#ifndef HEDDLE_CLI_LAB_SIM_SIMULATION_H
#define HEDDLE_CLI_LAB_SIM_SIMULATION_H

#include "observer.h"

#include <heddle-plugin/plugin.h>

typedef enum slot {
    SLOT_NONE,
    SLOT_SUBMITTED,
    SLOT_READY,
    SLOT_NEXT,
    SLOT_FINISHED,
    SLOT_FLUSH,
    SLOT_COUNT
} slot;

/* Kept up to date, so that another process can tell where a scheduler crashed or hung. */
typedef struct whereabouts {
    uint64_t progress; /* changes while the run gets on */
    slot slot;         /* the scheduler's that was called last */
    uint32_t task;     /* that it was called with, or DAG_NONE */
    uint32_t worker;   /* likewise, or HD_NO_WORKER */
} whereabouts;

typedef struct simulation {
    const problem *problem;
    const hd_plugin *scheduler;
    const hd_host *host; /* the scheduler's */
    uint64_t seed;
    uint32_t window;    /* 0 for none */
    observer *observer; /* or NULL */
    volatile whereabouts *whereabouts;
} simulation;

typedef struct outcome {
    char *fault; /* what the scheduler did wrong, which the caller frees; or NULL */
    uint64_t makespan;
    double bytes_moved; /* once for each link that they cross */
    uint64_t transfers, evictions;
    /* By class. */
    uint64_t busy[MOST_DEVICES], tasks[MOST_DEVICES];
} outcome;

outcome simulate(const simulation *plan);

#endif
