/* Checks a factor L of A in O(n^2) time, with no copy of A, by applying A and L L' to the same
 * random vectors. */
#ifndef CHOLESKY_RESIDUAL_H
#define CHOLESKY_RESIDUAL_H

#include "matrix.h"

typedef struct probe {
    double *scales; /* 1 / sqrt(diagonal), so that small rows count as much as large ones */
    double *vectors;
    double *products; /* of A and the vectors */
    double *halfway;  /* of L' and the vectors */
} probe;

outcome probe_create(probe *self, size_t order);
void probe_free(probe *self);

/* Every rank calls the next two. */

/* Before `a` is factored; its diagonal is positive. */
hd_status probe_apply(probe *self, const matrix *a);

/* Estimates |A - L L'| / |A| in the Frobenius norm, with A scaled to a unit diagonal. Once only. */
hd_status probe_residual(probe *self, const matrix *factor, double *residual);

/* Whether rounding explains it. */
bool residual_is_small(double residual, size_t order);

#endif
