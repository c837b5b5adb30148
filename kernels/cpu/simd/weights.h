/* The exponential in attention's softmax. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_WEIGHTS_H
#define HEDDLE_KERNELS_CPU_SIMD_WEIGHTS_H

#include "simd.h"

/* Scores are kept in units of log 2. */
#define LOG2_E 1.44269504F

/* 2^x for x <= 0, within 3 ulp. It is zero below -126.5, and a NaN stays one. */
INLINE vfloat weight_of(vfloat x)
{
    const float biased_rounder = ROUNDER + 127;
    x = vf_max(vf_splat(-127), x);
    vfloat shifted = x + biased_rounder;
    vfloat r = x - (shifted - biased_rounder);
    return (vfloat)((vuint)shifted << 23) * POLYNOMIAL(r, 0.00132647261F, 0.00967151299F,
                                                       0.0555073358F, 0.240222424F, 0.693147004F,
                                                       1);
}

#endif
