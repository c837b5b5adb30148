#include "reference.h"

#include <math.h>

static double *element(const grid *of, bool transposed, size_t plane, size_t row, size_t column)
{
    size_t at[] = {row, column};
    return grid_at(of, plane, at[transposed], at[!transposed]);
}

static void update(uint32_t flags, double alpha, const grid *a, const grid *b, double beta,
                   const grid *c, size_t plane, size_t row, size_t column)
{
    double sum = 0;
    for (size_t i = 0; i < (flags & HD_TRANSPOSE_A ? a->rows : a->columns); i++)
        sum += *element(a, flags & HD_TRANSPOSE_A, plane, row, i) *
               *element(b, flags & HD_TRANSPOSE_B, plane, i, column);
    double *result = grid_at(c, plane, row, column);
    *result = alpha * sum + (beta == 0 ? 0 : beta * *result);
}

void reference_gemm(uint32_t flags, double alpha, const grid *a, const grid *b, double beta,
                    const grid *c)
{
    for (size_t plane = 0; plane < c->planes; plane++)
        for (size_t row = 0; row < c->rows; row++)
            for (size_t column = 0; column < c->columns; column++)
                update(flags, alpha, a, b, beta, c, plane, row, column);
}

void reference_syrk(uint32_t flags, double alpha, const grid *a, double beta, const grid *c)
{
    uint32_t transposes = flags & HD_TRANSPOSE_A ? HD_TRANSPOSE_A : HD_TRANSPOSE_B;
    for (size_t row = 0; row < c->rows; row++)
        for (size_t column = 0; column < c->columns; column++)
            if (in_triangle(flags, row, column))
                update(transposes, alpha, a, a, beta, c, 0, row, column);
}

void reference_trsm(uint32_t flags, double alpha, const grid *a, const grid *b)
{
    /* X op(A) = B is op(A)' X' = B'. */
    bool right = flags & HD_RIGHT_SIDE;
    bool transposed = right != ((flags & HD_TRANSPOSE_A) != 0);
    bool backwards = transposed != ((flags & HD_UPPER) != 0);
    size_t order = a->rows;
    for (size_t system = 0; system < (right ? b->rows : b->columns); system++)
        for (size_t step = 0; step < order; step++) {
            size_t row = backwards ? order - 1 - step : step;
            double *x = element(b, right, 0, row, system);
            *x *= alpha;
            for (size_t i = backwards ? row + 1 : 0; i < (backwards ? order : row); i++)
                *x -= *element(a, transposed, 0, row, i) * *element(b, right, 0, i, system);
            if (!(flags & HD_UNIT_DIAGONAL))
                *x /= *grid_at(a, 0, row, row);
        }
}

void reference_potrf(uint32_t flags, const grid *a)
{
    bool upper = flags & HD_UPPER;
    for (size_t row = 0; row < a->rows; row++)
        for (size_t column = 0; column <= row; column++) {
            double *x = element(a, upper, 0, row, column);
            for (size_t i = 0; i < column; i++)
                *x -= *element(a, upper, 0, row, i) * *element(a, upper, 0, column, i);
            *x = row == column ? sqrt(*x) : *x / *grid_at(a, 0, column, column);
        }
}
