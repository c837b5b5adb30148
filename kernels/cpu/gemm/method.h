/* GEMM's loops are compiled once. An instruction set supplies the arithmetic, as a method. */
#ifndef HEDDLE_KERNELS_CPU_GEMM_METHOD_H
#define HEDDLE_KERNELS_CPU_GEMM_METHOD_H

#include "pack.h"

/* How much of k a tile sums at once. It is the same for all tiles, so they round alike. */
#define DEPTH_BYTES 2048
/* Of packed A. An odd number of cache lines keeps its rows in different sets. */
#define A_PITCH (DEPTH_BYTES + 64)
#define MOST_TILE_BYTES 1536

/* For a product with very few rows or columns. The words may be unaligned. */
typedef struct thin_method {
    word_format format;
    /* *sum += x . y */
    void (*dot)(void *sum, const char *x, const char *y, size_t count);
    /* sums += x[0] y. `sums` has room for whole vectors. */
    void (*add_multiple)(void *sums, const char *x, const char *y, size_t count);
} thin_method;

typedef struct gemm_method {
    word_format format;
    size_t rows, columns; /* of a tile */
    size_t b_bytes;       /* packed at once, to stay in the second cache */
    uint32_t a_flip;      /* bits to invert in each word of A */
    /* C = alpha A B + beta C, for one whole tile, from rows of A and one panel of B. */
    void (*tile)(size_t depth, const char *a, const char *b, char *c, size_t c_pitch,
                 hd_scalar alpha, hd_scalar beta);
    const thin_method *thin;
} gemm_method;

hd_status gemm_run(const gemm_method *method, const hd_call *call);
size_t gemm_scratch_size(const gemm_method *method, const hd_call *call);

/* For another kernel's own products: all of one plane, none of whose sides is zero. The scratch is
 * enough for any of up to m rows and n columns. */
void gemm_multiply(const gemm_method *method, const gemm_problem *plane, void *scratch);
size_t gemm_multiply_scratch_size(const gemm_method *method, size_t m, size_t n);

/* Which way a problem goes depends on all of it, not on a block's part. */
bool gemm_is_thin(const gemm_problem *whole);
size_t gemm_thin_scratch_size(void);
void gemm_thin_run(const thin_method *method, const hd_call *call);
void gemm_thin_multiply(const thin_method *method, const gemm_problem *plane, void *scratch);

#endif
