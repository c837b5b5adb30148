#include "residual.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define VECTORS 8

/* The vectors lie side by side, so that one pass over the matrix serves them all. These loops share
 * no code with the factorisation that they check. */
static void add_multiple(double *restrict sums, double factor, const double *restrict terms)
{
    for (size_t vector = 0; vector < VECTORS; vector++)
        sums[vector] += factor * terms[vector];
}

/* Adds T' X to `to`, where T is the lower triangle of `a` from `skip` rows below the diagonal. */
static void add_upper_product(double *to, const matrix *a, size_t skip, const double *x)
{
    for (size_t column = 0; column < a->order; column++) {
        double sums[VECTORS] = {0};
        for (size_t row = column + skip; row < a->order; row++)
            add_multiple(sums, *matrix_at(a, row, column), &x[row * VECTORS]);
        add_multiple(&to[column * VECTORS], 1, sums);
    }
}

/* Adds T X to `to`, where T is the lower triangle of `a`. */
static void add_lower_product(double *to, const matrix *a, const double *x)
{
    for (size_t column = 0; column < a->order; column++)
        for (size_t row = column; row < a->order; row++)
            add_multiple(&to[row * VECTORS], *matrix_at(a, row, column), &x[column * VECTORS]);
}

outcome probe_create(probe *self, const matrix *a)
{
    self->scales = calloc((1 + 3 * VECTORS) * a->order, sizeof(double));
    if (!self->scales)
        return job_failed("no memory to check the result");
    self->vectors = self->scales + a->order;
    self->products = self->vectors + VECTORS * a->order;
    self->halfway = self->products + VECTORS * a->order;

    unsigned short seed[3] = {0x4865, 0x6464, 0x6c65};
    for (size_t row = 0; row < a->order; row++) {
        self->scales[row] = 1 / sqrt(*matrix_at(a, row, row));
        for (size_t vector = 0; vector < VECTORS; vector++)
            self->vectors[row * VECTORS + vector] = (erand48(seed) - 0.5) * self->scales[row];
    }
    add_lower_product(self->products, a, self->vectors);
    add_upper_product(self->products, a, 1, self->vectors);
    return FINE;
}

void probe_free(probe *self)
{
    free(self->scales);
    *self = (probe){0};
}

double probe_residual(probe *self, const matrix *factor)
{
    add_upper_product(self->halfway, factor, 0, self->vectors);
    memset(self->vectors, 0, VECTORS * factor->order * sizeof(double));
    add_lower_product(self->vectors, factor, self->halfway);
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < VECTORS * factor->order; i++) {
        double scale = self->scales[i / VECTORS];
        error += pow(scale * (self->products[i] - self->vectors[i]), 2);
        size += pow(scale * self->products[i], 2);
    }
    return sqrt(error / size);
}

bool residual_is_small(double residual, size_t order)
{
    return residual <= 30 * (double)order * DBL_EPSILON;
}
