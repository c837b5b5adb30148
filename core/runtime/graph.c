/* A graph's life, and its picture. */
#include "graph.h"

#include "device/lowering.h"
#include "dot.h"
#include "error.h"

/* Up to this many buffers, comparing all pairs is quicker than a table. */
#define FEW_BUFFERS 64

void graphs_init(hd_runtime *runtime)
{
    runtime->graphs = g_hash_table_new(NULL, NULL);
    runtime->graph_caches = g_hash_table_new_full(NULL, NULL, graph_cache_free, NULL);
}

void recording_free(recording *self)
{
    if (!self)
        return;
    domain_free(&self->domain);
    for (uint32_t i = 0; i < self->buffers.count; i++)
        buffer_delete(self->buffers.items[i]);
    g_hash_table_destroy(self->views);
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
    if (self->claims)
        g_array_unref(self->claims);
    free(self->tasks.items);
    free(self->payloads);
    free(self->steps);
    free(self->successors.items);
    free(self->roots.items);
    free(self->groups.items);
    free(self->boundary.items);
    g_free(self->name);
    free(self);
}

void graphs_leave_devices(hd_runtime *runtime)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, runtime->graphs);
    for (void *graph; g_hash_table_iter_next(&each, &graph, NULL);)
        lowerings_free(graph);
}

void graphs_free(hd_runtime *runtime)
{
    g_hash_table_destroy(runtime->graph_caches);
    GHashTableIter each;
    g_hash_table_iter_init(&each, runtime->graphs);
    for (void *graph; g_hash_table_iter_next(&each, &graph, NULL);)
        destroy(graph);
    g_hash_table_destroy(runtime->graphs);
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
    g_hash_table_remove(self->runtime->graphs, self);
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
    g_autoptr(GHashTable) seen = count > FEW_BUFFERS ? g_hash_table_new(NULL, NULL) : NULL;
    uint32_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t *earlier = seen ? g_hash_table_lookup(seen, buffers[i]) : NULL;
        for (size_t k = 0; !seen && !earlier && k < i; k++)
            earlier = buffers[k] == buffers[i] ? &slots[k] : NULL;
        slots[i] = earlier ? *earlier : distinct++;
        if (seen && !earlier)
            g_hash_table_insert(seen, buffers[i], &slots[i]);
    }
    return distinct;
}

static void append_use(GString *label, const hd_graph *self, const unsigned char *payload,
                       const use *one)
{
    static const char *const verbs[] = {
        [HD_READ] = "reads",      [HD_WRITE] = "writes",        [HD_READWRITE] = "updates",
        [HD_COMMUTE] = "updates", [HD_REDUCE] = "reduces into", [HD_UNTRACKED] = "names",
    };
    g_string_append_printf(label, "\n%s ", verbs[one->mode]);
    if (one->detail) {
        g_autofree char *bytes =
            box_describe(&((const use_detail *)(payload + one->detail))->shape);
        g_string_append_printf(label, "%s of ", bytes);
    }
    uint32_t slot = GPOINTER_TO_UINT(one->buffer);
    uint32_t place = 0;
    while (place < self->slot_of.count && self->slot_of.items[place] != slot)
        place++;
    if (slot < self->boundary_slots)
        g_string_append_printf(label, "buffers[%u]", place);
    else
        g_string_append_printf(label, "scratch %u", slot - self->boundary_slots);
}

static void append_task(GString *out, const hd_graph *self, uint32_t index)
{
    const planned *one = &self->tasks.items[index];
    const unsigned char *payload = self->payloads + one->payload_at;
    g_autoptr(GString) label = g_string_new(one->kernel->name);
    if (one->blocks > 1)
        g_string_append_printf(label, ", %u blocks", one->blocks);
    if (one->traits & TRAIT_GATED)
        g_string_append(label, ", gated");
    const use *uses = (const use *)(payload + round_up(one->args_size, 8));
    for (uint32_t i = 0; i < one->use_count; i++)
        append_use(label, self, payload, &uses[i]);
    g_string_append_printf(out, "  t%u [label=", index);
    dot_quote(out, label->str);
    g_string_append(out, one->traits & TRAIT_REPLAY ? ", shape=box3d];\n" : "];\n");
    for (uint32_t i = 0; i < one->successor_count; i++)
        g_string_append_printf(out, "  t%u -> t%u;\n", index,
                               self->successors.items[one->first_successor + i]);
}

hd_status hd_graph_to_graphviz(const hd_graph *graph, char **text)
{
    if (!graph || !graph->complete || !text)
        return error_set(
            HD_INVALID,
            "hd_graph_to_graphviz needs a graph that has ended, and a place for the text");
    g_autoptr(GString) out = g_string_new("digraph ");
    dot_quote(out, graph->name);
    g_string_append(out, " {\n  node [shape=box];\n");
    for (uint32_t i = 0; i < graph->tasks.count; i++)
        append_task(out, graph, i);
    return text_export(g_string_append(out, "}\n")->str, text);
}
