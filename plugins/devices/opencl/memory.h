/* A device's memory. A handle is a cl_mem or, with `unified`, an address. */
#ifndef HEDDLE_OPENCL_MEMORY_H
#define HEDDLE_OPENCL_MEMORY_H

#include "device.h"

hd_status memory_allocate(device *owner, size_t size, void **handle);
void memory_release(device *owner, void *handle);
hd_status memory_copy(device *owner, const hd_copy *copy);

/* False for a handle that the program wrapped. */
bool memory_is_own(device *owner, void *handle);
/* Refuses a wrapped cl_mem of another context, or one that ends before the operand does. */
hd_status memory_vet(device *owner, hd_place place, const hd_operand *operand);

#endif
