#include "hashtable.h"

#define MOST_IN_ONLY_BUCKET 4

static size_t index_of(const hashtable *self, uint64_t key)
{
    return self->buckets ? (size_t)(key * UINT64_C(0x9E3779B97F4A7C15) >> (64 - self->bits)) : 0;
}

static hash_link *first_in(const hashtable *self, size_t index)
{
    return self->buckets ? self->buckets[index] : self->only;
}

static void link_in(hashtable *self, hash_link *added)
{
    added->link = self->buckets ? &self->buckets[index_of(self, added->key)] : &self->only;
    added->next = *added->link;
    if (added->next)
        added->next->link = &added->next;
    *added->link = added;
}

static void grow(hashtable *self)
{
    unsigned bits = 65 - (unsigned)__builtin_clzll(self->count);
    hashtable larger = {calloc((size_t)1 << bits, sizeof(hash_link *)), NULL, self->count, bits};
    if (!larger.buckets)
        return;
    for (hash_link *one = hashtable_after(self, NULL), *next; one; one = next) {
        next = hashtable_after(self, one);
        link_in(&larger, one);
    }
    free((void *)self->buckets);
    *self = larger;
}

void hashtable_add(hashtable *self, hash_link *added, uint64_t key)
{
    if (self->count >= (self->buckets ? (size_t)1 << self->bits : MOST_IN_ONLY_BUCKET))
        grow(self);
    added->key = key;
    link_in(self, added);
    self->count++;
}

void hashtable_remove(hashtable *self, hash_link *removed)
{
    *removed->link = removed->next;
    if (removed->next)
        removed->next->link = removed->link;
    self->count--;
}

void hashtable_clear(hashtable *self)
{
    free((void *)self->buckets);
    *self = (hashtable){0};
}

void hashtable_free_all(hashtable *self, void (*release)(void *member))
{
    for (hash_link *one = hashtable_after(self, NULL), *next; one; one = next) {
        next = hashtable_after(self, one);
        release(one);
    }
    hashtable_clear(self);
}

static hash_link *first_with(hash_link *chain, uint64_t key)
{
    while (chain && chain->key != key)
        chain = chain->next;
    return chain;
}

void *hashtable_find(const hashtable *self, uint64_t key)
{
    return first_with(first_in(self, index_of(self, key)), key);
}

void *hashtable_find_another(const hash_link *found)
{
    return first_with(found->next, found->key);
}

void *hashtable_after(const hashtable *self, const hash_link *member)
{
    hash_link *found = member ? member->next : NULL;
    size_t index = member ? index_of(self, member->key) + 1 : 0;
    while (!found && index < (size_t)1 << self->bits)
        found = first_in(self, index++);
    return found;
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001B3);
    return hash;
}
