/* Trials of the standard operators: awkward cases, and a judge that compares a result with the
 * reference within the tolerances of docs/tolerances.md. They need only libc and the reference, so
 * they also run under an emulator. Running out of memory ends the process.
 *
 *     trial *one = trial_new(op, type, index);
 *     ... run the operator on each operand's `memory`, or on a copy that is then put back ...
 *     const char *complaint = trial_judge(one, outcome);
 */
#ifndef HEDDLE_CLI_CHECK_TRIAL_H
#define HEDDLE_CLI_CHECK_TRIAL_H

#include "reference/elements.h"

#include <heddle-plugin/product-operators.h>

#define TRIAL_MOST_OPERANDS 7

typedef struct trial trial;

typedef struct trial_operator {
    const char *name;
    uint32_t types; /* bit 1 << type for each that it takes */
    /* The number of cases for each type. The quick ones are the first, and small. */
    size_t quick, thorough;
    void (*make)(trial *self);
    bool has_one_block;
    bool has_function; /* it takes hd_function_args */
} trial_operator;

/* A NULL name ends them. */
extern const trial_operator trial_operators[];

/* The first type after `type` that the operator takes, or 0. Start with 0. */
uint32_t trial_next_type(const trial_operator *op, uint32_t type);

typedef struct trial_operand {
    const char *name;
    hd_mode mode;
    /* Itself or, if it is written in place, the earlier operand whose memory it shares. */
    struct trial_operand *owner;
    /* The elements lie from `offset` to `end`. Around and between them is a value that spoils a
     * result if it is read, and shows if it is written. */
    unsigned char *memory;
    size_t offset, end, size;

    unsigned char *before, *after; /* the memory, as the reference finds and leaves it */
    matrix given, due;             /* the elements there */
    double *tolerances;            /* for each element that is written; 0 demands the same value */
} trial_operand;

struct trial {
    const trial_operator *op;
    uint32_t type;
    size_t index;
    trial_operand operands[TRIAL_MOST_OPERANDS];
    hd_operand extents[TRIAL_MOST_OPERANDS]; /* pointing into `memory` */
    size_t operand_count;
    _Alignas(16) unsigned char args[64];
    size_t args_size;
    bool has_bad_index;

    bool minds_sign_of_zero;
    /* If not NULL, the last operand is to be near these values, and not the reference's. */
    const matrix *original;
    uint64_t random;
    char description[400];
    char complaint[640];
};

/* The same arguments always give the same case. */
trial *trial_new(const trial_operator *op, uint32_t type, size_t index);
void trial_free(trial *self);
/* Puts `memory` back as it was, for another implementation. */
void trial_reset(trial *self);
/* Block 0 of 1 on `memory`, with no scratch. Its `fail` drops the message. */
hd_call trial_call(const trial *self);

typedef enum trial_outcome {
    TRIAL_SUCCEEDED,
    TRIAL_FAILED,
    TRIAL_CANNOT_FAIL /* it ran in a way that cannot report a bad index */
} trial_outcome;

/* NULL if `memory` is as it should be. Otherwise the case and what is wrong, which the trial owns.
 */
const char *trial_judge(trial *self, trial_outcome outcome);

#endif
