/* What a report says of one recorded run. Times are nanoseconds since the run's first slice. */
#ifndef HEDDLE_CLI_LAB_REPORT_ANALYSIS_H
#define HEDDLE_CLI_LAB_REPORT_ANALYSIS_H

#include "../timeline.h"

/* The status of a task that had not ended where its record is cut off. */
#define STATUS_CUT_OFF HD_BUSY

/* The page knows these by number. A worker is always in one of the first four. */
typedef enum lane_state {
    STATE_BUSY,      /* the subject is a task */
    STATE_NO_TASK,   /* on a lane that is not a worker's: nothing happened */
    STATE_DATA,      /* the subject is the task that it waited for */
    STATE_SCHEDULER, /* it ran nothing, though a task was ready for it */
    STATE_COPY       /* the subject is bytes */
} lane_state;
#define WORKER_STATES STATE_COPY

/* A track is a GArray of these. Each begins where the last ended, and they cover the span. */
typedef struct segment {
    uint64_t end;
    uint64_t subject : 61;
    uint64_t state : 3;
} segment;

/* One SLICE_RUN. */
typedef struct block_run {
    uint64_t begin, end;
    uint64_t taken; /* from then on its own worker answers for it, and no other */
    uint32_t task, worker;
    bool was_awaited; /* it could have begun when its task was ready, unlike a run that resumes */
} block_run;

typedef struct task_times {
    uint64_t ready, end;
    uint64_t run_time; /* blocks that ran side by side count once */
    size_t first_run;  /* in `runs_by_task`; its list ends where the next task's begins */
} task_times;

typedef struct analysis {
    const dag *graph;
    uint64_t span;
    uint32_t *lane_workers; /* whose each lane is, or HD_NO_WORKER */
    block_run *runs;        /* by worker, then by time */
    size_t *first_runs;     /* of each worker, and one more */
    block_run **runs_by_task;
    task_times *tasks;      /* one more ends the last list */
    GArray *critical_tasks; /* of uint32_t, in order; those that did not run are left out */
    uint64_t critical_length;
    GArray **tracks; /* one for each lane; a driver's has its engines' runs */
    GArray *critical_track;
} analysis;

/* The graph must have a timeline, and outlive the result. */
analysis *analyse(const dag *graph);
void analysis_free(analysis *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(analysis, analysis_free)

/* A time of the timeline's, as one within the span. */
static inline uint64_t analysis_time(const analysis *self, uint64_t time)
{
    uint64_t origin = self->graph->run->begin;
    return time <= origin ? 0 : MIN(time - origin, self->span);
}

/* The earliest, or NULL if the task never ran. */
static inline block_run *first_run_of(const analysis *self, uint32_t task)
{
    size_t first = self->tasks[task].first_run;
    return first < self->tasks[task + 1].first_run ? self->runs_by_task[first] : NULL;
}

#endif
