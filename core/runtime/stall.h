/* Explains a wait that is not ending. Both need the domain's lock and the park lock. */
#ifndef HEDDLE_RUNTIME_STALL_H
#define HEDDLE_RUNTIME_STALL_H

#include "wait.h"

/* HD_STALLED, with the reason, if the wait provably cannot end. */
hd_status stall_diagnose(const waiter *waiting);

/* Warns of a long silence, and says what is running or held. Always HD_OK. */
hd_status stall_report(const waiter *waiting);

#endif
