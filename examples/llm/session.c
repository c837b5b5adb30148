#include "session.h"

#include "../common/clock.h"
#include "../common/memory_limit.h"

#define GIB (1024.0 * 1024 * 1024)

/* A refusal is the fault of the input at `source`. */
static outcome blame(place source, hd_status status)
{
    bool refused = status == HD_INVALID || status == HD_UNAVAILABLE || status == HD_IO;
    return refused ? bad_input(source, "%s", hd_last_error()->message) : outcome_of(status);
}

outcome session_open(session *self, const request *wanted)
{
    *self = (session){wanted, .began = seconds_now()};
    hd_status status = hd_gguf_open(wanted->model_path, &self->file);
    if (status == HD_OK && !wanted->tokenize_path)
        status = layout_read(self->file, &self->sizes);
    if (status == HD_OK)
        status = tokenizer_load(self->file, &self->words);
    self->context = wanted->context ? wanted->context : self->sizes.context;
    return blame((place){.name = wanted->model_path}, status);
}

static outcome create_operators(session *self)
{
    const char *isa = self->wanted->isa;
    hd_status status = hd_ops_create_for(self->runtime, isa, &self->ops);
    return blame((place){.name = isa ? "--isa" : NULL}, status);
}

static outcome create_engine(session *self, engine_plan plan)
{
    const request *wanted = self->wanted;
    size_t slots = cache_slots(plan.lengths, plan.sequences);
    plan.batch = wanted->batch < slots ? wanted->batch : slots;
    plan.batch = plan.batch < plan.outputs ? plan.outputs : plan.batch;
    plan.cache_type = wanted->cache_type;
    if (!plan.cache_type)
        plan.cache_type = self->weights.layers[0].key.weights.type == HD_F32 ? HD_F32 : HD_F16;
    double needed = engine_bytes(&self->weights, &plan);
    memory_limit limit = memory_limit_read("");
    if (needed > limit.bytes)
        return bad_input((place){0},
                         "a cache of %zu tokens and a batch of %zu are too large for memory: they "
                         "need %.3g GiB, and %.3g GiB %s",
                         slots, plan.batch, needed / GIB, limit.bytes / GIB, limit.reason);
    return outcome_of(
        engine_create(&self->runner, self->runtime, self->ops, &self->weights, &plan));
}

outcome session_start(session *self, engine_plan plan)
{
    place file = {.name = self->wanted->model_path};
    if (self->context > self->sizes.context)
        complain(file, "warning: a context of %zu is more than the %zu that the model is made for",
                 self->context, self->sizes.context);
    outcome result = outcome_of(hd_open(NULL, &self->runtime));
    if (result == FINE)
        result = blame(file, model_load(&self->weights, self->runtime, self->file, &self->sizes,
                                        tokenizer_size(self->words)));
    if (result == FINE)
        result = create_operators(self);
    if (result == FINE)
        result = create_engine(self, plan);
    self->load_seconds = seconds_now() - self->began;
    return result;
}

outcome session_close(session *self, outcome result)
{
    engine_free(&self->runner);
    model_free(&self->weights);
    hd_ops_free(self->ops);
    if (hd_close(self->runtime) != HD_OK && result == FINE)
        result = runtime_failed();
    tokenizer_free(self->words);
    hd_gguf_close(self->file);
    return result;
}

outcome session_encode(const session *self, place source, const text *input, unsigned flags,
                       id_list *ids)
{
    text_warn_unless_utf8(input, source);
    return blame(source, tokenizer_encode(self->words, input->size ? input->data : "", input->size,
                                          flags, &ids->items, &ids->count));
}
