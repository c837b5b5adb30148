#include "box.h"

#include "words.h"

/* The first of some stripes, `width` long and `pitch` apart from `offset`, to end after `position`.
 */
static size_t first_stripe_past(size_t offset, size_t width, size_t pitch, size_t position)
{
    return position < offset + width ? 0 : (position - offset - width) / pitch + 1;
}

static bool overlaps_range(const box *shape, size_t begin, size_t end)
{
    size_t plane_extent = (shape->rows - 1) * shape->pitch + shape->width;
    size_t plane = first_stripe_past(shape->offset, plane_extent, shape->plane_pitch, begin);
    if (plane >= shape->planes)
        return false;
    size_t start = shape->offset + plane * shape->plane_pitch;
    return start + first_stripe_past(start, shape->width, shape->pitch, begin) * shape->pitch < end;
}

bool boxes_overlap(const box *a, const box *b)
{
    if (box_is_empty(a) || box_is_empty(b) || a->offset >= box_end(b) || b->offset >= box_end(a))
        return false;
    if (a->rows * a->planes > b->rows * b->planes)
        return boxes_overlap(b, a);
    for (size_t plane = 0; plane < a->planes; plane++) {
        for (size_t row = 0; row < a->rows; row++) {
            size_t begin = a->offset + plane * a->plane_pitch + row * a->pitch;
            if (overlaps_range(b, begin, begin + a->width))
                return true;
        }
    }
    return false;
}

char *box_describe(const box *shape)
{
    if (shape->planes != 1)
        return words_format(
            "%zu planes (pitch %zu) of %zu rows (pitch %zu) of %zu bytes at offset %zu",
            shape->planes, shape->plane_pitch, shape->rows, shape->pitch, shape->width,
            shape->offset);
    if (shape->rows != 1)
        return words_format("%zu rows (pitch %zu) of %zu bytes at offset %zu", shape->rows,
                            shape->pitch, shape->width, shape->offset);
    if (shape->width == 0 || shape->width > SIZE_MAX - shape->offset)
        return words_format("%zu bytes at offset %zu", shape->width, shape->offset);
    return words_format("bytes %zu to %zu", shape->offset, shape->offset + shape->width - 1);
}
