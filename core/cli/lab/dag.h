/* A graph of tasks with their costs, whatever file it came from. Arrays are flat, since there may
 * be tens of millions of tasks. Times are nanoseconds. */
#ifndef HEDDLE_CLI_LAB_DAG_H
#define HEDDLE_CLI_LAB_DAG_H

#include <glib.h>
#include <heddle-plugin/types.h>

#define DAG_NONE UINT32_MAX
#define DAG_NO_TIME UINT64_MAX

typedef struct dag_task {
    uint64_t id;       /* as in its record; in a workflow, its place in the file, from 1 */
    uint64_t duration; /* of all its blocks together, where it was measured */
    /* Its lists end where the next task's begin. */
    uint32_t first_predecessor, first_use;
    uint32_t kernel;
    uint32_t blocks; /* 0 if it needs no worker and no time, as a join does */
    int32_t priority;
    uint32_t ran_on; /* the lane of its record that ran block 0, or DAG_NONE */
} dag_task;

/* Bytes that are always used together. No two data overlap. Each starts in the program's memory. */
typedef struct dag_datum {
    uint64_t bytes;
    uint64_t delay; /* given time to move it between any two memories, or DAG_NO_TIME */
} dag_datum;

/* A task uses each datum at most once. */
typedef struct dag_use {
    uint32_t datum;
    uint32_t mode; /* HD_READ, HD_WRITE or HD_READWRITE */
} dag_use;

/* A duration that the file gives for one task on one class of workers. */
typedef struct dag_cost {
    uint32_t task;
    uint32_t class_name; /* an index into `class_names` */
    uint64_t duration;
} dag_cost;

typedef struct dag {
    char *name;
    /* Each comes after its predecessors. One more entry ends the last task's lists. */
    dag_task *tasks;
    uint32_t task_count;
    uint32_t *predecessors; /* distinct for each task */
    dag_use *uses;
    dag_datum *data;
    uint32_t datum_count;
    GPtrArray *kernels;      /* their names, in UTF-8 */
    const char **task_names; /* for each task; NULL as a whole, or for one, where there is none */
    GStringChunk *strings;   /* owns those */
    GArray *costs;           /* of dag_cost, by task */
    GPtrArray *class_names;
    struct timeline *run; /* what happened, if the file is a record; or NULL */
} dag;

/* Reads a record or a WfFormat workflow, told apart by content. NULL, with a message that names the
 * file, the cause and the place. What the user should know of a file that was read, such as that it
 * is cut off, goes to standard error. */
dag *dag_read(const char *path, GError **error);
void dag_free(dag *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dag, dag_free)

#endif
