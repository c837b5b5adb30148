#include "error.h"
#include "graph.h"

typedef struct cached {
    hash_link by_key;
    hd_graph *graph;
    GList by_age;
    size_t key_size;
    size_t key[];
} cached;

struct hd_graph_cache {
    hd_runtime *runtime;
    GList in_runtime;
    size_t capacity;
    pthread_mutex_t lock;
    hashtable entries; /* by key */
    GQueue by_age;     /* the one used last comes first */
};

static void cached_free(void *pointer)
{
    cached *self = pointer;
    graph_unref(self->graph);
    free(self);
}

hd_status hd_graph_cache_create(hd_runtime *runtime, size_t capacity, hd_graph_cache **cache)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!capacity || !cache)
        return error_set(HD_INVALID,
                         "a graph cache needs room for at least one graph, and a place for itself");
    hd_graph_cache *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory("a graph cache");
    self->in_runtime.data = self;
    self->runtime = runtime;
    self->capacity = capacity;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_lock(&runtime->registry_lock);
    g_queue_push_tail_link(&runtime->graph_caches, &self->in_runtime);
    pthread_mutex_unlock(&runtime->registry_lock);
    *cache = self;
    return HD_OK;
}

static void destroy(hd_graph_cache *self)
{
    hashtable_free_all(&self->entries, cached_free);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

void graph_caches_free(hd_runtime *runtime)
{
    for (GList *each; (each = g_queue_pop_head_link(&runtime->graph_caches));)
        destroy(each->data);
}

void hd_graph_cache_drop(hd_graph_cache *cache)
{
    if (!cache || runtime_check(cache->runtime))
        return;
    pthread_mutex_lock(&cache->runtime->registry_lock);
    g_queue_unlink(&cache->runtime->graph_caches, &cache->in_runtime);
    pthread_mutex_unlock(&cache->runtime->registry_lock);
    destroy(cache);
}

/* An entry with its key and no graph, or NULL if memory is short. */
static cached *make_entry(hd_recorder recorder, const void *key, size_t key_size,
                          const hd_graph_desc *desc)
{
    size_t count = desc->buffer_count;
    size_t head_size = (4 + count) * sizeof(size_t) + count * sizeof(uint32_t);
    cached *self = malloc(sizeof *self + head_size + key_size);
    if (!self)
        return NULL;
    *self = (cached){.by_age.data = self, .key_size = head_size + key_size};
    self->key[0] = (uintptr_t)recorder;
    self->key[1] = key_size;
    self->key[2] = desc->scalars_size;
    self->key[3] = count;
    for (size_t i = 0; i < count; i++)
        self->key[4 + i] = desc->buffers[i]->size;
    graph_assign_slots(desc->buffers, count, (uint32_t *)&self->key[4 + count]);
    if (key_size)
        memcpy((char *)self->key + head_size, key, key_size);
    self->by_key.key = hash_bytes(self->key, self->key_size);
    return self;
}

static cached *find(const hd_graph_cache *self, const cached *wanted)
{
    cached *one = hashtable_find(&self->entries, wanted->by_key.key);
    while (one &&
           (one->key_size != wanted->key_size || memcmp(one->key, wanted->key, one->key_size) != 0))
        one = hashtable_find_another(&one->by_key);
    return one;
}

static hd_graph *look_up(hd_graph_cache *self, const cached *wanted)
{
    pthread_mutex_lock(&self->lock);
    cached *found = find(self, wanted);
    hd_graph *graph = found ? graph_ref(found->graph) : NULL;
    if (found) {
        g_queue_unlink(&self->by_age, &found->by_age);
        g_queue_push_head_link(&self->by_age, &found->by_age);
    }
    pthread_mutex_unlock(&self->lock);
    return graph;
}

/* Takes the entry. Two threads may record the same graph at once; the first to finish is kept. */
static void keep(hd_graph_cache *self, cached *added, hd_graph *graph)
{
    added->graph = graph_ref(graph);
    cached *surplus = NULL;
    pthread_mutex_lock(&self->lock);
    if (find(self, added)) {
        surplus = added;
    } else {
        hashtable_add(&self->entries, &added->by_key, added->by_key.key);
        g_queue_push_head_link(&self->by_age, &added->by_age);
    }
    if (self->by_age.length > self->capacity) {
        surplus = g_queue_pop_tail_link(&self->by_age)->data;
        hashtable_remove(&self->entries, &surplus->by_key);
    }
    pthread_mutex_unlock(&self->lock);
    if (surplus)
        cached_free(surplus);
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
    cached *wanted = make_entry(recorder, key, key_size, &ours);
    *graph = wanted ? look_up(cache, wanted) : NULL;
    if (!wanted)
        return error_no_memory("a graph's key");
    if (!*graph && (status = record(cache->runtime, recorder, key, &ours, graph)) == HD_OK)
        keep(cache, wanted, *graph);
    else
        free(wanted);
    return status;
}
