/* An emulation of the AVX-512 intrinsics for a processor with AVX2: SIMDe's, and here those that
 * its version 0.7.4 lacks. It checks the kernels' logic, and says nothing of the real instructions.
 */
#ifndef HEDDLE_TESTS_ISA_EMULATED_AVX512_H
#define HEDDLE_TESTS_ISA_EMULATED_AVX512_H

#define SIMDE_ENABLE_NATIVE_ALIASES
/* Inlined into unrolled kernels, it would take minutes to compile. */
#define SIMDE_NO_INLINE
#include <immintrin.h>
#include <simde/x86/avx512.h>

#define EMULATED static __attribute__((noinline, unused))

typedef union emulated_vector {
    __m512 floats;
    __m512d doubles;
    __m512i integers;
    __m256 float_halves[2];
    __m256d double_halves[2];
    __m256i integer_halves[2];
    __m128 float_quarters[4];
    __m128i integer_quarters[4];
    float f32[16];
    int32_t i32[16];
    uint32_t u32[16];
    uint16_t u16[32];
    uint8_t u8[64];
} emulated_vector;

/* Lane i of `out` becomes an expression of `in`. */
#define BY_LANES(name, Result, result, Input, input, lanes, statement) \
    EMULATED Result emulated_##name(Input x)                           \
    {                                                                  \
        emulated_vector in = {.input = x}, out = {0};                  \
        for (int i = 0; i < (lanes); i++)                              \
            (statement);                                               \
        return out.result;                                             \
    }

BY_LANES(cvtepi32_epi16, __m256i, integer_halves[0], __m512i, integers, 16,
         out.u16[i] = (uint16_t)in.u32[i])
BY_LANES(cvtepi32_epi8, __m128i, integer_quarters[0], __m512i, integers, 16,
         out.u8[i] = (uint8_t)in.u32[i])
BY_LANES(cvtepu16_epi32, __m512i, integers, __m256i, integer_halves[0], 16, out.u32[i] = in.u16[i])
BY_LANES(cvtpd_ps, __m256, float_halves[0], __m512d, doubles, 2,
         out.float_quarters[i] = _mm256_cvtpd_ps(in.double_halves[i]))
BY_LANES(cvtps_pd, __m512d, doubles, __m256, float_halves[0], 2,
         out.double_halves[i] = _mm256_cvtps_pd(in.float_quarters[i]))
BY_LANES(cvtph_ps, __m512, floats, __m256i, integer_halves[0], 2,
         out.float_halves[i] = _mm256_cvtph_ps(in.integer_quarters[i]))
BY_LANES(cvtps_ph_nearest, __m256i, integer_halves[0], __m512, floats, 2,
         out.integer_quarters[i] = _mm256_cvtps_ph(in.float_halves[i], _MM_FROUND_TO_NEAREST_INT))

/* By halves, as the compilers' versions go. */
EMULATED float emulated_reduce(__m512 x, bool takes_largest)
{
    emulated_vector all = {x};
    for (int half = 8; half; half /= 2)
        for (int i = 0; i < half; i++) {
            float a = all.f32[i], b = all.f32[i + half];
            all.f32[i] = !takes_largest ? a + b : a > b ? a : b;
        }
    return all.f32[0];
}

/* These two touch no memory outside the mask. */
EMULATED __m512 emulated_mask_loadu_ps(__m512 rest, __mmask16 mask, const void *from)
{
    emulated_vector out = {rest};
    for (size_t i = 0; i < 16; i++)
        if (mask >> i & 1)
            memcpy(&out.f32[i], (const char *)from + 4 * i, 4);
    return out.floats;
}

EMULATED void emulated_mask_storeu_ps(void *to, __mmask16 mask, __m512 x)
{
    emulated_vector in = {x};
    for (size_t i = 0; i < 16; i++)
        if (mask >> i & 1)
            memcpy((char *)to + 4 * i, &in.f32[i], 4);
}

/* SIMDe's keeps subnormal numbers. The instruction takes them for zero, and adds the odd element
 * first. */
EMULATED __m512 emulated_dpbf16_ps(__m512 sums, __m512bh a, __m512bh b)
{
    emulated_vector out = {sums}, left = {(__m512)a}, right = {(__m512)b}, x, y;
    for (int odd = 1; odd >= 0; odd--) {
        for (int i = 0; i < 16; i++) {
            uint32_t one = left.u16[2 * i + odd], other = right.u16[2 * i + odd];
            x.u32[i] = (one & 0x7f80 ? one : one & 0x8000) << 16;
            y.u32[i] = (other & 0x7f80 ? other : other & 0x8000) << 16;
        }
        out.floats = _mm512_fmadd_ps(x.floats, y.floats, out.floats);
        for (int i = 0; i < 16; i++)
            out.u32[i] &= out.u32[i] & 0x7f800000 ? ~0U : 1U << 31;
    }
    return out.floats;
}

#undef _mm512_cvtepi32_epi16
#define _mm512_cvtepi32_epi16 emulated_cvtepi32_epi16
#undef _mm512_cvtepi32_epi8
#define _mm512_cvtepi32_epi8 emulated_cvtepi32_epi8
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32 emulated_cvtepu16_epi32
#undef _mm512_cvtpd_ps
#define _mm512_cvtpd_ps emulated_cvtpd_ps
#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps emulated_cvtph_ps
#undef _mm512_cvtps_pd
#define _mm512_cvtps_pd emulated_cvtps_pd
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(x, rounding)                                                 \
    ({                                                                               \
        _Static_assert((rounding) % 8 == _MM_FROUND_TO_NEAREST_INT, "not emulated"); \
        emulated_cvtps_ph_nearest(x);                                                \
    })
#undef _mm512_dpbf16_ps
#define _mm512_dpbf16_ps emulated_dpbf16_ps
#undef _mm512_extractf32x8_ps
#define _mm512_extractf32x8_ps(x, half) ((emulated_vector){x}.float_halves[half])
#undef _mm512_mask_loadu_ps
#define _mm512_mask_loadu_ps emulated_mask_loadu_ps
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps emulated_mask_storeu_ps
#undef _mm512_reduce_add_ps
#define _mm512_reduce_add_ps(x) emulated_reduce(x, false)
#undef _mm512_reduce_max_ps
#define _mm512_reduce_max_ps(x) emulated_reduce(x, true)

#endif
