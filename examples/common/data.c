/* A job's memory: its inputs and its results. */
#include "data.h"

#include <math.h>
#include <stdlib.h>

#define CACHE_LINE 64
/* Rounding in single precision stays far below this share of the largest value. */
#define TOLERANCE 1e-4

typedef struct allocation {
    struct allocation *next;
    char bytes[];
} allocation;

void *job_allocate(job *self, size_t count, size_t size)
{
    size_t header = sizeof(allocation) + CACHE_LINE;
    allocation *block =
        count <= (SIZE_MAX - header) / size ? calloc(1, header + count * size) : NULL;
    if (!block) {
        complain((place){0}, "cannot allocate %.0f bytes", (double)count * (double)size);
        return NULL;
    }
    block->next = self->allocations;
    self->allocations = block;
    return block->bytes + -(uintptr_t)block->bytes % CACHE_LINE;
}

void data_free(job *self)
{
    while (self->allocations) {
        allocation *block = self->allocations;
        self->allocations = block->next;
        free(block);
    }
}

uint32_t job_random(job *self)
{
    self->random_state = self->random_state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(self->random_state >> 32);
}

static outcome wrap(const job *self, const char *name, float *values, size_t length,
                    hd_buffer **buffer)
{
    hd_buffer_desc desc = {.size = length * sizeof(float), .memory = values, .name = name};
    return outcome_of(hd_buffer_create(self->runtime, &desc, buffer));
}

outcome job_create_input(job *self, const char *name, size_t length, array *input)
{
    float *values = job_allocate(self, length, sizeof(float));
    if (!values)
        return JOB_FAILED;
    for (size_t i = 0; i < length; i++)
        values[i] = (float)job_random(self) * 0x1p-31F - 1;
    input->values = values;
    return wrap(self, name, values, length, &input->buffer);
}

outcome job_create_results(job *self, size_t count, size_t length)
{
    self->result_count = count;
    self->result_length = length;
    self->results = job_allocate(self, count, sizeof(hd_buffer *));
    self->expected = job_allocate(self, count * length, sizeof(float));
    float *values = job_allocate(self, count * length, sizeof(float));
    outcome result = self->results && self->expected && values ? FINE : JOB_FAILED;
    for (size_t i = 0; i < count && result == FINE; i++)
        result = wrap(self, "result", values + i * length, length, &self->results[i]);
    return result;
}

static double largest_expected(const job *self)
{
    double largest = 0;
    for (size_t i = 0; i < self->result_count * self->result_length; i++) {
        double size = fabs(self->factor * self->expected[i]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

static outcome compare(const job *self, size_t index, const float *values, double allowed)
{
    for (size_t i = 0; i < self->result_length; i++) {
        double expected = self->factor * self->expected[index * self->result_length + i];
        if (!(fabs(values[i] - expected) <= allowed))
            return job_failed("round %zu is wrong: value %zu of result %zu is %g, but the serial "
                              "computation gives %g",
                              self->round, i, index, values[i], expected);
    }
    return FINE;
}

outcome data_check_results(const job *self)
{
    double allowed = TOLERANCE * largest_expected(self);
    outcome result = FINE;
    for (size_t i = 0; i < self->result_count && result == FINE; i++) {
        hd_access access;
        if (hd_acquire(self->runtime, hd_read(self->results[i]), NULL, &access) != HD_OK)
            return runtime_failed();
        result = compare(self, i, access.operand.data, allowed);
        hd_release(self->runtime, &access);
    }
    return result;
}

outcome data_erase_results(const job *self)
{
    for (size_t i = 0; i < self->result_count; i++) {
        hd_access access;
        if (hd_acquire(self->runtime, hd_write(self->results[i]), NULL, &access) != HD_OK)
            return runtime_failed();
        float *values = access.operand.data;
        for (size_t k = 0; k < self->result_length; k++)
            values[k] = NAN;
        hd_release(self->runtime, &access);
    }
    return FINE;
}
