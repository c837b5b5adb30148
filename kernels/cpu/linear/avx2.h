/* integers.h for AVX2. */
#ifndef HEDDLE_KERNELS_CPU_LINEAR_AVX2_H
#define HEDDLE_KERNELS_CPU_LINEAR_AVX2_H

#define BYTE_ZERO 0

INLINE void load_words(const uint8_t *const *rows, size_t offset, vuint *words)
{
    __m256i in[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        in[i] = _mm256_loadu2_m128i((const void *)(rows[i + 4] + offset),
                                    (const void *)(rows[i] + offset));
    __m256i front[] = {_mm256_unpacklo_epi32(in[0], in[1]), _mm256_unpacklo_epi32(in[2], in[3])};
    __m256i back[] = {_mm256_unpackhi_epi32(in[0], in[1]), _mm256_unpackhi_epi32(in[2], in[3])};
    words[0] = (vuint)_mm256_unpacklo_epi64(front[0], front[1]);
    words[1] = (vuint)_mm256_unpackhi_epi64(front[0], front[1]);
    words[2] = (vuint)_mm256_unpacklo_epi64(back[0], back[1]);
    words[3] = (vuint)_mm256_unpackhi_epi64(back[0], back[1]);
}

INLINE vfloat low_f16(vuint words)
{
    __m256i packed = _mm256_shuffle_epi8((__m256i)words, _mm256_set1_epi64x(0x0d0c090805040100));
    return _mm256_cvtph_ps(_mm256_castsi256_si128(_mm256_permute4x64_epi64(packed, 8)));
}

INLINE vfloat load_f16s(const uint8_t *const *rows, size_t offset)
{
    int16_t __attribute__((vector_size(16))) halves = {0};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        halves[i] = *(const int16_t *)(rows[i] + offset);
    return _mm256_cvtph_ps((__m128i)halves);
}

INLINE vuint repeat_byte(vuint words, uint32_t i)
{
    vuint first = (vuint){0, 4, 8, 12, 0, 4, 8, 12};
    return (vuint)_mm256_shuffle_epi8((__m256i)words, (__m256i)EACH_BYTE(first + i));
}

INLINE vuint least_bytes(vuint a, vuint b)
{
    return (vuint)_mm256_min_epu8((__m256i)a, (__m256i)b);
}

INLINE void store_low_bytes(int8_t *to, vuint words)
{
    __m256i packed = _mm256_shuffle_epi8((__m256i)words, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((void *)to, _mm_unpacklo_epi32(_mm256_castsi256_si128(packed),
                                                    _mm256_extracti128_si256(packed, 1)));
}

/* The multiplication takes one unsigned factor and gives 16 bits. So a signed weight hands its sign
 * to x, and sums are widened only as often as the weights' bits demand. */
INLINE vint add_products(vint sum, const vuint *q, const int8_t *x, int count, int bits)
{
    int fitting = bits == 8 ? 1 : 128 >> bits;
    __m256i narrow = _mm256_setzero_si256();
    UNROLLED
    for (int i = 0; i < count; i++) {
        __m256i weights = (__m256i)q[i];
        __m256i four = _mm256_set1_epi32(word_at(x + 4 * i));
        __m256i pairs = bits == 8 ? _mm256_maddubs_epi16(_mm256_abs_epi8(weights),
                                                         _mm256_sign_epi8(four, weights))
                                  : _mm256_maddubs_epi16(weights, four);
        narrow = i % fitting ? _mm256_add_epi16(narrow, pairs) : pairs;
        if ((i + 1) % fitting == 0 || i + 1 == count)
            sum += (vint)_mm256_madd_epi16(narrow, _mm256_set1_epi16(1));
    }
    return sum;
}

#endif
