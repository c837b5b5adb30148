#include "portable/family.h"

#include "portable/rows/functions.hdk"

#include "portable/rows/combine.hdk"
#include "portable/rows/elements.hdk"
#include "portable/rows/reductions.hdk"

TEXT(portable_elements_text, PART("rows/functions") PART("rows/elements"));
TEXT(portable_reductions_text, PART("rows/functions") PART("rows/combine") PART("rows/reductions"));

SAME(AFFINE);
SAME(ABS);
SAME(SQRT);
SAME(EXP);
SAME(LOG);
SAME(TANH);
SAME(SIGMOID);
SAME(RELU);
SAME(SILU);
SAME(GELU);
SAME(GELU_TANH);
SAME(ADD);
SAME(SUBTRACT);
SAME(MULTIPLY);
SAME(DIVIDE);
SAME(MAXIMUM);
SAME(MINIMUM);
SAME(SUM);
SAME(MEAN);
SAME(MAX);
SAME(MIN);
SAME(ARGMAX);
SAME_ARGS(function_args, hd_function_args);
SAME_FIELD(function_args, hd_function_args, function);
SAME_FIELD(function_args, hd_function_args, alpha);
SAME_FIELD(function_args, hd_function_args, beta);
SAME_ARGS(norm_args, hd_norm_args);
SAME_FIELD(norm_args, hd_norm_args, epsilon);

static uint32_t element_groups(const hd_call *call)
{
    return item_groups(call, result_of(call), HD_F32, THREADS);
}

static uint32_t row_groups(const hd_call *call)
{
    return groups_for(call, all_rows(result_of(call)));
}

static uint32_t reduce_groups(const hd_call *call)
{
    const hd_operand *y = result_of(call);
    return groups_for(call, all_rows(y) * parts(y->width / sizeof(float), FAN));
}

const portable_kernel portable_unary = {portable_elements_text, "unary", unary, element_groups};
const portable_kernel portable_binary = {portable_elements_text, "binary", binary, element_groups};
const portable_kernel portable_swiglu = {portable_elements_text, "swiglu", swiglu, element_groups};
const portable_kernel portable_rms_norm = {portable_reductions_text, "rms_norm", rms_norm,
                                           row_groups};
const portable_kernel portable_layer_norm = {portable_reductions_text, "layer_norm", layer_norm,
                                             row_groups};
const portable_kernel portable_softmax = {portable_reductions_text, "softmax", softmax, row_groups};
const portable_kernel portable_reduce = {portable_reductions_text, "reduce", reduce, reduce_groups};
