/* A Llama whose tokens are bytes: its parameters, and its loss. */
#ifndef EXAMPLES_TRAIN_MODEL_H
#define EXAMPLES_TRAIN_MODEL_H

#include "recipe.h"

#include <heddle/autodiff.h>
#include <heddle/gguf.h>

#define VOCABULARY 256
#define NORM_EPSILON 1e-5
#define ROPE_BASE 10000

/* The parameters lie end to end in one vector of floats. */
typedef struct parameter {
    char name[32]; /* in a GGUF file */
    size_t first;
    size_t rows; /* 0 for a gain */
    size_t columns;
    bool starts_stage; /* the stages are the embedding, each layer, and the output */
} parameter;

static inline size_t parameter_length(const parameter *self)
{
    return self->rows ? self->rows * self->columns : self->columns;
}

static inline hd_tensor part_of(hd_tensor vector, const parameter *which)
{
    return hd_tensor_slice(vector, 0, which->first, parameter_length(which));
}

typedef struct model {
    recipe sizes;
    parameter *parameters;
    size_t parameter_count;
    size_t length;
} model;

void model_create(model *self, const recipe *sizes);
void model_free(model *self);

void model_fill_weights(const model *self, float *weights);
/* For each pair of a head's values. */
void model_fill_frequencies(const model *self, float *frequencies);
/* About the most that a step's activations and their gradients hold at once. */
double model_activation_floats(const model *self, size_t sequences, bool recomputes);

typedef struct pass {
    const model *of;
    hd_tensor weights, gradients;
    hd_tensor tokens, targets;
    hd_tensor frequencies;
    hd_tensor places; /* each token's sequence and position */
    hd_tensor loss;   /* gets the sum of the tokens' losses, times `scale` */
    float scale;
    bool recomputes;
    /* If set, it gets each gradient as a vector within the backward pass, in place of `gradients`.
     */
    hd_status (*update)(const void *updater, const hd_via *via, const parameter *which,
                        hd_tensor gradient);
    const void *updater;
} pass;

/* Submits or records the loss and its gradient, and resets the tape. */
HD_MUST_CHECK hd_status model_differentiate(const hd_via *via, hd_tape *tape, const pass *wanted);

#endif
