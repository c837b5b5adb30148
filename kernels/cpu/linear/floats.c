/* Products with f32, f16 and bf16 weights. */
#include "../simd/floats.h"
#include "product.h"

/* The tokens whose sums are in registers together. */
#define STRIP (REGISTERS / 16 * 6)
_Static_assert(MOST_TOKENS % STRIP == 0, "the last strip needs room for its sums");

/* The rows' last `count` bytes, which are less than a cache line, followed by zeros. */
typedef struct row_ends {
    _Alignas(CACHE_LINE) uint8_t bytes[LANES][CACHE_LINE];
    const uint8_t *rows[LANES];
} row_ends;

static void copy_ends(row_ends *ends, const uint8_t *const *rows, size_t offset, size_t count)
{
    memset(ends->bytes, 0, sizeof ends->bytes);
    for (int i = 0; i < LANES; i++)
        ends->rows[i] = memcpy(ends->bytes[i], rows[i] + offset, count);
}

INLINE void add_line(uint32_t type, const uint8_t *const *rows, size_t offset, const float *x,
                     vfloat *dots)
{
    size_t size = hd_type_size(type);
    for (size_t at = 0; at < CACHE_LINE; at += LANES * size) {
        vfloat some = vf_load(x + at / size);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            dots[i] = vf_fma(vf_load_typed(type, rows[i] + offset + at, 0), some, dots[i]);
    }
}

/* Dot products along the rows. Tokens after the first find the rows in the cache. */
INLINE void multiply_few(uint32_t type, const product *job, vfloat *sums)
{
    size_t size = hd_type_size(type);
    size_t rest = job->k * size % CACHE_LINE;
    size_t whole = job->k * size - rest;
    row_ends ends;
    if (rest)
        copy_ends(&ends, job->rows, whole, rest);
    for (size_t t = 0; t < job->tokens; t++) {
        const float *x = (const float *)job->tile + t * float_pitch(job->k);
        vfloat dots[LANES] = {0};
        for (size_t offset = 0; offset < whole; offset += CACHE_LINE) {
            prefetch_rows(job->rows, offset + job->ahead);
            add_line(type, job->rows, offset, x + offset / size, dots);
        }
        if (rest)
            add_line(type, ends.rows, 0, x + whole / size, dots);
        UNROLLED
        for (int i = 0; i < LANES; i += 4)
            vf_store_four_sums((float *)&sums[t] + i, dots + i);
    }
}

/* Turns a cache line of each row into columns of the panel. */
INLINE void pack_line(uint32_t type, const uint8_t *const *rows, size_t offset, vfloat *panel)
{
    for (size_t at = 0; at < CACHE_LINE; at += 16) {
        vuint words[4];
        load_words(rows, offset + at, words);
        UNROLLED
        for (int i = 0; i < 4; i++) {
            if (type == HD_F32) {
                panel[0] = (vfloat)words[i];
                panel += MOST_VECTORS;
            } else {
                panel[0] = type == HD_F16 ? low_f16(words[i]) : (vfloat)(words[i] << 16);
                panel[MOST_VECTORS] =
                    type == HD_F16 ? low_f16(words[i] >> 16) : (vfloat)(words[i] & 0xffff0000U);
                panel += 2 * MOST_VECTORS;
            }
        }
    }
}

INLINE void pack(uint32_t type, const uint8_t *const *rows, span columns, vfloat *panel)
{
    size_t size = hd_type_size(type);
    size_t end = columns.end * size;
    for (size_t offset = columns.begin * size; offset < end; offset += CACHE_LINE) {
        row_ends ends;
        bool is_short = end - offset < CACHE_LINE;
        if (is_short)
            copy_ends(&ends, rows, offset, end - offset);
        pack_line(type, is_short ? ends.rows : rows, is_short ? 0 : offset, panel);
        panel += CACHE_LINE / size * MOST_VECTORS;
    }
}

/* A strip that the tile does not fill repeats the last token. */
static void add_strip(const product *job, span columns, size_t first, vfloat *sums)
{
    const float *x[STRIP];
    vfloat dots[STRIP][MOST_VECTORS];
    UNROLLED
    for (size_t t = 0; t < STRIP; t++) {
        x[t] = (const float *)job->tile + smaller(first + t, job->tokens - 1) * float_pitch(job->k);
        dots[t][0] = dots[t][1] = vf_zero();
    }
    const vfloat *panel = job->panel;
    _Pragma("GCC unroll 2") for (size_t i = columns.begin; i < columns.end;
                                 i++, panel += MOST_VECTORS)
    {
        UNROLLED
        for (size_t t = 0; t < STRIP; t++) {
            dots[t][0] = vf_fma(panel[0], vf_splat(x[t][i]), dots[t][0]);
            dots[t][1] = vf_fma(panel[1], vf_splat(x[t][i]), dots[t][1]);
        }
    }
    UNROLLED
    for (size_t t = 0; t < STRIP; t++) {
        sums[first + t] += dots[t][0];
        sums[MOST_TOKENS + first + t] += dots[t][1];
    }
}

/* While it works on one panel, it prefetches the weights of the next, a share for each strip. */
INLINE void multiply_many(uint32_t type, const product *job, vfloat *sums)
{
    size_t size = hd_type_size(type);
    size_t strips = (job->tokens + STRIP - 1) / STRIP;
    for (size_t v = 0; v < MOST_VECTORS; v++)
        memset(sums + v * MOST_TOKENS, 0, strips * STRIP * sizeof *sums);
    for (span columns = {0, 0}; columns.end < job->k;) {
        columns.begin = columns.end;
        columns.end = smaller(columns.begin + PANEL_DEPTH, job->k);
        for (size_t v = 0; v < MOST_VECTORS; v++)
            pack(type, job->rows + v * LANES, columns, job->panel + v);
        size_t next = columns.end < job->k ? columns.end * size : job->ahead;
        for (size_t strip = 0; strip < strips; strip++) {
            for (size_t at = strip * CACHE_LINE; at < PANEL_DEPTH * size; at += strips * CACHE_LINE)
                for (size_t v = 0; v < MOST_VECTORS; v++)
                    prefetch_rows(job->rows + v * LANES, next + at);
            add_strip(job, columns, strip * STRIP, sums);
        }
    }
}

#define FORMAT(name, type)                                    \
    static void few_##name(const product *job, vfloat *sums)  \
    {                                                         \
        multiply_few(type, job, sums);                        \
    }                                                         \
    static void many_##name(const product *job, vfloat *sums) \
    {                                                         \
        multiply_many(type, job, sums);                       \
    }                                                         \
    static const weight_format name = {few_##name, many_##name, .vectors = MOST_VECTORS}

FORMAT(f32, HD_F32);
FORMAT(f16, HD_F16);
FORMAT(bf16, HD_BF16);

const weight_format *ISA(float_format)(uint32_t type)
{
    return type == HD_F32 ? &f32 : type == HD_F16 ? &f16 : type == HD_BF16 ? &bf16 : NULL;
}
