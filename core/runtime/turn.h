/* Under a reproducible scheduler one kernel runs at a time. A worker has the turn from when it gets
 * a task until it next asks for one. Kernels whose waits are over come before new tasks, in the
 * order in which they began to wait. */
#ifndef HEDDLE_RUNTIME_TURN_H
#define HEDDLE_RUNTIME_TURN_H

#include "wait.h"

/* The scheduler's next task for this worker; NULL also if the turn is another's. */
task *turn_ask(worker *asker);

/* With the park lock: park_take_back, once it is this kernel's turn. */
void turn_take_back(const waiter *ended, worker *own);

#endif
