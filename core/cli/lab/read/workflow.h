/* A WfFormat workflow as its file gives it. Its parts come in any order, so tasks and files are
 * numbered when they are first mentioned, and what is missing shows only at the end. */
#ifndef HEDDLE_CLI_LAB_READ_WORKFLOW_H
#define HEDDLE_CLI_LAB_READ_WORKFLOW_H

#include "order.h"

typedef enum workflow_part {
    PART_TASKS,
    PART_FILES,
    PART_RUNS,
    PART_COSTS,
    PART_EDGES,
    PART_COUNT
} workflow_part;

/* An element of one of those arrays. */
typedef struct place {
    uint32_t line, index;
    workflow_part part;
} place;

typedef struct workflow_task {
    const char *id;
    uint64_t duration; /* or DAG_NO_TIME */
    place declared;    /* or where it was first mentioned */
    bool is_declared, has_costs;
    const char *first_role; /* "parent", "child" or "task" */
    uint32_t kernel;        /* by its name */
    uint32_t program;       /* by its command, or DAG_NONE */
    int32_t priority;
} workflow_task;

typedef struct workflow_file {
    const char *id; /* NULL for what an edge carries */
    dag_datum datum;
    place declared; /* or where it was first mentioned */
    bool is_declared;
} workflow_file;

typedef struct workflow_use {
    uint32_t task;
    dag_use use;
} workflow_use;

typedef struct workflow {
    LIST(workflow_task) tasks;
    index_list declared; /* tasks, in the file's order */
    LIST(workflow_file) files;
    bool lists_files;
    edge_list edges;
    LIST(workflow_use) uses;
    LIST(dag_cost) costs;
    LIST(const char *) kernels;
} workflow;

/* `refuse`, with the place in front. */
bool refuse_at(GError **error, place where, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Checks the whole, and fills in the dag. */
bool workflow_to_dag(workflow *self, dag *graph, const char *path, GError **error);

#endif
