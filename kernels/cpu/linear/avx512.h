/* integers.h for AVX-512 with VNNI. */
#ifndef HEDDLE_KERNELS_CPU_LINEAR_AVX512_H
#define HEDDLE_KERNELS_CPU_LINEAR_AVX512_H

#define BYTE_ZERO 128

INLINE void load_words(const uint8_t *const *rows, size_t offset, vuint *words)
{
    __m512i in[4];
    UNROLLED
    for (int i = 0; i < 4; i++) {
        in[i] = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(rows[i] + offset)));
        in[i] = _mm512_inserti32x4(in[i], _mm_loadu_si128((const void *)(rows[i + 4] + offset)), 1);
        in[i] = _mm512_inserti32x4(in[i], _mm_loadu_si128((const void *)(rows[i + 8] + offset)), 2);
        in[i] =
            _mm512_inserti32x4(in[i], _mm_loadu_si128((const void *)(rows[i + 12] + offset)), 3);
    }
    __m512i front[] = {_mm512_unpacklo_epi32(in[0], in[1]), _mm512_unpacklo_epi32(in[2], in[3])};
    __m512i back[] = {_mm512_unpackhi_epi32(in[0], in[1]), _mm512_unpackhi_epi32(in[2], in[3])};
    words[0] = (vuint)_mm512_unpacklo_epi64(front[0], front[1]);
    words[1] = (vuint)_mm512_unpackhi_epi64(front[0], front[1]);
    words[2] = (vuint)_mm512_unpacklo_epi64(back[0], back[1]);
    words[3] = (vuint)_mm512_unpackhi_epi64(back[0], back[1]);
}

INLINE vfloat low_f16(vuint words)
{
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)words));
}

INLINE vfloat load_f16s(const uint8_t *const *rows, size_t offset)
{
    vuint words[4];
    load_words(rows, offset, words);
    return low_f16(words[0]);
}

INLINE vuint repeat_byte(vuint words, uint32_t i)
{
    vuint first = (vuint){0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12};
    return (vuint)_mm512_shuffle_epi8((__m512i)words, (__m512i)EACH_BYTE(first + i));
}

INLINE vuint least_bytes(vuint a, vuint b)
{
    return (vuint)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

INLINE void store_low_bytes(int8_t *to, vuint words)
{
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)words));
}

INLINE vint add_products(vint sum, const vuint *q, const int8_t *x, int count, int bits)
{
    (void)bits;
    UNROLLED
    for (int i = 0; i < count; i++)
        sum = (vint)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)q[i],
                                        _mm512_set1_epi32(word_at(x + 4 * i)));
    return sum;
}

#endif
