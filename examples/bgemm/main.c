/* C = alpha A B for a batch of matrices, in tiles: submitted directly, or replayed as a graph. */
#include "../common/job.h"
#include "kernels.h"

#include <heddle/graph.h>

#define MOST_ORDER (1 << 16)
#define MOST_BATCH (1 << 20)
/* Roughly what the runtime keeps for a task or a buffer, in floats. */
#define RECORD_FLOATS 128

const char program_name[] = "bgemm";

enum {
    A,
    B,
    C,
    MATRICES
};

/* All that the tasks of one product depend on, and so the key of its graph. It has no padding. */
typedef struct tiling {
    size_t order;
    size_t tile;
    hd_kernel *multiply, *sum;
    const job *work;
    size_t *recordings;
} tiling;

typedef struct bgemm {
    tiling tiles;
    size_t batch;
    bool as_graph;
    size_t recordings;
    array *inputs; /* A and B of each product */
    hd_graph_cache *cache;
} bgemm;

static size_t tile_count(const tiling *self)
{
    return (self->order + self->tile - 1) / self->tile;
}

static size_t extent(const tiling *self, size_t index)
{
    return index + 1 < tile_count(self) ? self->tile : self->order - index * self->tile;
}

static hd_region tile_at(const tiling *self, hd_buffer *matrix, size_t row, size_t column)
{
    return hd_box(matrix, self->tile * (row * self->order + column) * sizeof(float),
                  extent(self, column) * sizeof(float), extent(self, row),
                  self->order * sizeof(float));
}

/* The products for one tile of C go side by side into scratch, so they can be made at once. With a
 * graph the tasks are recorded, and each replay supplies the scale. */
static hd_status submit_tile(const tiling *self, hd_buffer *const *matrices, size_t i, size_t j,
                             hd_graph *graph, scaling scale)
{
    hd_runtime *runtime = self->work->runtime;
    hd_scope *scope = graph ? NULL : self->work->scope;
    size_t length = extent(self, i) * extent(self, j);
    size_t size = tile_count(self) * length * sizeof(float);
    hd_buffer *products = NULL;
    hd_status status =
        graph ? hd_graph_scratch(graph, size, &products) : hd_scope_scratch(scope, size, &products);
    for (size_t k = 0; k < tile_count(self) && status == HD_OK; k++) {
        hd_task_desc multiply = {.kernel = self->multiply,
                                 HD_USES(hd_write(floats_of(products, k * length, length)),
                                         hd_read(tile_at(self, matrices[A], i, k)),
                                         hd_read(tile_at(self, matrices[B], k, j))),
                                 .scope = scope,
                                 .record = graph};
        status = hd_submit(runtime, &multiply, NULL);
    }
    if (status != HD_OK)
        return status;
    hd_binding alpha = HD_BIND(scaling, alpha, scaling, alpha);
    hd_task_desc sum = {.kernel = self->sum,
                        HD_USES(hd_write(tile_at(self, matrices[C], i, j)), hd_read(products)),
                        HD_ARGS(&scale),
                        .scope = scope,
                        .record = graph,
                        .bindings = &alpha,
                        .binding_count = graph ? 1 : 0};
    status = hd_submit(runtime, &sum, NULL);
    if (status == HD_OK)
        job_retire_scratch(self->work, products);
    return status;
}

static hd_status submit_product(const tiling *self, hd_buffer *const *matrices, hd_graph *graph,
                                scaling scale)
{
    hd_status status = HD_OK;
    for (size_t i = 0; i < tile_count(self); i++)
        for (size_t j = 0; j < tile_count(self) && status == HD_OK; j++)
            status = submit_tile(self, matrices, i, j, graph, scale);
    return status;
}

static hd_status record_product(hd_runtime *runtime, hd_graph *graph, hd_buffer *const *matrices,
                                const void *key)
{
    (void)runtime;
    const tiling *self = key;
    ++*self->recordings;
    return submit_product(self, matrices, graph, (scaling){0});
}

static outcome replay_product(const bgemm *self, const job *work, hd_buffer *const *matrices,
                              scaling scale)
{
    hd_graph_desc boundary = {.name = "product",
                              .buffers = matrices,
                              .buffer_count = MATRICES,
                              .scalars_size = sizeof scale};
    hd_graph *graph = NULL;
    if (hd_graph_cache_get(self->cache, record_product, &self->tiles, sizeof self->tiles, &boundary,
                           &graph) != HD_OK)
        return runtime_failed();
    hd_replay_desc replay = {.graph = graph,
                             .buffers = matrices,
                             .buffer_count = MATRICES,
                             HD_SCALARS(&scale),
                             .scope = work->scope};
    outcome result = outcome_of(hd_replay(work->runtime, &replay, NULL));
    hd_graph_drop(graph);
    return result;
}

static outcome submit(void *state, job *work)
{
    const bgemm *self = state;
    scaling scale = {.alpha = (float)(work->round + 1)};
    work->factor = scale.alpha;
    outcome result = FINE;
    for (size_t i = 0; i < self->batch && result == FINE; i++) {
        hd_buffer *matrices[MATRICES] = {self->inputs[2 * i + A].buffer,
                                         self->inputs[2 * i + B].buffer, work->results[i]};
        result = self->as_graph ? replay_product(self, work, matrices, scale)
                                : outcome_of(submit_product(&self->tiles, matrices, NULL, scale));
    }
    return result;
}

static outcome prepare(void *state, job *work)
{
    bgemm *self = state;
    self->tiles.work = work;
    self->tiles.recordings = &self->recordings;
    if (job_create_kernel(work, "multiply", "cube", tile_multiply, &self->tiles.multiply) ||
        job_create_kernel(work, "sum", "vector", tile_sum, &self->tiles.sum) ||
        hd_graph_cache_create(work->runtime, 1, &self->cache))
        return runtime_failed();
    size_t length = self->tiles.order * self->tiles.order;
    self->inputs = job_allocate(work, 2 * self->batch, sizeof(array));
    if (!self->inputs || job_create_results(work, self->batch, length))
        return JOB_FAILED;
    for (size_t i = 0; i < self->batch; i++) {
        array *pair = &self->inputs[2 * i];
        if (job_create_input(work, "A", length, &pair[A]) ||
            job_create_input(work, "B", length, &pair[B]))
            return JOB_FAILED;
        multiply_serially(work->expected + i * length, pair[A].values, pair[B].values,
                          self->tiles.order);
    }
    return FINE;
}

static void finish(void *state)
{
    const bgemm *self = state;
    hd_graph_cache_drop(self->cache);
}

static double floats_needed(const void *state)
{
    const bgemm *self = state;
    double order = (double)self->tiles.order, tiles = (double)tile_count(&self->tiles);
    double records = MATRICES + tiles * tiles * (self->as_graph ? tiles + 2 : 1);
    return (double)self->batch * (order * order * (MATRICES + 1 + tiles) + RECORD_FLOATS * records);
}

int main(int argc, char **argv)
{
    bgemm self = {.tiles = {.order = 128, .tile = 32}, .batch = 16};
    const setting settings[] = {
        {"batch", "pairs of matrices", .count = &self.batch, .most = MOST_BATCH},
        {"size", "the order of a matrix", .count = &self.tiles.order, .most = MOST_ORDER},
        {"tile", "the order of a tile", .count = &self.tiles.tile, .most = MOST_ORDER},
        {"graph", "record one product as a graph, and replay it for each", .flag = &self.as_graph},
        {0}};
    const setting counters[] = {{"recordings", .count = &self.recordings}, {0}};
    example program = {.summary = "Multiplies a batch of matrices in tiles, and checks the result.",
                       .settings = settings,
                       .counters = counters,
                       .state = &self,
                       .floats_needed = floats_needed,
                       .prepare = prepare,
                       .submit = submit,
                       .finish = finish};
    return job_main(&program, argc, argv);
}
