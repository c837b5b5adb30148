/* The operators on rows and elements: their operands, and how they must fit. */
#include "operator.h"

/* Optional operands are one row; the others have the first's shape. */
static hd_status check_alike(const request *task)
{
    shape x = task->shapes[0];
    for (size_t i = 1; i < task->op->operand_count; i++) {
        bool is_row = task->op->operands[i].role == OPERAND_OPTIONAL;
        if (request_expect(task, i, is_row ? (shape){1, 1, x.columns} : x))
            return HD_INVALID;
    }
    return HD_OK;
}

static hd_status check_norm(const request *task)
{
    return request_check_epsilon(task, task->args.norm.epsilon) ? HD_INVALID : check_alike(task);
}

static hd_status check_function(const request *task, hd_function first, hd_function last)
{
    const hd_function_args *args = &task->args.function;
    if (args->function < first || args->function > last)
        return request_refuse(task, "%u is not one of its functions", args->function);
    if (args->function != HD_AFFINE && (args->alpha != 0 || args->beta != 0 || task->has_bindings))
        return request_refuse(task, "only HD_AFFINE has alpha and beta");
    return HD_OK;
}

static hd_status check_unary(const request *task)
{
    return check_function(task, HD_AFFINE, HD_GELU_TANH) ? HD_INVALID : check_alike(task);
}

static hd_status check_binary(const request *task)
{
    shape a = task->shapes[0];
    shape b = task->shapes[1];
    shape wanted = {b.planes == 1 ? 1 : a.planes, b.rows == 1 ? 1 : a.rows,
                    b.columns == 1 ? 1 : a.columns};
    if (check_function(task, HD_ADD, HD_MINIMUM) || request_expect(task, 1, wanted))
        return HD_INVALID;
    return request_expect(task, 2, a);
}

static hd_status check_reduce(const request *task)
{
    const hd_function_args *args = &task->args.function;
    shape wanted = task->shapes[0];
    size_t *reduced = args->flags & HD_DOWN_COLUMNS ? &wanted.rows : &wanted.columns;
    if (check_function(task, HD_SUM, HD_ARGMAX))
        return HD_INVALID;
    if (!*reduced && args->function != HD_SUM)
        return request_refuse(task, "only HD_SUM can reduce no elements");
    *reduced = 1;
    return request_expect(task, 1, wanted);
}

static uint32_t reduce_result_type(const any_args *args)
{
    return args->function.function == HD_ARGMAX ? HD_I32 : HD_F32;
}

static uint32_t cast_result_type(const any_args *args)
{
    return args->cast.result_type;
}

#define INPUT(name, type)               \
    {                                   \
        name, OPERAND_INPUT, type, true \
    }
#define ROW(name)                             \
    {                                         \
        name, OPERAND_OPTIONAL, HD_F32, false \
    }
#define RESULT(type)                    \
    {                                   \
        "Y", OPERAND_RESULT, type, true \
    }
#define IN_PLACE                            \
    {                                       \
        "Y", OPERAND_IN_PLACE, HD_F32, true \
    }

const operator_desc rms_norm_operator = {
    .name = HD_OP_RMS_NORM,
    .args_size = sizeof(hd_norm_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS(INPUT("X", HD_F32), ROW("the gain"), IN_PLACE),
    .check = check_norm,
};

const operator_desc layer_norm_operator = {
    .name = HD_OP_LAYER_NORM,
    .args_size = sizeof(hd_norm_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS(INPUT("X", HD_F32), ROW("the gain"), ROW("the bias"), IN_PLACE),
    .check = check_norm,
};

const operator_desc softmax_operator = {
    .name = HD_OP_SOFTMAX,
    .args_size = sizeof(hd_plain_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS(INPUT("X", HD_F32), IN_PLACE),
    .check = check_alike,
};

const operator_desc swiglu_operator = {
    .name = HD_OP_SWIGLU,
    .args_size = sizeof(hd_plain_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS(INPUT("G", HD_F32), INPUT("X", HD_F32), IN_PLACE),
    .check = check_alike,
};

const operator_desc unary_operator = {
    .name = HD_OP_UNARY,
    .args_size = sizeof(hd_function_args),
    .types = TYPE_BIT(HD_F32),
    BINDABLE(hd_function_args, alpha, beta),
    OPERANDS(INPUT("X", HD_F32), IN_PLACE),
    .check = check_unary,
};

const operator_desc binary_operator = {
    .name = HD_OP_BINARY,
    .args_size = sizeof(hd_function_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS(INPUT("A", HD_F32), INPUT("B", HD_F32), IN_PLACE),
    .check = check_binary,
};

const operator_desc reduce_operator = {
    .name = HD_OP_REDUCE,
    .args_size = sizeof(hd_function_args),
    .types = TYPE_BIT(HD_F32),
    .flags = HD_DOWN_COLUMNS,
    OPERANDS(INPUT("X", HD_F32), RESULT(TYPE_OF_RESULT)),
    .result_type = reduce_result_type,
    .check = check_reduce,
};

const operator_desc cast_operator = {
    .name = HD_OP_CAST,
    .args_size = sizeof(hd_cast_args),
    .types = PLAIN_TYPES,
    OPERANDS(INPUT("X", TYPE_OF_ARGS), RESULT(TYPE_OF_RESULT)),
    .result_type = cast_result_type,
    .check = check_alike,
};

const operator_desc quantise_operator = {
    .name = HD_OP_QUANTISE,
    .args_size = sizeof(hd_plain_args),
    .types = QUANTISED_TYPES,
    OPERANDS(INPUT("X", HD_F32), RESULT(TYPE_OF_ARGS)),
    .check = check_alike,
};

const operator_desc dequantise_operator = {
    .name = HD_OP_DEQUANTISE,
    .args_size = sizeof(hd_plain_args),
    .types = QUANTISED_TYPES,
    OPERANDS(INPUT("X", TYPE_OF_ARGS), RESULT(HD_F32)),
    .check = check_alike,
};
