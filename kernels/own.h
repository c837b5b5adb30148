/* Kernels that the library submits for itself. They are no standard operators, and have only
 * portable source. Each operand is one row of floats. */
#ifndef HEDDLE_KERNELS_OWN_H
#define HEDDLE_KERNELS_OWN_H

#include "implementations.h"

typedef enum own_kernel {
    /* Operands: Y. It takes two floats, for Y's even and its odd places. */
    OWN_FILL,
    /* Without DY, Y = function(A, B); with it, Y is the gradient of A or of B.
     *
     * Operands: A, B, DY and Y. Each has `count` complex numbers, or real ones, or none. */
    OWN_COMPLEX_MAP,
    OWN_KERNELS
} own_kernel;

/* Beside the hd_functions. */
enum {
    COMPLEX_JOIN = 256,
    COMPLEX_REAL,
    COMPLEX_IMAGINARY,
    COMPLEX_CONJUGATE
};

typedef struct complex_map_args {
    uint32_t function, count, is_of_b, adds;
    float alpha, beta;
} complex_map_args;

typedef struct own_entry {
    const char *name;
    portable_kernel kernel;
} own_entry;
extern const own_entry own_entries[OWN_KERNELS];

#endif
