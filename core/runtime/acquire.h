/* The caller's own access to data: a task that runs nothing, and ends when it is released. */
#ifndef HEDDLE_RUNTIME_ACQUIRE_H
#define HEDDLE_RUNTIME_ACQUIRE_H

#include "task.h"

/* On a worker: tells the program the outcome of hd_acquire_async. */
void acquire_call_back(task *acquire);

/* Releases every access that is held. False if there was none. */
bool acquires_release_all(hd_runtime *runtime);

/* Identifies the calling thread. */
const void *acquire_owner(void);

#endif
