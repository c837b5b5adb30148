/* The factorisation as tasks. */
#ifndef CHOLESKY_FACTOR_H
#define CHOLESKY_FACTOR_H

#include "matrix.h"

size_t factor_choose_tile(size_t order, size_t workers);

/* Replaces the lower triangle of `a` by its Cholesky factor. After a failure, tasks may use `a`
 * until hd_close. */
hd_status factor_in_tiles(hd_runtime *runtime, const matrix *a, size_t tile);

#endif
