/* What a plan expects of each datum. */
#ifndef HEDDLE_HEFT_WHEREABOUTS_H
#define HEDDLE_HEFT_WHEREABOUTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct expectation {
    uint64_t datum;
    uint64_t holders; /* 0 until the plan has met it */
    /* While ranking, the greatest rank of a later reader with its transfer. Then, once there are
     * holders, when it is written. */
    uint64_t time;
} expectation;

/* All zero is empty. */
typedef struct whereabouts {
    expectation *slots;
    size_t capacity, count;
    expectation spare;
} whereabouts;

void whereabouts_clear(whereabouts *self);
void whereabouts_free(whereabouts *self);
void whereabouts_prefetch(const whereabouts *self, uint64_t datum);
/* Adds it if it is new. Valid until the next call. If memory is short, it is forgotten by then. */
expectation *whereabouts_of(whereabouts *self, uint64_t datum);

#endif
