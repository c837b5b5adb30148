/* The multiply-and-add of each kind of word, for this instruction set. */
#ifndef HEDDLE_KERNELS_CPU_GEMM_STEPS_H
#define HEDDLE_KERNELS_CPU_GEMM_STEPS_H

#include "../simd/simd.h"

#if defined(SIMD_AVX512)

INLINE vdouble step_doubles(vdouble a, vdouble b, vdouble sum)
{
    return _mm512_fmadd_pd(a, b, sum);
}

INLINE vint step_shorts(vint a, vint b, vint sum)
{
    return (vint)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}

/* The instruction takes A's bytes as unsigned, so 128 is added to them and taken off the sums. */
#define BYTES_FLIP 0x80808080U
INLINE vint step_bytes(vint a, vint b, vint sum)
{
    return (vint)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}

#ifdef SIMD_AVX512_BF16
INLINE vfloat step_bf16(vint a, vint b, vfloat sum)
{
    return _mm512_dpbf16_ps(sum, (__m512bh)b, (__m512bh)a);
}
#endif

#elif defined(SIMD_AVX2)

INLINE vdouble step_doubles(vdouble a, vdouble b, vdouble sum)
{
    return _mm256_fmadd_pd(a, b, sum);
}

/* AVX2's product of bytes saturates, so i8 is widened. */
INLINE vint step_shorts(vint a, vint b, vint sum)
{
    return (vint)((vuint)sum + (vuint)_mm256_madd_epi16((__m256i)a, (__m256i)b));
}

#else

INLINE vdouble step_doubles(vdouble a, vdouble b, vdouble sum)
{
    return vfmaq_f64(sum, a, b);
}

INLINE vint step_shorts(vint a, vint b, vint sum)
{
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    int32x4_t pairs = vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
    return (vint)((vuint)sum + (vuint)pairs);
}

#ifdef SIMD_NEON_DOT
#define BYTES_FLIP 0U
INLINE vint step_bytes(vint a, vint b, vint sum)
{
    return vdotq_s32(sum, (int8x16_t)b, (int8x16_t)a);
}
#endif

#endif
#endif
