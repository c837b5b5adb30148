/* The loops have fixed lengths and no branches, so that the compiler turns them into vectors. */
#include "../simd/floats.h"
#include "convert.h"

#define RUN 32

INLINE void expand(const int8_t *restrict q, int count, float scale, float minimum,
                   float *restrict to)
{
    for (int i = 0; i < count; i++)
        to[i] = scale * (float)q[i] + minimum;
}

/* `high` may be NULL. */
INLINE void expand_short(const uint8_t *low, const uint8_t *high, int zero, uint16_t d, uint16_t m,
                         float *to)
{
    int8_t q[RUN];
    for (int i = 0; i < 16; i++) {
        q[i] = (int8_t)((low[i] & 15) - zero);
        q[i + 16] = (int8_t)((low[i] >> 4) - zero);
    }
    if (high) {
        static const uint8_t masks[] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128,
                                        1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
        uint8_t repeated[RUN];
        for (size_t i = 0; i < 4; i++)
            memset(repeated + 8 * i, high[i], 8);
        for (int i = 0; i < RUN; i++)
            q[i] = (int8_t)(q[i] + (repeated[i] & masks[i] ? 16 : 0));
    }
    expand(q, RUN, f16_to_float(d), f16_to_float(m), to);
}

/* Q5_K, and Q4_K, which has no `high`. */
INLINE void expand_long(uint16_t d, uint16_t m, const uint8_t *scales, const uint8_t *low,
                        const uint8_t *high, float *to)
{
    for (size_t j = 0; j < 8; j++) {
        int s = j < 4 ? scales[j] & 63 : (scales[j + 4] & 15) | scales[j - 4] >> 6 << 4;
        int z = j < 4 ? scales[j + 4] & 63 : scales[j + 4] >> 4 | scales[j] >> 6 << 4;
        int8_t q[RUN];
        for (size_t i = 0; i < RUN; i++)
            q[i] = (int8_t)((low[j / 2 * RUN + i] >> j % 2 * 4 & 15) |
                            (high ? (high[i] >> j & 1) << 4 : 0));
        expand(q, RUN, f16_to_float(d) * (float)s, -f16_to_float(m) * (float)z, to + j * RUN);
    }
}

static void expand_q6_k(const hd_q6_k *block, float *to)
{
    for (size_t run = 0; run < 8; run++) {
        size_t j = run % 4;
        const uint8_t *low = block->low + run / 4 * 64 + j % 2 * RUN;
        const uint8_t *high = block->high + run / 4 * RUN;
        int8_t q[RUN];
        for (size_t i = 0; i < RUN; i++)
            q[i] = (int8_t)(((low[i] >> j / 2 * 4 & 15) | (high[i] >> 2 * j & 3) << 4) - 32);
        for (size_t half = 0; half < 2; half++)
            expand(q + 16 * half, 16, f16_to_float(block->d) * (float)block->scales[2 * run + half],
                   0, to + run * RUN + 16 * half);
    }
}

#define EACH_BLOCK(layout, length) \
    for (const layout *at = from; count; at++, count -= (length), to += (length))

void ISA(dequantise_row)(uint32_t type, const void *from, float *to, size_t count)
{
    switch (type) {
    case HD_Q4_0:
        EACH_BLOCK(hd_q4_0, RUN)
        expand_short(at->low, NULL, 8, at->d, 0, to);
        break;
    case HD_Q4_1:
        EACH_BLOCK(hd_q4_1, RUN)
        expand_short(at->low, NULL, 0, at->d, at->m, to);
        break;
    case HD_Q5_0:
        EACH_BLOCK(hd_q5_0, RUN)
        expand_short(at->low, at->high, 16, at->d, 0, to);
        break;
    case HD_Q5_1:
        EACH_BLOCK(hd_q5_1, RUN)
        expand_short(at->low, at->high, 0, at->d, at->m, to);
        break;
    case HD_Q8_0:
        EACH_BLOCK(hd_q8_0, RUN)
        expand(at->q, RUN, f16_to_float(at->d), 0, to);
        break;
    case HD_Q4_K:
        EACH_BLOCK(hd_q4_k, 256)
        expand_long(at->d, at->m, at->scales, at->low, NULL, to);
        break;
    case HD_Q5_K:
        EACH_BLOCK(hd_q5_k, 256)
        expand_long(at->d, at->m, at->scales, at->low, at->high, to);
        break;
    case HD_Q6_K:
        EACH_BLOCK(hd_q6_k, 256)
        expand_q6_k(at, to);
        break;
    default:
        widen_floats(type, to, from, count);
    }
}
