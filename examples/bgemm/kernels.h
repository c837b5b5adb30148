/* Arithmetic on matrices of floats, stored by rows. */
#ifndef BGEMM_KERNELS_H
#define BGEMM_KERNELS_H

#include <heddle/heddle.h>

typedef struct scaling {
    float alpha;
} scaling;

/* Writes the product of tiles 1 and 2 to operand 0, a range, with no gap between rows. */
hd_status tile_multiply(const hd_call *call);
/* Operand 1 is a run of such products. Writes their sum, times a `scaling`, to tile 0. */
hd_status tile_sum(const hd_call *call);

/* C = A B from the definition, in double precision. */
void multiply_serially(float *c, const float *a, const float *b, size_t order);

#endif
