/* The workers, sorted into nodes, and how far apart the nodes are. It never changes once made. */
#ifndef HEDDLE_NUMA_LAYOUT_H
#define HEDDLE_NUMA_LAYOUT_H

#include <heddle-plugin/scheduler.h>

/* The workers of one memory and one NUMA node. Where that is unknown, of one memory and package. */
typedef struct node {
    int32_t numa_node, package;
    uint32_t memory;
    uint32_t worker_count;
    uint64_t devices;
    bool shares_memory;      /* with another node */
    const uint32_t *nearest; /* every other node, nearest first */
} node;

typedef struct layout {
    uint32_t node_count;
    uint32_t memory_count; /* one more than the highest */
    node *nodes;
    uint32_t *node_of; /* each worker */
    uint32_t *orders;
} layout;

/* False if memory ran out. Free it either way. */
bool layout_make(layout *self, const hd_sched_host *host);
void layout_free(layout *self);

#endif
