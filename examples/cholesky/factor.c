/* The operators see a matrix by rows, and ours lies by columns. So to them each tile is its
 * transpose, and they compute the upper factor L'. */
#include "factor.h"

#include <heddle/owners.h>

#include <stdlib.h>

/* Among ranks: how many columns past a finished one are updated first. */
#define LOOK_AHEAD 2

typedef struct tiling {
    hd_runtime *runtime;
    hd_ops *ops;
    const matrix *a;
    hd_buffer **blocks; /* as in matrix_block_index */
    hd_buffer *infos;   /* POTRF's verdict on each diagonal tile */
    size_t count;       /* of tiles along a side */
} tiling;

static hd_region tile_at(const tiling *self, size_t row, size_t column)
{
    const matrix *a = self->a;
    size_t top = row * a->tile;
    size_t left = column * a->tile;
    size_t pitch = a->stride * sizeof(double);
    return hd_box(self->blocks[matrix_block_index(top / a->block, left / a->block)],
                  left % a->block * pitch + top % a->block * sizeof(double),
                  matrix_extent(a, a->tile, row) * sizeof(double),
                  matrix_extent(a, a->tile, column), pitch);
}

/* Of a task of step `k`. Everything waits for the leftmost unfinished column, and in it for the
 * diagonal. But a rank keeps its copies of a column until all its updates are done, so among ranks
 * those go step by step, and only the next few columns come early. The signs differ because the
 * default scheduler heeds nothing else, and no send should queue behind an update. */
static int32_t urgency(const tiling *self, size_t row, size_t column, size_t k)
{
    if (self->a->team->size == 1)
        return (int32_t)(2 * (self->count - column) + (row == column));
    return column == k ? 1 : column <= k + LOOK_AHEAD ? 0 : -1 - (int32_t)k;
}

#define SUBMIT(self, name, row, column, k, ...) \
    hd_ops_submit((self)->ops, name,            \
                  &(hd_task_desc){.priority = urgency(self, row, column, k), __VA_ARGS__}, NULL)

/* No later task reads this tile. Among ranks it is a buffer of its own, which is freed whole. */
static hd_status forget(const tiling *self, size_t row, size_t column)
{
    return hd_forget(self->runtime, hd_whole(tile_at(self, row, column).buffer));
}

static hd_status factor_column(const tiling *self, size_t k)
{
    static const hd_potrf_args potrf = {sizeof potrf, HD_F64, .flags = HD_UPPER};
    static const hd_trsm_args trsm = {sizeof trsm, HD_F64, .flags = HD_UPPER | HD_TRANSPOSE_A,
                                      .alpha.f64 = 1};
    hd_region diagonal = tile_at(self, k, k);
    hd_region info = hd_range(self->infos, k * sizeof(int32_t), sizeof(int32_t));
    hd_status status = SUBMIT(self, HD_OP_POTRF, k, k, k,
                              HD_USES(hd_readwrite(diagonal), hd_write(info)), HD_ARGS(&potrf));
    for (size_t i = k + 1; i < self->count && status == HD_OK; i++)
        status =
            SUBMIT(self, HD_OP_TRSM, i, k, k,
                   HD_USES(hd_read(diagonal), hd_readwrite(tile_at(self, i, k))), HD_ARGS(&trsm));
    return status == HD_OK ? forget(self, k, k) : status;
}

/* Subtracts from column `j` what finished column `k` contributes to it. */
static hd_status update_column(const tiling *self, size_t j, size_t k)
{
    static const hd_syrk_args syrk = {sizeof syrk, HD_F64, .flags = HD_UPPER | HD_TRANSPOSE_A,
                                      .alpha.f64 = -1, .beta.f64 = 1};
    static const hd_gemm_args gemm = {sizeof gemm, HD_F64, .flags = HD_TRANSPOSE_A, .alpha.f64 = -1,
                                      .beta.f64 = 1};
    hd_use a_jk = hd_read(tile_at(self, j, k));
    hd_status status = SUBMIT(self, HD_OP_SYRK, j, j, k,
                              HD_USES(a_jk, hd_readwrite(tile_at(self, j, j))), HD_ARGS(&syrk));
    for (size_t i = j + 1; i < self->count && status == HD_OK; i++)
        status =
            SUBMIT(self, HD_OP_GEMM, i, j, k,
                   HD_USES(a_jk, hd_read(tile_at(self, i, k)), hd_readwrite(tile_at(self, i, j))),
                   HD_ARGS(&gemm));
    return status == HD_OK ? forget(self, j, k) : status;
}

static hd_status find_bad_row(const tiling *self, size_t *bad_row)
{
    hd_access access;
    hd_status status = hd_acquire(self->runtime, hd_read(self->infos), NULL, &access);
    if (status != HD_OK)
        return status;
    const int32_t *infos = access.operand.data;
    *bad_row = 0;
    for (size_t k = 0; k < self->count && !*bad_row; k++)
        if (infos[k])
            *bad_row = k * self->a->tile + (size_t)infos[k];
    return hd_release(self->runtime, &access);
}

hd_status factor_prepare(hd_ops *ops)
{
    const char *const names[] = {HD_OP_POTRF, HD_OP_TRSM, HD_OP_SYRK, HD_OP_GEMM};
    hd_status status = HD_OK;
    for (size_t i = 0; i < sizeof names / sizeof names[0] && status == HD_OK; i++)
        status = hd_ops_prepare(ops, names[i], HD_F64);
    return status;
}

/* Its owner wraps it. On other ranks it takes memory only while they have a copy. */
static hd_status create_block(const tiling *self, size_t row, size_t column)
{
    const matrix *a = self->a;
    double *values = matrix_at(a, row * a->block, column * a->block);
    hd_buffer_desc desc = {.size = matrix_extent(a, a->block, column) * a->stride * sizeof(double),
                           .memory = values,
                           .name = "matrix",
                           .flags = values ? 0 : HD_BUFFER_ZEROED};
    hd_buffer **block = &self->blocks[matrix_block_index(row, column)];
    hd_status status = hd_buffer_create(self->runtime, &desc, block);
    return status == HD_OK
               ? hd_own(self->runtime, hd_whole(*block), team_owner(a->team, row, column))
               : status;
}

static hd_status submit_all(tiling *self)
{
    hd_buffer_desc infos = {.size = self->count * sizeof(int32_t), .name = "infos"};
    hd_status status = HD_OK;
    for (size_t row = 0; row < self->a->block_count; row++)
        for (size_t column = 0; column <= row && status == HD_OK; column++)
            status = create_block(self, row, column);
    if (status == HD_OK)
        status = hd_buffer_create(self->runtime, &infos, &self->infos);
    for (size_t k = 0; k < self->count && status == HD_OK; k++) {
        status = factor_column(self, k);
        for (size_t j = k + 1; j < self->count && status == HD_OK; j++)
            status = update_column(self, j, k);
    }
    return status;
}

hd_status factor_in_tiles(hd_runtime *runtime, hd_ops *ops, const matrix *a, size_t *bad_row)
{
    size_t blocks = matrix_block_index(a->block_count, 0);
    tiling self = {runtime, ops, a, (hd_buffer **)calloc(blocks, sizeof(hd_buffer *)),
                   .count = (a->order + a->tile - 1) / a->tile};
    if (!self.blocks)
        return hd_set_error(HD_NO_MEMORY, "out of memory for %zu tiles", blocks);
    hd_status status = submit_all(&self);
    while (status == HD_OK && blocks)
        status = hd_buffer_unwrap(self.blocks[--blocks]);
    free((void *)self.blocks);
    return status == HD_OK ? find_bad_row(&self, bad_row) : status;
}
