/* A launch, and a record of what the device did with it. */
#ifndef HEDDLE_CLI_CHECK_JOB_H
#define HEDDLE_CLI_CHECK_JOB_H

#include "../step.h"
#include "area.h"

#define MOST_OPERANDS 7

/* Change `launch`, the counts in `call`, `args` and the hook freely, before job_prepare. */
struct job {
    hd_launch launch;
    hd_call call;
    hd_operand operands[MOST_OPERANDS];
    hd_place places[MOST_OPERANDS];
    union {
        _Alignas(16) unsigned char bytes[64];
        step_args step;
    } args;
    view views[MOST_OPERANDS];
    rig *home;

    /* For HD_WAY_CPU: runs before each part, and may fail it. */
    hd_status (*hook)(job *self, const hd_call *call);
    void *context;

    bool is_prepared;
    uint64_t started_at;
    atomic_uint *runs;          /* for each part of each block */
    _Atomic uint64_t *clusters; /* where each block was reported */
    atomic_uint runs_ended, reports;
    atomic_bool is_over;
    hd_status outcome;
};

/* The rig frees jobs as it closes. */

/* One block on the first queue, in that way. */
job *job_new(rig *home, hd_way way, const char *kernel, const view *views, size_t count);
/* The step kernel, in the rig's way. What it will do is applied to `expected` by job_expect. */
job *job_of_step(rig *home, view target, view origin);
void job_expect(const job *self);
void job_free(void *self);

/* Builds the step kernel, if the rig's way needs that. Gives NULL, or why it cannot be run. */
const char *job_excuse(rig *home);

/* Asks `accepts`, and allocates scratch and workspace. False if the device declines. */
bool job_prepare(job *self);
/* Prepares it if need be, and ends the case if the device declines. If `launch` fails this gives
 * the status, and nothing is pending. */
hd_status job_try_start(job *self);
void job_start(job *self);
/* Starts it on an empty queue, and gives its outcome. */
hd_status job_run(job *self);

void job_require_each_run_once(const job *self);

/* For rig.c. */
typedef struct run_report {
    uint32_t engine, block, part;
    uint64_t begin, end;
} run_report;
void job_take_report(const hd_launch *launch, run_report run);
void job_end(job *self, hd_status outcome);

#endif
