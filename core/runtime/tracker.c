#include "tracker.h"

#include <glib.h>

/* Joining fewer cells than this would only have halos and slices cut again and again. */
#define UNITE_ABOVE 32
/* Below this, cells of finished tasks are kept: their tiles are likely to be used again. */
#define COMPACT_ABOVE 32768

typedef bool (*rect_action)(cellmap *map, rect area, void *context);

static bool each_rect_of_range(cellmap *map, size_t offset, size_t length, rect_action act,
                               void *context)
{
    size_t pitch = map->pitch;
    while (length) {
        size_t x = offset % pitch;
        size_t y = offset / pitch;
        size_t width = MIN(length, pitch - x);
        size_t rows = width == pitch ? length / pitch : 1;
        if (!act(map, (rect){x, x + width, y, y + rows}, context))
            return false;
        offset += width * rows;
        length -= width * rows;
    }
    return true;
}

static bool each_rect_of_plane(cellmap *map, const box *shape, size_t offset, rect_action act,
                               void *context)
{
    size_t pitch = map->pitch;
    if (shape->rows == 1 || shape->pitch != pitch) {
        for (size_t row = 0; row < shape->rows; row++) {
            if (!each_rect_of_range(map, offset + row * shape->pitch, shape->width, act, context))
                return false;
        }
        return true;
    }
    size_t x = offset % pitch;
    size_t y = offset / pitch;
    size_t width = MIN(shape->width, pitch - x);
    size_t wrapped = shape->width - width;
    return act(map, (rect){x, x + width, y, y + shape->rows}, context) &&
           (!wrapped || act(map, (rect){0, wrapped, y + 1, y + 1 + shape->rows}, context));
}

static bool each_rect(cellmap *map, const box *shape, rect_action act, void *context)
{
    for (size_t plane = 0; plane < shape->planes; plane++) {
        if (!each_rect_of_plane(map, shape, shape->offset + plane * shape->plane_pitch, act,
                                context))
            return false;
    }
    return true;
}

static bool add_rect(cellmap *map, rect area, void *initial)
{
    return cellmap_add(map, area, initial);
}

static bool carve_rect(cellmap *map, rect area, void *cells)
{
    return cellmap_carve(map, area, cells);
}

static bool unite_rect(cellmap *map, rect area, void *unused)
{
    (void)unused;
    cellmap_unite(map, area);
    return true;
}

void tracker_init(tracker *self, size_t size, bool written)
{
    *self = (tracker){.whole.written = written, .size = size, .compact_at = COMPACT_ABOVE};
}

void tracker_free(tracker *self)
{
    cellmap_free(self->map);
    self->map = NULL;
    history_free(&self->whole);
}

bool tracker_visit_all(tracker *self, history_visitor visit, void *context)
{
    if (!self->map) {
        box all = box_of_range(0, self->size);
        return visit(&self->whole, &all, context);
    }
    for (cell *one = cellmap_from(self->map, 0); one;
         one = cellmap_from(self->map, one->offset + 1)) {
        box piece = cell_box(self->map, one);
        if (!visit(&one->history, &piece, context))
            return false;
    }
    return true;
}

static bool copy_into(history *found, const box *piece, void *map)
{
    return each_rect(map, piece, add_rect, found);
}

static bool take_pitch(tracker *self, size_t pitch)
{
    cellmap *map = cellmap_create(pitch);
    if (!map || !tracker_visit_all(self, copy_into, map)) {
        cellmap_free(map);
        return false;
    }
    tracker_free(self);
    self->map = map;
    return true;
}

bool tracker_carve(tracker *self, const box *shape, cell_list *cells, bool *reshaped)
{
    /* Until a box comes, the buffer is one long row. */
    if (!self->map || (shape->rows > 1 && self->map->pitch == self->size)) {
        *reshaped = true;
        if (!take_pitch(self, shape->rows > 1 ? shape->pitch : self->size))
            return false;
    }
    size_t count = self->map->count;
    cells->count = 0;
    bool carved = each_rect(self->map, shape, carve_rect, cells);
    *reshaped |= self->map->count != count;
    return carved;
}

static bool same_as(history *found, const box *piece, void *other)
{
    (void)piece;
    return history_same(found, other);
}

static bool collapse_if_alike(tracker *self)
{
    history *first = &cellmap_from(self->map, 0)->history;
    if (!tracker_visit_all(self, same_as, first))
        return false;
    self->whole = *first;
    *first = (history){0};
    cellmap_free(self->map);
    self->map = NULL;
    return true;
}

void tracker_prepare(tracker *self, const box *shape, bool *reshaped)
{
    if (self->map && shape->rows > 1 && shape->pitch != self->map->pitch &&
        self->map->pitch != self->size)
        *reshaped |= collapse_if_alike(self);
}

static void unite_if_alike(tracker *self, const box *shape, cell_list *cells)
{
    bool reshaped = false;
    if (!tracker_carve(self, shape, cells, &reshaped) || cells->count <= UNITE_ABOVE)
        return;
    for (uint32_t i = 1; i < cells->count; i++) {
        if (!history_same(&cells->items[0]->history, &cells->items[i]->history))
            return;
    }
    each_rect(self->map, shape, unite_rect, NULL);
}

void tracker_tidy(tracker *self, const box *shape, cell_list *scratch)
{
    if (!self->map)
        return;
    bool whole = shape->width == self->size;
    bool again = whole && self->whole_again;
    self->whole_again = whole;
    if (whole && (again || self->map->count > UNITE_ABOVE) && collapse_if_alike(self))
        return;
    if (!whole && self->map->count > UNITE_ABOVE)
        unite_if_alike(self, shape, scratch);
    if (self->map->count > self->compact_at) {
        cellmap_compact(self->map);
        self->compact_at = MAX(COMPACT_ABOVE, 2 * self->map->count);
    }
}

void tracker_compact(tracker *self)
{
    if (self->map && !collapse_if_alike(self))
        cellmap_compact(self->map);
}

bool tracker_visit(tracker *self, const box *shape, history_visitor visit, void *context)
{
    if (box_is_empty(shape))
        return true;
    box simple = box_simplified(*shape);
    history *known = tracker_lookup(self, &simple);
    if (known)
        return visit(known, &simple, context);

    cell_list cells = {0};
    bool reshaped = false;
    bool going = tracker_carve(self, &simple, &cells, &reshaped);
    for (uint32_t i = 0; going && i < cells.count; i++) {
        box piece = cell_box(self->map, cells.items[i]);
        going = visit(&cells.items[i]->history, &piece, context);
    }
    free(cells.items);
    return going;
}
