/* Sets a kernel object's parameters in order, sparing the driver those that have not changed. */
#ifndef HEDDLE_OPENCL_PARAMETERS_H
#define HEDDLE_OPENCL_PARAMETERS_H

#include "program.h"

/* After a failure, which `status` keeps, the calls below do nothing. */
typedef struct binder {
    device *owner;
    callable *target;
    cl_uint next;
    hd_status status;
} binder;

void bind_value(binder *self, const void *value, size_t size);
/* One of the plugin's own cl_mems that lives as long as the device. */
void bind_buffer(binder *self, cl_mem buffer);
/* A handle from the host, or NULL. `operand` is NULL for scratch. */
void bind_place(binder *self, hd_place place, const hd_operand *operand);

#endif
