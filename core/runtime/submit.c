#include "submit.h"

#include "error.h"
#include "flow.h"
#include "graph.h"
#include "group.h"
#include "nest.h"
#include "ranks/owners.h"
#include "scheduling/outlook.h"
#include "window.h"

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
    if (unlikely(!buffer || load_acquire(&buffer->open_to) != self))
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

ALWAYS_INLINE bool is_plain(const hd_task_desc *desc)
{
    return desc->use_count <= QUICK_USES &&
           !(desc->kernel->particular | desc->after_count | desc->scratch_size | desc->blocks >> 1 |
             desc->binding_count | (uintptr_t)desc->where | (uintptr_t)desc->gate |
             (uintptr_t)desc->scope | (uintptr_t)desc->record);
}

/* domain_prepare for a plain task on known regions, at half the cost. NULL, having changed nothing
 * that matters, if the task is anything else. */
ALWAYS_INLINE task *prepare_quickly(domain *self, const hd_task_desc *desc, const request *extra)
{
    size_t use_count = desc->use_count;
    size_t uses_at = round_up(desc->args_size, 8);
    size_t edges_at = uses_at + use_count * sizeof(use);
    if (unlikely(!self->free_slots.count || edges_at > INLINE_PAYLOAD || self->lone_groups ||
                 self->no_quick_path))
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
        uses[i] = (use){.buffer = wanted->region.buffer, .mode = (uint16_t)mode};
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

static void introduce(const hd_runtime *runtime, task *added)
{
    if (runtime->outlook_size)
        outlook_reset(added);
    if (runtime->scheduler.flags & HD_SCHEDULER_LOOKS_AHEAD)
        outlook_list_as_successor(added);
    if (runtime->scheduler.submitted)
        runtime->scheduler.submitted(runtime->scheduler_state, &added->sched);
}

static void link_now(agent *linker, task *added)
{
    if (!(added->traits & TRAIT_BARE))
        introduce(linker->runtime, added);
    task_link(linker, added);
}

ALWAYS_INLINE void launch_at_top(hd_runtime *runtime, task *added)
{
    prefetch_next_slot(&runtime->domain, added->traits & TRAIT_LONG);
    bool may_wait = added->sched.priority <= 0 && !(added->traits & (TRAIT_BARE | TRAIT_ACQUIRE));
    /* Taking in a task that only a driver can run would wake a host worker for nothing. */
    if (unlikely(added->traits & TRAIT_RESTRICTED))
        may_wait &= (added->sched.devices & runtime->host_devices) != 0;
    /* No fence: a worker on its way to sleep waits for the domain's lock to be free. */
    if (likely(runtime->late_intake && may_wait && intake_publish(&runtime->intake, added)))
        park_wake_any(&runtime->park, &runtime->outside);
    else
        link_now(&runtime->outside, added);
}

void domain_launch(domain *self, task *prepared)
{
    uint16_t traits = prepared->traits;
    heed_hints(self->runtime, prepared);
    if (traits & TRAIT_BARE)
        count_up(&self->bare_submitted);
    if (self->kind == DOMAIN_TOP) {
        launch_at_top(self->runtime, prepared);
    } else if (self->kind == DOMAIN_NEST) {
        atomic_fetch_add(&self->outstanding, 1);
        link_now(self->agent, prepared);
        agent_share_surplus(self->agent, NULL); /* the parent goes on running */
    }
    /* If this fails, the next submission or wait tries again, and says so. */
    if (self->lone_groups && !(traits & TRAIT_CLOSES))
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

hd_status name_refused(const char *kernel, const char *file, int line)
{
    hd_error error = *hd_last_error();
    error.kernel = kernel;
    error.file = file;
    error.line = line;
    error_copy(&error);
    return file ? error_prefix("task (%s, submitted at %s:%d) was refused", kernel, file, line)
                : error_prefix("task (%s) was refused", kernel);
}

hd_status domain_copy_uses(domain *self, const hd_task_desc *desc, hd_task_desc *ours,
                           request *extra)
{
    if (desc->gate && (desc->gate->rows > 1 || desc->gate->planes > 1))
        return error_set(HD_INVALID, "its gate must be a range, not a box");
    if (!array_reserve(&self->own_uses, desc->use_count + 1))
        return error_no_memory("a task");
    *ours = *desc;
    ours->uses = self->own_uses.items;
    for (size_t i = 0; i < desc->use_count; i++)
        self->own_uses.items[i] = desc->uses[i];
    if (desc->gate) {
        self->own_uses.items[ours->use_count++] = hd_read(*desc->gate);
        extra->traits |= TRAIT_GATED;
    }
    return HD_OK;
}

hd_status domain_submit(domain *self, const hd_task_desc *desc, const request *extra,
                        hd_task *handle)
{
    task *added;
    hd_status status = domain_prepare(self, desc, extra, &added);
    if (status)
        return status;
    give_handle(added, handle);
    domain_launch(self, added);
    return HD_OK;
}

static hd_status submit_locked(domain *self, const hd_task_desc *desc, request extra,
                               hd_task *handle)
{
    hd_task_desc ours = {0};
    hd_status status = HD_OK;
    if (desc->gate || self->kind == DOMAIN_NEST) {
        if ((status = domain_copy_uses(self, desc, &ours, &extra)))
            return status;
        desc = &ours;
    }
    for (size_t i = 0; self->kind == DOMAIN_NEST && i < desc->use_count && !status; i++)
        status = nest_admit_use(self, &self->own_uses.items[i], i);
    if (status)
        return status;
    return unlikely(self->owners) ? owners_submit(self, desc, &extra, handle)
                                  : domain_submit(self, desc, &extra, handle);
}

hd_status submit_anywhere(hd_runtime *runtime, const hd_task_desc *desc, request extra,
                          hd_task *handle)
{
    domain *home;
    hd_status status;
    if (desc->record) {
        status = graph_record(runtime, desc, extra, handle);
    } else if (desc->binding_count) {
        status = error_set(HD_INVALID, "it has bindings, but is not being recorded");
    } else if ((status = domain_of_caller(runtime, &home)) == HD_OK) {
        spin_lock(&home->lock);
        domain_admit(home);
        status = submit_locked(home, desc, extra, handle);
        spin_unlock(&home->lock);
    }
    return status ? name_refused(desc->kernel->name, extra.file, extra.line) : HD_OK;
}

hd_status hd_submit_sized(hd_runtime *runtime, size_t desc_size, const char *file, int line,
                          const hd_task_desc *desc, hd_task *handle)
{
    hd_task_desc resized;
    hd_status status = runtime_check(runtime);
    if (unlikely(status))
        return status;
    if (unlikely(desc_size != sizeof *desc || !desc)) {
        if ((status = descriptor_copy(&resized, sizeof resized, desc, desc_size, "hd_task_desc")))
            return status;
        desc = &resized;
    }
    if (unlikely(!desc->kernel || desc->kernel->runtime != runtime ||
                 desc->use_count > HD_MAX_USES || desc->args_size > MAX_ARGS_SIZE ||
                 (desc->use_count && !desc->uses) || (desc->args_size && !desc->args))) {
        explain_bad_desc(runtime, desc);
        return name_refused(desc->kernel ? desc->kernel->name : "no kernel", file, line);
    }

    const request extra = {.file = file, .line = line};
    if (likely(is_plain(desc) && !current_seat)) {
        domain *top = &runtime->domain;
        spin_lock(&top->lock);
        window_admit(runtime);
        task *added = prepare_quickly(top, desc, &extra);
        if (likely(added)) {
            give_handle(added, handle);
            heed_hints(runtime, added);
            launch_at_top(runtime, added);
        }
        spin_unlock(&top->lock);
        if (likely(added))
            return HD_OK;
    }
    return submit_anywhere(runtime, desc, extra, handle);
}
