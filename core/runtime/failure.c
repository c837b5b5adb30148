#include "failure.h"

#include "error.h"

/* Callers tell a task's failure from a call's own by its `task`, which is therefore not zero. */
const failure failure_unrecorded = {
    .error = {HD_NO_MEMORY, 0, "a task failed, and there was no memory to record why", UINT64_MAX,
              "", "", "", ""}};

static char *compose_message(const hd_error *facts)
{
    prose text = {0};
    prose_add(&text, "%s", facts->message);
    if (facts->device && *facts->device)
        prose_add(&text, " on %s", facts->device);
    if (facts->detail && *facts->detail)
        prose_add(&text, ": %s", facts->detail);
    return prose_finish(&text);
}

failure *failure_create(const hd_error *facts, const uint64_t *path, size_t depth)
{
    AUTO_WORDS char *message = compose_message(facts);
    hd_error error = *facts;
    error.message = message;
    return failure_copy(&error, path, depth);
}

failure *failure_copy(const hd_error *whole, const uint64_t *path, size_t depth)
{
    failure *self = malloc(sizeof *self + depth * sizeof *path + error_texts_size(whole));
    if (!self)
        return (failure *)&failure_unrecorded;
    self->error = *whole;
    error_move_texts(&self->error, (char *)&self->path[depth]);
    atomic_init(&self->references, 1);
    atomic_init(&self->reported, false);
    self->announced = false;
    self->depth = depth;
    if (depth)
        memcpy(self->path, path, depth * sizeof *path);
    return self;
}

failure *failure_share(failure *self)
{
    if (self && self != &failure_unrecorded)
        atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
    return self;
}

void failure_drop(failure *self)
{
    if (self && self != &failure_unrecorded && atomic_fetch_sub(&self->references, 1) == 1)
        free(self);
}

bool failure_comes_before(const failure *a, const failure *b)
{
    if (failure_is_elision(a) != failure_is_elision(b))
        return failure_is_elision(b);
    for (size_t i = 0; i < a->depth && i < b->depth; i++) {
        if (a->path[i] != b->path[i])
            return a->path[i] < b->path[i];
    }
    return a->depth < b->depth;
}

void failure_keep_earliest(failure **kept, failure *candidate)
{
    if (!candidate || (*kept && !failure_comes_before(candidate, *kept)))
        return;
    failure_drop(*kept);
    *kept = failure_share(candidate);
}

void failure_mark_reported(failure *self)
{
    if (self != &failure_unrecorded)
        store_relaxed(&self->reported, true);
}

hd_status failure_report(const failure *self)
{
    return self ? error_copy(&self->error) : HD_OK;
}
