#include "engine.h"

#include "../common/access.h"

#include <math.h>
#include <stdlib.h>

#define GRAPHS_IN_USE 3 /* engine_step's latest, and engine_continue's two */

typedef struct form {
    hd_type type;
    uint32_t rank;
    size_t shape[3];
} form;

static form form_of(activation which, const model *weights, const engine_plan *plan)
{
    const layout *sizes = &weights->sizes;
    size_t rows = plan->batch;
    const form forms[ACTIVATION_COUNT] = {
        [FREQUENCIES] = {HD_F32, 1, {sizes->rope_size / 2}},
        [IDS] = {HD_I32, 1, {rows}},
        [PLACES] = {HD_I32, 2, {rows, 2}},
        [RESIDUAL] = {HD_F32, 2, {rows, sizes->width}},
        [HEADS] = {HD_F32, 3, {rows, sizes->heads + sizes->kv_heads, sizes->head_size}},
        [VALUES] = {HD_F32, 3, {rows, sizes->kv_heads, sizes->head_size}},
        [ATTENDED] = {HD_F32, 3, {rows, sizes->heads, sizes->head_size}},
        [HIDDEN] = {HD_F32, 2, {rows, sizes->hidden_width}},
        [GATES] = {HD_F32, 2, {rows, sizes->hidden_width}},
        [OUTPUTS] = {HD_F32, 2, {plan->outputs, weights->vocabulary}},
        [LARGEST] = {HD_F32, 2, {plan->outputs, 1}},
        [CHOICES] = {HD_I32, 2, {plan->outputs, 1}},
    };
    return forms[which];
}

double engine_bytes(const model *weights, const engine_plan *plan)
{
    const layout *sizes = &weights->sizes;
    size_t slot_size =
        hd_row_size(plan->cache_type, 2 * sizes->layers * sizes->kv_heads * sizes->head_size);
    double total = (double)cache_slots(plan->lengths, plan->sequences) * (double)slot_size;
    for (activation which = 0; which < ACTIVATION_COUNT; which++) {
        form one = form_of(which, weights, plan);
        double bytes = (double)hd_type_size(one.type);
        for (uint32_t axis = 0; axis < one.rank; axis++)
            bytes *= (double)one.shape[axis];
        total += bytes;
    }
    return total;
}

hd_status engine_create(engine *self, hd_runtime *runtime, hd_ops *ops, const model *weights,
                        const engine_plan *plan)
{
    *self = (engine){runtime,
                     .usual = {HD_VIA(.ops = ops), weights, &self->cache, self->activations,
                               .end = plan->end, .temperature = plan->temperature},
                     .batch = plan->batch, .ids = calloc(plan->batch, sizeof *self->ids),
                     .places = calloc(plan->batch, sizeof *self->places)};
    if (!self->ids || !self->places)
        return hd_set_error(HD_NO_MEMORY, "out of memory for a batch");
    hd_status status = cache_create(&self->cache, runtime, &weights->sizes, plan->cache_type,
                                    plan->lengths, plan->sequences);
    for (activation which = 0; which < ACTIVATION_COUNT && status == HD_OK; which++) {
        form one = form_of(which, weights, plan);
        status =
            hd_tensor_create(runtime, one.type, one.rank, one.shape, &self->activations[which]);
    }
    if (status == HD_OK)
        status = tensor_write(runtime, self->activations[FREQUENCIES], weights->frequencies);
    return status == HD_OK ? hd_graph_cache_create(runtime, GRAPHS_IN_USE, &self->graphs) : status;
}

void engine_free(engine *self)
{
    hd_graph_cache_drop(self->graphs);
    for (activation which = 0; which < ACTIVATION_COUNT; which++)
        hd_buffer_drop(self->activations[which].buffer);
    cache_free(&self->cache);
    free(self->ids);
    free(self->places);
}

static hd_status write_rows(engine *self, activation which, size_t count, const void *values)
{
    return tensor_write(self->runtime, hd_tensor_slice(self->activations[which], 0, 0, count),
                        values);
}

/* Gives the tokens their slots and rows. Their positions are counted from `*base`. */
static hd_status seat_tokens(engine *self, const token *tokens, size_t count, uint32_t *base)
{
    self->latest = 0;
    *base = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t position = 0;
        hd_status status = cache_extend(&self->cache, tokens[i].sequence, &position);
        if (status != HD_OK)
            return status;
        self->ids[i] = tokens[i].id;
        self->places[i][0] = (int32_t)tokens[i].sequence;
        self->places[i][1] = (int32_t)position;
        *base = position < *base ? (uint32_t)position : *base;
    }
    hd_status status = write_rows(self, IDS, count, self->ids);
    if (status != HD_OK || !self->cache.pages.buffer)
        return status;
    for (size_t i = 0; i < count; i++)
        self->places[i][1] -= (int32_t)*base;
    return write_rows(self, PLACES, count, self->places);
}

hd_status engine_feed(engine *self, const token *tokens, size_t count, size_t outputs)
{
    hd_status status = HD_OK;
    pass next = self->usual;
    /* Batches of about one size, since a short last one would read all weights for little. */
    for (size_t passes = (count + self->batch - 1) / self->batch; passes && status == HD_OK;
         passes--) {
        next.rows = (count + passes - 1) / passes;
        count -= next.rows;
        next.first_output += next.outputs;
        next.outputs = outputs > count ? outputs - count - next.first_output : 0;
        status = seat_tokens(self, tokens, next.rows, &next.at.position);
        if (status == HD_OK)
            status = forward(&next);
        tokens += next.rows;
    }
    return status;
}

typedef struct step_key {
    const pass *usual;
    size_t rows;
    size_t follows; /* 1 + the output whose choice it is fed; 0 if it is fed IDS */
} step_key;

static hd_status record_step(hd_runtime *runtime, hd_graph *graph, hd_buffer *const *buffers,
                             const void *key)
{
    (void)runtime;
    (void)buffers; /* they are the engine's own */
    const step_key *wanted = key;
    pass step = *wanted->usual;
    step.via.record = graph;
    step.rows = step.outputs = wanted->rows;
    step.at.is_bound = true;
    if (wanted->follows) {
        step.ids = hd_tensor_select(step.activations[CHOICES], 0, wanted->follows - 1);
        step.first_output = wanted->follows == 1;
    }
    return forward(&step);
}

static hd_status replay_step(engine *self, step_key key, uint32_t position)
{
    hd_buffer *buffers[ACTIVATION_COUNT + 3] = {self->usual.weights->bytes, self->cache.all.buffer};
    size_t used = 2;
    for (activation which = 0; which < ACTIVATION_COUNT; which++)
        buffers[used++] = self->activations[which].buffer;
    if (self->cache.pages.buffer)
        buffers[used++] = self->cache.pages.buffer;
    hd_graph *graph = NULL;
    hd_graph_desc boundary = {"decode", buffers, used, sizeof position};
    hd_status status =
        hd_graph_cache_get(self->graphs, record_step, &key, sizeof key, &boundary, &graph);
    if (status == HD_OK)
        status = hd_replay(self->runtime,
                           &(hd_replay_desc){graph, buffers, used, HD_SCALARS(&position)}, NULL);
    hd_graph_drop(graph);
    return status;
}

hd_status engine_step(engine *self, const token *tokens, size_t count)
{
    uint32_t position = 0;
    hd_status status = seat_tokens(self, tokens, count, &position);
    return status == HD_OK ? replay_step(self, (step_key){&self->usual, count, 0}, position)
                           : status;
}

static hd_tensor row_of(const engine *self, activation which, size_t output)
{
    return hd_tensor_select(self->activations[which], 0, output);
}

hd_status engine_acquire(engine *self, size_t output, hd_access *access)
{
    return tensor_acquire(self->runtime, row_of(self, OUTPUTS, output), HD_READ, access);
}

/* Both leave `*id` negative if there is no finite choice. */

static hd_status choose_likeliest(engine *self, size_t output, int32_t *id)
{
    float logit = NAN;
    hd_status status = tensor_read(self->runtime, row_of(self, CHOICES, output), id);
    if (status == HD_OK && (size_t)*id < self->usual.weights->vocabulary)
        status =
            tensor_read(self->runtime,
                        hd_tensor_slice(row_of(self, OUTPUTS, output), 0, (size_t)*id, 1), &logit);
    *id = isfinite(logit) ? *id : -1;
    return status;
}

static hd_status choose_at_random(engine *self, size_t output, double random, int32_t *id)
{
    hd_access access;
    hd_status status = engine_acquire(self, output, &access);
    if (status != HD_OK)
        return status;
    /* If rounding leaves the sum short, the last token that has a chance is taken. */
    const float *chances = access.operand.data;
    for (size_t i = 0; i < self->usual.weights->vocabulary && random >= 0; i++) {
        *id = chances[i] > 0 ? (int32_t)i : *id;
        random -= chances[i];
    }
    return hd_release(self->runtime, &access);
}

hd_status engine_choose(engine *self, size_t output, double random, int32_t *id)
{
    *id = -1;
    hd_status status = self->usual.end == END_IN_CHOICE
                           ? choose_likeliest(self, output, id)
                           : choose_at_random(self, output, random, id);
    if (status == HD_OK && *id < 0)
        return hd_set_error(HD_FAILED, NOT_FINITE);
    return status;
}

/* Steps take turns at two outputs, so that one can be read while the other is computed. */
hd_status engine_continue(engine *self, bool goes_on, int32_t *id)
{
    size_t output = self->latest;
    size_t position = 0;
    hd_status status = goes_on ? cache_extend(&self->cache, 0, &position) : HD_OK;
    if (goes_on && status == HD_OK) {
        status = replay_step(self, (step_key){&self->usual, 1, 1 + output}, (uint32_t)position);
        self->latest = !output;
    }
    return status == HD_OK ? engine_choose(self, output, 0, id) : status;
}
