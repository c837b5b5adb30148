/* What the modes share: the command line's request, the model, and the runtime that it runs on. A
 * function that fails has printed a message. */
#ifndef EXAMPLES_LLM_SESSION_H
#define EXAMPLES_LLM_SESSION_H

#include "../common/options.h"
#include "../common/text.h"
#include "engine.h"
#include "tokenizer/tokenizer.h"

typedef struct request {
    const char *model_path;
    mentions prompts; /* from -p and -f */
    const char *tokenize_path;
    const char *perplexity_path;
    bool bench;
    bool json;

    size_t context; /* 0 for the mode's own */
    size_t batch;
    hd_type cache_type; /* 0 to suit the weights */
    const char *isa;

    size_t new_tokens;
    double temperature;
    size_t seed;
    bool ignore_eos;
    bool special;
    size_t chunks;
    size_t prefill, decode, rounds;
} request;

typedef struct session {
    const request *wanted;
    double began;
    hd_gguf *file;
    tokenizer *words;
    layout sizes;
    size_t context;

    hd_runtime *runtime;
    hd_ops *ops;
    model weights;
    engine runner;
    double load_seconds;
} session;

typedef struct id_list {
    int32_t *items; /* release with free */
    size_t count;
} id_list;

/* Reads the metadata: for --tokenize, only the tokenizer's. Always call session_close. */
outcome session_open(session *self, const request *wanted);
/* Opens the runtime, and makes the engine. The session fills in the plan's batch and cache type. */
outcome session_start(session *self, engine_plan plan);
/* Returns `result`, unless that is FINE and the runtime has a failure left to report. */
outcome session_close(session *self, outcome result);

outcome session_encode(const session *self, place source, const text *input, unsigned flags,
                       id_list *ids);

/* The modes */
outcome generate(session *self);
outcome measure_perplexity(session *self);
outcome measure_speed(session *self);

#endif
