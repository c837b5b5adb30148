#include "elements.h"

#include <math.h>
#include <string.h>

static double from_bits(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double from_f16(uint32_t bits)
{
    uint32_t exponent = bits >> 10 & 31;
    uint32_t fraction = bits & 1023;
    double size = fraction * 0x1p-24;
    if (exponent)
        size = from_bits((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
    return bits >> 15 ? -size : size;
}

/* The nearest 16-bit float with that many bits of fraction. */
static uint16_t to_16_bits(float value, int fraction_bits)
{
    int bias = (1 << (14 - fraction_bits)) - 1;
    int infinity = (2 * bias + 1) << fraction_bits;
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return (uint16_t)(sign | infinity | (isnan(value) ? 1 << (fraction_bits - 1) : 0));
    int exponent = value == 0 || ilogbf(value) < 1 - bias ? 1 - bias : ilogbf(value);
    int units = (int)nearbyint(ldexp(fabsf(value), fraction_bits - exponent));
    /* The leading one, and any carry from rounding, add themselves to the exponent. */
    int bits = ((exponent + bias - 1) << fraction_bits) + units;
    return (uint16_t)(sign | (bits < infinity ? bits : infinity));
}

static double saturated(double value, double least, double most)
{
    return isnan(value) ? 0 : fmin(fmax(nearbyint(value), least), most);
}

static int half_of(uint8_t byte, bool upper)
{
    return upper ? byte >> 4 : byte & 15;
}

/* Of a block of 32. `high` may be NULL. */
static int small_quant(const uint8_t *low, const uint8_t *high, size_t i)
{
    return half_of(low[i % 16], i >= 16) + (high ? 16 * (high[i / 8] >> i % 8 & 1) : 0);
}

static double k_element(uint16_t d, uint16_t m, const uint8_t *scales, const uint8_t *low,
                        const uint8_t *high, size_t index)
{
    size_t j = index / 32;
    size_t i = index % 32;
    int s = j < 4 ? scales[j] & 63 : half_of(scales[j + 4], false) + 16 * (scales[j - 4] >> 6);
    int z = j < 4 ? scales[j + 4] & 63 : half_of(scales[j + 4], true) + 16 * (scales[j] >> 6);
    int q = half_of(low[32 * (j / 2) + i], j % 2) + (high ? 16 * (high[i] >> j & 1) : 0);
    return from_f16(d) * s * q - from_f16(m) * z;
}

static double q6_k_element(const hd_q6_k *block, size_t index)
{
    size_t h = index / 128;
    size_t j = index / 32 % 4;
    size_t i = index % 32;
    int q = half_of(block->low[64 * h + 32 * (j % 2) + i], j >= 2) +
            16 * (block->high[32 * h + i] >> 2 * j & 3);
    int scale = (int)block->scales[index / 16];
    return from_f16(block->d) * scale * (q - 32);
}

static double quantised_element(uint32_t type, const void *row, size_t index)
{
    size_t i = index % 32;
    switch (type) {
    case HD_Q4_0: {
        const hd_q4_0 *block = (const hd_q4_0 *)row + index / 32;
        return from_f16(block->d) * (small_quant(block->low, NULL, i) - 8);
    }
    case HD_Q4_1: {
        const hd_q4_1 *block = (const hd_q4_1 *)row + index / 32;
        return from_f16(block->d) * small_quant(block->low, NULL, i) + from_f16(block->m);
    }
    case HD_Q5_0: {
        const hd_q5_0 *block = (const hd_q5_0 *)row + index / 32;
        return from_f16(block->d) * (small_quant(block->low, block->high, i) - 16);
    }
    case HD_Q5_1: {
        const hd_q5_1 *block = (const hd_q5_1 *)row + index / 32;
        return from_f16(block->d) * small_quant(block->low, block->high, i) + from_f16(block->m);
    }
    case HD_Q8_0: {
        const hd_q8_0 *block = (const hd_q8_0 *)row + index / 32;
        return from_f16(block->d) * block->q[i];
    }
    case HD_Q4_K: {
        const hd_q4_k *block = (const hd_q4_k *)row + index / 256;
        return k_element(block->d, block->m, block->scales, block->low, NULL, index % 256);
    }
    case HD_Q5_K: {
        const hd_q5_k *block = (const hd_q5_k *)row + index / 256;
        return k_element(block->d, block->m, block->scales, block->low, block->high, index % 256);
    }
    default:
        return q6_k_element((const hd_q6_k *)row + index / 256, index % 256);
    }
}

double element_get(uint32_t type, const void *row, size_t index)
{
    switch (type) {
    case HD_F64:
        return ((const double *)row)[index];
    case HD_F32:
        return ((const float *)row)[index];
    case HD_F16:
        return from_f16(((const uint16_t *)row)[index]);
    case HD_BF16:
        return from_bits((uint32_t)((const uint16_t *)row)[index] << 16);
    case HD_I8:
        return ((const int8_t *)row)[index];
    case HD_I32:
        return ((const int32_t *)row)[index];
    default:
        return quantised_element(type, row, index);
    }
}

void element_set(uint32_t type, void *row, size_t index, double value)
{
    switch (type) {
    case HD_F64:
        ((double *)row)[index] = value;
        break;
    case HD_F32:
        ((float *)row)[index] = (float)value;
        break;
    case HD_I8:
        ((int8_t *)row)[index] = (int8_t)saturated((float)value, INT8_MIN, INT8_MAX);
        break;
    case HD_I32:
        ((int32_t *)row)[index] = (int32_t)saturated(value, INT32_MIN, INT32_MAX);
        break;
    default:
        ((uint16_t *)row)[index] = to_16_bits((float)value, type == HD_F16 ? 10 : 7);
    }
}
