/* The operators on rows and elements, and how they divide their work. */
#ifndef HEDDLE_KERNELS_CPU_ROW_ROWS_H
#define HEDDLE_KERNELS_CPU_ROW_ROWS_H

#include "../simd/adding.h"
#include "../simd/floats.h"
#include "../simd/sizes.h"

#include <math.h>

/* An empty operand has none, whatever its extents say. */
static inline size_t row_count(const hd_operand *operand)
{
    return operand->width ? operand->rows * operand->planes : 0;
}

/* A block's part of the elements of some rows, a stretch of one row at a time. */
typedef struct stretch {
    size_t row, column, count;
    size_t columns, left;
} stretch;

static inline stretch first_stretch(const hd_call *call, size_t rows, size_t columns, size_t step)
{
    span mine = block_span(call, rows * columns, step);
    if (mine.begin == mine.end)
        return (stretch){0};
    size_t column = mine.begin % columns;
    size_t left = mine.end - mine.begin;
    return (stretch){mine.begin / columns, column, smaller(left, columns - column), columns, left};
}

/* Its count is zero after the last. */
static inline stretch next_stretch(stretch done)
{
    size_t left = done.left - done.count;
    return (stretch){done.row + 1, 0, smaller(left, done.columns), done.columns, left};
}

static inline bool is_dense(const hd_operand *one)
{
    return (one->rows == 1 || one->pitch == one->width) &&
           (one->planes == 1 || one->plane_pitch == one->rows * one->width);
}

/* For operands that go element by element. If none has gaps they count as a single row. */
static inline stretch first_elements(const hd_call *call, size_t columns, bool alike)
{
    size_t rows = row_count(&call->operands[0]);
    for (size_t i = 0; i < call->operand_count; i++)
        alike = alike && is_dense(&call->operands[i]);
    return first_stretch(call, alike ? 1 : rows, alike ? rows * columns : columns, 64);
}

static inline void *stretch_in(const hd_operand *operand, stretch at, size_t element_size)
{
    return (char *)operand_row(operand, at.row) + at.column * element_size;
}

/* NULL if the operand is absent. */
static inline float *optional_row(const hd_operand *operand, size_t row)
{
    return operand->width ? operand_row(operand, row) : NULL;
}

static inline bool adds_to(const hd_call *call, uint32_t gradient)
{
    return ((const hd_plain_args *)call->args)->flags & HD_ADDS_TO(gradient);
}

/* So few elements may be summed as floats, on their way to a total. */
#define FLOAT_RUN (8 * LANES)

/* A sum of floats in double precision, so that neither its length nor their range matters. */
typedef struct total {
    vdouble lower, upper;
} total;

INLINE void total_add(total *self, vfloat x)
{
    self->lower += vf_widen(x, false);
    self->upper += vf_widen(x, true);
}

INLINE double total_of(total self)
{
    vdouble both = self.lower + self.upper;
    double sum = both[0];
    UNROLLED
    for (size_t i = 1; i < LANES / 2; i++)
        sum += both[i];
    return sum;
}

/* Runs a statement like EACH_VECTOR, with `chain` going round 0 to 3, so that it can keep four
 * results that do not wait for each other. */
#define EACH_VECTOR_IN_CHAINS(at, lanes, chain, count, ...)      \
    do {                                                         \
        size_t next = 0;                                         \
        for (; next + 4 * LANES <= (count); next += 4 * LANES) { \
            UNROLLED                                             \
            for (size_t chain = 0; (chain) < 4; (chain)++) {     \
                const size_t at = next + (chain)*LANES;          \
                const size_t lanes = LANES;                      \
                __VA_ARGS__;                                     \
            }                                                    \
        }                                                        \
        for (size_t at = next; (at) < (count); (at) += LANES) {  \
            const size_t chain = 0;                              \
            const size_t lanes = smaller((count) - (at), LANES); \
            __VA_ARGS__;                                         \
        }                                                        \
    } while (0)

INLINE double total_of_chains(const total chains[4])
{
    return total_of(
        (total){(chains[0].lower + chains[1].lower) + (chains[2].lower + chains[3].lower),
                (chains[0].upper + chains[1].upper) + (chains[2].upper + chains[3].upper)});
}

INLINE void scale_row(float *y, const float *x, size_t count, float scale)
{
    EACH_VECTOR(i, lanes, count,
                vf_store_some(y + i, vf_load_some(x + i, lanes, 0) * scale, lanes));
}

typedef struct moments {
    double mean, variance;
} moments;

float ISA(largest_of)(const float *row, size_t count);
double ISA(mean_square)(const float *x, size_t count);
moments ISA(moments_of)(const float *x, size_t count);
/* Returns the sum of exp(x - largest), and stores each unless y is NULL. */
double ISA(exponentials)(float *y, const float *x, size_t count, float largest);
/* What blocks divide: its partial sums or, without any, its rows. */
size_t ISA(norm_backward_parts)(const hd_call *call);

hd_status ISA(rms_norm)(const hd_call *call);
hd_status ISA(layer_norm)(const hd_call *call);
hd_status ISA(softmax)(const hd_call *call);
hd_status ISA(swiglu)(const hd_call *call);
hd_status ISA(unary)(const hd_call *call);
hd_status ISA(binary)(const hd_call *call);
hd_status ISA(reduce)(const hd_call *call);
hd_status ISA(cast)(const hd_call *call);
hd_status ISA(norm_backward)(const hd_call *call);
hd_status ISA(softmax_backward)(const hd_call *call);
hd_status ISA(swiglu_backward)(const hd_call *call);
hd_status ISA(map_backward)(const hd_call *call);
hd_status ISA(cross_entropy)(const hd_call *call);
hd_status ISA(cross_entropy_backward)(const hd_call *call);
hd_status ISA(gather_backward)(const hd_call *call);
hd_status ISA(adamw)(const hd_call *call);

#endif
