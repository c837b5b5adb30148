/* The general way from a descriptor to a task with edges. */
#include "submit.h"

#include "device/eligible.h"
#include "dump.h"
#include "error.h"
#include "group.h"
#include "ranks/channel.h"
#include "scope.h"
#include "spoil.h"

#define MAX_EDGES ((uint32_t)1 << 27)

/* What is learnt about a task on the way to its slot. */
typedef struct draft {
    const hd_task_desc *desc;
    const request *extra;
    uint32_t detail_count;
    uint16_t traits;
    bool meets_group; /* it uses a group, or bytes that are in one */
    bool reads_spoiled;
    bool reshaped; /* histories were cut, so the touches gathered so far are stale */
    bool has_untracked;
    failure *inherited; /* from a swept task that it is to follow; shared */
} draft;

static COLD hd_status out_of_memory(void)
{
    return error_no_memory("a task's dependencies");
}

hd_status refuse_region(size_t index, const hd_buffer *buffer, const box *shape, const char *fault)
{
    AUTO_WORDS char *where = buffer_describe(buffer, shape);
    return error_set(HD_INVALID, "use %zu is %s, which has %zu bytes: %s", index, where,
                     buffer->size, fault);
}

static COLD hd_status refuse_use(const domain *self, const draft *task_draft, size_t index)
{
    const hd_use *one = &task_draft->desc->uses[index];
    const hd_buffer *buffer = one->region.buffer;
    if (!buffer)
        return error_set(HD_INVALID, "use %zu has no buffer", index);
    if (buffer->runtime != self->runtime)
        return error_set(HD_INVALID, "use %zu is of another runtime's buffer", index);
    const void *open_to = load_relaxed(&buffer->open_to);
    if (open_to == self || (open_to && open_to == task_draft->desc->scope))
        return error_set(HD_INVALID, "use %zu has mode %d, which is none", index, one->mode);
    const char *what = !open_to ? "a buffer that was dropped or detached"
                       : buffer->kind == BUFFER_SCOPE_SCRATCH
                           ? "scratch of a scope that the task is not in"
                       : buffer->kind == BUFFER_GRAPH_SCRATCH
                           ? "scratch of a graph that the task is not recorded in"
                           : "a buffer that a task made, and has until it ends";
    return error_set(HD_INVALID, "use %zu is of %s", index, what);
}

static COLD hd_status refuse_unwritten(const draft *self, const touch *one)
{
    hd_buffer *buffer = self->desc->uses[one->use].region.buffer;
    box piece = tracker_piece(&buffer->tracker, one->history);
    AUTO_WORDS char *where = buffer_describe(buffer, &piece);
    return error_set(HD_INVALID, "use %u reads %s, which no earlier task writes", one->use, where);
}

static bool add_touch(domain *self, history *found, const hd_use *one, size_t index)
{
    return array_push(&self->touches, (touch){found, one->mode, (uint32_t)index});
}

static hd_status gather_by_search(domain *self, draft *task_draft, size_t index, const box *shape,
                                  bool first_pass)
{
    const hd_use *one = &task_draft->desc->uses[index];
    tracker *histories = &one->region.buffer->tracker;
    if (first_pass)
        tracker_prepare(histories, shape, &task_draft->reshaped);
    if (!tracker_carve(histories, shape, &self->cells, &task_draft->reshaped) ||
        !array_push(&self->carved, (uint32_t)index))
        return out_of_memory();
    for (uint32_t i = 0; i < self->cells.count; i++) {
        if (!add_touch(self, &self->cells.items[i]->history, one, index))
            return out_of_memory();
    }
    return HD_OK;
}

/* A use that orders nothing, being untracked or empty, must still hold back a drop. */
static COLD hd_status plan_untracked(draft *task_draft, hd_buffer *buffer)
{
    task_draft->has_untracked = true;
    return ref_list_reserve(&buffer->untracked) ? HD_OK : out_of_memory();
}

static COLD hd_status check_rare_mode(domain *self, draft *task_draft, const hd_use *one,
                                      size_t index)
{
    if (one->mode == HD_UNTRACKED) {
        if (self->runtime->prefetches && self->kind != DOMAIN_RECORDING)
            store_relaxed(&one->region.buffer->real->is_ever_untracked, true);
        return plan_untracked(task_draft, one->region.buffer);
    }
    if (!mode_is_grouped(one->mode))
        return refuse_use(self, task_draft, index);
    if (one->mode == HD_REDUCE && (!one->reducer || one->reducer->init->runtime != self->runtime))
        return error_set(HD_INVALID, "use %zu reduces, but has no reducer of this runtime", index);
    task_draft->traits |= TRAIT_GROUPED;
    task_draft->meets_group = true;
    task_draft->detail_count += region_is_whole(&one->region);
    return HD_OK;
}

static hd_status gather_use(domain *self, draft *task_draft, size_t index, bool first_pass)
{
    const hd_use *one = &task_draft->desc->uses[index];
    hd_buffer *buffer = one->region.buffer;
    const void *open_to = buffer ? load_acquire(&buffer->open_to) : NULL;
    if (!open_to || (open_to != self && open_to != task_draft->desc->scope))
        return refuse_use(self, task_draft, index);
    if (one->mode < HD_READ || one->mode > HD_READWRITE) {
        hd_status status = check_rare_mode(self, task_draft, one, index);
        if (status)
            return status;
    }

    box shape = box_of_region(&one->region, buffer->tracker.size);
    if (!region_is_whole(&one->region)) {
        task_draft->detail_count++;
        const char *fault = box_fault(&shape, buffer->tracker.size);
        if (fault)
            return refuse_region(index, buffer, &shape, fault);
        if (box_is_empty(&shape))
            return plan_untracked(task_draft, buffer);
        shape = box_simplified(shape);
    }
    if (one->mode == HD_UNTRACKED)
        return HD_OK;
    history *found = tracker_lookup(&buffer->tracker, &shape);
    if (found)
        return add_touch(self, found, one, index) ? HD_OK : out_of_memory();
    return gather_by_search(self, task_draft, index, &shape, first_pass);
}

/* Lists the histories that the task touches. */
static hd_status gather(domain *self, draft *task_draft)
{
    self->carved.count = 0;
    for (bool first_pass = true;; first_pass = false) {
        self->touches.count = 0;
        task_draft->detail_count = 0;
        task_draft->reshaped = false;
        for (size_t i = 0; i < task_draft->desc->use_count; i++) {
            hd_status status = gather_use(self, task_draft, i, first_pass);
            if (status)
                return status;
        }
        if (!task_draft->reshaped || task_draft->desc->use_count == 1)
            break;
    }
    for (uint32_t i = 0; i < self->touches.count; i++) {
        const touch *one = &self->touches.items[i];
        if (!one->history->written && one->mode != HD_WRITE)
            return refuse_unwritten(task_draft, one);
        task_draft->meets_group |= one->history->group != NULL;
    }
    return HD_OK;
}

static void add_edge(domain *self, task_ref earlier, hd_hazard hazard)
{
    edge *end = edges_add(self->edges.items + self->edges.count, self->stamp, earlier, hazard);
    self->edges.count = (uint32_t)(end - self->edges.items);
}

static void add_edges(domain *self, const ref_list *earlier, hd_hazard hazard)
{
    for (uint32_t i = 0; i < earlier->count; i++)
        add_edge(self, earlier->items[i], hazard);
}

/* Once and for all, since predecessors point into the array. */
static bool reserve_edges(domain *self, const draft *task_draft)
{
    const ref_list *follows = task_draft->extra->follows;
    size_t most = MIN(task_draft->desc->after_count, MAX_EDGES) + (follows ? follows->count : 0);
    for (uint32_t i = 0; i < self->touches.count; i++) {
        const touch *one = &self->touches.items[i];
        most += 1 + (one->mode == HD_READ ? 0 : one->history->readers.count);
    }
    self->edges.count = 0;
    return most < MAX_EDGES && array_reserve(&self->edges, most + 1);
}

static bool infer_edges(domain *self, draft *task_draft)
{
    for (uint32_t i = 0; i < self->touches.count; i++) {
        history *past = self->touches.items[i].history;
        uint32_t mode = self->touches.items[i].mode;
        if (mode_reads(mode)) {
            add_edge(self, past->writer, HD_HAZARD_READ_AFTER_WRITE);
            task_draft->reads_spoiled |= past->spoiled != NULL;
        } else if (mode == HD_REDUCE) {
            continue;
        } else if (!past->readers.count) { /* otherwise the readers stand between */
            add_edge(self, past->writer, HD_HAZARD_WRITE_AFTER_WRITE);
        }
        if (mode != HD_READ)
            add_edges(self, &past->readers, HD_HAZARD_WRITE_AFTER_READ);
        else if (!ref_list_reserve(&past->readers))
            return false;
    }
    return true;
}

static hd_status add_explicit_edges(domain *self, draft *task_draft)
{
    const hd_task_desc *desc = task_draft->desc;
    if (!desc->after)
        return error_set(HD_INVALID, "`after` is NULL, but after_count is %zu", desc->after_count);
    for (size_t i = 0; i < desc->after_count; i++) {
        domain *home;
        if (!desc->after[i].id && !desc->after[i].slot)
            continue;
        if (domain_of_handle(self->runtime, desc->after[i], &home))
            return error_prefix("after[%zu]", i);
        if (home != self || desc->after[i].parent != self->parent_id)
            return error_set(HD_INVALID, "after[%zu] is %s", i,
                             home->kind == DOMAIN_EVENTS
                                 ? "an event; a task waits for one with hd_suspend"
                                 : "not an earlier sibling of the task");
        task *earlier = task_of_handle(desc->after[i]);
        failure *cause = earlier ? NULL : past_outcome(self->runtime, desc->after[i]);
        if (earlier)
            add_edge(self, (task_ref){earlier, desc->after[i].id}, HD_HAZARD_AFTER);
        if (cause) {
            failure_keep_earliest(&task_draft->inherited, cause);
            failure_drop(cause);
        }
    }
    return HD_OK;
}

static COLD unsigned char *spill(task *slot, size_t size)
{
    ledger *entry = &slot->ledger;
    if (entry->spill_size < size) {
        free(entry->spill);
        entry->spill_size = round_up(size, 512);
        entry->spill = allocate_aligned(APART, entry->spill_size);
        if (!entry->spill)
            entry->spill_size = 0;
    }
    return entry->spill;
}

/* The last step that can fail. */
static task *take_slot(domain *self, const draft *task_draft)
{
    const hd_task_desc *desc = task_draft->desc;
    size_t edges_at = round_up(desc->args_size, 8) + desc->use_count * sizeof(use);
    size_t details_at = edges_at + self->edges.count * sizeof(edge);
    size_t size = details_at + task_draft->detail_count * sizeof(use_detail);
    task *slot = domain_next_slot(self);
    if (!slot)
        return NULL;
    slot->payload = size <= INLINE_PAYLOAD ? slot->inline_payload : spill(slot, size);
    if (!slot->payload)
        return NULL;
    domain_enrol(self, slot, desc, task_draft->extra, edges_at, self->edges.count);
    if (self->edges.count)
        memcpy(task_edges(slot), self->edges.items, self->edges.count * sizeof(edge));
    if (desc->args_size)
        memcpy(slot->payload, desc->args, desc->args_size);
    use *uses = task_uses(slot);
    for (size_t i = 0; i < desc->use_count; i++) {
        const hd_use *one = &desc->uses[i];
        uses[i] = (use){.buffer = one->region.buffer, .mode = (uint16_t)one->mode};
        if (region_is_whole(&one->region) && !mode_is_grouped(one->mode))
            continue;
        uses[i].detail = (uint32_t)details_at;
        details_at += sizeof(use_detail);
        task_detail(slot, &uses[i])->shape =
            box_of_region(&one->region, one->region.buffer->tracker.size);
    }
    return slot;
}

static COLD void inherit_from_swept(domain *self, const draft *task_draft, task *added)
{
    if (task_draft->inherited) {
        task_inherit(added, task_draft->inherited);
        failure_drop(task_draft->inherited);
        task_raise(added, SIGNAL_TAINTED);
    }
    for (uint32_t i = 0; i < self->touches.count; i++) {
        const touch *one = &self->touches.items[i];
        if (!one->history->spoiled || !mode_reads(one->mode))
            continue;
        hd_buffer *buffer = task_uses(added)[one->use].buffer;
        box piece = tracker_piece(&buffer->tracker, one->history);
        task_reads_spoiled(added, buffer, &piece, one->history->spoiled);
    }
}

static void profile_edges(domain *self, const hd_task_desc *desc, const task *added)
{
    agent *linker = self->agent;
    uint64_t id = added->sched.id;
    profile_live_edges(linker, added);
    for (uint32_t i = 0; i < self->touches.count; i++) {
        const touch *one = &self->touches.items[i];
        if (mode_reads(one->mode))
            profile_swept_edge(linker, id, one->history->writer, HD_HAZARD_READ_AFTER_WRITE);
    }
    for (size_t i = 0; i < desc->after_count; i++)
        profile_swept_edge(linker, id, (task_ref){desc->after[i].slot, desc->after[i].id},
                           HD_HAZARD_AFTER);
}

static void record_in_histories(domain *self, task_ref added)
{
    for (uint32_t i = 0; i < self->touches.count; i++) {
        history *past = self->touches.items[i].history;
        uint32_t mode = self->touches.items[i].mode;
        if (self->kind == DOMAIN_NEST && self->runtime->queued_count)
            past->colour = 1; /* for host_side_regain */
        if (mode == HD_READ) {
            history_add_reader(past, added);
        } else if (mode_writes(mode)) {
            history_set_writer(past, added);
            past->written = true;
            past->group = NULL;
            if (past->spoiled)
                history_spoil(past, NULL);
        }
    }
}

static COLD void record_rarities(domain *self, const draft *task_draft, task *added)
{
    const use *uses = task_uses(added);
    for (uint32_t i = 0; task_draft->has_untracked && i < added->use_count; i++) {
        box shape = use_box(added, &uses[i]);
        if (uses[i].mode == HD_UNTRACKED || box_is_empty(&shape))
            ref_list_add(&uses[i].buffer->untracked, (task_ref){added, added->sched.id});
    }
    for (uint32_t i = 0; i < self->carved.count; i++) {
        const use *one = &uses[self->carved.items[i]];
        box shape = box_simplified(use_box(added, one));
        tracker_tidy(&one->buffer->tracker, &shape, &self->cells);
    }
}

static hd_status find_dependencies(domain *self, draft *task_draft)
{
    const hd_task_desc *desc = task_draft->desc;
    const request *extra = task_draft->extra;
    bool closes = extra->traits & TRAIT_CLOSES;
    hd_status status;
    if (self->lone_groups && !closes && (status = groups_close_lone(self)))
        return status;
    for (bool again = true; again;) {
        again = false;
        if ((status = gather(self, task_draft)))
            return status;
        if (task_draft->meets_group && !closes &&
            (status = groups_plan(self, desc, extra->file, extra->line, &again)))
            return status;
    }
    self->stamp++;
    if (!reserve_edges(self, task_draft) || !infer_edges(self, task_draft))
        return out_of_memory();
    if (extra->follows)
        add_edges(self, extra->follows, HD_HAZARD_WRITE_AFTER_WRITE);
    if (desc->after_count && (status = add_explicit_edges(self, task_draft)))
        return status;
    /* Closing groups may have added to the scope since it was last checked. */
    if (desc->scope && (status = scope_admit(desc->scope, self, true)))
        return status;
    return extra->veto ? extra->veto(task_draft->desc, self) : HD_OK;
}

static bool needs_choosing(const hd_task_desc *desc)
{
    const hd_kernel *kernel = desc->kernel;
    return kernel->runtime->queued_count || kernel->particular ||
           (kernel->flags & HD_KERNEL_TOGETHER);
}

hd_status domain_prepare(domain *self, const hd_task_desc *desc, const request *extra,
                         task **prepared)
{
    hd_runtime *runtime = self->runtime;
    draft task_draft = {
        .desc = desc, .extra = extra, .traits = extra->traits | desc->kernel->traits};
    if (self->kind != DOMAIN_TOP)
        task_draft.traits |= TRAIT_INNER;
    uint64_t devices = runtime->all_devices;
    uint32_t only_worker = HD_NO_WORKER;
    hd_status status;
    if (extra->exchanges && self->kind == DOMAIN_NEST)
        return error_set(HD_INVALID, "a kernel may not submit exchanges, since the ranks would not "
                                     "agree on their order");
    if ((desc->where &&
         (status = devices_restrict(runtime, desc->where, &devices, &only_worker))) ||
        (needs_choosing(desc) && (status = task_choose_devices(desc, task_draft.traits, &devices))))
        return status;
    if (devices != runtime->all_devices || only_worker != HD_NO_WORKER)
        task_draft.traits |= TRAIT_RESTRICTED;
    if (desc->scope && (status = scope_admit(desc->scope, self, extra->traits & TRAIT_CLOSES)))
        return status;
    status = find_dependencies(self, &task_draft);
    task *added = status ? NULL : take_slot(self, &task_draft);
    if (!added) {
        failure_drop(task_draft.inherited);
        return status ? status : error_no_memory("a task");
    }

    uint64_t id = added->sched.id;
    added->sched.devices = devices;
    added->sched.worker = only_worker;
    if (desc->blocks > 1) {
        task_draft.traits |= TRAIT_BLOCKS;
        added->blocks = desc->blocks;
    }
    if (desc->scratch_size) {
        task_draft.traits |= TRAIT_SCRATCH;
        added->scratch_size = desc->scratch_size;
    }
    added->traits = task_draft.traits;

    if (extra->exchanges)
        claims_number(added, desc->record);
    if (task_draft.reads_spoiled || task_draft.inherited)
        inherit_from_swept(self, &task_draft, added);
    if (desc->scope)
        scope_add(desc->scope, added);
    if (runtime->options.backtraces && !(added->traits & TRAIT_BARE))
        task_keep_backtrace(added);
    if (profiling(self->agent, HD_PROFILE_TASK) && self->kind != DOMAIN_EVENTS)
        profile_task(self->agent, added);
    if (profiling(self->agent, HD_PROFILE_EDGE))
        profile_edges(self, desc, added);
    record_in_histories(self, (task_ref){added, id});
    if (task_draft.traits & TRAIT_GROUPED)
        groups_join(self, added);
    if (task_draft.has_untracked || self->carved.count)
        record_rarities(self, &task_draft, added);
    *prepared = added;
    return HD_OK;
}
