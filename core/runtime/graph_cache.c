#include "error.h"
#include "graph.h"

typedef struct cached {
    GBytes *key;
    hd_graph *graph;
    GList by_age;
} cached;

struct hd_graph_cache {
    hd_runtime *runtime;
    size_t capacity;
    pthread_mutex_t lock;
    GHashTable *entries; /* by key */
    GQueue by_age;       /* the one used last comes first */
};

static void cached_free(void *pointer)
{
    cached *self = pointer;
    g_bytes_unref(self->key);
    graph_unref(self->graph);
    g_free(self);
}

hd_status hd_graph_cache_create(hd_runtime *runtime, size_t capacity, hd_graph_cache **cache)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!capacity || !cache)
        return error_set(HD_INVALID,
                         "a graph cache needs room for at least one graph, and a place for itself");
    hd_graph_cache *self = g_new0(hd_graph_cache, 1);
    self->runtime = runtime;
    self->capacity = capacity;
    pthread_mutex_init(&self->lock, NULL);
    self->entries = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, NULL, cached_free);
    pthread_mutex_lock(&runtime->registry_lock);
    g_hash_table_add(runtime->graph_caches, self);
    pthread_mutex_unlock(&runtime->registry_lock);
    *cache = self;
    return HD_OK;
}

void graph_cache_free(void *cache)
{
    hd_graph_cache *self = cache;
    g_hash_table_destroy(self->entries);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

void hd_graph_cache_drop(hd_graph_cache *cache)
{
    if (!cache || runtime_check(cache->runtime))
        return;
    pthread_mutex_lock(&cache->runtime->registry_lock);
    g_hash_table_steal(cache->runtime->graph_caches, cache);
    pthread_mutex_unlock(&cache->runtime->registry_lock);
    graph_cache_free(cache);
}

static GBytes *make_key(hd_recorder recorder, const void *key, size_t key_size,
                        const hd_graph_desc *desc)
{
    size_t count = desc->buffer_count;
    size_t words = 4 + 2 * count;
    size_t *bytes = g_malloc(words * sizeof(size_t) + key_size);
    g_autofree uint32_t *slots = g_new(uint32_t, count + 1);
    graph_assign_slots(desc->buffers, count, slots);
    bytes[0] = (uintptr_t)recorder;
    bytes[1] = key_size;
    bytes[2] = desc->scalars_size;
    bytes[3] = count;
    for (size_t i = 0; i < count; i++) {
        bytes[4 + 2 * i] = desc->buffers[i]->size;
        bytes[5 + 2 * i] = slots[i];
    }
    if (key_size)
        memcpy(bytes + words, key, key_size);
    return g_bytes_new_take(bytes, words * sizeof(size_t) + key_size);
}

static hd_graph *look_up(hd_graph_cache *self, GBytes *key)
{
    pthread_mutex_lock(&self->lock);
    cached *found = g_hash_table_lookup(self->entries, key);
    hd_graph *graph = found ? graph_ref(found->graph) : NULL;
    if (found) {
        g_queue_unlink(&self->by_age, &found->by_age);
        g_queue_push_head_link(&self->by_age, &found->by_age);
    }
    pthread_mutex_unlock(&self->lock);
    return graph;
}

/* Two threads may record the same graph at once; the first to finish is kept. The entry gets a key
 * of its own, since ThreadSanitizer cannot see the order that glib's reference counts make. */
static void keep(hd_graph_cache *self, GBytes *key, hd_graph *graph)
{
    pthread_mutex_lock(&self->lock);
    if (!g_hash_table_contains(self->entries, key)) {
        cached *added = g_new(cached, 1);
        GBytes *copy = g_bytes_new(g_bytes_get_data(key, NULL), g_bytes_get_size(key));
        *added = (cached){copy, graph_ref(graph), {.data = added}};
        g_hash_table_insert(self->entries, copy, added);
        g_queue_push_head_link(&self->by_age, &added->by_age);
    }
    if (self->by_age.length > self->capacity) {
        const cached *oldest = g_queue_pop_tail_link(&self->by_age)->data;
        g_hash_table_remove(self->entries, oldest->key);
    }
    pthread_mutex_unlock(&self->lock);
}

static hd_status record(hd_runtime *runtime, hd_recorder recorder, const void *key,
                        const hd_graph_desc *desc, hd_graph **graph)
{
    hd_graph *made = NULL;
    hd_status status = hd_graph_begin(runtime, desc, &made);
    if (status)
        return status;
    unsigned errors = *error_counter();
    status = recorder(runtime, made, desc->buffers, key);
    if (status)
        error_since(errors, status);
    if (status || (status = hd_graph_end(made))) {
        error_prefix("recording \"%s\"", made->name);
        graph_unref(made);
        return status;
    }
    *graph = made;
    return HD_OK;
}

hd_status hd_graph_cache_get_sized(hd_graph_cache *cache, size_t desc_size, hd_recorder recorder,
                                   const void *key, size_t key_size, const hd_graph_desc *desc,
                                   hd_graph **graph)
{
    if (!cache || !recorder || !graph || (key_size && !key) || key_size > MAX_ARGS_SIZE)
        return error_set(HD_INVALID, "hd_graph_cache_get needs a cache, a recorder, a key under 1 "
                                     "GiB, and a place for the graph");
    hd_graph_desc ours;
    hd_status status = runtime_check(cache->runtime);
    if (status ||
        (status = descriptor_copy(&ours, sizeof ours, desc, desc_size, "hd_graph_desc")) ||
        (status = graph_check_desc(cache->runtime, ours.buffers, ours.buffer_count)))
        return status;
    g_autoptr(GBytes) full_key = make_key(recorder, key, key_size, &ours);
    *graph = look_up(cache, full_key);
    if (!*graph && (status = record(cache->runtime, recorder, key, &ours, graph)) == HD_OK)
        keep(cache, full_key, *graph);
    return status;
}
