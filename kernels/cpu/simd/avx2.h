/* simd.h for AVX2 with FMA and F16C. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_AVX2_H
#define HEDDLE_KERNELS_CPU_SIMD_AVX2_H

#define LANES 8
#define REGISTERS 16

typedef __m256 vfloat;
typedef __m256d vdouble;

INLINE vfloat vf_splat(float x)
{
    return _mm256_set1_ps(x);
}

INLINE vfloat vf_load(const float *from)
{
    return _mm256_loadu_ps(from);
}

INLINE void vf_store(float *to, vfloat x)
{
    _mm256_storeu_ps(to, x);
}

INLINE vfloat vf_load_f16(const uint16_t *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

INLINE vfloat vf_load_bf16(const uint16_t *from)
{
    __m256i wide = _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
    return _mm256_castsi256_ps(_mm256_slli_epi32(wide, 16));
}

INLINE void vf_store_f16(uint16_t *to, vfloat x)
{
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vfloat vf_fma(vfloat a, vfloat b, vfloat c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vfloat vf_max(vfloat a, vfloat b)
{
    return _mm256_max_ps(a, b);
}

INLINE vfloat vf_min(vfloat a, vfloat b)
{
    return _mm256_min_ps(a, b);
}

INLINE vfloat vf_sqrt(vfloat x)
{
    return _mm256_sqrt_ps(x);
}

INLINE float vf_sum(vfloat x)
{
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

INLINE float vf_largest(vfloat x)
{
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

INLINE float f16_to_float(uint16_t bits)
{
    return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(bits)));
}

INLINE __m256i first_lanes(size_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vfloat vf_load_part(const float *from, size_t count, float rest)
{
    __m256i wanted = first_lanes(count);
    return _mm256_blendv_ps(vf_splat(rest), _mm256_maskload_ps(from, wanted),
                            _mm256_castsi256_ps(wanted));
}

INLINE void vf_store_part(float *to, vfloat x, size_t count)
{
    _mm256_maskstore_ps(to, first_lanes(count), x);
}

INLINE void vf_store_upper_halves(uint16_t *to, vfloat x)
{
    __m256i halves = _mm256_srli_epi32(_mm256_castps_si256(x), 16);
    _mm_storeu_si128((void *)to, _mm_packus_epi32(_mm256_castsi256_si128(halves),
                                                  _mm256_extracti128_si256(halves, 1)));
}

INLINE void vf_store_four_sums(float *to, const vfloat x[4])
{
    __m256 front = _mm256_add_ps(_mm256_unpacklo_ps(x[0], x[1]), _mm256_unpackhi_ps(x[0], x[1]));
    __m256 back = _mm256_add_ps(_mm256_unpacklo_ps(x[2], x[3]), _mm256_unpackhi_ps(x[2], x[3]));
    __m256 all =
        _mm256_add_ps(_mm256_shuffle_ps(front, back, 0x44), _mm256_shuffle_ps(front, back, 0xee));
    _mm_storeu_ps(to, _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1)));
}

INLINE vfloat vf_swap_pairs(vfloat x)
{
    return _mm256_shuffle_ps(x, x, 0xb1);
}

INLINE vfloat vf_load_doubled(const float *from)
{
    return _mm256_permutevar8x32_ps(_mm256_castps128_ps256(_mm_loadu_ps(from)),
                                    _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3));
}

INLINE vdouble vf_widen(vfloat x, bool upper)
{
    return _mm256_cvtps_pd(upper ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
}

INLINE vfloat vf_narrow(vdouble lower, vdouble upper)
{
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm256_cvtpd_ps(lower)),
                                _mm256_cvtpd_ps(upper), 1);
}

#endif
