/* Random regions and modes, mostly within what a level may use. */
#include "generator.h"

static hd_region random_range(generator *self, size_t size)
{
    size_t length =
        between(self, 1, chance(self, self->habits.small_regions) ? MIN(size, 6) : size);
    return hd_range(NULL, below(self, size - length + 1), length);
}

/* Its offset is free, so its rows may wrap round the end of the buffer's. */
static hd_region random_box(generator *self, size_t size, size_t pitch, bool has_planes)
{
    size_t room = has_planes ? MAX(size / between(self, 2, 4), 1) : size;
    size_t width = between(self, 1, MIN(pitch, room));
    size_t most_rows = (room - width) / pitch + 1;
    size_t rows =
        between(self, 1, chance(self, self->habits.small_regions) ? MIN(most_rows, 3) : most_rows);
    size_t extent = (rows - 1) * pitch + width;
    size_t plane_pitch =
        chance(self, 60) ? (rows + below(self, 3)) * pitch : extent + below(self, 9);
    size_t planes = has_planes ? between(self, 1, MIN((size - extent) / plane_pitch + 1, 4)) : 1;
    extent += (planes - 1) * plane_pitch;
    return hd_box3(NULL, below(self, size - extent + 1), width, rows, pitch, planes, plane_pitch);
}

static hd_region random_tile(generator *self, size_t size, size_t pitch)
{
    size_t width = MAX(pitch / 4, 1);
    if (size < 2 * pitch)
        return hd_whole(NULL);
    size_t top = below(self, size / pitch / 2) * 2;
    return hd_box(NULL, top * pitch + below(self, pitch / width) * width, width, 2, pitch);
}

static hd_region empty_region(generator *self, size_t size, size_t pitch)
{
    hd_region region = hd_box3(NULL, below(self, size + 1), 2, 2, pitch, 2, 4 * pitch);
    size_t *extents[] = {&region.width, &region.rows, &region.planes};
    *extents[below(self, 3)] = 0;
    return region;
}

static hd_region faulty_region(generator *self, size_t size)
{
    size_t offset = below(self, size);
    const hd_region faulty[] = {hd_range(NULL, offset, size - offset + 1),
                                hd_range(NULL, size + 1, 0),
                                hd_box(NULL, offset, 1, 2, size - offset), hd_box(NULL, 0, 3, 2, 2),
                                hd_box3(NULL, 0, 2, 2, 3, 2, 4)};
    return faulty[below(self, G_N_ELEMENTS(faulty))];
}

static hd_region random_region(generator *self, size_t size, size_t usual_pitch)
{
    size_t pitch = chance(self, 85) ? usual_pitch : between(self, 2, 40);
    size_t roll = below(self, 200);
    if (roll < 1 && !self->level->is_recording)
        return faulty_region(self, size);
    if (roll < 7)
        return empty_region(self, size, pitch);
    if (roll < 32 && !chance(self, self->habits.small_regions))
        return hd_whole(NULL);
    if (roll < 80)
        return random_range(self, size);
    return roll < 120 ? random_tile(self, size, pitch) : random_box(self, size, pitch, roll >= 175);
}

static void shrink(generator *self, size_t *offset, size_t *count, size_t stride)
{
    size_t kept = chance(self, 40) ? *count : between(self, 1, *count);
    *offset += below(self, *count - kept + 1) * stride;
    *count = kept;
}

static hd_region region_within(generator *self, const use_plan *area)
{
    hd_region box = box_of(self->program, area);
    if (area->region.width != HD_WHOLE && chance(self, 25))
        return box;
    if (box.rows == 1 && box.planes == 1) {
        hd_region part =
            random_region(self, box.width, buffer_at(self->program, area->buffer)->pitch);
        if (part.width == HD_WHOLE)
            return area->region;
        part.offset += box.offset;
        return part;
    }
    shrink(self, &box.offset, &box.width, 1);
    shrink(self, &box.offset, &box.rows, box.pitch);
    shrink(self, &box.offset, &box.planes, box.plane_pitch);
    return box;
}

void add_source(level *self, source added)
{
    g_assert(self->source_count < MAX_SOURCES);
    self->sources[self->source_count++] = added;
    self->owned_count += added.is_owned;
}

const source *random_source(generator *self)
{
    return &self->level->sources[below(self, (size_t)self->level->source_count)];
}

static bool is_live(const generator *self, int buffer)
{
    for (int i = 0; i < self->level->source_count; i++) {
        if (self->level->sources[i].area.buffer == buffer)
            return true;
    }
    return false;
}

/* Tasks that commute in any order only add, so their descendants may only add too. */
bool is_racy(const generator *self, const use_plan *use, bool in_order)
{
    if (self->level->host == NO_STEP || use->mode == HD_UNTRACKED)
        return false;
    const step *host = step_at(self->program, self->level->host);
    bool adds = (use->mode == HD_COMMUTE && !in_order) ||
                (use->mode == HD_REDUCE && use->reduction == REDUCE_SUM);
    for (int u = 0; u < host->use_count; u++) {
        hd_mode mode = host->uses[u].mode;
        bool is_anothers =
            writes_in_place(mode) && (unsigned)u % block_count(host) != self->level->block;
        bool is_shared = mode == HD_COMMUTE && !commutes_in_order(self->program, host);
        if ((is_anothers || (is_shared && !adds)) &&
            uses_overlap(self->program, &host->uses[u], use))
            return true;
    }
    return false;
}

static hd_mode random_mode(generator *self)
{
    if (chance(self, self->habits.grouping))
        return ONE_OF(self, HD_COMMUTE, HD_REDUCE);
    return chance(self, 4) ? HD_UNTRACKED
                           : ONE_OF(self, HD_READ, HD_READ, HD_WRITE, HD_WRITE, HD_READWRITE);
}

/* One hazard refuses a whole replay, so a recording has fewer. */
static bool wants_hazard(generator *self)
{
    return self->level->host != NO_STEP && chance(self, 5) &&
           (!self->level->is_recording || chance(self, 10));
}

static use_plan fresh_use(generator *self)
{
    use_plan area = random_source(self)->area;
    if (wants_hazard(self)) {
        area.mode = HD_READWRITE;
        if (chance(self, 50))
            area.region = hd_whole(NULL);
        if (chance(self, 15) && !self->level->is_recording)
            area = (use_plan){STRANGER, hd_whole(NULL), HD_READWRITE, 0};
    }
    use_plan use = {.buffer = area.buffer, .region = region_within(self, &area)};
    use.mode = writes_in_place(area.mode) ? random_mode(self)
               : area.mode == HD_READ     ? HD_READ
                                          : HD_UNTRACKED;
    use.reduction = (reduction)below(self, REDUCTIONS);
    return use;
}

/* Repeats make runs of commute and reduce tasks, crowds of readers, and bytes named twice. */
static use_plan fresh_or_repeated_use(generator *self)
{
    level *here = self->level;
    if (here->uses_made && chance(self, self->habits.repeating)) {
        use_plan again = here->remembered[below(self, MIN(here->uses_made, REMEMBERED_USES))];
        if (chance(self, 25) && (here->host == NO_STEP || writes_in_place(again.mode)))
            again.mode = random_mode(self);
        if (chance(self, 5))
            again.reduction = (reduction)below(self, REDUCTIONS);
        if (is_live(self, again.buffer))
            return again;
    }
    use_plan use = fresh_use(self);
    here->remembered[here->uses_made++ % REMEMBERED_USES] = use;
    return use;
}

use_plan random_use(generator *self)
{
    use_plan use = fresh_or_repeated_use(self);
    if (is_racy(self, &use, self->level->is_recording)) {
        use.mode = ONE_OF(self, HD_COMMUTE, HD_REDUCE);
        use.reduction = REDUCE_SUM;
    }
    if (is_racy(self, &use, self->level->is_recording))
        use.mode = HD_UNTRACKED;
    return use;
}

use_plan random_gate(generator *self)
{
    use_plan area = random_source(self)->area;
    hd_region box = box_of(self->program, &area);
    size_t length = (size_t)ONE_OF(self, 0, 1, 1, 1, 1, 1, 2, 3);
    length = MIN(length, box.width);
    use_plan gate = {area.buffer,
                     hd_range(NULL, box.offset + below(self, box.width - length + 1), length),
                     HD_READ, 0};
    if (area.region.width == HD_WHOLE && chance(self, 5))
        gate.region = area.region;
    if (is_racy(self, &gate, true))
        gate.region = hd_range(NULL, 0, 0);
    return gate;
}
