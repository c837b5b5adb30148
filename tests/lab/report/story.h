/* Builds the graph and timeline of a small run in memory. */
#ifndef HEDDLE_TESTS_LAB_REPORT_STORY_H
#define HEDDLE_TESTS_LAB_REPORT_STORY_H

#include "lab/timeline.h"

#define STORY_LANES 80
#define STORY_TASKS 64

typedef struct story_task {
    const char *kernel; /* "work" if NULL */
    const char *after;  /* its predecessors: "ab" for the first two tasks */
    uint64_t submitted;
    uint64_t devices; /* all if 0 */
    uint32_t only_on; /* a worker plus one */
    uint32_t blocks;  /* 1 if 0 */
} story_task;

/* Free it with dag_free. */
dag *story_new(void);
/* Each returns the index of the last lane that it adds. The workers come first. */
uint32_t story_workers(dag *self, uint32_t device, const char *engine, uint32_t count);
uint32_t story_lane(dag *self, uint32_t device, const char *engine);
uint32_t story_add(dag *self, story_task task);
void story_slice(dag *self, uint32_t lane_index, slice_kind kind, uint64_t subject, uint64_t begin,
                 uint64_t end);
/* Adds a task with one run. */
uint32_t story_run(dag *self, story_task task, uint32_t lane_index, uint64_t begin, uint64_t end);

#endif
