/* Turns a recording into flat arrays, and works out what a replay must declare. */
#include "group.h"
#include "sprint.h"

/* Looking for implied edges behind a task with more predecessors than this could take quadratic
 * time. */
#define MOST_EDGES_SEARCHED 256

static uint32_t index_of(edge to_earlier)
{
    return (uint32_t)untag(to_earlier)->sched.id - 1;
}

static uint32_t payload_size(const task *recorded)
{
    size_t size = recorded->edges_at + recorded->edge_count * sizeof(edge);
    for (uint32_t i = 0; i < recorded->use_count; i++) {
        uint32_t detail = task_uses(recorded)[i].detail;
        size = MAX(size, detail ? detail + sizeof(use_detail) : 0);
    }
    return (uint32_t)size;
}

static planned describe(const task *recorded, size_t payload_at)
{
    return (planned){
        .kernel = recorded->kernel,
        .file = recorded->ledger.file,
        .line = recorded->ledger.line,
        .payload_at = payload_at,
        .payload_size = payload_size(recorded),
        .args_size = recorded->args_size,
        .edges_at = recorded->edges_at,
        .edge_count = recorded->edge_count,
        .use_count = recorded->use_count,
        .traits = recorded->traits | TRAIT_NODE,
        .devices = recorded->sched.devices,
        .worker = recorded->sched.worker,
        .priority = recorded->sched.priority,
        .blocks = recorded->traits & TRAIT_BLOCKS ? recorded->blocks : 1,
        .scratch_size = recorded->traits & TRAIT_SCRATCH ? recorded->scratch_size : 0,
    };
}

/* Each reduction here has one member, which numbers it, and then its closer. */
static bool copy_payload(hd_graph *self, const task *recorded, const planned *one)
{
    task copy = {.payload = self->payloads + one->payload_at,
                 .args_size = one->args_size,
                 .edges_at = one->edges_at};
    memcpy(copy.payload, recorded->payload, one->payload_size);
    for (uint32_t i = 0; i < one->edge_count; i++) {
        edge *link = &task_edges(&copy)[i];
        *link = (edge)index_of(*link) * (TAG_BITS + 1) | (*link & TAG_BITS);
    }
    for (uint32_t i = 0; i < one->use_count; i++) {
        use *used = &task_uses(&copy)[i];
        used->buffer = as_pointer(used->buffer->slot);
        if (used->mode != HD_REDUCE)
            continue;
        group *reduction = task_detail(&copy, used)->group;
        reduction->index_in_graph = self->groups.count;
        task_detail(&copy, used)->group = as_pointer(reduction->index_in_graph);
        if (!array_push(&self->groups, (planned_group){reduction->shape, reduction->reducer}))
            return false;
    }
    if (one->traits & TRAIT_CLOSES)
        *(void **)copy.payload = as_pointer(task_closed_group(recorded)->index_in_graph);
    return true;
}

static bool plan_tasks(hd_graph *self, task *const *recorded, uint32_t count)
{
    if (!array_reserve(&self->tasks, count))
        return false;
    size_t size = 0;
    for (uint32_t i = 0; i < count; i++) {
        self->tasks.items[self->tasks.count++] = describe(recorded[i], size);
        size += round_up(self->tasks.items[i].payload_size, 8);
    }
    self->payloads = malloc(size + 1);
    bool whole = self->payloads != NULL;
    for (uint32_t i = 0; whole && i < count; i++)
        whole = copy_payload(self, recorded[i], &self->tasks.items[i]);
    for (uint32_t i = 0; i < self->bindings.count; i++) {
        planned *owner = &self->tasks.items[self->recording->binding_owners.items[i]];
        if (!owner->binding_count++)
            owner->first_binding = i;
    }
    return whole;
}

/* Leaves `stamp` on the predecessors that another predecessor already follows. */
static void stamp_implied(const task *later, uint64_t stamp)
{
    for (uint32_t i = 0; later->edge_count > 1 && i < later->edge_count; i++) {
        const task *earlier = untag(task_edges(later)[i]);
        for (uint32_t k = 0; earlier->edge_count <= MOST_EDGES_SEARCHED && k < earlier->edge_count;
             k++)
            untag(task_edges(earlier)[k])->ledger.stamp = stamp;
    }
}

/* The first pass counts successors, and the second lists them. */
static size_t visit_needed_edges(hd_graph *self, task *const *recorded, bool listing)
{
    domain *tasks = &self->recording->domain;
    size_t total = 0;
    for (uint32_t i = 0; i < self->tasks.count; i++) {
        stamp_implied(recorded[i], ++tasks->stamp);
        for (uint32_t e = 0; e < recorded[i]->edge_count; e++) {
            edge one = task_edges(recorded[i])[e];
            if (untag(one)->ledger.stamp == tasks->stamp) {
                const planned *later = &self->tasks.items[i];
                ((edge *)(self->payloads + later->payload_at + later->edges_at))[e] |= EDGE_IMPLIED;
                continue;
            }
            planned *earlier = &self->tasks.items[index_of(one)];
            if (listing) {
                self->successors.items[earlier->first_successor + earlier->successor_count] = i;
                self->tasks.items[i].predecessor_count++;
            }
            earlier->successor_count++;
            total++;
        }
    }
    return total;
}

static bool plan_edges(hd_graph *self, task *const *recorded)
{
    size_t edge_count = visit_needed_edges(self, recorded, false);
    if (!array_reserve(&self->successors, edge_count + 1))
        return false;
    for (uint32_t i = 0; i < self->tasks.count; i++) {
        planned *one = &self->tasks.items[i];
        self->sink_count += one->successor_count == 0;
        one->first_successor = self->successors.count;
        self->successors.count += one->successor_count;
        one->successor_count = 0;
    }
    visit_needed_edges(self, recorded, true);
    for (uint32_t i = 0; i < self->tasks.count; i++) {
        if (!self->tasks.items[i].predecessor_count && !array_push(&self->roots, i))
            return false;
    }
    return true;
}

/* A byte's colour is the mode in which the replay uses it: it is read if it is read before it is
 * written. */
static bool colour(history *found, const box *piece, void *mode)
{
    (void)piece;
    uint32_t used = *(const uint32_t *)mode;
    found->colour |= found->colour ? used & HD_WRITE : used;
    return true;
}

_Static_assert((HD_READ | HD_WRITE) == HD_READWRITE, "modes serve as bits");

static bool paint_uses(const hd_graph *self, const task *recorded, tracker *canvases)
{
    /* A task reads before it writes, whatever the order of its uses. */
    for (uint32_t step = HD_READ; step <= HD_WRITE; step++) {
        for (uint32_t i = 0; i < recorded->use_count; i++) {
            const use *one = &task_uses(recorded)[i];
            box shape = use_box(recorded, one);
            bool applies = step == HD_READ ? mode_reads(one->mode) || one->mode == HD_REDUCE
                                           : mode_writes(one->mode);
            if (applies && one->buffer->slot < self->boundary_slots &&
                !tracker_visit(&canvases[one->buffer->slot], &shape, colour, &step))
                return false;
        }
    }
    return true;
}

typedef struct listing {
    hd_graph *graph;
    uint32_t slot;
} listing;

static bool list_use(history *found, const box *piece, void *context)
{
    listing *self = context;
    return !found->colour ||
           array_push(&self->graph->boundary, (boundary_use){self->slot, found->colour, *piece});
}

static bool list_uses(hd_graph *self, uint32_t slot, tracker *canvas)
{
    tracker_compact(canvas);
    if (self->recording->buffers.items[slot]->untracked.count &&
        !array_push(&self->boundary,
                    (boundary_use){slot, HD_UNTRACKED, box_of_range(0, canvas->size)}))
        return false;
    return tracker_visit_all(canvas, list_use, &(listing){self, slot});
}

static bool plan_boundary(hd_graph *self, task *const *recorded)
{
    tracker *canvases = calloc(self->boundary_slots + 1, sizeof *canvases);
    if (!canvases)
        return false;
    for (uint32_t slot = 0; slot < self->boundary_slots; slot++)
        tracker_init(&canvases[slot], self->sizes.items[slot], true);
    bool whole = true;
    for (uint32_t i = 0; whole && i < self->tasks.count; i++)
        whole = paint_uses(self, recorded[i], canvases);
    for (uint32_t slot = 0; slot < self->boundary_slots; slot++) {
        whole = whole && list_uses(self, slot, &canvases[slot]);
        tracker_free(&canvases[slot]);
    }
    free(canvases);
    return whole;
}

bool graph_plan(hd_graph *self)
{
    const domain *tasks = &self->recording->domain;
    return plan_tasks(self, tasks->live.items, tasks->live.count) &&
           plan_edges(self, tasks->live.items) && plan_boundary(self, tasks->live.items) &&
           sprint_plan(self, tasks->live.items);
}
