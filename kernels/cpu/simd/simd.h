/* Vectors of LANES floats, for whichever instruction set this file is compiled for. Arithmetic and
 * comparisons are the compiler's operators; the header of each set adds what those lack:
 *
 * vf_load_part, vf_store_part  touch only the first `count` lanes, from 0 to LANES
 * vf_max, vf_min               give a NaN if the second operand is one
 * vf_store_upper_halves        stores the top 16 bits of each lane
 * vf_store_four_sums           stores the sum of the lanes of each of four vectors
 * vf_swap_pairs                exchanges lanes 0 and 1, 2 and 3, and so on
 * vf_load_doubled              loads each of LANES / 2 floats into two lanes
 * vf_widen, vf_narrow          convert between a vector's halves and vectors of doubles */
#ifndef HEDDLE_KERNELS_CPU_SIMD_H
#define HEDDLE_KERNELS_CPU_SIMD_H

#include "../kernels.h"

#define INLINE static inline __attribute__((always_inline))

/* For a loop whose length is known once its function is inlined. */
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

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
typedef uint64_t vulong __attribute__((vector_size(sizeof(vfloat))));

INLINE vfloat vf_zero(void)
{
    return vf_splat(0);
}

INLINE vfloat vf_select(vint mask, vfloat yes, vfloat no)
{
    return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
}

/* As vf_load_part and vf_store_part, for a `count` that may be the constant LANES. */
INLINE vfloat vf_load_some(const float *from, size_t count, float rest)
{
    return count == LANES ? vf_load(from) : vf_load_part(from, count, rest);
}

INLINE void vf_store_some(float *to, vfloat x, size_t count)
{
    if (count == LANES)
        vf_store(to, x);
    else
        vf_store_part(to, x, count);
}

/* Runs a statement for the `lanes` elements from `at` on, until `count` are done. It is compiled
 * once for whole vectors and once for the rest. */
#define EACH_VECTOR(at, lanes, count, ...)               \
    do {                                                 \
        size_t at = 0;                                   \
        for (; (at) + LANES <= (count); (at) += LANES) { \
            const size_t lanes = LANES;                  \
            __VA_ARGS__;                                 \
        }                                                \
        if ((at) < (count)) {                            \
            const size_t lanes = (count) % LANES;        \
            __VA_ARGS__;                                 \
        }                                                \
    } while (0)

INLINE vfloat vf_magnitude(vfloat x)
{
    return (vfloat)((vint)x & INT32_MAX);
}

/* 0, 1, 2 and so on. */
INLINE vint vi_lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vint lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

/* Adding this to a float below 2^22 rounds it to a whole number, and leaves that in the low bits.
 */
#define ROUNDER 0x1.8p23F

/* The coefficients start with the highest power's. Those in this folder are minimax fits. */
#define POLYNOMIAL(x, ...) \
    vf_horner(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

INLINE vfloat vf_horner(vfloat x, const float *coefficients, size_t count)
{
    vfloat sum = vf_splat(coefficients[0]);
    UNROLLED
    for (size_t i = 1; i < count; i++)
        sum = vf_fma(sum, x, vf_splat(coefficients[i]));
    return sum;
}

/* Within 1 ulp. A result below the normal numbers is zero, and a NaN stays one. */
INLINE vfloat vf_exp(vfloat x)
{
    vfloat shifted = vf_fma(x, vf_splat(1.44269504F), vf_splat(ROUNDER));
    vfloat n = shifted - ROUNDER;
    vfloat r = vf_fma(n, vf_splat(-1.42860677e-6F), vf_fma(n, vf_splat(-0.693145752F), x));
    vfloat p =
        POLYNOMIAL(r, 0.00138145592F, 0.0083687352F, 0.041668389F, 0.166665211F, 0.49999994F, 1, 1);
    vfloat result = (vfloat)((vuint)p + ((vuint)shifted << 23));
    result = vf_select(x < vf_splat(88.7228394F), result, x + vf_splat(__builtin_inff()));
    return vf_select(x < vf_splat(-87.33654F), vf_zero(), result);
}

INLINE vfloat vf_silu(vfloat x)
{
    return x / (vf_splat(1) + vf_exp(-x));
}

#endif
