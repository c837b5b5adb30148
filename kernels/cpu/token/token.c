#include "../simd/simd.h"

const cpu_kernel ISA(token_kernels)[] = {{0}};
