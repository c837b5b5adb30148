#include "../simd/simd.h"

const cpu_kernel ISA(gemm_kernels)[] = {{0}};
