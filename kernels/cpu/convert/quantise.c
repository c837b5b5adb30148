/* Makes blocks of the grids that fit.h finds. Scales are rounded to what a block can store before
 * the numbers are chosen, so that the numbers make up for that rounding. */
#include "convert.h"
#include "fit.h"

#include <math.h>

#define RUN 32
#define LARGEST_F16 65504.0F

static float clamp(float x, float least, float most)
{
    return x > least ? x < most ? x : most : least;
}

/* Returns the value that it stores. */
static float store_f16(uint16_t *to, float x)
{
    uint16_t lanes[LANES];
    vf_store_f16(lanes, vf_splat(clamp(x, -LARGEST_F16, LARGEST_F16)));
    return f16_to_float(*to = lanes[0]);
}

/* `high` and `m` are NULL for the types that lack them. */
static void pack_short(const float *x, uint16_t *d, uint16_t *m, uint8_t *high, uint8_t *low)
{
    float levels = high ? 32 : 16;
    float lowest = m ? 0 : -levels / 2;
    sample of = {x, RUN, lowest, lowest + levels - 1};
    grid on = m ? ISA(fit_grid)(of, INFINITY) : (grid){ISA(fit_scale)(of), 0};
    uint8_t q[RUN];
    ISA(grid_numbers)(of, (grid){store_f16(d, on.scale), m ? store_f16(m, on.minimum) : 0}, q);
    for (int i = 0; i < 16; i++)
        low[i] = (uint8_t)((q[i] & 15) | q[i + 16] << 4);
    for (int byte = 0; high && byte < 4; byte++) {
        high[byte] = 0;
        for (int i = 0; i < 8; i++)
            high[byte] |= (uint8_t)(q[8 * byte + i] >> 4 << i);
    }
}

/* Eight bits gain too little from a search. */
static void pack_q8_0(const float *x, hd_q8_0 *block)
{
    float scale = store_f16(&block->d, fabsf(ISA(peak_of)(x, RUN)) / 127);
    uint8_t q[RUN];
    ISA(grid_numbers)((sample){x, RUN, -127, 127}, (grid){scale, 0}, q);
    for (int i = 0; i < RUN; i++)
        block->q[i] = (int8_t)(q[i] - 127);
}

/* A K type's grids are whole multiples of its block's `unit`. Of those next to the `wanted` grid,
 * this finds the best, stores its numbers, and returns the two multiples. */
static grid settle(sample of, grid wanted, grid unit, float lowest, float highest, uint8_t *q)
{
    grid near = {unit.scale != 0 ? rintf(wanted.scale / unit.scale) : 0,
                 unit.minimum != 0 ? rintf(wanted.minimum / unit.minimum) : 0};
    static const float moves[] = {0, -1, 1};
    grid best = {0, 0};
    float least_error = INFINITY;
    for (int i = 0; i < (unit.minimum != 0 ? 9 : 3); i++) {
        grid tried = {clamp(near.scale + moves[i % 3], lowest, highest),
                      clamp(near.minimum + moves[i / 3], lowest, highest)};
        float error =
            ISA(grid_error)(of, (grid){tried.scale * unit.scale, tried.minimum * unit.minimum});
        if (error < least_error)
            best = tried, least_error = error;
    }
    ISA(grid_numbers)(of, (grid){best.scale * unit.scale, best.minimum * unit.minimum}, q);
    return best;
}

/* Q5_K, and Q4_K, which has no `high`. */
static void pack_long(const float *x, uint16_t *d, uint16_t *m, uint8_t *scales, uint8_t *high,
                      uint8_t *low)
{
    sample runs[8];
    grid wanted[8];
    grid extreme = {0, 0};
    for (size_t j = 0; j < 8; j++) {
        runs[j] = (sample){x + j * RUN, RUN, 0, high ? 31 : 15};
        wanted[j] = ISA(fit_grid)(runs[j], 0);
        extreme.scale = clamp(wanted[j].scale, extreme.scale, INFINITY);
        extreme.minimum = clamp(-wanted[j].minimum, extreme.minimum, INFINITY);
    }
    grid unit = {store_f16(d, extreme.scale / 63), -store_f16(m, extreme.minimum / 63)};
    memset(low, 0, 128);
    if (high)
        memset(high, 0, RUN);
    for (size_t j = 0; j < 8; j++) {
        uint8_t q[RUN];
        grid multiples = settle(runs[j], wanted[j], unit, 0, 63, q);
        uint8_t s = (uint8_t)multiples.scale;
        uint8_t z = (uint8_t)multiples.minimum;
        if (j < 4) {
            scales[j] = s, scales[j + 4] = z;
        } else {
            scales[j + 4] = (uint8_t)((s & 15) | z << 4);
            scales[j - 4] |= (uint8_t)(s >> 4 << 6);
            scales[j] |= (uint8_t)(z >> 4 << 6);
        }
        for (size_t i = 0; i < RUN; i++)
            low[j / 2 * RUN + i] |= (uint8_t)((q[i] & 15) << j % 2 * 4);
        for (size_t i = 0; high && i < RUN; i++)
            high[i] |= (uint8_t)(q[i] >> 4 << j);
    }
}

static void pack_q6_k(const float *x, hd_q6_k *block)
{
    sample parts[16];
    float wanted[16];
    for (size_t j = 0; j < 16; j++) {
        parts[j] = (sample){x + 16 * j, 16, -32, 31};
        wanted[j] = ISA(fit_scale)(parts[j]);
    }
    memset(block, 0, sizeof *block);
    grid unit = {store_f16(&block->d, ISA(peak_of)(wanted, 16) / -128), 0};
    uint8_t q[256];
    for (size_t j = 0; j < 16; j++)
        block->scales[j] =
            (int8_t)settle(parts[j], (grid){wanted[j], 0}, unit, -128, 127, q + 16 * j).scale;
    for (size_t run = 0; run < 8; run++) {
        size_t j = run % 4;
        for (size_t i = 0; i < RUN; i++) {
            uint8_t number = q[run * RUN + i];
            block->low[run / 4 * 64 + j % 2 * RUN + i] |= (uint8_t)((number & 15) << j / 2 * 4);
            block->high[run / 4 * RUN + i] |= (uint8_t)(number >> 4 << 2 * j);
        }
    }
}

static void pack(uint32_t type, const float *x, void *block)
{
    hd_q4_0 *q4_0 = block;
    hd_q4_1 *q4_1 = block;
    hd_q5_0 *q5_0 = block;
    hd_q5_1 *q5_1 = block;
    hd_q4_k *q4_k = block;
    hd_q5_k *q5_k = block;
    if (type == HD_Q4_0)
        pack_short(x, &q4_0->d, NULL, NULL, q4_0->low);
    else if (type == HD_Q4_1)
        pack_short(x, &q4_1->d, &q4_1->m, NULL, q4_1->low);
    else if (type == HD_Q5_0)
        pack_short(x, &q5_0->d, NULL, q5_0->high, q5_0->low);
    else if (type == HD_Q5_1)
        pack_short(x, &q5_1->d, &q5_1->m, q5_1->high, q5_1->low);
    else if (type == HD_Q8_0)
        pack_q8_0(x, block);
    else if (type == HD_Q4_K)
        pack_long(x, &q4_k->d, &q4_k->m, q4_k->scales, NULL, q4_k->low);
    else if (type == HD_Q5_K)
        pack_long(x, &q5_k->d, &q5_k->m, q5_k->scales, q5_k->high, q5_k->low);
    else
        pack_q6_k(x, block);
}

void ISA(quantise_row)(uint32_t type, const float *from, void *to, size_t count)
{
    hd_type_info info = hd_type_describe(type);
    for (size_t i = 0; i < count; i += info.block)
        pack(type, from + i, (char *)to + hd_row_size(type, i));
}
