/* GEMM, SYRK, TRSM, POTRF and the linear layer. */
#include "reference.h"

#include <stdlib.h>

static uint32_t wrapped(double whole_number)
{
    return (uint32_t)(int64_t)whole_number;
}

/* One element of C = alpha A B + beta C. */
static void update(const matrix *a, const matrix *b, const matrix *c, hd_scalar alpha,
                   hd_scalar beta, size_t plane, size_t row, size_t column)
{
    double sum = 0;
    for (size_t i = 0; i < a->columns; i++)
        sum += matrix_at(a, plane, row, i) * matrix_at(b, plane, i, column);
    double of_sum = hd_scalar_value(a->type, alpha);
    double of_old = hd_scalar_value(a->type, beta);
    double old = of_old == 0 ? 0 : matrix_at(c, plane, row, column);
    double result = of_sum * sum + of_old * old;
    if (c->type == HD_I32)
        result = (int32_t)(wrapped(of_sum) * wrapped(sum) + wrapped(of_old) * wrapped(old));
    matrix_put(c, plane, row, column, result);
}

hd_status reference_gemm(const hd_call *call)
{
    const hd_gemm_args *args = call->args;
    matrix a = transposed_if(args->flags & HD_TRANSPOSE_A, operand(call, 0, args->type));
    matrix b = transposed_if(args->flags & HD_TRANSPOSE_B, operand(call, 1, args->type));
    matrix c = operand(call, 2, hd_gemm_result_type(args->type));
    for (size_t plane = 0; plane < c.planes; plane++)
        for (size_t row = 0; row < c.rows; row++)
            for (size_t column = 0; column < c.columns; column++)
                update(&a, &b, &c, args->alpha, args->beta, plane, row, column);
    return HD_OK;
}

hd_status reference_syrk(const hd_call *call)
{
    const hd_syrk_args *args = call->args;
    matrix a = transposed_if(args->flags & HD_TRANSPOSE_A, operand(call, 0, args->type));
    matrix b = transposed_if(true, a);
    matrix c = transposed_if(args->flags & HD_UPPER, operand(call, 1, args->type));
    for (size_t row = 0; row < c.rows; row++)
        for (size_t column = 0; column <= row; column++)
            update(&a, &b, &c, args->alpha, args->beta, 0, row, column);
    return HD_OK;
}

hd_status reference_trsm(const hd_call *call)
{
    const hd_trsm_args *args = call->args;
    /* X op(A) = B is op(A)' X' = B', so one substitution serves both sides. */
    bool right = args->flags & HD_RIGHT_SIDE;
    matrix a =
        transposed_if(right != (bool)(args->flags & HD_TRANSPOSE_A), operand(call, 0, args->type));
    matrix b = transposed_if(right, operand(call, 1, args->type));
    bool backwards = a.is_transposed != (bool)(args->flags & HD_UPPER);
    for (size_t column = 0; column < b.columns; column++) {
        for (size_t step = 0; step < a.rows; step++) {
            size_t row = backwards ? a.rows - 1 - step : step;
            double rest = hd_scalar_value(args->type, args->alpha) * matrix_at(&b, 0, row, column);
            for (size_t i = backwards ? row + 1 : 0; i < (backwards ? a.rows : row); i++)
                rest -= matrix_at(&a, 0, row, i) * matrix_at(&b, 0, i, column);
            double pivot = args->flags & HD_UNIT_DIAGONAL ? 1 : matrix_at(&a, 0, row, row);
            matrix_put(&b, 0, row, column, rest / pivot);
        }
    }
    return HD_OK;
}

hd_status reference_potrf(const hd_call *call)
{
    const hd_potrf_args *args = call->args;
    matrix a = transposed_if(args->flags & HD_UPPER, operand(call, 0, args->type));
    int32_t *info = call->operands[1].data;
    *info = 0;
    for (size_t row = 0; row < a.rows && !*info; row++) {
        for (size_t column = 0; column <= row; column++) {
            double rest = matrix_at(&a, 0, row, column);
            for (size_t i = 0; i < column; i++)
                rest -= matrix_at(&a, 0, row, i) * matrix_at(&a, 0, column, i);
            if (column < row)
                matrix_put(&a, 0, row, column, rest / matrix_at(&a, 0, column, column));
            else if (rest > 0 && isfinite(rest))
                matrix_put(&a, 0, row, row, sqrt(rest));
            else
                *info = (int32_t)row + 1;
        }
    }
    return HD_OK;
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

hd_status reference_linear(const hd_call *call)
{
    const hd_linear_args *args = call->args;
    matrix x = operand(call, 0, HD_F32);
    matrix w = operand(call, 1, args->type);
    matrix g = operand(call, 2, args->type);
    matrix gain = operand(call, 3, HD_F32);
    matrix bias = operand(call, 4, HD_F32);
    matrix y = operand(call, 5, HD_F32);
    size_t k = x.columns;
    /* A row of W, one of G, and then N. */
    double *weights = calloc((2 + x.rows) * k + 1, sizeof *weights);
    if (!weights)
        return call->fail("out of memory for the reference's copy of X");
    double *gates = weights + k;
    double *normed = gates + k;
    for (size_t row = 0; row < x.rows; row++) {
        double spread = gain.columns ? row_spread(&x, 0, row, 0, args->epsilon) : 1;
        for (size_t i = 0; i < k; i++)
            normed[row * k + i] = matrix_at(&x, 0, row, i) / spread * element_or(&gain, i, 1);
    }
    for (size_t column = 0; column < y.columns; column++) {
        for (size_t i = 0; i < k; i++) {
            weights[i] = matrix_at(&w, 0, column, i);
            gates[i] = g.columns ? matrix_at(&g, 0, column, i) : 0;
        }
        for (size_t row = 0; row < y.rows; row++) {
            double result = dot(normed + row * k, weights, k) + element_or(&bias, column, 0);
            if (g.columns)
                result *= silu(dot(normed + row * k, gates, k));
            if (args->flags & HD_ACCUMULATE)
                result += matrix_at(&y, 0, row, column);
            matrix_put(&y, 0, row, column, result);
        }
    }
    free(weights);
    return HD_OK;
}
