/* A kernel's source for one device, compiled when it is first launched. */
#ifndef HEDDLE_OPENCL_PROGRAM_H
#define HEDDLE_OPENCL_PROGRAM_H

#include "device.h"

/* The hd_view of "opencl-c" source. All but the counts are bytes. */
typedef struct view {
    cl_ulong offset, width, rows, pitch, planes, plane_pitch;
} view;

/* The value that a kernel object holds for a parameter. */
typedef struct parameter {
    void *value;
    size_t size;       /* 0 if the value is not known */
    uint64_t releases; /* for a handle, device.releases when it was set */
} parameter;

/* Each launch queue has its own kernel object, since setting parameters is not thread-safe. */
typedef struct callable {
    cl_kernel kernel;
    size_t threads; /* in a group */
    cl_uint parameter_count;
    parameter *parameters;
} callable;

typedef struct program program;

/* The device keeps the result, and frees it with program_free. */
program *program_new(device *owner, const hd_code *code);
void program_free(void *self);

/* Compiles if need be. A program that does not compile fails in the same words every time. One
 * whose groups turn out too large for the device is HD_UNAVAILABLE. */
hd_status program_callable(program *self, uint32_t queue, callable **found);

#endif
