/* The histories of one buffer's bytes. It is exact for every region: the buffer takes the pitch of
 * the first box used on it, and a box of another pitch counts as its rows. */
#ifndef HEDDLE_RUNTIME_TRACKER_H
#define HEDDLE_RUNTIME_TRACKER_H

#include "cellmap.h"

typedef struct tracker {
    cellmap *map; /* NULL while every byte has the history `whole` */
    history whole;
    size_t size;
    size_t compact_at;
    bool whole_again; /* the last region that needed a search was the whole buffer */
} tracker;

void tracker_init(tracker *self, size_t size, bool written);
void tracker_free(tracker *self);

/* The history of exactly this simplified box, if it has one already. */
static inline history *tracker_lookup(tracker *self, const box *shape)
{
    if (!self->map)
        return shape->width == self->size ? &self->whole : NULL;
    cell *found = cellmap_starting_at(self->map, shape->offset);
    if (found && found->width == shape->width && found->rows == shape->rows && shape->planes == 1 &&
        (shape->rows == 1 || shape->pitch == self->map->pitch))
        return &found->history;
    return NULL;
}

/* The same for a region of one plane that has not been checked: one that is found is valid. */
static inline history *tracker_lookup_plane(tracker *self, const hd_region *region)
{
    box shape = {region->offset, region->width, region->rows, region->pitch, 1, 0};
    if (shape.rows != 1 && shape.pitch == shape.width) {
        if (__builtin_mul_overflow(shape.width, shape.rows, &shape.width))
            return NULL;
        shape.rows = 1;
    }
    return self->map || (shape.offset == 0 && shape.rows == 1) ? tracker_lookup(self, &shape)
                                                               : NULL;
}

/* The bytes that have this history. */
static inline box tracker_piece(const tracker *self, history *found)
{
    return self->map ? cell_box(self->map, cell_of(found)) : box_of_range(0, self->size);
}

/* Replaces `cells` with those that make up a simplified box that tracker_lookup did not find. Sets
 * `*reshaped` if histories found earlier have been cut or moved. False if memory is short. */
bool tracker_carve(tracker *self, const box *shape, cell_list *cells, bool *reshaped);

/* If a box of another pitch is coming and all bytes are alike, starts afresh so that it fits. */
void tracker_prepare(tracker *self, const box *shape, bool *reshaped);

/* After a submission that carved this box: joins what has become alike. */
void tracker_tidy(tracker *self, const box *shape, cell_list *scratch);

/* Joins all that is alike. */
void tracker_compact(tracker *self);

/* Calls `visit` for each history within a valid box, until it returns false. False if it did, or if
 * memory is short. `piece` is the bytes that have this history. */
typedef bool (*history_visitor)(history *found, const box *piece, void *context);
bool tracker_visit(tracker *self, const box *shape, history_visitor visit, void *context);
/* The same for the whole buffer; it needs no memory. */
bool tracker_visit_all(tracker *self, history_visitor visit, void *context);

#endif
