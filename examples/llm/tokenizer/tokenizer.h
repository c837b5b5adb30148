/* The tokenizer that a GGUF file describes: byte-level BPE or SentencePiece.
 *
 * Any thread may use a loaded one. Failures leave their words in hd_last_error(). */
#ifndef EXAMPLES_LLM_TOKENIZER_H
#define EXAMPLES_LLM_TOKENIZER_H

#include <heddle/gguf.h>

#define NO_TOKEN (-1)

typedef struct tokenizer tokenizer;

/* It keeps nothing of the file. HD_INVALID for a kind that it does not know, or a damaged one. */
HD_MUST_CHECK hd_status tokenizer_load(const hd_gguf *file, tokenizer **loaded);
/* NULL is ignored. */
void tokenizer_free(tokenizer *self);

/* Ids run from 0 to one less than this. */
size_t tokenizer_size(const tokenizer *self);
/* NO_TOKEN if the file names none. */
int32_t tokenizer_bos(const tokenizer *self);
int32_t tokenizer_eos(const tokenizer *self);
/* Whether the model expects a text to start with BOS. */
bool tokenizer_wants_bos(const tokenizer *self);
/* EOS, or the end of a turn, such as <|im_end|>. */
bool tokenizer_ends_generation(const tokenizer *self, int32_t id);

enum {
    ENCODE_BOS = 1,     /* start with BOS, if the model expects it and the text does not */
    ENCODE_SPECIALS = 2 /* "<|im_start|>" and the like stand for their tokens */
};

/* The text may be any bytes. The caller frees `*ids`, which may be NULL if `*count` is 0.
 * HD_INVALID if it has a byte that the vocabulary cannot spell. */
HD_MUST_CHECK hd_status tokenizer_encode(const tokenizer *self, const char *text, size_t size,
                                         unsigned flags, int32_t **ids, size_t *count);

enum {
    DECODE_FIRST = 1,   /* it starts a text, so drop the space that encoding put there */
    DECODE_SPECIALS = 2 /* spell control tokens, which otherwise have no bytes */
};

/* A token's bytes, which are the tokenizer's and may be part of a character. None for an id
 * outside the vocabulary. */
hd_gguf_string tokenizer_decode(const tokenizer *self, int32_t id, unsigned flags);

#endif
