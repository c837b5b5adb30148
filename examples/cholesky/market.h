/* Matrix Market files: coordinate or array, real or integer, symmetric or general. */
#ifndef CHOLESKY_MARKET_H
#define CHOLESKY_MARKET_H

#include "matrix.h"

#include <stdio.h>

/* Refuses anything but a symmetric matrix. `result` is as matrix_create takes it; call
 * matrix_free either way. */
outcome market_read(FILE *file, const char *name, matrix *result);

#endif
