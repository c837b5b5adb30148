/* A model's weights, as tensors over the mapping of its file. */
#ifndef EXAMPLES_LLM_MODEL_H
#define EXAMPLES_LLM_MODEL_H

#include "layout.h"

#include <heddle/tensor.h>

typedef struct projection {
    hd_tensor weights;
    hd_tensor bias; /* may be absent */
} projection;

typedef struct layer {
    hd_tensor attention_gain, query_gain, key_gain, feed_gain;
    projection query, key, value, merge, gate, up, down;
} layer;

typedef struct model {
    layout sizes;
    size_t vocabulary;
    hd_buffer *bytes; /* the whole file, so that a replay declares one buffer for all weights */
    hd_tensor embedding, output_gain;
    projection output;
    layer *layers;
    float frequencies[HD_MAX_HEAD_SIZE / 2]; /* RoPE's */
    size_t bytes_per_token;                  /* of the weights that decoding reads */
} model;

/* HD_INVALID, with its name, for a tensor that is missing, does not fit or would go unused. The
 * file must outlive the runtime. Call model_free even after a failure. */
HD_MUST_CHECK hd_status model_load(model *self, hd_runtime *runtime, const hd_gguf *file,
                                   const layout *sizes, size_t vocabulary);
void model_free(model *self);

#endif
