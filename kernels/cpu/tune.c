#include "tune.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

/* Whole tiles for every variant, and a B that overflows the second cache. */
enum {
    M = 240,
    N = 768,
    K = 512
};

/* For f32 there are also a small layer's products, in the same memory. */
enum {
    TOKENS = 960,
    WIDTH = 128,
    MOST_CALLS = 3
};
_Static_assert(TOKENS *WIDTH <= M * K, "a layer does not fit");

#define MOST_ROUNDS 8
#define ENOUGH_SECONDS 0.04

/* BLAS has special paths for shapes that are not timed here, so it must lose clearly. */
#define BLAS_ALLOWANCE 0.9
/* Noise alone should not unseat the first. */
#define FIRST_ALLOWANCE 0.96

/* This thread's, so that other programs count for little. */
static double seconds(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static hd_status fail_quietly(const char *format, ...)
{
    (void)format;
    return HD_INVALID;
}

static const cpu_kernel *race(const cpu_kernel *const variants[], size_t count,
                              const hd_call *calls, size_t call_count)
{
    const cpu_kernel *winner = NULL;
    double least = INFINITY, start = seconds();
    /* The first round pays for cold memory, so it never stands alone. */
    for (int round = 0; round < 2 || (round < MOST_ROUNDS && seconds() - start < ENOUGH_SECONDS);
         round++)
        for (size_t i = 0; i < count; i++) {
            double before = seconds();
            for (const hd_call *call = calls; call < calls + call_count; call++)
                if (variants[i]->run(call) != HD_OK)
                    return NULL;
            double taken = seconds() - before;
            if (strcmp(variants[i]->variant, BLAS_VARIANT) == 0)
                taken *= BLAS_ALLOWANCE;
            else if (i == 0)
                taken *= FIRST_ALLOWANCE;
            if (taken < least)
                least = taken, winner = variants[i];
        }
    return winner;
}

static hd_operand matrix_of(uint32_t type, size_t rows, size_t columns)
{
    size_t width = hd_row_size(type, columns);
    void *data = aligned_alloc(64, rows * width);
    /* In every type these bytes are a normal number, and its products are too. */
    if (data)
        memset(data, 0x3c, rows * width);
    return (hd_operand){data, width, rows, width, 1, rows * width};
}

static hd_operand reshaped(hd_operand of, size_t rows)
{
    size_t width = WIDTH * sizeof(float);
    return (hd_operand){of.data, width, rows, width, 1, rows * width};
}

const cpu_kernel *tune(const cpu_kernel *const variants[], size_t count, uint32_t type)
{
    if (strcmp(variants[0]->name, HD_OP_GEMM) != 0)
        return NULL;
    hd_operand a = matrix_of(type, M, K), b = matrix_of(type, K, N);
    hd_operand c = matrix_of(hd_gemm_result_type(type), M, N);
    const hd_operand operands[MOST_CALLS][3] = {
        {a, b, c},
        {reshaped(a, TOKENS), reshaped(b, WIDTH), reshaped(c, TOKENS)},
        {reshaped(a, TOKENS), reshaped(b, TOKENS), reshaped(c, WIDTH)}};
    static const uint32_t flags[MOST_CALLS] = {0, HD_TRANSPOSE_B, HD_TRANSPOSE_A};
    hd_gemm_args args[MOST_CALLS];
    hd_call calls[MOST_CALLS];
    size_t call_count = type == HD_F32 ? MOST_CALLS : 1, scratch_size = 0;
    for (size_t j = 0; j < call_count; j++) {
        args[j] = (hd_gemm_args){sizeof args[j], type, flags[j], .alpha = hd_scalar_of(type, 1)};
        calls[j] = (hd_call){sizeof calls[j],  operands[j],         3, &args[j], sizeof args[j],
                             .block_count = 1, .fail = fail_quietly};
        for (size_t i = 0; i < count; i++) {
            size_t size = variants[i]->scratch_size ? variants[i]->scratch_size(&calls[j]) : 0;
            scratch_size = size > scratch_size ? size : scratch_size;
        }
    }
    void *scratch = aligned_alloc(64, (scratch_size / 64 + 1) * 64);
    for (size_t j = 0; j < call_count; j++)
        calls[j].scratch = scratch, calls[j].scratch_size = scratch_size;
    bool has_memory = a.data && b.data && c.data && scratch;
    const cpu_kernel *winner = has_memory ? race(variants, count, calls, call_count) : NULL;
    free(scratch);
    free(a.data);
    free(b.data);
    free(c.data);
    return winner;
}
