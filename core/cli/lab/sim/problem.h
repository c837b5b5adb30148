/* A graph on a machine: all that is the same for every scheduler. */
#ifndef HEDDLE_CLI_LAB_SIM_PROBLEM_H
#define HEDDLE_CLI_LAB_SIM_PROBLEM_H

#include "machine.h"

/* For each task, others in rising order. Its list ends where the next task's begins. */
typedef struct task_lists {
    uint32_t *first, *items;
} task_lists;

typedef struct problem {
    const dag *graph;
    machine *machine;
    /* By task, then by class, overhead included. DAG_NO_TIME where the class may not run it. */
    uint64_t *durations;
    uint32_t *only_worker; /* for each task, as in hd_sched_task; or NULL */
    task_lists successors;
    task_lists successors_past_joins; /* as a scheduler sees them; perhaps the same arrays */
    uint32_t *last_writers;           /* for each use, if there are several memories; or DAG_NONE */
    uint64_t total_bytes;
    uint64_t critical_path, work_bound;
} problem;

/* Both return NULL after a message. The first takes the machine. */
problem *problem_new(const dag *graph, machine *model);
problem *problem_on_recorded_machine(const dag *graph);
void problem_free(problem *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(problem, problem_free)

static inline uint64_t *problem_durations(const problem *self, uint32_t task)
{
    return &self->durations[(size_t)task * self->machine->class_count];
}

/* As in hd_sched_task. */
static inline uint64_t problem_devices(const problem *self, uint32_t task)
{
    uint64_t devices = 0;
    for (uint32_t i = 0; i < self->machine->class_count; i++)
        if (problem_durations(self, task)[i] != DAG_NO_TIME)
            devices |= self->machine->classes[i].devices;
    return devices;
}

static inline uint32_t problem_worker(const problem *self, uint32_t task)
{
    return self->only_worker ? self->only_worker[task] : HD_NO_WORKER;
}

static inline uint64_t problem_lower_bound(const problem *self)
{
    return MAX(self->critical_path, self->work_bound);
}

/* Such as `task 7 (gemm)` or `task "align_3" (bwa)`. The caller frees it. */
char *task_label(const dag *graph, uint32_t task);

/* Zeros, for g_free. It has huge pages if it can, since tasks run in no order that caches like. */
void *large_array(size_t count, size_t size);

/* The steps of making one. */

/* Takes the machine. The durations are for the caller to fill in, without overhead. */
problem *problem_begin(const dag *graph, machine *model);
/* Frees it and returns NULL, after a message, if it cannot be simulated. */
problem *problem_complete(problem *self);
void find_successors(problem *self);
void find_bounds(problem *self);

#endif
