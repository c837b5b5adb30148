/* Attention within sequences, and convolution: their operands, and how they must fit. */
#include "operator.h"

enum {
    Q,
    K,
    V,
    O,
    DQ
};

static hd_status check_attend(const request *task)
{
    uint32_t head_size = task->args.attend.head_size;
    shape q = task->shapes[Q];
    shape keys = task->shapes[K];
    if (!head_size)
        return request_refuse(task, "its head size is 0");
    for (size_t i = Q; i <= K; i++)
        if (task->shapes[i].columns % head_size)
            return request_refuse(task, "%s has %zu columns, which are not whole heads of %u",
                                  task->op->operands[i].name, task->shapes[i].columns, head_size);
    if (keys.columns ? q.columns % keys.columns : q.columns)
        return request_refuse(task, "K's %zu heads cannot serve Q's %zu equally",
                              keys.columns / head_size, q.columns / head_size);
    if ((task->args.head.flags & HD_CAUSAL) && keys.rows != q.rows)
        return request_refuse(task, "it is causal, so K must have Q's %zu tokens, not %zu", q.rows,
                              keys.rows);
    keys.planes = q.planes;
    if (request_expect(task, K, keys) || request_expect(task, V, keys) ||
        request_expect(task, O, q))
        return HD_INVALID;
    for (size_t i = DQ; i < task->op->operand_count; i++)
        if (request_expect(task, i, task->shapes[i - DQ]))
            return HD_INVALID;
    return HD_OK;
}

hd_status request_check_geometry(const request *task, size_t channels, size_t filters)
{
    const hd_conv2d_args *args = &task->args.conv2d;
    if (args->groups - 1 >= INT32_MAX)
        return request_refuse(task, "its groups must number from 1 to %d", INT32_MAX);
    if (channels % args->groups || filters % args->groups)
        return request_refuse(task, "%zu channels and %zu filters do not make %u equal groups",
                              channels, filters, args->groups);
    for (size_t axis = 0; axis < 2; axis++) {
        const char *side = axis ? "width" : "height";
        if (args->kernel[axis] - 1 >= INT32_MAX || args->stride[axis] - 1 >= INT32_MAX ||
            args->dilation[axis] - 1 >= INT32_MAX)
            return request_refuse(task,
                                  "along the %s its kernel, stride and dilation are %u, %u and %u; "
                                  "each must be from 1 to %d",
                                  side, args->kernel[axis], args->stride[axis],
                                  args->dilation[axis], INT32_MAX);
        size_t padded = args->image[axis] + (size_t)2 * args->padding[axis];
        size_t reach = (size_t)(args->kernel[axis] - 1) * args->dilation[axis] + 1;
        if (padded > INT32_MAX)
            return request_refuse(task, "the padded image's %s is above %d", side, INT32_MAX);
        if (reach > padded)
            return request_refuse(task,
                                  "the dilated kernel's %s is %zu, and the padded image's only %zu",
                                  side, reach, padded);
    }
    return HD_OK;
}

enum {
    X,
    W
};

/* Operand `result` is Y or dY. */
static hd_status check_layer(const request *task, size_t result, size_t bias)
{
    const hd_conv2d_args *args = &task->args.conv2d;
    size_t images = task->shapes[X].planes;
    size_t channels = task->shapes[X].rows;
    size_t filters = task->shapes[W].rows;
    if (request_check_geometry(task, channels, filters))
        return HD_INVALID;
    size_t taps = (size_t)args->kernel[0] * args->kernel[1];
    if (taps > INT32_MAX)
        return request_refuse(task, "its kernel has more than %d weights", INT32_MAX);
    size_t pixels = hd_conv2d_result_side(args, 0) * hd_conv2d_result_side(args, 1);
    if (request_expect(task, X,
                       (shape){images, channels, (size_t)args->image[0] * args->image[1]}) ||
        request_expect(task, W, (shape){1, filters, channels / args->groups * taps}) ||
        request_expect(task, result, (shape){images, filters, pixels}))
        return HD_INVALID;
    return request_expect(task, bias, (shape){1, 1, filters});
}

static hd_status check_conv2d(const request *task)
{
    return check_layer(task, 3, 2);
}

static hd_status check_conv2d_backward(const request *task)
{
    return check_layer(task, 2, 5) || request_expect(task, 3, task->shapes[X])
               ? HD_INVALID
               : request_expect(task, 4, task->shapes[W]);
}

const operator_desc attend_operator = {
    .name = HD_OP_ATTEND,
    .args_size = sizeof(hd_attend_args),
    .types = TYPE_BIT(HD_F32),
    .flags = HD_CAUSAL,
    OPERANDS({"Q", OPERAND_INPUT, HD_F32, true}, {"K", OPERAND_INPUT, HD_F32, true},
             {"V", OPERAND_INPUT, HD_F32, true}, {"O", OPERAND_RESULT, HD_F32, true}),
    .check = check_attend,
};

const operator_desc attend_backward_operator = {
    .name = HD_OP_ATTEND_BACKWARD,
    .args_size = sizeof(hd_attend_args),
    .types = TYPE_BIT(HD_F32),
    .flags = HD_CAUSAL,
    OPERANDS({"Q", OPERAND_INPUT, HD_F32, true}, {"K", OPERAND_INPUT, HD_F32, true},
             {"V", OPERAND_INPUT, HD_F32, true}, {"dO", OPERAND_INPUT, HD_F32, true},
             {"dQ", OPERAND_GRADIENT, HD_F32, true}, {"dK", OPERAND_GRADIENT, HD_F32, true},
             {"dV", OPERAND_GRADIENT, HD_F32, true}),
    .check = check_attend,
};

const operator_desc conv2d_operator = {
    .name = HD_OP_CONV2D,
    .args_size = sizeof(hd_conv2d_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS({"X", OPERAND_INPUT, HD_F32, true}, {"W", OPERAND_INPUT, HD_F32, false},
             {"the bias", OPERAND_OPTIONAL, HD_F32, false}, {"Y", OPERAND_RESULT, HD_F32, true}),
    .check = check_conv2d,
};

const operator_desc conv2d_backward_operator = {
    .name = HD_OP_CONV2D_BACKWARD,
    .args_size = sizeof(hd_conv2d_args),
    .types = TYPE_BIT(HD_F32),
    OPERANDS({"X", OPERAND_INPUT, HD_F32, true}, {"W", OPERAND_INPUT, HD_F32, false},
             {"dY", OPERAND_INPUT, HD_F32, true}, {"dX", OPERAND_GRADIENT, HD_F32, true},
             {"dW", OPERAND_GRADIENT, HD_F32, false}, {"dBias", OPERAND_GRADIENT, HD_F32, false}),
    .check = check_conv2d_backward,
};
