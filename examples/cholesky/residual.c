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

/* Adds T' X to `to`, where T is this rank's part of the lower triangle of `a` from `skip` rows
 * below the diagonal. */
static void add_upper_product(double *to, const matrix *a, size_t skip, const double *x)
{
    for (size_t column = 0; column < a->order; column++) {
        double sums[VECTORS] = {0};
        for (run part = {.end = column + skip}; matrix_next_run(a, column, &part);)
            for (size_t row = part.first; row < part.end; row++)
                add_multiple(sums, part.values[row - part.first], &x[row * VECTORS]);
        add_multiple(&to[column * VECTORS], 1, sums);
    }
}

/* Adds T X to `to`, where T is this rank's part of the lower triangle of `a`. */
static void add_lower_product(double *to, const matrix *a, const double *x)
{
    for (size_t column = 0; column < a->order; column++)
        for (run part = {.end = column}; matrix_next_run(a, column, &part);)
            for (size_t row = part.first; row < part.end; row++)
                add_multiple(&to[row * VECTORS], part.values[row - part.first],
                             &x[column * VECTORS]);
}

outcome probe_create(probe *self, size_t order)
{
    self->scales = calloc((1 + 3 * VECTORS) * order, sizeof(double));
    if (!self->scales)
        return job_failed("no memory to check the result");
    self->vectors = self->scales + order;
    self->products = self->vectors + VECTORS * order;
    self->halfway = self->products + VECTORS * order;
    return FINE;
}

hd_status probe_apply(probe *self, const matrix *a)
{
    for (size_t row = 0; row < a->order; row++) {
        const double *diagonal = matrix_at(a, row, row);
        self->scales[row] = diagonal ? 1 / sqrt(*diagonal) : 0;
    }
    hd_status status = team_sum(a->team, self->scales, a->order);
    if (status != HD_OK)
        return status;
    unsigned short seed[3] = {0x4865, 0x6464, 0x6c65};
    for (size_t i = 0; i < VECTORS * a->order; i++)
        self->vectors[i] = (erand48(seed) - 0.5) * self->scales[i / VECTORS];
    add_lower_product(self->products, a, self->vectors);
    add_upper_product(self->products, a, 1, self->vectors);
    return team_sum(a->team, self->products, VECTORS * a->order);
}

void probe_free(probe *self)
{
    free(self->scales);
    *self = (probe){0};
}

hd_status probe_residual(probe *self, const matrix *factor, double *residual)
{
    size_t count = VECTORS * factor->order;
    add_upper_product(self->halfway, factor, 0, self->vectors);
    hd_status status = team_sum(factor->team, self->halfway, count);
    if (status != HD_OK)
        return status;
    memset(self->vectors, 0, count * sizeof(double));
    add_lower_product(self->vectors, factor, self->halfway);
    status = team_sum(factor->team, self->vectors, count);
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < count; i++) {
        double scale = self->scales[i / VECTORS];
        error += pow(scale * (self->products[i] - self->vectors[i]), 2);
        size += pow(scale * self->products[i], 2);
    }
    *residual = sqrt(error / size);
    return status;
}

bool residual_is_small(double residual, size_t order)
{
    return residual <= 30 * (double)order * DBL_EPSILON;
}
