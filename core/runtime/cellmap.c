#include "cellmap.h"

#include <glib.h>

#define FIRST_BUCKET_BITS 4

static bool overlap(const rect *a, const rect *b)
{
    return a->x0 < b->x1 && b->x0 < a->x1 && a->y0 < b->y1 && b->y0 < a->y1;
}

static void include(rect *bounds, const cell *child)
{
    if (!child)
        return;
    bounds->x0 = MIN(bounds->x0, child->bounds.x0);
    bounds->x1 = MAX(bounds->x1, child->bounds.x1);
    bounds->y0 = MIN(bounds->y0, child->bounds.y0);
    bounds->y1 = MAX(bounds->y1, child->bounds.y1);
}

static cell *rebound(cell *node)
{
    node->bounds = node->area;
    include(&node->bounds, node->left);
    include(&node->bounds, node->right);
    return node;
}

static bool outranks(const cell *a, const cell *b)
{
    return cell_hash(a->offset + 1) > cell_hash(b->offset + 1);
}

static void tree_split(cell *node, size_t offset, cell **before, cell **after)
{
    if (!node) {
        *before = *after = NULL;
    } else if (node->offset < offset) {
        tree_split(node->right, offset, &node->right, after);
        *before = rebound(node);
    } else {
        tree_split(node->left, offset, before, &node->left);
        *after = rebound(node);
    }
}

static cell *tree_join(cell *before, cell *after)
{
    if (!before || !after)
        return before ? before : after;
    if (outranks(before, after)) {
        before->right = tree_join(before->right, after);
        return rebound(before);
    }
    after->left = tree_join(before, after->left);
    return rebound(after);
}

static cell **side_of(cell *node, const cell *target)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a search ends at its target */
    return target->offset < node->offset ? &node->left : &node->right;
}

static cell *tree_insert(cell *node, cell *added)
{
    if (!node || outranks(added, node)) {
        tree_split(node, added->offset, &added->left, &added->right);
        return rebound(added);
    }
    cell **side = side_of(node, added);
    *side = tree_insert(*side, added);
    return rebound(node);
}

static cell *tree_remove(cell *node, const cell *removed)
{
    if (node == removed)
        return tree_join(node->left, node->right);
    cell **side = side_of(node, removed);
    *side = tree_remove(*side, removed);
    return rebound(node);
}

static void tree_refresh(cell *node, const cell *changed)
{
    if (node != changed)
        tree_refresh(*side_of(node, changed), changed);
    rebound(node);
}

static bool tree_collect(cell *node, const rect *area, cell_list *cells)
{
    if (!node || !overlap(&node->bounds, area))
        return true;
    return tree_collect(node->left, area, cells) &&
           (!overlap(&node->area, area) || array_push(cells, node)) &&
           tree_collect(node->right, area, cells);
}

static cell *tree_find_other(cell *node, const rect *area, const cell *except)
{
    if (!node || !overlap(&node->bounds, area))
        return NULL;
    if (node != except && overlap(&node->area, area))
        return node;
    cell *found = tree_find_other(node->left, area, except);
    return found ? found : tree_find_other(node->right, area, except);
}

static void tree_free(cell *node)
{
    if (!node)
        return;
    tree_free(node->left);
    tree_free(node->right);
    history_free(&node->history);
    free(node);
}

static cell **bucket_of(const cellmap *self, const cell *one)
{
    return &self->buckets[cell_hash(one->offset) >> self->bucket_shift];
}

static void hash_insert(cellmap *self, cell *one)
{
    cell **bucket = bucket_of(self, one);
    one->next_in_bucket = *bucket;
    *bucket = one;
}

static void hash_tree(cellmap *self, cell *node)
{
    for (; node; node = node->right) {
        hash_tree(self, node->left);
        hash_insert(self, node);
    }
}

static bool rehash(cellmap *self, unsigned bits)
{
    cell **buckets = calloc((size_t)1 << bits, sizeof(cell *));
    if (!buckets)
        return false;
    free(self->buckets);
    self->buckets = buckets;
    self->bucket_shift = 64 - bits;
    hash_tree(self, self->root);
    return true;
}

box cell_box(const cellmap *self, const cell *one)
{
    const rect *area = &one->area;
    return box_simplified((box){area->y0 * self->pitch + area->x0, area->x1 - area->x0,
                                area->y1 - area->y0, self->pitch, 1, 0});
}

static void set_area(const cellmap *self, cell *one, rect area)
{
    one->area = area;
    box shape = cell_box(self, one);
    one->offset = shape.offset;
    one->width = shape.width;
    one->rows = shape.rows;
}

/* The first corner stays, and with it the cell's place in the tree and the table. */
static void resize(cellmap *self, cell *one, rect area)
{
    set_area(self, one, area);
    tree_refresh(self->root, one);
}

static cell *add_cell(cellmap *self, rect area, history *initial)
{
    unsigned bits = 64 - self->bucket_shift;
    if (self->count * 2 >= (size_t)1 << bits && !rehash(self, bits + 1))
        return NULL;
    cell *added = malloc(sizeof *added);
    if (!added || !history_copy(&added->history, initial)) {
        free(added);
        return NULL;
    }
    set_area(self, added, area);
    hash_insert(self, added);
    self->root = tree_insert(self->root, added);
    self->count++;
    return added;
}

static void remove_cell(cellmap *self, cell *one)
{
    cell **link = bucket_of(self, one);
    while (*link != one)
        link = &(*link)->next_in_bucket;
    *link = one->next_in_bucket;
    self->root = tree_remove(self->root, one);
    self->count--;
    history_free(&one->history);
    free(one);
}

cellmap *cellmap_create(size_t pitch)
{
    cellmap *self = calloc(1, sizeof *self);
    if (!self || !rehash(self, FIRST_BUCKET_BITS)) {
        free(self);
        return NULL;
    }
    self->pitch = pitch;
    return self;
}

void cellmap_free(cellmap *self)
{
    if (!self)
        return;
    tree_free(self->root);
    free(self->buckets);
    free(self);
}

bool cellmap_add(cellmap *self, rect area, history *initial)
{
    return add_cell(self, area, initial) != NULL;
}

/* The cell keeps what lies before `at`. Returns the rest, or NULL. */
static cell *cut(cellmap *self, cell *one, bool between_rows, size_t at)
{
    rect low = one->area;
    rect high = one->area;
    if (between_rows)
        low.y1 = high.y0 = at;
    else
        low.x1 = high.x0 = at;
    cell *rest = add_cell(self, high, &one->history);
    if (rest)
        resize(self, one, low);
    return rest;
}

/* Returns the part inside `area`, or NULL. */
static cell *trim(cellmap *self, cell *one, const rect *area)
{
    if (one->area.y0 < area->y0)
        one = cut(self, one, true, area->y0);
    if (!one || (one->area.y1 > area->y1 && !cut(self, one, true, area->y1)))
        return NULL;
    if (one->area.x0 < area->x0)
        one = cut(self, one, false, area->x0);
    if (!one || (one->area.x1 > area->x1 && !cut(self, one, false, area->x1)))
        return NULL;
    return one;
}

bool cellmap_carve(cellmap *self, rect area, cell_list *cells)
{
    uint32_t first = cells->count;
    if (!tree_collect(self->root, &area, cells))
        return false;
    for (uint32_t i = first; i < cells->count; i++) {
        cells->items[i] = trim(self, cells->items[i], &area);
        if (!cells->items[i])
            return false;
    }
    return true;
}

void cellmap_unite(cellmap *self, rect area)
{
    cell *corner = cellmap_starting_at(self, area.y0 * self->pitch + area.x0);
    for (cell *other; (other = tree_find_other(self->root, &area, corner));)
        remove_cell(self, other);
    resize(self, corner, area);
}

cell *cellmap_from(const cellmap *self, size_t offset)
{
    cell *best = NULL;
    for (cell *node = self->root; node;) {
        if (node->offset >= offset) {
            best = node;
            node = node->left;
        } else {
            node = node->right;
        }
    }
    return best;
}

/* Takes over the neighbour below or to the right, if the two make a rectangle with one history. */
static bool absorb(cellmap *self, cell *one, bool below)
{
    rect area = one->area;
    if (!below && area.x1 == self->pitch)
        return false;
    cell *other = cellmap_starting_at(self, below ? area.y1 * self->pitch + area.x0
                                                  : area.y0 * self->pitch + area.x1);
    if (!other || (below ? other->area.x1 != area.x1 : other->area.y1 != area.y1) ||
        !history_same(&one->history, &other->history))
        return false;
    area.x1 = other->area.x1;
    area.y1 = other->area.y1;
    remove_cell(self, other);
    resize(self, one, area);
    return true;
}

void cellmap_compact(cellmap *self)
{
    for (int below = 0; below < 2; below++) {
        for (cell *one = cellmap_from(self, 0); one; one = cellmap_from(self, one->offset + 1)) {
            while (absorb(self, one, below))
                continue;
        }
    }
}
