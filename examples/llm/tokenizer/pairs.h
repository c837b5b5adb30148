/* Which neighbours join into one token, and which do so first. */
#ifndef EXAMPLES_LLM_PAIRS_H
#define EXAMPLES_LLM_PAIRS_H

#include "vocabulary.h"

typedef struct pair_rule {
    int32_t left, right, joined;
} pair_rule;

/* Byte-level BPE lists its merges by rank. SentencePiece joins any two that spell a token, by that
 * token's score. */
typedef struct pair_rules {
    const vocabulary *vocabulary;
    float *scores;
    pair_rule *merges;
    int32_t *slots; /* a hash table of ranks */
    size_t slot_mask;
} pair_rules;

/* Free them even if this fails. */
HD_MUST_CHECK hd_status pair_rules_load(pair_rules *self, const vocabulary *tokens,
                                        const hd_gguf *file, bool is_byte_level);
void pair_rules_free(pair_rules *self);

/* The token for two neighbours that together spell `text`, or NO_TOKEN. The lowest rank is first.
 */
int32_t pair_rules_join(const pair_rules *self, int32_t left, int32_t right, hd_gguf_string text,
                        float *rank);

#endif
