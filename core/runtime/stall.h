/* Explains a wait that is not ending: as an error if it provably cannot, and otherwise as a report.
 */
#ifndef HEDDLE_RUNTIME_STALL_H
#define HEDDLE_RUNTIME_STALL_H

#include "wait.h"

/* With the top domain's lock and the park lock: HD_STALLED, with the reason, if it cannot end. */
hd_status stall_diagnose(const waiter *waiting);
/* With no lock: adds the Graphviz picture to that error. */
hd_status stall_add_picture(const waiter *waiting);

/* A request's veto: refuses an acquire that would wait for one which the caller holds. */
hd_status stall_veto_acquire(domain *home);

/* These three need the park lock. */

/* A wait of the program's begins. */
void stall_reset(hd_runtime *runtime);
/* Reports a silence that has grown too long, once. True if it did, for which it let go of the lock.
 */
bool stall_watch(hd_runtime *runtime);
/* When to watch again, or HD_FOREVER. */
uint64_t stall_next_look(const hd_runtime *runtime);

#endif
