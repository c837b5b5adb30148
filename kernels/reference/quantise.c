/* Scales that span a block's extremes, with no search for better ones. */
#include "elements.h"

#include <math.h>
#include <string.h>

/* Returns what the f16 then holds. */
static double store_f16(uint16_t *place, double value)
{
    element_set(HD_F16, place, 0, value);
    return element_get(HD_F16, place, 0);
}

static int steps(double value, double step, int least, int most)
{
    return step == 0 ? 0 : (int)fmin(fmax(nearbyint(value / step), least), most);
}

typedef struct extremes {
    double least, most, furthest; /* the last from zero */
} extremes;

static extremes extremes_of(const float *values, size_t count)
{
    double least = INFINITY;
    double most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    return (extremes){least, most, most > -least ? most : least};
}

static void set_bits(uint8_t *byte, int bits, size_t shift)
{
    *byte = (uint8_t)(*byte | bits << shift);
}

/* The type may lack `m` or `high`. */
static void quantise_small(const float *values, uint16_t *d, uint16_t *m, uint8_t *low,
                           uint8_t *high)
{
    int levels = high ? 32 : 16;
    extremes range = extremes_of(values, 32);
    double step =
        store_f16(d, m ? (range.most - range.least) / (levels - 1) : range.furthest * -2 / levels);
    double base = m ? store_f16(m, range.least) : step * levels / -2;
    for (size_t i = 0; i < 32; i++) {
        int q = steps(values[i] - base, step, 0, levels - 1);
        set_bits(&low[i % 16], q % 16, i / 16 * 4);
        if (high)
            set_bits(&high[i / 8], q / 16, i % 8);
    }
}

static void quantise_q8_0(const float *values, hd_q8_0 *block)
{
    double step = store_f16(&block->d, fabs(extremes_of(values, 32).furthest) / 127);
    for (size_t i = 0; i < 32; i++)
        block->q[i] = (int8_t)steps(values[i], step, -127, 127);
}

static void quantise_k(const float *values, uint16_t *d, uint16_t *m, uint8_t *scales, uint8_t *low,
                       uint8_t *high)
{
    int top = high ? 31 : 15;
    float run_steps[8];
    float depths[8];
    for (size_t j = 0; j < 8; j++) {
        extremes range = extremes_of(values + 32 * j, 32);
        depths[j] = (float)fmax(-range.least, 0);
        run_steps[j] = (float)((range.most + depths[j]) / top);
    }
    double step_unit = store_f16(d, extremes_of(run_steps, 8).most / 63);
    double depth_unit = store_f16(m, extremes_of(depths, 8).most / 63);
    for (size_t j = 0; j < 8; j++) {
        int s = steps(run_steps[j], step_unit, 0, 63);
        int z = steps(depths[j], depth_unit, 0, 63);
        if (j < 4) {
            set_bits(&scales[j], s, 0);
            set_bits(&scales[j + 4], z, 0);
        } else {
            set_bits(&scales[j + 4], s % 16 + 16 * (z % 16), 0);
            set_bits(&scales[j - 4], s / 16, 6);
            set_bits(&scales[j], z / 16, 6);
        }
        for (size_t i = 0; i < 32; i++) {
            int q = steps(values[32 * j + i] + depth_unit * z, step_unit * s, 0, top);
            set_bits(&low[32 * (j / 2) + i], q % 16, j % 2 * 4);
            if (high)
                set_bits(&high[i], q / 16, j);
        }
    }
}

static void quantise_q6_k(const float *values, hd_q6_k *block)
{
    double unit = store_f16(&block->d, fabs(extremes_of(values, 256).furthest) / 32 / 127);
    for (size_t run = 0; run < 16; run++) {
        int scale = steps(extremes_of(values + 16 * run, 16).furthest / -32, unit, -127, 127);
        block->scales[run] = (int8_t)scale;
        for (size_t e = 16 * run; e < 16 * run + 16; e++) {
            size_t h = e / 128;
            size_t j = e / 32 % 4;
            int q = 32 + steps(values[e], unit * scale, -32, 31);
            set_bits(&block->low[64 * h + 32 * (j % 2) + e % 32], q % 16, j / 2 * 4);
            set_bits(&block->high[32 * h + e % 32], q / 16, 2 * j);
        }
    }
}

void block_quantise(uint32_t type, const float *values, void *block)
{
    hd_q4_0 *q4_0 = block;
    hd_q4_1 *q4_1 = block;
    hd_q5_0 *q5_0 = block;
    hd_q5_1 *q5_1 = block;
    hd_q4_k *q4_k = block;
    hd_q5_k *q5_k = block;
    memset(block, 0, hd_type_size(type));
    if (type == HD_Q4_0)
        quantise_small(values, &q4_0->d, NULL, q4_0->low, NULL);
    else if (type == HD_Q4_1)
        quantise_small(values, &q4_1->d, &q4_1->m, q4_1->low, NULL);
    else if (type == HD_Q5_0)
        quantise_small(values, &q5_0->d, NULL, q5_0->low, q5_0->high);
    else if (type == HD_Q5_1)
        quantise_small(values, &q5_1->d, &q5_1->m, q5_1->low, q5_1->high);
    else if (type == HD_Q8_0)
        quantise_q8_0(values, block);
    else if (type == HD_Q4_K)
        quantise_k(values, &q4_k->d, &q4_k->m, q4_k->scales, q4_k->low, NULL);
    else if (type == HD_Q5_K)
        quantise_k(values, &q5_k->d, &q5_k->m, q5_k->scales, q5_k->low, q5_k->high);
    else
        quantise_q6_k(values, block);
}
