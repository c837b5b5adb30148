/* Moves tasks from submitted to ready, and from finished on to their successors. */
#ifndef HEDDLE_RUNTIME_FLOW_H
#define HEDDLE_RUNTIME_FLOW_H

#include "agent.h"

/* Parks a new task on a predecessor, or lets it go on if they are all done. */
void task_link(agent *self, task *added);

/* The task can run, with nothing left to decide. */
void task_announce(agent *self, task *ready);

/* A device gives up a ready task: announces it anew, for these devices. */
void task_reroute(agent *self, task *ready, uint64_t devices);
/* Decides what becomes of a task that is due. */
void task_dispose(agent *self, task *due);
/* For a chained task that has ended, as have its predecessors: whether it counts as skipped. */
void task_judge_late(task *self);

/* Sets a replay going whose first `begun` nodes a sprint has run. The last of those is still to be
 * finished. */
struct instance;
void nodes_start(agent *self, struct instance *owner, uint32_t begun);

/* The task is over, with its outcome set. It may be recycled before this returns. */
void task_finish(agent *self, task *over);

/* Gives up one of the task's `holds`, and finishes it if that was the last. */
void task_let_go(agent *self, task *held);
/* The same from within task_finish, whose list it then joins. */
void task_let_go_onto(agent *self, task *held, task **over);

/* Wakes a worker for the announced tasks that this one, about to run `next` or nothing, leaves. */
void agent_share_surplus(agent *self, const task *next);

#endif
