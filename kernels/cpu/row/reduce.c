/* Reductions along rows and down columns. */
#include "rows.h"

#define SEARCH_RUN (64 * LANES) /* elements that HD_ARGMAX may have to read twice */
#define STRIP 1024              /* columns that go down a plane together */

static double sum_of(const float *row, size_t count)
{
    total sums[4] = {0};
    EACH_VECTOR_IN_CHAINS(i, lanes, chain, count,
                          total_add(&sums[chain], vf_load_some(row + i, lanes, 0)));
    return total_of_chains(sums);
}

/* The largest of the elements times `sign`. */
INLINE float extreme_of(const float *row, size_t count, float sign)
{
    vfloat lowest = vf_splat(-INFINITY);
    vfloat tops[4] = {lowest, lowest, lowest, lowest};
    EACH_VECTOR_IN_CHAINS(i, lanes, chain, count, {
        tops[chain] = vf_max(tops[chain], vf_load_some(row + i, lanes, row[0]) * sign);
    });
    return vf_largest(vf_max(vf_max(tops[0], tops[1]), vf_max(tops[2], tops[3])));
}

float ISA(largest_of)(const float *row, size_t count)
{
    return extreme_of(row, count, 1);
}

static int32_t index_of_largest(const float *row, size_t count)
{
    float largest = -INFINITY;
    size_t best = 0;
    for (size_t first = 0; first < count; first += SEARCH_RUN) {
        float top = extreme_of(row + first, smaller(count - first, SEARCH_RUN), 1);
        if (top > largest)
            largest = top, best = first;
    }
    while (best + LANES < count && vf_largest(vf_load(row + best)) < largest)
        best += LANES;
    while (best + 1 < count && row[best] < largest)
        best++;
    return (int32_t)best;
}

static void reduce_row(uint32_t function, void *to, const float *row, size_t count)
{
    if (function == HD_ARGMAX)
        *(int32_t *)to = index_of_largest(row, count);
    else if (function == HD_MAX)
        *(float *)to = ISA(largest_of)(row, count);
    else if (function == HD_MIN)
        *(float *)to = -extreme_of(row, count, -1);
    else
        *(float *)to = (float)(sum_of(row, count) / (function == HD_MEAN ? (double)count : 1));
}

/* Up to STRIP columns of one plane. */
typedef struct strip {
    const char *first;
    size_t pitch, rows, count;
} strip;

INLINE vfloat load_strip(strip from, size_t row, size_t column, size_t lanes)
{
    return vf_load_some((const float *)(from.first + row * from.pitch) + column, lanes, 0);
}

static void sum_columns(float *to, strip from, double divisor)
{
    total sums[STRIP / LANES];
    memset(sums, 0, round_up(from.count, LANES) * sizeof(double));
    for (size_t row = 0; row < from.rows; row++)
        EACH_VECTOR(i, lanes, from.count,
                    total_add(&sums[i / LANES], load_strip(from, row, i, lanes)));
    EACH_VECTOR(i, lanes, from.count, {
        total sum = sums[i / LANES];
        vf_store_some(to + i, vf_narrow(sum.lower / divisor, sum.upper / divisor), lanes);
    });
}

INLINE void search_columns(uint32_t function, float *to, strip from)
{
    vfloat best[STRIP / LANES];
    vfloat rows[STRIP / LANES]; /* the bits of their numbers */
    EACH_VECTOR(i, lanes, from.count, {
        best[i / LANES] = load_strip(from, 0, i, lanes);
        rows[i / LANES] = vf_zero();
    });
    for (size_t row = 1; row < from.rows; row++)
        EACH_VECTOR(i, lanes, from.count, {
            vfloat x = load_strip(from, row, i, lanes);
            vfloat *top = &best[i / LANES];
            if (function == HD_ARGMAX)
                rows[i / LANES] =
                    vf_select(x > *top, (vfloat)((vint){0} + (int32_t)row), rows[i / LANES]);
            *top = function == HD_MIN ? vf_min(*top, x) : vf_max(*top, x);
        });
    memcpy(to, function == HD_ARGMAX ? rows : best, from.count * sizeof(float));
}

static void reduce_strip(uint32_t function, float *to, strip from)
{
    if (function == HD_ARGMAX)
        search_columns(HD_ARGMAX, to, from);
    else if (function == HD_MAX)
        search_columns(HD_MAX, to, from);
    else if (function == HD_MIN)
        search_columns(HD_MIN, to, from);
    else
        sum_columns(to, from, function == HD_MEAN ? (double)from.rows : 1);
}

static void reduce_columns(const hd_call *call, uint32_t function)
{
    const hd_operand *x = &call->operands[0];
    const hd_operand *y = &call->operands[1];
    stretch at = first_stretch(call, y->planes, y->width / sizeof(float), LANES);
    for (; at.count; at = next_stretch(at)) {
        float *to = stretch_in(y, at, sizeof(float));
        if (!x->rows) {
            memset(to, 0, at.count * sizeof(float));
            continue;
        }
        for (size_t done = 0; done < at.count; done += STRIP) {
            size_t skipped = at.row * x->plane_pitch + (at.column + done) * sizeof(float);
            reduce_strip(function, to + done,
                         (strip){(const char *)x->data + skipped, x->pitch, x->rows,
                                 smaller(at.count - done, STRIP)});
        }
    }
}

hd_status ISA(reduce)(const hd_call *call)
{
    const hd_function_args *args = call->args;
    const hd_operand *given = call->operands;
    if (args->flags & HD_DOWN_COLUMNS) {
        reduce_columns(call, args->function);
        return HD_OK;
    }
    size_t count = given[0].width / sizeof(float);
    span rows = block_span(call, row_count(&given[1]), 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        void *to = operand_row(&given[1], row);
        if (count)
            reduce_row(args->function, to, operand_row(&given[0], row), count);
        else
            *(float *)to = 0;
    }
    return HD_OK;
}
