/* The patterns on Heddle, in whatever configuration hd_open finds. Each cell is a buffer. Variants:
 *   boxes   each cell is a tile of one matrix instead
 *   replay  record a graph once and replay it many times
 *   large   with `replay`, a graph of LARGE_GRAPH_TASKS */
#include "job.h"
#include "must.h"

#include <heddle/graph.h>
#include <stdlib.h>

enum {
    TILE_ROWS = 8
};

static hd_status mix_operands(const hd_call *call)
{
    uint64_t *output = call->operands[0].data;
    uint64_t value = mix(*output, *(const uint64_t *)call->args);
    for (size_t i = 1; i < call->operand_count; i++)
        value = mix(value, *(const uint64_t *)call->operands[i].data);
    *output = value;
    task_end();
    return HD_OK;
}

/* Every task is described afresh, as a program would. `record` is NULL to run them. */
static void submit_all(const job *self, hd_runtime *runtime, hd_kernel *kernel,
                       const hd_region *regions, hd_graph *record)
{
    const step *task = self->work.steps;
    for (uint64_t i = 0; i < self->tasks; i++, task = step_after(&self->work, task)) {
        hd_use uses[1 + MAX_INPUTS];
        uses[0] = hd_readwrite(regions[task->output]);
        for (uint32_t k = 0; k < task->input_count; k++)
            uses[1 + k] = hd_read(regions[task->inputs[k]]);
        hd_task_desc desc = {.kernel = kernel,
                             .uses = uses,
                             .use_count = 1 + task->input_count,
                             HD_ARGS(&i),
                             .record = record};
        must(hd_submit(runtime, &desc, NULL));
    }
}

/* As for the peers, building is not timed, and each round ends before the next is started. */
static void replay(job *self, hd_runtime *runtime, hd_kernel *kernel, const hd_region *regions)
{
    size_t count = job_has(self, "boxes") ? 1 : self->work.cell_count;
    hd_buffer **buffers = allocate(count * sizeof(hd_buffer *));
    for (size_t i = 0; i < count; i++)
        buffers[i] = regions[i].buffer;
    hd_graph *graph = NULL;
    must(hd_graph_begin(runtime, &(hd_graph_desc){.buffers = buffers, .buffer_count = count},
                        &graph));
    submit_all(self, runtime, kernel, regions, graph);
    must(hd_graph_end(graph));

    hd_replay_desc desc = {.graph = graph, .buffers = buffers, .buffer_count = count};
    job_start(self);
    for (uint64_t round = 0; round < self->rounds; round++) {
        hd_task task;
        must(hd_replay(runtime, &desc, &task));
        must(hd_wait(runtime, task, HD_FOREVER));
    }
    job_stop(self);
    hd_graph_drop(graph);
    free(buffers);
}

static void run(job *self, hd_runtime *runtime, const hd_region *regions)
{
    hd_kernel *kernel = NULL;
    must(hd_kernel_create(runtime, &(hd_kernel_desc){.name = "mix", .cpu = mix_operands}, &kernel));
    if (job_has(self, "replay")) {
        replay(self, runtime, kernel, regions);
        return;
    }
    job_start(self);
    submit_all(self, runtime, kernel, regions, NULL);
    must(hd_wait_all(runtime, HD_FOREVER));
    job_stop(self);
}

static void run_on_buffers(job *self, hd_runtime *runtime, hd_region *regions)
{
    for (size_t i = 0; i < self->work.cell_count; i++) {
        hd_buffer *buffer = NULL;
        must(hd_buffer_wrap(runtime, &self->work.cells[i], sizeof(cell), &buffer));
        regions[i] = hd_whole(buffer);
    }
    run(self, runtime, regions);
}

/* A tile is one cell wide and TILE_ROWS high. Tasks touch its first cell only. */
static void run_on_boxes(job *self, hd_runtime *runtime, hd_region *regions)
{
    const pattern *work = &self->work;
    if (!work->side)
        die("the variant 'boxes' needs a pattern of tiles");
    size_t size = work->cell_count * TILE_ROWS * sizeof(cell);
    cell *matrix = allocate(size);
    hd_buffer *buffer = NULL;
    for (size_t i = 0; i < work->cell_count; i++) {
        size_t corner = i / work->side * work->side * TILE_ROWS + i % work->side;
        matrix[corner] = work->cells[i];
        regions[i] =
            hd_box(NULL, corner * sizeof(cell), sizeof(cell), TILE_ROWS, work->side * sizeof(cell));
    }
    must(hd_buffer_wrap(runtime, matrix, size, &buffer));
    for (size_t i = 0; i < work->cell_count; i++)
        regions[i].buffer = buffer;

    run(self, runtime, regions);

    must(hd_buffer_unwrap(buffer));
    for (size_t i = 0; i < work->cell_count; i++)
        work->cells[i] = matrix[regions[i].offset / sizeof(cell)];
    free(matrix);
}

int main(int argc, char **argv)
{
    job self = job_parse(argc, argv, "boxes replay large");
    hd_region *regions = allocate(self.work.cell_count * sizeof *regions);
    hd_runtime *runtime = NULL;
    must(hd_open(NULL, &runtime));
    if (job_has(&self, "boxes"))
        run_on_boxes(&self, runtime, regions);
    else
        run_on_buffers(&self, runtime, regions);
    must(hd_close(runtime));
    free(regions);
    return job_report(&self);
}
