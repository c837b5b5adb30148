/* A priority queue, least first. */
#ifndef HEDDLE_CLI_LAB_SIM_HEAP_H
#define HEDDLE_CLI_LAB_SIM_HEAP_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct heap_entry {
    uint64_t key;
    uint32_t rank; /* among equal keys */
    uint32_t subject;
} heap_entry;

typedef struct heap {
    heap_entry *entries;
    size_t count, capacity;
} heap;

/* Without branches, which could not be predicted. */
static inline bool goes_before(const heap_entry *a, const heap_entry *b)
{
    return (a->key < b->key) | ((a->key == b->key) & (a->rank < b->rank));
}

static inline void heap_sift_up(heap *self, size_t place, heap_entry entry)
{
    for (; place && goes_before(&entry, &self->entries[(place - 1) / 2]); place = (place - 1) / 2)
        self->entries[place] = self->entries[(place - 1) / 2];
    self->entries[place] = entry;
}

static inline void heap_push(heap *self, heap_entry entry)
{
    if (self->count == self->capacity) {
        self->capacity = 2 * self->capacity + 16;
        self->entries = g_renew(heap_entry, self->entries, self->capacity);
    }
    heap_sift_up(self, self->count++, entry);
}

static inline heap_entry heap_pop(heap *self)
{
    heap_entry *entries = self->entries;
    heap_entry first = entries[0];
    size_t count = --self->count;
    size_t place = 0;
    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += goes_before(&entries[child + 1], &entries[child]) & (child + 1 < count);
        entries[place] = entries[child];
    }
    heap_sift_up(self, place, entries[count]);
    return first;
}

#endif
