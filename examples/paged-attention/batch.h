/* A batch of sequences of different lengths, whose tokens lie on scattered pages of one cache. */
#ifndef PAGED_ATTENTION_BATCH_H
#define PAGED_ATTENTION_BATCH_H

#include "../common/job.h"

typedef struct batch {
    size_t sequences;
    size_t longest;
    size_t heads;
    size_t dim;
    size_t page_tokens;
    size_t *block_tables; /* for each sequence, the cache's page for each of its own */
    array cache;
    array queries;
    array new_tokens; /* the last of each sequence, which is not in the cache yet */
} batch;

/* Takes the five sizes, and makes the rest. */
outcome batch_create(batch *self, job *work);
/* Fills work->expected, with one softmax over each whole sequence. */
outcome batch_attend_serially(const batch *self, job *work);

/* From `longest` down to about half of it. */
static inline size_t batch_length(const batch *self, size_t sequence)
{
    return self->longest - self->longest / 2 * sequence / self->sequences;
}

static inline size_t batch_table_length(const batch *self)
{
    return (self->longest + self->page_tokens - 1) / self->page_tokens;
}

/* Where a token starts in the cache, in floats. */
static inline size_t batch_locate(const batch *self, size_t sequence, size_t token)
{
    size_t page =
        self->block_tables[sequence * batch_table_length(self) + token / self->page_tokens];
    return (page * self->page_tokens + token % self->page_tokens) * 2 * self->dim;
}

#endif
