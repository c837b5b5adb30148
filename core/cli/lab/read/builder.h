/* Makes a dag and its timeline from a journal, one task after another. */
#ifndef HEDDLE_CLI_LAB_READ_BUILDER_H
#define HEDDLE_CLI_LAB_READ_BUILDER_H

#include "journal.h"
#include "order.h"

/* The ways in which a task uses a datum, besides HD_READ and HD_WRITE. */
enum {
    ACCESS_COMMUTE = 4,
    ACCESS_REDUCE = 8,
    ACCESS_ROUGH = 16 /* it implies no edges */
};

typedef enum join_kind {
    JOIN_START,    /* what a task follows, for those that follow only its start */
    JOIN_CHILDREN, /* a task and its children */
    JOIN_WAIT,     /* what had finished when a wait ended */
    JOIN_COMMUTE,  /* the members of a commute group, or what they follow */
    JOIN_KINDS
} join_kind;

/* More about each of the dag's tasks. */
typedef struct node {
    uint64_t finish;         /* in the record; without a run, that of its predecessors */
    uint32_t head;           /* itself, or the parent whose family it ends */
    uint32_t start;          /* stands for its start, once that was needed; or DAG_NONE */
    uint32_t last_successor; /* or 0 */
    uint32_t epoch;          /* the last wait that it is known to follow */
    bool is_timed_by_device; /* whose clock is not quite the host's */
    bool has_heir;           /* a task of the record follows it */
    bool is_implied;         /* by another predecessor of a wait's join */
} node;

typedef struct builder {
    journal *journal;
    cutting cut;
    dag *graph;
    LIST(dag_task) tasks; /* the last is the next to be added, and has only its lists' starts */
    LIST(task_history) histories;
    LIST(node) nodes;
    index_list predecessors;
    LIST(dag_use) uses; /* those of mode 0 are withdrawn */
    /* A stack of what tasks use, whose modes may have ACCESS bits. */
    LIST(dag_use) accesses;
    uint32_t *access_of_datum;
    uint32_t *task_of_entry;  /* the end of its family, once that is known; or DAG_NONE */
    uint32_t *kernel_numbers; /* plus one: the journal's kernels, and then the joins' */
    uint64_t last_id;
} builder;

/* Takes over the cutting. */
void builder_init(builder *self, journal *source, cutting *cut, dag *graph);
/* Hands what was built to the dag. */
void builder_finish(builder *self);
void builder_clear(builder *self);

/* Pushes the entry's accesses, each datum once, and returns where they begin. */
size_t builder_push_accesses(builder *self, const entry *task);

static inline uint32_t builder_next(const builder *self)
{
    return (uint32_t)self->nodes.count;
}

/* For the next task or join. Repeats are ignored. */
static inline void builder_follow(builder *self, uint32_t earlier)
{
    uint32_t *last = &self->nodes.at[earlier].last_successor;
    if (*last != builder_next(self))
        list_add(&self->predecessors, earlier);
    *last = builder_next(self);
}

/* Each returns the new task. The first gives it the accesses from `first_access` on. */
uint32_t builder_add_task(builder *self, uint32_t index, size_t first_access);
uint32_t builder_add_join(builder *self, join_kind kind, uint64_t submitted);

/* Adds the tasks of a real run, with the edges that it implies. Those in `late_edges` are for
 * dag_link, since they may point backwards. */
bool flatten(builder *self, edge_list *late_edges, GError **error);

#endif
