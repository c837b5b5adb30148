/* Brings data to the host for the kernels that run there. */
#ifndef HEDDLE_RUNTIME_HOST_SIDE_H
#define HEDDLE_RUNTIME_HOST_SIDE_H

#include "frame.h"

/* Before a task's first block. If it cannot, it fails the task. */
void host_side_gather(const seat *self, task *due);

/* After a kernel's wait, which gave `status`, or as it resumes: brings back what its finished
 * children had. Returns `status`, or else its own failure. `running` may be NULL. */
hd_status host_side_regain(const frame *running, hd_status status);

#endif
