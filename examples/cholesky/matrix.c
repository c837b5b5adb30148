#include "matrix.h"

#include "../common/memory_limit.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define GIB (1024.0 * 1024 * 1024)
/* For the libraries, the runtime and the residual. */
#define OTHER_BYTES (32.0 * 1024 * 1024)
#define VALUES_PER_CACHE_LINE 8

/* A task has up to three tiles. With room for twice that, the next one's arrive meanwhile. */
#define TILES_ON_A_DEVICE 7
#define SMALLEST_TILE 128
/* A launch costs more than a call, and one task has to keep a whole device busy. */
#define SMALLEST_DEVICE_TILE 256
#define LARGEST_TILE 768
/* What every rank spends on every tile: a buffer, its owner, and transfers. */
#define BYTES_TO_TRACK_A_TILE 1024

/* Large tiles multiply faster, but there must be enough of them for every worker, and they must fit
 * the smallest device. */
static size_t choose_tile(const team *ranks, size_t order)
{
    double memory = ranks->smallest_memory;
    double shared = 32 * round((double)order / ceil(5 * sqrt((double)ranks->workers)) / 32);
    double least = isinf(memory) ? SMALLEST_TILE : SMALLEST_DEVICE_TILE;
    double fitting = floor(sqrt(memory / (TILES_ON_A_DEVICE * sizeof(double))));
    double tile = fmin(fmin(fmax(shared, least), LARGEST_TILE), fmax(fitting, 1));
    size_t step = tile >= 64 ? 32 : tile >= 8 ? 8 : 1;
    return (size_t)tile / step * step;
}

/* With an odd number of cache lines to a column, a row spreads over every cache set. */
static size_t padded(size_t order)
{
    return ((order + VALUES_PER_CACHE_LINE - 1) / VALUES_PER_CACHE_LINE | 1) *
           VALUES_PER_CACHE_LINE;
}

/* Roughly, since the order may be absurd. Among ranks: a share of the triangle, and copies of a few
 * columns of tiles. */
static double bytes_needed(const matrix *self)
{
    double order = (double)self->order;
    double tile = (double)self->tile;
    if (self->team->size == 1)
        return order * order * sizeof(double) + OTHER_BYTES;
    double tiles = (order / tile + 1) * order / tile / 2;
    return (tiles * tile * tile / self->team->size + 2 * order * tile) * sizeof(double) +
           tiles * BYTES_TO_TRACK_A_TILE + OTHER_BYTES;
}

/* Puts this rank's blocks one after another, once there is memory. Returns their bytes. */
static size_t lay_out(matrix *self)
{
    size_t count = 0;
    for (size_t column = 0; column < self->block_count; column++) {
        for (size_t row = column; row < self->block_count; row++) {
            if (team_owner(self->team, row, column) != self->team->rank)
                continue;
            if (self->memory)
                self->blocks[matrix_block_index(row, column)] = (double *)self->memory + count;
            count += matrix_extent(self, self->block, column) * self->stride;
        }
    }
    return count * sizeof(double);
}

/* False, with errno, if it cannot. */
static bool allocate(matrix *self)
{
    self->blocks = (double **)calloc(matrix_block_index(self->block_count, 0), sizeof(double *));
    self->bytes = lay_out(self);
    if (!self->blocks || !self->bytes)
        return self->blocks;
    void *memory = mmap(NULL, self->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    self->memory = memory;
#ifdef MADV_HUGEPAGE
    /* Otherwise each column of a tile lies on a page of its own. It is only a hint. */
    madvise(memory, self->bytes, MADV_HUGEPAGE);
#endif
    lay_out(self);
    return true;
}

outcome matrix_create(matrix *self, size_t order, place source)
{
    size_t tile = self->tile ? self->tile : choose_tile(self->team, order);
    self->order = order;
    self->tile = tile < order ? tile : order;
    bool is_shared = self->team->size > 1;
    double needed = bytes_needed(self);
    memory_limit limit = memory_limit_read("");
    if (needed > limit.bytes || needed > (double)(SIZE_MAX / 2))
        return bad_input(source,
                         "a matrix of order %zu is too large for memory: it needs %.3g GiB%s, and "
                         "%.3g GiB %s",
                         order, needed / GIB, is_shared ? " on each rank" : "", limit.bytes / GIB,
                         limit.reason);

    self->block = is_shared ? self->tile : order;
    self->block_count = (order + self->block - 1) / self->block;
    /* A tile that is not padded is sent as it lies. */
    self->stride = is_shared ? self->tile : padded(order);
    if (!allocate(self))
        return bad_input(source, "a matrix of order %zu is too large for memory (%.3g GiB): %s",
                         order, needed / GIB, strerror(errno));
    return FINE;
}

void matrix_free(matrix *self)
{
    if (self->memory)
        munmap(self->memory, self->bytes);
    free((void *)self->blocks);
    self->memory = NULL;
    self->blocks = NULL;
}

bool matrix_next_run(const matrix *self, size_t column, run *part)
{
    while (part->end < self->order) {
        size_t index = part->end / self->block;
        *part = (run){matrix_at(self, part->end, column), part->end,
                      index * self->block + matrix_extent(self, self->block, index)};
        if (part->values)
            return true;
    }
    return false;
}

outcome matrix_fill_covariance(matrix *self)
{
    double *by_distance = malloc(self->order * sizeof(double));
    if (!by_distance)
        return job_failed("no memory to generate the matrix");
    for (size_t i = 0; i < self->order; i++)
        by_distance[i] = exp(-10 * (double)i / (double)self->order);
    for (size_t column = 0; column < self->order; column++)
        for (run part = {.end = column}; matrix_next_run(self, column, &part);)
            memcpy(part.values, &by_distance[part.first - column],
                   (part.end - part.first) * sizeof(double));
    free(by_distance);
    return FINE;
}

outcome matrix_check_diagonal(const matrix *self, place source)
{
    for (size_t i = 0; i < self->order; i++) {
        const double *diagonal = matrix_at(self, i, i);
        if (diagonal && *diagonal <= 0)
            return bad_input(source,
                             "the matrix is not positive definite: diagonal entry (%zu, %zu) is %g",
                             i + 1, i + 1, *diagonal);
    }
    return FINE;
}
