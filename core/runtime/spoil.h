/* How failure flows with the data. None of this runs while every task succeeds. */
#ifndef HEDDLE_RUNTIME_SPOIL_H
#define HEDDLE_RUNTIME_SPOIL_H

#include "task.h"

/* Fails the task with a cause of its own. `device` and `detail` may be NULL. Any thread may call it
 * while the task runs. */
void task_fail(task *self, hd_status code, const char *device, const char *detail);
/* Fails it with another task's cause, unless it has an earlier one. */
void task_inherit(task *self, failure *cause);

/* Notes, at submission, that the task reads bytes which a swept task spoiled. */
void task_reads_spoiled(task *self, hd_buffer *buffer, const box *piece, failure *cause);

/* For a tainted task whose predecessors are done: works out whether it must be skipped or elided.
 * Returns the cause, which the caller drops, or NULL if all it reads is sound. */
failure *task_judge(task *self);

/* Makes the task spoil its `write` regions. With a NULL cause, it is the cause itself. */
void task_elide(task *self, failure *cause);

/* At the sweep: marks the bytes that the task spoiled and no later task overwrites. */
void spoil_histories(task *troubled);

void outcome_clear(outcome *self);

#endif
