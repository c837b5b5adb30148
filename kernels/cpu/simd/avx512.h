/* simd.h for AVX-512 F, BW, DQ, VL and VNNI. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_AVX512_H
#define HEDDLE_KERNELS_CPU_SIMD_AVX512_H

#define LANES 16
#define REGISTERS 32

typedef __m512 vfloat;

INLINE vfloat vf_splat(float x)
{
    return _mm512_set1_ps(x);
}

INLINE vfloat vf_load(const float *from)
{
    return _mm512_loadu_ps(from);
}

INLINE void vf_store(float *to, vfloat x)
{
    _mm512_storeu_ps(to, x);
}

INLINE vfloat vf_load_f16(const uint16_t *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

INLINE vfloat vf_load_bf16(const uint16_t *from)
{
    __m512i wide = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
    return _mm512_castsi512_ps(_mm512_slli_epi32(wide, 16));
}

INLINE void vf_store_f16(uint16_t *to, vfloat x)
{
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vfloat vf_fma(vfloat a, vfloat b, vfloat c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vfloat vf_max(vfloat a, vfloat b)
{
    return _mm512_max_ps(a, b);
}

INLINE vfloat vf_min(vfloat a, vfloat b)
{
    return _mm512_min_ps(a, b);
}

INLINE vfloat vf_sqrt(vfloat x)
{
    return _mm512_sqrt_ps(x);
}

INLINE float vf_sum(vfloat x)
{
    return _mm512_reduce_add_ps(x);
}

INLINE float vf_largest(vfloat x)
{
    return _mm512_reduce_max_ps(x);
}

INLINE float f16_to_float(uint16_t bits)
{
    return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(bits)));
}

#endif
