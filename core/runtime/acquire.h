/* The caller's own access to data: a task that runs nothing, and ends when it is released. */
#ifndef HEDDLE_RUNTIME_ACQUIRE_H
#define HEDDLE_RUNTIME_ACQUIRE_H

#include "task.h"

/* On a worker: tells the program the outcome of hd_acquire_async. */
void acquire_call_back(task *acquire);

/* For one that is over: frees what it kept on a device. */
void acquire_end(task *acquire);

/* The queued device in whose space it is, or NULL. */
const struct queued *acquire_device(const task *acquire);

/* Releases every access that is held. False if there was none. */
bool acquires_release_all(hd_runtime *runtime);

/* Identifies the calling kernel, or else the calling thread. Never zero. */
uint64_t acquire_owner(const hd_runtime *runtime);

static inline bool acquire_is_held(const task *one)
{
    return (task_signals(one) & (SIGNAL_GRANTED | SIGNAL_RELEASED | SIGNAL_ABANDONED)) ==
           SIGNAL_GRANTED;
}

#endif
