#include "step.h"

#include "error.h"
#include "exchange.h"

bool region_is_sound(const domain *top, const hd_region *region, const hd_scope *scope)
{
    const hd_buffer *buffer = region->buffer;
    const void *open_to = buffer ? load_acquire(&buffer->open_to) : NULL;
    if (!open_to || buffer->runtime != top->runtime || (open_to != top && open_to != scope))
        return false;
    box shape = box_of_region(region, buffer->size);
    return !box_fault(&shape, buffer->size);
}

hd_status step_each(step *self, const hd_region *region, parcel_action act)
{
    self->buffer = region->buffer;
    self->shape = box_of_region(region, self->buffer->size);
    return estate_each(self->buffer->estate, &self->shape, act, self);
}

hd_status step_peek(step *self, const hd_region *region, parcel_action act)
{
    self->buffer = region->buffer;
    self->shape = box_of_region(region, self->buffer->size);
    return self->buffer->estate ? estate_peek(self->buffer->estate, &self->shape, act, self)
                                : HD_OK;
}

static void note_box(step *self, const box *shape)
{
    const size_t facts[] = {shape->offset, shape->width,  shape->rows,
                            shape->pitch,  shape->planes, shape->plane_pitch};
    uint64_t sum = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        sum = sum * UINT64_C(0x9E3779B97F4A7C15) + facts[i];
    step_note(self, sum);
}

void step_note_region(step *self, const hd_region *region)
{
    const hd_buffer *buffer = region->buffer;
    box shape = box_of_region(region, buffer->size);
    step_note(self, buffer->estate ? buffer->estate->serial : 0);
    note_box(self, &shape);
}

uint32_t step_new_version(step *self)
{
    uint32_t *last = &self->top->owners->last_version;
    *last = *last == UINT32_MAX ? 1 : *last + 1;
    return *last;
}

static bool survey(history *found, const box *piece, void *findings)
{
    (void)piece;
    *(unsigned *)findings |= found->written ? SOME_WRITTEN : SOME_UNWRITTEN;
    return true;
}

unsigned step_survey(const step *self, const box *shape)
{
    tracker *histories = &self->buffer->tracker;
    unsigned findings = 0;
    if (!histories->map)
        survey(&histories->whole, shape, &findings);
    else if (!tracker_visit(histories, shape, survey, &findings))
        tracker_visit_all(histories, survey, &findings);
    return findings;
}

hd_status step_transfer(step *self, const box *shape, uint32_t from, uint32_t to, hd_task *handle)
{
    uint32_t here = self->ranks->rank;
    hd_exchange_desc desc = {from == here ? HD_SEND : HD_RECEIVE, .peer = from};
    if (shape) {
        note_box(self, shape);
        desc.data = region_of_box(self->buffer, shape);
        desc.scope = buffer_scope(self->buffer);
    } else if (from == here) {
        desc.after = handle;
        desc.after_count = 1;
    }
    step_note(self, (uint64_t)from << 32 | to);
    exchange_origin origin = {self->file, self->line, true, self->ranks->signature};
    bool to_all = to == HD_EVERY_RANK;
    hd_status status = HD_OK;
    task *added = NULL;
    if (from == here) {
        uint32_t end = to_all ? self->ranks->count : to + 1;
        for (desc.peer = to_all ? 0 : to; desc.peer < end && !status; desc.peer++) {
            if (desc.peer != here)
                status = exchange_submit_locked(self->top->runtime, &desc, &origin, &added);
        }
    } else if (to_all || to == here) {
        status = exchange_submit_locked(self->top->runtime, &desc, &origin, &added);
        if (!status)
            give_handle(added, handle);
    }
    return status;
}

hd_status step_check_read(parcel *one, void *context)
{
    const step *self = context;
    if (one->custody ? one->version : step_survey(self, &one->shape) == SOME_WRITTEN)
        return HD_OK;
    AUTO_WORDS char *where = buffer_describe(self->buffer, &one->shape);
    return error_set(HD_INVALID, "use %zu reads %s, which no earlier task writes", self->index,
                     where);
}

hd_status step_fetch(parcel *one, void *context)
{
    step *self = context;
    bool to_all = self->rank == HD_EVERY_RANK;
    uint32_t end = to_all ? self->ranks->count : self->rank + 1;
    for (uint32_t to = to_all ? 0 : self->rank; one->version && to < end; to++) {
        if (custody_includes(one->custody, to))
            continue;
        hd_status status = step_transfer(self, &one->shape, one->custody->owner, to, NULL);
        if (status || (status = estate_share(self->buffer->estate, one, to)))
            return status;
    }
    return HD_OK;
}

hd_status step_end(step *self, hd_status status)
{
    if (status)
        step_note(self, ~(uint64_t)self->ranks->rank);
    return status;
}
