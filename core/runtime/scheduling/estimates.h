/* How long tasks and copies take, learnt while a scheduler wants to know. Any thread may learn and
 * ask; of two samples that arrive at once, one may be lost. Times are nanoseconds. */
#ifndef HEDDLE_RUNTIME_SCHEDULING_ESTIMATES_H
#define HEDDLE_RUNTIME_SCHEDULING_ESTIMATES_H

#include "device/queued.h"

/* False if memory is short. Without the user's cache, it only learns afresh. */
bool estimates_open(hd_runtime *runtime);
void estimates_close(hd_runtime *runtime);

/* HD_NO_ESTIMATE until it is calibrated. */
uint64_t estimate_run(const task *one, uint32_t device_index);
/* `at_most` says that its end may have been noticed late. */
void estimate_learn_run(const task *one, uint32_t device_index, uint64_t time, bool at_most);

uint64_t estimate_copy(const queued *on, uint32_t queue, size_t bytes);
void estimate_learn_copy(const queued *on, uint32_t queue, size_t bytes, uint64_t time);

#endif
