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

/* Call before `a` is factored; its diagonal is positive. */
outcome probe_create(probe *self, const matrix *a);
void probe_free(probe *self);

/* Estimates |A - L L'| / |A| in the Frobenius norm, with A scaled to a unit diagonal. Once only. */
double probe_residual(probe *self, const matrix *factor);

/* Whether rounding explains it. */
bool residual_is_small(double residual, size_t order);

#endif
