/* Builds instances of a plan, and keeps those that no replay is using. */
#include "graph.h"
#include "group.h"
#include "scheduling/outlook.h"
#include "spoil.h"

#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

static task *allocate_nodes(const hd_graph *graph)
{
    size_t size = ((size_t)graph->tasks.count + 1) * slot_size(graph->runtime);
    if (size < HUGE_PAGE)
        return allocate_apart(size);
    size = round_up(size, HUGE_PAGE);
    void *nodes = allocate_aligned(HUGE_PAGE, size);
#ifdef MADV_HUGEPAGE
    if (nodes)
        (void)madvise(nodes, size, MADV_HUGEPAGE);
#endif
    return nodes ? memset(nodes, 0, size) : NULL;
}

static void destroy(instance *self)
{
    const hd_graph *graph = self->graph;
    for (uint32_t i = 0; self->nodes && i < graph->tasks.count; i++) {
        outcome_clear(&self->nodes[i].outcome);
        free(self->nodes[i].ledger.spill);
    }
    for (uint32_t i = 0; self->buffers && i < graph->sizes.count && self->buffers[i]; i++)
        buffer_delete(self->buffers[i]);
    for (uint32_t i = 0; self->groups && i < graph->groups.count && self->groups[i]; i++)
        group_free(self->groups[i]);
    spoils_free(self->domain.spoiled_inputs);
    free(self->nodes);
    free(self->buffers);
    free(self->groups);
    free(self);
}

static bool build_buffers(instance *self)
{
    const hd_graph *graph = self->graph;
    for (uint32_t slot = 0; slot < graph->sizes.count; slot++) {
        bool is_view = slot < graph->boundary_slots;
        hd_buffer *added =
            buffer_new(graph->runtime, is_view ? BUFFER_VIEW : BUFFER_INSTANCE_SCRATCH,
                       graph->sizes.items[slot], &self->domain);
        if (!(self->buffers[slot] = added))
            return false;
        added->slot = slot;
        if (!is_view) {
            AUTO_WORDS char *name =
                words_format("scratch %u of %s", slot - graph->boundary_slots, graph->name);
            if (!buffer_christen(added, name))
                return false;
        }
    }
    return true;
}

static bool build_groups(instance *self)
{
    for (uint32_t i = 0; i < self->graph->groups.count; i++) {
        group *added = self->groups[i] = allocate_apart(sizeof *added);
        if (!added)
            return false;
        added->domain = &self->domain;
        added->mode = HD_REDUCE;
        added->shape = self->graph->groups.items[i].shape;
        added->reducer = self->graph->groups.items[i].reducer;
    }
    return true;
}

static void resolve_indices(const instance *self, const task *node)
{
    for (uint32_t i = 0; i < node->edge_count; i++) {
        edge *link = &task_edges(node)[i];
        *link = (edge)&self->nodes[*link / (TAG_BITS + 1)] | (*link & TAG_BITS);
    }
    for (uint32_t i = 0; i < node->use_count; i++) {
        use *one = &task_uses(node)[i];
        one->buffer = self->buffers[GPOINTER_TO_UINT(one->buffer)];
        if (one->mode == HD_REDUCE)
            task_detail(node, one)->group =
                self->groups[GPOINTER_TO_UINT(task_detail(node, one)->group)];
    }
    if (node->traits & TRAIT_CLOSES)
        *(group **)node->payload = self->groups[GPOINTER_TO_UINT(task_closed_group(node))];
}

static bool build_node(instance *self, uint32_t index)
{
    const hd_graph *graph = self->graph;
    const planned *one = &graph->tasks.items[index];
    task *node = &self->nodes[index];
    node->payload = node->inline_payload + sizeof(node_info);
    if (one->payload_size > INLINE_PAYLOAD - sizeof(node_info) &&
        !(node->payload = node->ledger.spill = allocate_aligned(CACHE_LINE, one->payload_size)))
        return false;
    memcpy(node->payload, graph->payloads + one->payload_at, one->payload_size);
    *(node_info *)node->inline_payload = (node_info){self,
                                                     graph->successors.items + one->first_successor,
                                                     one->successor_count,
                                                     one->predecessor_count,
                                                     index,
                                                     one->binding_count};
    node->sched.devices = one->devices;
    node->sched.worker = one->worker;
    node->sched.priority = one->priority;
    node->edges_left = one->predecessor_count;
    node->kernel = one->kernel;
    node->args_size = one->args_size;
    node->edge_count = one->edge_count;
    node->edges_at = one->edges_at;
    node->use_count = one->use_count;
    node->traits = one->traits;
    node->scratch_size = one->scratch_size;
    node->blocks = one->blocks;
    node->ledger.domain = &self->domain;
    node->ledger.file = one->file;
    node->ledger.line = one->line;
    resolve_indices(self, node);
    return true;
}

static instance *build(hd_graph *graph)
{
    instance *self = allocate_apart(sizeof *self);
    if (!self)
        return NULL;
    self->graph = graph;
    domain_init(&self->domain, graph->runtime, DOMAIN_INSTANCE, NULL);
    self->nodes = allocate_nodes(graph);
    if (self->nodes)
        outlooks_attach(graph->runtime, self->nodes, graph->tasks.count);
    self->buffers = calloc(graph->sizes.count + 1, sizeof(hd_buffer *));
    self->groups = calloc(graph->groups.count + 1, sizeof(group *));
    bool whole =
        self->nodes && self->buffers && self->groups && build_buffers(self) && build_groups(self);
    for (uint32_t i = 0; whole && i < graph->tasks.count; i++)
        whole = build_node(self, i);
    if (whole)
        return self;
    destroy(self);
    return NULL;
}

instance *instance_take(hd_graph *graph)
{
    spin_lock(&graph->lock);
    instance *self = graph->spare;
    if (self)
        graph->spare = self->next_spare;
    spin_unlock(&graph->lock);
    if (self || !(self = build(graph)))
        return self;
    spin_lock(&graph->lock);
    self->next = graph->instances;
    graph->instances = self;
    spin_unlock(&graph->lock);
    return self;
}

void instance_return(instance *self)
{
    hd_graph *graph = self->graph;
    spin_lock(&graph->lock);
    self->next_spare = graph->spare;
    graph->spare = self;
    spin_unlock(&graph->lock);
}

static const task *find_due(hd_graph *graph, bool (*test)(const task *))
{
    spin_lock(&graph->lock);
    const instance *one = graph->instances;
    spin_unlock(&graph->lock);
    for (; one; one = one->next) {
        for (uint32_t i = 0; i < graph->tasks.count; i++) {
            if (load_relaxed(&one->nodes[i].parked) == NODE_IS_DUE && test(&one->nodes[i]))
                return &one->nodes[i];
        }
    }
    return NULL;
}

char *instances_describe_due(hd_runtime *runtime, bool (*test)(const task *))
{
    const task *found = NULL;
    pthread_mutex_lock(&runtime->registry_lock);
    for (GList *each = runtime->graphs.head; each && !found; each = each->next)
        found = find_due(each->data, test);
    pthread_mutex_unlock(&runtime->registry_lock);
    return found ? task_describe(found) : NULL;
}

void instances_free(hd_graph *graph)
{
    for (instance *one = graph->instances, *next; one; one = next) {
        next = one->next;
        destroy(one);
    }
}
