/* Transposing, in vectors of four floats, which every instruction set has. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_QUADS_H
#define HEDDLE_KERNELS_CPU_SIMD_QUADS_H

#include "simd.h"

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
typedef int32_t quad_lanes __attribute__((vector_size(16)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad_lanes){__VA_ARGS__})
#endif

/* Exchanges rows and columns of four by four floats. */
INLINE void transpose_four(float *const to[4], const float *const from[4], float scale)
{
    quad a = *(const quad *)from[0];
    quad b = *(const quad *)from[1];
    quad c = *(const quad *)from[2];
    quad d = *(const quad *)from[3];
    quad ab[] = {SHUFFLE(a, b, 0, 4, 1, 5), SHUFFLE(a, b, 2, 6, 3, 7)};
    quad cd[] = {SHUFFLE(c, d, 0, 4, 1, 5), SHUFFLE(c, d, 2, 6, 3, 7)};
    UNROLLED
    for (size_t i = 0; i < 2; i++) {
        *(quad *)to[2 * i] = SHUFFLE(ab[i], cd[i], 0, 1, 4, 5) * scale;
        *(quad *)to[2 * i + 1] = SHUFFLE(ab[i], cd[i], 2, 3, 6, 7) * scale;
    }
}

#endif
