/* The geometry of a region, without its buffer. */
#ifndef HEDDLE_RUNTIME_BOX_H
#define HEDDLE_RUNTIME_BOX_H

#include <heddle/region.h>

typedef struct box {
    size_t offset, width, rows, pitch, planes, plane_pitch;
} box;

static inline box box_of_range(size_t offset, size_t length)
{
    return (box){offset, length, 1, length, 1, length};
}

static inline bool region_is_whole(const hd_region *region)
{
    return region->width == HD_WHOLE && (region->offset | region->rows | region->planes) == 0;
}

/* Pitches that the region may leave out are filled in. */
static inline box box_of_region(const hd_region *region, size_t buffer_size)
{
    if (region_is_whole(region))
        return box_of_range(0, buffer_size);
    size_t pitch = region->rows > 1 ? region->pitch : region->width;
    size_t plane_pitch = region->planes > 1 ? region->plane_pitch : pitch * region->rows;
    return (box){region->offset, region->width, region->rows, pitch, region->planes, plane_pitch};
}

static inline bool box_is_empty(const box *shape)
{
    return !shape->width || !shape->rows || !shape->planes;
}

static inline size_t box_bytes(const box *shape)
{
    return shape->width * shape->rows * shape->planes;
}

/* Why the box is not a region of a buffer of this size, or NULL if it is one. */
static inline const char *box_fault(const box *shape, size_t buffer_size)
{
    static const char outside[] = "it is out of bounds";
    if (shape->offset > PTRDIFF_MAX)
        return "it is out of bounds, as if its offset were negative";
    if (box_is_empty(shape))
        return shape->offset > buffer_size ? outside : NULL;
    if (shape->pitch < shape->width)
        return "its rows overlap, as the pitch is less than the width";
    size_t plane, end;
    if (__builtin_mul_overflow(shape->rows - 1, shape->pitch, &plane) ||
        __builtin_add_overflow(plane, shape->width, &plane))
        return outside;
    if (shape->planes > 1 && shape->plane_pitch < plane)
        return "its planes overlap, as the plane pitch is less than a plane's extent";
    if (__builtin_mul_overflow(shape->planes - 1, shape->plane_pitch, &end) ||
        __builtin_add_overflow(end, plane, &end) ||
        __builtin_add_overflow(end, shape->offset, &end))
        return outside;
    return end > buffer_size ? outside : NULL;
}

/* The same bytes in the fewest dimensions. The box is valid and not empty. */
static inline box box_simplified(box shape)
{
    if (shape.planes > 1) {
        if (shape.rows == 1 || shape.pitch == shape.width) {
            shape = (box){
                shape.offset, shape.width * shape.rows, shape.planes, shape.plane_pitch, 1, 0};
        } else if (shape.plane_pitch == shape.rows * shape.pitch) {
            shape.rows *= shape.planes;
            shape.planes = 1;
        } else {
            return shape;
        }
    }
    if (shape.rows == 1 || shape.pitch == shape.width)
        return box_of_range(shape.offset, shape.width * shape.rows);
    shape.plane_pitch = shape.rows * shape.pitch;
    return shape;
}

/* One past its last byte. The box is valid and not empty. */
static inline size_t box_end(const box *shape)
{
    return shape->offset + (shape->planes - 1) * shape->plane_pitch +
           (shape->rows - 1) * shape->pitch + shape->width;
}

/* Exact, for valid boxes. It may take a step for each row. */
bool boxes_overlap(const box *a, const box *b);

static inline hd_region region_of_box(hd_buffer *buffer, const box *shape)
{
    return hd_box3(buffer, shape->offset, shape->width, shape->rows, shape->pitch, shape->planes,
                   shape->plane_pitch);
}

/* Words for a message, such as "bytes 0 to 99". The caller frees them with words_free. */
char *box_describe(const box *shape);

#endif
