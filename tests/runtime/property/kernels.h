/* What the steps of a program do to the memory that Heddle hands them. */
#ifndef HEDDLE_TESTS_PROPERTY_KERNELS_H
#define HEDDLE_TESTS_PROPERTY_KERNELS_H

#include "record.h"

typedef struct job {
    const program *program;
    const step *plan;
    sighting *seen;
} job;

hd_reducer *make_step_reducer(hd_runtime *runtime, reduction kind, bool deterministic);

void job_check_call(const job *self, const hd_call *call);
bool is_filled(const void *memory, size_t size, uint8_t value);

/* The two halves of a step. */
uint32_t job_read(const job *self, const hd_operand *operands);
void job_write(const job *self, const hd_operand *operands, uint32_t digest, unsigned block);

void job_require(const job *self, bool holds, const char *complaint);

#endif
