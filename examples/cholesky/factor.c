/* The operators see a matrix by rows, and ours lies by columns. So to them each tile is its
 * transpose, and they compute the upper factor L'. */
#include "factor.h"

#include <math.h>

/* A task has up to three tiles. With room for twice that, the next one's arrive meanwhile. */
#define TILES_ON_A_DEVICE 7
#define SMALLEST_TILE 128
/* A launch costs more than a call, and one task has to keep a whole device busy. */
#define SMALLEST_DEVICE_TILE 256
#define LARGEST_TILE 768

typedef struct tiling {
    hd_ops *ops;
    const matrix *a;
    hd_buffer *buffer;
    hd_buffer *infos; /* POTRF's verdict on each diagonal tile */
    size_t tile;
    size_t count; /* of tiles along a side */
} tiling;

/* Large tiles multiply faster, but there must be enough of them for every worker, and they must fit
 * the smallest device. */
size_t factor_choose_tile(const hd_runtime *runtime, size_t order)
{
    size_t workers = hd_worker_count(runtime);
    double memory = INFINITY;
    for (size_t i = 0; i < workers; i++)
        if (hd_worker(runtime, i)->memory_size)
            memory = fmin(memory, (double)hd_worker(runtime, i)->memory_size);

    double shared = 32 * round((double)order / ceil(5 * sqrt((double)workers)) / 32);
    double least = isinf(memory) ? SMALLEST_TILE : SMALLEST_DEVICE_TILE;
    double fitting = floor(sqrt(memory / (TILES_ON_A_DEVICE * sizeof(double))));
    double tile = fmin(fmin(fmax(shared, least), LARGEST_TILE), fmax(fitting, 1));
    size_t step = tile >= 64 ? 32 : tile >= 8 ? 8 : 1;
    return (size_t)tile / step * step;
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

#define SUBMIT(self, name, row, column, ...) \
    hd_ops_submit((self)->ops, name,         \
                  &(hd_task_desc){.priority = urgency(self, row, column), __VA_ARGS__}, NULL)

static hd_status factor_column(const tiling *self, size_t k)
{
    static const hd_potrf_args potrf = {sizeof potrf, HD_F64, .flags = HD_UPPER};
    static const hd_trsm_args trsm = {sizeof trsm, HD_F64, .flags = HD_UPPER | HD_TRANSPOSE_A,
                                      .alpha.f64 = 1};
    hd_region diagonal = tile_at(self, k, k);
    hd_region info = hd_range(self->infos, k * sizeof(int32_t), sizeof(int32_t));
    hd_status status = SUBMIT(self, HD_OP_POTRF, k, k,
                              HD_USES(hd_readwrite(diagonal), hd_write(info)), HD_ARGS(&potrf));
    for (size_t i = k + 1; i < self->count && status == HD_OK; i++)
        status =
            SUBMIT(self, HD_OP_TRSM, i, k,
                   HD_USES(hd_read(diagonal), hd_readwrite(tile_at(self, i, k))), HD_ARGS(&trsm));
    return status;
}

/* Subtracts from column `j` what finished column `k` contributes to it. */
static hd_status update_column(const tiling *self, size_t j, size_t k)
{
    static const hd_syrk_args syrk = {sizeof syrk, HD_F64, .flags = HD_UPPER | HD_TRANSPOSE_A,
                                      .alpha.f64 = -1, .beta.f64 = 1};
    static const hd_gemm_args gemm = {sizeof gemm, HD_F64, .flags = HD_TRANSPOSE_A, .alpha.f64 = -1,
                                      .beta.f64 = 1};
    hd_use a_jk = hd_read(tile_at(self, j, k));
    hd_status status = SUBMIT(self, HD_OP_SYRK, j, j,
                              HD_USES(a_jk, hd_readwrite(tile_at(self, j, j))), HD_ARGS(&syrk));
    for (size_t i = j + 1; i < self->count && status == HD_OK; i++)
        status =
            SUBMIT(self, HD_OP_GEMM, i, j,
                   HD_USES(a_jk, hd_read(tile_at(self, i, k)), hd_readwrite(tile_at(self, i, j))),
                   HD_ARGS(&gemm));
    return status;
}

static hd_status find_bad_row(hd_runtime *runtime, const tiling *self, size_t *bad_row)
{
    hd_access access;
    hd_status status = hd_acquire(runtime, hd_read(self->infos), NULL, &access);
    if (status != HD_OK)
        return status;
    const int32_t *infos = access.operand.data;
    *bad_row = 0;
    for (size_t k = 0; k < self->count && !*bad_row; k++)
        if (infos[k])
            *bad_row = k * self->tile + (size_t)infos[k];
    return hd_release(runtime, &access);
}

hd_status factor_prepare(hd_ops *ops)
{
    const char *const names[] = {HD_OP_POTRF, HD_OP_TRSM, HD_OP_SYRK, HD_OP_GEMM};
    hd_status status = HD_OK;
    for (size_t i = 0; i < sizeof names / sizeof names[0] && status == HD_OK; i++)
        status = hd_ops_prepare(ops, names[i], HD_F64);
    return status;
}

hd_status factor_in_tiles(hd_runtime *runtime, hd_ops *ops, const matrix *a, size_t tile,
                          size_t *bad_row)
{
    tiling self = {.ops = ops, .a = a, .tile = tile, .count = (a->order + tile - 1) / tile};
    hd_buffer_desc whole = {.size = matrix_bytes(a), .memory = a->values, .name = "matrix"};
    hd_buffer_desc infos = {.size = self.count * sizeof(int32_t), .name = "infos"};
    hd_status status = hd_buffer_create(runtime, &whole, &self.buffer);
    if (status == HD_OK)
        status = hd_buffer_create(runtime, &infos, &self.infos);
    for (size_t k = 0; k < self.count && status == HD_OK; k++) {
        status = factor_column(&self, k);
        for (size_t j = k + 1; j < self.count && status == HD_OK; j++)
            status = update_column(&self, j, k);
    }
    if (status == HD_OK)
        status = hd_buffer_unwrap(self.buffer);
    return status == HD_OK ? find_bad_row(runtime, &self, bad_row) : status;
}
