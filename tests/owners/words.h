/* Small programs on buffers of 32-bit words, for several ranks. */
#ifndef HEDDLE_TESTS_OWNERS_WORDS_H
#define HEDDLE_TESTS_OWNERS_WORDS_H

#include "ranks/job.h"

#include <heddle/owners.h>

/* Sets each word of the first operand to `add`, plus the first word of each further operand. */
typedef struct sum_args {
    int32_t add;
    bool fails;
    unsigned *runs; /* counts them, on the rank that has this copy of the arguments */
} sum_args;

hd_kernel *make_sum(job_rank *self);
#define SUM(kernel_, uses_, ...) \
    .kernel = (kernel_), uses_, HD_ARGS(&(sum_args){.add = __VA_ARGS__})

static inline hd_region word(hd_buffer *buffer, size_t index)
{
    return hd_range(buffer, index * sizeof(int32_t), sizeof(int32_t));
}

/* Zeroed, with a word for each rank, which owns it. */
hd_buffer *make_shared_out(job_rank *self);

/* Brings it to every rank. */
void assert_word(job_rank *self, hd_region region, int32_t expected);
/* Of an acquire to read, which is then released. */
hd_status try_reading(job_rank *self, hd_region region);

#endif
