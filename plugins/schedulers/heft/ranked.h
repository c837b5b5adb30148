/* The order in which a plan places tasks. */
#ifndef HEDDLE_HEFT_RANKED_H
#define HEDDLE_HEFT_RANKED_H

#include <stddef.h>
#include <stdint.h>

#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)

typedef struct ranked {
    uint64_t rank;
    struct job *job;
} ranked;

/* A radix sort, by rising rank, that keeps equals in their order. Returns whichever of the two
 * arrays has the result. */
static inline ranked *sort_by_rank(ranked *items, ranked *spare, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= items[i].rank ^ items[0].rank;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t next[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            next[(items[i].rank >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[next[(items[i].rank >> shift) % DIGITS]++] = items[i];
        ranked *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}

#endif
