#include "failure.h"

#include "error.h"

#include <glib.h>
#include <inttypes.h>

/* Stands in when there is no memory for the real cause. It is never counted or freed. */
static const failure unrecorded = {.error = {HD_NO_MEMORY, 0,
                                             "a task failed, and there was no memory to record why",
                                             0, "", "", "", ""}};

char *describe_task_facts(uint64_t id, const char *kernel, const char *file, int line)
{
    GString *text = g_string_new("task ");
    if (id)
        g_string_append_printf(text, "%" PRIu64 " ", id);
    g_string_append_printf(text, "(%s", kernel);
    if (file && *file)
        g_string_append_printf(text, ", submitted at %s:%d", file, line);
    g_string_append_c(text, ')');
    return g_string_free(text, FALSE);
}

static char *compose_message(const hd_error *facts)
{
    g_autofree char *who =
        describe_task_facts(facts->task, facts->kernel, facts->file, facts->line);
    GString *text = g_string_new(who);
    g_string_append_printf(text, " %s", facts->message);
    if (facts->device && *facts->device)
        g_string_append_printf(text, " on %s", facts->device);
    if (facts->detail && *facts->detail)
        g_string_append_printf(text, ": %s", facts->detail);
    return g_string_free(text, FALSE);
}

failure *failure_create(const hd_error *facts, uint64_t order)
{
    g_autofree char *message = compose_message(facts);
    hd_error error = *facts;
    error.message = message;
    const char **fields[] = {&error.message, &error.kernel, &error.file, &error.device,
                             &error.detail};
    size_t size = sizeof(failure);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!*fields[i])
            *fields[i] = "";
        size += strlen(*fields[i]) + 1;
    }
    failure *self = malloc(size);
    if (!self)
        return (failure *)&unrecorded;

    char *text = (char *)(self + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const char *copy = text;
        text = g_stpcpy(text, *fields[i]) + 1;
        *fields[i] = copy;
    }
    atomic_init(&self->references, 1);
    self->order = order;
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

static bool comes_before(const failure *a, const failure *b)
{
    if (failure_is_elision(a) != failure_is_elision(b))
        return failure_is_elision(b);
    return a->order < b->order;
}

void failure_keep_earliest(failure **kept, failure *candidate)
{
    if (!candidate || (*kept && !comes_before(candidate, *kept)))
        return;
    failure_drop(*kept);
    *kept = failure_share(candidate);
}

hd_status failure_report(const failure *self)
{
    return self ? error_copy(&self->error) : HD_OK;
}
