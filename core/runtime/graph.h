/* A graph is recorded in a domain that never launches, and then kept as a compact plan. Each replay
 * in flight has an instance of the plan: an array of tasks, whose buffers are views that the replay
 * binds. Nodes run like any task, but count their predecessors down in place of parking. */
#ifndef HEDDLE_RUNTIME_GRAPH_H
#define HEDDLE_RUNTIME_GRAPH_H

#include "frame.h"
#include "submit.h"

#include <heddle/graph.h>

/* A recorded task. In its payload, buffers, predecessors and groups are indices. */
typedef struct planned {
    hd_kernel *kernel;
    const char *file;
    size_t payload_at, scratch_size;
    uint64_t devices;
    uint32_t payload_size, args_size, edges_at, edge_count;
    uint32_t worker, blocks;
    uint32_t first_successor, successor_count, predecessor_count; /* without the implied edges */
    uint32_t first_binding, binding_count;
    int32_t priority;
    int line;
    uint16_t use_count, traits;
} planned;

typedef struct planned_group {
    box shape;
    hd_reducer *reducer;
} planned_group;

/* One use of the task that stands for a replay. */
typedef struct boundary_use {
    uint32_t slot;
    hd_mode mode;
    box shape;
} boundary_use;

typedef struct recording {
    domain domain;
    agent silent;                   /* so that no profiler hears of it */
    hashtable views;                /* by the program's stand-in */
    ARRAY(hd_buffer *) buffers;     /* by slot */
    ARRAY(hd_buffer *) dropped;     /* scratch that can be handed out again */
    ARRAY(uint32_t) binding_owners; /* for each of the graph's bindings, its task's index */
} recording;

typedef struct instance instance;

struct hd_graph {
    hd_runtime *runtime;
    GList in_runtime;
    char *name;
    hd_kernel *kernel;
    uint64_t serial;
    atomic_size_t references;
    recording *recording; /* NULL once it has ended */
    bool complete;        /* it ended well */

    size_t scalars_size;
    ARRAY(uint32_t) slot_of; /* for each buffer of a replay; equal buffers have one slot */
    ARRAY(size_t) sizes;     /* by slot: the boundary's, then the scratch */
    uint32_t boundary_slots;
    ARRAY(hd_binding) bindings;
    ARRAY(hd_graph *) inner_graphs;
    ARRAY(struct claim) claims; /* how many exchanges it has on each channel; see ranks/channel.h */

    ARRAY(planned) tasks;
    unsigned char *payloads;
    ARRAY(uint32_t) successors;
    ARRAY(uint32_t) roots;
    uint32_t sink_count;
    ARRAY(planned_group) groups;
    ARRAY(boundary_use) boundary;
    unsigned char *steps; /* see sprint.h */
    uint32_t step_count;
    uint32_t lone_count; /* the first nodes, each of which all later ones follow */

    /* See device/lowering.h. `whole_on` becomes NULL once the device has declined the graph. */
    _Atomic(struct queued *) whole_on;
    struct lowering **lowerings; /* for each launch queue; the driver's */
    uint32_t lowering_count;

    OWN_LINES spinlock lock;
    instance *instances, *spare;
};

struct instance {
    /* Set when a replay starts. */
    hd_graph *graph;
    task *nodes;
    uint64_t first_id;
    const unsigned char *scalars;
    atomic_bool needs_care; /* it is troubled, or its nodes are to be reported one by one */
    atomic_bool troubled;
    hd_buffer **buffers; /* by slot */
    group **groups;
    instance *next, *next_spare;

    OWN_LINES _Atomic uint32_t sinks_left;
    OWN_LINES domain domain;
};

/* It fills the rest of a node's second line; the payload follows. */
typedef struct node_info {
    instance *owner;
    const uint32_t *successors;
    uint32_t successor_count, predecessor_count;
    uint32_t index, binding_count;
} node_info;

/* Nothing parks on a node or waits for it, so its `parked` is free to say that it is due and not
 * over. */
#define NODE_IS_DUE TASK_WATCHED

static inline const node_info *node_of(const task *node)
{
    return (const node_info *)node->inline_payload;
}

/* A replay's arguments are its graph, from this offset on its scalars, and last its claims. */
#define REPLAY_SCALARS_AT 16

static inline size_t graph_claim_count(const hd_graph *self)
{
    return self->claims.count;
}

static inline hd_graph *task_replayed_graph(const task *replay)
{
    return *(hd_graph **)replay->payload;
}

/* graph.c */
/* Before the devices close, and after. */
void graphs_leave_devices(hd_runtime *runtime);
void graphs_free(hd_runtime *runtime);
hd_graph *graph_ref(hd_graph *self);
void graph_unref(hd_graph *self);
hd_status graph_check_desc(const hd_runtime *runtime, hd_buffer *const *buffers, size_t count);
/* For each buffer, the number of distinct ones before its first appearance. Returns how many. */
uint32_t graph_assign_slots(hd_buffer *const *buffers, size_t count, uint32_t *slots);
void recording_free(recording *self);

/* record.c */
hd_status graph_record(hd_runtime *runtime, const hd_task_desc *desc, request extra,
                       hd_task *handle);
void graph_drop_scratch(hd_buffer *scratch);

/* plan.c: turns the recording into the plan. False if memory is short. */
bool graph_plan(hd_graph *self);

/* instance.c. Taking one makes it if need be, and gives NULL if memory is short. */
instance *instance_take(hd_graph *graph);
void instance_return(instance *self);
void instances_free(hd_graph *graph);
/* While nothing runs: the first due node of any replay to pass the test, described; or NULL. */
char *instances_describe_due(hd_runtime *runtime, bool (*test)(const task *));

/* replay.c */
void replay_start(frame *running);
/* Its last node is over. The replay's task may be added to `over`. */
void replay_end(agent *finisher, instance *self, task **over);
typedef struct node_fault {
    uint32_t index;
    hd_status status;
    char *words;
} node_fault;
typedef ARRAY(node_fault) node_faults;
/* For a replay that a device has run whole: gives it the outcome that its nodes would have, and
 * empties `faults`. */
void replay_judge_late(agent *finisher, task *replay, const char *where, node_faults *faults);
void node_bind_scalars(task *node);
/* For a node that is due and has bindings, or whose instance needs care. */
void node_prepare(agent *linker, task *node);
/* For a node that ends with any signal. */
void node_reset(task *node);

/* graph_cache.c */
void graph_caches_free(hd_runtime *runtime);

#endif
