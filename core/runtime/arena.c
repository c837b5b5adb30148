#include "arena.h"

#include <glib.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

#define FIRST_CHUNK_SIZE ((size_t)64 << 10)
#define LARGEST_CHUNK_SIZE ((size_t)16 << 20)
#define MOST_SPARE_BYTES ((size_t)32 << 20)

struct arena_chunk {
    arena_chunk *next;
    size_t size, used;
    OWN_LINES unsigned char data[];
};

static arena_chunk *take_spare(chunk_pool *pool, size_t size)
{
    spin_lock(&pool->lock);
    arena_chunk **link = &pool->spare;
    while (*link && (*link)->size < size)
        link = &(*link)->next;
    arena_chunk *found = *link;
    if (found) {
        *link = found->next;
        pool->spare_bytes -= found->size;
        ASAN_UNPOISON_MEMORY_REGION(found->data, found->size);
    }
    spin_unlock(&pool->lock);
    return found;
}

static arena_chunk *add_chunk(arena_chunk **chunks, chunk_pool *pool, size_t least)
{
    arena_chunk *added = take_spare(pool, least);
    if (!added) {
        size_t usual = *chunks ? MIN((*chunks)->size * 2, LARGEST_CHUNK_SIZE) : FIRST_CHUNK_SIZE;
        size_t size = MAX(least, usual);
        if (!(added = allocate_aligned(APART, sizeof *added + size)))
            return NULL;
        added->size = size;
    }
    added->used = 0;
    added->next = *chunks;
    return *chunks = added;
}

unsigned char *arena_carve(arena_chunk **chunks, chunk_pool *pool, size_t size)
{
    size = round_up(size, APART);
    arena_chunk *top = *chunks;
    if ((!top || top->size - top->used < size) && !(top = add_chunk(chunks, pool, size)))
        return NULL;
    top->used += size;
    return top->data + top->used - size;
}

static bool keep_spare(chunk_pool *pool, arena_chunk *released)
{
    spin_lock(&pool->lock);
    bool fits = released->size <= MOST_SPARE_BYTES - pool->spare_bytes;
    if (fits) {
        ASAN_POISON_MEMORY_REGION(released->data, released->size);
        released->next = pool->spare;
        pool->spare = released;
        pool->spare_bytes += released->size;
    }
    spin_unlock(&pool->lock);
    return fits;
}

void arena_release(arena_chunk **chunks, chunk_pool *pool)
{
    while (*chunks) {
        arena_chunk *released = *chunks;
        *chunks = released->next;
        if (!keep_spare(pool, released))
            free(released);
    }
}

void chunk_pool_free(chunk_pool *self)
{
    while (self->spare) {
        arena_chunk *next = self->spare->next;
        free(self->spare);
        self->spare = next;
    }
}
