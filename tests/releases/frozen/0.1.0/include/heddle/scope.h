/* Scopes group tasks and scratch buffers. A task joins one through hd_task_desc.scope, and its
 * descendants with it. Conventions are as in heddle.h.
 *
 * A scope made in a kernel holds children of that task, and is for that kernel alone to use; it is
 * closed when the task ends, if it has not been. */
#ifndef HEDDLE_SCOPE_H
#define HEDDLE_SCOPE_H

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `name` is for errors, and may be NULL. */
HD_EXPORT HD_MUST_CHECK hd_status hd_scope_create(hd_runtime *runtime, const char *name,
                                                  hd_scope **scope);

/* An uninitialised buffer from the scope's arena, for the scope's tasks alone. hd_buffer_drop gives
 * it back, for later scratch, once its tasks are over. Sealing gives up every such handle at once.
 */
HD_EXPORT HD_MUST_CHECK hd_status hd_scope_scratch(hd_scope *scope, size_t size,
                                                   hd_buffer **buffer);

/* Waits, like hd_wait, for the scope's tasks so far, and returns their earliest failure. A time-out
 * frees nothing. */
HD_EXPORT HD_MUST_CHECK hd_status hd_scope_wait(hd_scope *scope, uint64_t timeout);

/* Cancels its tasks, and any that are submitted to it later. */
HD_EXPORT hd_status hd_scope_cancel(hd_scope *scope);

/* Refuses further tasks and scratch; running tasks may still submit children. The arena is released
 * in one piece after the last of them. Sealing twice does nothing. */
HD_EXPORT HD_MUST_CHECK hd_status hd_scope_seal(hd_scope *scope);

/* Seals it and gives up the handle, without waiting. NULL is ignored. */
HD_EXPORT void hd_scope_close(hd_scope *scope);

#ifdef __cplusplus
}
#endif
#endif
