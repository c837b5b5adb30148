/* Runs the example in a temporary folder, where the model is m.gguf, and judges its answers. */
#ifndef HEDDLE_TESTS_LLM_COMMAND_H
#define HEDDLE_TESTS_LLM_COMMAND_H

#include "plain.h"
#include "support/harness.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* These cross a page of the cache at different steps. */
#define THREE_PROMPTS                                                   \
    "-p 'A heddle lifts one warp thread' -p ? -p 'The shuttle carries " \
    "the weft through the shed, and the reed beats it down.'"

/* For a group of tests. The configuration starts as two workers on `cpu`. */
int enter_folder(void **state);
int leave_folder(void **state);

void write_file(const char *path, const char *format, ...) HD_PRINTF(2, 3);
/* Saves it as m.gguf. */
tiny *install_model(recipe wanted);

/* The arguments are words for the shell. Both of these must succeed; release what they return. */
char *output_of(const char *format, ...) HD_PRINTF(1, 2);
json_t *json_of(const char *format, ...) HD_PRINTF(1, 2);
/* It must print these words as its message, and no result. */
void assert_ends_with(int status, const char *message, const char *arguments);

double number_in(const json_t *object, const char *key);
json_t *sequence_in(const json_t *results, size_t index);
json_t *ids_in(const json_t *results, size_t index);

/* Every generated token is the likeliest by the plain pass, or within `tolerance` of it. */
void assert_greedy(const tiny *model, const json_t *results, double tolerance);
/* Runs --perplexity with these options, which must agree with the plain pass. */
void assert_perplexity(const tiny *model, size_t context, const char *options, double tolerance);

#endif
