/* A GEMM call in terms that need no flags, and its division among blocks. */
#ifndef HEDDLE_KERNELS_CPU_GEMM_PROBLEM_H
#define HEDDLE_KERNELS_CPU_GEMM_PROBLEM_H

#include "../kernels.h"
#include "../simd/sizes.h"

/* A product with at most this many rows or columns may be thin. */
#define THIN_LINES 4

/* A factor is lines of k elements: the rows of op(A), or the columns of op(B). */
typedef struct gemm_factor {
    const char *data;
    size_t pitch;
    size_t plane_pitch; /* 0 if one plane serves for all */
    size_t element_size;
    bool lines_are_rows; /* in memory */
} gemm_factor;

typedef struct gemm_problem {
    uint32_t result_type;
    size_t planes, m, n, k;
    gemm_factor a, b;
    char *c;
    size_t c_pitch, c_plane_pitch;
    hd_scalar alpha, beta;
} gemm_problem;

static inline size_t pieces_of(size_t count, size_t piece)
{
    return (count + piece - 1) / piece;
}

/* The size of the fewest equal pieces of at most `limit`, in whole steps. */
static inline size_t even_piece(size_t count, size_t limit, size_t step)
{
    size_t steps = pieces_of(count, step);
    return pieces_of(steps, pieces_of(steps, limit / step)) * step;
}

/* The factor from that line and element on. */
static inline gemm_factor gemm_factor_from(gemm_factor whole, size_t line, size_t element)
{
    whole.data += whole.lines_are_rows ? line * whole.pitch + element * whole.element_size
                                       : element * whole.pitch + line * whole.element_size;
    return whole;
}

/* Uses no data. */
gemm_problem gemm_problem_of(const hd_call *call);

/* Calls `multiply` for each plane of this block's part of C, which starts at multiples of the
 * steps. It never gets an empty problem: with k = 0, C is scaled here. */
void gemm_each_plane(const hd_call *call, size_t row_step, size_t column_step,
                     void (*multiply)(const gemm_problem *plane, const void *context),
                     const void *context);

/* C = alpha sums + beta C, for `count` elements that lie `stride` bytes apart. NULL sums are zero.
 */
void gemm_update(const gemm_problem *problem, char *c, size_t stride, const void *sums,
                 size_t count);

uint32_t gemm_blocks(const hd_call *call, uint32_t workers);

#endif
