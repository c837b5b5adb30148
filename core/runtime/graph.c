/* A graph's life, and its picture. */
#include "graph.h"

#include "device/lowering.h"
#include "dot.h"
#include "error.h"

/* Up to this many buffers, comparing all pairs is quicker than a table. */
#define FEW_BUFFERS 64

void recording_free(recording *self)
{
    if (!self)
        return;
    domain_free(&self->domain);
    for (uint32_t i = 0; i < self->buffers.count; i++)
        buffer_delete(self->buffers.items[i]);
    hashtable_clear(&self->views);
    free(self->buffers.items);
    free(self->dropped.items);
    free(self->binding_owners.items);
    free(self);
}

static void destroy(hd_graph *self)
{
    recording_free(self->recording);
    lowerings_free(self);
    instances_free(self);
    free(self->slot_of.items);
    free(self->sizes.items);
    free(self->bindings.items);
    free(self->inner_graphs.items);
    free(self->claims.items);
    free(self->tasks.items);
    free(self->payloads);
    free(self->steps);
    free(self->successors.items);
    free(self->roots.items);
    free(self->groups.items);
    free(self->boundary.items);
    free(self->name);
    free(self);
}

void graphs_leave_devices(hd_runtime *runtime)
{
    for (GList *each = runtime->graphs.head; each; each = each->next)
        lowerings_free(each->data);
}

void graphs_free(hd_runtime *runtime)
{
    graph_caches_free(runtime);
    for (GList *each; (each = g_queue_pop_head_link(&runtime->graphs));)
        destroy(each->data);
}

hd_graph *graph_ref(hd_graph *self)
{
    atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
    return self;
}

void graph_unref(hd_graph *self)
{
    if (atomic_fetch_sub(&self->references, 1) != 1)
        return;
    pthread_mutex_lock(&self->runtime->registry_lock);
    g_queue_unlink(&self->runtime->graphs, &self->in_runtime);
    pthread_mutex_unlock(&self->runtime->registry_lock);
    for (uint32_t i = 0; i < self->inner_graphs.count; i++)
        graph_unref(self->inner_graphs.items[i]);
    destroy(self);
}

void hd_graph_drop(hd_graph *graph)
{
    if (graph && runtime_check(graph->runtime) == HD_OK)
        graph_unref(graph);
}

hd_status graph_check_desc(const hd_runtime *runtime, hd_buffer *const *buffers, size_t count)
{
    if (count > UINT16_MAX || (count && !buffers))
        return error_set(HD_INVALID, "a graph's buffers may not be NULL, or more than %d",
                         UINT16_MAX);
    for (size_t i = 0; i < count; i++) {
        if (!buffers[i] || buffers[i]->runtime != runtime)
            return error_set(HD_INVALID, "buffers[%zu] is NULL, or of another runtime", i);
    }
    return HD_OK;
}

uint32_t graph_assign_slots(hd_buffer *const *buffers, size_t count, uint32_t *slots)
{
    hash_link *links = count > FEW_BUFFERS ? malloc(count * sizeof *links) : NULL;
    hashtable seen = {0};
    uint32_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        const hash_link *found = links ? hashtable_find(&seen, (uintptr_t)buffers[i]) : NULL;
        size_t first = found ? (size_t)(found - links) : links ? i : 0;
        while (buffers[first] != buffers[i])
            first++;
        slots[i] = first < i ? slots[first] : distinct++;
        if (links && !found)
            hashtable_add(&seen, &links[i], (uintptr_t)buffers[i]);
    }
    hashtable_clear(&seen);
    free(links);
    return distinct;
}

static void append_use(prose *label, const hd_graph *self, const unsigned char *payload,
                       const use *one)
{
    static const char *const verbs[] = {
        [HD_READ] = "reads",      [HD_WRITE] = "writes",        [HD_READWRITE] = "updates",
        [HD_COMMUTE] = "updates", [HD_REDUCE] = "reduces into", [HD_UNTRACKED] = "names",
    };
    prose_add(label, "\n%s ", verbs[one->mode]);
    if (one->detail) {
        prose_add_words(label, box_describe(&((const use_detail *)(payload + one->detail))->shape));
        prose_add(label, " of ");
    }
    uint32_t slot = GPOINTER_TO_UINT(one->buffer);
    uint32_t place = 0;
    while (place < self->slot_of.count && self->slot_of.items[place] != slot)
        place++;
    if (slot < self->boundary_slots)
        prose_add(label, "buffers[%u]", place);
    else
        prose_add(label, "scratch %u", slot - self->boundary_slots);
}

static void append_task(prose *out, const hd_graph *self, uint32_t index)
{
    const planned *one = &self->tasks.items[index];
    const unsigned char *payload = self->payloads + one->payload_at;
    prose label = {0};
    prose_add(&label, "%s", one->kernel->name);
    if (one->blocks > 1)
        prose_add(&label, ", %u blocks", one->blocks);
    if (one->traits & TRAIT_GATED)
        prose_add(&label, ", gated");
    const use *uses = (const use *)(payload + round_up(one->args_size, 8));
    for (uint32_t i = 0; i < one->use_count; i++)
        append_use(&label, self, payload, &uses[i]);
    prose_add(out, "  t%u [label=", index);
    dot_quote_label(out, &label);
    prose_add(out, "%s];\n", one->traits & TRAIT_REPLAY ? ", shape=box3d" : "");
    for (uint32_t i = 0; i < one->successor_count; i++)
        prose_add(out, "  t%u -> t%u;\n", index, self->successors.items[one->first_successor + i]);
}

hd_status hd_graph_to_graphviz(const hd_graph *graph, char **text)
{
    if (!graph || !graph->complete || !text)
        return error_set(
            HD_INVALID,
            "hd_graph_to_graphviz needs a graph that has ended, and a place for the text");
    prose out = {0};
    prose_add(&out, "digraph ");
    dot_quote(&out, graph->name);
    prose_add(&out, " {\n  node [shape=box];\n");
    for (uint32_t i = 0; i < graph->tasks.count; i++)
        append_task(&out, graph, i);
    prose_add(&out, "}\n");
    return words_export(prose_finish(&out), text);
}
