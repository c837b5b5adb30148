/* The model's buffers: a value and a state for every byte, changed by one step at a time. */
#ifndef HEDDLE_TESTS_MEMORY_H
#define HEDDLE_TESTS_MEMORY_H

#include "record.h"

#define SOUND ((result){HD_OK, NO_STEP})

typedef struct model_byte {
    uint8_t value;
    bool written;
    int promised_by; /* the latest step whose check found that it would write here */
    result spoiled;
    /* The run of commute tasks that is open here, or NO_STEP. Its failures count once it ends,
     * since its members may go in any order. */
    int run;
    result run_failure;
} model_byte;

typedef struct memory {
    const program *program;
    model_byte **bytes; /* by buffer */
    int runs;
} memory;

static inline bool is_failure(result one)
{
    return one.status != HD_OK && one.status != HD_ELIDED;
}

/* A failure outranks an elision; otherwise the earlier step wins. */
result earliest(result a, result b);

void memory_init(memory *self, const program *plan);
void memory_clear(memory *self);

void memory_create(memory *self, int buffer);
/* The cause that unwrapping it gives. */
result memory_end(memory *self, int buffer);

/* Whether its regions are valid, and all that it reads has been declared written. */
bool memory_accepts(memory *self, const step *plan);

/* A task's part in a run of commute tasks. */
typedef struct membership {
    int run;     /* NO_STEP if the use is in none */
    result left; /* the failure that it leaves there */
} membership;

/* Ends the runs in its way, and gives its part in those of its commute uses. */
void memory_enter(memory *self, const step *plan, membership parts[MAX_USES]);
/* The earliest cause among the bytes that it reads, or among those of one use. */
result memory_inputs(const memory *self, const step *plan);
result memory_cause_in(const memory *self, const use_plan *use);
bool memory_gate_is_open(const memory *self, const step *plan);

/* Changes the values of what it writes in place, and returns its digest. */
uint32_t memory_run(memory *self, const step *plan);
void memory_heal(memory *self, const step *plan);
/* `spared` has a bit for each use to leave alone. */
void memory_spoil(memory *self, const step *plan, result failure, uint32_t spared);
void memory_elide(memory *self, const step *plan, result elision);
/* Last of all for each reduce use, with the step's failure if it has one. Returns the fold's. */
result memory_fold(memory *self, const step *plan, int use, result failure, bool ran,
                   uint32_t digest);
/* For a replay that never starts. */
void memory_spoil_replay(memory *self, const step *replay, result failure);

/* A task's children have runs of their own, so its runs are set aside between these two. */
typedef struct descent {
    result run_failures[MAX_USES];
} descent;
descent memory_descend(memory *self, const step *plan, const membership parts[MAX_USES]);
void memory_ascend(memory *self, const step *plan, membership parts[MAX_USES], const descent *from);

#endif
