/* The forward pass of a tiny model as plain loops in double, with none of the example's code. */
#ifndef HEDDLE_TESTS_LLM_PLAIN_H
#define HEDDLE_TESTS_LLM_PLAIN_H

#include "tiny.h"

typedef struct prediction {
    double surprise[TINY_VOCABULARY]; /* minus the logarithm of each token's probability */
} prediction;

/* What follows each token. Release it with g_free. */
prediction *plain_predict(const tiny *model, const int *ids, size_t count);

#endif
