/* The critical path: the chain of tasks that took the longest to run. */
#ifndef HEDDLE_GRAPH_CRITICAL_H
#define HEDDLE_GRAPH_CRITICAL_H

#include "tasks.h"

/* Marks it among linked tasks, and inside each parent on it. Its length is that of `all->top`. */
void critical_mark(tasks *all);

#endif
