/* The text, and the batches that are drawn from it. */
#ifndef EXAMPLES_TRAIN_CORPUS_H
#define EXAMPLES_TRAIN_CORPUS_H

#include "../common/text.h"
#include "recipe.h"

#define DIGEST_LENGTH 64

typedef struct corpus {
    text bytes;
    place source;
    char digest[DIGEST_LENGTH + 1]; /* SHA-256, in hexadecimal */
} corpus;

/* A rank's sequences of each batch. */
typedef struct share {
    size_t first, count;
} share;

extern const char built_in_text[];

/* A NULL path means the built-in text. Release `bytes.data` with free. */
outcome corpus_read(corpus *self, const char *path);
outcome corpus_check_length(const corpus *self, size_t context);

share share_of(size_t batch, size_t rank, size_t ranks);
/* Gives each token of the share, and the one after it. A batch depends on the seed and the step
 * alone, so any rank can draw any part of it. */
void corpus_draw(const corpus *self, const recipe *plan, size_t step, share part, int32_t *tokens,
                 int32_t *targets);

#endif
