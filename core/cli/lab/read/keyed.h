/* Sorting by 64-bit keys, in linear time. */
#ifndef HEDDLE_CLI_LAB_READ_KEYED_H
#define HEDDLE_CLI_LAB_READ_KEYED_H

#include "list.h"

typedef struct keyed {
    uint64_t key, value;
} keyed;
typedef LIST(keyed) keyed_list;

/* Equal keys keep their order. */
void sort_keyed(keyed *items, size_t count);

/* In sorted items: the first whose key is at least `key`, or `count`. */
static inline size_t search_keyed(const keyed *items, size_t count, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (items[middle].key < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#endif
