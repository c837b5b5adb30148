#include "overlap.h"

#include <glib.h>
#include <inttypes.h>

typedef struct range {
    uint64_t begin, end;
} range;

static uint64_t plane_extent(const box *shape)
{
    return (shape->rows - 1) * shape->pitch + shape->width;
}

static uint64_t end_of(const box *shape)
{
    return shape->offset + (shape->planes - 1) * shape->plane_pitch + plane_extent(shape);
}

static bool is_empty(const box *shape)
{
    return !shape->width || !shape->rows || !shape->planes;
}

static bool is_range(const box *shape)
{
    return shape->rows == 1 && shape->planes == 1;
}

/* The same bytes in the fewest dimensions. */
static box simplified(box shape)
{
    for (int round = 0; round < 2; round++) {
        if (shape.rows == 1 || shape.pitch == shape.width)
            shape = (box){
                shape.offset, shape.width * shape.rows, shape.planes, shape.plane_pitch, 1, 0};
    }
    if (shape.planes > 1 && shape.plane_pitch == shape.rows * shape.pitch)
        return (box){shape.offset, shape.width, shape.rows * shape.planes, shape.pitch, 1, 0};
    return shape;
}

static overlap all_of(box shape)
{
    return (overlap){shape.width * shape.rows * shape.planes, shape.offset, end_of(&shape) - 1,
                     true, shape};
}

/* Of `count` things of `extent` bytes, the first that ends after `position`, or `count`. */
static uint64_t first_past(uint64_t position, uint64_t extent, uint64_t pitch, uint64_t count)
{
    if (position < extent)
        return 0;
    return count == 1 ? 1 : MIN((position - extent) / pitch + 1, count);
}

/* What is left, from `position` on, of the first row that reaches there. There must be one. */
static range row_from(const box *shape, uint64_t position)
{
    uint64_t begin = shape->offset;
    begin += shape->plane_pitch * first_past(MAX(position, begin) - begin, plane_extent(shape),
                                             shape->plane_pitch, shape->planes);
    begin += shape->pitch *
             first_past(MAX(position, begin) - begin, shape->width, shape->pitch, shape->rows);
    return (range){MAX(begin, position), begin + shape->width};
}

/* Tries to see a box in ranges that come in order. Its `rows` is zero until a plane has ended. */
typedef struct fitting {
    overlap found;
    uint64_t count;
} fitting;

static void fit_range(fitting *self, range next)
{
    box *shape = &self->found.shape;
    uint64_t index = self->count++;
    if (index == 0)
        *shape = (box){.offset = next.begin, .width = next.end - next.begin};
    uint64_t distance = next.begin - shape->offset;
    if (index == 1)
        shape->pitch = distance;
    if (!shape->rows && distance != index * shape->pitch) {
        shape->rows = index;
        shape->plane_pitch = distance;
    }
    bool in_place = !shape->rows || distance == index / shape->rows * shape->plane_pitch +
                                                    index % shape->rows * shape->pitch;
    self->found.is_box &= in_place && next.end - next.begin == shape->width;
    self->found.bytes += next.end - next.begin;
    self->found.last = next.end - 1;
}

static overlap finish_fitting(fitting self)
{
    box *shape = &self.found.shape;
    shape->rows = shape->rows ? shape->rows : MAX(self.count, 1);
    shape->planes = self.count / shape->rows;
    self.found.is_box &= self.count % shape->rows == 0;
    self.found.first = shape->offset;
    return self.found;
}

static overlap walk_rows(const box *one, const box *other)
{
    fitting fit = {.found.is_box = true};
    range held = {0, 0}; /* until it is known that the next does not continue it */
    uint64_t end = MIN(end_of(one), end_of(other));
    for (uint64_t position = 0; position < end;) {
        range mine = row_from(one, position);
        range theirs = row_from(other, position);
        range shared = {MAX(mine.begin, theirs.begin), MIN(mine.end, theirs.end)};
        position = MAX(shared.begin, shared.end);
        if (shared.begin >= shared.end)
            continue;
        if (shared.begin != held.end) {
            if (held.end)
                fit_range(&fit, held);
            held.begin = shared.begin;
        }
        held.end = shared.end;
    }
    if (held.end)
        fit_range(&fit, held);
    return finish_fitting(fit);
}

static bool range_holds(const box *outer, const box *inner)
{
    return is_range(outer) && outer->offset <= inner->offset && end_of(inner) <= end_of(outer);
}

/* Whether they are rectangles of a matrix that starts at `low`. */
static bool are_tiles(const box *low, const box *high)
{
    return low->planes == 1 && high->planes == 1 && low->rows > 1 && high->rows > 1 &&
           low->pitch == high->pitch &&
           (high->offset - low->offset) % low->pitch + high->width <= low->pitch;
}

static overlap overlap_of_tiles(const box *low, const box *high)
{
    uint64_t column = (high->offset - low->offset) % low->pitch;
    uint64_t row = (high->offset - low->offset) / low->pitch;
    if (column >= low->width || row >= low->rows)
        return (overlap){0};
    return all_of((box){high->offset, MIN(high->width, low->width - column),
                        MIN(high->rows, low->rows - row), low->pitch, 1, 0});
}

/* The usual cases take no time for each row. */
overlap overlap_of(const box *one, const box *other)
{
    if (is_empty(one) || is_empty(other))
        return (overlap){0};
    box low = simplified(one->offset <= other->offset ? *one : *other);
    box high = simplified(one->offset <= other->offset ? *other : *one);
    if (range_holds(&low, &high))
        return all_of(high);
    if (range_holds(&high, &low))
        return all_of(low);
    return are_tiles(&low, &high) ? overlap_of_tiles(&low, &high) : walk_rows(&low, &high);
}

char *overlap_describe(const overlap *self, const char *separator)
{
    const box *shape = &self->shape;
    if (!self->is_box)
        return g_strdup_printf(" %" PRIu64 " of bytes %" PRIu64 " to %" PRIu64, self->bytes,
                               self->first, self->last);
    if (is_range(shape))
        return g_strdup_printf(" bytes %" PRIu64 " to %" PRIu64, self->first, self->last);
    GString *text = g_string_new(NULL);
    if (shape->planes > 1)
        g_string_printf(text, "%s%" PRIu64 " planes (pitch %" PRIu64 ") of", separator,
                        shape->planes, shape->plane_pitch);
    g_string_append_printf(text, "%s%" PRIu64 " rows (pitch %" PRIu64 ") of", separator,
                           shape->rows, shape->pitch);
    g_string_append_printf(text, "%s%" PRIu64 " bytes at %" PRIu64, separator, shape->width,
                           shape->offset);
    return g_string_free(text, FALSE);
}
