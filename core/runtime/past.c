#include "past.h"

#include "runtime.h"

#include <inttypes.h>

typedef struct past_failure {
    hash_link by_id;
    task *slot;
    failure *cause;
    uint64_t displaced_at; /* a value of `added` */
    struct past_failure *newer;
} past_failure;

static void past_failure_free(void *member)
{
    past_failure *self = member;
    failure_drop(self->cause);
    free(self);
}

static void note_forgotten(task *slot, uint64_t id)
{
    slot->ledger.last_forgotten = MAX(slot->ledger.last_forgotten, id);
}

void past_gather(hd_runtime *runtime, task *failed, past_failure **batch)
{
    uint64_t id = failed->sched.id;
    if (!failed->ledger.first_failed)
        failed->ledger.first_failed = id;
    failed->ledger.last_failed = id;
    past_failure *added = malloc(sizeof *added);
    if (added) {
        *added = (past_failure){.by_id.key = id,
                                .slot = failed,
                                .cause = failure_share(failed->outcome.failure),
                                .newer = *batch};
        *batch = added;
        return;
    }
    spin_lock(&runtime->past.lock);
    note_forgotten(failed, id);
    spin_unlock(&runtime->past.lock);
}

static void forget_oldest(past_failures *self)
{
    past_failure *oldest = self->oldest;
    self->oldest = oldest->newer;
    hashtable_remove(&self->by_id, &oldest->by_id);
    note_forgotten(oldest->slot, oldest->by_id.key);
    past_failure_free(oldest);
}

void past_remember(hd_runtime *runtime, past_failure *batch)
{
    past_failures *self = &runtime->past;
    spin_lock(&self->lock);
    *(self->oldest ? &self->newest->newer : &self->oldest) = batch;
    for (const past_failure *one = batch; one; one = one->newer)
        self->added++;
    for (past_failure *one = batch; one; one = one->newer) {
        one->displaced_at = self->added + runtime->options.kept_failures;
        hashtable_add(&self->by_id, &one->by_id, one->by_id.key);
        self->newest = one;
    }
    while (self->oldest && self->oldest->displaced_at <= self->added)
        forget_oldest(self);
    spin_unlock(&self->lock);
}

static failure *explain_forgotten(const hd_runtime *runtime, uint64_t id)
{
    AUTO_WORDS char *message = words_format(
        "the outcome of task %" PRIu64 " is forgotten: %" PRIu64
        " later failures (runtime.kept_failures) have displaced it, or memory was short",
        id, runtime->options.kept_failures);
    hd_error error = {.code = HD_UNAVAILABLE, .message = message, .task = id};
    return failure_copy(&error, (const uint64_t[]){0, id}, 2);
}

/* A slot's tasks have rising ids. */
failure *past_outcome(hd_runtime *runtime, hd_task handle)
{
    const ledger *slot = &((const task *)handle.slot)->ledger;
    if (handle.id > slot->last_failed || handle.id < slot->first_failed)
        return NULL;
    spin_lock(&runtime->past.lock);
    const past_failure *found = hashtable_find(&runtime->past.by_id, handle.id);
    failure *cause = found ? failure_share(found->cause) : NULL;
    bool is_forgotten = !found && handle.id <= slot->last_forgotten;
    spin_unlock(&runtime->past.lock);
    return is_forgotten ? explain_forgotten(runtime, handle.id) : cause;
}

void past_free(past_failures *self)
{
    hashtable_free_all(&self->by_id, past_failure_free);
}
