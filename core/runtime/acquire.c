#include "acquire.h"

#include "error.h"
#include "execute.h"
#include "flow.h"
#include "spoil.h"
#include "submit.h"
#include "wait.h"

#include <inttypes.h>

typedef struct callback_args {
    hd_acquire_callback function;
    void *context;
} callback_args;

const void *acquire_owner(void)
{
    return error_counter();
}

static hd_status check_acquire(hd_runtime *runtime, const hd_use *wanted, const char *space,
                               bool has_result)
{
    hd_status status = runtime_check_outside(runtime, "acquire data of");
    if (status)
        return status;
    if (!has_result)
        return error_set(HD_INVALID, "an acquire needs an access to fill in, or a callback");
    if (wanted->mode != HD_READ && !mode_writes(wanted->mode))
        return error_set(HD_INVALID, "an acquire is for read, write or readwrite");
    if (space && strcmp(space, "host") != 0)
        return error_set(HD_INVALID, "there is no memory space \"%s\"; there is \"host\"", space);
    return HD_OK;
}

static hd_status prepare_acquire(hd_runtime *runtime, const hd_use *wanted,
                                 const callback_args *callback, bool only_if_ready, task **prepared)
{
    hd_task_desc desc = {.kernel = runtime->builtin[BUILTIN_ACQUIRE],
                         .uses = wanted,
                         .use_count = 1,
                         .args = callback,
                         .args_size = callback ? sizeof *callback : 0};
    request extra = {.traits = TRAIT_ACQUIRE | (callback ? TRAIT_CALLBACK : TRAIT_BARE),
                     .only_if_ready = only_if_ready};
    if (domain_prepare(&runtime->domain, &desc, &extra, prepared))
        return error_prefix("the acquire was refused");
    (*prepared)->ledger.named = true;
    (*prepared)->ledger.owner = callback ? NULL : acquire_owner();
    store_relaxed(&(*prepared)->holds, 1);
    return HD_OK;
}

/* Reports the failure of an acquire that is due, or else describes its bytes. */
static hd_status open_access(task *acquire, hd_access *access)
{
    const use *one = task_uses(acquire);
    const outcome *result = &acquire->outcome;
    if (result->failure || result->elision)
        return failure_report(result->failure ? result->failure : result->elision);
    unsigned char *data = buffer_data(one->buffer);
    if (!data) {
        task_fail(acquire, HD_NO_MEMORY, NULL, hd_last_error()->message);
        return HD_NO_MEMORY;
    }
    box shape = use_box(acquire, one);
    *access = (hd_access){operand_over(data, &shape), {acquire, acquire->sched.id, 0}};
    return HD_OK;
}

static bool release(hd_runtime *runtime, task *acquire)
{
    if (!(task_signals(acquire) & SIGNAL_GRANTED) ||
        (task_raise(acquire, SIGNAL_RELEASED) & SIGNAL_RELEASED))
        return false;
    task_let_go(&runtime->outside, acquire);
    return true;
}

static hd_status acquire_now(hd_runtime *runtime, hd_use wanted, const char *space,
                             bool only_if_ready, hd_access *access)
{
    hd_status status = check_acquire(runtime, &wanted, space, access != NULL);
    if (status)
        return status;
    domain *top = &runtime->domain;
    task *acquire;
    spin_lock(&top->lock);
    window_look(runtime);
    status = prepare_acquire(runtime, &wanted, NULL, only_if_ready, &acquire);
    if (!status) {
        task_pin(acquire);
        domain_launch(top, acquire);
        status = wait_for_task(runtime, acquire, SIGNAL_GRANTED, HD_FOREVER);
        if (status)
            task_raise(acquire, SIGNAL_ABANDONED);
        else if ((status = open_access(acquire, access)))
            release(runtime, acquire);
        task_unpin(top, acquire);
    }
    spin_unlock(&top->lock);
    return status;
}

hd_status hd_acquire(hd_runtime *runtime, hd_use wanted, const char *space, hd_access *access)
{
    return acquire_now(runtime, wanted, space, false, access);
}

hd_status hd_try_acquire(hd_runtime *runtime, hd_use wanted, const char *space, hd_access *access)
{
    return acquire_now(runtime, wanted, space, true, access);
}

hd_status hd_acquire_async(hd_runtime *runtime, hd_use wanted, const char *space,
                           hd_acquire_callback callback, void *context)
{
    hd_status status = check_acquire(runtime, &wanted, space, callback != NULL);
    if (status)
        return status;
    task *acquire;
    spin_lock(&runtime->domain.lock);
    window_admit(runtime);
    status =
        prepare_acquire(runtime, &wanted, &(callback_args){callback, context}, false, &acquire);
    if (!status)
        domain_launch(&runtime->domain, acquire);
    spin_unlock(&runtime->domain.lock);
    return status;
}

void acquire_call_back(task *acquire)
{
    const callback_args *callback = (const callback_args *)acquire->payload;
    hd_access access;
    hd_status status = open_access(acquire, &access);
    if (!status) {
        atomic_fetch_add(&acquire->holds, 1);
        task_raise(acquire, SIGNAL_GRANTED);
    }
    callback->function(callback->context, status, status ? NULL : &access);
}

hd_status hd_release(hd_runtime *runtime, const hd_access *access)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!access)
        return error_set(HD_INVALID, "the access to release is NULL");
    task *acquire;
    failure *cause;
    spin_lock(&runtime->domain.lock);
    status = domain_resolve(&runtime->domain, access->task, &acquire, &cause);
    if (!status && !(acquire && release(runtime, acquire)))
        status = error_set(HD_INVALID, "access %" PRIu64 " is not held; was it released already?",
                           access->task.id);
    spin_unlock(&runtime->domain.lock);
    return status;
}

bool acquires_release_all(hd_runtime *runtime)
{
    domain *top = &runtime->domain;
    bool any = false;
    spin_lock(&top->lock);
    /* Newest first, so that none is released which an earlier release has only just set going. */
    for (uint32_t i = top->live.count; i-- > 0;)
        any |= !task_is_done(top->live.items[i]) && release(runtime, top->live.items[i]);
    spin_unlock(&top->lock);
    return any;
}
