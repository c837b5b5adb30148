/* For the tensor layer. */
#ifndef HEDDLE_KERNELS_OPS_H
#define HEDDLE_KERNELS_OPS_H

#include "operators/operator.h"
#include "own.h"

hd_runtime *ops_runtime(const hd_ops *self);

/* Work whose operands have more bytes than this is cut into several tasks, where it can be. */
size_t ops_task_bytes(const hd_ops *self);

/* Reads a request as request_read does, and submits it. */
hd_status ops_submit(hd_ops *self, request *wanted, hd_task_desc desc, hd_task *task);
/* Fills in the kernel and its blocks. Each use is a range. */
hd_status ops_submit_own(hd_ops *self, own_kernel which, const char *file, int line,
                         hd_task_desc desc);

#endif
