#include "regions.h"

#include <string.h>

static bool is_possible(const region *shape)
{
    uint64_t plane = 0, end = 0;
    return !__builtin_mul_overflow(shape->rows - 1, shape->pitch, &plane) &&
           add_up(&plane, shape->width) && (shape->rows == 1 || shape->pitch >= shape->width) &&
           (shape->planes == 1 || shape->plane_pitch >= plane) &&
           !__builtin_mul_overflow(shape->planes - 1, shape->plane_pitch, &end) &&
           add_up(&end, plane) && add_up(&end, shape->offset);
}

static void join_rows(region *shape)
{
    if (shape->rows > 1 && shape->pitch != shape->width)
        return;
    shape->width *= shape->rows;
    shape->rows = shape->planes;
    shape->pitch = shape->planes > 1 ? shape->plane_pitch : 0;
    shape->planes = 1;
}

/* A pitch that means nothing becomes zero. */
static void simplify(region *shape)
{
    join_rows(shape);
    if (shape->planes > 1 && shape->plane_pitch == shape->rows * shape->pitch) {
        shape->rows *= shape->planes;
        shape->planes = 1;
    }
    join_rows(shape);
    if (shape->planes == 1)
        shape->plane_pitch = 0;
}

static size_t hash(const region *shape)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t place = (shape->buffer * odd + shape->offset) * odd + shape->width;
    uint64_t extent = (shape->rows * odd + shape->pitch) * odd + shape->planes;
    uint64_t sum = ((extent * odd + shape->plane_pitch) ^ place) * odd;
    sum = (sum ^ sum >> 32) * odd;
    return (size_t)(sum >> 32);
}

static void grow_table(region_set *self)
{
    g_free(self->slots);
    self->slot_count = self->slot_count ? self->slot_count * 4 : 256;
    self->slots = g_new0(uint32_t, self->slot_count);
    for (size_t i = 0; i < self->all.count; i++) {
        size_t slot = hash(&self->all.at[i]);
        while (self->slots[slot &= self->slot_count - 1])
            slot++;
        self->slots[slot] = (uint32_t)i + 1;
    }
}

uint32_t region_set_add(region_set *self, region *shape)
{
    if (!is_possible(shape))
        return DAG_NONE;
    simplify(shape);
    if (self->all.count * 2 >= self->slot_count)
        grow_table(self);
    size_t slot = hash(shape);
    for (; self->slots[slot &= self->slot_count - 1]; slot++) {
        uint32_t index = self->slots[slot] - 1;
        if (memcmp(&self->all.at[index], shape, sizeof *shape) == 0) {
            self->use_counts.at[index]++;
            return index;
        }
    }
    list_add(&self->all, *shape);
    list_add(&self->use_counts, 1);
    self->slots[slot] = (uint32_t)self->all.count;
    return self->slots[slot] - 1;
}

void region_set_clear(region_set *self)
{
    g_free(self->all.at);
    g_free(self->use_counts.at);
    g_free(self->slots);
    *self = (region_set){0};
}
