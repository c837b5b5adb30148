/* Fetching what will be needed next while tiles are summed. The hardware foresees neither short
 * rows nor a new page, and to fetch them all at once would stall the tiles. */
#ifndef HEDDLE_KERNELS_CPU_GEMM_FORECAST_H
#define HEDDLE_KERNELS_CPU_GEMM_FORECAST_H

#include "../simd/sizes.h"

#define CACHE_LINE 64

/* Cache lines that a tile fetches as it goes: one for each two terms, which is about what a core
 * can draw from the shared cache meanwhile. */
typedef struct wish_list {
    const char *const *lines;
    size_t count; /* at most half the tile's depth */
} wish_list;

/* The rows that are still to be fetched of something. */
typedef struct forecast {
    const char *row;
    size_t rows, width, pitch;
    size_t done; /* bytes of the first */
} forecast;

/* Lists its next cache lines, as far as there is room. Returns the new end of the list. */
static inline const char **list_lines(forecast *self, const char **list, const char **limit)
{
    while (self->rows && list < limit) {
        size_t count = smaller((self->width - self->done + CACHE_LINE - 1) / CACHE_LINE,
                               (size_t)(limit - list));
        const char *from = self->row + self->done;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            list[i] = from + i * CACHE_LINE;
        list += count;
        self->done += count * CACHE_LINE;
        if (self->done >= self->width && --self->rows) {
            self->done = 0;
            self->row += self->pitch;
        }
    }
    return list;
}

#endif
