/* The tuned kernels. Each source in this folder that includes simd/simd.h is compiled once for each
 * instruction set, and ISA() tells the copies' symbols apart. */
#ifndef HEDDLE_KERNELS_CPU_KERNELS_H
#define HEDDLE_KERNELS_CPU_KERNELS_H

#include "../implementations.h"

#define ISA_JOIN_(name, isa) name##_##isa
#define ISA_JOIN(name, isa) ISA_JOIN_(name, isa)
#define ISA(name) ISA_JOIN(name, ISA_NAME)

#define DECLARE_TABLES(isa)                                                                 \
    extern const cpu_kernel ISA_JOIN(gemm_kernels, isa)[], ISA_JOIN(linear_kernels, isa)[], \
        ISA_JOIN(convert_kernels, isa)[], ISA_JOIN(token_kernels, isa)[],                   \
        ISA_JOIN(row_kernels, isa)[], ISA_JOIN(attend_kernels, isa)[],                      \
        ISA_JOIN(conv2d_kernels, isa)[]
#ifdef ISA_NAME
DECLARE_TABLES(ISA_NAME);
#endif
extern const cpu_kernel blas_kernels[];
/* The one variant whose last bits may depend on the number of blocks. */
#define BLAS_VARIANT "blas"

typedef struct span {
    size_t begin, end;
} span;

/* This block's part of `count` items, which starts at a multiple of `step`. */
static inline span block_span(const hd_call *call, size_t count, size_t step)
{
    size_t steps = (count + step - 1) / step;
    size_t begin = steps * call->block / call->block_count * step;
    size_t end = steps * (call->block + 1) / call->block_count * step;
    return (span){begin < count ? begin : count, end < count ? end : count};
}

/* Rows are counted on through the planes. */
static inline void *operand_row(const hd_operand *operand, size_t row)
{
    if (operand->planes == 1)
        return (char *)operand->data + row * operand->pitch;
    return (char *)operand->data + row / operand->rows * operand->plane_pitch +
           row % operand->rows * operand->pitch;
}

#endif
