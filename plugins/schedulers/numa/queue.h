/* A first-in, first-out queue of tasks that neither allocates nor looks past tasks that a taker may
 * not run: it has a line for each set of devices. The caller locks it. All zero is empty. */
#ifndef HEDDLE_NUMA_QUEUE_H
#define HEDDLE_NUMA_QUEUE_H

#include <heddle-plugin/scheduler.h>

#include <stdatomic.h>

/* A line is a ring, joined by `link` and held by its newest task, whose `own` is the next line. */
typedef struct queue {
    void *lines;
    _Atomic uint64_t devices; /* that may run some task here */
} queue;

/* It needs no lock. */
static inline bool queue_has_task_for(const queue *self, uint64_t device_bit)
{
    return atomic_load(&self->devices) & device_bit;
}

static inline void queue_add(queue *self, hd_sched_task *task)
{
    void **line = &self->lines;
    hd_sched_task *newest;
    while ((newest = *line) && newest->devices != task->devices)
        line = &newest->own.pointer;
    *line = task;
    if (newest) {
        task->own.pointer = newest->own.pointer;
        task->link = newest->link;
        newest->link = task;
    } else {
        task->own.pointer = NULL;
        task->link = task;
        atomic_fetch_or(&self->devices, task->devices);
    }
}

static inline void queue_remove_line(queue *self, void **line)
{
    *line = ((hd_sched_task *)*line)->own.pointer;
    uint64_t devices = 0;
    for (const hd_sched_task *newest = self->lines; newest; newest = newest->own.pointer)
        devices |= newest->devices;
    atomic_store_explicit(&self->devices, devices, memory_order_release);
}

/* Of the lines that the device may take from, the one whose head was submitted first gives it. */
static inline hd_sched_task *queue_take(queue *self, uint64_t device_bit)
{
    void **chosen = NULL;
    hd_sched_task *task = NULL, *newest;
    for (void **line = &self->lines; (newest = *line); line = &newest->own.pointer) {
        if ((newest->devices & device_bit) && (!task || newest->link->id < task->id)) {
            chosen = line;
            task = newest->link;
        }
    }
    if (!chosen)
        return NULL;
    newest = *chosen;
    if (task == newest)
        queue_remove_line(self, chosen);
    else
        newest->link = task->link;
    return task;
}

#endif
