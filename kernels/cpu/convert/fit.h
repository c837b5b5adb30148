/* The search for the scale and minimum that represent a few values best. */
#ifndef HEDDLE_KERNELS_CPU_CONVERT_FIT_H
#define HEDDLE_KERNELS_CPU_CONVERT_FIT_H

#include "../simd/simd.h"

/* Values to be stored as whole numbers from `lowest` to `highest`. */
typedef struct sample {
    const float *x;
    size_t count; /* 16 or 32 */
    float lowest, highest;
} sample;

/* The number q stands for scale q + minimum. */
typedef struct grid {
    float scale, minimum;
} grid;

/* The largest magnitude, with its sign, among 16 or 32 values. */
float ISA(peak_of)(const float *x, size_t count);

/* The sum of the squared errors. */
float ISA(grid_error)(sample of, grid on);
/* The nearest numbers, less `lowest`. */
void ISA(grid_numbers)(sample of, grid on, uint8_t *q);

/* With a minimum of zero. `lowest` is negative, and the scale has either sign. */
float ISA(fit_scale)(sample of);
/* With a minimum of at most `ceiling`. `lowest` is zero. */
grid ISA(fit_grid)(sample of, float ceiling);

#endif
