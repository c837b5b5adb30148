/* SwiGLU, and the functions of one or two operands. */
#include "functions.h"
#include "rows.h"

hd_status ISA(swiglu)(const hd_call *call)
{
    const hd_operand *given = call->operands;
    stretch at = first_elements(call, given[0].width / sizeof(float), true);
    for (; at.count; at = next_stretch(at)) {
        const float *gate = stretch_in(&given[0], at, sizeof(float));
        const float *x = stretch_in(&given[1], at, sizeof(float));
        float *y = stretch_in(&given[2], at, sizeof(float));
        EACH_VECTOR(i, lanes, at.count, {
            vfloat open = vf_silu(vf_load_some(gate + i, lanes, 0));
            vf_store_some(y + i, open * vf_load_some(x + i, lanes, 0), lanes);
        });
    }
    return HD_OK;
}

#define UNARY(function, result)                          \
    case function:                                       \
        EACH_VECTOR(i, lanes, count, {                   \
            vfloat x = vf_load_some(from + i, lanes, 1); \
            vf_store_some(to + i, result, lanes);        \
        });                                              \
        break

static void map(hd_function_args args, float *to, const float *from, size_t count)
{
    switch (args.function) {
        UNARY(HD_AFFINE, vf_fma(x, vf_splat(args.alpha), vf_splat(args.beta)));
        UNARY(HD_ABS, vf_magnitude(x));
        UNARY(HD_SQRT, vf_sqrt(x));
        UNARY(HD_EXP, vf_exp(x));
        UNARY(HD_LOG, vf_log(x));
        UNARY(HD_TANH, vf_tanh(x));
        UNARY(HD_SIGMOID, 1 / (1 + vf_exp(-x)));
        UNARY(HD_RELU, vf_max(vf_zero(), x));
        UNARY(HD_SILU, vf_silu(x));
        UNARY(HD_GELU, vf_gelu(x));
        UNARY(HD_GELU_TANH, vf_gelu_tanh(x));
    default:
        break;
    }
}

hd_status ISA(unary)(const hd_call *call)
{
    const hd_function_args *args = call->args;
    const hd_operand *given = call->operands;
    stretch at = first_elements(call, given[0].width / sizeof(float), true);
    for (; at.count; at = next_stretch(at))
        map(*args, stretch_in(&given[1], at, sizeof(float)),
            stretch_in(&given[0], at, sizeof(float)), at.count);
    return HD_OK;
}

#define BINARY(function, result)                                            \
    case function:                                                          \
        EACH_VECTOR(i, lanes, count, {                                      \
            vfloat a = vf_load_some(first + i, lanes, 1);                   \
            vfloat b = repeats ? only : vf_load_some(second + i, lanes, 1); \
            vf_store_some(to + i, result, lanes);                           \
        });                                                                 \
        break

static void combine(uint32_t function, float *to, const float *first, const float *second,
                    bool repeats, size_t count)
{
    vfloat only = vf_splat(*second);
    switch (function) {
        BINARY(HD_ADD, a + b);
        BINARY(HD_SUBTRACT, a - b);
        BINARY(HD_MULTIPLY, a * b);
        BINARY(HD_DIVIDE, a / b);
        BINARY(HD_MAXIMUM, vf_max(a, b));
        BINARY(HD_MINIMUM, vf_min(a, b));
    default:
        break;
    }
}

hd_status ISA(binary)(const hd_call *call)
{
    const hd_function_args *args = call->args;
    const hd_operand *a = &call->operands[0];
    hd_operand b = call->operands[1];
    bool repeats = b.width == sizeof(float) && a->width != b.width;
    bool alike =
        (b.width == a->width && row_count(&b) == row_count(a)) || (repeats && row_count(&b) == 1);
    b.pitch = b.rows == 1 ? 0 : b.pitch;
    b.plane_pitch = b.planes == 1 ? 0 : b.plane_pitch;
    b.rows = a->rows;
    b.planes = a->planes;
    stretch at = first_elements(call, a->width / sizeof(float), alike);
    for (; at.count; at = next_stretch(at))
        combine(args->function, stretch_in(&call->operands[2], at, sizeof(float)),
                stretch_in(a, at, sizeof(float)), stretch_in(&b, at, repeats ? 0 : sizeof(float)),
                repeats, at.count);
    return HD_OK;
}
