#include "shortage.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

static atomic_bool is_paused = true, is_lasting, has_struck;
static atomic_uint first_refused, requests, threads;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *blocks;

void shortage_plan(unsigned nth, bool lasts)
{
    first_refused = nth;
    is_lasting = lasts;
    requests = 0;
    has_struck = false;
}

void shortage_pause(bool paused)
{
    is_paused = paused;
}

bool shortage_has_struck(void)
{
    return has_struck;
}

unsigned shortage_outstanding(void)
{
    pthread_mutex_lock(&lock);
    unsigned count = blocks ? g_hash_table_size(blocks) : 0;
    pthread_mutex_unlock(&lock);
    return count + threads;
}

static bool refuses(void)
{
    if (is_paused)
        return false;
    unsigned number = ++requests;
    if (number != first_refused && !(is_lasting && number > first_refused))
        return false;
    has_struck = true;
    errno = ENOMEM;
    return true;
}

static void *note(void *block, bool is_taken)
{
    pthread_mutex_lock(&lock);
    if (!blocks)
        blocks = g_hash_table_new(NULL, NULL);
    if (block && is_taken)
        g_hash_table_add(blocks, block);
    else
        g_hash_table_remove(blocks, block);
    pthread_mutex_unlock(&lock);
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
#define WRAP(result, name, ...)        \
    result __real_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return refuses() ? NULL : note(__real_malloc(size), true);
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return refuses() ? NULL : note(__real_calloc(count, size), true);
}

WRAP(void *, realloc, void *block, size_t size)
{
    return refuses() ? NULL : note(__real_realloc(note(block, false), size), true);
}

WRAP(int, posix_memalign, void **block, size_t alignment, size_t size)
{
    int fault = refuses() ? ENOMEM : __real_posix_memalign(block, alignment, size);
    if (!fault)
        note(*block, true);
    return fault;
}

WRAP(char *, strdup, const char *text)
{
    return refuses() ? NULL : note(__real_strdup(text), true);
}

WRAP(void, free, void *block)
{
    __real_free(note(block, false));
}

WRAP(void *, tsearch, const void *key, void **root, int (*compare)(const void *, const void *))
{
    return refuses() ? NULL : __real_tsearch(key, root, compare);
}

WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    return refuses() ? MAP_FAILED : __real_mmap(address, size, protection, flags, file, offset);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*body)(void *), void *argument)
{
    int fault = refuses() ? EAGAIN : __real_pthread_create(thread, attributes, body, argument);
    threads += !fault;
    return fault;
}

WRAP(int, pthread_join, pthread_t thread, void **result)
{
    threads--;
    return __real_pthread_join(thread, result);
}
/* NOLINTEND(bugprone-reserved-identifier) */
