/* A device's allocations, kept for reuse. Everything here is used under the memory lock. */
#ifndef HEDDLE_RUNTIME_POOL_H
#define HEDDLE_RUNTIME_POOL_H

#include "hashtable.h"

#include <glib.h>
#include <heddle/heddle.h>

struct queued;

typedef struct allocation {
    hash_link by_size; /* this and the next while it is spare */
    GList by_age;
    void *handle;
    size_t size; /* padded */
} allocation;

typedef struct pool {
    uint64_t capacity, largest;
    uint64_t in_use, spare;
    hashtable spares_by_size;
    GQueue spares_by_age; /* oldest first */
} pool;

void pool_init(struct queued *owner);
void pool_close(struct queued *owner);

/* What the device needs for this many bytes. It saturates. */
uint64_t pool_padded(const struct queued *owner, size_t size);

/* HD_NO_MEMORY if there is no room, even without the spare ones. */
hd_status pool_take(struct queued *owner, size_t size, allocation **taken);
void pool_give(struct queued *owner, allocation *given);

#endif
