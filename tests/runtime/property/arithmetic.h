/* What a step does to one byte. It is all that the kernels and the model have in common. */
#ifndef HEDDLE_TESTS_ARITHMETIC_H
#define HEDDLE_TESTS_ARITHMETIC_H

#include "program.h"

static inline uint8_t wrapped_byte(int buffer, size_t offset)
{
    return (uint8_t)(offset % 3 ? offset * 7 + (size_t)buffer : 0);
}

/* A step's digest starts as its index, and takes in every byte that it reads. */
static inline uint32_t digest_byte(uint32_t digest, uint8_t byte)
{
    return (digest ^ byte) * 16777619U + 1;
}

static inline uint8_t term_for(uint32_t digest, int use, size_t index, unsigned block)
{
    return (uint8_t)(((digest + (uint32_t)use * 977 + index * 31 + block * 7919) * 2654435761U) >>
                     13);
}

/* Commuting steps add, unless their order is fixed: then any other order would show. */
static inline uint8_t updated_byte(const step *self, hd_mode mode, bool in_order, uint8_t old,
                                   uint8_t term)
{
    if (mode == HD_WRITE)
        return self->clears ? 0 : term;
    return (uint8_t)(mode == HD_COMMUTE && !in_order ? old + term : old * 3 + term);
}

static inline uint8_t identity_of(reduction kind)
{
    return kind == REDUCE_PRODUCT;
}

/* Odd factors lose no bits. */
static inline uint8_t accumulated_byte(reduction kind, uint8_t old, uint8_t term)
{
    return (uint8_t)(kind == REDUCE_PRODUCT ? old * (term | 1) : old + term);
}

static inline uint8_t folded_byte(reduction kind, bool deterministic, uint8_t old, uint8_t copy)
{
    return deterministic ? (uint8_t)(old * 3 + copy) : accumulated_byte(kind, old, copy);
}

#endif
