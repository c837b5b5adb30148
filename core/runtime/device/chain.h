/* A task whose unfinished predecessors are all on one queue is launched behind them, so the device
 * need not wait for the host. Whether it should have run is judged when it has ended, and so they
 * have; a task that is skipped spoils what it writes in any case. */
#ifndef HEDDLE_RUNTIME_CHAIN_H
#define HEDDLE_RUNTIME_CHAIN_H

#include "job.h"

/* For whoever is linking a task, and has come to a predecessor that is TASK_QUEUED. True if the
 * task is now parked or a driver's; false if its predecessors have moved on meanwhile. */
bool chain_or_park(task *later, task *queued_one);

/* The rest is for a driver. */

/* Lets the successors of a job that has just been launched follow it. */
void chain_offer(seat *driving, job *launched);
/* Launches those that were handed over, until room runs out or it is time to poll. False if there
 * were none. */
bool chain_follow(seat *driving);
/* For a task that was launched early, and is to wait its turn after all. */
void chain_withdraw(agent *linker, task *later);

#endif
