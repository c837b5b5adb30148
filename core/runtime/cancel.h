/* A cancelled task is only marked. It still waits for its predecessors, which keeps every order
 * that runs through it, and its descendants find the mark by looking up. */
#ifndef HEDDLE_RUNTIME_CANCEL_H
#define HEDDLE_RUNTIME_CANCEL_H

#include "runtime.h"

/* Under its domain's lock. */
void task_cancel(task *live);

/* With no lock: ends the pauses and the waits for events of tasks that have been cancelled. */
void cancellation_spread(hd_runtime *runtime);

#endif
