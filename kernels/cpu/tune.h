/* Times a kernel's variants on the calling thread, for some tens of milliseconds. */
#ifndef HEDDLE_KERNELS_CPU_TUNE_H
#define HEDDLE_KERNELS_CPU_TUNE_H

#include "sets.h"

/* The one to use. NULL if memory is short, a variant fails, or there is no problem to time that
 * operator on. */
const cpu_kernel *tune(const cpu_kernel *const variants[], size_t count, uint32_t type);

#endif
