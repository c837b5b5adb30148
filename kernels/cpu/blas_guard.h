/* Keeps BLAS, if the library was built with one, from harming the runtime. */
#ifndef HEDDLE_KERNELS_BLAS_GUARD_H
#define HEDDLE_KERNELS_BLAS_GUARD_H

#include <heddle/ops.h>

/* Sets it to one thread, and checks that each worker can have its workspace. */
hd_status blas_prepare(size_t workers);

/* The name of the kernels that it chose for this processor; a constant. */
const char *blas_core(void);

#endif
