/* A buffer is laid out in rows of its commonest pitch, so that its regions are rectangles. Their
 * tops and bottoms cut it into bands, and their sides cut each band into cells. The cells start as
 * one class, which each region in turn splits into what it covers and what it does not. */
#include "keyed.h"
#include "regions.h"

/* What may be spent, in steps that each cost a few bytes. */
#ifndef STEPS_FOR_ANY_RECORD /* the fuzzer makes it small */
#define STEPS_FOR_ANY_RECORD (UINT64_C(1) << 24)
#endif
#define STEPS_PER_USE 16
#define STEPS_PER_EDGE 2
#define STEPS_PER_RECTANGLE 4

#define ROUGH_PARTS 16

typedef struct rectangle {
    uint64_t top, bottom; /* rows, and then bands */
    uint64_t left, right;
    uint32_t region;
} rectangle;

/* The cells of one rectangle in one band. */
typedef struct strip {
    uint32_t cells[2]; /* the first, and one past the last */
    uint32_t region;
} strip;

typedef struct class
{
    uint64_t bytes;
    uint32_t split_by, split_off; /* the last region that split it, and what that took */
    uint32_t datum, listed_for;
} class;

typedef struct cutter {
    const region_set *set;
    cutting *result;
    uint64_t steps_left;

    /* Of one buffer */
    const keyed *regions; /* the values are indices into the set */
    size_t region_count;
    uint64_t pitch;
    LIST(rectangle) rectangles; /* by region, as the strips are */
    LIST(strip) strips;
    keyed_list lines, band_tops;
    keyed_list cells; /* their bytes, and their classes */
    LIST(class) classes;
} cutter;

static const region *region_at(const cutter *self, size_t index)
{
    return &self->set->all.at[self->regions[index].value];
}

static bool spend(cutter *self, uint64_t count, uint64_t steps_each)
{
    if (count > self->steps_left / steps_each)
        return false;
    self->steps_left -= count * steps_each;
    return true;
}

/* The one that most rows have. Without any, the buffer is one row. */
static uint64_t choose_pitch(cutter *self)
{
    keyed_list *pitches = &self->lines;
    pitches->count = 0;
    for (size_t i = 0; i < self->region_count; i++) {
        const region *shape = region_at(self, i);
        if (shape->rows > 1)
            list_add(pitches, (keyed){shape->pitch, MIN(shape->rows * shape->planes, UINT32_MAX)});
    }
    sort_keyed(pitches->at, pitches->count);
    uint64_t best = GREATEST_SUM + 1, most = 0, rows = 0;
    for (size_t i = 0; i < pitches->count; i++) {
        const keyed *one = &pitches->at[i];
        rows = (i > 0 && one[-1].key == one->key ? rows : 0) + one->value;
        if (rows > most) {
            most = rows;
            best = one->key;
        }
    }
    return best;
}

static void add_rectangle(cutter *self, rectangle shape)
{
    if (shape.top < shape.bottom && shape.left < shape.right)
        list_add(&self->rectangles, shape);
}

/* Either one row of any width, or rows of the buffer's pitch. */
static void add_rows(cutter *self, uint32_t index, uint64_t offset, uint64_t width, uint64_t rows)
{
    uint64_t pitch = self->pitch, top = offset / pitch, left = offset % pitch;
    uint64_t first_width = left == 0 && width >= pitch ? 0 : MIN(width, pitch - left);
    add_rectangle(self, (rectangle){top, top + rows, left, left + first_width, index});
    top += first_width > 0;
    uint64_t whole = (width - first_width) / pitch, rest = (width - first_width) % pitch;
    add_rectangle(self, (rectangle){top, top + whole, 0, pitch, index});
    add_rectangle(self, (rectangle){top + whole, top + whole + rows, 0, rest, index});
}

static bool make_rectangles(cutter *self)
{
    self->pitch = choose_pitch(self);
    self->rectangles.count = 0;
    for (size_t i = 0; i < self->region_count; i++) {
        const region *shape = region_at(self, i);
        uint64_t together = shape->pitch == self->pitch ? shape->rows : 1;
        if (!spend(self, shape->rows / together * shape->planes, STEPS_PER_RECTANGLE))
            return false;
        for (uint64_t plane = 0; plane < shape->planes; plane++)
            for (uint64_t row = 0; row < shape->rows; row += together)
                add_rows(self, (uint32_t)self->regions[i].value,
                         shape->offset + plane * shape->plane_pitch + row * shape->pitch,
                         shape->width, together);
    }
    return true;
}

static void make_bands(cutter *self)
{
    keyed_list *lines = &self->lines, *tops = &self->band_tops;
    lines->count = tops->count = 0;
    for (size_t i = 0; i < self->rectangles.count; i++) {
        list_add(lines, (keyed){self->rectangles.at[i].top, 2 * i});
        list_add(lines, (keyed){self->rectangles.at[i].bottom, 2 * i + 1});
    }
    sort_keyed(lines->at, lines->count);
    for (size_t i = 0; i < lines->count; i++) {
        const keyed *line = &lines->at[i];
        if (i == 0 || line[-1].key != line->key)
            list_add(tops, (keyed){line->key, 0});
        rectangle *owner = &self->rectangles.at[line->value / 2];
        *(line->value % 2 ? &owner->bottom : &owner->top) = tops->count - 1;
    }
}

/* The bands are laid end to end, so that one sort finds all cells. */
static bool make_cells(cutter *self)
{
    keyed_list *lines = &self->lines;
    lines->count = self->strips.count = self->cells.count = 0;
    for (size_t i = 0; i < self->rectangles.count; i++) {
        const rectangle *shape = &self->rectangles.at[i];
        if (!spend(self, shape->bottom - shape->top, STEPS_PER_RECTANGLE))
            return false;
        for (uint64_t band = shape->top; band < shape->bottom; band++) {
            list_add(lines, (keyed){band * self->pitch + shape->left, 2 * self->strips.count});
            list_add(lines, (keyed){band * self->pitch + shape->right, 2 * self->strips.count + 1});
            list_add(&self->strips, (strip){.region = shape->region});
        }
    }
    sort_keyed(lines->at, lines->count);
    for (size_t i = 0; i < lines->count; i++) {
        const keyed *line = &lines->at[i];
        if (i > 0 && line[-1].key != line->key) {
            /* A cell that runs on into another band lies in no region, so its size is not used. */
            const keyed *top = &self->band_tops.at[line[-1].key / self->pitch];
            list_add(&self->cells,
                     (keyed){(line->key - line[-1].key) * (top[1].key - top->key), 0});
        }
        self->strips.at[line->value / 2].cells[line->value % 2] = (uint32_t)self->cells.count;
    }
    return true;
}

static void add_class(cutter *self)
{
    list_add(&self->classes, (class){0, DAG_NONE, 0, DAG_NONE, DAG_NONE});
}

static bool make_classes(cutter *self)
{
    uint64_t covered = 0;
    for (size_t i = 0; i < self->strips.count; i++)
        covered += self->strips.at[i].cells[1] - self->strips.at[i].cells[0];
    if (!spend(self, covered, 1))
        return false;
    self->classes.count = 0;
    add_class(self);
    for (size_t i = 0; i < self->strips.count; i++) {
        const strip *one = &self->strips.at[i];
        for (uint32_t c = one->cells[0]; c < one->cells[1]; c++) {
            uint64_t *class_of_cell = &self->cells.at[c].value;
            if (self->classes.at[*class_of_cell].split_by != one->region) {
                self->classes.at[*class_of_cell].split_by = one->region;
                self->classes.at[*class_of_cell].split_off = (uint32_t)self->classes.count;
                add_class(self);
            }
            *class_of_cell = self->classes.at[*class_of_cell].split_off;
        }
    }
    for (size_t c = 0; c < self->cells.count; c++)
        self->classes.at[self->cells.at[c].value].bytes += self->cells.at[c].key;
    return true;
}

static uint32_t add_datum(cutting *result, uint64_t bytes)
{
    list_add(&result->data, (dag_datum){bytes, DAG_NO_TIME});
    return (uint32_t)result->data.count - 1;
}

/* A region's parts are added together. */
static void add_part(cutter *self, uint64_t index, uint32_t datum, bool is_rough)
{
    cutting *result = self->result;
    region_parts *parts = &result->regions[index];
    if (parts->count++ == 0)
        parts->first = (uint32_t)result->parts.count;
    parts->is_rough = is_rough;
    list_add(&result->parts, datum);
    result->use_count += self->set->use_counts.at[index];
}

static void list_parts(cutter *self)
{
    for (size_t i = 0; i < self->strips.count; i++) {
        const strip *one = &self->strips.at[i];
        for (uint32_t c = one->cells[0]; c < one->cells[1]; c++) {
            class *part = &self->classes.at[self->cells.at[c].value];
            if (part->datum == DAG_NONE)
                part->datum = add_datum(self->result, part->bytes);
            if (part->listed_for != one->region)
                add_part(self, one->region, part->datum, false);
            part->listed_for = one->region;
        }
    }
}

static bool cut_exactly(cutter *self)
{
    if (!make_rectangles(self))
        return false;
    make_bands(self);
    if (!make_cells(self) || !make_classes(self))
        return false;
    cutting *result = self->result;
    const cutting before = *result;
    list_parts(self);
    if (spend(self, result->use_count - before.use_count, 1))
        return true;
    result->data.count = before.data.count;
    result->parts.count = before.parts.count;
    result->use_count = before.use_count;
    for (size_t i = 0; i < self->region_count; i++)
        result->regions[self->regions[i].value].count = 0;
    return false;
}

/* Into equal ranges. A region takes all that lie between its first byte and its last. */
static void cut_roughly(cutter *self)
{
    uint64_t size = 0;
    for (size_t i = 0; i < self->region_count; i++)
        size = MAX(size, region_end(region_at(self, i)));
    uint64_t part_size = (size - 1) / ROUGH_PARTS + 1;
    uint32_t first = (uint32_t)self->result->data.count;
    for (uint64_t offset = 0; offset < size; offset += part_size)
        add_datum(self->result, MIN(part_size, size - offset));
    for (size_t i = 0; i < self->region_count; i++) {
        const region *shape = region_at(self, i);
        for (uint64_t part = shape->offset / part_size; part * part_size < region_end(shape);
             part++)
            add_part(self, self->regions[i].value, first + (uint32_t)part, true);
    }
    self->result->rough_buffers++;
}

static void cut_buffer(cutter *self)
{
    if (self->region_count == 1) {
        const region *shape = region_at(self, 0);
        add_part(self, self->regions->value,
                 add_datum(self->result, shape->width * shape->rows * shape->planes), false);
        return;
    }
    for (size_t i = 0; i < self->region_count; i++)
        self->steps_left +=
            (uint64_t)STEPS_PER_USE * self->set->use_counts.at[self->regions[i].value];
    self->steps_left = MIN(self->steps_left, MOST_ITEMS / 2);
    if (!cut_exactly(self))
        cut_roughly(self);
}

void cut_regions(const region_set *set, size_t edge_count, cutting *result)
{
    size_t count = set->all.count;
    *result = (cutting){.regions = g_new0(region_parts, count + 1)};
    g_autofree keyed *by_buffer = g_new(keyed, count + 1);
    for (size_t i = 0; i < count; i++)
        by_buffer[i] = (keyed){set->all.at[i].buffer, i};
    sort_keyed(by_buffer, count);

    cutter self = {.set = set,
                   .result = result,
                   .steps_left = STEPS_FOR_ANY_RECORD + STEPS_PER_EDGE * edge_count};
    for (size_t first = 0, end = 0; first < count && result->use_count <= MOST_ITEMS; first = end) {
        while (end < count && by_buffer[end].key == by_buffer[first].key)
            end++;
        self.regions = &by_buffer[first];
        self.region_count = end - first;
        cut_buffer(&self);
    }
    g_free(self.rectangles.at);
    g_free(self.strips.at);
    g_free(self.lines.at);
    g_free(self.band_tops.at);
    g_free(self.cells.at);
    g_free(self.classes.at);
}

void cutting_clear(cutting *self)
{
    g_free(self->data.at);
    g_free(self->regions);
    g_free(self->parts.at);
    *self = (cutting){0};
}
