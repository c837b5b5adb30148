/* An endless array, at first all zero, of which only the recently used pages are in memory. */
#ifndef HEDDLE_TRACE_PAGED_H
#define HEDDLE_TRACE_PAGED_H

#include "scratch.h"

enum {
    PAGE_BYTES = 8192,
    CACHED_PAGES = 256
};

typedef struct paged {
    scratch file; /* after an error here, items may have gone back to an earlier value */
    uint64_t numbers[CACHED_PAGES];
    bool changed[CACHED_PAGES];
    _Alignas(uint64_t) char pages[CACHED_PAGES][PAGE_BYTES];
} paged;

/* `self` is all zero. */
void paged_init(paged *self);
void paged_free(const paged *self);
void paged_load(paged *self, uint64_t number);

/* Valid until the next call. `item_size` is the same in every call. */
static inline void *paged_item(paged *self, uint64_t index, size_t item_size, bool will_change)
{
    uint64_t number = index / (PAGE_BYTES / item_size);
    size_t place = number % CACHED_PAGES;
    if (self->numbers[place] != number)
        paged_load(self, number);
    self->changed[place] |= will_change;
    return &self->pages[place][index % (PAGE_BYTES / item_size) * item_size];
}

#endif
