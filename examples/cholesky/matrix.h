/* This rank's part of a dense symmetric matrix, of which only the lower triangle is used. It lies
 * in blocks, each by columns: one rank has one block, and among several each tile is a block. */
#ifndef CHOLESKY_MATRIX_H
#define CHOLESKY_MATRIX_H

#include "team.h"

typedef struct matrix {
    const team *team;
    size_t tile; /* the order of one */
    size_t order;
    size_t block;       /* the order of one */
    size_t block_count; /* along a side */
    size_t stride;      /* values from one column of a block to the next */
    double **blocks;    /* NULL for another rank's */
    void *memory;
    size_t bytes;
} matrix;

static inline size_t matrix_block_index(size_t row, size_t column)
{
    return row * (row + 1) / 2 + column;
}

/* Of a tile or block of this order, since the last may be smaller. */
static inline size_t matrix_extent(const matrix *self, size_t order, size_t index)
{
    size_t left = self->order - index * order;
    return left < order ? left : order;
}

/* An entry of the lower triangle, or NULL if another rank has it. */
static inline double *matrix_at(const matrix *self, size_t row, size_t column)
{
    double *block = self->blocks[matrix_block_index(row / self->block, column / self->block)];
    return block ? &block[column % self->block * self->stride + row % self->block] : NULL;
}

/* Rows of one column that lie side by side. */
typedef struct run {
    double *values;
    size_t first, end;
} run;

/* Moves to this rank's next run from row `part->end` on, if there is one. */
bool matrix_next_run(const matrix *self, size_t column, run *part);

/* Fills it with zeros. The caller has set `team`, and `tile` unless that is to be chosen. `source`
 * is what asked for this order. */
outcome matrix_create(matrix *self, size_t order, place source);
void matrix_free(matrix *self);

/* The covariance exp(-10 |i - j| / order) of evenly spaced samples. */
outcome matrix_fill_covariance(matrix *self);

/* Refuses a diagonal entry that is not positive. */
outcome matrix_check_diagonal(const matrix *self, place source);

#endif
