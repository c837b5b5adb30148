#include "layout.h"

#include <glib.h>

#define WIDEST_ELEMENT 16

static box moved_to(const box *shape, size_t offset)
{
    box moved = *shape;
    moved.offset = offset;
    return moved;
}

static bool fills(const box *outer, const box *inner)
{
    box simplified = box_simplified(*inner);
    return memcmp(outer, &simplified, sizeof simplified) == 0;
}

/* Within one plane of `outer`. */
static bool layout_among_rows(const box *outer, const box *inner, box *packed)
{
    size_t distance = inner->offset - outer->offset;
    size_t plane = outer->planes > 1 ? distance / outer->plane_pitch : 0;
    distance -= plane * outer->plane_pitch;
    size_t row = distance / outer->pitch;
    size_t column = distance % outer->pitch;
    size_t extent = box_end(inner) - inner->offset;
    if (row >= outer->rows || column + inner->width > outer->width)
        return false;
    *packed = moved_to(inner, (plane * outer->rows + row) * outer->width + column);
    if (column + extent <= outer->width)
        return true;
    if ((inner->rows > 1 && inner->pitch % outer->pitch) ||
        (inner->planes > 1 && inner->plane_pitch % outer->pitch) ||
        row + (extent - inner->width) / outer->pitch >= outer->rows)
        return false;
    packed->pitch = inner->rows > 1 ? inner->pitch / outer->pitch * outer->width : inner->width;
    packed->plane_pitch = inner->planes > 1 ? inner->plane_pitch / outer->pitch * outer->width
                                            : packed->pitch * inner->rows;
    return true;
}

bool layout_within(const box *outer, const box *inner, box *packed)
{
    if (inner->offset < outer->offset || box_end(inner) > box_end(outer))
        return false;
    if (outer->rows == 1) {
        *packed = moved_to(inner, inner->offset - outer->offset);
        return true;
    }
    if (!fills(outer, inner))
        return layout_among_rows(outer, inner, packed);
    *packed = (box){
        0, inner->width, inner->rows, inner->width, inner->planes, inner->width * inner->rows};
    return true;
}

static size_t alignment_of(const box *shape)
{
    size_t bits = WIDEST_ELEMENT | shape->offset | shape->width |
                  (shape->rows > 1 ? shape->pitch : 0) |
                  (shape->planes > 1 ? shape->plane_pitch : 0);
    return bits & -bits;
}

bool layout_of_operand(const box *outer, const box *inner, box *packed)
{
    return layout_within(outer, inner, packed) && alignment_of(packed) >= alignment_of(inner);
}

box layout_flattened(const box *shape)
{
    size_t start = shape->offset / WIDEST_ELEMENT * WIDEST_ELEMENT;
    return box_of_range(start, box_end(shape) - start);
}

static bool is_rectangle(const box *shape, size_t pitch)
{
    return shape->planes == 1 && (shape->rows == 1 || shape->pitch == pitch) &&
           shape->offset % pitch + shape->width <= pitch;
}

box layout_hull(const box *a, const box *b, size_t buffer_size)
{
    box packed;
    if (layout_of_operand(a, b, &packed))
        return *a;
    if (layout_of_operand(b, a, &packed))
        return *b;
    size_t start = MIN(a->offset, b->offset);
    size_t end = MAX(box_end(a), box_end(b));
    size_t pitch = a->rows > 1 ? a->pitch : b->pitch;
    if ((a->rows > 1 || b->rows > 1) && is_rectangle(a, pitch) && is_rectangle(b, pitch)) {
        /* Its rows keep both aligned; otherwise it would have to be flattened. */
        size_t unit = MIN(MAX(alignment_of(a), alignment_of(b)), pitch & -pitch);
        size_t left = MIN(a->offset % pitch, b->offset % pitch) & -unit;
        size_t right =
            (MAX(a->offset % pitch + a->width, b->offset % pitch + b->width) + unit - 1) & -unit;
        size_t top = start / pitch;
        box both = {top * pitch + left, right - left, (end - 1) / pitch - top + 1, pitch, 1, 0};
        if (box_end(&both) <= buffer_size)
            return box_simplified(both);
    }
    return box_of_range(start, end - start);
}
