/* GEMM, SYRK, TRSM and POTRF: their operands, and how their shapes must fit. */
#include "operator.h"

static shape op(shape stored, uint32_t transposed)
{
    return transposed ? (shape){stored.planes, stored.columns, stored.rows} : stored;
}

static hd_status check_gemm(const request *task)
{
    const hd_gemm_args *args = &task->args.gemm;
    shape a = op(task->shapes[0], args->flags & HD_TRANSPOSE_A);
    shape b = op(task->shapes[1], args->flags & HD_TRANSPOSE_B);
    shape c = task->shapes[2];
    if (a.columns != b.rows || a.rows != c.rows || b.columns != c.columns)
        return request_refuse(task,
                              "op(A) is %zu by %zu, op(B) is %zu by %zu and C is %zu by %zu; they "
                              "must be m by k, k by n and m by n",
                              a.rows, a.columns, b.rows, b.columns, c.rows, c.columns);
    for (size_t i = 0; i < 2; i++)
        if (task->shapes[i].planes != 1 && task->shapes[i].planes != c.planes)
            return request_refuse(task, "%s has %zu planes, but C has %zu",
                                  task->op->operands[i].name, task->shapes[i].planes, c.planes);
    if (task->uses[2].mode == HD_WRITE && hd_scalar_value(args->type, args->beta) != 0)
        return request_refuse(task, "beta is not zero, so C needs hd_readwrite");
    if (task->uses[2].mode == HD_WRITE && task->has_bindings)
        return request_refuse(task, "a replay may change beta, so C needs hd_readwrite");
    return HD_OK;
}

static uint32_t gemm_result_type(const any_args *args)
{
    return hd_gemm_result_type(args->head.type);
}

static hd_status check_syrk(const request *task)
{
    shape a = op(task->shapes[0], task->args.head.flags & HD_TRANSPOSE_A);
    shape c = task->shapes[1];
    if (c.rows != a.rows || c.columns != a.rows)
        return request_refuse(task, "op(A) is %zu by %zu, so C must be %zu by %zu, not %zu by %zu",
                              a.rows, a.columns, a.rows, a.rows, c.rows, c.columns);
    return HD_OK;
}

static hd_status check_trsm(const request *task)
{
    bool right = task->args.head.flags & HD_RIGHT_SIDE;
    shape a = task->shapes[0];
    shape b = task->shapes[1];
    size_t order = right ? b.columns : b.rows;
    if (a.rows != order || a.columns != order)
        return request_refuse(
            task, "B is %zu by %zu, so on its %s A must be %zu by %zu, not %zu by %zu", b.rows,
            b.columns, right ? "right" : "left", order, order, a.rows, a.columns);
    return HD_OK;
}

static hd_status check_potrf(const request *task)
{
    shape a = task->shapes[0];
    if (a.rows != a.columns)
        return request_refuse(task, "A must be square, not %zu by %zu", a.rows, a.columns);
    return request_expect(task, 1, (shape){1, 1, 1});
}

const operator_desc gemm_operator = {
    .name = HD_OP_GEMM,
    .args_size = sizeof(hd_gemm_args),
    .types = PLAIN_TYPES & ~TYPE_BIT(HD_I32),
    .flags = HD_TRANSPOSE_A | HD_TRANSPOSE_B,
    BINDABLE(hd_gemm_args, alpha, beta),
    OPERANDS({"A", OPERAND_INPUT, TYPE_OF_ARGS, true}, {"B", OPERAND_INPUT, TYPE_OF_ARGS, true},
             {"C", OPERAND_RESULT, TYPE_OF_RESULT, true}),
    .result_type = gemm_result_type,
    .check = check_gemm,
};

const operator_desc syrk_operator = {
    .name = HD_OP_SYRK,
    .args_size = sizeof(hd_syrk_args),
    .types = REAL_TYPES,
    .flags = HD_TRANSPOSE_A | HD_UPPER,
    .has_one_block = true,
    BINDABLE(hd_syrk_args, alpha, beta),
    OPERANDS({"A", OPERAND_INPUT, TYPE_OF_ARGS, false},
             {"C", OPERAND_UPDATED, TYPE_OF_ARGS, false}),
    .check = check_syrk,
};

const operator_desc trsm_operator = {
    .name = HD_OP_TRSM,
    .args_size = sizeof(hd_trsm_args),
    .types = REAL_TYPES,
    .flags = HD_TRANSPOSE_A | HD_UPPER | HD_RIGHT_SIDE | HD_UNIT_DIAGONAL,
    .has_one_block = true,
    BINDABLE(hd_trsm_args, alpha, alpha),
    OPERANDS({"A", OPERAND_INPUT, TYPE_OF_ARGS, false},
             {"B", OPERAND_UPDATED, TYPE_OF_ARGS, false}),
    .check = check_trsm,
};

const operator_desc potrf_operator = {
    .name = HD_OP_POTRF,
    .args_size = sizeof(hd_potrf_args),
    .types = REAL_TYPES,
    .flags = HD_UPPER,
    .has_one_block = true,
    OPERANDS({"A", OPERAND_UPDATED, TYPE_OF_ARGS, false}, {"info", OPERAND_RESULT, HD_I32, false}),
    .check = check_potrf,
};
