/* `runtime.check_access`. Kernels take turns, and each one's buffers are compared before and after;
 * a change that it did not declare fails it, and is undone. */
#ifndef HEDDLE_RUNTIME_CHECKER_H
#define HEDDLE_RUNTIME_CHECKER_H

#include "frame.h"

/* These four do nothing unless the option is set. */
hd_status checker_init(hd_runtime *runtime);
void checker_free(hd_runtime *runtime);
/* From now until it ends, other threads may write the task's regions, behind any kernel's back. */
void checker_allow_outside(task *writer);
void checker_forget(const task *writer);

/* Around each stretch in which a kernel runs. */
void checker_enter(frame *running);
void checker_exit(frame *running);

/* A buffer has got a residence. Devices may write it at any time, so it is checked no more; this
 * waits for a pass over it that had begun. */
void checker_leave_to_devices(const hd_runtime *runtime);

#endif
