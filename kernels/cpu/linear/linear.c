#include "../simd/simd.h"

const cpu_kernel ISA(linear_kernels)[] = {{0}};
