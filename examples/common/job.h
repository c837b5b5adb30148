/* The frame of an example that computes arrays of floats. It reads the options, runs each round in
 * a scope of its own, compares every round with a serial computation, and reports. */
#ifndef EXAMPLES_JOB_H
#define EXAMPLES_JOB_H

#include "options.h"

#include <heddle/scope.h>

typedef struct array {
    const float *values; /* for the serial computation, before the first round */
    hd_buffer *buffer;
} array;

typedef struct job {
    hd_runtime *runtime;
    bool unsealed;

    /* Made by job_create_results. The example fills `expected`, one result after another. */
    hd_buffer **results;
    size_t result_count;
    size_t result_length;
    float *expected;

    size_t round;
    hd_scope *scope;
    double factor; /* the results are this multiple of `expected`; 1 unless the example sets it */

    uint64_t random_state;
    struct allocation *allocations;
} job;

/* Each function gets `state`, and has printed a message if it fails. */
typedef struct example {
    const char *summary;
    const setting *settings;
    const setting *counters; /* reported like settings; may be NULL */
    void *state;
    bool has_no_scratch; /* and so no use for --unsealed */
    /* The most that it holds at once, scratch included; asked before anything is allocated. */
    double (*floats_needed)(const void *state);
    /* Makes inputs, kernels and results, and computes what is expected. */
    outcome (*prepare)(void *state, job *work);
    /* Submits one round to work->scope. */
    outcome (*submit)(void *state, job *work);
    /* Called before the runtime closes, even if `prepare` failed; may be NULL. */
    void (*finish)(void *state);
} example;

/* Returns the exit status. */
int job_main(const example *program, int argc, char **argv);

/* Zeroed memory that lasts until the runtime has closed. NULL, with a message, if there is none. */
void *job_allocate(job *self, size_t count, size_t size);
/* From 0 to 2^32 - 1; the same sequence in every run. */
uint32_t job_random(job *self);
/* Wraps `length` random numbers from -1 to 1. */
outcome job_create_input(job *self, const char *name, size_t length, array *input);
outcome job_create_results(job *self, size_t count, size_t length);

/* `engine` counts only on a device that has that kind: "cube" for products, "vector" for the rest.
 */
static inline hd_status job_create_kernel(const job *self, const char *name, const char *engine,
                                          hd_cpu_function function, hd_kernel **kernel)
{
    hd_kernel_desc desc = {.name = name, .cpu = function, .engine = engine};
    return hd_kernel_create(self->runtime, &desc, kernel);
}

/* Call once the last task that uses a scratch buffer is submitted. */
static inline void job_retire_scratch(const job *self, hd_buffer *scratch)
{
    if (self->unsealed)
        hd_buffer_drop(scratch);
}

/* A range, counted in floats. */
static inline hd_region floats_of(hd_buffer *buffer, size_t first, size_t count)
{
    return hd_range(buffer, first * sizeof(float), count * sizeof(float));
}

static inline size_t float_count(const hd_operand *operand)
{
    return operand->width / sizeof(float);
}

#endif
