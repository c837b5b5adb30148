/* The outcomes of swept tasks that have handles. A success takes no room. The latest
 * `runtime.kept_failures` failures are kept, and each slot knows how far back that reaches for the
 * tasks that it has held. */
#ifndef HEDDLE_RUNTIME_PAST_H
#define HEDDLE_RUNTIME_PAST_H

#include "hashtable.h"
#include "task.h"

typedef struct past_failures {
    spinlock lock; /* it comes after any domain's */
    hashtable by_id;
    struct past_failure *oldest, *newest;
} past_failures;

/* These two are called under the lock of the task's domain. */
void past_remember(hd_runtime *runtime, task *failed);
/* For a task that has been swept: NULL if it succeeded. Otherwise its cause, or one that says that
 * its outcome is forgotten; the caller drops it. */
failure *past_outcome(hd_runtime *runtime, hd_task handle);

void past_free(past_failures *self);

#endif
