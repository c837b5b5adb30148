/* What is known of the tasks with the lowest ids, gathered from events in any order. Choosing by id
 * makes the choice independent of that order, and no event of a kept task is ever lost. */
#ifndef HEDDLE_GRAPH_TASKS_H
#define HEDDLE_GRAPH_TASKS_H

#include "common/outcome.h"
#include "common/span.h"
#include "overlap.h"

#include <glib.h>

typedef struct use {
    uint64_t buffer;
    uint32_t mode;
    box shape;
} use;

typedef struct edge {
    uint64_t predecessor;
    uint32_t hazards; /* a bit for each hd_hazard that was reported */
} edge;

typedef struct task task;
struct task {
    uint64_t id, parent_id;
    uint32_t kernel;
    bool has_kernel, ran, has_fault;
    outcome fault;
    uint64_t cause;
    uint64_t busy; /* the sum of its runs */
    span active;   /* covers them */
    uint64_t children_left_out;
    GArray *uses, *edges;

    /* Set by tasks_link */
    task *parent, *first_child, *next_sibling;

    /* Set by critical_mark */
    span lifetime;    /* covers its descendants' runs too */
    uint64_t length;  /* what it adds to a path */
    uint64_t finish;  /* the length of the longest path through its siblings that ends with it */
    task *previous;   /* on that path */
    task *last_child; /* the end of the longest path through its children */
    bool visited, has_successor, critical;
};

typedef struct tasks {
    GTree *by_id;
    size_t limit;
    uint64_t highest_id; /* that can still be kept */
    uint64_t submitted;
    uint64_t *describing; /* for each lane, the task that its uses belong to */
    task top;             /* stands as the parent of those that have none */
    GPtrArray *linked;    /* `top` and what lies under it, parents first */
} tasks;

void tasks_init(tasks *self, size_t limit, size_t lane_count);
void tasks_free(tasks *self);
void tasks_add(tasks *self, const hd_profile_event *event);

/* After the last event. Links up to `limit` tasks, in serial order, and drops edges from the
 * others; a pair is left with one edge. */
void tasks_link(tasks *self);

/* NULL if it was not kept. */
task *tasks_find(const tasks *self, uint64_t id);

/* Once they are linked. */
static inline bool tasks_overflowed(const tasks *self)
{
    return (size_t)g_tree_nnodes(self->by_id) > self->limit;
}

/* The time for which it ran. Blocks that ran side by side count once, and pauses not at all. */
static inline uint64_t task_run_time(const task *self)
{
    return MIN(self->busy, span_length(self->active));
}

#endif
