#include "acquire.h"

#include "checker.h"
#include "device/coherence.h"
#include "device/reserve.h"
#include "error.h"
#include "execute.h"
#include "flow.h"
#include "nest.h"
#include "ranks/owners.h"
#include "spoil.h"
#include "stall.h"
#include "submit.h"
#include "window.h"

#include <inttypes.h>

typedef struct acquire_args {
    hd_acquire_callback function;
    void *context;
    queued *on;         /* NULL for the host */
    replica *kept;      /* there */
    reservation *trial; /* for a try: room that is found before the acquire counts */
} acquire_args;

const queued *acquire_device(const task *acquire)
{
    return ((const acquire_args *)acquire->payload)->on;
}

uint64_t acquire_owner(const hd_runtime *runtime)
{
    static _Atomic uint64_t threads_seen;
    static _Thread_local uint64_t this_thread;
    const frame *caller = frame_of_caller(runtime);
    if (caller)
        return ~caller->call.task;
    if (!this_thread)
        this_thread = atomic_fetch_add(&threads_seen, 1) + 1;
    return this_thread;
}

static hd_status check_acquire(hd_runtime *runtime, const hd_use *wanted, const char *space,
                               bool has_result, queued **on)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (!has_result) {
        error_set(HD_INVALID, "an acquire needs an access to fill in, or a callback");
        return HD_INVALID;
    }
    if (wanted->mode != HD_READ && !mode_writes(wanted->mode))
        return error_set(HD_INVALID, "an acquire is for read, write or readwrite");
    return devices_find_space(runtime, space, on);
}

static hd_status refuse_unless_ready(domain *home)
{
    for (uint32_t i = 0; i < home->edges.count; i++) {
        const task *earlier = untag(home->edges.items[i]);
        if (!task_is_done(earlier)) {
            AUTO_WORDS char *who = task_describe(earlier);
            return error_set(HD_BUSY, "%s is in the way", who);
        }
    }
    return HD_OK;
}

static hd_status find_room_now(reservation *room, const hd_region *region)
{
    if (!room->on || queued_is_unified(room->on))
        return HD_OK;
    hd_buffer *real = region->buffer->real;
    /* A write, so that nothing is brought. */
    *room->stakes =
        (stake){.buffer = real, .shape = box_of_region(region, real->size), .mode = HD_WRITE};
    hd_status status = reservation_open(room, false, false);
    return status == HD_BUSY ? error_set(HD_BUSY, "other work has the room that it needs on %s",
                                         room->on->device->name)
                             : status;
}

static hd_status veto(const hd_task_desc *desc, domain *home)
{
    const acquire_args *args = desc->args;
    if (!args->trial)
        return stall_veto_acquire(home);
    hd_status status = refuse_unless_ready(home);
    return status ? status : find_room_now(args->trial, &desc->uses->region);
}

static hd_status prepare_acquire(domain *home, hd_use wanted, const acquire_args *args,
                                 task **prepared)
{
    hd_buffer *buffer = wanted.region.buffer;
    bool callback = args->function != NULL;
    hd_task_desc desc = {
        .kernel = home->runtime->builtin[BUILTIN_ACQUIRE],
        .uses = &wanted,
        .use_count = 1,
        HD_ARGS(args),
        .scope = buffer && load_acquire(&buffer->home) == home ? buffer_scope(buffer) : NULL};
    request extra = {.traits = TRAIT_ACQUIRE | (callback ? TRAIT_CALLBACK : TRAIT_BARE),
                     .veto = callback ? NULL : veto};
    if ((home->kind == DOMAIN_NEST && nest_admit_use(home, &wanted, 0)) ||
        (home->owners && owners_admit_acquire(home, &wanted, desc.scope)) ||
        domain_prepare(home, &desc, &extra, prepared))
        return error_prefix("the acquire was refused");
    (*prepared)->ledger.owner = callback ? 0 : acquire_owner(home->runtime);
    store_relaxed(&(*prepared)->holds, 1);
    return HD_OK;
}

static stake stake_of(const task *acquire)
{
    const use *one = task_uses(acquire);
    return (stake){.buffer = one->buffer->real, .shape = use_box(acquire, one), .mode = one->mode};
}

static hd_status open_on_device(task *acquire, hd_access *access)
{
    acquire_args *args = (acquire_args *)acquire->payload;
    stake only = stake_of(acquire);
    reservation room = {.on = args->on, .stakes = &only, .count = 1, .held = true};
    hd_status status = reservation_open(&room, true, false);
    args->kept = only.replica;
    if (!status)
        stake_describe(&only, args->on, &access->operand, &access->place);
    return status;
}

static hd_status open_on_host(const use *one, const box *shape, hd_access *access)
{
    unsigned char *data = buffer_data(one->buffer);
    if (!data)
        return HD_NO_MEMORY;
    *access = (hd_access){.operand = operand_over(data, shape)};
    return coherence_use_on_host(one->buffer, shape, one->mode);
}

/* Like a task on that device, it claims what it wrote only as it ends. */
void acquire_end(task *acquire)
{
    const acquire_args *args = (const acquire_args *)acquire->payload;
    if (!args->kept)
        return;
    stake only = stake_of(acquire);
    only.replica = args->kept;
    reservation room = {.on = args->on, .stakes = &only, .count = 1, .held = true};
    if (reservation_commit(&room))
        task_fail(acquire, HD_NO_MEMORY, args->on->device->name, hd_last_error()->message);
}

/* Reports the failure of an acquire that is due, or else describes its bytes. */
static hd_status open_access(task *acquire, hd_access *access)
{
    const use *one = task_uses(acquire);
    const outcome *result = &acquire->outcome;
    if (result->failure || result->elision)
        return failure_report(result->failure ? result->failure : result->elision);
    box shape = use_box(acquire, one);
    const queued *on = acquire_device(acquire);
    hd_status status = on ? open_on_device(acquire, access) : open_on_host(one, &shape, access);
    if (status) {
        /* Any other leaves the bytes as sound as they were. */
        if (one->mode == HD_WRITE)
            task_fail(acquire, status, on ? on->device->name : NULL, hd_last_error()->message);
        return status;
    }
    give_handle(acquire, &access->task); /* with no lock, as no sweep looks before its release */
    checker_allow_outside(acquire);
    return HD_OK;
}

/* Under its domain's lock. If it was held, the caller must let go of it. */
static bool claim_release(task *acquire)
{
    if (!acquire_is_held(acquire))
        return false;
    task_raise(acquire, SIGNAL_RELEASED);
    acquire->ledger.domain->acquires_held -= acquire->ledger.owner != 0;
    return true;
}

static hd_status take_access(domain *home, task *acquire, hd_access *access)
{
    hd_status status = wait_for_task(home, acquire, SIGNAL_GRANTED, HD_FOREVER);
    bool granted =
        (status ? task_raise(acquire, SIGNAL_ABANDONED) : task_signals(acquire)) & SIGNAL_GRANTED;
    if (status && !granted)
        return status;
    atomic_fetch_and(&acquire->signals, ~(uint32_t)SIGNAL_ABANDONED);
    home->acquires_held += granted;
    spin_unlock(&home->lock); /* it may have to copy */
    status = open_access(acquire, access);
    spin_lock(&home->lock);
    if (status && claim_release(acquire))
        task_let_go(home->agent, acquire);
    return status;
}

static hd_status acquire_now(hd_runtime *runtime, hd_use wanted, const char *space,
                             bool only_if_ready, hd_access *access)
{
    acquire_args args = {0};
    hd_status status = check_acquire(runtime, &wanted, space, access != NULL, &args.on);
    if (status)
        return status;
    domain *home;
    if ((status = domain_for_waiting(runtime, only_if_ready ? 0 : HD_FOREVER, &home)))
        return status;
    stake only = {0};
    reservation trial = {.on = args.on, .stakes = &only, .count = 1};
    args.trial = only_if_ready ? &trial : NULL;
    task *acquire = NULL;
    spin_lock(&home->lock);
    domain_look_after(home);
    status = prepare_acquire(home, wanted, &args, &acquire);
    if (acquire) {
        task_pin(acquire);
        domain_launch(home, acquire);
        status = take_access(home, acquire, access);
        task_unpin(home, acquire);
    }
    spin_unlock(&home->lock);
    if (only.replica)
        reservation_cancel(&trial);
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
    acquire_args args = {.function = callback, .context = context};
    hd_status status = check_acquire(runtime, &wanted, space, callback != NULL, &args.on);
    if (status)
        return status;
    domain *home;
    if ((status = domain_of_caller(runtime, &home)))
        return status;
    task *acquire = NULL;
    spin_lock(&home->lock);
    domain_admit(home);
    status = prepare_acquire(home, wanted, &args, &acquire);
    if (!status)
        domain_launch(home, acquire);
    spin_unlock(&home->lock);
    return status;
}

void acquire_call_back(task *acquire)
{
    const acquire_args *callback = (const acquire_args *)acquire->payload;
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
    domain *home;
    hd_task handle = access->task;
    if ((status = domain_of_handle(runtime, handle, &home)))
        return status;
    spin_lock(&runtime->domain.lock);
    lock_if_inner(home);
    task *acquire = task_of_handle(handle);
    bool held = acquire && claim_release(acquire);
    unlock_if_inner(home);
    if (held)
        task_let_go(&runtime->outside, acquire);
    spin_unlock(&runtime->domain.lock);
    return held ? HD_OK
                : error_set(HD_INVALID, "access %" PRIu64 " is not held; was it released already?",
                            handle.id);
}

/* What is held is listed first: a release may set a callback going, whose access is its own to end.
 */
bool acquires_release_all(hd_runtime *runtime)
{
    task *held = NULL;
    task **end = &held;
    spin_lock(&runtime->domain.lock);
    for (domain *home = &runtime->domain; home; home = domain_after(home)) {
        lock_if_inner(home);
        for (uint32_t i = 0; i < home->live.count; i++) {
            if (claim_release(home->live.items[i])) {
                *end = home->live.items[i];
                end = &(*end)->next_parked;
            }
        }
        unlock_if_inner(home);
    }
    *end = NULL;
    for (task *one = held, *next; one; one = next) {
        next = one->next_parked;
        task_let_go(&runtime->outside, one);
    }
    spin_unlock(&runtime->domain.lock);
    return held != NULL;
}
