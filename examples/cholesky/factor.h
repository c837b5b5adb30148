/* The factorisation as tasks. */
#ifndef CHOLESKY_FACTOR_H
#define CHOLESKY_FACTOR_H

#include "matrix.h"

#include <heddle/ops.h>

/* Creates the kernels, so that this need not count as factoring. */
hd_status factor_prepare(hd_ops *ops);

/* Replaces the lower triangle of `a` by its Cholesky factor, and sets `*bad_row` to zero; or to the
 * first row, from one, whose pivot is not positive. After a failure, tasks may use `a` until
 * hd_close. Every rank calls it, and gets the same row. */
hd_status factor_in_tiles(hd_runtime *runtime, hd_ops *ops, const matrix *a, size_t *bad_row);

#endif
