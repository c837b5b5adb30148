#include "../simd/simd.h"

const cpu_kernel ISA(row_kernels)[] = {{0}};
