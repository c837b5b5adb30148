/* From hd_graph_begin to hd_graph_end. */
#include "device/lowering.h"
#include "error.h"
#include "graph.h"
#include "group.h"
#include "ranks/channel.h"

static hd_buffer *add_slot(hd_graph *self, buffer_kind kind, size_t size)
{
    recording *taking = self->recording;
    if (!array_reserve(&taking->buffers, 1) || !array_reserve(&self->sizes, 1))
        return NULL;
    hd_buffer *added = buffer_new(self->runtime, kind, size, &taking->domain);
    if (!added)
        return NULL;
    added->graph = self;
    added->slot = taking->buffers.count;
    taking->buffers.items[taking->buffers.count++] = added;
    self->sizes.items[self->sizes.count++] = size;
    return added;
}

static bool begin(hd_graph *self, const hd_graph_desc *desc)
{
    self->name = strdup(desc->name ? desc->name : "a graph");
    AUTO_WORDS char *kernel_name = self->name ? words_format("replay of %s", self->name) : NULL;
    if (!kernel_name || words_are_lost(kernel_name) ||
        !(self->kernel = runtime_own_kernel(self->runtime, kernel_name)))
        return false;
    recording *taking = self->recording = allocate_apart(sizeof *taking);
    if (!taking)
        return false;
    domain_init(&taking->domain, self->runtime, DOMAIN_RECORDING, &taking->silent);
    taking->domain.parent_id = self->serial;
    if (!array_reserve(&self->slot_of, desc->buffer_count))
        return false;
    self->slot_of.count = (uint32_t)desc->buffer_count;
    self->boundary_slots =
        graph_assign_slots(desc->buffers, desc->buffer_count, self->slot_of.items);
    for (uint32_t i = 0; i < self->slot_of.count; i++) {
        if (self->slot_of.items[i] < taking->buffers.count)
            continue;
        hd_buffer *view = add_slot(self, BUFFER_VIEW, desc->buffers[i]->size);
        if (!view)
            return false;
        view->name = words_format("buffers[%u] of the graph", i);
        view->stands_for = desc->buffers[i]->number;
        hashtable_add(&taking->views, &view->listed, (uintptr_t)desc->buffers[i]);
    }
    return true;
}

hd_status hd_graph_begin_sized(hd_runtime *runtime, size_t desc_size, const hd_graph_desc *desc,
                               hd_graph **graph)
{
    hd_graph_desc ours;
    hd_status status = runtime_check(runtime);
    if (status ||
        (status = descriptor_copy(&ours, sizeof ours, desc, desc_size, "hd_graph_desc")) ||
        (status = graph_check_desc(runtime, ours.buffers, ours.buffer_count)))
        return status;
    if (!graph)
        return error_set(HD_INVALID, "the place for the graph is NULL");
    if (ours.scalars_size > MAX_ARGS_SIZE - REPLAY_SCALARS_AT)
        return error_set(HD_INVALID, "a graph's scalars must be under 1 GiB, not %zu bytes",
                         ours.scalars_size);
    hd_graph *self = allocate_apart(sizeof *self);
    if (!self)
        return error_no_memory("a graph");
    self->runtime = runtime;
    self->in_runtime.data = self;
    self->scalars_size = ours.scalars_size;
    atomic_init(&self->references, 1);
    pthread_mutex_lock(&runtime->registry_lock);
    self->serial = ++runtime->graphs_made;
    g_queue_push_tail_link(&runtime->graphs, &self->in_runtime);
    pthread_mutex_unlock(&runtime->registry_lock);
    if (!begin(self, &ours)) {
        graph_unref(self);
        return error_no_memory("a graph");
    }
    *graph = self;
    return HD_OK;
}

static hd_status check_recording(const hd_graph *self)
{
    if (!self)
        return error_set(HD_INVALID, "the graph is NULL");
    if (!self->recording)
        return error_set(HD_INVALID, "the recording of \"%s\" has ended", self->name);
    return runtime_check(self->runtime);
}

static bool unwrite(history *found, const box *piece, void *unused)
{
    (void)piece;
    (void)unused;
    found->written = false;
    return true;
}

/* Its histories stay, so the tasks of its next life wait for those of its last. */
static hd_buffer *reuse_scratch(recording *taking, size_t size)
{
    for (uint32_t i = 0; i < taking->dropped.count; i++) {
        hd_buffer *one = taking->dropped.items[i];
        if (one->size != size)
            continue;
        memmove(&taking->dropped.items[i], &taking->dropped.items[i + 1],
                (--taking->dropped.count - i) * sizeof(hd_buffer *));
        tracker_visit_all(&one->tracker, unwrite, NULL);
        store_relaxed(&one->open_to, &taking->domain);
        return one;
    }
    return NULL;
}

hd_status hd_graph_scratch(hd_graph *graph, size_t size, hd_buffer **buffer)
{
    hd_status status = check_recording(graph);
    if (status || (status = buffer_check_size(size)))
        return status;
    if (!buffer)
        return error_set(HD_INVALID, "the place for the scratch buffer is NULL");
    recording *taking = graph->recording;
    spin_lock(&taking->domain.lock);
    hd_buffer *scratch = reuse_scratch(taking, size);
    if (!scratch && (scratch = add_slot(graph, BUFFER_GRAPH_SCRATCH, size))) {
        AUTO_WORDS char *name =
            words_format("scratch %u of the graph", scratch->slot - graph->boundary_slots);
        if (!buffer_christen(scratch, name))
            scratch = NULL; /* its slot stays, unused */
    }
    spin_unlock(&taking->domain.lock);
    *buffer = scratch;
    return scratch ? HD_OK : error_no_memory("a graph's scratch");
}

void graph_drop_scratch(hd_buffer *scratch)
{
    recording *taking = scratch->graph->recording;
    spin_lock(&taking->domain.lock);
    /* Nothing would order an untracked use before the next life's. Short of memory, it is not
     * reused. */
    if (load_relaxed(&scratch->open_to) && !scratch->untracked.count && !taking->domain.lone_groups)
        (void)array_push(&taking->dropped, scratch);
    store_relaxed(&scratch->open_to, NULL);
    spin_unlock(&taking->domain.lock);
}

static hd_status check_bindings(const hd_graph *self, const hd_task_desc *desc)
{
    if (desc->binding_count && !desc->bindings)
        return error_set(HD_INVALID, "its `bindings` is NULL, but not empty");
    for (size_t i = 0; i < desc->binding_count; i++) {
        const hd_binding *one = &desc->bindings[i];
        if (one->size > desc->args_size || one->args_offset > desc->args_size - one->size)
            return error_set(HD_INVALID, "bindings[%zu] reaches past the end of its arguments", i);
        if (one->size > self->scalars_size || one->scalars_offset > self->scalars_size - one->size)
            return error_set(HD_INVALID,
                             "bindings[%zu] reaches past the graph's %zu bytes of scalars", i,
                             self->scalars_size);
    }
    return HD_OK;
}

static hd_status swap_in_views(const hd_graph *self, hd_use *uses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hd_buffer *given = uses[i].region.buffer;
        hd_buffer *view =
            holder_of(hashtable_find(&self->recording->views, (uintptr_t)given), hd_buffer, listed);
        /* A stand-in may have been dropped, and its address taken by another buffer. */
        if (view && view->stands_for == given->number) {
            uses[i].region.buffer = view;
        } else if (given && (given->kind != BUFFER_GRAPH_SCRATCH || given->graph != self)) {
            AUTO_WORDS char *which = buffer_describe(given, NULL);
            return error_set(
                HD_INVALID,
                "use %zu is of %s, which is neither among the buffers of \"%s\" nor its scratch", i,
                which, self->name);
        }
    }
    return HD_OK;
}

/* A recorded task's handle has no slot, since the recording's slots do not last. */
static hd_status swap_in_handles(const hd_graph *self, const hd_task_desc *desc, hd_task *handles)
{
    const domain *tasks = &self->recording->domain;
    for (size_t i = 0; i < desc->after_count; i++) {
        handles[i] = desc->after[i];
        if (!handles[i].id && !handles[i].slot)
            continue;
        if (handles[i].slot || handles[i].parent != self->serial ||
            handles[i].id > tasks->live.count)
            return error_set(HD_INVALID, "after[%zu] was not recorded in \"%s\"", i, self->name);
        handles[i].slot = tasks->live.items[handles[i].id - 1];
    }
    return HD_OK;
}

static hd_status record_locked(hd_graph *self, const hd_task_desc *desc, request extra,
                               hd_task *after, hd_task *handle)
{
    recording *taking = self->recording;
    domain *tasks = &taking->domain;
    hd_task_desc ours;
    hd_status status = domain_copy_uses(tasks, desc, &ours, &extra);
    if (status || (status = swap_in_views(self, tasks->own_uses.items, ours.use_count)) ||
        (after && (status = swap_in_handles(self, desc, after))))
        return status;
    ours.after = after;
    if (!array_reserve(&self->bindings, desc->binding_count) ||
        !array_reserve(&taking->binding_owners, desc->binding_count) ||
        !array_reserve(&self->inner_graphs, 1) ||
        (extra.exchanges && !claims_reserve(self, desc, extra.traits)))
        return error_no_memory("a recorded task");
    task *added;
    if ((status = domain_prepare(tasks, &ours, &extra, &added)))
        return status;

    for (size_t i = 0; i < desc->binding_count; i++) {
        self->bindings.items[self->bindings.count++] = desc->bindings[i];
        taking->binding_owners.items[taking->binding_owners.count++] =
            (uint32_t)added->sched.id - 1;
    }
    if (added->traits & TRAIT_REPLAY)
        self->inner_graphs.items[self->inner_graphs.count++] =
            graph_ref(task_replayed_graph(added));
    if (handle)
        *handle = (hd_task){NULL, added->sched.id, self->serial};
    domain_launch(tasks, added);
    return HD_OK;
}

hd_status graph_record(hd_runtime *runtime, const hd_task_desc *desc, request extra,
                       hd_task *handle)
{
    hd_graph *self = desc->record;
    hd_status status = check_recording(self);
    if (status || (status = check_bindings(self, desc)))
        return status;
    if (self->runtime != runtime)
        return error_set(HD_INVALID, "the graph to record it in is of another runtime");
    if (desc->scope)
        return error_set(HD_INVALID, "a recorded task cannot have a scope; give the replay one");
    hd_task *after = NULL;
    if (desc->after_count && desc->after && !(after = calloc(desc->after_count, sizeof *after)))
        return error_no_memory("a recorded task");
    spin_lock(&self->recording->domain.lock);
    status = record_locked(self, desc, extra, after, handle);
    spin_unlock(&self->recording->domain.lock);
    free(after);
    return status;
}

hd_status hd_graph_end(hd_graph *graph)
{
    hd_status status = check_recording(graph);
    if (status)
        return status;
    bool planned_well = groups_close_lone(&graph->recording->domain) == HD_OK && graph_plan(graph);
    recording_free(g_steal_pointer(&graph->recording));
    if (planned_well && graph->boundary.count > UINT16_MAX)
        return error_set(HD_INVALID,
                         "\"%s\" uses %u separate regions of its buffers; the limit is %d",
                         graph->name, graph->boundary.count, UINT16_MAX);
    /* The first replay then finds an instance waiting. */
    instance *first = planned_well ? instance_take(graph) : NULL;
    if (!first)
        return error_no_memory("a graph");
    instance_return(first);
    lowering_consider(graph);
    graph->complete = true;
    return HD_OK;
}
