/* Pre-tokenizers, which cut a text into words. No token of byte-level BPE spans two. */
#ifndef EXAMPLES_LLM_WORDS_H
#define EXAMPLES_LLM_WORDS_H

#include "tokenizer.h"

typedef struct pretokenizer {
    const char *name;
    /* 0 for GPT-2's pattern; otherwise Llama 3's, with numbers of at most so many digits. */
    unsigned digits;
    bool isolates_digits;   /* before GPT-2's pattern applies */
    bool marks_are_letters; /* such as combining accents */
    bool ignores_merges;    /* for a word that is a token */
    bool wants_bos;         /* unless the file says */
} pretokenizer;

/* NULL, with the error set, for an unknown name. */
const pretokenizer *pretokenizer_find(hd_gguf_string name);

/* The bytes of the first word or character of a text that is not empty. A byte that is not UTF-8
 * counts as one punctuation mark. */
size_t word_size(const pretokenizer *self, const char *text, size_t size);
size_t character_size(const char *text, size_t size);
/* Up to the first space that follows something else. */
size_t spaced_word_size(const char *text, size_t size);

#endif
