/* What the steps of a program do to the memory that Heddle hands them. */
#ifndef HEDDLE_TESTS_PROPERTY_KERNELS_H
#define HEDDLE_TESTS_PROPERTY_KERNELS_H

#include "record.h"

/* A task's arguments. The step's padding follows, filled with its index. */
typedef struct job {
    const program *program;
    sighting *seen;
    int index;
} job;

hd_status step_kernel(const hd_call *call);
hd_reducer *make_step_reducer(hd_runtime *runtime, reduction kind, bool deterministic);

/* The two halves of a step, for an acquire. */
uint32_t job_read(const job *self, const hd_operand *operands);
void job_write(const job *self, const hd_operand *operands, uint32_t digest, unsigned block);

void job_require(const job *self, bool holds, const char *complaint);

#endif
