/* Activations on their way into a tile: normalised, and rounded if the weights are quantised. */
#include "product.h"

#include <float.h>
#include <math.h>

float ISA(norm_factor)(const float *x, size_t k, float epsilon)
{
    vfloat squares[4] = {0};
    size_t i = 0;
    for (; i + 4 * LANES <= k; i += 4 * LANES) {
        UNROLLED
        for (int j = 0; j < 4; j++) {
            vfloat some = vf_load(x + i + j * LANES);
            squares[j] = vf_fma(some, some, squares[j]);
        }
    }
    float sum = vf_sum((squares[0] + squares[1]) + (squares[2] + squares[3]));
    for (; i < k; i++)
        sum += x[i] * x[i];
    return 1 / vf_sqrt(vf_splat(sum / (float)k + epsilon))[0];
}

INLINE vfloat activations(token from, size_t i)
{
    vfloat x = vf_load(from.x + i);
    if (from.gain)
        x = x * from.factor * vf_load(from.gain + i);
    return x;
}

void ISA(copy_token)(const token *from, float *to)
{
    size_t i = 0;
    for (; i + LANES <= from->k; i += LANES)
        vf_store(to + i, activations(*from, i));
    for (; i < from->k; i++)
        to[i] = from->gain ? from->x[i] * from->factor * from->gain[i] : from->x[i];
    memset(to + i, 0, (float_pitch(from->k) - i) * sizeof *to);
}

INLINE void round_run(token from, size_t first, weight_format format, rounded_run *to)
{
    vfloat x[RUN / LANES];
    vfloat largest = vf_splat(127 * FLT_MIN);
    UNROLLED
    for (int i = 0; i < RUN / LANES; i++) {
        x[i] = activations(from, first + i * LANES);
        largest = vf_max(largest, vf_magnitude(x[i]));
    }
    float inverse = 127 / vf_largest(largest);
    float scale = vf_largest(largest) / 127;

    vfloat halves[2] = {0};
    UNROLLED
    for (int i = 0; i < RUN / LANES; i++) {
        vfloat shifted = vf_fma(x[i], vf_splat(inverse), vf_splat(ROUNDER));
        store_low_bytes(to->q + i * LANES, (vuint)shifted);
        halves[2 * i * LANES / RUN] += shifted - ROUNDER;
    }
    float sum = vf_sum(halves[0] + halves[1]);
    to->scale = scale;
    if (isnan(sum)) {
        *to = (rounded_run){.scale = NAN};
    } else if (format.has_minimum) {
        to->sum = sum * scale;
    } else {
        int32_t second = format.scales == 2 ? (int32_t)vf_sum(halves[1]) : 0;
        to->starts[0] = -format.zero * ((int32_t)sum - second);
        to->starts[1] = -format.zero * second;
    }
}

void ISA(round_token)(const token *from, const weight_format *format, rounded_run *to, size_t step)
{
    token source = *from;
    weight_format wanted = *format;
    for (size_t run = 0; run < source.k / RUN; run++)
        round_run(source, run * RUN, wanted, to + run * step);
}
