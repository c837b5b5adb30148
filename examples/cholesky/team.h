/* The ranks that share a matrix. Every rank makes each call; with one rank they submit nothing. */
#ifndef CHOLESKY_TEAM_H
#define CHOLESKY_TEAM_H

#include "../common/together.h"

typedef struct team {
    hd_runtime *runtime;
    uint32_t rank, size;
    uint32_t grid_rows;     /* of ranks; it divides `size` */
    size_t workers;         /* of all ranks */
    double smallest_memory; /* of any device that has its own; or infinite */
} team;

/* Among several ranks, complaints are then held for ranks_agree. */
hd_status team_form(team *self, hd_runtime *runtime);

/* Block-cyclic: the grid of ranks repeats across the tiles. */
static inline uint32_t team_owner(const team *self, size_t row, size_t column)
{
    return (uint32_t)(column % (self->size / self->grid_rows) * self->grid_rows +
                      row % self->grid_rows);
}

static inline hd_status team_sum(const team *self, double *values, size_t count)
{
    return ranks_reduce(self->runtime, HD_SUM, values, count);
}

#endif
