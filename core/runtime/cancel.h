/* A cancelled task is only marked. It still waits for its predecessors, which keeps every order
 * that runs through it, and its descendants find the mark by looking up. */
#ifndef HEDDLE_RUNTIME_CANCEL_H
#define HEDDLE_RUNTIME_CANCEL_H

#include "runtime.h"

/* Under its domain's lock. */
void task_cancel(task *live);
/* The same, but it spares the runtime's own tasks. Go newest first, or a successor might slip
 * through behind a task that is skipped. */
void task_cancel_with_others(task *live);

/* With no lock: ends the pauses and the waits for events of tasks that have been cancelled. */
void cancellation_spread(hd_runtime *runtime);

#endif
