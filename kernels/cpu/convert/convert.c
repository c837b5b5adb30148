#include "../simd/simd.h"

const cpu_kernel ISA(convert_kernels)[] = {{0}};
