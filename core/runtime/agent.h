/* Whoever moves tasks along: a worker, or any other thread while it holds the domain's lock. */
#ifndef HEDDLE_RUNTIME_AGENT_H
#define HEDDLE_RUNTIME_AGENT_H

#include "stopwatch.h"
#include "task.h"

typedef struct agent {
    hd_runtime *runtime;
    uint32_t index; /* HD_NO_WORKER outside the workers */
    /* Tasks announced since it last asked for one. It will run one itself, so only the others
     * call for a wake-up. */
    uint32_t surplus;
    const task *last_announced;
    task *kept; /* ready, and unknown to the scheduler: this worker runs it next */

    struct domain *spare_nests;
    uint32_t spare_nest_count;

    uint64_t profile_kinds;
    stopwatch clock;
    _Atomic(hd_profile_event *) next_event; /* the delivering thread may read up to here */
    hd_profile_event *events_end;
    struct event_batch *batch;
    uint64_t next_sample;
    uint16_t lane;

    /* No counter is shared: totals are sums over the agents, taken rarely. */
    OWN_LINES _Atomic uint64_t announced;
    _Atomic uint64_t started;
    _Atomic uint64_t finished; /* top-level tasks */
    _Atomic uint64_t inner_finished;
    _Atomic uint64_t notify_at; /* a held submitter is to be told when `finished` gets here */
} agent;

#endif
