/* The operators as the plainest loops, in double. They share nothing with the other kernels. */
#ifndef HEDDLE_KERNELS_REFERENCE_H
#define HEDDLE_KERNELS_REFERENCE_H

#include "elements.h"

#include <heddle-plugin/product-operators.h>

#include <math.h>

typedef hd_status reference_function(const hd_call *call);
reference_function reference_attend, reference_attend_backward, reference_conv2d,
    reference_conv2d_backward;
reference_function reference_gemm, reference_syrk, reference_trsm, reference_potrf,
    reference_linear, reference_rope, reference_store_kv, reference_attention, reference_gather,
    reference_rms_norm, reference_layer_norm, reference_softmax, reference_swiglu, reference_unary,
    reference_binary, reference_reduce, reference_cast, reference_quantise, reference_dequantise;
reference_function reference_norm_backward, reference_softmax_backward, reference_swiglu_backward,
    reference_map_backward, reference_cross_entropy, reference_cross_entropy_backward,
    reference_gather_backward, reference_adamw;

static inline matrix operand(const hd_call *call, size_t index, uint32_t type)
{
    return matrix_of(&call->operands[index], type);
}

/* An element of an optional operand of one row. */
static inline double element_or(const matrix *row, size_t column, double otherwise)
{
    return row->columns ? matrix_at(row, 0, 0, column) : otherwise;
}

static inline void matrix_put_or_add(bool adds, const matrix *to, size_t plane, size_t row,
                                     size_t column, double value)
{
    matrix_put(to, plane, row, column, adds ? matrix_at(to, plane, row, column) + value : value);
}

/* Sets or adds to an element of the operator's gradient of that number, unless it is absent. */
static inline void gradient_put(const hd_call *call, uint32_t number, const matrix *gradient,
                                size_t plane, size_t row, size_t column, double value)
{
    bool adds = ((const hd_plain_args *)call->args)->flags & HD_ADDS_TO(number);
    if (gradient->columns)
        matrix_put_or_add(adds, gradient, plane, row, column, value);
}

static inline double silu(double x)
{
    return x / (1 + exp(-x));
}

/* The square root of `epsilon` plus the mean square of a row's distances from `centre`. */
double row_spread(const matrix *x, size_t plane, size_t row, double centre, double epsilon);

#endif
