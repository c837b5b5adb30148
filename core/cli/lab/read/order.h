/* Puts the tasks of a dag that is being built after their predecessors. */
#ifndef HEDDLE_CLI_LAB_READ_ORDER_H
#define HEDDLE_CLI_LAB_READ_ORDER_H

#include "list.h"
#include "read.h"

typedef struct edge {
    uint32_t from, to;
} edge;
typedef LIST(edge) edge_list;

/* Adds the edges, which may repeat. The tasks keep their order, except that a predecessor that
 * comes too late is brought forward; all that refers to them follows. If there is a cycle, nothing
 * changes, and `cycle` gets its tasks, each a predecessor of the next. */
bool dag_link(dag *self, const edge_list *edges, index_list *cycle);

/* Such as `"a" -> "b" -> "a"`. Free it with g_free. */
char *describe_cycle(const dag *self, const index_list *cycle);

#endif
