#include "model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define NAME_SIZE 64
#define SHAPE_TEXT_SIZE 96
#define MOST_TENSORS_OF_A_LAYER 18
#define MOST_OTHER_TENSORS 5

typedef enum need {
    OPTIONAL,
    REQUIRED
} need;

/* After a failure, its functions do nothing. */
typedef struct loader {
    const hd_gguf *file;
    hd_buffer *bytes;
    char prefix[NAME_SIZE / 2];
    uintptr_t *taken; /* the addresses of the file's entries */
    size_t taken_count;
    size_t taken_size;
    hd_status status;
} loader;

static const char *spell_shape(uint32_t rank, const size_t *shape, char text[SHAPE_TEXT_SIZE])
{
    int used = snprintf(text, SHAPE_TEXT_SIZE, "%zu", rank ? shape[0] : 1);
    for (uint32_t i = 1; i < rank; i++)
        used += snprintf(text + used, SHAPE_TEXT_SIZE - (size_t)used, " by %zu", shape[i]);
    return text;
}

static hd_status check_tensor(const hd_gguf_tensor *found, uint32_t rank, const size_t *shape)
{
    char has[SHAPE_TEXT_SIZE];
    char wanted[SHAPE_TEXT_SIZE];
    if (found->rank != rank || memcmp(found->shape, shape, rank * sizeof *shape) != 0)
        return hd_set_error(HD_INVALID, "the tensor \"%s\" is %s, but the metadata calls for %s",
                            found->name, spell_shape(found->rank, found->shape, has),
                            spell_shape(rank, shape, wanted));
    bool is_weight = found->type != HD_F64 && found->type != HD_I8 && found->type != HD_I32;
    if (rank == 1 ? found->type != HD_F32 : !is_weight)
        return hd_set_error(HD_INVALID, "the tensor \"%s\" is %s, but must be %s", found->name,
                            hd_type_describe(found->type).name,
                            rank == 1 ? "f32" : "f32, f16, bf16 or quantised");
    return HD_OK;
}

static hd_tensor take(loader *self, const char *stem, const char *suffix, need wanted,
                      uint32_t rank, const size_t *shape)
{
    if (self->status != HD_OK)
        return (hd_tensor){0};
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s%s.%s", self->prefix, stem, suffix);
    const hd_gguf_tensor *found = hd_gguf_find_tensor(self->file, name);
    if (!found && wanted == REQUIRED)
        self->status = hd_set_error(HD_INVALID, "the tensor \"%s\" is missing", name);
    if (!found || (self->status = check_tensor(found, rank, shape)) != HD_OK)
        return (hd_tensor){0};
    self->taken[self->taken_count++] = (uintptr_t)found;
    self->taken_size += found->size;
    return hd_tensor_of(self->bytes, found->offset, found->type, rank, shape);
}

static hd_tensor take_gain(loader *self, const char *stem, size_t length)
{
    return take(self, stem, "weight", REQUIRED, 1, &length);
}

static projection take_projection(loader *self, const char *stem, need wanted, size_t outputs,
                                  size_t inputs)
{
    projection taken = {.weights = take(self, stem, "weight", wanted, HD_SHAPE(outputs, inputs))};
    taken.bias = take(self, stem, "bias", OPTIONAL, 1, &outputs);
    return taken;
}

static void take_layer(loader *self, const layout *sizes, layer *one)
{
    size_t width = sizes->width;
    size_t query_width = sizes->heads * sizes->head_size;
    size_t kv_width = sizes->kv_heads * sizes->head_size;
    one->attention_gain = take_gain(self, "attn_norm", width);
    one->query = take_projection(self, "attn_q", REQUIRED, query_width, width);
    one->key = take_projection(self, "attn_k", REQUIRED, kv_width, width);
    one->value = take_projection(self, "attn_v", REQUIRED, kv_width, width);
    if (sizes->family->has_head_norms) {
        one->query_gain = take_gain(self, "attn_q_norm", sizes->head_size);
        one->key_gain = take_gain(self, "attn_k_norm", sizes->head_size);
    }
    one->merge = take_projection(self, "attn_output", REQUIRED, width, query_width);
    one->feed_gain = take_gain(self, "ffn_norm", width);
    one->gate = take_projection(self, "ffn_gate", REQUIRED, sizes->hidden_width, width);
    one->up = take_projection(self, "ffn_up", REQUIRED, sizes->hidden_width, width);
    one->down = take_projection(self, "ffn_down", REQUIRED, width, sizes->hidden_width);
}

static void take_frequencies(loader *from, model *self)
{
    size_t pairs = self->sizes.rope_size / 2;
    hd_tensor divisors = take(from, "rope_freqs", "weight", OPTIONAL, 1, &pairs);
    size_t size = 0;
    const char *file = hd_gguf_bytes(from->file, &size);
    for (size_t i = 0; i < pairs && from->status == HD_OK; i++) {
        float divisor = 1;
        if (divisors.buffer)
            memcpy(&divisor, file + divisors.offset + i * sizeof divisor, sizeof divisor);
        /* In f32, as it was when the model was trained. */
        float period = powf((float)self->sizes.rope_base, (float)i / (float)pairs);
        float frequency = self->frequencies[i] =
            1 / period / (float)self->sizes.rope_stretch / divisor;
        if (!(divisor > 0) || !isfinite(frequency * (float)MOST_CONTEXT))
            from->status = hd_set_error(
                HD_INVALID,
                "RoPE's scaling and \"rope_freqs.weight\" give pair %zu a frequency of %g", i,
                (double)frequency);
    }
}

static int compare_addresses(const void *a, const void *b)
{
    uintptr_t first = *(const uintptr_t *)a;
    uintptr_t second = *(const uintptr_t *)b;
    return (first > second) - (first < second);
}

static hd_status refuse_unused(const loader *self, const architecture *family)
{
    qsort(self->taken, self->taken_count, sizeof *self->taken, compare_addresses);
    for (size_t i = 0; i < hd_gguf_tensor_count(self->file); i++) {
        const hd_gguf_tensor *one = hd_gguf_tensor_at(self->file, i);
        uintptr_t address = (uintptr_t)one;
        if (!bsearch(&address, self->taken, self->taken_count, sizeof address, compare_addresses))
            return hd_set_error(HD_INVALID,
                                "the tensor \"%s\" has no place in the %s model that the metadata "
                                "describes",
                                one->name, family->name);
    }
    return HD_OK;
}

static hd_status take_all(loader *from, model *self)
{
    size_t width = self->sizes.width;
    self->embedding =
        take(from, "token_embd", "weight", REQUIRED, HD_SHAPE(self->vocabulary, width));
    size_t embedding_size = from->taken_size;
    self->output_gain = take_gain(from, "output_norm", width);
    self->output = take_projection(from, "output", OPTIONAL, self->vocabulary, width);
    take_frequencies(from, self);
    for (size_t i = 0; i < self->sizes.layers && from->status == HD_OK; i++) {
        (void)snprintf(from->prefix, sizeof from->prefix, "blk.%zu.", i);
        take_layer(from, &self->sizes, &self->layers[i]);
    }
    self->bytes_per_token = from->taken_size;
    if (self->output.weights.buffer)
        self->bytes_per_token -= embedding_size - hd_row_size(self->embedding.type, width);
    else
        self->output.weights = self->embedding;
    return from->status == HD_OK ? refuse_unused(from, self->sizes.family) : from->status;
}

hd_status model_load(model *self, hd_runtime *runtime, const hd_gguf *file, const layout *sizes,
                     size_t vocabulary)
{
    *self = (model){.sizes = *sizes, .vocabulary = vocabulary};
    hd_buffer_desc mapping = {.name = "weights"};
    mapping.memory = (void *)hd_gguf_bytes(file, &mapping.size); /* no task writes to it */
    hd_status status = hd_buffer_create(runtime, &mapping, &self->bytes);
    if (status != HD_OK)
        return status;
    size_t most_tensors = sizes->layers * MOST_TENSORS_OF_A_LAYER + MOST_OTHER_TENSORS;
    loader from = {file, self->bytes, .taken = calloc(most_tensors, sizeof *from.taken)};
    self->layers = calloc(sizes->layers, sizeof *self->layers);
    status = from.taken && self->layers
                 ? take_all(&from, self)
                 : hd_set_error(HD_NO_MEMORY, "out of memory for the layers");
    free(from.taken);
    return status;
}

void model_free(model *self)
{
    hd_buffer_drop(self->bytes);
    free(self->layers);
}
