#include "tiles.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <sys/mman.h>

/* OpenBLAS solves and factors far more slowly than it multiplies, so both are halved down to these
 * widths, which leaves most of their work to dgemm. */
#define SOLVE_WIDTH 16
#define FACTOR_WIDTH 32
/* Address space for each worker: OpenBLAS's buffer, and the allocator's arena. */
#define WORKSPACE_BYTES ((size_t)192 << 20)

typedef struct tile {
    double *values;
    int rows;
    int columns;
    int stride;
} tile;

#ifdef HAVE_BLAS_THREAD_SHUTDOWN_
int blas_thread_shutdown_(void);
#endif

void tiles_stop_blas_threads(void)
{
#ifdef HAVE_OPENBLAS_SET_NUM_THREADS
    openblas_set_num_threads(1);
#endif
#ifdef HAVE_BLAS_THREAD_SHUTDOWN_
    /* OpenBLAS starts its pool before main, and it spins for a while even if it is never used. */
    blas_thread_shutdown_();
#endif
}

/* OpenBLAS retries a refused mapping for ever, so that under `ulimit -v` it would hang. */
bool tiles_have_workspace(size_t workers)
{
    if (workers > SIZE_MAX / WORKSPACE_BYTES)
        return false;
    size_t size = workers * WORKSPACE_BYTES;
    void *trial =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, size) == 0;
}

static tile operand(const hd_call *call, size_t index)
{
    const hd_operand *given = &call->operands[index];
    /* The pitch of a single row means nothing. */
    size_t pitch = given->rows > 1 ? given->pitch : given->width;
    return (tile){given->data, (int)(given->width / sizeof(double)), (int)given->rows,
                  (int)(pitch / sizeof(double))};
}

static tile part(tile whole, int row, int column, int rows, int columns)
{
    return (tile){whole.values + (ptrdiff_t)column * whole.stride + row, rows, columns,
                  whole.stride};
}

/* A multiple of 8, to keep the second half on a cache line's boundary. */
static int first_half(int width)
{
    return (width + 8) / 16 * 8;
}

static void subtract_product(tile a, tile b, tile c)
{
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, c.rows, c.columns, a.columns, -1, a.values,
                a.stride, b.values, b.stride, 1, c.values, c.stride);
}

static void subtract_square(tile a, tile c)
{
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, c.rows, a.columns, -1, a.values, a.stride,
                1, c.values, c.stride);
}

static void solve(tile l, tile b)
{
    if (b.columns <= SOLVE_WIDTH) {
        cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, b.rows,
                    b.columns, 1, l.values, l.stride, b.values, b.stride);
        return;
    }
    int first = first_half(b.columns);
    int rest = b.columns - first;
    tile left = part(b, 0, 0, b.rows, first);
    tile right = part(b, 0, first, b.rows, rest);
    solve(part(l, 0, 0, first, first), left);
    subtract_product(left, part(l, first, 0, rest, first), right);
    solve(part(l, first, first, rest, rest), right);
}

static int factor_directly(tile a)
{
    int failed = (int)LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', a.rows, a.values, a.stride);
    /* An indefinite matrix can overflow into NaN pivots, which OpenBLAS lets through. */
    for (int i = 0; !failed && i < a.rows; i++)
        if (!isfinite(*part(a, i, i, 1, 1).values))
            failed = i + 1;
    return failed;
}

/* Returns zero, or the first row, from one, whose pivot is not positive. */
static int factor(tile a)
{
    if (a.rows <= FACTOR_WIDTH)
        return factor_directly(a);
    int first = first_half(a.rows);
    int rest = a.rows - first;
    tile top = part(a, 0, 0, first, first);
    tile below = part(a, first, 0, rest, first);
    tile corner = part(a, first, first, rest, rest);
    int failed = factor(top);
    if (failed)
        return failed;
    solve(top, below);
    subtract_square(below, corner);
    failed = factor(corner);
    return failed ? first + failed : 0;
}

hd_status tile_potrf(const hd_call *call)
{
    int failed = factor(operand(call, 0));
    if (failed)
        return hd_fail("the matrix is not positive definite: the pivot of row %zu is not positive",
                       *(const size_t *)call->args + (size_t)failed);
    return HD_OK;
}

hd_status tile_trsm(const hd_call *call)
{
    solve(operand(call, 0), operand(call, 1));
    return HD_OK;
}

hd_status tile_syrk(const hd_call *call)
{
    subtract_square(operand(call, 0), operand(call, 1));
    return HD_OK;
}

hd_status tile_gemm(const hd_call *call)
{
    subtract_product(operand(call, 0), operand(call, 1), operand(call, 2));
    return HD_OK;
}
