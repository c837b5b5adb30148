#include "product.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_ORDER = 16384,
    MIN_CALLS = 3,
    MAX_CALLS = 1001
};
static const double MIN_SECONDS = 0.25;

product product_create(const char *order)
{
    product self = {.order = parse_count(order, "ORDER")};
    if (self.order == 0 || self.order > MAX_ORDER)
        die("ORDER must be 1 to %d", MAX_ORDER);
    size_t count = self.order * self.order;
    self.a = allocate(count * sizeof(float));
    self.b = allocate(count * sizeof(float));
    self.c = allocate(count * sizeof(float));
    uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1;
        self.a[i] = (float)(state >> 60) - 8;
        self.b[i] = (float)(state >> 56 & 15) - 8;
    }
    return self;
}

void product_free(product *self)
{
    free(self->a);
    free(self->b);
    free(self->c);
}

double product_gflops(const product *self, void (*multiply)(void *), void *context)
{
    multiply(context);
    double seconds[MAX_CALLS];
    double total = 0;
    size_t calls = 0;
    while (calls < MIN_CALLS || calls % 2 == 0 || (total < MIN_SECONDS && calls < MAX_CALLS)) {
        double begin = wall_seconds();
        multiply(context);
        seconds[calls] = wall_seconds() - begin;
        total += seconds[calls++];
    }
    return 2 * pow((double)self->order, 3) / median(seconds, calls) / 1e9;
}

/* Compares c v with a (b v), which is exact in doubles. */
void product_check(const product *self, bool integers)
{
    size_t order = self->order;
    double *bv = allocate(order * sizeof *bv);
    for (size_t row = 0; row < order; row++)
        for (size_t column = 0; column < order; column++)
            bv[row] += self->b[row * order + column] * (double)(column + 1);
    for (size_t row = 0; row < order; row++) {
        double wanted = 0;
        double found = 0;
        for (size_t column = 0, at = row * order; column < order; column++, at++) {
            double c = integers ? (double)((int32_t *)self->c)[at] : ((float *)self->c)[at];
            wanted += self->a[at] * bv[column];
            found += c * (double)(column + 1);
        }
        if (found != wanted)
            die("row %zu of the product has the checksum %g, not %g", row, found, wanted);
    }
    free(bv);
}
