/* GEMM's variants for one instruction set. */
#include "steps.h"
#include "tiles.h"

#define KIND doubles
#define WORD double
#define WORDS vdouble
#define SUM double
#define MEMBER f64
#define SUMS vdouble
#include "arithmetic.h"

#define KIND shorts
#define WORD int32_t
#define WORDS vint
#define SUM uint32_t
#define MEMBER i32
#define SUMS vint
#include "arithmetic.h"

#ifdef BYTES_FLIP
#define KIND bytes
#define WORD int32_t
#define WORDS vint
#define SUM uint32_t
#define MEMBER i32
#define SUMS vint
#define FLIP BYTES_FLIP
#include "arithmetic.h"
#endif

#ifdef SIMD_AVX512_BF16
#define KIND bf16
#define WORD int32_t
#define WORDS vint
#define SUM float
#define MEMBER f32
#define SUMS vfloat
#include "arithmetic.h"
#endif

#define AS_F64     \
    {              \
        8, 1, NULL \
    }
#define AS_F32     \
    {              \
        4, 1, NULL \
    }
#define FROM_F16        \
    {                   \
        4, 1, widen_f16 \
    }
#define FROM_BF16        \
    {                    \
        4, 1, widen_bf16 \
    }
#define FROM_I8        \
    {                  \
        4, 2, widen_i8 \
    }
#define IN_PAIRS   \
    {              \
        4, 2, NULL \
    }
#define IN_FOURS   \
    {              \
        4, 4, NULL \
    }

#define SMALL_B (256 << 10)
#define LARGE_B (768 << 10)

#define DEFINE_FUNCTIONS(name)                             \
    static hd_status name##_run(const hd_call *call)       \
    {                                                      \
        return gemm_run(&(name), call);                    \
    }                                                      \
    static size_t name##_scratch_size(const hd_call *call) \
    {                                                      \
        return gemm_scratch_size(&(name), call);           \
    }

#define DEFINE_VARIANT(name, thin, kind, tile, rows, vectors, b_bytes, flip, ...)       \
    static const gemm_method name = {                                                   \
        __VA_ARGS__, rows, (vectors) * sizeof(vfloat) / sizeof((results_##kind){0}[0]), \
        b_bytes,     flip, tile##_##kind,                                               \
        &(thin),     NULL};                                                             \
    DEFINE_FUNCTIONS(name)

/* `format` is the word_format that the tiles take. */
#define DEFINE_VARIANTS(type, kind, flip, format)                                                 \
    DEFINE_VARIANT(type##_tall, type##_thin, kind, tall, TALL_ROWS, TALL_VECTORS, LARGE_B, flip,  \
                   format)                                                                        \
    DEFINE_VARIANT(type##_wide, type##_thin, kind, wide, WIDE_ROWS, WIDE_VECTORS, LARGE_B, flip,  \
                   format)                                                                        \
    DEFINE_VARIANT(type##_small, type##_thin, kind, tall, TALL_ROWS, TALL_VECTORS, SMALL_B, flip, \
                   format)

#define DEFINE_DIRECT_TILE(name, kind, vectors, a_down, a_along)                                   \
    static void name(const direct_work *on)                                                        \
    {                                                                                              \
        tile_strides by = {a_down, a_along, on->b_pitch, on->c_pitch};                             \
        tile_##kind(DIRECT_ROWS, vectors, on->depth, on->a, on->b, on->c, by, on->alpha, on->beta, \
                    &on->wishes);                                                                  \
    }

#define ENTRY(TYPE, label, name)                                              \
    {                                                                         \
        HD_OP_GEMM, TYPE, label, name##_run, name##_scratch_size, gemm_blocks \
    }
#define ENTRIES(TYPE, type)                                             \
    ENTRY(TYPE, "tall", type##_tall), ENTRY(TYPE, "wide", type##_wide), \
        ENTRY(TYPE, "small", type##_small)

#ifndef SIMD_NEON_DOT
static void widen_bf16(void *to, const void *from, size_t count)
{
    widen_typed(HD_BF16, to, from, count);
}

static const thin_method bf16_thin = {FROM_BF16, dot_floats, add_multiple_floats};
#endif

#ifdef SIMD_AVX512_BF16

DEFINE_VARIANTS(bf16, bf16, 0, IN_PAIRS)
/* On some processors the bf16 instruction is no faster than two of f32's. */
DEFINE_VARIANT(bf16_widened, bf16_thin, floats, tall, TALL_ROWS, TALL_VECTORS, LARGE_B, 0,
               FROM_BF16)

const cpu_kernel ISA(gemm_kernels)[] = {
    ENTRIES(HD_BF16, bf16), ENTRY(HD_BF16, "widened", bf16_widened), {0}};

#else

static void widen_i8(void *restrict to, const void *restrict from, size_t count)
{
    int16_t *wide = to;
    const int8_t *narrow = from;
    for (; count >= 32; count -= 32, wide += 32, narrow += 32)
        for (size_t i = 0; i < 32; i++)
            wide[i] = (int16_t)narrow[i];
    for (size_t i = 0; i < count; i++)
        wide[i] = (int16_t)narrow[i];
}

static const thin_method i8_thin = {FROM_I8, dot_shorts, add_multiple_shorts};
#ifdef BYTES_FLIP
DEFINE_VARIANTS(i8, bytes, BYTES_FLIP, IN_FOURS)
#else
DEFINE_VARIANTS(i8, shorts, 0, FROM_I8)
#endif

#ifdef SIMD_NEON_DOT

const cpu_kernel ISA(gemm_kernels)[] = {ENTRIES(HD_I8, i8), {0}};

#else

static void widen_f16(void *to, const void *from, size_t count)
{
    widen_typed(HD_F16, to, from, count);
}

static const thin_method f64_thin = {AS_F64, dot_doubles, add_multiple_doubles};
static const thin_method f32_thin = {AS_F32, dot_floats, add_multiple_floats};
static const thin_method f16_thin = {FROM_F16, dot_floats, add_multiple_floats};
DEFINE_VARIANTS(f64, doubles, 0, AS_F64)
DEFINE_VARIANTS(f32, floats, 0, AS_F32)
DEFINE_VARIANTS(f16, floats, 0, FROM_F16)
DEFINE_VARIANTS(bf16, floats, 0, FROM_BF16)

DEFINE_DIRECT_TILE(by_columns, floats, DIRECT_VECTORS, sizeof(float), DIRECT_TERM_BYTES)
DEFINE_DIRECT_TILE(half_by_columns, floats, DIRECT_VECTORS / 2, sizeof(float), DIRECT_TERM_BYTES)
DEFINE_DIRECT_TILE(by_rows, floats, DIRECT_VECTORS, on->a_pitch, sizeof(float))
DEFINE_DIRECT_TILE(half_by_rows, floats, DIRECT_VECTORS / 2, on->a_pitch, sizeof(float))

static void spread_floats(gemm_factor from, size_t lines, size_t k, char *to)
{
    const size_t width = DIRECT_VECTORS * LANES;
    for (size_t i = 0; i < k; i++) {
        const float *row = (const float *)(from.data + i * from.pitch);
        float *panel = (float *)to + i * width;
        size_t left = lines;
        for (; left >= width; left -= width, row += width, panel += k * width) {
            UNROLLED
            for (size_t at = 0; at < width; at += LANES)
                vf_store(panel + at, vf_load(row + at));
        }
        for (size_t at = 0; left && at < width; at += LANES)
            vf_store(panel + at, vf_load_part(row + smaller(at, left),
                                              smaller(left - smaller(at, left), LANES), 0));
    }
}

static const direct_method direct_tiles = {
    {{by_columns, half_by_columns}, {by_rows, half_by_rows}}, spread_floats, &f32_wide};
static const gemm_method f32_direct = {AS_F32, DIRECT_ROWS, DIRECT_VECTORS *LANES,
                                       .thin = &f32_thin, .direct = &direct_tiles};
DEFINE_FUNCTIONS(f32_direct)

const gemm_method *const ISA(gemm_for_floats) = &f32_direct;

/* Smaller tiles hide less of the direct variant's fetching. */
#ifdef SIMD_AVX512
#define F32_ENTRIES ENTRY(HD_F32, "direct", f32_direct), ENTRIES(HD_F32, f32)
#else
#define F32_ENTRIES ENTRIES(HD_F32, f32), ENTRY(HD_F32, "direct", f32_direct)
#endif

const cpu_kernel ISA(gemm_kernels)[] = {ENTRIES(HD_F64, f64), F32_ENTRIES,
                                        ENTRIES(HD_F16, f16), ENTRIES(HD_BF16, bf16),
                                        ENTRIES(HD_I8, i8),   {0}};

#endif
#endif
