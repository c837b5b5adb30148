/* Early release. Edges do not say which region they are for, so a successor works that out, and
 * only when a predecessor has released something. From then on, tasks park on that predecessor
 * under its outcome's lock, so that none misses a later release. */
#ifndef HEDDLE_RUNTIME_EARLY_H
#define HEDDLE_RUNTIME_EARLY_H

#include "task.h"

/* For an edge to a task that is TASK_RELEASING: true if `later` need not wait for it, or if it is
 * done. Otherwise `later` is parked, and no longer the caller's. */
bool early_pass_or_park(task *later, edge to_earlier);

#endif
