/* Products with quantised weights. A run of each row is unpacked into registers, straight from the
 * operand, and stays there while it meets every token of the tile. */
#include "product.h"

#include <stddef.h>

#define NIBBLES EACH_BYTE(15)
#define FIFTH_BITS EACH_BYTE(16)

/* RUN weights of each row. */
typedef struct weights {
    vuint q[8];
    vfloat scales[2];
    vfloat minimum;
} weights;

/* A product's own copy of its job, which the compiler can keep in registers. */
typedef struct walk {
    const uint8_t *rows[LANES];
    size_t ahead;
    size_t tokens;
    const rounded_run *x; /* the next */
    vfloat *sums;
} walk;

INLINE int bits_of(uint32_t type)
{
    return type == HD_Q8_0                                         ? 8
           : type == HD_Q6_K                                       ? 6
           : type == HD_Q5_0 || type == HD_Q5_1 || type == HD_Q5_K ? 5
                                                                   : 4;
}

#define HAS_MINIMUM(type) \
    ((type) == HD_Q4_1 || (type) == HD_Q5_1 || (type) == HD_Q4_K || (type) == HD_Q5_K)

INLINE vfloat add_run(uint32_t type, const weights *w, const rounded_run *x, vfloat sum)
{
    int words = type == HD_Q6_K ? 4 : 8;
    vint start = {0};
    if (!HAS_MINIMUM(type) && (type != HD_Q8_0 || BYTE_ZERO != 0))
        start += x->starts[0];
    vfloat dot = to_floats(add_products(start, w->q, x->q, words, bits_of(type))) * w->scales[0];
    if (type == HD_Q6_K) {
        vint second = add_products((vint){0} + x->starts[1], w->q + 4, x->q + 16, 4, 6);
        dot = vf_fma(to_floats(second), w->scales[1], dot);
    }
    if (HAS_MINIMUM(type))
        sum = vf_fma(w->minimum, vf_splat(x->sum), sum);
    return vf_fma(dot, vf_splat(x->scale), sum);
}

INLINE void meet_tokens(uint32_t type, walk *at, const weights *w)
{
    for (size_t t = 0; t < at->tokens; t++)
        at->sums[t] = add_run(type, w, at->x++, at->sums[t]);
}

INLINE void load_run(const walk *at, size_t offset, vuint *words)
{
    load_words(at->rows, offset, words);
    load_words(at->rows, offset + 16, words + 4);
}

/* Bit i of `high` becomes the fifth bit of weight i. */
INLINE void add_fifth_bits(weights *w, vuint high)
{
    const vuint fifth = (vuint){0} + FIFTH_BITS;
    UNROLLED
    for (int i = 0; i < 8; i++) {
        vuint eight = repeat_byte(i % 2 ? high : high << 4, i / 2);
        w->q[i] |= least_bytes(eight & 0x80402010U, fifth);
    }
}

/* The types whose block is one run. */
INLINE void short_block(uint32_t type, walk *at, size_t offset)
{
    weights w;
    vuint head[4];
    load_words(at->rows, offset, head);
    w.scales[0] =
        type == HD_Q4_0 || type == HD_Q8_0 ? load_f16s(at->rows, offset) : low_f16(head[0]);
    w.minimum = low_f16(head[0] >> 16);
    if (type == HD_Q8_0) {
        load_run(at, offset + offsetof(hd_q8_0, q), w.q);
        UNROLLED
        for (int i = 0; i < 8; i++)
            w.q[i] ^= EACH_BYTE(BYTE_ZERO);
    } else {
        load_words(at->rows, offset + hd_type_size(type) - 16, w.q);
        UNROLLED
        for (int i = 0; i < 4; i++) {
            w.q[i + 4] = w.q[i] >> 4 & NIBBLES;
            w.q[i] &= NIBBLES;
        }
        if (bits_of(type) == 5)
            add_fifth_bits(&w, type == HD_Q5_1 ? head[1] : head[0] >> 16 | head[1] << 16);
    }
    meet_tokens(type, at, &w);
}

/* Q4_K and Q5_K. */
INLINE void long_block(uint32_t type, walk *at, size_t offset)
{
    size_t size = hd_type_size(type);
    vuint head[4];
    vuint high[8];
    load_words(at->rows, offset, head);
    if (type == HD_Q5_K)
        load_run(at, offset + offsetof(hd_q5_k, high), high);
    vfloat d = low_f16(head[0]);
    vfloat m = -low_f16(head[0] >> 16);
    vuint scales = head[1] & EACH_BYTE(63);
    vuint minima = head[2] & EACH_BYTE(63);
    for (size_t pair = 0; pair < 4; pair++) {
        if (pair * CACHE_LINE < size)
            prefetch_rows(at->rows, offset + at->ahead + pair * CACHE_LINE);
        if (pair == 2) {
            scales = (head[3] & NIBBLES) | (head[1] >> 2 & EACH_BYTE(48));
            minima = (head[3] >> 4 & NIBBLES) | (head[2] >> 2 & EACH_BYTE(48));
        }
        vuint low[8];
        load_run(at, offset + size - 128 + 32 * pair, low);
        UNROLLED
        for (int upper = 0; upper < 2; upper++) {
            weights w;
            w.scales[0] = d * to_floats((vint)(scales & 255));
            w.minimum = m * to_floats((vint)(minima & 255));
            scales >>= 8, minima >>= 8;
            UNROLLED
            for (int i = 0; i < 8; i++) {
                w.q[i] = low[i] >> 4 * upper & NIBBLES;
                if (type == HD_Q5_K) {
                    w.q[i] |= high[i] << (4 - upper) & FIFTH_BITS;
                    high[i] >>= 2 * upper;
                }
            }
            meet_tokens(type, at, &w);
        }
    }
}

INLINE vfloat signed_byte(vuint words, int i)
{
    return to_floats((vint)(words << (24 - 8 * i)) >> 24);
}

INLINE void q6_k_block(walk *at, size_t offset)
{
    vuint scales[4];
    vuint tail[4];
    load_words(at->rows, offset + offsetof(hd_q6_k, scales), scales);
    load_words(at->rows, offset + sizeof(hd_q6_k) - 16, tail);
    vfloat d = low_f16(tail[3] >> 16);
    for (size_t half = 0; half < 2; half++) {
        vuint low[2][8];
        vuint high[8];
        load_run(at, offset + offsetof(hd_q6_k, high) + 32 * half, high);
        UNROLLED
        for (int j = 0; j < 4; j++) {
            if (j % 2 == 0)
                prefetch_rows(at->rows, offset + at->ahead + (2 * half + j / 2) * CACHE_LINE);
            if (j < 2)
                load_run(at, offset + 64 * half + 32 * (size_t)j, low[j]);
            weights w;
            w.scales[0] = d * signed_byte(scales[2 * half + j / 2], j % 2 * 2);
            w.scales[1] = d * signed_byte(scales[2 * half + j / 2], j % 2 * 2 + 1);
            UNROLLED
            for (int i = 0; i < 8; i++)
                w.q[i] = (low[j % 2][i] >> j / 2 * 4 & NIBBLES) |
                         ((j == 3 ? high[i] >> 2 : high[i] << (4 - 2 * j)) & EACH_BYTE(48));
            meet_tokens(HD_Q6_K, at, &w);
        }
    }
}

INLINE void multiply(uint32_t type, const product *job, size_t tokens, vfloat *sums)
{
    walk at = {.ahead = job->ahead, .tokens = tokens, .x = job->tile, .sums = sums};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        at.rows[i] = job->rows[i];
    for (size_t t = 0; t < tokens; t++)
        sums[t] = vf_zero();
    size_t width = hd_row_size(type, job->k);
    size_t prefetched = 0;
    for (size_t offset = 0; offset < width; offset += hd_type_size(type)) {
        if (type == HD_Q6_K) {
            q6_k_block(&at, offset);
        } else if (type == HD_Q4_K || type == HD_Q5_K) {
            long_block(type, &at, offset);
        } else {
            if (prefetched < offset + hd_type_size(type)) {
                prefetch_rows(at.rows, prefetched + at.ahead);
                prefetched += CACHE_LINE;
            }
            short_block(type, &at, offset);
        }
    }
}

/* A single token has a loop of its own, with its sum in a register. */
#define FORMAT(name, type, zero)                                                        \
    static void multiply_##name(const product *job, vfloat *sums)                       \
    {                                                                                   \
        vfloat only;                                                                    \
        if (job->tokens == 1) {                                                         \
            multiply(type, job, 1, &only);                                              \
            *sums = only;                                                               \
        } else {                                                                        \
            multiply(type, job, job->tokens, sums);                                     \
        }                                                                               \
    }                                                                                   \
    static const weight_format name = {multiply_##name,           multiply_##name,   1, \
                                       (type) == HD_Q6_K ? 2 : 1, HAS_MINIMUM(type), zero}

FORMAT(q4_0, HD_Q4_0, 8);
FORMAT(q4_1, HD_Q4_1, 0);
FORMAT(q5_0, HD_Q5_0, 16);
FORMAT(q5_1, HD_Q5_1, 0);
FORMAT(q8_0, HD_Q8_0, BYTE_ZERO);
FORMAT(q4_k, HD_Q4_K, 0);
FORMAT(q5_k, HD_Q5_K, 0);
FORMAT(q6_k, HD_Q6_K, 32);

const weight_format *ISA(quantised_format)(uint32_t type)
{
    static const weight_format *const formats[TYPE_SLOTS] = {
        [HD_Q4_0] = &q4_0, [HD_Q4_1] = &q4_1, [HD_Q5_0] = &q5_0, [HD_Q5_1] = &q5_1,
        [HD_Q8_0] = &q8_0, [HD_Q4_K] = &q4_k, [HD_Q5_K] = &q5_k, [HD_Q6_K] = &q6_k};
    return formats[type];
}
