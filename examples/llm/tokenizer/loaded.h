/* What a tokenizer holds. */
#ifndef EXAMPLES_LLM_LOADED_H
#define EXAMPLES_LLM_LOADED_H

#include "pairs.h"
#include "words.h"

struct tokenizer {
    vocabulary vocabulary;
    pair_rules pairs;
    const pretokenizer *words; /* NULL for SentencePiece */
    int32_t bos, eos;
    bool wants_bos, adds_space;
    bool has_phrases; /* SentencePiece tokens that span two words */
};

#endif
