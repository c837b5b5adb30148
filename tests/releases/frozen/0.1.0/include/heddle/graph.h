/* Graphs are recorded once from ordinary submissions, and replayed with other buffers and scalars.
 * Conventions are as in heddle.h.
 *
 * To record a task, set hd_task_desc.record. Recording runs nothing and reads no data. It fixes
 * regions, edges and arguments, except the bytes that HD_BINDINGS ties to the replay's scalars. The
 * recorder is never given their values, so none can be frozen by accident. Commute and reduce tasks
 * take effect in the order recorded. A recorded task's handle serves only in `after`, in that
 * graph.
 */
#ifndef HEDDLE_GRAPH_H
#define HEDDLE_GRAPH_H

#include <heddle/heddle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* HD_BINDINGS(HD_BIND(step_args, position, my_scalars, position)); it does not compile if the two
 * fields differ in size. */
#define HD_FIELD_SIZE_(type, field) sizeof(((type *)0)->field)
#define HD_SAME_SIZE_(a, b) sizeof(char[(a) == (b) ? (long)(a) : -1])
#define HD_BIND(args_type, args_field, scalars_type, scalars_field)             \
    {                                                                           \
        offsetof(args_type, args_field), offsetof(scalars_type, scalars_field), \
            HD_SAME_SIZE_(HD_FIELD_SIZE_(args_type, args_field),                \
                          HD_FIELD_SIZE_(scalars_type, scalars_field))          \
    }
#define HD_BINDINGS(...)                           \
    .bindings = (const hd_binding[]){__VA_ARGS__}, \
    .binding_count = HD_COUNT_(hd_binding, __VA_ARGS__)
#define HD_BUFFERS(...)                           \
    .buffers = (hd_buffer *const[]){__VA_ARGS__}, \
    .buffer_count = HD_COUNT_(hd_buffer *, __VA_ARGS__)
#define HD_SCALARS(...) .scalars = (__VA_ARGS__), .scalars_size = sizeof *(__VA_ARGS__)

typedef struct hd_graph_desc {
    const char *name; /* for errors and profiles; may be NULL */
    /* The boundary: stand-ins for the buffers of a replay. Recorded tasks may use these and the
     * graph's scratch, and nothing else. Only their sizes, and which are the same, are kept. */
    hd_buffer *const *buffers;
    size_t buffer_count;
    size_t scalars_size;
} hd_graph_desc;

HD_EXPORT HD_MUST_CHECK hd_status hd_graph_begin_sized(hd_runtime *runtime, size_t desc_size,
                                                       const hd_graph_desc *desc, hd_graph **graph);
#define hd_graph_begin(runtime, ...) \
    hd_graph_begin_sized(runtime, sizeof(hd_graph_desc), __VA_ARGS__)

/* An uninitialised buffer for recorded tasks alone; each replay in flight has its own. The handle
 * lasts until hd_graph_end. After hd_buffer_drop, later scratch of that size reuses its memory. */
HD_EXPORT HD_MUST_CHECK hd_status hd_graph_scratch(hd_graph *graph, size_t size,
                                                   hd_buffer **buffer);

/* Ends the recording. If this fails, the graph can only be dropped. */
HD_EXPORT HD_MUST_CHECK hd_status hd_graph_end(hd_graph *graph);

/* Gives up the handle; replays, and graphs that it is recorded in, keep it alive. NULL is ignored.
 */
HD_EXPORT void hd_graph_drop(hd_graph *graph);

/* The tasks and edges of an ended graph. Release `*text` with free. */
HD_EXPORT HD_MUST_CHECK hd_status hd_graph_to_graphviz(const hd_graph *graph, char **text);

typedef struct hd_replay_desc {
    hd_graph *graph;
    /* Refused unless they have the recorded sizes, and the same ones among them are the same. */
    hd_buffer *const *buffers;
    size_t buffer_count;
    const void *scalars; /* copied; scalars_size is the graph's */
    size_t scalars_size;
    /* As in hd_task_desc. Recording a replay nests the graphs; its scalars are then its arguments.
     */
    const hd_task *after;
    size_t after_count;
    hd_scope *scope;
    hd_graph *record;
    const hd_binding *bindings;
    size_t binding_count;
} hd_replay_desc;

/* Submits one task that uses what the recorded tasks use of the boundary, and is their parent. They
 * fail and are skipped one by one; its outcome is their earliest failure. `task` may be NULL. */
HD_EXPORT HD_MUST_CHECK hd_status hd_replay_sized(hd_runtime *runtime, size_t desc_size,
                                                  const char *file, int line,
                                                  const hd_replay_desc *desc, hd_task *task);
#define hd_replay(runtime, ...) \
    hd_replay_sized(runtime, sizeof(hd_replay_desc), __FILE__, __LINE__, __VA_ARGS__)

/* A cache records a graph when it has none for a recorder, a key, and the buffers' sizes and
 * aliasing. */
typedef struct hd_graph_cache hd_graph_cache;

/* Submits tasks with `.record = graph`. What it records may depend only on the key's bytes and on
 * the buffers' sizes and aliasing. It may use the cache for other graphs. */
typedef hd_status (*hd_recorder)(hd_runtime *runtime, hd_graph *graph, hd_buffer *const *buffers,
                                 const void *key);

/* Beyond `capacity` graphs, the one used longest ago is dropped. */
HD_EXPORT HD_MUST_CHECK hd_status hd_graph_cache_create(hd_runtime *runtime, size_t capacity,
                                                        hd_graph_cache **cache);

/* Gives an ended graph for `desc`, which the caller drops. `key` may be NULL if `key_size` is 0;
 * clear any padding in it. A recorder's failure is returned, and nothing is kept. */
HD_EXPORT HD_MUST_CHECK hd_status hd_graph_cache_get_sized(hd_graph_cache *cache, size_t desc_size,
                                                           hd_recorder recorder, const void *key,
                                                           size_t key_size,
                                                           const hd_graph_desc *desc,
                                                           hd_graph **graph);
#define hd_graph_cache_get(cache, ...) \
    hd_graph_cache_get_sized(cache, sizeof(hd_graph_desc), __VA_ARGS__)

/* NULL is ignored. */
HD_EXPORT void hd_graph_cache_drop(hd_graph_cache *cache);

#ifdef __cplusplus
}
#endif
#endif
