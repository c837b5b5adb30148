#include "matrix.h"

#include "../common/memory_limit.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#define GIB (1024.0 * 1024 * 1024)
/* For the libraries, the runtime and the residual. */
#define OTHER_BYTES (32.0 * 1024 * 1024)
#define VALUES_PER_CACHE_LINE 8

/* With an odd number of cache lines to a column, a row spreads over every cache set. */
static size_t padded(size_t order)
{
    return ((order + VALUES_PER_CACHE_LINE - 1) / VALUES_PER_CACHE_LINE | 1) *
           VALUES_PER_CACHE_LINE;
}

outcome matrix_create(matrix *self, size_t order, place source)
{
    double needed = (double)order * (double)order * sizeof(double) + OTHER_BYTES;
    memory_limit limit = memory_limit_read("");
    if (needed > limit.bytes || needed > (double)(SIZE_MAX / 2))
        return bad_input(source,
                         "a matrix of order %zu is too large for memory: it needs %.3g GiB, and "
                         "%.3g GiB %s",
                         order, needed / GIB, limit.bytes / GIB, limit.reason);

    *self = (matrix){.order = order, .stride = padded(order)};
    void *memory =
        mmap(NULL, matrix_bytes(self), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == MAP_FAILED)
        return bad_input(source, "a matrix of order %zu is too large for memory (%.3g GiB): %s",
                         order, needed / GIB, strerror(errno));
    self->values = memory;
#ifdef MADV_HUGEPAGE
    /* Otherwise each column of a tile lies on a page of its own. It is only a hint. */
    madvise(memory, matrix_bytes(self), MADV_HUGEPAGE);
#endif
    return FINE;
}

void matrix_free(matrix *self)
{
    if (self->values)
        munmap(self->values, matrix_bytes(self));
    self->values = NULL;
}

void matrix_fill_covariance(matrix *self)
{
    for (size_t row = 0; row < self->order; row++)
        *matrix_at(self, row, 0) = exp(-10 * (double)row / (double)self->order);
    for (size_t i = 1; i < self->order; i++)
        memcpy(matrix_at(self, i, i), self->values, (self->order - i) * sizeof(double));
}

outcome matrix_check_diagonal(const matrix *self, place source)
{
    for (size_t i = 0; i < self->order; i++)
        if (*matrix_at(self, i, i) <= 0)
            return bad_input(source,
                             "the matrix is not positive definite: diagonal entry (%zu, %zu) is %g",
                             i + 1, i + 1, *matrix_at(self, i, i));
    return FINE;
}
