/* A device's allocations, kept for reuse. Everything here is used under the memory lock. */
#ifndef HEDDLE_RUNTIME_POOL_H
#define HEDDLE_RUNTIME_POOL_H

#include <glib.h>
#include <heddle/heddle.h>

struct queued;

typedef struct allocation {
    void *handle;
    size_t size; /* padded */
    struct allocation *next_spare;
} allocation;

typedef struct pool {
    uint64_t capacity, largest;
    uint64_t in_use, spare;
    GHashTable *spares; /* by size */
} pool;

void pool_init(struct queued *owner);
void pool_close(struct queued *owner);

/* What the device needs for this many bytes. It saturates. */
uint64_t pool_padded(const struct queued *owner, size_t size);

/* HD_NO_MEMORY if there is no room, even without the spare ones. */
hd_status pool_take(struct queued *owner, size_t size, allocation **taken);
void pool_give(struct queued *owner, allocation *given);

#endif
