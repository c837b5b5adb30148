/* Between floats and the weight types. `count` elements are whole blocks. */
#ifndef HEDDLE_KERNELS_CPU_CONVERT_H
#define HEDDLE_KERNELS_CPU_CONVERT_H

#include "../simd/simd.h"

/* From any weight type. */
void ISA(dequantise_row)(uint32_t type, const void *from, float *to, size_t count);
/* To a quantised type. */
void ISA(quantise_row)(uint32_t type, const float *from, void *to, size_t count);

#endif
