/* Results that are either stored, or added to what is there. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_ADDING_H
#define HEDDLE_KERNELS_CPU_SIMD_ADDING_H

#include "simd.h"

INLINE void vf_put_some(float *to, vfloat x, size_t count, bool adds)
{
    if (adds)
        x += vf_load_some(to, count, 0);
    vf_store_some(to, x, count);
}

/* The compiler might fuse a product for whole vectors and not for the rest, and then the result
 * would depend on where a block begins. */
INLINE void vf_put_product(float *to, vfloat a, vfloat b, size_t count, bool adds)
{
    if (adds)
        vf_store_some(to, vf_fma(a, b, vf_load_some(to, count, 0)), count);
    else
        vf_store_some(to, a * b, count);
}

#endif
