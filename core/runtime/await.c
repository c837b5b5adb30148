/* What a wait is for: handles, or a domain's tasks so far. wait.c does the waiting. */
#include "acquire.h"
#include "device/host_side.h"
#include "error.h"
#include "group.h"
#include "nest.h"
#include "wait.h"

#include <inttypes.h>

static hd_status check_may_block(const frame *caller, uint64_t timeout)
{
    if (!caller || !timeout ||
        (!frame_only_computes(caller) && (caller->task->traits & TRAIT_WAITS)))
        return HD_OK;
    return error_set(HD_INVALID,
                     "kernel \"%s\" may not block, as it was not created with HD_KERNEL_WAITS",
                     caller->task->kernel->name);
}

hd_status domain_for_waiting(hd_runtime *runtime, uint64_t timeout, domain **found)
{
    hd_status status = check_may_block(frame_of_caller(runtime), timeout);
    return status ? status : domain_of_caller(runtime, found);
}

static waiter waiter_for(hd_runtime *runtime, task *const *targets, size_t count, uint64_t deadline)
{
    waiter self = {.runtime = runtime,
                   .frame = frame_of_caller(runtime),
                   .deadline = deadline,
                   .owner = acquire_owner(runtime),
                   .targets = targets,
                   .count = count};
    for (size_t i = 0; i < count; i++)
        self.for_event |= targets[i]->ledger.domain->kind == DOMAIN_EVENTS;
    return self;
}

/* With no lock held. */
static hd_status await(waiter *self)
{
    hd_status status = waiter_is_satisfied(self) ? HD_OK
                       : self->deadline          ? waiter_wait(self)
                                                 : HD_BUSY;
    if (status != HD_BUSY && status != HD_TIMEOUT && status != HD_INTERRUPTED)
        return status;
    AUTO_WORDS char *who = task_describe(self->targets[0]);
    if (status == HD_INTERRUPTED)
        return error_set(status, "the wait for %s was interrupted", who);
    return error_set(status, "%s has not finished%s%s", who, status == HD_TIMEOUT ? " in time" : "",
                     self->count > 1 ? ", nor have the others" : "");
}

static hd_status await_unlocked(domain *home, waiter *self)
{
    if (waiter_is_satisfied(self))
        return HD_OK;
    spin_unlock(&home->lock);
    hd_status status = await(self);
    spin_lock(&home->lock);
    return status;
}

static hd_status note_if_over(domain *home, hd_status status)
{
    if (!status && home->kind == DOMAIN_TOP && !seat_of_caller(home->runtime))
        profile_wait_is_over(home->runtime, 0);
    return status;
}

hd_status wait_for_task(domain *home, task *pinned, uint32_t or_signals, uint64_t deadline)
{
    waiter self = waiter_for(home->runtime, &pinned, 1, deadline);
    self.or_signals = or_signals;
    return note_if_over(home, await_unlocked(home, &self));
}

static hd_status wait_for_submitted(domain *home, task_filter filter, uint64_t deadline)
{
    hd_status status = HD_OK;
    uint64_t before = home->last_id + 1;
    for (task *last; !status && (last = domain_last_unfinished(home, before, filter));) {
        before = last->ledger.id;
        waiter self = waiter_for(home->runtime, &last, 1, deadline);
        self.for_all_children = !filter.buffer && !filter.scope;
        task_pin(last);
        status = await_unlocked(home, &self);
        task_unpin(home, last);
    }
    if (!status)
        domain_sweep(home);
    return status;
}

/* Without memory to close a group it still waits, since the caller may go on to free what the
 * tasks use. Their end makes room for another try. */
hd_status wait_for_earlier(domain *home, task_filter filter, uint64_t deadline)
{
    hd_status closing = groups_close_all(home, filter);
    hd_status status = wait_for_submitted(home, filter, deadline);
    if (!status && closing) {
        closing = groups_close_all(home, filter);
        status = wait_for_submitted(home, filter, deadline);
    }
    if (!status && closing)
        status = error_no_memory("the end of a run of commute or reduce tasks");
    return note_if_over(home, status);
}

hd_status wait_for_all(domain *home, uint64_t deadline)
{
    spin_lock(&home->lock);
    home->waiting_for_all++;
    hd_status status = wait_for_earlier(home, (task_filter){0}, deadline);
    home->waiting_for_all--;
    if (!status && home->unreported) {
        status = failure_report(home->unreported);
        if (!home->waiting_for_all) { /* those still waiting must hear of it too */
            if (home->kind == DOMAIN_TOP)
                failure_mark_reported(home->unreported);
            failure_clear(&home->unreported);
        }
    }
    spin_unlock(&home->lock);
    return status;
}

hd_status hd_wait_all(hd_runtime *runtime, uint64_t timeout)
{
    domain *home;
    hd_status status = runtime_check(runtime);
    if (status || (status = domain_for_waiting(runtime, timeout, &home)))
        return status;
    status = wait_for_all(home, deadline_after(timeout));
    return host_side_regain(frame_of_caller(runtime), status);
}

/* Where a task that has been swept stood is no longer known, but for its parent's id. */
static bool is_descendant(const task *caller, hd_task handle, const task *live)
{
    if (live)
        return task_descends_from(live, caller);
    if (!handle.parent)
        return false;
    for (const task *above = task_parent(caller); above; above = task_parent(above)) {
        if (above->sched.id == handle.parent)
            return false;
    }
    return true;
}

static hd_status pin_awaited(hd_runtime *runtime, hd_task handle, awaited *result)
{
    domain *home;
    hd_status status = domain_of_handle(runtime, handle, &home);
    if (status)
        return status;
    const frame *caller = frame_of_caller(runtime);
    spin_lock(&home->lock);
    task *live = task_of_handle(handle);
    if (caller && home->kind != DOMAIN_EVENTS && !is_descendant(caller->task, handle, live)) {
        AUTO_WORDS char *who = task_describe(caller->task);
        status = error_set(HD_INVALID,
                           "%s may wait only for its descendants and for events, and task %" PRIu64
                           " is neither",
                           who, handle.id);
    } else {
        *result = (awaited){live, live ? NULL : past_outcome(runtime, handle)};
        if (live)
            task_pin(live);
    }
    spin_unlock(&home->lock);
    return status;
}

static void unpin_awaited(const awaited *self)
{
    failure_drop(self->cause);
    if (!self->live)
        return;
    domain *home = self->live->ledger.domain;
    spin_lock(&home->lock);
    task_unpin(home, self->live);
    spin_unlock(&home->lock);
}

static bool is_over(const awaited *self)
{
    return !self->live || task_is_done(self->live);
}

static failure *outcome_of(const awaited *self)
{
    return self->live ? self->live->outcome.failure : self->cause;
}

static hd_status refuse_cancelled(void)
{
    return error_set(HD_CANCELLED, "the task was cancelled while it waited for an event");
}

static hd_status wait_for_each(hd_runtime *runtime, const awaited *all, size_t count,
                               uint64_t deadline)
{
    const failure *earliest = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!is_over(&all[i])) {
            waiter self = waiter_for(runtime, &all[i].live, 1, deadline);
            self.later = &all[i + 1];
            self.later_count = count - i - 1;
            hd_status status = await(&self);
            if (status || !is_over(&all[i]))
                return status ? status : refuse_cancelled();
        }
        const failure *cause = outcome_of(&all[i]);
        if (cause && (!earliest || failure_comes_before(cause, earliest)))
            earliest = cause;
    }
    return failure_report(earliest);
}

static size_t first_over(const awaited *all, size_t count)
{
    size_t index = 0;
    while (index < count && !is_over(&all[index]))
        index++;
    return index;
}

static hd_status wait_for_any(hd_runtime *runtime, const awaited *all, size_t count,
                              uint64_t deadline, size_t *index)
{
    if (first_over(all, count) == count) {
        task **targets = calloc(count, sizeof(task *));
        if (!targets)
            return error_no_memory("a wait");
        for (size_t i = 0; i < count; i++)
            targets[i] = all[i].live;
        waiter self = waiter_for(runtime, targets, count, deadline);
        hd_status status = await(&self);
        free(targets);
        if (status)
            return status;
    }
    *index = first_over(all, count);
    return *index < count ? failure_report(outcome_of(&all[*index])) : refuse_cancelled();
}

/* For any of them if `index` is given, and otherwise for each. */
static hd_status wait_for_handles(hd_runtime *runtime, const hd_task *handles, size_t count,
                                  uint64_t timeout, size_t *index)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (count && !handles)
        return error_set(HD_INVALID, "the tasks to wait for are NULL");
    awaited only = {0};
    awaited *all = count > 1 ? calloc(count, sizeof *all) : &only;
    if (!all)
        return error_no_memory("a wait");
    size_t pinned = 0;
    while (pinned < count &&
           (status = pin_awaited(runtime, handles[pinned], &all[pinned])) == HD_OK)
        pinned++;
    if (!status && (status = check_may_block(frame_of_caller(runtime), timeout)) == HD_OK)
        status = index ? wait_for_any(runtime, all, count, deadline_after(timeout), index)
                       : wait_for_each(runtime, all, count, deadline_after(timeout));
    if (profiling(&runtime->outside, HD_PROFILE_TASK) && !seat_of_caller(runtime)) {
        spin_lock(&runtime->domain.lock);
        (void)note_if_over(&runtime->domain, status);
        spin_unlock(&runtime->domain.lock);
    }
    for (size_t i = 0; i < pinned; i++)
        unpin_awaited(&all[i]);
    if (all != &only)
        free(all);
    return host_side_regain(frame_of_caller(runtime), status);
}

hd_status hd_wait(hd_runtime *runtime, hd_task handle, uint64_t timeout)
{
    return wait_for_handles(runtime, &handle, 1, timeout, NULL);
}

hd_status hd_wait_each(hd_runtime *runtime, const hd_task *tasks, size_t count, uint64_t timeout)
{
    return wait_for_handles(runtime, tasks, count, timeout, NULL);
}

hd_status hd_wait_any(hd_runtime *runtime, const hd_task *tasks, size_t count, uint64_t timeout,
                      size_t *index)
{
    if (index)
        *index = count;
    if (!index || !count)
        return error_set(HD_INVALID,
                         "hd_wait_any needs at least one task, and a place for the index");
    return wait_for_handles(runtime, tasks, count, timeout, index);
}
