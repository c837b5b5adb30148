/* What happened in a recorded run, real or simulated. Times are nanoseconds since it began. */
#ifndef HEDDLE_CLI_LAB_TIMELINE_H
#define HEDDLE_CLI_LAB_TIMELINE_H

#include "dag.h"

typedef enum slice_kind {
    SLICE_RUN,   /* `subject` is an index into the dag's tasks; a task has one for each block */
    SLICE_FETCH, /* the worker waited for that task's data */
    SLICE_COPY   /* `subject` is bytes */
} slice_kind;

typedef struct slice {
    uint64_t begin, end;
    uint64_t subject : 62;
    uint64_t kind : 2;
} slice;

/* As in hd_profile_host: the workers, and then the engines and copy queues of their devices. */
typedef struct lane {
    hd_worker_info info;
    GArray *slices; /* in order; they do not overlap */
} lane;

typedef struct task_history {
    uint64_t submitted;
    uint64_t devices; /* bit d is set if device d might have run it */
    uint32_t worker;  /* the only one that might have, or HD_NO_WORKER */
    uint32_t status;  /* an hd_status */
} task_history;

typedef struct timeline {
    char *scheduler;
    char *simulated_machine; /* NULL for a real run */
    lane *lanes;
    uint32_t lane_count, worker_count;
    task_history *tasks; /* as the dag's */
    uint64_t begin, end; /* of the first slice and of the last; or 0 and a simulation's makespan */
    bool is_cut_off;
} timeline;

#endif
