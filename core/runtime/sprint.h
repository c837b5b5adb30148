/* Tasks that are shorter than a cache line's trip between cores run soonest on one worker. So a
 * replay begins as a sprint: its starter runs the nodes in recorded order, with no counting and no
 * queue. An idle worker watches the pace, and as soon as tasks turn out long enough to share, it
 * ends the sprint by doing the counting that was skipped. */
#ifndef HEDDLE_RUNTIME_SPRINT_H
#define HEDDLE_RUNTIME_SPRINT_H

#include "graph.h"

/* Lays the plain tasks that the graph begins with out as a stream, a tenth the size of their nodes.
 * False if memory is short. */
bool sprint_plan(hd_graph *graph, task *const *recorded);

/* Sets a bound instance going, as a sprint if the scheduler allows it. */
void sprint_start(seat *starter, instance *bound);

/* Watches another worker's sprint for a moment, and ends it if it is slow. False if there is none.
 */
bool sprint_watch(worker *idle);

static inline bool sprints_are_open(const hd_runtime *runtime)
{
    return atomic_load(&runtime->open_sprints) != 0;
}

#endif
