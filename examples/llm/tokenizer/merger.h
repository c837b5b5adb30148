/* Joins the neighbours in a text, the best and then the leftmost first, in O(n log n). */
#ifndef EXAMPLES_LLM_MERGER_H
#define EXAMPLES_LLM_MERGER_H

#include "pairs.h"

/* It lies at the index of its first byte, and ends where the next starts. */
typedef struct symbol {
    uint32_t before, end;
    int32_t id; /* NO_TOKEN for a character that the vocabulary lacks */
} symbol;

/* Start with all but `rules` zero, and use it for many texts. */
typedef struct merger {
    const pair_rules *rules;
    const char *text;
    uint32_t size, capacity;
    symbol *symbols;
    struct candidate *heap;
    size_t waiting;
} merger;

/* Starts from bytes, or from characters for SentencePiece. False if memory runs out. */
bool merger_run(merger *self, const char *text, uint32_t size);
void merger_free(merger *self);

#endif
