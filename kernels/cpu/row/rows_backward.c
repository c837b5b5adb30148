/* The gradients of the norms and the softmax. */
#include "rows.h"

/* One row of a norm's operands. Those that are absent are NULL. */
typedef struct norm_row {
    const float *x, *gain, *dy;
    float *dx, *dgain, *dbias;
    const float *next[3]; /* x, dy and dx of the row after it */
    size_t count;
    float mean, rest, scale; /* x is normed by subtracting the first two, and scaling */
} norm_row;

INLINE vfloat normed(const norm_row *self, size_t i, size_t lanes, bool centres)
{
    vfloat x = vf_load_some(self->x + i, lanes, centres ? self->mean : 0);
    if (centres)
        x = x - self->mean - self->rest;
    return x * self->scale;
}

INLINE vfloat gained(const norm_row *self, size_t i, size_t lanes)
{
    vfloat dy = vf_load_some(self->dy + i, lanes, 0);
    if (self->gain)
        dy *= vf_load_some(self->gain + i, lanes, 0);
    return dy;
}

INLINE void differentiate_row(norm_row row, float epsilon, bool centres, bool adds)
{
    moments found = centres ? ISA(moments_of)(row.x, row.count)
                            : (moments){0, ISA(mean_square)(row.x, row.count)};
    row.scale = (float)(1 / sqrt(found.variance + epsilon));
    row.mean = (float)found.mean;
    row.rest = (float)(found.mean - row.mean);
    total sum = {0};
    total along = {0};
    for (size_t first = 0; first < row.count; first += FLOAT_RUN) {
        vfloat part_sum = vf_zero();
        vfloat part_along = vf_zero();
        EACH_VECTOR(at, lanes, smaller(row.count - first, FLOAT_RUN), {
            size_t i = first + at;
            vfloat n = normed(&row, i, lanes, centres);
            vfloat dy = vf_load_some(row.dy + i, lanes, 0);
            /* Each pass would otherwise wait for memory by itself. */
            __builtin_prefetch(row.next[0] + i);
            __builtin_prefetch(row.next[1] + i);
            __builtin_prefetch(row.next[2] + i);
            part_sum += gained(&row, i, lanes);
            part_along = vf_fma(gained(&row, i, lanes), n, part_along);
            if (row.dgain)
                vf_put_some(row.dgain + i, dy * n, lanes, true);
            if (row.dbias)
                vf_put_some(row.dbias + i, dy, lanes, true);
        });
        total_add(&sum, part_sum);
        total_add(&along, part_along);
    }
    if (!row.dx)
        return;
    float shift = centres ? (float)(total_of(sum) / (double)row.count) : 0;
    vfloat slope = vf_splat((float)(-total_of(along) / (double)row.count));
    EACH_VECTOR(i, lanes, row.count, {
        vfloat dx = vf_fma(normed(&row, i, lanes, centres), slope, gained(&row, i, lanes) - shift);
        vf_put_some(row.dx + i, dx * row.scale, lanes, adds);
    });
}

static float *begin_sums(const hd_call *call, uint32_t gradient, size_t part)
{
    const hd_operand *sums = &call->operands[3 + gradient];
    float *row = optional_row(sums, part);
    if (row && !adds_to(call, gradient))
        memset(row, 0, sums->width);
    return row;
}

size_t ISA(norm_backward_parts)(const hd_call *call)
{
    const hd_operand *sums = &call->operands[call->operands[4].width ? 4 : 5];
    return sums->width ? sums->rows : row_count(&call->operands[0]);
}

hd_status ISA(norm_backward)(const hd_call *call)
{
    const hd_norm_args *args = call->args;
    const hd_operand *given = call->operands;
    size_t rows = row_count(&given[0]);
    size_t parts = ISA(norm_backward_parts)(call);
    span mine = block_span(call, parts, 1);
    for (size_t part = mine.begin; part < mine.end; part++) {
        norm_row row = {.gain = optional_row(&given[1], 0),
                        .dgain = begin_sums(call, 1, part),
                        .dbias = begin_sums(call, 2, part),
                        .count = given[0].width / sizeof(float)};
        size_t each = (rows + parts - 1) / parts;
        for (size_t number = part * each; number < smaller(rows, (part + 1) * each); number++) {
            row.x = operand_row(&given[0], number);
            row.dy = operand_row(&given[2], number);
            row.dx = optional_row(&given[3], number);
            size_t next = smaller(number + 1, rows - 1);
            row.next[0] = operand_row(&given[0], next);
            row.next[1] = operand_row(&given[2], next);
            row.next[2] = row.dx ? operand_row(&given[3], next) : row.x;
            if (args->flags & HD_CENTRED)
                differentiate_row(row, args->epsilon, true, adds_to(call, 0));
            else
                differentiate_row(row, args->epsilon, false, adds_to(call, 0));
        }
    }
    return HD_OK;
}

hd_status ISA(softmax_backward)(const hd_call *call)
{
    const hd_operand *given = call->operands;
    size_t count = given[0].width / sizeof(float);
    bool adds = adds_to(call, 0);
    span rows = block_span(call, row_count(&given[2]), 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        const float *y = operand_row(&given[0], row);
        const float *dy = operand_row(&given[1], row);
        float *dx = operand_row(&given[2], row);
        total sums[4] = {0};
        EACH_VECTOR_IN_CHAINS(i, lanes, chain, count, {
            total_add(&sums[chain], vf_load_some(y + i, lanes, 0) * vf_load_some(dy + i, lanes, 0));
        });
        float mean = (float)total_of_chains(sums);
        EACH_VECTOR(i, lanes, count, {
            vfloat lead = vf_load_some(dy + i, lanes, 0) - mean;
            vf_put_some(dx + i, vf_load_some(y + i, lanes, 0) * lead, lanes, adds);
        });
    }
    return HD_OK;
}
