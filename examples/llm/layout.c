#include "layout.h"

#include "tokenizer/spelling.h"

#include <heddle-plugin/tensor-operators.h>

#include <float.h>
#include <stdio.h>

#define MOST_LAYERS 1024
#define MOST_WIDTH ((size_t)1 << 20)
#define MOST_HEADS 4096

static const architecture architectures[] = {
    {"llama", .turns_halves = false},
    {"qwen2", .turns_halves = true},
    {"qwen3", .turns_halves = true, .has_head_norms = true},
};

/* Keys that change what a model computes, unless they have this value. */
static const struct feature {
    const char *key;
    double neutral;
    const char *name;
} unimplemented[] = {
    {"expert_count", 0, "a mixture of experts"},
    {"attention.causal", 1, "attention that is not causal"},
    {"attention.sliding_window", 0, "a sliding window"},
    {"attention.max_alibi_bias", 0, "ALiBi"},
    {"attention.clamp_kqv", 0, "clamping"},
    {"attention.scale", 0, "another scale of attention"},
    {"rope.scaling.attn_factor", 1, "a RoPE attention factor"},
};

/* After a failure, its functions do nothing. */
typedef struct reader {
    const hd_gguf *file;
    const char *prefix;
    char key[96]; /* the latest */
    hd_status status;
} reader;

static bool has(reader *self, const char *name)
{
    (void)snprintf(self->key, sizeof self->key, "%s.%s", self->prefix, name);
    return self->status == HD_OK && hd_gguf_find(self->file, self->key, NULL);
}

/* With a fallback of zero, the key is required. */
static size_t read_count(reader *self, const char *name, size_t most, size_t fallback)
{
    int64_t value = fallback ? (int64_t)fallback : 1;
    if ((has(self, name) || !fallback) && self->status == HD_OK)
        self->status = hd_gguf_get_integer(self->file, self->key, 1, (int64_t)most, &value);
    return (size_t)value;
}

/* With a negative fallback, the key is required. */
static double read_real(reader *self, const char *name, double least, double most, double fallback)
{
    double value = fallback;
    if ((has(self, name) || fallback < 0) && self->status == HD_OK)
        self->status = hd_gguf_get_real(self->file, self->key, &value);
    if (self->status == HD_OK && !(value >= least && value <= most))
        self->status = hd_set_error(HD_INVALID, "%s is %g, but must lie from %g to %g", self->key,
                                    value, least, most);
    return value;
}

static hd_status find_architecture(const hd_gguf *file, const architecture **found)
{
    hd_gguf_string name;
    if (hd_gguf_get_string(file, "general.architecture", &name) != HD_OK)
        return HD_INVALID;
    for (size_t i = 0; i < sizeof architectures / sizeof architectures[0]; i++)
        if (hd_gguf_string_is(name, architectures[i].name))
            *found = &architectures[i];
    if (*found)
        return HD_OK;
    return hd_set_error(HD_INVALID,
                        "the architecture \"%s\" is unknown; llama, qwen2 and qwen3 are known",
                        PRINTABLE(name));
}

static bool is_number(const hd_gguf_value *value, double number)
{
    if (value->kind == HD_GGUF_REAL)
        return value->as.real == number;
    return (value->kind == HD_GGUF_INTEGER || value->kind == HD_GGUF_BOOL) &&
           (double)value->as.integer == number;
}

static hd_status refuse_unimplemented(reader *keys)
{
    hd_gguf_value value;
    for (size_t i = 0; i < sizeof unimplemented / sizeof unimplemented[0]; i++) {
        const struct feature *one = &unimplemented[i];
        if (has(keys, one->key) && hd_gguf_find(keys->file, keys->key, &value) &&
            !is_number(&value, one->neutral))
            return hd_set_error(HD_INVALID, "%s asks for %s, which is not implemented", keys->key,
                                one->name);
    }
    return HD_OK;
}

static void read_heads(reader *keys, layout *self)
{
    self->heads = read_count(keys, "attention.head_count", MOST_HEADS, 0);
    self->kv_heads = read_count(keys, "attention.head_count_kv", MOST_HEADS, self->heads);
    if (keys->status == HD_OK && self->heads % self->kv_heads)
        keys->status = hd_set_error(HD_INVALID, "%s is %zu, which does not divide the %zu heads",
                                    keys->key, self->kv_heads, self->heads);
    bool divides = self->width % self->heads == 0 && self->width / self->heads <= HD_MAX_HEAD_SIZE;
    if (!has(keys, "attention.key_length") && !divides && keys->status == HD_OK)
        keys->status =
            hd_set_error(HD_INVALID, "a width of %zu is not %zu whole heads of at most %d elements",
                         self->width, self->heads, HD_MAX_HEAD_SIZE);
    self->head_size =
        read_count(keys, "attention.key_length", HD_MAX_HEAD_SIZE, self->width / self->heads);
    size_t value_size = read_count(keys, "attention.value_length", MOST_WIDTH, self->head_size);
    if (keys->status == HD_OK && value_size != self->head_size)
        keys->status = hd_set_error(HD_INVALID, "%s is %zu, but must equal a key's length, %zu",
                                    keys->key, value_size, self->head_size);
}

static void read_rope(reader *keys, layout *self)
{
    self->rope_size = read_count(keys, "rope.dimension_count", self->head_size, self->head_size);
    if (keys->status == HD_OK && self->rope_size % 2)
        keys->status =
            hd_set_error(HD_INVALID, "%s is %zu, but RoPE turns pairs", keys->key, self->rope_size);
    self->rope_base = read_real(keys, "rope.freq_base", 1, FLT_MAX, 10000);
    hd_gguf_string scaling = {"linear", strlen("linear")};
    if (has(keys, "rope.scaling.type"))
        keys->status = hd_gguf_get_string(keys->file, keys->key, &scaling);
    self->rope_stretch = 1;
    if (keys->status != HD_OK || hd_gguf_string_is(scaling, "none"))
        return;
    if (!hd_gguf_string_is(scaling, "linear"))
        keys->status = hd_set_error(HD_INVALID, "%s is \"%s\", but only linear is implemented",
                                    keys->key, PRINTABLE(scaling));
    double older = read_real(keys, "rope.scale_linear", 0, FLT_MAX, 0);
    double factor = read_real(keys, "rope.scaling.factor", 0, FLT_MAX, older);
    self->rope_stretch = factor > 0 ? factor : 1;
}

hd_status layout_read(const hd_gguf *file, layout *self)
{
    *self = (layout){0};
    if (find_architecture(file, &self->family) != HD_OK || !self->family)
        return HD_INVALID;
    reader keys = {file, .prefix = self->family->name};
    keys.status = refuse_unimplemented(&keys);
    self->layers = read_count(&keys, "block_count", MOST_LAYERS, 0);
    self->width = read_count(&keys, "embedding_length", MOST_WIDTH, 0);
    self->hidden_width = read_count(&keys, "feed_forward_length", MOST_WIDTH, 0);
    self->context = read_count(&keys, "context_length", MOST_CONTEXT, 0);
    self->epsilon = read_real(&keys, "attention.layer_norm_rms_epsilon", 0, 1, -1);
    read_heads(&keys, self);
    read_rope(&keys, self);
    return keys.status;
}
