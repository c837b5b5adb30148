/* simd.h for AVX-512 F, BW, DQ, VL and VNNI. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_AVX512_H
#define HEDDLE_KERNELS_CPU_SIMD_AVX512_H

#define LANES 16
#define REGISTERS 32

typedef __m512 vfloat;
typedef __m512d vdouble;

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

INLINE __mmask16 first_lanes(size_t count)
{
    return (__mmask16)((1U << count) - 1);
}

INLINE vfloat vf_load_part(const float *from, size_t count, float rest)
{
    return _mm512_mask_loadu_ps(vf_splat(rest), first_lanes(count), from);
}

INLINE void vf_store_part(float *to, vfloat x, size_t count)
{
    _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

INLINE void vf_store_upper_halves(uint16_t *to, vfloat x)
{
    __m512i halves = _mm512_srli_epi32(_mm512_castps_si512(x), 16);
    _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16(halves));
}

INLINE void vf_store_four_sums(float *to, const vfloat x[4])
{
    __m512 front = _mm512_unpacklo_ps(x[0], x[1]) + _mm512_unpackhi_ps(x[0], x[1]);
    __m512 back = _mm512_unpacklo_ps(x[2], x[3]) + _mm512_unpackhi_ps(x[2], x[3]);
    __m512 all = _mm512_shuffle_ps(front, back, 0x44) + _mm512_shuffle_ps(front, back, 0xee);
    __m256 half = _mm512_castps512_ps256(all) + _mm512_extractf32x8_ps(all, 1);
    _mm_storeu_ps(to, _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1));
}

INLINE vfloat vf_swap_pairs(vfloat x)
{
    return _mm512_shuffle_ps(x, x, 0xb1);
}

INLINE vfloat vf_load_doubled(const float *from)
{
    return _mm512_permutexvar_ps(_mm512_set_epi32(7, 7, 6, 6, 5, 5, 4, 4, 3, 3, 2, 2, 1, 1, 0, 0),
                                 _mm512_castps256_ps512(_mm256_loadu_ps(from)));
}

INLINE vdouble vf_widen(vfloat x, bool upper)
{
    return _mm512_cvtps_pd(upper ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x));
}

INLINE vfloat vf_narrow(vdouble lower, vdouble upper)
{
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(lower)),
                              _mm512_cvtpd_ps(upper), 1);
}

#endif
