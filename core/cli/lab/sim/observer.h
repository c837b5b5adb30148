/* Feeds a simulated run to profiler plugins, as the runtime would. Tasks are named by their index,
 * and get the id that the scheduler sees. */
#ifndef HEDDLE_CLI_LAB_SIM_OBSERVER_H
#define HEDDLE_CLI_LAB_SIM_OBSERVER_H

#include "problem.h"

typedef struct observer observer;

observer *observer_new(const problem *observed, const char *scheduler);
/* Opens a profiler, and takes its host. Errors are the library's. */
hd_status observer_add(observer *self, const hd_plugin *profiler, hd_host *host);
/* Closes the profilers and frees it. Returns the first failure of any, which the caller frees, or
 * NULL. */
char *observer_close(observer *self);

/* Of the next `count` tasks. */
void observe_submissions(observer *self, uint32_t count, uint64_t time);
/* A run ends with the first, or else with the second for each task that it leaves. */
void observe_end(observer *self, uint64_t makespan);
void observe_unfinished(observer *self, uint32_t task);
/* Each of these is told by the time that it begins, but a fetch when it ends. */
void observe_run(observer *self, uint32_t worker, uint32_t task, bool has_first_block,
                 uint64_t begin, uint64_t end);
void observe_fetch(observer *self, uint32_t worker, uint32_t task, uint64_t begin, uint64_t end);
void observe_copy(observer *self, uint32_t from, uint32_t to, uint64_t bytes, uint64_t begin,
                  uint64_t end);

#endif
