/* What the parts of the runner share. Kernels take steps too, so nothing here may assert. */
#ifndef HEDDLE_TESTS_RUNNER_H
#define HEDDLE_TESTS_RUNNER_H

#include "kernels.h"

#include <heddle/event.h>
#include <heddle/graph.h>
#include <heddle/scope.h>
#include <pthread.h>

#define STEP_FILE "program"

typedef struct step_state {
    job job;
    struct runner *runner;
    hd_access access;
    uint32_t digest; /* of what a held acquire found */
    hd_scope *scope;
    atomic_bool was_cancelled_from_within;
    struct errand *errands[MAX_BLOCKS];
} step_state;

typedef struct runner {
    const program *program;
    record *record;
    step_state *states;
    hd_runtime *runtime;
    hd_kernel *kernel, *host_kernel, *waiting_kernel;
    hd_reducer *reducers[REDUCTIONS];
    hd_graph_cache *graphs;
    hd_buffer **buffers;
    hd_task *handles;
    uint8_t **wrapped;
} runner;

/* Where steps are taken: in the program, in a kernel, or in a recording. */
typedef struct place {
    runner *runner;
    const hd_call *call;
    hd_graph *graph;
    hd_buffer **buffers;
    hd_task *handles;
} place;

/* These add up to a step's index. The first is its distance from its replay, if it is recorded; the
 * others come from the replay's scalars, which are a trail too. */
typedef struct trail {
    int distances[MAX_DEPTH + 1];
} trail;

/* The step's padding follows, filled with its line. */
typedef struct task_args {
    runner *runner;
    trail trail;
} task_args;

/* run.c */
result result_of(const runner *self, hd_status status);
void take_step(const place *where, const step *plan);

/* submissions.c */
hd_use use_of(const place *where, const step *plan, int index);
hd_status submit_step(const place *where, const step *plan);

/* bodies.c */
hd_status step_kernel(const hd_call *call);
void errands_finish(step_state *state);

#endif
