/* The transformer's forward pass, as operators. */
#ifndef EXAMPLES_LLM_FORWARD_H
#define EXAMPLES_LLM_FORWARD_H

#include "cache.h"
#include "model.h"

/* What every pass reuses. All but the frequencies have a row for each token. */
typedef enum activation {
    FREQUENCIES,
    IDS,
    PLACES, /* the operators' `tokens`; used if there are several sequences */
    RESIDUAL,
    HEADS, /* Q and K side by side, so that one task turns both */
    VALUES,
    ATTENDED,
    HIDDEN,
    GATES, /* used if the gate cannot be fused */
    /* These have a row for each output. */
    OUTPUTS,
    LARGEST,
    CHOICES,
    ACTIVATION_COUNT
} activation;

/* What a pass leaves for each output. */
typedef enum ending {
    END_IN_LOGITS,       /* in OUTPUTS */
    END_IN_CHOICE,       /* the logits, and the index of the largest in CHOICES */
    END_IN_PROBABILITIES /* in OUTPUTS, at the temperature */
} ending;

typedef struct pass {
    hd_via via;
    const model *weights;
    const kv_cache *cache;
    const hd_tensor *activations;
    size_t rows;
    hd_tensor ids;   /* absent for those in IDS */
    hd_positions at; /* without its `tokens` */
    size_t outputs;  /* the last rows; the others only fill the cache */
    size_t first_output;
    ending end;
    double temperature;
} pass;

/* Submits or records it. A bound position needs an output for every row. */
HD_MUST_CHECK hd_status forward(const pass *self);

#endif
