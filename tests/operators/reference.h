/* The operators as their definitions read, on the values of grids. */
#ifndef HEDDLE_TESTS_REFERENCE_H
#define HEDDLE_TESTS_REFERENCE_H

#include "grid.h"

static inline bool in_triangle(uint32_t flags, size_t row, size_t column)
{
    return flags & HD_UPPER ? row <= column : row >= column;
}

void reference_gemm(uint32_t flags, double alpha, const grid *a, const grid *b, double beta,
                    const grid *c);
void reference_syrk(uint32_t flags, double alpha, const grid *a, double beta, const grid *c);
void reference_trsm(uint32_t flags, double alpha, const grid *a, const grid *b);
void reference_potrf(uint32_t flags, const grid *a);

#endif
