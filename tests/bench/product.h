/* The square matrix product that Heddle and BLAS are timed on. Rows are dense. */
#ifndef HEDDLE_BENCH_PRODUCT_H
#define HEDDLE_BENCH_PRODUCT_H

#include "system.h"

typedef struct product {
    size_t order;
    float *a, *b; /* small whole numbers, which every type holds and sums exactly */
    void *c;      /* of floats, or of int32_t */
} product;

product product_create(const char *order);
void product_free(product *self);

/* The median over several calls of `multiply`, after a first that is not timed. */
double product_gflops(const product *self, void (*multiply)(void *), void *context);

/* Ends the program unless c holds a b. */
void product_check(const product *self, bool integers);

#endif
