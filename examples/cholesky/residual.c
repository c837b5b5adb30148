#include "residual.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#define VECTORS 8

outcome probe_create(probe *self, const matrix *a)
{
    self->scales = calloc((1 + 2 * VECTORS) * a->order, sizeof(double));
    if (!self->scales)
        return job_failed("no memory to check the result");
    self->vectors = self->scales + a->order;
    self->products = self->vectors + VECTORS * a->order;

    unsigned short seed[3] = {0x4865, 0x6464, 0x6c65};
    for (size_t row = 0; row < a->order; row++) {
        self->scales[row] = 1 / sqrt(*matrix_at(a, row, row));
        for (size_t vector = 0; vector < VECTORS; vector++)
            self->vectors[vector * a->order + row] = (erand48(seed) - 0.5) * self->scales[row];
    }
    int n = (int)a->order;
    cblas_dsymm(CblasColMajor, CblasLeft, CblasLower, n, VECTORS, 1, a->values, (int)a->stride,
                self->vectors, n, 0, self->products, n);
    return FINE;
}

void probe_free(probe *self)
{
    free(self->scales);
    *self = (probe){0};
}

static void multiply(probe *self, const matrix *factor, enum CBLAS_TRANSPOSE transpose)
{
    int n = (int)factor->order;
    cblas_dtrmm(CblasColMajor, CblasLeft, CblasLower, transpose, CblasNonUnit, n, VECTORS, 1,
                factor->values, (int)factor->stride, self->vectors, n);
}

double probe_residual(probe *self, const matrix *factor)
{
    multiply(self, factor, CblasTrans);
    multiply(self, factor, CblasNoTrans);
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < VECTORS * factor->order; i++) {
        double scale = self->scales[i % factor->order];
        error += pow(scale * (self->products[i] - self->vectors[i]), 2);
        size += pow(scale * self->products[i], 2);
    }
    return sqrt(error / size);
}

bool residual_is_small(double residual, size_t order)
{
    return residual <= 30 * (double)order * DBL_EPSILON;
}
