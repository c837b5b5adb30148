/* The model's buffers: a value and a state for every byte, changed by one step at a time. */
#ifndef HEDDLE_TESTS_MEMORY_H
#define HEDDLE_TESTS_MEMORY_H

#include "record.h"

#define SOUND ((result){HD_OK, NO_STEP})

typedef struct model_byte {
    uint8_t value;
    bool written;
    result spoiled;
    /* The run of commute tasks that is open here, or NO_STEP. Its failures count once it ends,
     * since its members may go in any order. */
    int run;
    result run_failure;
} model_byte;

typedef struct memory {
    const program *program;
    model_byte bytes[MAX_BUFFERS][MAX_BUFFER_SIZE];
    int runs;
} memory;

static inline bool is_failure(result one)
{
    return one.status != HD_OK && one.status != HD_ELIDED;
}

/* A failure outranks an elision; otherwise the earlier step wins. */
result earliest(result a, result b);

void memory_create(memory *self, int buffer);
/* The cause that unwrapping it gives. */
result memory_end(memory *self, int buffer);

/* Whether its regions are valid, and all that it reads has been declared written. */
bool memory_accepts(const memory *self, const step *plan);
/* Ends the runs in its way, and gives the run of each commute use; NO_STEP for other uses. */
void memory_enter(memory *self, const step *plan, int runs[MAX_USES]);
/* The earliest cause among the bytes that it reads. */
result memory_inputs(const memory *self, const step *plan);
bool memory_gate_is_open(const memory *self, const step *plan);

/* One of these three follows. The first returns the step's digest. */
uint32_t memory_run(memory *self, int index);
void memory_spoil(memory *self, const step *plan, result failure);
void memory_elide(memory *self, const step *plan, result elision);
/* Then this, with the step's failure if it has one. Returns the earliest failure of a fold. */
result memory_fold(memory *self, int index, result failure, bool ran, uint32_t digest);

#endif
