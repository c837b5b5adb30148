/* OpenBLAS's own threaded Cholesky factorisation. */
#include "job.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ORDER = 32768,
    MAX_PADDING = 1024,
    WARM_UP_ORDER = 512
};

/* Positive definite, and far from the subnormal numbers that would slow the arithmetic. */
static double entry(int row, int column)
{
    return row == column ? 2 : 1.0 / (1 + abs(row - column));
}

/* Returns the seconds taken. The _work form leaves out LAPACKE's scan for NaNs. */
static double factor(double *matrix, int order, int pitch, bool upper)
{
    for (int column = 0; column < order; column++)
        for (int row = 0; row < order; row++)
            matrix[(size_t)column * pitch + row] = entry(row, column);
    double begin = wall_seconds();
    lapack_int info =
        LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, upper ? 'U' : 'L', order, matrix, pitch);
    double seconds = wall_seconds() - begin;
    if (info != 0)
        die("dpotrf failed with code %d", (int)info);
    return seconds;
}

/* Multiplies a vector of ones by both factors, which must give the row sums of the matrix. */
static void check(const double *factors, int order, int pitch, bool upper)
{
    double *product = allocate(order * sizeof *product);
    for (int row = 0; row < order; row++)
        product[row] = 1;
    for (int pass = 0; pass < 2; pass++)
        cblas_dtrmv(CblasColMajor, upper ? CblasUpper : CblasLower,
                    upper == (pass == 1) ? CblasTrans : CblasNoTrans, CblasNonUnit, order, factors,
                    pitch, product, 1);
    for (int row = 0; row < order; row++) {
        double sum = 0;
        for (int column = 0; column < order; column++)
            sum += entry(row, column);
        if (!(fabs(product[row] - sum) <= 1e-10 * sum))
            die("row %d of the product sums to %g, not %g", row, product[row], sum);
    }
    free(product);
}

int main(int argc, char **argv)
{
    if (argc != 4 || (strcmp(argv[2], "upper") != 0 && strcmp(argv[2], "lower") != 0))
        die("usage: %s ORDER upper|lower PADDING", argv[0]);
    bool upper = strcmp(argv[2], "upper") == 0;
    uint64_t order = parse_count(argv[1], "ORDER");
    uint64_t padding = parse_count(argv[3], "PADDING");
    if (order < WARM_UP_ORDER || order > MAX_ORDER || padding > MAX_PADDING)
        die("ORDER must be %d to %d, and PADDING at most %d", WARM_UP_ORDER, MAX_ORDER,
            MAX_PADDING);
    int pitch = (int)(order + padding);

    openblas_set_num_threads(THREADS);
    double *matrix = allocate(order * pitch * sizeof *matrix);
    factor(matrix, WARM_UP_ORDER, pitch, upper);
    double seconds = factor(matrix, (int)order, pitch, upper);
    check(matrix, (int)order, pitch, upper);
    free(matrix);
    printf("{\"gflops\": %.2f}\n", pow((double)order, 3) / 3 / seconds / 1e9);
    return EXIT_SUCCESS;
}
