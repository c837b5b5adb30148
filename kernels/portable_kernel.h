/* One kernel of a file of portable source, for one element type. */
#ifndef HEDDLE_KERNELS_PORTABLE_KERNEL_H
#define HEDDLE_KERNELS_PORTABLE_KERNEL_H

#include <heddle-plugin/operators.h>

typedef struct portable_kernel {
    const char *text;
    const char *entry;
    hd_cpu_function on_host;
} portable_kernel;

#endif
