/* Lays out a block's scratch, with the same code that measures it. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_CARVER_H
#define HEDDLE_KERNELS_CPU_SIMD_CARVER_H

#include <stdbool.h>
#include <stddef.h>

/* Takes the next floats of the scratch. */
typedef struct carver {
    float *base;
    size_t used;
    bool only_measures;
} carver;

static inline void *carve(carver *self, size_t floats)
{
    self->used += floats;
    return self->only_measures ? NULL : self->base + self->used - floats;
}

#endif
