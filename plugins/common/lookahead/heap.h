/* A pairing heap of entries, which needs no memory of its own. A heap is its first entry, or NULL.
 */
#ifndef HEDDLE_LOOKAHEAD_HEAP_H
#define HEDDLE_LOOKAHEAD_HEAP_H

#include "agenda.h"

static inline bool goes_before(const entry *a, const entry *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->urgency != b->urgency ? a->urgency > b->urgency : a->place < b->place;
}

static inline entry *heap_join(entry *a, entry *b)
{
    if (!a || !b)
        return a ? a : b;
    entry *first = goes_before(a, b) ? a : b;
    entry *second = first == a ? b : a;
    second->sibling = first->child;
    first->child = second;
    return first;
}

static inline void heap_push(entry **heap, entry *added)
{
    added->child = NULL;
    *heap = heap_join(*heap, added);
}

static inline entry *heap_pop(entry **heap)
{
    entry *first = *heap;
    entry *pairs = NULL;
    for (entry *one = first->child, *rest; one; one = rest) {
        entry *other = one->sibling;
        rest = other ? other->sibling : NULL;
        entry *pair = heap_join(one, other);
        pair->sibling = pairs;
        pairs = pair;
    }
    *heap = NULL;
    for (entry *rest; pairs; pairs = rest) {
        rest = pairs->sibling;
        *heap = heap_join(*heap, pairs);
    }
    return first;
}

/* Empties it onto a list that is joined by `sibling`, in no order, so that urgencies may change. */
static inline void heap_spill(entry **heap, entry **list)
{
    entry *unseen = *heap;
    if (unseen)
        unseen->sibling = NULL;
    *heap = NULL;
    while (unseen) {
        entry *one = unseen;
        entry *child = one->child;
        if (child) {
            one->child = child->sibling;
            child->sibling = one;
            unseen = child;
        } else {
            unseen = one->sibling;
            one->sibling = *list;
            *list = one;
        }
    }
}

#endif
