/* A crew is the workers that share a device and a memory, and so are alike to a planner. */
#ifndef HEDDLE_LOOKAHEAD_CREWS_H
#define HEDDLE_LOOKAHEAD_CREWS_H

#include <heddle-plugin/scheduler.h>

typedef struct crew {
    uint32_t device, memory;
    uint32_t size;
    const uint32_t *workers;
} crew;

typedef struct crews {
    const hd_sched_host *host;
    crew *all;
    uint32_t count;
    uint32_t *of_worker;
} crews;

/* False if memory is short. Free them either way. */
bool crews_find(crews *self, const hd_sched_host *host);
void crews_free(crews *self);

static inline bool crew_may_run(const crews *self, uint32_t index, const hd_sched_task *task)
{
    if (task->worker != HD_NO_WORKER)
        return self->of_worker[task->worker] == index;
    return task->devices >> self->all[index].device & 1U;
}

/* How many of the crew would share the task's blocks. */
static inline uint32_t crew_width(const crews *self, uint32_t index, const hd_sched_task *task)
{
    uint32_t size = task->worker == HD_NO_WORKER ? self->all[index].size : 1;
    uint32_t blocks = size > 1 ? self->host->blocks(self->host, task) : 1;
    return blocks < size ? blocks : size;
}

/* From the task's start to its end, or HD_NO_ESTIMATE. */
static inline uint64_t crew_duration(const crews *self, uint32_t index, const hd_sched_task *task)
{
    uint64_t work = self->host->duration(self->host, task, self->all[index].workers[0]);
    uint32_t width = work == HD_NO_ESTIMATE ? 1 : crew_width(self, index, task);
    return width > 1 ? work / width : work;
}

/* For a task that has no estimate anywhere. */
uint64_t guess_duration(const hd_sched_host *host, const hd_sched_task *task);
/* The mean over the crews that may run it; at least 1, so that ranks fall along every edge. */
uint64_t mean_duration(const crews *self, const hd_sched_task *task);

#endif
