/* The state of rebuilding a record's machine. Each of its devices becomes a class. */
#ifndef HEDDLE_CLI_LAB_SIM_RECORDED_H
#define HEDDLE_CLI_LAB_SIM_RECORDED_H

#include "../timeline.h"
#include "problem.h"

typedef struct rebuilder {
    const dag *graph;
    const timeline *run;
    machine *result;
    uint32_t device_of_class[MOST_DEVICES];
    uint32_t *class_of_lane, *worker_of_lane; /* or DAG_NONE */
    uint32_t memory_of_device[MOST_DEVICES];
} rebuilder;

/* And the workers that tasks are tied to. */
void fill_durations(const rebuilder *self, problem *result);

#endif
