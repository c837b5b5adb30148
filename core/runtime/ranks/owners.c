/* The calls of <heddle/owners.h>, and the limits on what one rank may do alone. */
#include "step.h"

#include "device/queued.h"
#include "device/replica.h"
#include "error.h"
#include "window.h"

#include <sys/mman.h>
#include <unistd.h>

static hd_status check_call(hd_runtime *runtime, const hd_region *region, uint32_t rank)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    const hd_buffer *buffer = region->buffer;
    if (seat_of_caller(runtime))
        return error_set(HD_INVALID, "a kernel runs on its own rank only, so it may not call this");
    if (rank != HD_EVERY_RANK && rank >= hd_rank_count(runtime))
        return error_set(HD_INVALID, "there is no rank %u among %u", rank, hd_rank_count(runtime));
    if (!buffer || !region_is_sound(&runtime->domain, &(hd_region){.buffer = region->buffer},
                                    buffer_scope(buffer)))
        return error_set(HD_INVALID,
                         "its buffer is NULL, dropped, or another runtime's, task's or graph's");
    box shape = box_of_region(region, buffer->size);
    const char *fault = box_fault(&shape, buffer->size);
    return fault ? refuse_region(0, buffer, &shape, fault) : HD_OK;
}

typedef struct call {
    const char *name;
    parcel_action check; /* it changes nothing */
    parcel_action act;
    bool gives_owners;
} call;

static hd_status carry_out(step *self, const call *what, const hd_region *region)
{
    hd_buffer *buffer = region->buffer;
    domain *top = self->top;
    hd_status status = step_each(self, region, what->check);
    if (status || self->ranks->count == 1 || (!buffer->estate && !what->gives_owners))
        return status;
    if (!top->owners && !(top->owners = calloc(1, sizeof(owners))))
        return error_no_memory("the owners of a region");
    top->no_quick_path = true;
    if (!buffer->estate &&
        !(buffer->estate = estate_new(buffer->size, ++top->owners->estates_made)))
        return step_end(self, error_no_memory("the owners of a region"));
    step_note(self, (uint64_t)g_str_hash(what->name) << 32 | self->rank);
    step_note_region(self, region);
    return step_end(self, step_each(self, region, what->act));
}

static hd_status make_call(hd_runtime *runtime, const call *what, const hd_region *region,
                           uint32_t rank)
{
    hd_status status = check_call(runtime, region, rank);
    if (!status) {
        step self = {&runtime->domain, runtime->ranks, .rank = rank};
        spin_lock(&self.top->lock);
        window_admit(runtime);
        status = carry_out(&self, what, region);
        spin_unlock(&self.top->lock);
    }
    return status ? error_prefix("%s was refused", what->name) : HD_OK;
}

/* How a rank has cut its own histories depends on timing, so the map cannot take them over. */
static hd_status check_evenly_written(parcel *one, void *context)
{
    const step *self = context;
    if (one->custody || self->rank == HD_EVERY_RANK ||
        step_survey(self, &one->shape) != (SOME_WRITTEN | SOME_UNWRITTEN))
        return HD_OK;
    AUTO_WORDS char *where = buffer_describe(self->buffer, &one->shape);
    return error_set(HD_INVALID,
                     "only some of %s are written; give those and the others their owner in "
                     "separate calls",
                     where);
}

static hd_status hand_over(parcel *one, void *context)
{
    step *self = context;
    hd_status status = step_fetch(one, self);
    if (self->rank == HD_EVERY_RANK) {
        *one = (parcel){0};
        return status;
    }
    bool is_unowned = !one->custody;
    if (!status && (is_unowned || one->custody->owner != self->rank))
        status = estate_give(self->buffer->estate, one, self->rank);
    if (!status && is_unowned && step_survey(self, &one->shape) == SOME_WRITTEN)
        one->version = step_new_version(self);
    step_note(self, one->version);
    return status;
}

hd_status hd_own(hd_runtime *runtime, hd_region region, uint32_t rank)
{
    static const call own = {"hd_own", check_evenly_written, hand_over, true};
    return make_call(runtime, &own, &region, rank);
}

hd_status hd_bring(hd_runtime *runtime, hd_region region, uint32_t rank)
{
    static const call bring = {"hd_bring", step_check_read, step_fetch, false};
    return make_call(runtime, &bring, &region, rank);
}

static bool is_copy(const step *self, const parcel *one)
{
    return one->custody && one->version && one->custody->owner != self->ranks->rank;
}

static hd_status look_for_keepers(parcel *one, void *context)
{
    step *self = context;
    self->keeps_some |= !is_copy(self, one);
    return HD_OK;
}

static void give_back_pages(unsigned char *start, size_t length)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t skipped = -(uintptr_t)start & (page - 1);
    if (length >= skipped + page)
        (void)madvise(start + skipped, (length - skipped) / page * page, MADV_DONTNEED);
}

void owners_give_back(hd_buffer *buffer, const box *shape)
{
    if (shape->width == buffer->size) {
        buffer_free_memory(buffer);
        store_release(&buffer->data, NULL);
        return;
    }
    /* The access checker would blame a kernel for the change, and a device that works on host
     * memory may have pinned the pages. */
    unsigned char *data = buffer->runtime->checker ? NULL : load_acquire(&buffer->data);
    for (uint32_t i = 0; i < buffer->runtime->queued_count; i++)
        data = queued_is_unified(buffer->runtime->queued[i]) ? NULL : data;
    for (size_t row = 0; data && row < shape->rows * shape->planes; row++)
        give_back_pages(data + shape->offset + row / shape->rows * shape->plane_pitch +
                            row % shape->rows * shape->pitch,
                        shape->width);
}

static hd_status submit_giving_back(const step *self, const box *shape)
{
    hd_buffer *buffer = self->buffer;
    const residence *on_devices = load_acquire(&buffer->residence);
    if (buffer->kind != BUFFER_OWNED || (on_devices && on_devices->wrapped))
        return HD_OK;
    hd_task_desc desc = {.kernel = runtime_own_kernel(buffer->runtime, "forget"),
                         HD_USES(hd_write(region_of_box(buffer, shape)))};
    request extra = {.traits = TRAIT_DROPS | TRAIT_BARE, .follows = &buffer->untracked};
    return desc.kernel ? domain_submit(self->top, &desc, &extra, NULL) : error_no_memory("a task");
}

/* Stale copies take room too, so this does not ask who has a current one. */
static hd_status end_copies(parcel *one, void *context)
{
    step *self = context;
    hd_status status =
        one->custody ? estate_give(self->buffer->estate, one, one->custody->owner) : HD_OK;
    if (status)
        return status;
    if (self->keeps_some)
        return is_copy(self, one) ? submit_giving_back(self, &one->shape) : HD_OK;
    /* In one piece, since parcels may be narrower than a page. */
    box all = box_simplified(self->shape);
    return self->index++ ? HD_OK : submit_giving_back(self, &all);
}

hd_status hd_forget(hd_runtime *runtime, hd_region region)
{
    static const call forget = {"hd_forget", look_for_keepers, end_copies, false};
    return make_call(runtime, &forget, &region, HD_EVERY_RANK);
}

static hd_status check_acquire(parcel *one, void *context)
{
    const step *self = context;
    const custody *held = one->custody;
    const char *fault = NULL;
    if (!held)
        return HD_OK;
    if (self->mode == HD_READ)
        fault = custody_includes(held, self->rank) || !one->version
                    ? NULL
                    : "this rank has no copy; call hd_bring on every rank first";
    else if (held->owner != self->rank)
        fault = "only the owner may acquire them to write";
    else if (held->copy_count)
        fault = "other ranks have copies; call hd_forget on every rank first";
    else if (!one->version)
        fault = "the other ranks would take them to be unwritten still; use HD_BUFFER_ZEROED";
    if (!fault)
        return HD_OK;
    AUTO_WORDS char *where = buffer_describe(self->buffer, &one->shape);
    return error_set(HD_INVALID, "this is rank %u, rank %u owns %s, and %s", self->rank,
                     held->owner, where, fault);
}

hd_status owners_admit_acquire(domain *top, const hd_use *wanted, const hd_scope *scope)
{
    ranks *all = top->runtime->ranks;
    step self = {top, all, .rank = all->rank, .mode = wanted->mode};
    return region_is_sound(top, &wanted->region, scope)
               ? step_peek(&self, &wanted->region, check_acquire)
               : HD_OK;
}
