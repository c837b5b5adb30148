/* Matrices for testing operators: each lies awkwardly in a buffer that is otherwise all NaN. */
#ifndef HEDDLE_TESTS_GRID_H
#define HEDDLE_TESTS_GRID_H

#include "support/harness.h"

#include <heddle/ops.h>

typedef struct grid {
    hd_type type;
    size_t planes, rows, columns;
    size_t offset, pitch, plane_pitch, length; /* in elements */
    double *values; /* the whole buffer, which the reference turns into what is expected */
    void *memory;   /* what the operator works on */
    hd_buffer *buffer;
} grid;

/* Random values from -1 to 1, which an f32 holds exactly. */
grid grid_create(GRand *random, hd_type type, size_t planes, size_t rows, size_t columns);

/* A grid of one plane serves for all. */
static inline double *grid_at(const grid *self, size_t plane, size_t row, size_t column)
{
    return &self->values[self->offset + plane % self->planes * self->plane_pitch +
                         row * self->pitch + column];
}

/* Copies the values into a new buffer. */
hd_region grid_share(grid *self, hd_runtime *runtime);
/* Waits for its tasks, and compares the whole buffer with the values, to within `roundings` of
 * its type. A NaN matches only a NaN. Then frees it. */
void grid_verify(grid *self, double roundings, const char *what);
/* The same without comparing. */
void grid_discard(grid *self);

#endif
