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

/* These types differ only in having `m` after `d`, and `high` before `low`. */
static void pack_short(uint32_t type, const float *x, uint16_t *block)
{
    bool has_minimum = type == HD_Q4_1 || type == HD_Q5_1;
    bool has_high = type == HD_Q5_0 || type == HD_Q5_1;
    uint8_t *low = (uint8_t *)block + hd_type_size(type) - 16;
    uint8_t *high = (uint8_t *)(block + 1 + has_minimum);
    float levels = has_high ? 32 : 16;
    float lowest = has_minimum ? 0 : -levels / 2;
    sample of = {x, RUN, lowest, lowest + levels - 1};
    grid on = has_minimum ? ISA(fit_grid)(of, INFINITY) : (grid){ISA(fit_scale)(of), 0};
    on.scale = store_f16(block, on.scale);
    if (has_minimum)
        on.minimum = store_f16(block + 1, on.minimum);
    uint8_t q[RUN];
    ISA(grid_numbers)(of, on, q);
    for (int i = 0; i < 16; i++)
        low[i] = (uint8_t)((q[i] & 15) | q[i + 16] << 4);
    for (int byte = 0; has_high && byte < 4; byte++) {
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

/* Q5_K is Q4_K with `high` before `low`. */
static void pack_long(uint32_t type, const float *x, hd_q4_k *block)
{
    uint8_t *scales = block->scales;
    uint8_t *low = (uint8_t *)block + hd_type_size(type) - 128;
    uint8_t *high = (uint8_t *)block + offsetof(hd_q5_k, high);
    bool has_high = type == HD_Q5_K;
    sample runs[8];
    grid wanted[8];
    grid extreme = {0, 0};
    for (size_t j = 0; j < 8; j++) {
        runs[j] = (sample){x + j * RUN, RUN, 0, has_high ? 31 : 15};
        wanted[j] = ISA(fit_grid)(runs[j], 0);
        extreme.scale = clamp(wanted[j].scale, extreme.scale, INFINITY);
        extreme.minimum = clamp(-wanted[j].minimum, extreme.minimum, INFINITY);
    }
    memset(block, 0, hd_type_size(type));
    grid unit = {store_f16(&block->d, extreme.scale / 63),
                 -store_f16(&block->m, extreme.minimum / 63)};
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
        for (size_t i = 0; has_high && i < RUN; i++)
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

void ISA(quantise_row)(uint32_t type, const float *from, void *to, size_t count)
{
    hd_type_info info = hd_type_describe(type);
    for (size_t i = 0; i < count; i += info.block) {
        void *block = (char *)to + hd_row_size(type, i);
        if (type == HD_Q8_0)
            pack_q8_0(from + i, block);
        else if (type == HD_Q6_K)
            pack_q6_k(from + i, block);
        else if (info.block == RUN)
            pack_short(type, from + i, block);
        else
            pack_long(type, from + i, block);
    }
}
