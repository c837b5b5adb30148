#ifndef HEDDLE_TESTS_DIALECT_SAMPLES_H
#define HEDDLE_TESTS_DIALECT_SAMPLES_H

#include "implementations.h"

enum {
    STANDARDISE,
    PRODUCT,
    GATHER,
    NUMBER,
    FUNCTIONS,
    ROOTS,
    SAMPLE_COUNT
};
extern const portable_kernel samples[SAMPLE_COUNT];

#endif
