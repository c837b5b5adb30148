/* A hash table whose links lie in its members, so that adding one cannot fail: short of memory, it
 * only gets slower. glib's would abort. */
#ifndef HEDDLE_RUNTIME_HASHTABLE_H
#define HEDDLE_RUNTIME_HASHTABLE_H

#include "support.h"

typedef struct hash_link {
    struct hash_link *next, **link;
    uint64_t key; /* a number, or a hash_bytes; members may share one */
} hash_link;

/* All zero is empty. It may not move while it has members. */
typedef struct hashtable {
    hash_link **buckets; /* NULL while `only` is the only one */
    hash_link *only;
    size_t count;
    unsigned bits;
} hashtable;

void hashtable_add(hashtable *self, hash_link *added, uint64_t key);
void hashtable_remove(hashtable *self, hash_link *removed);
/* Leaves it empty, and does nothing to the members. */
void hashtable_clear(hashtable *self);
/* The same, but each member begins with its link, and is released with this function. */
void hashtable_free_all(hashtable *self, void (*release)(void *member));

/* These three give a member's link, or NULL. */
void *hashtable_find(const hashtable *self, uint64_t key);
void *hashtable_find_another(const hash_link *found);
/* In no order; the first for NULL. A member may be removed once the one after it is known. */
void *hashtable_after(const hashtable *self, const hash_link *member);

/* FNV-1a, in 64 bits. */
uint64_t hash_bytes(const void *bytes, size_t size);

/* The struct whose `field` is at `pointer`, or NULL for NULL. */
#define holder_of(pointer, type, field) ((type *)step_back(pointer, offsetof(type, field)))
static inline void *step_back(void *pointer, size_t bytes)
{
    return pointer ? (char *)pointer - bytes : NULL;
}

#endif
