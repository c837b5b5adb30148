/* A step changes a box of one grid, perhaps from a box of the other, by one of many means. */
#ifndef HEDDLE_TESTS_SOAK_STEP_H
#define HEDDLE_TESTS_SOAK_STEP_H

#include "client.h"

typedef enum effect {
    SETS,
    ADDS,
    MIXES,
    FAILS
} effect;

typedef struct step {
    size_t grid, row, column, rows, columns; /* the target */
    size_t source_row, source_column;
    uint64_t number;
    const char *family; /* or NULL for any device */
    bool is_cancelled;

    /* Set as it is submitted. */
    effect effect;
    hd_task last; /* it fails, and so spoils the whole target, if any part of the step does */
} step;

/* Gives the target its number. */
void step_submit_set(client *by, step *self);
void step_submit_any(client *by, step *self, GRand *dice);

/* Lets the step that is suspended go on, if there is one. A client must before it waits. */
void step_signal(client *by);

hd_region box_in(hd_buffer *grid, size_t row, size_t column, size_t rows, size_t columns);

#endif
