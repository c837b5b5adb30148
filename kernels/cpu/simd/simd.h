/* Vectors of LANES floats, for whichever instruction set this file is compiled for. Arithmetic and
 * comparisons are the compiler's operators; the header of each set adds what those lack. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_H
#define HEDDLE_KERNELS_CPU_SIMD_H

#include "../kernels.h"

#define INLINE static inline __attribute__((always_inline))

/* Tests compile the AVX-512 kernels against an emulation of the intrinsics. */
#if defined(SIMD_INTRINSICS)
#include SIMD_INTRINSICS
#elif defined(SIMD_NEON)
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#if defined(SIMD_AVX512)
#include "avx512.h"
#elif defined(SIMD_AVX2)
#include "avx2.h"
#elif defined(SIMD_NEON)
#include "neon.h"
#endif

/* What a comparison gives, and a vector's bits. */
typedef int32_t vint __attribute__((vector_size(sizeof(vfloat))));
typedef uint32_t vuint __attribute__((vector_size(sizeof(vfloat))));

INLINE vfloat vf_zero(void)
{
    return vf_splat(0);
}

INLINE vfloat vf_select(vint mask, vfloat yes, vfloat no)
{
    return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
}

/* The first `count` lanes; the others are `rest`. */
INLINE vfloat vf_load_part(const float *from, size_t count, float rest)
{
    float lanes[LANES];
    vf_store(lanes, vf_splat(rest));
    memcpy(lanes, from, count * sizeof(float));
    return vf_load(lanes);
}

INLINE void vf_store_part(float *to, vfloat x, size_t count)
{
    float lanes[LANES];
    vf_store(lanes, x);
    memcpy(to, lanes, count * sizeof(float));
}

/* Within 2 ulp. A result below the normal numbers is zero, and a NaN stays one. */
INLINE vfloat vf_exp(vfloat x)
{
    /* Adding this rounds to a whole number, and leaves that in the low bits. */
    const vfloat shifter = vf_splat(0x1.8p23F);
    vfloat shifted = vf_fma(x, vf_splat(1.44269504F), shifter);
    vfloat n = shifted - shifter;
    vfloat r = vf_fma(n, vf_splat(-1.42860677e-6F), vf_fma(n, vf_splat(-0.693145752F), x));
    vfloat p = vf_fma(vf_splat(1.0F / 5040), r, vf_splat(1.0F / 720));
    p = vf_fma(vf_fma(p, r, vf_splat(1.0F / 120)), r, vf_splat(1.0F / 24));
    p = vf_fma(vf_fma(p, r, vf_splat(1.0F / 6)), r, vf_splat(0.5F));
    p = vf_fma(vf_fma(p, r, vf_splat(1)), r, vf_splat(1));
    vfloat result = (vfloat)((vuint)p + ((vuint)shifted << 23));
    result = vf_select(x < vf_splat(88.7228394F), result, x + vf_splat(__builtin_inff()));
    return vf_select(x < vf_splat(-87.3F), vf_zero(), result);
}

INLINE vfloat vf_silu(vfloat x)
{
    return x / (vf_splat(1) + vf_exp(-x));
}

#endif
