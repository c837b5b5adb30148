/* Lets heat spread over a square grid of floats, whose rim is held fixed, until it settles. */
#ifndef STENCIL_SOLVER_H
#define STENCIL_SOLVER_H

#include <heddle/scope.h>

/* A test makes the program wait, so several sweeps lie between two. Even, to end in the grid. */
#define SWEEPS_PER_TEST 8

typedef struct solver {
    size_t size; /* cells on a side, within the rim */
    size_t tile;
    float tolerance;
    size_t most_tests;

    /* Set by solver_prepare. */
    hd_runtime *runtime;
    hd_kernel *diffuse;
    hd_reducer *sum;
    hd_buffer *moving;
} solver;

typedef struct progress {
    size_t sweeps;
    size_t moving; /* changes above the tolerance that the last test found; 0 if it settled */
} progress;

hd_status solver_prepare(solver *self, hd_runtime *runtime);

/* Solves in `grid`, by way of `spare`. Both have size + 2 cells on a side, and the same rim.
 * `scope` may be NULL. */
hd_status solver_run(const solver *self, hd_scope *scope, hd_buffer *grid, hd_buffer *spare,
                     progress *made);

#endif
