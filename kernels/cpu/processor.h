/* What this processor has, and its operating system lets a program use. */
#ifndef HEDDLE_KERNELS_CPU_PROCESSOR_H
#define HEDDLE_KERNELS_CPU_PROCESSOR_H

#include <stddef.h>

typedef enum feature {
    FEATURE_AVX2 = 1,   /* with FMA and F16C */
    FEATURE_AVX512 = 2, /* F, BW, DQ, VL and VNNI */
    FEATURE_AVX512_BF16 = 4,
    FEATURE_NEON = 8,
    FEATURE_NEON_DOT = 16
} feature;

unsigned processor_features(void);

/* Text that tells one design from another, or "unknown". */
void processor_model(char *text, size_t size);

#endif
