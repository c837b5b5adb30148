/* Arithmetic on sizes, for dividing work. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_SIZES_H
#define HEDDLE_KERNELS_CPU_SIMD_SIZES_H

#include <stddef.h>
#include <stdint.h>

/* One pass over less input than this ends before another worker could have begun to help. */
#define BLOCK_BYTES ((size_t)16 << 10)

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t round_up(size_t count, size_t step)
{
    return (count + step - 1) / step * step;
}

/* For work that has that many worthwhile parts. */
static inline uint32_t blocks_for(size_t parts, uint32_t workers)
{
    return (uint32_t)larger(1, smaller(parts, workers));
}

#endif
