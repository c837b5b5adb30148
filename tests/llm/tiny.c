#include "tiny.h"

#include "reference/elements.h"
#include "support/gguf_writer.h"

#include <math.h>

typedef struct tensor {
    hd_type type;
    size_t rows, columns;
    void *bytes; /* the same as `values` for f32 */
    float values[];
} tensor;

void tiny_set_key(tiny *self, const char *key, const char *value)
{
    if (value)
        g_hash_table_insert(self->keys, g_strdup(key),
                            g_variant_parse(NULL, value, NULL, NULL, NULL));
    else
        g_hash_table_remove(self->keys, key);
}

static void set_own_key(tiny *self, const char *name, GVariant *value)
{
    g_hash_table_insert(self->keys, g_strconcat(self->is.architecture, ".", name, NULL),
                        g_variant_ref_sink(value));
}

static void set_count(tiny *self, const char *name, size_t value)
{
    set_own_key(self, name, g_variant_new_uint32((uint32_t)value));
}

static void round_to_type(tensor *one, size_t count)
{
    hd_type_info info = hd_type_describe(one->type);
    for (size_t i = 0; i < count; i += info.block)
        if (info.block > 1)
            block_quantise(one->type, one->values + i,
                           (char *)one->bytes + hd_row_size(one->type, i));
        else
            element_set(one->type, one->bytes, i, one->values[i]);
    for (size_t i = 0; i < count; i++)
        one->values[i] = (float)element_get(one->type, one->bytes, i);
}

void tiny_set_tensor(tiny *self, const char *name, hd_type type, size_t rows, size_t columns)
{
    if (!columns) {
        g_hash_table_remove(self->tensors, name);
        return;
    }
    size_t count = MAX(rows, 1) * columns;
    tensor *one = g_malloc0(sizeof *one + count * sizeof(float) + hd_row_size(type, count));
    *one = (tensor){type, rows, columns, one->values + (type == HD_F32 ? 0 : count)};
    /* Matrices keep the size of what they multiply; gains and divisors lie around 1. */
    double middle = rows || g_str_has_suffix(name, ".bias") ? 0 : 1;
    double reach = rows ? sqrt(6.0 / (double)columns) : 0.5;
    g_autoptr(GRand) random = g_rand_new_with_seed(g_str_hash(name));
    for (size_t i = 0; i < count; i++)
        one->values[i] = (float)g_rand_double_range(random, middle - reach, middle + reach);
    round_to_type(one, count);
    g_hash_table_insert(self->tensors, g_strdup(name), one);
}

static void add_to_layer(tiny *self, size_t layer, const char *name, hd_type type, size_t rows,
                         size_t columns)
{
    g_autofree char *weight = g_strdup_printf("blk.%zu.%s.weight", layer, name);
    g_autofree char *bias = g_strdup_printf("blk.%zu.%s.bias", layer, name);
    tiny_set_tensor(self, weight, type, rows, columns);
    bool is_qkv = strlen(name) == strlen("attn_q") && g_str_has_prefix(name, "attn_");
    if (self->is.has_every_bias || (is_qkv && g_str_equal(self->is.architecture, "qwen2")))
        tiny_set_tensor(self, bias, HD_F32, 0, rows);
}

static void add_layer(tiny *self, size_t layer)
{
    hd_type type = self->is.type;
    size_t head_size = self->is.head_size;
    add_to_layer(self, layer, "attn_norm", HD_F32, 0, TINY_WIDTH);
    add_to_layer(self, layer, "attn_q", type, TINY_HEADS * head_size, TINY_WIDTH);
    add_to_layer(self, layer, "attn_k", type, TINY_KV_HEADS * head_size, TINY_WIDTH);
    add_to_layer(self, layer, "attn_v", type, TINY_KV_HEADS * head_size, TINY_WIDTH);
    add_to_layer(self, layer, "attn_output", type, TINY_WIDTH, TINY_HEADS * head_size);
    add_to_layer(self, layer, "ffn_norm", HD_F32, 0, TINY_WIDTH);
    add_to_layer(self, layer, "ffn_gate", self->is.gate_type, TINY_HIDDEN, TINY_WIDTH);
    add_to_layer(self, layer, "ffn_up", type, TINY_HIDDEN, TINY_WIDTH);
    add_to_layer(self, layer, "ffn_down", type, TINY_WIDTH, TINY_HIDDEN);
    if (g_str_equal(self->is.architecture, "qwen3")) {
        add_to_layer(self, layer, "attn_q_norm", HD_F32, 0, head_size);
        add_to_layer(self, layer, "attn_k_norm", HD_F32, 0, head_size);
    }
}

static void add_keys(tiny *self, const recipe *wanted)
{
    g_autofree char *architecture = g_strdup_printf("'%s'", wanted->architecture);
    tiny_set_key(self, "general.architecture", architecture);
    set_count(self, "block_count", TINY_LAYERS);
    set_count(self, "embedding_length", TINY_WIDTH);
    set_count(self, "feed_forward_length", TINY_HIDDEN);
    set_count(self, "context_length", TINY_CONTEXT);
    set_count(self, "attention.head_count", TINY_HEADS);
    set_count(self, "attention.head_count_kv", TINY_KV_HEADS);
    set_own_key(self, "attention.layer_norm_rms_epsilon", g_variant_new_double(TINY_EPSILON));
    set_own_key(self, "rope.freq_base", g_variant_new_double(TINY_ROPE_BASE));
    if (wanted->head_size)
        set_count(self, "attention.key_length", wanted->head_size);
    if (wanted->rope_size)
        set_count(self, "rope.dimension_count", wanted->rope_size);
    if (wanted->rope_stretch > 0) {
        set_own_key(self, "rope.scaling.type", g_variant_new_string("linear"));
        set_own_key(self, "rope.scaling.factor", g_variant_new_double(wanted->rope_stretch));
    }
    if (wanted->adds_bos)
        tiny_set_key(self, "tokenizer.ggml.add_bos_token", "true");
}

tiny *tiny_new(recipe wanted)
{
    tiny *self = g_new(tiny, 1);
    *self = (tiny){
        wanted,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_variant_unref),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    add_keys(self, &wanted);
    recipe *is = &self->is;
    is->type = is->type ? is->type : HD_F32;
    is->gate_type = is->gate_type ? is->gate_type : is->type;
    is->head_size = is->head_size ? is->head_size : TINY_WIDTH / TINY_HEADS;
    is->rope_size = is->rope_size ? is->rope_size : is->head_size;
    is->rope_stretch = is->rope_stretch > 0 ? is->rope_stretch : 1;
    tiny_set_tensor(self, "token_embd.weight", is->type, TINY_VOCABULARY, TINY_WIDTH);
    tiny_set_tensor(self, "output_norm.weight", HD_F32, 0, TINY_WIDTH);
    if (!is->is_tied)
        tiny_set_tensor(self, "output.weight", is->type, TINY_VOCABULARY, TINY_WIDTH);
    if (is->has_every_bias)
        tiny_set_tensor(self, "output.bias", HD_F32, 0, TINY_VOCABULARY);
    if (is->has_rope_divisors)
        tiny_set_tensor(self, "rope_freqs.weight", HD_F32, 0, is->rope_size / 2);
    for (size_t layer = 0; layer < TINY_LAYERS; layer++)
        add_layer(self, layer);
    return self;
}

void tiny_free(tiny *self)
{
    g_hash_table_destroy(self->keys);
    g_hash_table_destroy(self->tensors);
    g_free(self);
}

float *tiny_values(const tiny *self, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *name = g_strdup_vprintf(format, values);
    va_end(values);
    tensor *one = g_hash_table_lookup(self->tensors, name);
    return one ? one->values : NULL;
}

static void put_key(void *key, void *value, void *file)
{
    if (g_variant_is_of_type(value, G_VARIANT_TYPE_UINT32))
        gguf_put_u32(file, key, g_variant_get_uint32(value));
    else if (g_variant_is_of_type(value, G_VARIANT_TYPE_DOUBLE))
        gguf_put_f32(file, key, (float)g_variant_get_double(value));
    else if (g_variant_is_of_type(value, G_VARIANT_TYPE_BOOLEAN))
        gguf_put_bool(file, key, g_variant_get_boolean(value));
    else
        gguf_put_string(file, key, g_variant_get_string(value, NULL));
}

static void put_tensor(void *name, void *value, void *file)
{
    const tensor *one = value;
    const size_t shape[] = {one->rows, one->columns};
    gguf_put_tensor(file, name, one->type, one->rows ? 2 : 1, shape + !one->rows, one->bytes);
}

void tiny_save(const tiny *self, const char *path)
{
    gguf_writer *file = gguf_writer_new();
    g_hash_table_foreach(self->keys, put_key, file);
    gguf_put_byte_tokenizer(file, TINY_VOCABULARY);
    g_hash_table_foreach(self->tensors, put_tensor, file);
    if (!gguf_writer_save(file, path))
        g_error("cannot write %s", path);
}
