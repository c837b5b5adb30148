/* A dense symmetric matrix, stored by columns. Only its lower triangle is used. */
#ifndef CHOLESKY_MATRIX_H
#define CHOLESKY_MATRIX_H

#include "../common/problem.h"

typedef struct matrix {
    double *values;
    size_t order;
    size_t stride; /* values from one column to the next */
} matrix;

static inline double *matrix_at(const matrix *self, size_t row, size_t column)
{
    return &self->values[column * self->stride + row];
}

static inline size_t matrix_bytes(const matrix *self)
{
    return self->order * self->stride * sizeof(double);
}

/* Fills it with zeros. `source` is what asked for this order. */
outcome matrix_create(matrix *self, size_t order, place source);
void matrix_free(matrix *self);

/* The covariance exp(-10 |i - j| / order) of evenly spaced samples. */
void matrix_fill_covariance(matrix *self);

/* Refuses a diagonal entry that is not positive. */
outcome matrix_check_diagonal(const matrix *self, place source);

#endif
