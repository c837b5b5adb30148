/* The cause of a task's failure, shared by everything that it spoils. */
#ifndef HEDDLE_RUNTIME_FAILURE_H
#define HEDDLE_RUNTIME_FAILURE_H

#include "support.h"

#include <heddle/heddle.h>

typedef struct failure {
    atomic_size_t references;
    uint64_t order; /* its place in the serial order */
    hd_error error;
} failure;

/* Copies the facts, whose `message` is the verb, such as "failed". Never NULL. */
failure *failure_create(const hd_error *facts, uint64_t order);
failure *failure_share(failure *self);
void failure_drop(failure *self);

static inline bool failure_is_elision(const failure *self)
{
    return self->error.code == HD_ELIDED;
}

/* Leaves in `*kept` whichever comes first; an elision yields to any real failure. */
void failure_keep_earliest(failure **kept, failure *candidate);

/* Makes it this thread's error and returns its code; HD_OK for NULL. */
hd_status failure_report(const failure *self);

/* Such as "task 7 (gemm, submitted at a.c:12)". The caller frees it with g_free. */
char *describe_task_facts(uint64_t id, const char *kernel, const char *file, int line);

#endif
