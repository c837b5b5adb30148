/* Runs a model on the tokens of some sequences: many at once in batches, or one of each as a
 * replayed graph. For one thread. */
#ifndef EXAMPLES_LLM_ENGINE_H
#define EXAMPLES_LLM_ENGINE_H

#include "forward.h"

#include <heddle/graph.h>

#define NOT_FINITE \
    "the model's output is not finite: its weights are damaged, or overflow the cache's type"

/* The next token of a sequence. */
typedef struct token {
    int32_t id;
    uint32_t sequence;
} token;

typedef struct engine_plan {
    const size_t *lengths; /* the most tokens that each sequence is fed */
    size_t sequences;
    size_t batch;   /* the most rows of a pass */
    size_t outputs; /* the most that a call asks for; no more than `batch` */
    hd_type cache_type;
    ending end;
    double temperature;
} engine_plan;

typedef struct engine {
    hd_runtime *runtime;
    pass usual;
    size_t batch;
    kv_cache cache;
    hd_tensor activations[ACTIVATION_COUNT];
    int32_t *ids;
    int32_t (*places)[2];
    hd_graph_cache *graphs;
    size_t latest; /* the output that engine_continue takes next */
} engine;

/* The memory that engine_create would ask for. */
double engine_bytes(const model *weights, const engine_plan *plan);

/* The engine must then stay where it is. Call engine_free even after a failure. */
HD_MUST_CHECK hd_status engine_create(engine *self, hd_runtime *runtime, hd_ops *ops,
                                      const model *weights, const engine_plan *plan);
void engine_free(engine *self);

/* Submits passes over the tokens. The last `outputs` of them get the first rows of OUTPUTS. */
HD_MUST_CHECK hd_status engine_feed(engine *self, const token *tokens, size_t count,
                                    size_t outputs);
/* The same with an output for each token, as one replay. Another count needs a new recording. */
HD_MUST_CHECK hd_status engine_step(engine *self, const token *tokens, size_t count);

/* Waits for a row of OUTPUTS, which the caller releases. */
HD_MUST_CHECK hd_status engine_acquire(engine *self, size_t output, hd_access *access);
/* Waits for an output, and picks a token: the likeliest, or by its probability and `random`, which
 * lies from 0 to below 1. HD_FAILED if the output is not finite. */
HD_MUST_CHECK hd_status engine_choose(engine *self, size_t output, double random, int32_t *id);
/* For one sequence, END_IN_CHOICE and a plan with two outputs. It picks the token after the last
 * one fed. If `goes_on`, it first submits the step that feeds it, so the workers need not wait for
 * the caller. */
HD_MUST_CHECK hd_status engine_continue(engine *self, bool goes_on, int32_t *id);

#endif
