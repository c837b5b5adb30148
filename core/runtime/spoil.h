/* How failure flows with the data. None of this runs while every task succeeds. */
#ifndef HEDDLE_RUNTIME_SPOIL_H
#define HEDDLE_RUNTIME_SPOIL_H

#include "tracker.h"

/* Fails the task with a cause of its own. `device` and `detail` may be NULL. Any thread may call it
 * while the task runs. */
void task_fail(task *self, hd_status code, const char *device, const char *detail);
/* Makes such a cause, and no more. */
failure *task_cause(const task *self, hd_status code, const char *device, const char *detail);
/* One with the words of an error from another rank, in this task's place in the serial order. */
failure *task_cause_like(const task *self, const hd_error *foreign);
/* Fails it with another task's cause, unless it has an earlier one. */
void task_inherit(task *self, failure *cause);

/* Whether it failed itself, or was skipped; a child's failure does not count. */
bool task_has_failed(task *self);

/* Takes over the outcome of some of its children: their earliest failure, if it is to count, and a
 * list of what they spoiled. */
void task_adopt(task *self, failure *cause, spoil *spoils);

/* Notes, at submission, that the task reads bytes which a swept task spoiled. */
void task_reads_spoiled(task *self, hd_buffer *buffer, const box *piece, failure *cause);

/* For a tainted task whose predecessors are done: works out whether it must be skipped or elided.
 * Returns the cause, which the caller drops, or NULL if all it reads is sound. */
failure *task_judge(task *self);

/* Makes the task spoil its `write` regions. With a NULL cause, it is the cause itself. */
void task_elide(task *self, failure *cause);

/* At the sweep: marks the bytes that the task spoiled and no later task overwrites. */
void spoil_histories(task *troubled);

/* Once it is over: a failure does not reach what it released early. */
void task_spare_released(task *self);

/* The earliest cause with which it spoiled any byte of this use, or NULL. */
failure *task_spoils_use(const task *self, const use *one);

/* A tracker can serve as a canvas, on which writers paint their outcomes in serial order. All these
 * give false if memory is short. */
bool canvas_paint_use(tracker *canvas, const task *writer, const use *one);
bool canvas_paint_spoil(tracker *canvas, const spoil *one);
/* Lists what is spoiled within `shape`, as bytes of `buffer`. */
bool canvas_collect(tracker *canvas, const box *shape, hd_buffer *buffer, spoil **list);

bool spoils_add(spoil **list, hd_buffer *buffer, const box *shape, failure *cause);
void spoils_free(spoil *list);
void task_fail_for_memory(task *self);

void outcome_clear(outcome *self);

#endif
