#include "lowering.h"

#include "error.h"

#define TRAITS_LOWERED \
    (TRAIT_BLOCKS | TRAIT_SCRATCH | TRAIT_RESTRICTED | TRAIT_LONG | TRAIT_INNER | TRAIT_NODE)
/* Finding room for them takes quadratic time. */
#define MOST_BOUNDARY_USES 4096
/* A task with more scratch and workspace than this takes turns with the others that have, at one
 * area. So does every task once the areas of their own have used up their share of the memory. */
#define LARGEST_OWN_AREA ((size_t)256 << 10)
#define OWN_AREAS_SHARE 64

typedef struct lowered_task {
    hd_graph_node node;
    job *planned;
    const choice *chosen;
    size_t workspace_size, area_size;
    size_t area_at; /* SIZE_MAX for the shared one, at first */
    bool has_changed;
} lowered_task;

/* Replays on one queue run in order, so they share an instance and its scratch. Every buffer lies
 * whole on the device, and the tasks' areas are one more buffer, in the slot after the last. */
typedef struct lowering {
    queued *on;
    void *native;
    instance *own;
    hd_buffer *areas;
    hd_place *homes; /* by slot, as of the last launch */
    unsigned char *scalars;
    bool has_launched;
    lowered_task *tasks;
    const hd_graph_node **nodes;
    ARRAY(uint32_t) edges;
    ARRAY(uint32_t) bound; /* the tasks that take scalars */
    ARRAY(uint32_t) changed;
} lowering;

/* The boundary does not tell, since an empty region is untracked there too. */
static bool has_untracked_use(const hd_graph *graph, const planned *one)
{
    task copy = {.payload = graph->payloads + one->payload_at,
                 .args_size = one->args_size,
                 .edges_at = one->edges_at};
    for (uint32_t i = 0; i < one->use_count; i++)
        if (task_uses(&copy)[i].mode == HD_UNTRACKED)
            return true;
    return false;
}

static queued *only_device(const hd_graph *graph)
{
    uint64_t devices = 0;
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        if (graph->tasks.items[i].traits & ~TRAITS_LOWERED ||
            has_untracked_use(graph, &graph->tasks.items[i]))
            return NULL;
        devices |= graph->tasks.items[i].devices;
    }
    bool is_one = devices && !(devices & (devices - 1));
    return is_one ? graph->runtime->devices[__builtin_ctzll(devices)].queued : NULL;
}

void lowering_consider(hd_graph *graph)
{
    const hd_runtime *runtime = graph->runtime;
    /* Profilers, estimates and the access checker want to see each task. */
    bool may = runtime->chains && (runtime->scheduler.flags & HD_SCHEDULER_NATIVE_GRAPHS) &&
               !runtime->outside.profile_kinds && !runtime->estimates && !runtime->checker &&
               graph->boundary.count <= MOST_BOUNDARY_USES;
    queued *on = may ? only_device(graph) : NULL;
    if (!on || queued_is_unified(on) || !on->table->launch_graph || !on->table->release_graph)
        return;
    graph->lowerings = (lowering **)calloc(on->device->desc->queue_count, sizeof(lowering *));
    if (!graph->lowerings)
        return;
    graph->lowering_count = (uint32_t)on->device->desc->queue_count;
    atomic_init(&graph->whole_on, on);
}

static void lowering_free(const hd_graph *graph, lowering *self)
{
    if (!self)
        return;
    if (self->native)
        self->on->table->release_graph(self->on->state, self->on->device->index_in_plugin,
                                       self->native);
    for (uint32_t i = 0; self->tasks && i < graph->tasks.count && self->tasks[i].planned; i++)
        job_free(self->tasks[i].planned);
    if (self->areas)
        buffer_delete(self->areas);
    if (self->own)
        instance_return(self->own);
    free(self->homes);
    free(self->scalars);
    free(self->tasks);
    free((void *)self->nodes);
    free(self->edges.items);
    free(self->bound.items);
    free(self->changed.items);
    free(self);
}

void lowerings_free(hd_graph *graph)
{
    for (uint32_t i = 0; i < graph->lowering_count; i++)
        lowering_free(graph, graph->lowerings[i]);
    graph->lowering_count = 0;
    free((void *)g_steal_pointer(&graph->lowerings));
}

/* Planning */

/* False unless the device accepts the task as something that it can capture. */
static bool plan_task(lowering *self, uint32_t index, uint32_t queue, size_t *area_size)
{
    lowered_task *one = &self->tasks[index];
    task *node = &self->own->nodes[index];
    node_bind_scalars(node);
    return job_plan(one->planned, node, queue, &one->workspace_size, area_size) == STAGED &&
           one->planned->launch.way != HD_WAY_FUNCTION && one->planned->launch.way != HD_WAY_CPU;
}

static bool list_edges(lowering *self, uint32_t index, const task *last_sharer)
{
    const task *node = &self->own->nodes[index];
    uint32_t first = self->edges.count;
    bool whole = !last_sharer || array_push(&self->edges, node_of(last_sharer)->index);
    for (uint32_t i = 0; whole && i < node->edge_count; i++) {
        edge one = task_edges(node)[i];
        if (!(one & EDGE_IMPLIED) && untag(one) != last_sharer)
            whole = array_push(&self->edges, node_of(untag(one))->index);
    }
    self->tasks[index].node.after_count = self->edges.count - first;
    return whole;
}

static bool allot_areas(lowering *self, const hd_graph *graph)
{
    size_t own_bytes = 0, shared_bytes = 0;
    const task *last_sharer = NULL;
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        lowered_task *one = &self->tasks[i];
        size_t size = round_up_saturating(one->area_size, 256);
        bool shares = size > LARGEST_OWN_AREA ||
                      (size && own_bytes + size > self->on->pool.capacity / OWN_AREAS_SHARE);
        if (!list_edges(self, i, shares ? last_sharer : NULL))
            return false;
        one->area_at = shares ? SIZE_MAX : own_bytes;
        own_bytes += shares ? 0 : size;
        shared_bytes = shares ? MAX(shared_bytes, size) : shared_bytes;
        last_sharer = shares ? &self->own->nodes[i] : last_sharer;
    }
    const uint32_t *edges = self->edges.items;
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        lowered_task *one = &self->tasks[i];
        one->area_at = MIN(one->area_at, own_bytes);
        one->node.after = edges;
        edges += one->node.after_count;
    }
    self->areas = buffer_new(graph->runtime, BUFFER_INSTANCE_SCRATCH,
                             add_saturating(own_bytes, shared_bytes), &self->own->domain);
    return self->areas != NULL;
}

static bool plan(lowering *self, hd_graph *graph, uint32_t queue)
{
    uint32_t count = graph->tasks.count;
    self->own = instance_take(graph);
    self->homes = calloc(graph->sizes.count + 1, sizeof *self->homes);
    self->tasks = calloc(count, sizeof *self->tasks);
    self->nodes = (const hd_graph_node **)calloc(count, sizeof(hd_graph_node *));
    if (!self->own || !self->homes || !self->tasks || !self->nodes ||
        !array_reserve(&self->changed, count) || !array_reserve(&self->edges, 1))
        return false;
    self->own->scalars = self->scalars;
    for (uint32_t i = 0; i < count; i++) {
        lowered_task *one = &self->tasks[i];
        if (!(one->planned = job_create(self->on)) || !plan_task(self, i, queue, &one->area_size) ||
            (graph->tasks.items[i].binding_count && !array_push(&self->bound, i)))
            return false;
        one->chosen = one->planned->chosen;
        one->node = (hd_graph_node){.size = sizeof one->node, .launch = &one->planned->launch};
        self->nodes[i] = &one->node;
    }
    return allot_areas(self, graph);
}

static lowering *lowering_new(queued *on, const task *replay, uint32_t queue)
{
    hd_graph *graph = task_replayed_graph(replay);
    lowering *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->on = on;
    if ((self->scalars = malloc(graph->scalars_size + 1))) {
        memcpy(self->scalars, replay->payload + REPLAY_SCALARS_AT, graph->scalars_size);
        if (plan(self, graph, queue))
            return self;
    }
    lowering_free(graph, self);
    return NULL;
}

/* Rebinding */

static void note_change(lowering *self, uint32_t index)
{
    if (!self->tasks[index].has_changed)
        self->changed.items[self->changed.count++] = index;
    self->tasks[index].has_changed = true;
}

static bool takes_other_scalars(const lowering *self, uint32_t index)
{
    const hd_graph *graph = self->own->graph;
    const planned *one = &graph->tasks.items[index];
    bool differs = false;
    for (uint32_t i = 0; i < one->binding_count; i++) {
        const hd_binding *tie = &graph->bindings.items[one->first_binding + i];
        differs |= memcmp(self->own->nodes[index].payload + tie->args_offset,
                          self->scalars + tie->scalars_offset, tie->size) != 0;
    }
    return differs;
}

/* False if these scalars need another implementation, or a larger area. */
static bool rebind_scalars(lowering *self, const task *replay, uint32_t queue)
{
    memcpy(self->scalars, replay->payload + REPLAY_SCALARS_AT, self->own->graph->scalars_size);
    for (uint32_t i = 0; i < self->bound.count; i++) {
        uint32_t index = self->bound.items[i];
        const lowered_task *one = &self->tasks[index];
        if (!one->has_changed && !takes_other_scalars(self, index))
            continue;
        note_change(self, index);
        size_t area_size = 0;
        if (!plan_task(self, index, queue, &area_size) || one->planned->chosen != one->chosen ||
            area_size > one->area_size)
            return false;
    }
    return true;
}

/* True if any of its operands has moved. */
static bool place_task(lowering *self, uint32_t index)
{
    const lowered_task *one = &self->tasks[index];
    const task *node = &self->own->nodes[index];
    job *own = one->planned;
    bool has_addresses = self->on->device->flags & HD_DEVICE_ADDRESSES;
    bool has_moved = false;
    for (uint32_t i = 0; i < node->use_count; i++) {
        const box *shape = &own->stakes.items[i].shape;
        hd_place home = self->homes[task_uses(node)[i].buffer->slot];
        hd_place at = {home.handle, home.offset + shape->offset};
        if (box_is_empty(shape))
            continue;
        has_moved |= memcmp(&own->places.items[i], &at, sizeof at) != 0;
        own->places.items[i] = at;
        own->operands.items[i].data = has_addresses ? (char *)at.handle + at.offset : NULL;
    }
    hd_launch before = own->launch;
    job_place_extras(own,
                     (hd_place){self->homes[self->own->graph->sizes.count].handle, one->area_at},
                     one->workspace_size);
    return has_moved || before.workspace.handle != own->launch.workspace.handle ||
           before.scratch.handle != own->launch.scratch.handle;
}

static int by_index(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* The job's first stakes are the slots' homes. */
static void rebind_buffers(lowering *self, const job *replay)
{
    const hd_graph *graph = self->own->graph;
    bool has_moved = !self->has_launched;
    for (uint32_t slot = 0; slot <= graph->sizes.count; slot++) {
        const replica *found = replay->stakes.items[slot].replica;
        hd_place home = found ? found->place : (hd_place){0};
        has_moved |= memcmp(&self->homes[slot], &home, sizeof home) != 0;
        self->homes[slot] = home;
    }
    for (uint32_t i = 0; has_moved && i < graph->tasks.count; i++) {
        if (place_task(self, i))
            note_change(self, i);
    }
    for (uint32_t i = 0; !has_moved && i < self->changed.count; i++)
        place_task(self, self->changed.items[i]);
    qsort(self->changed.items, self->changed.count, sizeof(uint32_t), by_index);
}

/* Launching */

static stake home_of(hd_buffer *real)
{
    return (stake){.buffer = real, .shape = box_of_range(0, real->size), .mode = STAKE_ROOM_ONLY};
}

static bool stake_out(job *self, const lowering *lowered, task *replay)
{
    const hd_graph *graph = task_replayed_graph(replay);
    uint32_t homes = graph->sizes.count + 1;
    if (!array_reserve(&self->stakes, homes + graph->boundary.count))
        return false;
    stake *stakes = self->stakes.items;
    for (uint32_t slot = 0; slot < graph->sizes.count; slot++)
        stakes[slot] = slot < graph->boundary_slots /* one that nothing uses stays empty */
                           ? (stake){.buffer = lowered->areas, .mode = STAKE_ROOM_ONLY}
                           : home_of(lowered->own->buffers[slot]);
    stakes[homes - 1] = home_of(lowered->areas);
    for (uint32_t i = 0; i < graph->boundary.count; i++) {
        const use *one = &task_uses(replay)[i];
        if (one->mode == HD_UNTRACKED) { /* it stands for empty regions */
            stakes[homes + i] = (stake){.buffer = lowered->areas, .mode = STAKE_ROOM_ONLY};
            continue;
        }
        stakes[graph->boundary.items[i].slot] = home_of(one->buffer->real);
        stakes[homes + i] =
            (stake){.buffer = one->buffer->real, .shape = use_box(replay, one), .mode = one->mode};
    }
    self->room =
        (reservation){.on = self->on, .stakes = stakes, .count = homes + graph->boundary.count};
    self->task = replay;
    self->call.task = replay->sched.id;
    self->followed = false;
    self->began = 0;
    return true;
}

static void fail_node(const hd_graph_launch *graph, uint32_t node, hd_status status)
{
    job *self = (job *)((char *)graph - offsetof(job, graph));
    const char *words = hd_last_error()->message;
    hd_status code = failure_code_for_task(status);
    if (!array_push(&self->node_faults, (node_fault){node, code, words_copy(words)}))
        job_note_fault(self, code, words); /* which fails all of the replay */
}

static staging launch(job *self, lowering *lowered, uint32_t queue)
{
    queued *on = self->on;
    hd_graph *graph = lowered->own->graph;
    rebind_buffers(lowered, self);
    self->launch.queue = queue;
    self->graph = (hd_graph_launch){sizeof self->graph,
                                    on->device->index_in_plugin,
                                    queue,
                                    &lowered->native,
                                    lowered->nodes,
                                    graph->tasks.count,
                                    lowered->changed.items,
                                    lowered->changed.count,
                                    fail_node};
    unsigned errors = *error_counter();
    hd_status status = on->table->launch_graph(on->state, &self->graph);
    if (status == HD_UNAVAILABLE && *error_counter() != errors)
        warning("%s runs the graph \"%s\" task by task: %s", on->device->name, graph->name,
                hd_last_error()->message);
    if (status == HD_UNAVAILABLE)
        store_relaxed(&graph->whole_on, NULL);
    else if (status)
        queued_failed(on, status, errors);
    if (status)
        return status == HD_UNAVAILABLE || queued_is_lost(on) ? STAGING_DECLINED : STAGING_FAILED;
    lowered->has_launched = true;
    while (lowered->changed.count)
        lowered->tasks[lowered->changed.items[--lowered->changed.count]].has_changed = false;
    job_promise(self);
    return STAGED;
}

staging lowering_start(job *self, task *replay, uint32_t queue, bool may_wait)
{
    hd_graph *graph = task_replayed_graph(replay);
    if (load_relaxed(&graph->whole_on) != self->on)
        return STAGING_DECLINED;
    lowering **lowered = &graph->lowerings[queue - HD_QUEUE_LAUNCH];
    if (!*lowered && !(*lowered = lowering_new(self->on, replay, queue))) {
        store_relaxed(&graph->whole_on, NULL);
        return STAGING_DECLINED;
    }
    if (!rebind_scalars(*lowered, replay, queue) || !stake_out(self, *lowered, replay))
        return STAGING_DECLINED;
    hd_status status = reservation_open(&self->room, may_wait, self->chained);
    if (status)
        return status == HD_BUSY ? STAGING_BUSY : STAGING_DECLINED;
    staging result = launch(self, *lowered, queue);
    if (result != STAGED)
        reservation_cancel(&self->room);
    return result;
}
