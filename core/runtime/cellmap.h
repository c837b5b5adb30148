/* A buffer seen as rows of `pitch` bytes, cut into disjoint rectangles that each have one history.
 *
 * A hash table on the first byte finds a known tile at once. A treap in the same order, with a
 * bounding rectangle on each subtree, finds whatever overlaps a new one. */
#ifndef HEDDLE_RUNTIME_CELLMAP_H
#define HEDDLE_RUNTIME_CELLMAP_H

#include "history.h"

/* Half-open. */
typedef struct rect {
    size_t x0, x1, y0, y1;
} rect;

typedef struct cell cell;
struct cell {
    size_t offset, width, rows; /* as a simplified box */
    cell *next_in_bucket;
    history history;
    rect area, bounds;
    cell *left, *right;
};

typedef ARRAY(cell *) cell_list;

typedef struct cellmap {
    size_t pitch;
    cell **buckets;
    unsigned bucket_shift;
    size_t count;
    cell *root;
} cellmap;

static inline uint64_t cell_hash(size_t offset)
{
    uint64_t mixed = offset * UINT64_C(0x9E3779B97F4A7C15);
    return (mixed ^ (mixed >> 32)) * UINT64_C(0xD6E8FEB86659FD93);
}

static inline cell *cellmap_starting_at(const cellmap *self, size_t offset)
{
    cell *found = self->buckets[cell_hash(offset) >> self->bucket_shift];
    while (found && found->offset != offset)
        found = found->next_in_bucket;
    return found;
}

static inline cell *cell_of(history *inner)
{
    return (cell *)((char *)inner - offsetof(cell, history));
}

/* Empty, or NULL. Functions that return bool fail only for want of memory, and leave the map whole.
 */
cellmap *cellmap_create(size_t pitch);
void cellmap_free(cellmap *self);

/* Covers an area that has no cell yet with a copy of `initial`. */
bool cellmap_add(cellmap *self, rect area, history *initial);

/* Appends the cells that make up exactly `area`, cutting those that stick out of it. */
bool cellmap_carve(cellmap *self, rect area, cell_list *cells);

/* Makes one cell of an area that was carved and has one history. */
void cellmap_unite(cellmap *self, rect area);

/* Joins neighbours that have the same history. */
void cellmap_compact(cellmap *self);

/* Cells in the order of their offsets: the first that starts at `offset` or later, or NULL. */
cell *cellmap_from(const cellmap *self, size_t offset);

box cell_box(const cellmap *self, const cell *one);

#endif
