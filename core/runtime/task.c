#include "task.h"

#include "runtime.h"

#include <inttypes.h>

char *task_describe(const task *self)
{
    if (self->ledger.domain->kind == DOMAIN_EVENTS)
        return self->args_size ? words_format("event %" PRIu64 " (%s)", self->sched.id,
                                              (const char *)self->payload)
                               : words_format("event %" PRIu64, self->sched.id);
    if (!self->ledger.file)
        return words_format("task %" PRIu64 " (%s)", self->sched.id, self->kernel->name);
    return words_format("task %" PRIu64 " (%s, submitted at %s:%d)", self->sched.id,
                        self->kernel->name, self->ledger.file, self->ledger.line);
}

bool task_uses_any(const task *user, const hd_buffer *buffer, const box *shape, bool to_change)
{
    for (uint32_t i = 0; i < user->use_count; i++) {
        const use *one = &task_uses(user)[i];
        if (one->buffer != buffer || one->mode == HD_UNTRACKED ||
            (to_change && one->mode == HD_READ))
            continue;
        box used = use_box(user, one);
        if (boxes_overlap(shape, &used))
            return true;
    }
    return false;
}

hd_task task_handle(task *self)
{
    return (hd_task){self, self->sched.id, self->ledger.domain->parent_id};
}

task *task_parent(const task *self)
{
    return self->traits & TRAIT_INNER ? self->ledger.domain->parent : NULL;
}

bool task_descends_from(const task *self, const task *ancestor)
{
    do
        self = task_parent(self);
    while (self && self != ancestor);
    return self != NULL;
}

static size_t depth_of(const task *self)
{
    size_t depth = 0;
    while ((self = task_parent(self)))
        depth++;
    return depth;
}

bool task_precedes(const task *a, const task *b)
{
    size_t a_depth = depth_of(a);
    size_t b_depth = depth_of(b);
    for (size_t depth = a_depth; depth > b_depth; depth--)
        a = task_parent(a);
    for (size_t depth = b_depth; depth > a_depth; depth--)
        b = task_parent(b);
    if (a == b)
        return a_depth < b_depth;
    while (task_parent(a) != task_parent(b)) {
        a = task_parent(a);
        b = task_parent(b);
    }
    return a->sched.id < b->sched.id;
}

bool task_is_doomed(const task *self)
{
    if (!atomic_load(&self->kernel->runtime->cancelling))
        return false;
    while (self && !(task_signals(self) & SIGNAL_CANCELLED))
        self = task_parent(self);
    return self != NULL;
}
