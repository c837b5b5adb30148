/* The operators of gradient-operators.h: their operands, and how they must fit. */
#include "operator.h"

static hd_status check_alike_from(const request *task, size_t first)
{
    for (size_t i = first; i < task->op->operand_count; i++)
        if (request_expect(task, i, task->shapes[0]))
            return HD_INVALID;
    return HD_OK;
}

static hd_status check_all_alike(const request *task)
{
    return check_alike_from(task, 1);
}

static hd_status check_norm_backward(const request *task)
{
    enum {
        X,
        GAIN,
        DY,
        DX,
        DGAIN,
        DBIAS
    };
    shape x = task->shapes[X];
    size_t parts = task->shapes[request_has(task, DGAIN) ? DGAIN : DBIAS].rows;
    shape sums = {1, parts ? parts : 1, x.columns};
    if (request_expect(task, GAIN, (shape){1, 1, x.columns}) || request_expect(task, DY, x) ||
        request_expect(task, DX, x) || request_expect(task, DGAIN, sums) ||
        request_expect(task, DBIAS, sums))
        return HD_INVALID;
    return request_check_epsilon(task, task->args.norm.epsilon);
}

hd_status request_check_derivative(const request *task, uint32_t function, bool of_second)
{
    bool is_unary = function >= HD_AFFINE && function <= HD_GELU_TANH;
    if (!is_unary && (function < HD_ADD || function > HD_MINIMUM))
        return request_refuse(task, "%u is not one of its functions", function);
    return is_unary && of_second ? request_refuse(task, "its function has no second operand")
                                 : HD_OK;
}

static shape widest(const request *task)
{
    shape all = {1, 1, 1};
    for (size_t i = 0; i < task->op->operand_count; i++) {
        shape one = task->shapes[i];
        if (request_has(task, i))
            all = (shape){all.planes == 1 ? one.planes : all.planes,
                          all.rows == 1 ? one.rows : all.rows,
                          all.columns == 1 ? one.columns : all.columns};
    }
    return all;
}

static hd_status check_map_backward(const request *task)
{
    enum {
        A,
        B,
        DY,
        D
    };
    const hd_map_backward_args *args = &task->args.map_backward;
    bool of_second = args->flags & HD_OF_SECOND;
    if (request_check_derivative(task, args->function, of_second))
        return HD_INVALID;
    for (size_t i = A; i <= B && request_has(task, DY); i++)
        if (!request_has(task, i) && hd_derivative_needs(args->function, of_second, i == A))
            return request_refuse(task, "its function needs %s", task->op->operands[i].name);
    shape all = widest(task);
    const hd_region *dy = &task->uses[DY].region;
    const hd_region *d = &task->uses[D].region;
    bool in_place = request_has(task, DY) && dy->buffer == d->buffer && dy->offset == d->offset;
    for (size_t i = A; i <= D; i++) {
        shape one = task->shapes[i];
        shape wanted = {one.planes == 1 ? 1 : all.planes, one.rows == 1 ? 1 : all.rows,
                        one.columns == 1 ? 1 : all.columns};
        if (request_expect(task, i, i == D && in_place ? all : wanted))
            return HD_INVALID;
    }
    return HD_OK;
}

static hd_status check_cross_entropy(const request *task)
{
    shape column = {1, task->shapes[0].rows, 1};
    return request_expect(task, 1, column) ? HD_INVALID : request_expect(task, 2, column);
}

static hd_status check_cross_entropy_backward(const request *task)
{
    size_t m = task->shapes[0].rows;
    if (request_expect(task, 1, (shape){1, m, 1}) ||
        request_expect(task, 2, (shape){1, task->shapes[2].rows == 1 ? 1 : m, 1}))
        return HD_INVALID;
    return check_alike_from(task, 3);
}

static hd_status check_gather_backward(const request *task)
{
    shape dy = task->shapes[1];
    return request_expect(task, 0, (shape){1, dy.rows, 1})
               ? HD_INVALID
               : request_expect(task, 2, (shape){1, task->shapes[2].rows, dy.columns});
}

static hd_status check_adamw_args(const request *task)
{
    const hd_adamw_args *args = &task->args.adamw;
    const float rates[] = {args->first_rate, args->second_rate};
    for (int i = 0; i < 2; i++)
        if (!(rates[i] > 0 && rates[i] <= 1))
            return request_refuse(task, "beta%d is %g, and must be 0 or more and below 1", i + 1,
                                  1 - rates[i]);
    if (!(args->weight_decay >= 0))
        return request_refuse(task, "the weight decay is %g, and must be 0 or more",
                              args->weight_decay);
    return request_check_epsilon(task, args->epsilon);
}

static hd_status check_adamw(const request *task)
{
    if (check_adamw_args(task) || request_expect(task, 1, (shape){1, 1, 3}))
        return HD_INVALID;
    return check_alike_from(task, 2);
}

#define PLANES(name, role)                 \
    {                                      \
        name, OPERAND_##role, HD_F32, true \
    }
#define MATRIX(name, role)                  \
    {                                       \
        name, OPERAND_##role, HD_F32, false \
    }
#define INDICES(name)                      \
    {                                      \
        name, OPERAND_INPUT, HD_I32, false \
    }

const operator_desc norm_backward_operator = {
    .name = HD_OP_NORM_BACKWARD,
    .args_size = sizeof(hd_norm_args),
    .types = TYPE_BIT(HD_F32),
    .flags = HD_CENTRED,
    .replaced = "dY",
    OPERANDS(PLANES("X", INPUT), MATRIX("the gain", OPTIONAL), PLANES("dY", INPUT),
             PLANES("dX", GRADIENT), MATRIX("dGain", GRADIENT), MATRIX("dBias", GRADIENT)),
    .check = check_norm_backward,
};

const operator_desc softmax_backward_operator = {
    .name = HD_OP_SOFTMAX_BACKWARD,
    .args_size = sizeof(hd_plain_args),
    .types = TYPE_BIT(HD_F32),
    .replaced = "dY",
    OPERANDS(PLANES("Y", INPUT), PLANES("dY", INPUT), PLANES("dX", GRADIENT)),
    .check = check_all_alike,
};

const operator_desc swiglu_backward_operator = {
    .name = HD_OP_SWIGLU_BACKWARD,
    .args_size = sizeof(hd_plain_args),
    .types = TYPE_BIT(HD_F32),
    .replaced = "dY",
    OPERANDS(PLANES("G", INPUT), PLANES("X", INPUT), PLANES("dY", INPUT), PLANES("dG", GRADIENT),
             PLANES("dX", GRADIENT)),
    .check = check_all_alike,
};

const operator_desc map_backward_operator = {
    .name = HD_OP_MAP_BACKWARD,
    .args_size = sizeof(hd_map_backward_args),
    .types = TYPE_BIT(HD_F32),
    .flags = HD_OF_SECOND,
    .replaced = "dY",
    OPERANDS(PLANES("A", OPTIONAL), PLANES("B", OPTIONAL), PLANES("dY", OPTIONAL),
             PLANES("D", GRADIENT)),
    .check = check_map_backward,
};

const operator_desc cross_entropy_operator = {
    .name = HD_OP_CROSS_ENTROPY,
    .args_size = sizeof(hd_plain_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS(MATRIX("X", INPUT), INDICES("the targets"), MATRIX("the losses", RESULT)),
    .check = check_cross_entropy,
};

const operator_desc cross_entropy_backward_operator = {
    .name = HD_OP_CROSS_ENTROPY_BACKWARD,
    .args_size = sizeof(hd_plain_args),
    .types = TYPE_BIT(HD_F32),
    .replaced = "X",
    OPERANDS(MATRIX("X", INPUT), INDICES("the targets"), MATRIX("dY", INPUT),
             MATRIX("dX", GRADIENT)),
    .check = check_cross_entropy_backward,
};

const operator_desc gather_backward_operator = {
    .name = HD_OP_GATHER_BACKWARD,
    .args_size = sizeof(hd_plain_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS(INDICES("the indices"), MATRIX("dY", INPUT), MATRIX("dTable", GRADIENT)),
    .check = check_gather_backward,
};

const operator_desc adamw_operator = {
    .name = HD_OP_ADAMW,
    .args_size = sizeof(hd_adamw_args),
    .types = FLOAT_TYPES,
    OPERANDS(PLANES("G", INPUT), MATRIX("the controls", INPUT), PLANES("W", UPDATED),
             PLANES("M", UPDATED), PLANES("V", UPDATED),
             {"the copy", OPERAND_OPTIONAL_RESULT, TYPE_OF_ARGS, true}),
    .check = check_adamw,
};
