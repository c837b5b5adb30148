/* What dag.h and timeline.h promise. Each gives the first broken promise, or NULL. */
#ifndef HEDDLE_TESTS_LAB_READ_FAULTS_H
#define HEDDLE_TESTS_LAB_READ_FAULTS_H

#include "cli/lab/timeline.h"

const char *dag_fault(const dag *graph);
/* No task of the record began more than `skew` before its predecessors had ended. */
const char *schedule_fault(const dag *graph, uint64_t skew);

#endif
