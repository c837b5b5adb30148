/* The cause of a task's failure, shared by everything that it spoils. */
#ifndef HEDDLE_RUNTIME_FAILURE_H
#define HEDDLE_RUNTIME_FAILURE_H

#include "support.h"
#include "words.h"

typedef struct failure {
    atomic_size_t references;
    atomic_bool reported; /* by a hd_wait_all */
    bool announced;       /* to the listener, under the top domain's lock */
    hd_error error;
    size_t depth;
    uint64_t path[]; /* its place in the serial order: blocks and ids, from the top down */
} failure;

/* Copies the facts, whose `message` says who did what, and the path. Never NULL. */
failure *failure_create(const hd_error *facts, const uint64_t *path, size_t depth);
/* The same for an error whose message is whole. */
failure *failure_copy(const hd_error *whole, const uint64_t *path, size_t depth);
/* What those two give when there is no memory for the real cause. It is never counted or freed. */
extern const failure failure_unrecorded;
failure *failure_share(failure *self);
void failure_drop(failure *self);

static inline void failure_clear(failure **place)
{
    failure_drop(*place);
    *place = NULL;
}

static inline bool failure_is_elision(const failure *self)
{
    return self->error.code == HD_ELIDED;
}

/* These codes describe a wait or an elision; as a task's outcome they would mislead. */
static inline hd_status failure_code_for_task(hd_status code)
{
    return code == HD_ELIDED || code == HD_STALLED || code == HD_TIMEOUT || code == HD_BUSY ||
                   code == HD_INTERRUPTED
               ? HD_FAILED
               : code;
}

/* An elision yields to any real failure. */
bool failure_comes_before(const failure *a, const failure *b);
/* Leaves in `*kept` whichever comes first. */
void failure_keep_earliest(failure **kept, failure *candidate);

void failure_mark_reported(failure *self);

/* Makes it this thread's error and returns its code; HD_OK for NULL. */
hd_status failure_report(const failure *self);

#endif
