/* Runs one function as several ranks: on a thread each, over the double "threads"; or, if the
 * variable JOB_TRANSPORT names a transport, as this process's part of a launched job. A failed
 * assertion ends the process. */
#ifndef HEDDLE_TESTS_RANKS_JOB_H
#define HEDDLE_TESTS_RANKS_JOB_H

#include "support/harness.h"

#include <heddle/ranks.h>

typedef struct job_rank {
    hd_runtime *runtime; /* closed afterwards, which must succeed, unless this is set to NULL */
    uint32_t rank, count;
    uint32_t next, previous; /* around the ring */
    const struct job *job;
    hd_config *config; /* until it is open */
} job_rank;

typedef struct job {
    const char *name;
    void (*body)(job_rank *self);
    uint32_t count;            /* 1 has no transport; a launched job has what it was given */
    const char *configuration; /* or NULL, for one worker */
    /* Or NULL. Otherwise, words for hd_config_override, which the caller frees with g_free. */
    char *(*overrides)(uint32_t rank);
    /* With this, hd_open must fail with a message that contains it, and there is no body. */
    const char *open_error;
} job;

void job_run(const job *self);

/* JOB(body, count, .configuration = ...) is a cmocka test. */
void job_test(void **state);
#define JOB(body, ...)                                          \
    {                                                           \
#body " on " #__VA_ARGS__, job_test, NULL, NULL, &(job) \
        {                                                       \
#body, body, .count = __VA_ARGS__                   \
        }                                                       \
    }

/* For JOB: one task at a time, in an order that differs by rank. */
#define JOB_RANDOM_ORDER                                                         \
    .configuration = "scheduler = { plugin = \"debug\"; order = \"random\"; }; " \
                     "devices = { plugin = \"cpu\"; workers = 1; };",            \
    .overrides = job_seed_by_rank
char *job_seed_by_rank(uint32_t rank);

/* exchange(self, HD_SEND, ...) must be accepted, and gives the handle. */
#define exchange(self, ...) \
    exchange_at((self)->runtime, &(hd_exchange_desc){.kind = __VA_ARGS__}, __FILE__, __LINE__)
#define try_exchange(self, ...) \
    hd_exchange((self)->runtime, &(hd_exchange_desc){.kind = __VA_ARGS__}, NULL)
hd_task exchange_at(hd_runtime *runtime, const hd_exchange_desc *desc, const char *file, int line);

/* A buffer of `count` 32-bit words, of which the ith is first + i; and a check of a range. */
hd_buffer *make_counting(hd_runtime *runtime, size_t count, int32_t first);
void assert_counting(hd_runtime *runtime, hd_region range, int32_t first, int32_t step);

#endif
