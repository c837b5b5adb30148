/* A scope's memory: pieces are cut from chunks, which all go back at once. The runtime keeps some
 * chunks for the next scope, since fresh pages cost more than the tasks that first touch them. */
#ifndef HEDDLE_RUNTIME_ARENA_H
#define HEDDLE_RUNTIME_ARENA_H

#include "support.h"

typedef struct arena_chunk arena_chunk;

typedef struct chunk_pool {
    spinlock lock;
    arena_chunk *spare;
    size_t spare_bytes;
} chunk_pool;

/* An arena is a list of chunks, empty at first. NULL if memory is short. */
unsigned char *arena_carve(arena_chunk **chunks, chunk_pool *pool, size_t size);
void arena_release(arena_chunk **chunks, chunk_pool *pool);
void chunk_pool_free(chunk_pool *self);

#endif
