/* Errors of libheddle-ops, which programs read with hd_last_error. */
#ifndef HEDDLE_KERNELS_REFUSE_H
#define HEDDLE_KERNELS_REFUSE_H

#include <heddle/heddle.h>

#define fail_with(status, ...) \
    ((void)!hd_fail(__VA_ARGS__), ((hd_error *)hd_last_error())->code = (status))

#endif
