#include "model.h"

#include "../common/random.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>

#define FIRST_DEVIATION 0.02

/* A layer's parameters, in their order. */
enum {
    QUERY,
    KEY,
    VALUE,
    MERGE,
    GATE,
    UP,
    DOWN,
    ATTENTION_GAIN,
    FEED_GAIN,
    PER_LAYER
};
#define OUTSIDE_LAYERS 3

static parameter *add(model *self, const char *prefix, const char *stem, size_t rows,
                      size_t columns)
{
    parameter *one = &self->parameters[self->parameter_count++];
    *one = (parameter){.first = self->length, .rows = rows, .columns = columns};
    (void)snprintf(one->name, sizeof one->name, "%s%s.weight", prefix, stem);
    self->length += parameter_length(one);
    return one;
}

static size_t head_size_of(const recipe *sizes)
{
    return sizes->width / sizes->heads;
}

void model_create(model *self, const recipe *sizes)
{
    *self =
        (model){*sizes, .parameters = g_new(parameter, sizes->layers * PER_LAYER + OUTSIDE_LAYERS)};
    size_t width = sizes->width;
    size_t kv_width = sizes->kv_heads * head_size_of(sizes);
    add(self, "", "token_embd", VOCABULARY, width)->starts_stage = true;
    for (size_t i = 0; i < sizes->layers; i++) {
        g_autofree char *prefix = g_strdup_printf("blk.%zu.", i);
        add(self, prefix, "attn_q", width, width)->starts_stage = true;
        add(self, prefix, "attn_k", kv_width, width);
        add(self, prefix, "attn_v", kv_width, width);
        add(self, prefix, "attn_output", width, width);
        add(self, prefix, "ffn_gate", sizes->hidden, width);
        add(self, prefix, "ffn_up", sizes->hidden, width);
        add(self, prefix, "ffn_down", width, sizes->hidden);
        add(self, prefix, "attn_norm", 0, width);
        add(self, prefix, "ffn_norm", 0, width);
    }
    add(self, "", "output", VOCABULARY, width)->starts_stage = true;
    add(self, "", "output_norm", 0, width);
}

void model_free(model *self)
{
    g_free(self->parameters);
}

/* Uniform, so that no library function's rounding can make two machines start apart. */
void model_fill_weights(const model *self, float *weights)
{
    uint64_t state = recipe_stream(&self->sizes, 0);
    double range = FIRST_DEVIATION * sqrt(12);
    for (size_t i = 0; i < self->parameter_count; i++) {
        const parameter *one = &self->parameters[i];
        for (size_t left = parameter_length(one); left; left--)
            *weights++ = one->rows ? (float)(range * (random_fraction(&state) - 0.5)) : 1;
    }
}

void model_fill_frequencies(const model *self, float *frequencies)
{
    size_t pairs = head_size_of(&self->sizes) / 2;
    for (size_t i = 0; i < pairs; i++)
        frequencies[i] = 1 / powf(ROPE_BASE, (float)i / (float)pairs);
}

double model_activation_floats(const model *self, size_t sequences, bool recomputes)
{
    const recipe *sizes = &self->sizes;
    double layer = 8.0 * (double)sizes->width + 3.0 * (double)sizes->hidden;
    double kept = recomputes ? (double)sizes->width : layer;
    double of_token = (double)sizes->layers * kept + (1 + recomputes) * layer + 2 * VOCABULARY;
    return (double)sequences * (double)sizes->context * of_token;
}

typedef struct leaf {
    const pass *in;
    hd_tape *tape;
    const parameter *which;
} leaf;

static hd_tensor view_of(hd_tensor vector, const parameter *one)
{
    hd_tensor part = part_of(vector, one);
    return one->rows ? hd_tensor_reshape(part, HD_SHAPE(one->rows, one->columns)) : part;
}

static hd_status take_gradient(const hd_via *via, hd_tensor gradient, void *context)
{
    const leaf *self = context;
    return self->in->update(self->in->updater, via, self->which,
                            hd_tensor_reshape(gradient, HD_SHAPE(parameter_length(self->which))));
}

/* Each parameter has one use. Made just before it, its gradient is soon taken and gone. */
static hd_variable *use(leaf *self)
{
    hd_tensor value = view_of(self->in->weights, self->which);
    if (self->in->update)
        return hd_parameter_taken(self->tape, value, take_gradient, self);
    return hd_parameter(self->tape, value,
                        (hd_gradient){.to = view_of(self->in->gradients, self->which)});
}

typedef struct layer {
    const pass *in;
    leaf *weights;
} layer;

/* Gives the result of x's last operation, and lets later values have x's memory. */
static hd_variable *last_use(hd_variable *x, hd_variable *result)
{
    hd_variable_release(x);
    return result;
}

/* Gives [sequences, tokens, heads, head size]. */
static hd_variable *project_heads(const layer *self, hd_variable *x, int which, size_t heads)
{
    const pass *in = self->in;
    size_t tokens = in->tokens.shape[0];
    size_t context = in->of->sizes.context;
    size_t head_size = head_size_of(&in->of->sizes);
    x = hd_ad_linear(x, use(&self->weights[which]));
    if (which != VALUE) {
        x = last_use(x, hd_ad_reshape(x, HD_SHAPE(tokens, heads, head_size)));
        x = last_use(x, hd_ad_rope(x, in->frequencies, (hd_positions){.tokens = in->places}, 0));
    }
    return hd_ad_reshape(x, HD_SHAPE(tokens / context, context, heads, head_size));
}

static hd_variable *attend(const layer *self, hd_variable *x)
{
    const recipe *sizes = &self->in->of->sizes;
    x = hd_ad_rms_norm(x, use(&self->weights[ATTENTION_GAIN]), NORM_EPSILON);
    hd_variable *queries = project_heads(self, x, QUERY, sizes->heads);
    hd_variable *keys = project_heads(self, x, KEY, sizes->kv_heads);
    hd_variable *values = project_heads(self, x, VALUE, sizes->kv_heads);
    x = hd_ad_attend(queries, keys, values, 0, HD_CAUSAL);
    x = hd_ad_reshape(x, HD_SHAPE(self->in->tokens.shape[0], sizes->width));
    return hd_ad_linear(x, use(&self->weights[MERGE]));
}

static hd_variable *feed_forward(const layer *self, hd_variable *x)
{
    x = hd_ad_rms_norm(x, use(&self->weights[FEED_GAIN]), NORM_EPSILON);
    hd_variable *gate = hd_ad_linear(x, use(&self->weights[GATE]));
    hd_variable *up = hd_ad_linear(x, use(&self->weights[UP]));
    x = hd_ad_swiglu(gate, up);
    return hd_ad_linear(x, use(&self->weights[DOWN]));
}

static hd_variable *run_layer(hd_variable *x, void *context)
{
    hd_variable *change = attend(context, x);
    x = last_use(change, hd_ad_binary(HD_ADD, x, change));
    change = feed_forward(context, x);
    return last_use(change, hd_ad_binary(HD_ADD, x, change));
}

static hd_variable *find_loss(const pass *in, leaf *leaves, layer *layers)
{
    hd_variable *x = hd_ad_gather(use(leaves++), in->tokens);
    for (size_t i = 0; i < in->of->sizes.layers; i++, leaves += PER_LAYER) {
        layers[i] = (layer){in, leaves};
        x = in->recomputes ? hd_ad_recompute(run_layer, x, &layers[i]) : run_layer(x, &layers[i]);
    }
    x = hd_ad_rms_norm(x, use(&leaves[1]), NORM_EPSILON);
    x = hd_ad_cross_entropy(hd_ad_linear(x, use(&leaves[0])), in->targets);
    return hd_ad_affine(hd_ad_fold(HD_SUM, x, HD_ALL_AXES), in->scale, 0);
}

hd_status model_differentiate(const hd_via *via, hd_tape *tape, const pass *wanted)
{
    const model *self = wanted->of;
    leaf *leaves = g_new0(leaf, self->parameter_count);
    layer *layers = g_new(layer, self->sizes.layers);
    for (size_t i = 0; i < self->parameter_count; i++)
        leaves[i] = (leaf){wanted, tape, &self->parameters[i]};
    hd_variable *loss = find_loss(wanted, leaves, layers);
    hd_status status = hd_tape_status(tape);
    if (status == HD_OK)
        status = hd_convert(via, &(hd_rows_desc){hd_value(loss), wanted->loss});
    if (status == HD_OK)
        status = hd_backward(tape, loss, (hd_tensor){0});
    hd_tape_reset(tape);
    g_free(layers);
    g_free(leaves);
    return status;
}
