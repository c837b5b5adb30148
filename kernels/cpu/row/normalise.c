/* The norms and the softmax. */
#include "rows.h"

INLINE void add_squares(total *self, vdouble lower, vdouble upper)
{
    self->lower += lower * lower;
    self->upper += upper * upper;
}

double ISA(mean_square)(const float *x, size_t count)
{
    total squares[4] = {0};
    EACH_VECTOR_IN_CHAINS(i, lanes, chain, count, {
        vfloat some = vf_load_some(x + i, lanes, 0);
        add_squares(&squares[chain], vf_widen(some, false), vf_widen(some, true));
    });
    return total_of_chains(squares) / (double)count;
}

hd_status ISA(rms_norm)(const hd_call *call)
{
    const hd_norm_args *args = call->args;
    const hd_operand *given = call->operands;
    const float *gain = optional_row(&given[1], 0);
    size_t count = given[0].width / sizeof(float);
    span rows = block_span(call, row_count(&given[0]), 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float *x = operand_row(&given[0], row);
        float *y = operand_row(&given[2], row);
        float scale = (float)(1 / sqrt(ISA(mean_square)(x, count) + args->epsilon));
        if (!gain) {
            scale_row(y, x, count, scale);
            continue;
        }
        EACH_VECTOR(i, lanes, count, {
            vfloat some = vf_load_some(x + i, lanes, 0) * scale;
            vf_store_some(y + i, some * vf_load_some(gain + i, lanes, 0), lanes);
        });
    }
    return HD_OK;
}

/* Measured from the first element, the mean square is at most `count` times the variance, which
 * leaves a double enough digits however large the mean. */
moments ISA(moments_of)(const float *x, size_t count)
{
    total sums[2] = {0};
    total squares[2] = {0};
    double origin = x[0];
    EACH_VECTOR_IN_CHAINS(i, lanes, chain, count, {
        vfloat some = vf_load_some(x + i, lanes, x[0]);
        vdouble lower = vf_widen(some, false) - origin;
        vdouble upper = vf_widen(some, true) - origin;
        sums[chain % 2].lower += lower;
        sums[chain % 2].upper += upper;
        add_squares(&squares[chain % 2], lower, upper);
    });
    double mean = (total_of(sums[0]) + total_of(sums[1])) / (double)count;
    double square = (total_of(squares[0]) + total_of(squares[1])) / (double)count;
    return (moments){origin + mean, square - mean * mean};
}

hd_status ISA(layer_norm)(const hd_call *call)
{
    const hd_norm_args *args = call->args;
    const hd_operand *given = call->operands;
    const float *gain = optional_row(&given[1], 0);
    const float *bias = optional_row(&given[2], 0);
    size_t count = given[0].width / sizeof(float);
    span rows = block_span(call, row_count(&given[0]), 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float *x = operand_row(&given[0], row);
        float *y = operand_row(&given[3], row);
        moments found = ISA(moments_of)(x, count);
        float scale = (float)(1 / sqrt(found.variance + args->epsilon));
        /* What rounding takes from a large mean may be as much as the spread. */
        float mean = (float)found.mean;
        float rest = (float)(found.mean - mean);
        EACH_VECTOR(i, lanes, count, {
            vfloat some = (vf_load_some(x + i, lanes, 0) - mean - rest) * scale;
            if (gain)
                some *= vf_load_some(gain + i, lanes, 0);
            if (bias)
                some += vf_load_some(bias + i, lanes, 0);
            vf_store_some(y + i, some, lanes);
        });
    }
    return HD_OK;
}

double ISA(exponentials)(float *y, const float *x, size_t count, float largest)
{
    total sum = {0};
    for (size_t first = 0; first < count; first += FLOAT_RUN) {
        size_t run = smaller(count - first, FLOAT_RUN);
        vfloat part = vf_zero();
        EACH_VECTOR(i, lanes, run, {
            vfloat some = vf_exp(vf_load_some(x + first + i, lanes, -INFINITY) - largest);
            if (y)
                vf_store_some(y + first + i, some, lanes);
            part += some;
        });
        total_add(&sum, part);
    }
    return total_of(sum);
}

hd_status ISA(softmax)(const hd_call *call)
{
    const hd_operand *given = call->operands;
    size_t count = given[0].width / sizeof(float);
    span rows = block_span(call, row_count(&given[0]), 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float *x = operand_row(&given[0], row);
        float *y = operand_row(&given[1], row);
        float scale = (float)(1 / ISA(exponentials)(y, x, count, ISA(largest_of)(x, count)));
        scale_row(y, y, count, scale);
    }
    return HD_OK;
}
