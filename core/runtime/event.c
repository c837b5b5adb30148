#include "event.h"

#include "checker.h"
#include "error.h"
#include "flow.h"
#include "spoil.h"
#include "submit.h"

static hd_status create_locked(hd_runtime *runtime, const char *name, task **event)
{
    domain *events = &runtime->events;
    hd_task_desc desc = {.kernel = runtime->builtin[BUILTIN_EVENT],
                         .args = name,
                         .args_size = name ? strlen(name) + 1 : 0};
    spin_lock(&events->lock);
    domain_look_after(events);
    hd_status status = domain_prepare(events, &desc, &(request){.traits = TRAIT_BARE}, event);
    if (!status) {
        (*event)->ledger.named = true;
        (*event)->pause = NULL;
        store_relaxed(&(*event)->holds, 1);
    }
    spin_unlock(&events->lock);
    return status;
}

hd_status hd_event_create(hd_runtime *runtime, const char *name, hd_task *event,
                          hd_signaller *signaller)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!event || !signaller)
        return error_set(HD_INVALID, "the place for the event or its signaller is NULL");
    task *made;
    spin_lock(&runtime->domain.lock);
    status = create_locked(runtime, name, &made);
    if (!status)
        *event = signaller->event = task_handle(made);
    spin_unlock(&runtime->domain.lock);
    return status;
}

static hd_status check_event(hd_runtime *runtime, hd_task handle)
{
    domain *home;
    hd_status status = domain_of_handle(runtime, handle, &home);
    if (!status && home->kind != DOMAIN_EVENTS)
        return error_set(HD_INVALID, "the handle is a task's, not an event's");
    return status;
}

static hd_status check_signaller(hd_runtime *runtime, const hd_signaller *signaller)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!signaller || !signaller->event.id)
        return error_set(HD_INVALID, "the signaller is empty; was it used up already?");
    return check_event(runtime, signaller->event);
}

/* NULL if it has ended. */
static task *open_event(hd_task handle)
{
    task *event = task_of_handle(handle);
    return event && !task_is_done(event) ? event : NULL;
}

/* For one that has ended. The caller drops the result. */
static failure *outcome_of_event(hd_runtime *runtime, hd_task handle)
{
    const task *event = task_of_handle(handle);
    return event ? failure_share(event->outcome.failure) : past_outcome(runtime, handle);
}

static void pause_on(hd_runtime *runtime, task *event, task_pause *added)
{
    added->next = runtime->pauses;
    added->link = &runtime->pauses;
    if (added->next)
        added->next->link = &added->next;
    runtime->pauses = added;

    added->next_of_event = event->pause;
    added->link_of_event = &event->pause;
    if (added->next_of_event)
        added->next_of_event->link_of_event = &added->next_of_event;
    event->pause = added;
}

static void unlist(task_pause *self)
{
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
    *self->link_of_event = self->next_of_event;
    if (self->next_of_event)
        self->next_of_event->link_of_event = self->link_of_event;
}

static void end_pause(agent *waker, task_pause *self, failure *cause)
{
    task *paused = self->task;
    if (self->resume) {
        self->cause = failure_share(cause);
        paused->pause = self;
        task_raise(paused, SIGNAL_RESUMES);
        task_announce(waker, paused);
        return;
    }
    free(self);
    if (cause)
        task_fail(paused, failure_code_for_task(cause->error.code), NULL, cause->error.detail);
    task_let_go(waker, paused);
}

static void end_event(hd_runtime *runtime, task *event, hd_status result, const char *reason)
{
    if (result)
        task_fail(event, failure_code_for_task(result), NULL, reason);
    task_finish(&runtime->outside, event);
    for (task_pause *one = event->pause, *next; one; one = next) {
        next = one->next_of_event;
        unlist(one);
        end_pause(&runtime->outside, one, event->outcome.failure);
    }
}

hd_status hd_signaller_copy(hd_runtime *runtime, const hd_signaller *original, hd_signaller *copy)
{
    hd_status status = check_signaller(runtime, original);
    if (status)
        return status;
    if (!copy)
        return error_set(HD_INVALID, "the place for the signaller's copy is NULL");
    spin_lock(&runtime->domain.lock);
    task *event = open_event(original->event);
    if (event)
        atomic_fetch_add(&event->holds, 1);
    spin_unlock(&runtime->domain.lock);
    *copy = *original;
    return HD_OK;
}

/* The signaller is emptied first: it may lie in memory that the event's waiters then free. */
static hd_task use_up(hd_signaller *signaller)
{
    hd_task handle = signaller->event;
    *signaller = (hd_signaller){0};
    return handle;
}

hd_status hd_signal(hd_runtime *runtime, hd_signaller *signaller, hd_status result,
                    const char *reason)
{
    hd_status status = check_signaller(runtime, signaller);
    if (status)
        return status;
    spin_lock(&runtime->domain.lock);
    task *event = open_event(use_up(signaller));
    if (event)
        end_event(runtime, event, result, reason);
    spin_unlock(&runtime->domain.lock);
    return HD_OK;
}

void hd_signaller_drop(hd_runtime *runtime, hd_signaller *signaller)
{
    if (!signaller || !signaller->event.id || check_signaller(runtime, signaller))
        return;
    spin_lock(&runtime->domain.lock);
    task *event = open_event(use_up(signaller));
    if (event && atomic_fetch_sub(&event->holds, 1) == 1)
        end_event(runtime, event, HD_FAILED, "its last signaller was dropped without signalling");
    spin_unlock(&runtime->domain.lock);
}

static bool reduces(const task *candidate)
{
    for (uint32_t i = 0; i < candidate->use_count; i++) {
        if (task_uses(candidate)[i].mode == HD_REDUCE)
            return true;
    }
    return false;
}

hd_status hd_defer(const hd_call *call, hd_signaller *signaller)
{
    frame *running;
    hd_status status = frame_of_call(call, "hd_defer", &running);
    if (status)
        return status;
    if (!signaller)
        return error_set(HD_INVALID, "the place for the signaller is NULL");
    if (reduces(running->task))
        return error_set(HD_INVALID,
                         "a task that reduces cannot defer: its private copy ends with the kernel");
    task_pause *added = calloc(1, sizeof *added);
    if (!added)
        return error_no_memory("a deferred completion");

    hd_runtime *runtime = hd_call_runtime(call);
    task *event;
    spin_lock(&runtime->domain.lock);
    status = create_locked(runtime, "a deferred completion", &event);
    if (!status) {
        added->task = running->task;
        added->event = signaller->event = task_handle(event);
        frame_hold_task(running);
        pause_on(runtime, event, added);
    }
    spin_unlock(&runtime->domain.lock);
    if (status)
        free(added);
    else
        checker_allow_outside(running->task);
    return status;
}

hd_status hd_suspend(const hd_call *call, hd_task event, hd_resume_function resume, void *context)
{
    frame *running;
    hd_status status = frame_of_call(call, "hd_suspend", &running);
    if (status || (status = check_event(hd_call_runtime(call), event)))
        return status;
    if (!resume)
        return error_set(HD_INVALID, "hd_suspend needs a function to resume with");
    if (call->block_count > 1)
        return error_set(HD_INVALID, "a task with several blocks cannot suspend");
    if (running->pause)
        return error_set(HD_INVALID, "the task is to suspend already");
    running->pause = calloc(1, sizeof *running->pause);
    if (!running->pause)
        return error_no_memory("a suspension");
    *running->pause =
        (task_pause){.task = running->task, .event = event, .resume = resume, .context = context};
    frame_count(running);
    task_raise(running->task, SIGNAL_LINGERS);
    checker_allow_outside(running->task);
    return HD_OK;
}

bool pause_suspend(frame *running)
{
    task_pause *self = g_steal_pointer(&running->pause);
    if (running->failed) {
        free(self);
        return false;
    }
    agent *own = &running->seat->worker->agent;
    hd_runtime *runtime = own->runtime;
    self->nest = running->nest;
    spin_lock(&runtime->domain.lock);
    task *event = open_event(self->event);
    failure *cause = event ? NULL : outcome_of_event(runtime, self->event);
    if (event && !task_is_doomed(self->task))
        pause_on(runtime, event, self);
    else
        end_pause(own, self, cause);
    spin_unlock(&runtime->domain.lock);
    failure_drop(cause);
    return true;
}

hd_status pause_resume(const hd_call *call)
{
    const task *resumed = ((const frame *)call)->task;
    const task_pause *self = resumed->pause;
    hd_status result = task_is_doomed(resumed) ? HD_CANCELLED : failure_report(self->cause);
    return self->resume(call, result, self->context);
}

void pauses_interrupt(hd_runtime *runtime)
{
    for (task_pause *one = runtime->pauses, *next; one; one = next) {
        next = one->next;
        if (one->resume && task_is_doomed(one->task)) {
            unlist(one);
            end_pause(&runtime->outside, one, NULL);
        }
    }
}

void pauses_free(hd_runtime *runtime)
{
    for (task_pause *one = runtime->pauses, *next; one; one = next) {
        next = one->next;
        free(one);
    }
}
