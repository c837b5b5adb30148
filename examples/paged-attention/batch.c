#include "batch.h"

#include <math.h>

outcome batch_create(batch *self, job *work)
{
    size_t pages = self->sequences * batch_table_length(self);
    self->block_tables = job_allocate(work, pages, sizeof(size_t));
    if (!self->block_tables)
        return JOB_FAILED;
    for (size_t page = 0; page < pages; page++) {
        size_t other = job_random(work) % (page + 1);
        self->block_tables[page] = self->block_tables[other];
        self->block_tables[other] = page;
    }
    size_t token = 2 * self->dim;
    if (job_create_input(work, "cache", pages * self->page_tokens * token, &self->cache) ||
        job_create_input(work, "queries", self->sequences * self->heads * self->dim,
                         &self->queries) ||
        job_create_input(work, "new tokens", self->sequences * token, &self->new_tokens))
        return JOB_FAILED;
    return FINE;
}

static const float *key_of(const batch *self, size_t sequence, size_t token)
{
    if (token + 1 == batch_length(self, sequence))
        return self->new_tokens.values + sequence * 2 * self->dim;
    return self->cache.values + batch_locate(self, sequence, token);
}

/* No score exceeds the square root of `dim`, so in double precision none needs shifting. */
static void attend(const batch *self, size_t sequence, const float *query, double *sums,
                   float *output)
{
    double total = 0;
    for (size_t token = 0; token < batch_length(self, sequence); token++) {
        const float *key = key_of(self, sequence, token);
        double score = 0;
        for (size_t i = 0; i < self->dim; i++)
            score += (double)query[i] * key[i];
        double weight = exp(score / sqrt((double)self->dim));
        total += weight;
        for (size_t i = 0; i < self->dim; i++)
            sums[i] = (token ? sums[i] : 0) + weight * key[self->dim + i];
    }
    for (size_t i = 0; i < self->dim; i++)
        output[i] = (float)(sums[i] / total);
}

outcome batch_attend_serially(const batch *self, job *work)
{
    double *sums = job_allocate(work, self->dim, sizeof(double));
    if (!sums)
        return JOB_FAILED;
    for (size_t row = 0; row < self->sequences * self->heads; row++)
        attend(self, row / self->heads, self->queries.values + row * self->dim, sums,
               work->expected + row * self->dim);
    return FINE;
}
