#include "merger.h"

#include "words.h"

#include <stdlib.h>

/* Two neighbours, as they were when it was offered. */
typedef struct candidate {
    float rank;
    uint32_t start, end;
    int32_t joined;
} candidate;

static bool goes_first(candidate one, candidate other)
{
    return one.rank < other.rank || (one.rank == other.rank && one.start < other.start);
}

static void push(merger *self, candidate added)
{
    size_t place = self->waiting++;
    for (; place && goes_first(added, self->heap[(place - 1) / 2]); place = (place - 1) / 2)
        self->heap[place] = self->heap[(place - 1) / 2];
    self->heap[place] = added;
}

static candidate pop(merger *self)
{
    candidate *heap = self->heap;
    candidate best = heap[0];
    candidate last = heap[--self->waiting];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < self->waiting; place = child) {
        child += child + 1 < self->waiting && goes_first(heap[child + 1], heap[child]);
        if (!goes_first(heap[child], last))
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return best;
}

/* The symbol that starts here, with the one before it. */
static void offer(merger *self, uint32_t at)
{
    if (at == 0 || at == self->size)
        return;
    symbol right = self->symbols[at];
    candidate pair = {.start = right.before, .end = right.end};
    hd_gguf_string text = {self->text + pair.start, pair.end - pair.start};
    pair.joined =
        pair_rules_join(self->rules, self->symbols[pair.start].id, right.id, text, &pair.rank);
    if (pair.joined != NO_TOKEN)
        push(self, pair);
}

static void join(merger *self, candidate pair)
{
    symbol *left = &self->symbols[pair.start];
    if (left->end == 0 || left->end >= pair.end || self->symbols[left->end].end != pair.end)
        return;
    self->symbols[left->end].end = 0;
    left->end = pair.end;
    left->id = pair.joined;
    if (pair.end < self->size)
        self->symbols[pair.end].before = pair.start;
    offer(self, pair.start);
    offer(self, pair.end);
}

static bool reserve(merger *self, uint32_t size)
{
    if (size <= self->capacity)
        return true;
    merger_free(self);
    self->symbols = calloc(size, sizeof *self->symbols);
    /* Each join takes one candidate, and offers two at most. */
    self->heap = calloc(size, 2 * sizeof *self->heap);
    self->capacity = self->symbols && self->heap ? size : 0;
    return self->capacity != 0;
}

bool merger_run(merger *self, const char *text, uint32_t size)
{
    if (!reserve(self, size))
        return false;
    self->text = text;
    self->size = size;
    const vocabulary *tokens = self->rules->vocabulary;
    for (uint32_t at = 0, before = 0; at < size; before = at, at = self->symbols[at].end) {
        symbol next = {before, at + 1, tokens->of_byte[(unsigned char)text[at]]};
        if (self->rules->scores) {
            next.end = at + (uint32_t)character_size(text + at, size - at);
            next.id = vocabulary_find_normal(tokens, text + at, next.end - at);
        }
        self->symbols[at] = next;
        offer(self, at);
    }
    while (self->waiting)
        join(self, pop(self));
    return true;
}

void merger_free(merger *self)
{
    free(self->symbols);
    free(self->heap);
}
