#include "submit.h"

#include "error.h"
#include "flow.h"
#include "group.h"
#include "runtime.h"
#include "spoil.h"
#include "wait.h"

#include <inttypes.h>

#define MAX_ARGS_SIZE ((size_t)1 << 30)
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
    failure *inherited; /* from a swept task that it is to follow */
} draft;

static COLD hd_status out_of_memory(void)
{
    return error_no_memory("a task's dependencies");
}

static COLD hd_status refuse_region(size_t index, const hd_buffer *buffer, const box *shape,
                                    const char *fault)
{
    g_autofree char *where = buffer_describe(buffer, shape);
    return error_set(HD_INVALID, "use %zu is %s, which has %zu bytes: %s", index, where,
                     buffer->size, fault);
}

static COLD hd_status refuse_use(const domain *self, const hd_use *one, size_t index)
{
    const hd_buffer *buffer = one->region.buffer;
    if (!buffer)
        return error_set(HD_INVALID, "use %zu has no buffer", index);
    if (buffer->runtime != self->runtime)
        return error_set(HD_INVALID, "use %zu is of another runtime's buffer", index);
    if (buffer->dropped)
        return error_set(HD_INVALID, "use %zu is of a buffer that was dropped", index);
    return error_set(HD_INVALID, "use %zu has mode %d, which is none", index, one->mode);
}

static COLD hd_status refuse_unwritten(const draft *self, const touch *one)
{
    hd_buffer *buffer = self->desc->uses[one->use].region.buffer;
    box piece = tracker_piece(&buffer->tracker, one->history);
    g_autofree char *where = buffer_describe(buffer, &piece);
    return error_set(HD_INVALID, "use %u reads %s, which no earlier task writes", one->use, where);
}

ALWAYS_INLINE bool add_touch(domain *self, history *found, const hd_use *one, size_t index)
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

static COLD hd_status check_rare_mode(domain *self, draft *task_draft, const hd_use *one,
                                      size_t index)
{
    if (one->mode == HD_UNTRACKED) {
        task_draft->has_untracked = true;
        return ref_list_reserve(&one->region.buffer->untracked) ? HD_OK : out_of_memory();
    }
    if (!mode_is_grouped(one->mode))
        return refuse_use(self, one, index);
    if (one->mode == HD_REDUCE && (!one->reducer || one->reducer->init->runtime != self->runtime))
        return error_set(HD_INVALID, "use %zu reduces, but has no reducer of this runtime", index);
    task_draft->traits |= TRAIT_GROUPED;
    task_draft->meets_group = true;
    task_draft->detail_count += region_is_whole(&one->region);
    return HD_OK;
}

ALWAYS_INLINE hd_status gather_use(domain *self, draft *task_draft, size_t index, bool first_pass)
{
    const hd_use *one = &task_draft->desc->uses[index];
    hd_buffer *buffer = one->region.buffer;
    if (unlikely(!buffer || buffer->runtime != self->runtime || buffer->dropped))
        return refuse_use(self, one, index);
    if (unlikely(one->mode < HD_READ || one->mode > HD_READWRITE)) {
        hd_status status = check_rare_mode(self, task_draft, one, index);
        if (status)
            return status;
    }

    box shape = box_of_region(&one->region, buffer->tracker.size);
    if (!region_is_whole(&one->region)) {
        task_draft->detail_count++;
        const char *fault = box_fault(&shape, buffer->tracker.size);
        if (unlikely(fault))
            return refuse_region(index, buffer, &shape, fault);
        if (unlikely(box_is_empty(&shape)))
            return HD_OK;
        shape = box_simplified(shape);
    }
    if (unlikely(one->mode == HD_UNTRACKED))
        return HD_OK;
    history *found = tracker_lookup(&buffer->tracker, &shape);
    if (likely(found))
        return add_touch(self, found, one, index) ? HD_OK : out_of_memory();
    box searched = shape; /* keeps `shape` in registers on the path above */
    return gather_by_search(self, task_draft, index, &searched, first_pass);
}

/* Lists the histories that the task touches. */
ALWAYS_INLINE hd_status gather(domain *self, draft *task_draft)
{
    self->carved.count = 0;
    for (bool first_pass = true;; first_pass = false) {
        self->touches.count = 0;
        task_draft->detail_count = 0;
        task_draft->reshaped = false;
        for (size_t i = 0; i < task_draft->desc->use_count; i++) {
            hd_status status = gather_use(self, task_draft, i, first_pass);
            if (unlikely(status))
                return status;
        }
        if (likely(!task_draft->reshaped) || task_draft->desc->use_count == 1)
            break;
    }
    for (uint32_t i = 0; i < self->touches.count; i++) {
        const touch *one = &self->touches.items[i];
        if (unlikely(!one->history->written) && one->mode != HD_WRITE)
            return refuse_unwritten(task_draft, one);
        task_draft->meets_group |= one->history->group != NULL;
    }
    return HD_OK;
}

/* There must be room in `edges`. */
ALWAYS_INLINE void add_edge(domain *self, task_ref earlier, hd_hazard hazard)
{
    if (!ref_is_live(earlier))
        return;
    ledger *entry = &earlier.task->ledger;
    if (entry->stamp == self->stamp) {
        self->edges.items[entry->edge] |= EDGE_BIT(hazard);
        return;
    }
    entry->stamp = self->stamp;
    entry->edge = self->edges.count;
    self->edges.items[self->edges.count++] = (edge)earlier.task | EDGE_BIT(hazard);
}

ALWAYS_INLINE bool add_edges(domain *self, const ref_list *earlier, hd_hazard hazard)
{
    if (!array_reserve(&self->edges, earlier->count))
        return false;
    for (uint32_t i = 0; i < earlier->count; i++)
        add_edge(self, earlier->items[i], hazard);
    return true;
}

ALWAYS_INLINE bool infer_edges(domain *self, draft *task_draft)
{
    for (uint32_t i = 0; i < self->touches.count; i++) {
        history *past = self->touches.items[i].history;
        uint32_t mode = self->touches.items[i].mode;
        if (!array_reserve(&self->edges, 1))
            return false;
        if (mode_reads(mode)) {
            add_edge(self, past->writer, HD_HAZARD_READ_AFTER_WRITE);
            task_draft->reads_spoiled |= past->spoiled != NULL;
        } else if (mode == HD_REDUCE) {
            continue;
        } else if (!past->readers.count) { /* otherwise the readers stand between */
            add_edge(self, past->writer, HD_HAZARD_WRITE_AFTER_WRITE);
        }
        if (mode == HD_READ ? !ref_list_reserve(&past->readers)
                            : !add_edges(self, &past->readers, HD_HAZARD_WRITE_AFTER_READ))
            return false;
    }
    return true;
}

static hd_status add_explicit_edges(domain *self, draft *task_draft)
{
    const hd_task_desc *desc = task_draft->desc;
    if (!desc->after)
        return error_set(HD_INVALID, "`after` is NULL, but after_count is %zu", desc->after_count);
    if (desc->after_count > MAX_EDGES || !array_reserve(&self->edges, desc->after_count))
        return out_of_memory();
    for (size_t i = 0; i < desc->after_count; i++) {
        task *earlier;
        failure *cause;
        if (!desc->after[i].id && !desc->after[i].slot)
            continue;
        if (domain_resolve(self, desc->after[i], &earlier, &cause))
            return error_prefix("after[%zu]", i);
        if (earlier)
            add_edge(self, (task_ref){earlier, desc->after[i].id}, HD_HAZARD_AFTER);
        else if (cause && (!task_draft->inherited || cause->order < task_draft->inherited->order))
            task_draft->inherited = cause;
    }
    return HD_OK;
}

static hd_status check_ready(const domain *self)
{
    for (uint32_t i = 0; i < self->edges.count; i++) {
        const task *earlier = untag(self->edges.items[i]);
        if (!task_is_done(earlier)) {
            g_autofree char *who = task_describe(earlier);
            return error_set(HD_BUSY, "%s is in the way", who);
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

ALWAYS_INLINE void copy_args(unsigned char *to, const unsigned char *from, size_t size)
{
    if (size == 8)
        memcpy(to, from, 8);
    else if (size == 16)
        memcpy(to, from, 16);
    else if (size)
        memcpy(to, from, size);
}

/* The last step that can fail. */
ALWAYS_INLINE task *take_slot(domain *self, const draft *task_draft)
{
    const hd_task_desc *desc = task_draft->desc;
    size_t edges_at = round_up(desc->args_size, 8) + desc->use_count * sizeof(use);
    size_t details_at = edges_at + self->edges.count * sizeof(edge);
    size_t size = details_at + task_draft->detail_count * sizeof(use_detail);
    if (unlikely(self->edges.count > MAX_EDGES || !domain_reserve(self)))
        return NULL;
    task *slot = self->free_slots;
    slot->payload = likely(size <= INLINE_PAYLOAD) ? slot->inline_payload : spill(slot, size);
    if (unlikely(!slot->payload))
        return NULL;
    self->free_slots = slot->ledger.next_free;
    self->live.items[self->live.count++] = slot;

    slot->args_size = (uint32_t)desc->args_size;
    slot->use_count = (uint16_t)desc->use_count;
    slot->edges_at = (uint32_t)edges_at;
    slot->edge_count = slot->edges_left = self->edges.count;
    copy_args(slot->payload, desc->args, desc->args_size);
    use *uses = task_uses(slot);
    for (size_t i = 0; i < desc->use_count; i++) {
        const hd_use *one = &desc->uses[i];
        uses[i] = (use){one->region.buffer, one->mode, 0};
        if (region_is_whole(&one->region) && likely(!mode_is_grouped(one->mode)))
            continue;
        uses[i].detail = (uint32_t)details_at;
        details_at += sizeof(use_detail);
        task_detail(slot, &uses[i])->shape =
            box_of_region(&one->region, one->region.buffer->tracker.size);
    }
    edge *edges = task_edges(slot);
    for (uint32_t i = 0; i < self->edges.count; i++) {
        edges[i] = self->edges.items[i];
        task_pin(untag(edges[i]));
    }
    return slot;
}

static COLD void inherit_from_swept(domain *self, const draft *task_draft, task *added)
{
    if (task_draft->inherited) {
        task_inherit(added, task_draft->inherited);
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

static void profile_edges(domain *self, const hd_task_desc *desc, uint64_t id)
{
    agent *outside = &self->runtime->outside;
    for (uint32_t i = 0; i < self->edges.count; i++) {
        edge one = self->edges.items[i];
        profile_emit(outside, HD_PROFILE_EDGE, (uint32_t)__builtin_ctzl(one), id,
                     untag(one)->ledger.id, 0);
    }
    /* A predecessor that has been swept needs no edge, but belongs in the picture. */
    for (uint32_t i = 0; i < self->touches.count; i++) {
        const touch *one = &self->touches.items[i];
        task_ref writer = one->history->writer;
        if (writer.id && !ref_is_live(writer) && mode_reads(one->mode))
            profile_emit(outside, HD_PROFILE_EDGE, HD_HAZARD_READ_AFTER_WRITE, id, writer.id, 0);
    }
    for (size_t i = 0; i < desc->after_count; i++) {
        task_ref earlier = {desc->after[i].slot, desc->after[i].id};
        if (earlier.id && !ref_is_live(earlier))
            profile_emit(outside, HD_PROFILE_EDGE, HD_HAZARD_AFTER, id, earlier.id, 0);
    }
}

/* There must be room. A task that names the same bytes twice is listed once. */
ALWAYS_INLINE void list_once(ref_list *list, task_ref added)
{
    if (!list->count || list->items[list->count - 1].id != added.id)
        list->items[list->count++] = added;
}

ALWAYS_INLINE void record_in_histories(domain *self, task_ref added)
{
    for (uint32_t i = 0; i < self->touches.count; i++) {
        history *past = self->touches.items[i].history;
        uint32_t mode = self->touches.items[i].mode;
        if (mode == HD_READ) {
            if (past->writer.id != added.id)
                list_once(&past->readers, added);
        } else if (likely(mode_writes(mode))) {
            past->writer = added;
            past->readers.count = 0;
            past->written = true;
            past->group = NULL;
            if (unlikely(past->spoiled))
                history_spoil(past, NULL);
        }
    }
}

static COLD void record_rarities(domain *self, const draft *task_draft, task *added)
{
    const use *uses = task_uses(added);
    for (uint32_t i = 0; task_draft->has_untracked && i < added->use_count; i++) {
        if (uses[i].mode == HD_UNTRACKED)
            list_once(&uses[i].buffer->untracked, (task_ref){added, added->sched.id});
    }
    for (uint32_t i = 0; i < self->carved.count; i++) {
        const use *one = &uses[self->carved.items[i]];
        box shape = box_simplified(use_box(added, one));
        tracker_tidy(&one->buffer->tracker, &shape, &self->cells);
    }
}

ALWAYS_INLINE hd_status find_dependencies(domain *self, draft *task_draft)
{
    const hd_task_desc *desc = task_draft->desc;
    const request *extra = task_draft->extra;
    bool closes = extra->traits & TRAIT_CLOSES;
    hd_status status;
    if (unlikely(self->lone_groups) && !closes && (status = groups_close_lone(self)))
        return status;
    for (bool again = true; again;) {
        again = false;
        if (unlikely(status = gather(self, task_draft)))
            return status;
        if (unlikely(task_draft->meets_group) && !closes &&
            (status = groups_plan(self, desc, extra->file, extra->line, &again)))
            return status;
    }
    self->stamp++;
    self->edges.count = 0;
    if (unlikely(!infer_edges(self, task_draft)) ||
        (unlikely(extra->follows) && !add_edges(self, extra->follows, HD_HAZARD_WRITE_AFTER_WRITE)))
        return out_of_memory();
    if (unlikely(desc->after_count) && (status = add_explicit_edges(self, task_draft)))
        return status;
    return unlikely(extra->only_if_ready) ? check_ready(self) : HD_OK;
}

ALWAYS_INLINE hd_status prepare(domain *self, const hd_task_desc *desc, const request *extra,
                                task **prepared)
{
    hd_runtime *runtime = self->runtime;
    draft task_draft = {.desc = desc, .extra = extra, .traits = extra->traits};
    uint64_t devices = runtime->all_devices;
    uint32_t only_worker = HD_NO_WORKER;
    hd_status status;
    if (unlikely(desc->where)) {
        if ((status = devices_restrict(runtime, desc->where, &devices, &only_worker)))
            return status;
        if (devices != runtime->all_devices || only_worker != HD_NO_WORKER)
            task_draft.traits |= TRAIT_RESTRICTED;
    }
    if (unlikely(status = find_dependencies(self, &task_draft)))
        return status;
    task *added = take_slot(self, &task_draft);
    if (unlikely(!added))
        return error_no_memory("a task");

    uint64_t id = count_up(&self->last_id);
    added->sched.id = added->ledger.id = id;
    added->sched.devices = devices;
    added->sched.worker = only_worker;
    added->sched.priority = desc->priority;
    store_relaxed(&added->parked, 0);
    store_relaxed(&added->signals, 0);
    added->kernel = desc->kernel;
    if (unlikely(desc->blocks > 1)) {
        task_draft.traits |= TRAIT_BLOCKS;
        added->blocks = desc->blocks;
    }
    if (unlikely(desc->scratch_size)) {
        task_draft.traits |= TRAIT_SCRATCH;
        added->scratch_size = desc->scratch_size;
    }
    added->traits = task_draft.traits;
    added->ledger.pins = 1;
    added->ledger.file = extra->file;
    added->ledger.line = extra->line;
    added->ledger.named = false;

    if (unlikely(task_draft.reads_spoiled || task_draft.inherited))
        inherit_from_swept(self, &task_draft, added);
    if (profiling(&runtime->outside, HD_PROFILE_EDGE))
        profile_edges(self, desc, id);
    record_in_histories(self, (task_ref){added, id});
    if (unlikely(task_draft.traits & TRAIT_GROUPED))
        groups_join(self, added);
    if (unlikely(task_draft.has_untracked || self->carved.count))
        record_rarities(self, &task_draft, added);
    *prepared = added;
    return HD_OK;
}

/* Its lines are in some worker's cache; asking early keeps the next submission from waiting. */
ALWAYS_INLINE void prefetch_next_slot(const domain *self)
{
    const char *next = (const char *)self->free_slots;
    for (size_t line = 0; next && line < 4; line++)
        __builtin_prefetch(next + line * CACHE_LINE, 1);
}

ALWAYS_INLINE void launch(domain *self, task *added)
{
    hd_runtime *runtime = self->runtime;
    bool may_wait = added->sched.priority <= 0 && !(added->traits & (TRAIT_BARE | TRAIT_ACQUIRE));
    if (likely(runtime->late_intake && may_wait && intake_publish(&runtime->intake, added))) {
        /* No fence: a worker on its way to sleep waits for the domain's lock to be free. */
        park_wake_any(&runtime->park, &runtime->outside);
    } else {
        if (runtime->scheduler.submitted && !(added->traits & TRAIT_BARE))
            runtime->scheduler.submitted(runtime->scheduler_state, &added->sched);
        task_link(&runtime->outside, added);
    }
    prefetch_next_slot(self);
}

hd_status domain_prepare(domain *self, const hd_task_desc *desc, const request *extra,
                         task **prepared)
{
    return prepare(self, desc, extra, prepared);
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

static COLD hd_status name_refused(const hd_task_desc *desc, const request *extra)
{
    hd_error error = *hd_last_error();
    error.kernel = desc->kernel ? desc->kernel->name : "no kernel";
    error.file = extra->file;
    error.line = extra->line;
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
        return out_of_memory();
    hd_task_desc gated = *desc;
    gated.uses = self->gated_uses.items;
    for (size_t i = 0; i < desc->use_count; i++)
        self->gated_uses.items[i] = desc->uses[i];
    self->gated_uses.items[gated.use_count++] = hd_read(*desc->gate);
    extra.traits |= TRAIT_GATED;
    return domain_prepare(self, &gated, &extra, prepared);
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
        return name_refused(desc, &(request){.file = file, .line = line});
    }

    domain *top = &runtime->domain;
    task *added = NULL;
    spin_lock(&top->lock);
    window_admit(runtime);
    status = unlikely(desc->gate) ? prepare_gated(top, desc, extra, &added)
                                  : prepare(top, desc, &extra, &added);
    if (unlikely(status)) {
        spin_unlock(&top->lock);
        return name_refused(desc, &(request){.file = file, .line = line});
    }
    if (handle) {
        added->ledger.named = true;
        *handle = (hd_task){added, added->ledger.id};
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
