#include "factor.h"

#include "tiles.h"

#include <math.h>

typedef struct tiling {
    hd_runtime *runtime;
    const matrix *a;
    hd_buffer *buffer;
    size_t tile;
    size_t count; /* of tiles along a side */
    hd_kernel *potrf, *trsm, *syrk, *gemm;
} tiling;

/* Large tiles multiply faster, but there must be enough of them for every worker. */
size_t factor_choose_tile(size_t order, size_t workers)
{
    double tile = (double)order / ceil(5 * sqrt((double)workers));
    return 32 * (size_t)fmin(fmax(round(tile / 32), 4), 24);
}

static size_t extent(const tiling *self, size_t index)
{
    return index + 1 < self->count ? self->tile : self->a->order - index * self->tile;
}

static hd_region tile_at(const tiling *self, size_t row, size_t column)
{
    size_t pitch = self->a->stride * sizeof(double);
    return hd_box(self->buffer, self->tile * (column * pitch + row * sizeof(double)),
                  extent(self, row) * sizeof(double), extent(self, column), pitch);
}

/* Everything waits for the leftmost unfinished column, and in it for the diagonal. */
static int32_t urgency(const tiling *self, size_t row, size_t column)
{
    return (int32_t)(2 * (self->count - column) + (row == column));
}

#define SUBMIT(self, name, row, column, ...)                                                    \
    hd_submit((self)->runtime,                                                                  \
              &(hd_task_desc){                                                                  \
                  .kernel = (self)->name, .priority = urgency(self, row, column), __VA_ARGS__}, \
              NULL)

static hd_status factor_column(const tiling *self, size_t k)
{
    size_t rows_above = k * self->tile;
    hd_region diagonal = tile_at(self, k, k);
    hd_status status =
        SUBMIT(self, potrf, k, k, HD_USES(hd_readwrite(diagonal)), HD_ARGS(&rows_above));
    for (size_t i = k + 1; i < self->count && status == HD_OK; i++)
        status =
            SUBMIT(self, trsm, i, k, HD_USES(hd_read(diagonal), hd_readwrite(tile_at(self, i, k))));
    return status;
}

/* Subtracts from column `j` what finished column `k` contributes to it. */
static hd_status update_column(const tiling *self, size_t j, size_t k)
{
    hd_use a_jk = hd_read(tile_at(self, j, k));
    hd_status status = SUBMIT(self, syrk, j, j, HD_USES(a_jk, hd_readwrite(tile_at(self, j, j))));
    for (size_t i = j + 1; i < self->count && status == HD_OK; i++)
        status =
            SUBMIT(self, gemm, i, j,
                   HD_USES(hd_read(tile_at(self, i, k)), a_jk, hd_readwrite(tile_at(self, i, j))));
    return status;
}

static hd_status create_kernels(tiling *self)
{
    const hd_kernel_desc descs[] = {{.name = "potrf", .cpu = tile_potrf},
                                    {.name = "trsm", .cpu = tile_trsm},
                                    {.name = "syrk", .cpu = tile_syrk},
                                    {.name = "gemm", .cpu = tile_gemm}};
    hd_kernel **kernels[] = {&self->potrf, &self->trsm, &self->syrk, &self->gemm};
    hd_status status = HD_OK;
    for (size_t i = 0; i < sizeof descs / sizeof descs[0] && status == HD_OK; i++)
        status = hd_kernel_create(self->runtime, &descs[i], kernels[i]);
    return status;
}

hd_status factor_in_tiles(hd_runtime *runtime, const matrix *a, size_t tile)
{
    tiling self = {.runtime = runtime, .a = a, .tile = tile, .count = (a->order + tile - 1) / tile};
    hd_buffer_desc whole = {.size = matrix_bytes(a), .memory = a->values, .name = "matrix"};
    hd_status status = create_kernels(&self);
    if (status == HD_OK)
        status = hd_buffer_create(runtime, &whole, &self.buffer);
    for (size_t k = 0; k < self.count && status == HD_OK; k++) {
        status = factor_column(&self, k);
        for (size_t j = k + 1; j < self.count && status == HD_OK; j++)
            status = update_column(&self, j, k);
    }
    return status == HD_OK ? hd_buffer_unwrap(self.buffer) : status;
}
