#include "whereabouts.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_CAPACITY 64

void whereabouts_free(whereabouts *self)
{
    free(self->slots);
    *self = (whereabouts){0};
}

/* Small plans must not go on paying for one large one. */
void whereabouts_clear(whereabouts *self)
{
    if (self->capacity > LEAST_CAPACITY && self->count < self->capacity / 16)
        whereabouts_free(self);
    else if (self->count)
        memset(self->slots, 0, self->capacity * sizeof *self->slots);
    self->count = 0;
}

static size_t home_of(const whereabouts *self, uint64_t datum)
{
    return (size_t)(datum * UINT64_C(0x9E3779B97F4A7C15) >> (__builtin_clzll(self->capacity) + 1));
}

void whereabouts_prefetch(const whereabouts *self, uint64_t datum)
{
    if (self->capacity)
        __builtin_prefetch(&self->slots[home_of(self, datum)]);
}

static expectation *probe(const whereabouts *self, uint64_t datum)
{
    for (size_t index = home_of(self, datum);; index++) {
        expectation *slot = &self->slots[index & (self->capacity - 1)];
        if (slot->datum == datum || !slot->datum)
            return slot;
    }
}

static bool grow(whereabouts *self)
{
    size_t capacity = self->capacity ? 2 * self->capacity : LEAST_CAPACITY;
    whereabouts larger = {calloc(capacity, sizeof *self->slots), capacity, self->count, {0}};
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < self->capacity; i++) {
        if (self->slots[i].datum)
            *probe(&larger, self->slots[i].datum) = self->slots[i];
    }
    free(self->slots);
    *self = larger;
    return true;
}

expectation *whereabouts_of(whereabouts *self, uint64_t datum)
{
    if (4 * self->count >= 3 * self->capacity && !grow(self)) {
        self->spare = (expectation){0};
        return &self->spare;
    }
    expectation *slot = probe(self, datum);
    self->count += !slot->datum;
    slot->datum = datum;
    return slot;
}
