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

static const cpu_kernel *race(const cpu_kernel *const variants[], size_t count, const hd_call *call)
{
    const cpu_kernel *winner = NULL;
    double least = INFINITY, start = seconds();
    /* The first round pays for cold memory, so it never stands alone. */
    for (int round = 0; round < 2 || (round < MOST_ROUNDS && seconds() - start < ENOUGH_SECONDS);
         round++)
        for (size_t i = 0; i < count; i++) {
            double before = seconds();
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

const cpu_kernel *tune(const cpu_kernel *const variants[], size_t count, uint32_t type)
{
    if (strcmp(variants[0]->name, HD_OP_GEMM) != 0)
        return NULL;
    hd_gemm_args args = {sizeof args, type, .alpha = hd_scalar_of(type, 1)};
    hd_operand operands[] = {matrix_of(type, M, K), matrix_of(type, K, N),
                             matrix_of(hd_gemm_result_type(type), M, N)};
    hd_call call = {sizeof call,         operands, 3, &args, sizeof args, .block_count = 1,
                    .fail = fail_quietly};
    for (size_t i = 0; i < count; i++) {
        size_t size = variants[i]->scratch_size ? variants[i]->scratch_size(&call) : 0;
        call.scratch_size = size > call.scratch_size ? size : call.scratch_size;
    }
    call.scratch = aligned_alloc(64, (call.scratch_size / 64 + 1) * 64);
    bool has_memory = operands[0].data && operands[1].data && operands[2].data && call.scratch;
    const cpu_kernel *winner = has_memory ? race(variants, count, &call) : NULL;
    free(call.scratch);
    for (size_t i = 0; i < 3; i++)
        free(operands[i].data);
    return winner;
}
