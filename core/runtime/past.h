/* The outcomes of swept tasks that have handles. A success takes no room. The latest
 * `runtime.kept_failures` failures are kept, and each slot knows how far back that reaches for the
 * tasks that it has held. Nothing says in what order the tasks of one sweep ended, so none of them
 * displaces another. */
#ifndef HEDDLE_RUNTIME_PAST_H
#define HEDDLE_RUNTIME_PAST_H

#include "hashtable.h"
#include "task.h"

typedef struct past_failures {
    spinlock lock; /* it comes after any domain's */
    hashtable by_id;
    struct past_failure *oldest, *newest;
    uint64_t added; /* ever */
} past_failures;

/* These three are called under the lock of the task's domain. A sweep gathers its failures in a
 * batch, which starts as NULL, and has them remembered as it ends. */
void past_gather(hd_runtime *runtime, task *failed, struct past_failure **batch);
void past_remember(hd_runtime *runtime, struct past_failure *batch);
/* For a task that has been swept: NULL if it succeeded. Otherwise its cause, or one that says that
 * its outcome is forgotten; the caller drops it. */
failure *past_outcome(hd_runtime *runtime, hd_task handle);

void past_free(past_failures *self);

#endif
