#include "cancel.h"

#include "device/queued.h"
#include "error.h"
#include "event.h"
#include "ranks/ranks.h"

void task_cancel(task *live)
{
    if (live->ledger.chores & CHORE_CANCELLED)
        return;
    live->ledger.chores |= CHORE_CANCELLED;
    atomic_fetch_add(&live->kernel->runtime->cancelling, 1);
    task_raise(live, SIGNAL_CANCELLED);
}

void task_cancel_with_others(task *live)
{
    if (!(live->traits & (TRAIT_BARE | TRAIT_CLOSES)) && !task_is_done(live))
        task_cancel(live);
}

void cancellation_spread(hd_runtime *runtime)
{
    spin_lock(&runtime->domain.lock);
    pauses_interrupt(runtime);
    spin_unlock(&runtime->domain.lock);
    for (uint32_t i = 0; i < runtime->queued_count; i++)
        queued_note_release(runtime->queued[i]);
    park_tell_waiters(&runtime->park);
}

hd_status hd_cancel(hd_runtime *runtime, hd_task handle)
{
    domain *home;
    hd_status status = runtime_check(runtime);
    if (status || (status = domain_of_handle(runtime, handle, &home)))
        return status;
    if (home->kind == DOMAIN_EVENTS)
        return error_set(HD_INVALID, "an event cannot be cancelled; its signaller can fail it");
    spin_lock(&home->lock);
    task *live = task_of_handle(handle);
    bool unfinished = live && !task_is_done(live);
    if (unfinished)
        task_cancel(live);
    spin_unlock(&home->lock);
    if (unfinished)
        cancellation_spread(runtime);
    return HD_OK;
}

/* Later tasks rely on the copy that an inferred transfer makes, whoever first needed it. */
static bool is_access_or_transfer(const task *live)
{
    return (live->traits & TRAIT_ACQUIRE) ||
           ((live->traits & TRAIT_CALLBACK) && exchange_is_inferred(live));
}

hd_status hd_cancel_all(hd_runtime *runtime)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    domain *top = &runtime->domain;
    spin_lock(&top->lock);
    for (uint32_t i = top->live.count; i-- > 0;) {
        if (!is_access_or_transfer(top->live.items[i]))
            task_cancel_with_others(top->live.items[i]);
    }
    spin_unlock(&top->lock);
    cancellation_spread(runtime);
    return HD_OK;
}
