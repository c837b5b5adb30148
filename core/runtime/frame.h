/* One run of a kernel, on the stack of the thread that runs it. */
#ifndef HEDDLE_RUNTIME_FRAME_H
#define HEDDLE_RUNTIME_FRAME_H

#include "runtime.h"

typedef struct frame {
    hd_call call; /* first, so that a call leads back to its frame */
    task *task;
    seat *seat;
    domain *nest;             /* its children, once it has any */
    struct task_pause *pause; /* it is to suspend when it returns */
    uint64_t began;           /* for profiles and estimates; zero if there are none */
    bool counted;             /* the task's `holds` is in use, and includes this run */
    bool failed;
    bool continues;  /* a profile has had the first piece of this run */
    bool is_reducer; /* init or combine */
    bool on_device;  /* on a queued one, whose worker this thread does not hold */
} frame;

static inline bool frame_only_computes(const frame *self)
{
    return self->is_reducer || self->on_device;
}

/* For a kernel on a queued device that tries more. */
COLD hd_status frame_refuse_on_device(const frame *self, const char *attempt);

/* The calling thread's hold on a worker of this runtime, or NULL. */
static inline seat *seat_of_caller(const hd_runtime *runtime)
{
    seat *held = current_seat;
    while (held && held->worker->agent.runtime != runtime)
        held = held->outer;
    return held;
}

/* A sprint leaves its nodes' memory alone, so a node gets its id only if its run turns out to need
 * it. */
static inline frame *frame_settle(frame *self)
{
    if (self->task->sched.id != self->call.task)
        self->task->sched.id = self->call.task;
    return self;
}

/* The kernel of this runtime that the calling thread is in, or NULL. */
static inline frame *frame_of_caller(const hd_runtime *runtime)
{
    const seat *held = seat_of_caller(runtime);
    return held ? frame_settle(held->frame) : NULL;
}

/* Refuses a call that is not the one which this thread is in. */
hd_status frame_of_call(const hd_call *call, const char *function, frame **found);

/* Brings the task's `holds` into use, so that the run ends in frame_finish. */
void frame_count(frame *self);
/* Adds one to the task's `holds`. */
void frame_hold_task(frame *self);

/* Around the time that the kernel has the worker: for profiles and the access checker. */
void frame_start_clock(frame *self);
void frame_stop_clock(frame *self);
void frame_enter(frame *self);
void frame_exit(frame *self);

/* After the kernel of a counted run has returned: suspends the task, or lets go of it. */
void frame_finish(frame *self);

#endif
