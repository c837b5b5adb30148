/* The operators' CPU functions, on CBLAS and LAPACKE. */
#include "gemm/problem.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>

/* OpenBLAS solves and factors far more slowly than it multiplies, so both are halved down to these
 * orders, which leaves most of their work to GEMM. */
#define SOLVE_ORDER 16
#define FACTOR_ORDER 32

typedef struct matrix {
    void *values;
    int rows;
    int columns;
    int stride;
    uint32_t type;
} matrix;

static matrix operand_matrix(const hd_operand *given, uint32_t type)
{
    size_t size = type == HD_F64 ? sizeof(double) : sizeof(float);
    /* The pitch of a single row means nothing. */
    size_t stride = (given->rows > 1 ? given->pitch : given->width) / size;
    return (matrix){given->data, (int)given->rows, (int)(given->width / size), (int)stride, type};
}

static bool is_empty(const hd_operand *given)
{
    return !given->width || !given->rows || !given->planes;
}

static matrix part(matrix whole, int row, int column, int rows, int columns)
{
    size_t skipped = (size_t)row * (size_t)whole.stride + (size_t)column;
    return (matrix){(char *)whole.values + skipped * hd_type_size(whole.type), rows, columns,
                    whole.stride, whole.type};
}

/* A multiple of 8, to keep the second half on a cache line's boundary. */
static int first_half(int order)
{
    return (order + 8) / 16 * 8;
}

/* What lies beside or below the leading `first` rows and columns of a triangle. */
static matrix off_diagonal(matrix a, uint32_t flags, int first)
{
    int rest = a.rows - first;
    return flags & HD_UPPER ? part(a, 0, first, first, rest) : part(a, first, 0, rest, first);
}

static enum CBLAS_TRANSPOSE transpose_if(uint32_t flag)
{
    return flag ? CblasTrans : CblasNoTrans;
}

static enum CBLAS_UPLO triangle_of(uint32_t flags)
{
    return flags & HD_UPPER ? CblasUpper : CblasLower;
}

static void multiply(uint32_t flags, double alpha, matrix a, matrix b, double beta, matrix c)
{
    enum CBLAS_TRANSPOSE op_a = transpose_if(flags & HD_TRANSPOSE_A);
    enum CBLAS_TRANSPOSE op_b = transpose_if(flags & HD_TRANSPOSE_B);
    int k = flags & HD_TRANSPOSE_A ? a.rows : a.columns;
    if (c.type == HD_F64)
        cblas_dgemm(CblasRowMajor, op_a, op_b, c.rows, c.columns, k, alpha, a.values, a.stride,
                    b.values, b.stride, beta, c.values, c.stride);
    else
        cblas_sgemm(CblasRowMajor, op_a, op_b, c.rows, c.columns, k, (float)alpha, a.values,
                    a.stride, b.values, b.stride, (float)beta, c.values, c.stride);
}

static void square(uint32_t flags, double alpha, matrix a, double beta, matrix c)
{
    enum CBLAS_TRANSPOSE op = transpose_if(flags & HD_TRANSPOSE_A);
    int k = flags & HD_TRANSPOSE_A ? a.rows : a.columns;
    if (c.type == HD_F64)
        cblas_dsyrk(CblasRowMajor, triangle_of(flags), op, c.rows, k, alpha, a.values, a.stride,
                    beta, c.values, c.stride);
    else
        cblas_ssyrk(CblasRowMajor, triangle_of(flags), op, c.rows, k, (float)alpha, a.values,
                    a.stride, (float)beta, c.values, c.stride);
}

static void solve_directly(uint32_t flags, double alpha, matrix a, matrix b)
{
    enum CBLAS_SIDE side = flags & HD_RIGHT_SIDE ? CblasRight : CblasLeft;
    enum CBLAS_TRANSPOSE op = transpose_if(flags & HD_TRANSPOSE_A);
    enum CBLAS_DIAG diagonal = flags & HD_UNIT_DIAGONAL ? CblasUnit : CblasNonUnit;
    if (b.type == HD_F64)
        cblas_dtrsm(CblasRowMajor, side, triangle_of(flags), op, diagonal, b.rows, b.columns, alpha,
                    a.values, a.stride, b.values, b.stride);
    else
        cblas_strsm(CblasRowMajor, side, triangle_of(flags), op, diagonal, b.rows, b.columns,
                    (float)alpha, a.values, a.stride, b.values, b.stride);
}

static void solve(uint32_t flags, double alpha, matrix a, matrix b)
{
    if (a.rows <= SOLVE_ORDER) {
        solve_directly(flags, alpha, a, b);
        return;
    }
    bool right = flags & HD_RIGHT_SIDE;
    bool transposed = flags & HD_TRANSPOSE_A;
    int first = first_half(a.rows);
    int rest = a.rows - first;
    matrix triangles[] = {part(a, 0, 0, first, first), part(a, first, first, rest, rest)};
    matrix halves[] = {right ? part(b, 0, 0, b.rows, first) : part(b, 0, 0, first, b.columns),
                       right ? part(b, 0, first, b.rows, rest)
                             : part(b, first, 0, rest, b.columns)};
    /* A lower triangle on the left is solved forwards, and each of these reverses that. */
    int early = right ^ transposed ^ ((flags & HD_UPPER) != 0);
    int late = !early;

    solve(flags, alpha, triangles[early], halves[early]);
    matrix between = off_diagonal(a, flags, first);
    if (right)
        multiply(transposed ? HD_TRANSPOSE_B : 0, -1, halves[early], between, alpha, halves[late]);
    else
        multiply(transposed ? HD_TRANSPOSE_A : 0, -1, between, halves[early], alpha, halves[late]);
    solve(flags, 1, triangles[late], halves[late]);
}

static bool pivot_is_finite(matrix a, int row)
{
    const void *pivot = part(a, row, row, 1, 1).values;
    return a.type == HD_F64 ? isfinite(*(const double *)pivot) : isfinite(*(const float *)pivot);
}

static int factor_directly(uint32_t flags, matrix a)
{
    /* The other triangle by columns is the same memory, which LAPACKE then need not copy. */
    char triangle = flags & HD_UPPER ? 'L' : 'U';
    int failed =
        (int)(a.type == HD_F64
                  ? LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, triangle, a.rows, a.values, a.stride)
                  : LAPACKE_spotrf_work(LAPACK_COL_MAJOR, triangle, a.rows, a.values, a.stride));
    /* An indefinite matrix can overflow into NaN pivots, which OpenBLAS lets through. */
    for (int row = 0; row < (failed ? failed : a.rows); row++)
        if (!pivot_is_finite(a, row))
            return row + 1;
    return failed;
}

/* Returns the operator's `info`. */
static int factor(uint32_t flags, matrix a)
{
    if (a.rows <= FACTOR_ORDER)
        return factor_directly(flags, a);
    int first = first_half(a.rows);
    int rest = a.rows - first;
    matrix top = part(a, 0, 0, first, first);
    matrix panel = off_diagonal(a, flags, first);
    matrix corner = part(a, first, first, rest, rest);
    int failed = factor(flags, top);
    if (failed)
        return failed;
    solve(HD_TRANSPOSE_A | (flags & HD_UPPER ? HD_UPPER : HD_RIGHT_SIDE), 1, top, panel);
    square(flags & HD_UPPER ? HD_UPPER | HD_TRANSPOSE_A : 0, -1, panel, 1, corner);
    failed = factor(flags, corner);
    return failed ? first + failed : 0;
}

/* Scales a triangle, for a product of no terms. Its factor has no memory to show to BLAS. */
static void scale(matrix c, double beta, bool upper)
{
    for (int row = 0; row < c.rows; row++) {
        void *values = part(c, row, 0, 1, c.columns).values;
        for (int i = upper ? row : 0; i < (upper ? c.columns : row + 1); i++)
            if (c.type == HD_F64)
                ((double *)values)[i] = beta == 0 ? 0 : beta * ((double *)values)[i];
            else
                ((float *)values)[i] = beta == 0 ? 0 : (float)beta * ((float *)values)[i];
    }
}

/* A factor as it is stored. */
static matrix matrix_of(gemm_factor given, size_t lines, size_t k, uint32_t type)
{
    return (matrix){(void *)given.data, (int)(given.lines_are_rows ? lines : k),
                    (int)(given.lines_are_rows ? k : lines),
                    (int)(given.pitch / given.element_size), type};
}

/* For a C of one row or column, which OpenBLAS's GEMM would pack the other factor for. */
static void multiply_vector(const gemm_problem *plane, double alpha, double beta)
{
    uint32_t type = plane->result_type;
    bool is_row = plane->m == 1;
    gemm_factor line = is_row ? plane->a : plane->b, other = is_row ? plane->b : plane->a;
    matrix a = matrix_of(other, is_row ? plane->n : plane->m, plane->k, type);
    enum CBLAS_TRANSPOSE op = transpose_if(!other.lines_are_rows);
    int x_step = line.lines_are_rows ? 1 : (int)(line.pitch / line.element_size);
    int y_step = is_row ? 1 : (int)(plane->c_pitch / line.element_size);
    /* Some versions of GEMV multiply what C held by a zero beta. */
    if (beta == 0)
        gemm_update(plane, plane->c, (size_t)y_step * line.element_size, NULL, plane->m * plane->n);
    if (type == HD_F64)
        cblas_dgemv(CblasRowMajor, op, a.rows, a.columns, alpha, a.values, a.stride,
                    (const void *)line.data, x_step, beta, (void *)plane->c, y_step);
    else
        cblas_sgemv(CblasRowMajor, op, a.rows, a.columns, (float)alpha, a.values, a.stride,
                    (const void *)line.data, x_step, (float)beta, (void *)plane->c, y_step);
}

static void multiply_plane(const gemm_problem *plane, const void *unused)
{
    (void)unused;
    uint32_t type = plane->result_type;
    double alpha = hd_scalar_value(type, plane->alpha), beta = hd_scalar_value(type, plane->beta);
    if (plane->m == 1 || plane->n == 1) {
        multiply_vector(plane, alpha, beta);
        return;
    }
    uint32_t flags = (plane->a.lines_are_rows ? 0 : HD_TRANSPOSE_A) |
                     (plane->b.lines_are_rows ? HD_TRANSPOSE_B : 0);
    matrix c = {plane->c, (int)plane->m, (int)plane->n,
                (int)(plane->c_pitch / plane->a.element_size), type};
    multiply(flags, alpha, matrix_of(plane->a, plane->m, plane->k, type),
             matrix_of(plane->b, plane->n, plane->k, type), beta, c);
}

/* BLAS orders its sums by the shape that it is given, so the blocks can change the last bits. */
static hd_status blas_gemm(const hd_call *call)
{
    gemm_each_plane(call, 16, 16, multiply_plane, NULL);
    return HD_OK;
}

static hd_status blas_syrk(const hd_call *call)
{
    const hd_syrk_args *args = call->args;
    const hd_operand *given = call->operands;
    if (is_empty(&given[1]))
        return HD_OK;
    double beta = hd_scalar_value(args->type, args->beta);
    matrix c = operand_matrix(&given[1], args->type);
    if (is_empty(&given[0]))
        scale(c, beta, args->flags & HD_UPPER);
    else
        square(args->flags, hd_scalar_value(args->type, args->alpha),
               operand_matrix(&given[0], args->type), beta, c);
    return HD_OK;
}

static hd_status blas_trsm(const hd_call *call)
{
    const hd_trsm_args *args = call->args;
    const hd_operand *given = call->operands;
    if (!is_empty(&given[1]))
        solve(args->flags, hd_scalar_value(args->type, args->alpha),
              operand_matrix(&given[0], args->type), operand_matrix(&given[1], args->type));
    return HD_OK;
}

static hd_status blas_potrf(const hd_call *call)
{
    const hd_potrf_args *args = call->args;
    const hd_operand *given = call->operands;
    *(int32_t *)given[1].data =
        is_empty(&given[0]) ? 0 : factor(args->flags, operand_matrix(&given[0], args->type));
    return HD_OK;
}

#define BOTH_TYPES(name, function)      \
    {name, HD_F64, .run = (function)},  \
    {                                   \
        name, HD_F32, .run = (function) \
    }

const cpu_kernel blas_kernels[] = {
    {HD_OP_GEMM, HD_F64, BLAS_VARIANT, blas_gemm, .blocks = gemm_blocks},
    {HD_OP_GEMM, HD_F32, BLAS_VARIANT, blas_gemm, .blocks = gemm_blocks},
    BOTH_TYPES(HD_OP_SYRK, blas_syrk),
    BOTH_TYPES(HD_OP_TRSM, blas_trsm),
    BOTH_TYPES(HD_OP_POTRF, blas_potrf),
    {0},
};
