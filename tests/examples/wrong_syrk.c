/* A double of BLAS's C -= A' A, upper and by rows, that is off by a part in a billion, for the
 * residual to catch. */
#include <heddle-plugin/types.h>

HD_EXPORT void cblas_dsyrk(int layout, int triangle, int transpose, int n, int k, double alpha,
                           const double *a, int lda, double beta, double *c, int ldc);

void cblas_dsyrk(int layout, int triangle, int transpose, int n, int k, double alpha,
                 const double *a, int lda, double beta, double *c, int ldc)
{
    (void)layout;
    (void)triangle;
    (void)transpose;
    (void)beta;
    for (ptrdiff_t row = 0; row < n; row++)
        for (ptrdiff_t column = row; column < n; column++)
            for (ptrdiff_t i = 0; i < k; i++)
                c[row * ldc + column] +=
                    (1 - 1e-9) * alpha * a[i * lda + row] * a[i * lda + column];
}
