/* An event is a task that runs nothing, in a domain of its own, so handles and waits serve for
 * both. Events change, and tasks pause on them, under the top domain's lock. */
#ifndef HEDDLE_RUNTIME_EVENT_H
#define HEDDLE_RUNTIME_EVENT_H

#include "frame.h"

#include <heddle/event.h>

/* A task that waits for an event with no thread. */
typedef struct task_pause {
    task *task;
    hd_task event;
    hd_resume_function resume; /* NULL if the event stands for the task's completion */
    void *context;
    domain *nest;
    failure *cause;                  /* of the event */
    struct task_pause *next, **link; /* among all the runtime's */
    struct task_pause *next_of_event, **link_of_event;
} task_pause;

/* Suspends the task as its kernel asked; it is then no longer the caller's. False if it has failed.
 */
bool pause_suspend(frame *running);

/* Stands in for the kernel of a task that resumes. */
hd_status pause_resume(const hd_call *call);

/* Under the top domain's lock: resumes the suspended tasks that have been cancelled. */
void pauses_interrupt(hd_runtime *runtime);

void pauses_free(hd_runtime *runtime);

#endif
