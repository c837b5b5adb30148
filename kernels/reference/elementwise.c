/* The operators that go element by element. */
#include "reference.h"

static double function(const void *function_args, double x, double other)
{
    const hd_function_args *args = function_args;
    switch (args->function) {
    case HD_AFFINE:
        return args->alpha * x + args->beta;
    case HD_ABS:
        return fabs(x);
    case HD_SQRT:
        return sqrt(x);
    case HD_EXP:
        return exp(x);
    case HD_LOG:
        return log(x);
    case HD_TANH:
        return tanh(x);
    case HD_SIGMOID:
        return 1 / (1 + exp(-x));
    case HD_RELU:
        return fmax(x, 0);
    case HD_SILU:
        return silu(x);
    case HD_GELU:
        return x * (1 + erf(x / M_SQRT2)) / 2;
    case HD_GELU_TANH:
        return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    case HD_ADD:
        return x + other;
    case HD_SUBTRACT:
        return x - other;
    case HD_MULTIPLY:
        return x * other;
    case HD_DIVIDE:
        return x / other;
    case HD_MAXIMUM:
        return fmax(x, other);
    default:
        return fmin(x, other);
    }
}

/* The result is the last operand. `formula` gets an element of the first, and one of the last
 * input, whose single row or column serves for all. */
static hd_status map(const hd_call *call, uint32_t from, uint32_t to,
                     double (*formula)(const void *args, double x, double other))
{
    matrix x = operand(call, 0, from);
    matrix other = operand(call, call->operand_count - 2, from);
    matrix y = operand(call, call->operand_count - 1, to);
    for (size_t plane = 0; plane < y.planes; plane++)
        for (size_t row = 0; row < y.rows; row++)
            for (size_t i = 0; i < y.columns; i++)
                matrix_put(&y, plane, row, i,
                           formula(call->args, matrix_at(&x, plane, row, i),
                                   matrix_at(&other, plane, other.rows == 1 ? 0 : row,
                                             other.columns == 1 ? 0 : i)));
    return HD_OK;
}

static double gated(const void *args, double gate, double x)
{
    (void)args;
    return silu(gate) * x;
}

static double itself(const void *args, double x, double other)
{
    (void)args, (void)other;
    return x;
}

static double through_f32(const void *args, double x, double other)
{
    (void)args, (void)other;
    return (float)x;
}

hd_status reference_unary(const hd_call *call)
{
    return map(call, HD_F32, HD_F32, function);
}

hd_status reference_binary(const hd_call *call)
{
    return map(call, HD_F32, HD_F32, function);
}

hd_status reference_swiglu(const hd_call *call)
{
    return map(call, HD_F32, HD_F32, gated);
}

hd_status reference_cast(const hd_call *call)
{
    const hd_cast_args *args = call->args;
    bool is_direct = (args->type == HD_F64 || args->type == HD_I32) &&
                     (args->result_type == HD_F64 || args->result_type == HD_I32);
    return map(call, args->type, args->result_type, is_direct ? itself : through_f32);
}

hd_status reference_dequantise(const hd_call *call)
{
    return map(call, ((const hd_plain_args *)call->args)->type, HD_F32, itself);
}

hd_status reference_quantise(const hd_call *call)
{
    matrix x = operand(call, 0, HD_F32);
    matrix y = operand(call, 1, ((const hd_plain_args *)call->args)->type);
    for (size_t plane = 0; plane < x.planes; plane++)
        for (size_t row = 0; row < x.rows; row++)
            for (size_t i = 0; i < x.columns; i += hd_type_describe(y.type).block)
                block_quantise(y.type, (const float *)stored_row(&x, plane, row) + i,
                               (char *)stored_row(&y, plane, row) + hd_row_size(y.type, i));
    return HD_OK;
}

hd_status reference_gather(const hd_call *call)
{
    matrix table = operand(call, 0, ((const hd_plain_args *)call->args)->type);
    matrix indices = operand(call, 1, HD_I32);
    matrix y = operand(call, 2, HD_F32);
    for (size_t row = 0; row < y.rows; row++) {
        double index = matrix_at(&indices, 0, row, 0);
        if (index < 0 || index >= (double)table.rows)
            return call->fail("index %zu is %.0f, and the table has %zu rows", row, index,
                              table.rows);
        for (size_t i = 0; i < y.columns; i++)
            matrix_put(&y, 0, row, i, matrix_at(&table, 0, (size_t)index, i));
    }
    return HD_OK;
}
