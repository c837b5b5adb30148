#include "forward.h"

#include "../common/access.h"

#include <float.h>
#include <math.h>

/* From row `first` to the pass's last. */
static hd_tensor rows_of(const pass *self, activation which, size_t first)
{
    return hd_tensor_slice(self->activations[which], 0, first, self->rows - first);
}

static hd_positions positions_from(const pass *self, size_t first)
{
    hd_positions at = self->at;
    if (self->cache->pages.buffer)
        at.tokens = rows_of(self, PLACES, first);
    else
        at.position += (uint32_t)first;
    return at;
}

static hd_tensor as_matrix(hd_tensor heads)
{
    return hd_tensor_reshape(heads, HD_SHAPE(heads.shape[0], heads.shape[1] * heads.shape[2]));
}

static hd_status project(const pass *self, const projection *by, hd_linear_desc desc)
{
    desc.weights = by->weights;
    desc.bias = by->bias;
    desc.epsilon = (float)self->weights->sizes.epsilon;
    return hd_linear(&self->via, &desc);
}

static hd_status project_heads(const pass *self, const layer *one, const projection *by,
                               hd_tensor head_gain, hd_tensor heads)
{
    hd_tensor x = rows_of(self, RESIDUAL, 0);
    TRY(project(self, by,
                (hd_linear_desc){.x = x, .gain = one->attention_gain, .y = as_matrix(heads)}));
    if (!head_gain.buffer)
        return HD_OK;
    double epsilon = self->weights->sizes.epsilon;
    return hd_rms_norm(
        &self->via, &(hd_norm_desc){.x = heads, .gain = head_gain, .y = heads, .epsilon = epsilon});
}

/* Leaves the queries in HEADS. */
static hd_status remember(const pass *self, const layer *one, hd_kv_cache cache)
{
    const layout *sizes = &self->weights->sizes;
    hd_tensor both = rows_of(self, HEADS, 0);
    hd_tensor queries = hd_tensor_slice(both, 1, 0, sizes->heads);
    hd_tensor keys = hd_tensor_slice(both, 1, sizes->heads, sizes->kv_heads);
    hd_tensor values = rows_of(self, VALUES, 0);
    TRY(project_heads(self, one, &one->query, one->query_gain, queries));
    TRY(project_heads(self, one, &one->key, one->key_gain, keys));
    TRY(project_heads(self, one, &one->value, (hd_tensor){0}, values));
    hd_positions at = positions_from(self, 0);
    TRY(hd_rope(&self->via, &(hd_rope_desc){both, self->activations[FREQUENCIES], both, at,
                                            sizes->family->turns_halves ? HD_HALVES : 0}));
    return hd_store_kv(&self->via, &(hd_store_kv_desc){keys, values, cache, at});
}

static hd_status attend(const pass *self, const layer *one, hd_kv_cache cache, size_t first)
{
    size_t heads = self->weights->sizes.heads;
    hd_tensor queries = hd_tensor_slice(rows_of(self, HEADS, first), 1, 0, heads);
    hd_tensor attended = rows_of(self, ATTENDED, first);
    TRY(hd_attention(&self->via,
                     &(hd_attention_desc){queries, attended, cache, positions_from(self, first),
                                          .flags = HD_CAUSAL}));
    hd_tensor x = rows_of(self, RESIDUAL, first);
    return project(self, &one->merge,
                   (hd_linear_desc){.x = as_matrix(attended), .y = x, .flags = HD_ACCUMULATE});
}

static hd_status feed_forward(const pass *self, const layer *one, size_t first)
{
    hd_tensor x = rows_of(self, RESIDUAL, first);
    hd_tensor hidden = rows_of(self, HIDDEN, first);
    hd_linear_desc up = {.x = x, .gain = one->feed_gain, .y = hidden};
    if (one->gate.weights.type == one->up.weights.type && !one->gate.bias.buffer)
        up.gate = one->gate.weights;
    TRY(project(self, &one->up, up));
    if (!up.gate.buffer) {
        hd_tensor gates = rows_of(self, GATES, first);
        TRY(project(self, &one->gate,
                    (hd_linear_desc){.x = x, .gain = one->feed_gain, .y = gates}));
        TRY(hd_swiglu(&self->via, &(hd_swiglu_desc){gates, hidden, hidden}));
    }
    return project(self, &one->down, (hd_linear_desc){.x = hidden, .y = x, .flags = HD_ACCUMULATE});
}

static hd_tensor outputs_of(const pass *self, activation which)
{
    return hd_tensor_slice(self->activations[which], 0, self->first_output, self->outputs);
}

/* With the largest logit at zero, no temperature is low enough to overflow. */
static hd_status find_probabilities(const pass *self, hd_tensor logits)
{
    const hd_via *via = &self->via;
    hd_tensor largest = outputs_of(self, LARGEST);
    float sharpness = (float)fmin(1 / self->temperature, FLT_MAX);
    TRY(hd_fold(via, &(hd_fold_desc){HD_MAX, 1, logits, largest}));
    TRY(hd_map(via, &(hd_map_desc){HD_SUBTRACT, logits, largest, .y = logits}));
    TRY(hd_map(via, &(hd_map_desc){HD_AFFINE, logits, .y = logits, .alpha = sharpness}));
    return hd_softmax(via, &(hd_rows_desc){logits, logits});
}

static hd_status conclude(const pass *self)
{
    hd_tensor x = rows_of(self, RESIDUAL, self->rows - self->outputs);
    hd_tensor logits = outputs_of(self, OUTPUTS);
    TRY(project(self, &self->weights->output,
                (hd_linear_desc){.x = x, .gain = self->weights->output_gain, .y = logits}));
    if (self->end == END_IN_CHOICE)
        return hd_fold(&self->via,
                       &(hd_fold_desc){HD_ARGMAX, 1, logits, outputs_of(self, CHOICES)});
    return self->end == END_IN_PROBABILITIES ? find_probabilities(self, logits) : HD_OK;
}

hd_status forward(const pass *self)
{
    const model *weights = self->weights;
    hd_tensor ids = self->ids.buffer ? self->ids : rows_of(self, IDS, 0);
    TRY(hd_gather(&self->via,
                  &(hd_gather_desc){weights->embedding, ids, rows_of(self, RESIDUAL, 0)}));
    for (size_t i = 0; i < weights->sizes.layers; i++) {
        const layer *one = &weights->layers[i];
        hd_kv_cache cache = cache_of_layer(self->cache, i);
        TRY(remember(self, one, cache));
        /* Only the outputs read what the last layer adds. */
        size_t first = i + 1 < weights->sizes.layers ? 0 : self->rows - self->outputs;
        if (first == self->rows)
            return HD_OK;
        TRY(attend(self, one, cache, first));
        TRY(feed_forward(self, one, first));
    }
    return conclude(self);
}
