/* Small files for the tests and the fuzzer. Each function returns a writer that may take more. */
#ifndef HEDDLE_TESTS_GGUF_SAMPLES_H
#define HEDDLE_TESTS_GGUF_SAMPLES_H

#include "support/gguf_writer.h"

/* A value of every coding, and the tensors "norm", f32 [4], and "weights", q8_0 [2, 32]. */
gguf_writer *sample_model(void);

/* Byte-level BPE. Token i < 256 is the byte i; then come these, and one for each merge. */
enum {
    BPE_START = 256, /* <|im_start|>, BOS */
    BPE_END,         /* <|im_end|> */
    BPE_STOP,        /* <stop>, EOS */
    BPE_THINK,       /* <think>, an added token */
    BPE_THINK_TWICE, /* <think><think>, likewise */
    BPE_WHOLE,       /* "whole", which no merge makes */
    BPE_MISSPELT,    /* U+200D, not spelt as bytes */
    BPE_MERGED
};
/* `merges` are pairs of plain texts, ended by NULL. `pre` may be NULL. */
gguf_writer *sample_bpe(const char *pre, const char *const *merges);

/* SentencePiece: <unk>, <s>, </s>, the 256 bytes, and then the pieces, the best first. It
 * does not name BOS or EOS. */
#define PIECE_BYTES 3
#define PIECE_FIRST 259
gguf_writer *sample_sentencepiece(const char *const *pieces);

#define SAMPLE_COUNT 4
GByteArray *sample_file(size_t index);

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
