#include "solver.h"

#define HD_PORTABLE_FILE "diffuse.hdk"
#define HD_PORTABLE_TEXT diffuse_text
#include <heddle-plugin/portable-host.h>

static hd_status clear_count(const hd_call *call)
{
    *(uint32_t *)call->operands[0].data = 0;
    return HD_OK;
}

static hd_status add_count(const hd_call *call)
{
    *(uint32_t *)call->operands[0].data += *(const uint32_t *)call->operands[1].data;
    return HD_OK;
}

static uint32_t a_group_for_each_row(const hd_call *call)
{
    return (uint32_t)call->operands[1].rows;
}

hd_status solver_prepare(solver *self, hd_runtime *runtime)
{
    self->runtime = runtime;
    hd_kernel_desc step = {
        .name = "diffuse",
        .cpu = diffuse,
        HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE, .data = diffuse_text, .file = "diffuse.hdk",
                         .groups = a_group_for_each_row))};
    hd_buffer_desc count = {.size = sizeof(uint32_t), .name = "moving", .flags = HD_BUFFER_ZEROED};
    hd_kernel *clear = NULL, *add = NULL;
    bool failed =
        hd_kernel_create(runtime, &step, &self->diffuse) ||
        hd_kernel_create(runtime, &(hd_kernel_desc){.name = "clear", .cpu = clear_count}, &clear) ||
        hd_kernel_create(runtime, &(hd_kernel_desc){.name = "add", .cpu = add_count}, &add) ||
        hd_reducer_create(runtime, clear, add, &self->sum) ||
        hd_buffer_create(runtime, &count, &self->moving);
    return failed ? hd_last_error()->code : HD_OK;
}

static hd_region cells(const solver *self, hd_buffer *grid, size_t row, size_t column, size_t rows,
                       size_t columns)
{
    size_t pitch = (self->size + 2) * sizeof(float);
    return hd_box(grid, row * pitch + column * sizeof(float), columns * sizeof(float), rows, pitch);
}

/* A halo is no more than a larger box to read. So a tile waits for its neighbours in the sweep
 * before, and for nothing else, and a device is sent only the cells that it lacks. */
static hd_status submit_sweep(const solver *self, hd_scope *scope, hd_buffer *from, hd_buffer *to)
{
    hd_status status = HD_OK;
    for (size_t y = 0; y < self->size; y += self->tile)
        for (size_t x = 0; x < self->size && status == HD_OK; x += self->tile) {
            size_t rows = self->size - y < self->tile ? self->size - y : self->tile;
            size_t columns = self->size - x < self->tile ? self->size - x : self->tile;
            hd_task_desc task = {.kernel = self->diffuse,
                                 HD_USES(hd_read(cells(self, from, y, x, rows + 2, columns + 2)),
                                         hd_write(cells(self, to, y + 1, x + 1, rows, columns)),
                                         hd_reduce(self->moving, self->sum)),
                                 HD_ARGS(&self->tolerance),
                                 .scope = scope};
            status = hd_submit(self->runtime, &task, NULL);
        }
    return status;
}

/* The acquire ends the reduction. The next one adds to what is there, so this clears it. */
static hd_status take_count(const solver *self, size_t *moving)
{
    hd_access access;
    hd_status status = hd_acquire(self->runtime, hd_readwrite(self->moving), NULL, &access);
    if (status != HD_OK)
        return status;
    uint32_t *count = access.operand.data;
    *moving = *count;
    *count = 0;
    return hd_release(self->runtime, &access);
}

hd_status solver_run(const solver *self, hd_scope *scope, hd_buffer *grid, hd_buffer *spare,
                     progress *made)
{
    hd_buffer *grids[2] = {grid, spare};
    hd_status status = HD_OK;
    *made = (progress){.moving = 1};
    for (size_t test = 0; test < self->most_tests && made->moving && status == HD_OK; test++) {
        for (size_t i = 0; i < SWEEPS_PER_TEST && status == HD_OK; i++, made->sweeps++)
            status = submit_sweep(self, scope, grids[i % 2], grids[1 - i % 2]);
        if (status == HD_OK)
            status = take_count(self, &made->moving);
    }
    return status;
}
