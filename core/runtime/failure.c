#include "failure.h"

#include "error.h"

#include <glib.h>

/* Stands in when there is no memory for the real cause. It is never counted or freed. */
static const failure unrecorded = {.error = {HD_NO_MEMORY, 0,
                                             "a task failed, and there was no memory to record why",
                                             0, "", "", "", ""}};

static char *compose_message(const hd_error *facts)
{
    GString *text = g_string_new(facts->message);
    if (facts->device && *facts->device)
        g_string_append_printf(text, " on %s", facts->device);
    if (facts->detail && *facts->detail)
        g_string_append_printf(text, ": %s", facts->detail);
    return g_string_free(text, FALSE);
}

failure *failure_create(const hd_error *facts, const uint64_t *path, size_t depth)
{
    g_autofree char *message = compose_message(facts);
    hd_error error = *facts;
    error.message = message;
    return failure_copy(&error, path, depth);
}

failure *failure_copy(const hd_error *whole, const uint64_t *path, size_t depth)
{
    hd_error error = *whole;
    const char **fields[] = {&error.message, &error.kernel, &error.file, &error.device,
                             &error.detail};
    size_t size = sizeof(failure) + depth * sizeof *path;
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!*fields[i])
            *fields[i] = "";
        size += strlen(*fields[i]) + 1;
    }
    failure *self = malloc(size);
    if (!self)
        return (failure *)&unrecorded;

    char *text = (char *)&self->path[depth];
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const char *copy = text;
        text = g_stpcpy(text, *fields[i]) + 1;
        *fields[i] = copy;
    }
    atomic_init(&self->references, 1);
    atomic_init(&self->reported, false);
    self->depth = depth;
    if (depth)
        memcpy(self->path, path, depth * sizeof *path);
    self->error = error;
    return self;
}

failure *failure_share(failure *self)
{
    if (self && self != &unrecorded)
        atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
    return self;
}

void failure_drop(failure *self)
{
    if (self && self != &unrecorded && atomic_fetch_sub(&self->references, 1) == 1)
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
    if (self != &unrecorded)
        store_relaxed(&self->reported, true);
}

hd_status failure_report(const failure *self)
{
    return self ? error_copy(&self->error) : HD_OK;
}
