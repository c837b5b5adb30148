/* GEMM, SYRK, TRSM and POTRF: their operands, and how their shapes must fit. */
#include "../operator.h"
#include "linalg.h"

#ifdef HAVE_BLAS
#define TUNED(function) function
#else
#define TUNED(function) NULL
#endif

#define PORTABLE(which)                                              \
    {                                                                \
        [HD_F64] = &linalg_f64[which], [HD_F32] = &linalg_f32[which] \
    }

/* More groups than this keep no device busier. */
#define MOST_GROUPS 65535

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
    return HD_OK;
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
    return HD_OK;
}

/* The last operand, counted in a portable kernel's tiles. */
static shape result_tiles(const hd_call *call)
{
    const args_head *args = call->args;
    const hd_operand *result = &call->operands[call->operand_count - 1];
    size_t tile_width = LINALG_TILE * (args->type == HD_F64 ? sizeof(double) : sizeof(float));
    return (shape){result->planes, (result->rows + LINALG_TILE - 1) / LINALG_TILE,
                   (result->width + tile_width - 1) / tile_width};
}

static uint32_t groups_for(size_t pieces)
{
    return pieces < 1 ? 1 : pieces > MOST_GROUPS ? MOST_GROUPS : (uint32_t)pieces;
}

static uint32_t gemm_groups(const hd_call *call)
{
    shape tiles = result_tiles(call);
    return groups_for(tiles.planes * tiles.rows * tiles.columns);
}

static uint32_t syrk_groups(const hd_call *call)
{
    size_t side = result_tiles(call).rows;
    return groups_for(side * (side + 1) / 2);
}

static uint32_t trsm_groups(const hd_call *call)
{
    const args_head *args = call->args;
    return groups_for(op(result_tiles(call), args->flags & HD_RIGHT_SIDE).columns);
}

const operator_desc gemm_operator = {
    .name = HD_OP_GEMM,
    .args_size = sizeof(hd_gemm_args),
    .flags = HD_TRANSPOSE_A | HD_TRANSPOSE_B,
    .batched = true,
    .operand_count = 3,
    .operands = {{"A", OPERAND_INPUT}, {"B", OPERAND_INPUT}, {"C", OPERAND_RESULT}},
    .check = check_gemm,
    .tuned = TUNED(blas_gemm),
    .portable = PORTABLE(LINALG_GEMM),
    .groups = gemm_groups,
};

const operator_desc syrk_operator = {
    .name = HD_OP_SYRK,
    .args_size = sizeof(hd_syrk_args),
    .flags = HD_TRANSPOSE_A | HD_UPPER,
    .operand_count = 2,
    .operands = {{"A", OPERAND_INPUT}, {"C", OPERAND_UPDATED}},
    .check = check_syrk,
    .tuned = TUNED(blas_syrk),
    .portable = PORTABLE(LINALG_SYRK),
    .groups = syrk_groups,
};

const operator_desc trsm_operator = {
    .name = HD_OP_TRSM,
    .args_size = sizeof(hd_trsm_args),
    .flags = HD_TRANSPOSE_A | HD_UPPER | HD_RIGHT_SIDE | HD_UNIT_DIAGONAL,
    .operand_count = 2,
    .operands = {{"A", OPERAND_INPUT}, {"B", OPERAND_UPDATED}},
    .check = check_trsm,
    .tuned = TUNED(blas_trsm),
    .portable = PORTABLE(LINALG_TRSM),
    .groups = trsm_groups,
};

const operator_desc potrf_operator = {
    .name = HD_OP_POTRF,
    .args_size = sizeof(hd_potrf_args),
    .flags = HD_UPPER,
    .operand_count = 2,
    .operands = {{"A", OPERAND_UPDATED}, {"info", OPERAND_INFO}},
    .check = check_potrf,
    .tuned = TUNED(blas_potrf),
    .portable = PORTABLE(LINALG_POTRF),
};
