/* The shapes of GEMM's tiles, and its arithmetic on f32, which other kernels use too. */
#ifndef HEDDLE_KERNELS_CPU_GEMM_TILES_H
#define HEDDLE_KERNELS_CPU_GEMM_TILES_H

#include "../simd/floats.h"
#include "method.h"

/* Three quarters of the registers hold sums. */
#define TALL_VECTORS 2
#define TALL_ROWS (REGISTERS * 3 / 4 / TALL_VECTORS)
#define WIDE_VECTORS 3
#define WIDE_ROWS (REGISTERS * 3 / 4 / WIDE_VECTORS)
#define DIRECT_VECTORS (REGISTERS * 3 / 4 / DIRECT_ROWS)
#define MOST_VECTORS 4
_Static_assert(sizeof(vfloat) * REGISTERS * 3 / 4 <= MOST_TILE_BYTES, "a tile is too large");

/* In bytes. */
typedef struct tile_strides {
    size_t a_down, a_along, b_down, c_down;
} tile_strides;

#define step_floats vf_fma
#define KIND floats
#define WORD float
#define WORDS vfloat
#define SUM float
#define MEMBER f32
#define SUMS vfloat
#include "arithmetic.h"

extern const gemm_method *const ISA(gemm_for_floats);

#endif
