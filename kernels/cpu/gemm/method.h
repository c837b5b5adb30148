/* GEMM's loops are compiled once. An instruction set supplies the arithmetic, as a method. */
#ifndef HEDDLE_KERNELS_CPU_GEMM_METHOD_H
#define HEDDLE_KERNELS_CPU_GEMM_METHOD_H

#include "forecast.h"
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

#define DIRECT_ROWS ((size_t)6)
#define DIRECT_TERM_BYTES (DIRECT_ROWS * sizeof(float))

/* C = alpha A B + beta C, for one whole tile, of f32. Where A lies by columns,
 * each has DIRECT_TERM_BYTES, and they follow each other. */
typedef struct direct_work {
    size_t depth;
    const char *a;
    size_t a_pitch;
    const char *b;
    size_t b_pitch;
    char *c;
    size_t c_pitch;
    hd_scalar alpha, beta;
    wish_list wishes;
} direct_work;
typedef void direct_tile(const direct_work *work);

typedef struct direct_method {
    /* By whether A's lines are rows, and then by whether it takes only half of the panel. */
    direct_tile *tiles[2][2];
    /* As pack_panels, for lines that are columns. */
    void (*spread)(gemm_factor from, size_t lines, size_t k, char *to);
    /* For a product that repays packing A. It rounds alike if A's lines are rows. */
    const struct gemm_method *packing;
} direct_method;

typedef struct gemm_method {
    word_format format;
    size_t rows, columns; /* of a tile */
    size_t b_bytes;       /* packed at once, to stay in the second cache */
    uint32_t a_flip;      /* bits to invert in each word of A */
    /* C = alpha A B + beta C, for one whole tile, from rows of A and one panel of B. */
    void (*tile)(size_t depth, const char *a, const char *b, char *c, size_t c_pitch,
                 hd_scalar alpha, hd_scalar beta);
    const thin_method *thin;
    const direct_method *direct; /* or NULL; it stands for `b_bytes` and `tile` */
} gemm_method;

hd_status gemm_run(const gemm_method *method, const hd_call *call);
size_t gemm_scratch_size(const gemm_method *method, const hd_call *call);

/* For another kernel's own products, by a direct method: all of one plane, none of whose sides is
 * zero. The scratch is enough for any with up to that n and k. */
void gemm_multiply(const gemm_method *method, const gemm_problem *plane, void *scratch);
size_t gemm_multiply_scratch_size(const gemm_method *method, size_t n, size_t k);

void gemm_direct_multiply(const gemm_method *method, const gemm_problem *plane, void *scratch);
size_t gemm_direct_scratch_size(const gemm_method *method, size_t n, size_t k);

/* Which way a problem goes depends on all of it, not on a block's part. */
bool gemm_is_thin(const gemm_problem *whole);
size_t gemm_thin_scratch_size(void);
void gemm_thin_run(const thin_method *method, const hd_call *call);
void gemm_thin_multiply(const thin_method *method, const gemm_problem *plane, void *scratch);

#endif
