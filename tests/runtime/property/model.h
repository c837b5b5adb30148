/* The contract as a serial interpreter. Where the contract allows a choice (a try, a cancellation
 * that races, a failure among commuting tasks) it checks that the record's is allowed, and follows
 * it. */
#ifndef HEDDLE_TESTS_MODEL_H
#define HEDDLE_TESTS_MODEL_H

#include "record.h"

typedef enum fate {
    FATE_NONE,
    FATE_REFUSED,
    FATE_HAZARD,
    FATE_BUSY,
    FATE_STALLED,
    FATE_RESUMED,
    FATE_RELEASED_EARLY,
    FATE_REPLAYED,
    FATE_RAN,
    FATE_FAILED,
    FATE_CANCELLED,
    FATE_SKIPPED,
    FATE_SKIPPED_BY_PEER,
    FATE_GATED_OFF,
    FATE_ELIDED,
    FATES
} fate;

typedef enum setting {
    IN_PROGRAM,
    IN_KERNEL,
    IN_GRAPH,
    SETTINGS
} setting;

typedef struct tally {
    size_t of[FATES][SETTINGS];
    size_t queued[FATES]; /* those that ran on a queued device */
} tally;

/* The first thing in the record that the contract rules out, for g_free; NULL if there is none.
 * Adds the fates of the steps to `counts`. */
char *model_judge(const program *plan, const record *seen, tally *counts);

#endif
