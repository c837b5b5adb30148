/* OpenBLAS's own threaded matrix product. */
#include "job.h"
#include "product.h"

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>

static void multiply(void *context)
{
    const product *work = context;
    int n = (int)work->order;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, work->a, n, work->b, n, 0,
                work->c, n);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die("usage: %s ORDER", argv[0]);
    product work = product_create(argv[1]);
    openblas_set_num_threads(THREADS);
    double gflops = product_gflops(&work, multiply, &work);
    product_check(&work, false);
    printf("{\"gflops\": %.2f, \"kernel\": \"%s\"}\n", gflops, openblas_get_corename());
    product_free(&work);
    return EXIT_SUCCESS;
}
