#include "submit.h"

#include "error.h"
#include "flow.h"
#include "group.h"
#include "wait.h"

#define MAX_ARGS_SIZE ((size_t)1 << 30)
#define QUICK_USES 8
#define SLOT_LOOKAHEAD 4

ALWAYS_INLINE void copy_args(unsigned char *to, const unsigned char *from, size_t size)
{
    if (size == 8)
        memcpy(to, from, 8);
    else if (size == 16)
        memcpy(to, from, 16);
    else if (size)
        memcpy(to, from, size);
}

/* The history of a region that was used before, and has nothing unusual about it. */
ALWAYS_INLINE history *known_history(const domain *self, const hd_region *region, uint32_t *boxes)
{
    hd_buffer *buffer = region->buffer;
    if (unlikely(!buffer || buffer->open_to != self))
        return NULL;
    history *found = &buffer->tracker.whole;
    if (likely(region_is_whole(region))) {
        if (unlikely(buffer->tracker.map))
            return NULL;
    } else {
        if (unlikely(region->planes != 1 ||
                     !(found = tracker_lookup_plane(&buffer->tracker, region))))
            return NULL;
        ++*boxes;
    }
    return likely(found->written && !((uintptr_t)found->group | (uintptr_t)found->spoiled)) ? found
                                                                                            : NULL;
}

ALWAYS_INLINE void write_details(const hd_task_desc *desc, task *slot, use *uses, use_detail *next)
{
    for (size_t i = 0; i < desc->use_count; i++) {
        const hd_region *region = &desc->uses[i].region;
        if (region->width == HD_WHOLE)
            continue;
        uses[i].detail = (uint32_t)((unsigned char *)next - slot->inline_payload);
        next++->shape = box_of_region(region, 0);
    }
}

/* domain_prepare for the common task, at half the cost. NULL, having changed nothing that matters,
 * if the task is anything else. */
ALWAYS_INLINE task *prepare_quickly(domain *self, const hd_task_desc *desc, const request *extra)
{
    size_t use_count = desc->use_count;
    size_t uses_at = round_up(desc->args_size, 8);
    size_t edges_at = uses_at + use_count * sizeof(use);
    if (unlikely(!self->free_slots.count || use_count > QUICK_USES || edges_at > INLINE_PAYLOAD ||
                 (desc->after_count | desc->scratch_size | desc->blocks >> 1 |
                  (uintptr_t)desc->where | (uintptr_t)desc->gate | (uintptr_t)self->lone_groups)))
        return NULL;

    task *slot = self->free_slots.items[self->free_slots.count - 1];
    use *uses = (use *)(slot->inline_payload + uses_at);
    edge *edges = (edge *)(uses + use_count);
    edge *edges_end = edges;
    uint32_t boxes = 0;
    unsigned char *room_end = slot->inline_payload + INLINE_PAYLOAD;
    history *touched[QUICK_USES];
    uint64_t stamp = ++self->stamp;
    for (size_t i = 0; i < use_count; i++) {
        const hd_use *wanted = &desc->uses[i];
        history *past = touched[i] = known_history(self, &wanted->region, &boxes);
        uint32_t mode = wanted->mode;
        uses[i] = (use){wanted->region.buffer, mode, 0};
        if (unlikely(!past))
            return NULL;
        ptrdiff_t room = room_end - (unsigned char *)(edges_end + 1);
        if (mode == HD_READ) {
            if (unlikely(room < 0 || !ref_list_reserve(&past->readers)))
                return NULL;
            edges_end = edges_add(edges_end, stamp, past->writer, HD_HAZARD_READ_AFTER_WRITE);
        } else {
            uint32_t readers = past->readers.count;
            if (unlikely(!mode_writes(mode) || room < (ptrdiff_t)(readers * sizeof(edge))))
                return NULL;
            if (mode == HD_READWRITE)
                edges_end = edges_add(edges_end, stamp, past->writer, HD_HAZARD_READ_AFTER_WRITE);
            else if (!readers)
                edges_end = edges_add(edges_end, stamp, past->writer, HD_HAZARD_WRITE_AFTER_WRITE);
            for (uint32_t r = 0; r < readers; r++)
                edges_end =
                    edges_add(edges_end, stamp, past->readers.items[r], HD_HAZARD_WRITE_AFTER_READ);
        }
    }
    if (boxes) {
        if (unlikely((unsigned char *)edges_end + boxes * sizeof(use_detail) > room_end))
            return NULL;
        write_details(desc, slot, uses, (use_detail *)edges_end);
    }

    slot->payload = slot->inline_payload;
    copy_args(slot->inline_payload, desc->args, desc->args_size);
    task_ref added = {
        slot, domain_enrol(self, slot, desc, extra, edges_at, (uint32_t)(edges_end - edges))};
    if (boxes > 1)
        slot->traits |= TRAIT_LONG;
    agent *outside = &self->runtime->outside;
    if (profiling(outside, HD_PROFILE_EDGE)) {
        profile_live_edges(outside, slot);
        for (size_t i = 0; i < use_count; i++) {
            if (uses[i].mode != HD_WRITE)
                profile_swept_edge(outside, added.id, touched[i]->writer,
                                   HD_HAZARD_READ_AFTER_WRITE);
        }
    }
    for (size_t i = 0; i < use_count; i++) {
        if (uses[i].mode == HD_READ)
            history_add_reader(touched[i], added);
        else
            history_set_writer(touched[i], added);
    }
    return slot;
}

/* Its lines are in some worker's cache; asking early keeps the next submission from waiting. */
ALWAYS_INLINE void prefetch_next_slot(const domain *self, bool long_task)
{
    if (unlikely(self->free_slots.count < SLOT_LOOKAHEAD))
        return;
    const char *next =
        (const char *)self->free_slots.items[self->free_slots.count - SLOT_LOOKAHEAD];
    __builtin_prefetch(next, 1);
    __builtin_prefetch(next + CACHE_LINE, 1);
    __builtin_prefetch(next + 2 * CACHE_LINE, 1);
    __builtin_prefetch(next + 3 * CACHE_LINE, 1);
    if (long_task) {
        __builtin_prefetch(next + 4 * CACHE_LINE, 1);
        __builtin_prefetch(next + 5 * CACHE_LINE, 1);
    }
}

ALWAYS_INLINE void launch(domain *self, task *added)
{
    hd_runtime *runtime = self->runtime;
    if (unlikely(added->sched.priority || (added->traits & TRAIT_RESTRICTED)) &&
        load_relaxed(&runtime->runs_successors))
        store_relaxed(&runtime->runs_successors, false);
    prefetch_next_slot(self, added->traits & TRAIT_LONG);
    bool may_wait = added->sched.priority <= 0 && !(added->traits & (TRAIT_BARE | TRAIT_ACQUIRE));
    if (likely(runtime->late_intake && may_wait && intake_publish(&runtime->intake, added))) {
        /* No fence: a worker on its way to sleep waits for the domain's lock to be free. */
        park_wake_any(&runtime->park, &runtime->outside);
    } else {
        if (runtime->scheduler.submitted && !(added->traits & TRAIT_BARE))
            runtime->scheduler.submitted(runtime->scheduler_state, &added->sched);
        task_link(&runtime->outside, added);
    }
}

void domain_launch(domain *self, task *prepared)
{
    launch(self, prepared);
    /* If this fails, the next submission or wait tries again, and says so. */
    if (unlikely(self->lone_groups) && !(prepared->traits & TRAIT_CLOSES))
        (void)groups_close_lone(self);
}

static COLD hd_status explain_bad_desc(const hd_runtime *runtime, const hd_task_desc *desc)
{
    if (!desc->kernel)
        return error_set(HD_INVALID, "it has no kernel");
    if (desc->kernel->runtime != runtime)
        return error_set(HD_INVALID, "its kernel is of another runtime");
    if (desc->use_count > HD_MAX_USES)
        return error_set(HD_INVALID, "it has %zu uses; the limit is %d", desc->use_count,
                         HD_MAX_USES);
    if (desc->args_size > MAX_ARGS_SIZE)
        return error_set(HD_INVALID, "it has %zu bytes of arguments; the limit is 1 GiB",
                         desc->args_size);
    return error_set(HD_INVALID, "its `uses` or `args` is NULL, but not empty");
}

static COLD hd_status name_refused(const hd_task_desc *desc, const char *file, int line)
{
    hd_error error = *hd_last_error();
    error.kernel = desc->kernel ? desc->kernel->name : "no kernel";
    error.file = file;
    error.line = line;
    g_autofree char *who = describe_task_facts(0, error.kernel, error.file, error.line);
    error_copy(&error);
    return error_prefix("%s was refused", who);
}

/* The gate is ordered like any other read, so it becomes one more use. */
static COLD hd_status prepare_gated(domain *self, const hd_task_desc *desc, request extra,
                                    task **prepared)
{
    if (desc->gate->rows > 1 || desc->gate->planes > 1)
        return error_set(HD_INVALID, "its gate must be a range, not a box");
    self->gated_uses.count = 0;
    if (!array_reserve(&self->gated_uses, desc->use_count + 1))
        return error_no_memory("a task");
    hd_task_desc gated = *desc;
    gated.uses = self->gated_uses.items;
    for (size_t i = 0; i < desc->use_count; i++)
        self->gated_uses.items[i] = desc->uses[i];
    self->gated_uses.items[gated.use_count++] = hd_read(*desc->gate);
    extra.traits |= TRAIT_GATED;
    return domain_prepare(self, &gated, &extra, prepared);
}

static __attribute__((noinline)) task *prepare_slowly(domain *self, const hd_task_desc *desc,
                                                      const char *file, int line)
{
    request extra = {.file = file, .line = line};
    task *added = NULL;
    hd_status status = desc->gate ? prepare_gated(self, desc, extra, &added)
                                  : domain_prepare(self, desc, &extra, &added);
    return status ? NULL : added;
}

hd_status hd_submit_sized(hd_runtime *runtime, size_t desc_size, const char *file, int line,
                          const hd_task_desc *desc, hd_task *handle)
{
    hd_task_desc resized;
    hd_status status = runtime_check_outside(runtime, "submit to");
    if (unlikely(status))
        return status;
    if (unlikely(desc_size != sizeof *desc || !desc)) {
        if ((status = descriptor_copy(&resized, sizeof resized, desc, desc_size, "hd_task_desc")))
            return status;
        desc = &resized;
    }
    const request extra = {.file = file, .line = line};
    if (unlikely(!desc->kernel || desc->kernel->runtime != runtime ||
                 desc->use_count > HD_MAX_USES || desc->args_size > MAX_ARGS_SIZE ||
                 (desc->use_count && !desc->uses) || (desc->args_size && !desc->args))) {
        explain_bad_desc(runtime, desc);
        return name_refused(desc, file, line);
    }

    domain *top = &runtime->domain;
    spin_lock(&top->lock);
    window_admit(runtime);
    task *added = prepare_quickly(top, desc, &extra);
    if (unlikely(!added) && !(added = prepare_slowly(top, desc, file, line))) {
        spin_unlock(&top->lock);
        return name_refused(desc, file, line);
    }
    if (handle) {
        added->ledger.named = true;
        *handle = (hd_task){added, added->ledger.id, 0};
    }
    if (unlikely(top->lone_groups))
        domain_launch(top, added);
    else
        launch(top, added);
    spin_unlock(&top->lock);
    return HD_OK;
}

hd_status hd_cancel(hd_runtime *runtime, hd_task handle)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    task *live;
    failure *cause;
    spin_lock(&runtime->domain.lock);
    status = domain_resolve(&runtime->domain, handle, &live, &cause);
    if (live)
        task_raise(live, SIGNAL_CANCELLED);
    spin_unlock(&runtime->domain.lock);
    return status;
}
