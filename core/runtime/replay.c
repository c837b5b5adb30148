/* Submitting a replay, and its beginning and end on the workers. */
#include "error.h"
#include "flow.h"
#include "ranks/channel.h"
#include "scheduling/outlook.h"
#include "spoil.h"
#include "sprint.h"

static hd_status refuse_aliasing(const hd_graph *graph, const uint32_t *slots, uint32_t index)
{
    bool same_now = false;
    uint32_t other = 0;
    for (; other < index; other++) {
        same_now = slots[other] == slots[index];
        if (same_now != (graph->slot_of.items[other] == graph->slot_of.items[index]))
            break;
    }
    return error_set(
        HD_INVALID, "buffers[%u] and buffers[%u] are %s, but were %s when it was recorded", other,
        index, same_now ? "the same" : "different", same_now ? "different" : "the same");
}

static hd_status check_buffers(const hd_graph *graph, hd_buffer *const *buffers, uint32_t *slots)
{
    graph_assign_slots(buffers, graph->slot_of.count, slots);
    for (uint32_t i = 0; i < graph->slot_of.count; i++) {
        size_t recorded = graph->sizes.items[graph->slot_of.items[i]];
        if (buffers[i]->size != recorded)
            return error_set(HD_INVALID,
                             "buffers[%u] has %zu bytes, but had %zu when it was recorded", i,
                             buffers[i]->size, recorded);
        if (slots[i] != graph->slot_of.items[i])
            return refuse_aliasing(graph, slots, i);
    }
    return HD_OK;
}

static hd_status check_desc(const hd_runtime *runtime, const hd_replay_desc *desc)
{
    const hd_graph *graph = desc->graph;
    if (!graph || graph->runtime != runtime)
        return error_set(HD_INVALID, "its graph is NULL, or of another runtime");
    if (!graph->complete)
        return error_set(HD_INVALID, "its graph %s",
                         graph->recording ? "is still being recorded" : "could not be ended");
    if (desc->buffer_count != graph->slot_of.count)
        return error_set(HD_INVALID, "it has %zu buffers, but was recorded with %u",
                         desc->buffer_count, graph->slot_of.count);
    if (desc->scalars_size != graph->scalars_size || (desc->scalars_size && !desc->scalars))
        return error_set(HD_INVALID, "it has %zu bytes of scalars, but was recorded for %zu",
                         desc->scalars ? desc->scalars_size : 0, graph->scalars_size);
    if (desc->binding_count > UINT16_MAX || (desc->binding_count && !desc->bindings))
        return error_set(HD_INVALID, "its `bindings` is NULL, or longer than %d", UINT16_MAX);
    return graph_check_desc(runtime, desc->buffers, desc->buffer_count);
}

/* What the task that stands for a replay is described with, in one block. */
typedef struct workspace {
    hd_use *uses;
    hd_binding *bindings;
    hd_buffer **by_slot;
    uint32_t *slots;
    unsigned char *args;
} workspace;

static size_t args_size(const hd_graph *graph)
{
    size_t size = REPLAY_SCALARS_AT + graph->scalars_size;
    return graph->claims.count ? round_up(size, 8) + graph_claim_count(graph) * sizeof(claim)
                               : size;
}

static size_t workspace_size(const hd_replay_desc *desc)
{
    return desc->graph->boundary.count * sizeof(hd_use) + desc->binding_count * sizeof(hd_binding) +
           desc->buffer_count * (sizeof(hd_buffer *) + sizeof(uint32_t)) + args_size(desc->graph);
}

static workspace workspace_in(void *memory, const hd_replay_desc *desc)
{
    workspace self = {.uses = memory};
    self.bindings = (hd_binding *)(self.uses + desc->graph->boundary.count);
    self.by_slot = (hd_buffer **)(self.bindings + desc->binding_count);
    self.slots = (uint32_t *)(self.by_slot + desc->buffer_count);
    self.args = (unsigned char *)(self.slots + desc->buffer_count);
    return self;
}

static hd_task_desc describe_task(const hd_replay_desc *desc, const workspace *space)
{
    const hd_graph *graph = desc->graph;
    for (size_t i = 0; i < desc->buffer_count; i++)
        space->by_slot[space->slots[i]] = desc->buffers[i];
    for (uint32_t i = 0; i < graph->boundary.count; i++) {
        const boundary_use *one = &graph->boundary.items[i];
        hd_buffer *buffer = space->by_slot[one->slot];
        bool whole = one->shape.width == graph->sizes.items[one->slot];
        space->uses[i] = hd_use_of(whole ? hd_whole(buffer) : region_of_box(buffer, &one->shape),
                                   one->mode, NULL);
    }
    for (size_t i = 0; i < desc->binding_count; i++) {
        hd_binding *one = &space->bindings[i];
        *one = desc->bindings[i];
        bool fits = add_saturating(one->args_offset, one->size) <= desc->scalars_size;
        one->args_offset = fits ? one->args_offset + REPLAY_SCALARS_AT : SIZE_MAX;
    }
    memset(space->args, 0, REPLAY_SCALARS_AT);
    memcpy(space->args, &desc->graph, sizeof(hd_graph *));
    if (desc->scalars_size)
        memcpy(space->args + REPLAY_SCALARS_AT, desc->scalars, desc->scalars_size);
    size_t claims_size = graph_claim_count(graph) * sizeof(claim);
    if (claims_size)
        memcpy(space->args + args_size(graph) - claims_size, graph->claims.items, claims_size);
    return (hd_task_desc){.kernel = graph->kernel,
                          .uses = space->uses,
                          .use_count = graph->boundary.count,
                          .args = space->args,
                          .args_size = args_size(graph),
                          .after = desc->after,
                          .after_count = desc->after_count,
                          .scope = desc->scope,
                          .record = desc->record,
                          .bindings = space->bindings,
                          .binding_count = desc->binding_count};
}

static hd_status submit(const hd_replay_desc *desc, void *memory, request extra, hd_task *handle)
{
    hd_graph *graph = desc->graph;
    workspace space = workspace_in(memory, desc);
    if (check_buffers(graph, desc->buffers, space.slots))
        return name_refused(graph->kernel->name, extra.file, extra.line);
    extra.exchanges = graph->claims.count > 0;
    hd_task_desc as_task = describe_task(desc, &space);
    graph_ref(graph); /* the task's, which it may give up before this returns */
    hd_status status = submit_anywhere(graph->runtime, &as_task, extra, handle);
    if (status || desc->record)
        graph_unref(graph);
    return status;
}

hd_status hd_replay_sized(hd_runtime *runtime, size_t desc_size, const char *file, int line,
                          const hd_replay_desc *desc, hd_task *handle)
{
    hd_replay_desc ours;
    hd_status status = runtime_check(runtime);
    if (status || (status = descriptor_copy(&ours, sizeof ours, desc, desc_size, "hd_replay_desc")))
        return status;
    if (check_desc(runtime, &ours))
        return name_refused(ours.graph ? ours.graph->kernel->name : "replay", file, line);
    hd_use on_stack[64];
    size_t size = workspace_size(&ours);
    void *memory = size <= sizeof on_stack ? on_stack : malloc(size);
    if (!memory)
        return error_no_memory("a replay");
    status = submit(&ours, memory, (request){.file = file, .line = line, .traits = TRAIT_REPLAY},
                    handle);
    if (memory != on_stack)
        free(memory);
    return status;
}

/* The replay's task has listed the spoiled bytes that it reads; its nodes know them by their views.
 */
static spoil *take_spoiled_inputs(const instance *self, task *replay)
{
    spoil *inputs = g_steal_pointer(&replay->outcome.spoils);
    for (spoil *one = inputs; one; one = one->next) {
        uint32_t i = 0;
        while (task_uses(replay)[i].buffer != one->buffer)
            i++;
        one->buffer = self->buffers[self->graph->boundary.items[i].slot];
    }
    return inputs;
}

static void bind(instance *self, task *replay, const agent *starter)
{
    const hd_graph *graph = self->graph;
    for (uint32_t i = 0; i < graph->boundary.count; i++)
        view_bind(self->buffers[graph->boundary.items[i].slot], task_uses(replay)[i].buffer);
    self->domain.parent = replay;
    self->domain.parent_id = replay->sched.id;
    self->domain.spoiled_inputs = take_spoiled_inputs(self, replay);
    self->first_id = atomic_fetch_add(&graph->runtime->ids_reserved, graph->tasks.count) + 1;
    self->scalars = replay->payload + REPLAY_SCALARS_AT;
    bool troubled = self->domain.spoiled_inputs != NULL;
    store_relaxed(&self->troubled, troubled);
    store_relaxed(&self->needs_care, troubled || profiling(starter, HD_PROFILE_EDGE) ||
                                         profiling(starter, HD_PROFILE_TASK));
    store_relaxed(&self->sinks_left, graph->sink_count + 1);
}

/* Through its successors, the first node leads the scheduler to the others. */
static void tell_scheduler_of_nodes(const instance *self)
{
    hd_runtime *runtime = self->graph->runtime;
    for (uint32_t i = 0; i < self->graph->tasks.count; i++) {
        self->nodes[i].sched.id = self->first_id + i;
        if (runtime->outlook_size)
            outlook_reset(&self->nodes[i]);
    }
    for (uint32_t i = 0; runtime->scheduler.submitted && i < self->graph->tasks.count; i++)
        runtime->scheduler.submitted(runtime->scheduler_state, &self->nodes[i].sched);
}

void replay_start(frame *running)
{
    task *replay = running->task;
    hd_graph *graph = task_replayed_graph(replay);
    agent *starter = &running->seat->worker->agent;
    frame_start_clock(running);
    instance *self = graph->tasks.count ? instance_take(graph) : NULL;
    if (self) {
        bind(self, replay, starter);
        frame_hold_task(running);
        if (graph->runtime->scheduler.submitted || graph->runtime->outlook_size)
            tell_scheduler_of_nodes(self);
    } else if (graph->tasks.count) {
        task_fail(replay, HD_NO_MEMORY, NULL, "out of memory for another instance of the graph");
    }
    frame_stop_clock(running);
    if (self)
        sprint_start(running->seat, self);
}

void node_bind_scalars(task *node)
{
    const node_info *info = node_of(node);
    const instance *self = info->owner;
    const hd_binding *bindings = self->graph->bindings.items;
    for (uint32_t i = 0, first = self->graph->tasks.items[info->index].first_binding;
         i < info->binding_count; i++) {
        const hd_binding *one = &bindings[first + i];
        memcpy(node->payload + one->args_offset, self->scalars + one->scalars_offset, one->size);
    }
}

void node_prepare(agent *linker, task *node)
{
    if (!(task_signals(node) & SIGNAL_CHAINED)) /* the device may be reading them */
        node_bind_scalars(node);
    if (load_relaxed(&node_of(node)->owner->troubled))
        task_raise(node, SIGNAL_TAINTED);
    if (profiling(linker, HD_PROFILE_TASK))
        profile_task(linker, node);
    for (uint32_t i = 0; profiling(linker, HD_PROFILE_EDGE) && i < node->edge_count; i++) {
        edge one = task_edges(node)[i];
        profile_emit(linker, HD_PROFILE_EDGE, (uint32_t)__builtin_ctzl(one), node->sched.id,
                     untag(one)->sched.id, 0);
    }
}

void node_reset(task *node)
{
    instance *self = node_of(node)->owner;
    uint32_t signals = atomic_exchange(&node->signals, 0);
    for (uint32_t i = 0; (signals & SIGNAL_RELEASED_EARLY) && i < node->use_count; i++)
        store_relaxed(&task_uses(node)[i].released, false);
    if (signals & SIGNAL_REROUTED)
        node->sched.devices = self->graph->tasks.items[node_of(node)->index].devices;
    if (signals & SIGNAL_TROUBLED) {
        store_relaxed(&self->troubled, true);
        store_relaxed(&self->needs_care, true);
    }
}

static bool paint_node(const instance *self, const task *node, tracker *canvases)
{
    uint32_t slots = self->graph->boundary_slots;
    bool whole = true;
    for (uint32_t i = 0; whole && i < node->use_count; i++) {
        const use *one = &task_uses(node)[i];
        whole =
            one->buffer->slot >= slots || canvas_paint_use(&canvases[one->buffer->slot], node, one);
    }
    for (const spoil *one = node->outcome.partial ? node->outcome.spoils : NULL; whole && one;
         one = one->next)
        whole = one->buffer->slot >= slots || canvas_paint_spoil(&canvases[one->buffer->slot], one);
    return whole;
}

/* What is spoiled of the boundary after the inputs, and then every node in order, have had their
 * say. */
static bool collect_spoils(const instance *self, const task *replay, spoil **spoils)
{
    const hd_graph *graph = self->graph;
    tracker *canvases = calloc(graph->boundary_slots + 1, sizeof *canvases);
    if (!canvases)
        return false;
    for (uint32_t slot = 0; slot < graph->boundary_slots; slot++)
        tracker_init(&canvases[slot], graph->sizes.items[slot], true);
    bool whole = true;
    for (const spoil *one = self->domain.spoiled_inputs; whole && one; one = one->next)
        whole = canvas_paint_spoil(&canvases[one->buffer->slot], one);
    for (uint32_t i = 0; whole && i < graph->tasks.count; i++)
        whole = paint_node(self, &self->nodes[i], canvases);
    for (uint32_t i = 0; whole && i < graph->boundary.count; i++) {
        const boundary_use *one = &graph->boundary.items[i];
        whole = !mode_writes(one->mode) || canvas_collect(&canvases[one->slot], &one->shape,
                                                          task_uses(replay)[i].buffer, spoils);
    }
    for (uint32_t slot = 0; slot < graph->boundary_slots; slot++)
        tracker_free(&canvases[slot]);
    free(canvases);
    return whole;
}

static COLD void hand_outcome_to_replay(instance *self, task *replay)
{
    spoil *spoils = NULL;
    if (!collect_spoils(self, replay, &spoils))
        task_fail_for_memory(replay);
    failure *earliest = NULL;
    for (uint32_t i = 0; i < self->graph->tasks.count; i++) {
        failure_keep_earliest(&earliest, self->nodes[i].outcome.failure);
        outcome_clear(&self->nodes[i].outcome);
    }
    task_adopt(replay, earliest, spoils);
    failure_drop(earliest);
    spoils_free(g_steal_pointer(&self->domain.spoiled_inputs));
}

void replay_end(agent *finisher, instance *self, task **over)
{
    task *replay = self->domain.parent;
    if (load_relaxed(&self->troubled))
        hand_outcome_to_replay(self, replay);
    instance_return(self);
    task_let_go_onto(finisher, replay, over);
}

static void judge_nodes(instance *self, const char *where, const node_faults *faults)
{
    for (uint32_t i = 0; i < self->graph->tasks.count; i++)
        self->nodes[i].sched.id = self->first_id + i;
    for (uint32_t i = 0; i < faults->count; i++) {
        const node_fault *one = &faults->items[i];
        if (one->index < self->graph->tasks.count)
            task_fail(&self->nodes[one->index], one->status, where, one->words);
    }
    for (uint32_t i = 0; i < self->graph->tasks.count; i++) {
        task_raise(&self->nodes[i], SIGNAL_TAINTED);
        task_judge_late(&self->nodes[i]);
        node_reset(&self->nodes[i]);
    }
}

void replay_judge_late(agent *finisher, task *replay, const char *where, node_faults *faults)
{
    if (!replay->outcome.failure && (faults->count || replay->outcome.spoils)) {
        instance *self = instance_take(task_replayed_graph(replay));
        if (self) {
            bind(self, replay, finisher);
            judge_nodes(self, where, faults);
            hand_outcome_to_replay(self, replay);
            instance_return(self);
        } else {
            task_fail_for_memory(replay);
        }
    }
    while (faults->count)
        words_free(faults->items[--faults->count].words);
}
