/* A test double: a processor that has the emulated AVX-512. */
#include "cpu/processor.h"

unsigned processor_features(void)
{
    return FEATURE_AVX2 | FEATURE_AVX512 | FEATURE_AVX512_BF16;
}
