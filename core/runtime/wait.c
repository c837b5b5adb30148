#include "wait.h"

#include "error.h"
#include "group.h"
#include "stall.h"

/* Finished tasks are recycled in batches of about this many, and looked for at least this often. */
#define SWEEP_BATCH 256
#define CHECK_EVERY 1024

bool wait_is_anyone_waiting(hd_runtime *runtime)
{
    pthread_mutex_lock(&runtime->park.lock);
    const waiter *one = runtime->park.waiters;
    while (one && waiter_is_satisfied(one))
        one = one->next;
    pthread_mutex_unlock(&runtime->park.lock);
    return one != NULL;
}

static void unlist(waiter *self)
{
    waiter **link = &self->runtime->park.waiters;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
}

/* Returns the worker if the waiter was satisfied while it held it. */
static worker *work_as(waiter *self, worker *borrowed)
{
    pthread_mutex_t *lock = &self->runtime->park.lock;
    pthread_mutex_unlock(lock);
    bool held = worker_work(borrowed, self);
    /* With nothing left to do, putting it to sleep spares waking its thread. */
    if (held && self->target && runtime_in_flight(self->runtime) == 0)
        held = !worker_try_sleep(borrowed);
    pthread_mutex_lock(lock);
    return held ? borrowed : NULL;
}

/* Arranges to be told of the progress that the waiter needs. False if it has come meanwhile. */
static bool ask_to_be_told(waiter *self)
{
    hd_runtime *runtime = self->runtime;
    if (self->target) {
        atomic_fetch_or(&self->target->parked, TASK_WATCHED);
        return !waiter_is_satisfied(self);
    }
    /* Some agent must finish at least its share of what is missing. */
    size_t agents = runtime->worker_count + 1;
    uint64_t finished = runtime_finished_count(runtime);
    if (finished >= self->finished)
        return false;
    uint64_t share = MAX((self->finished - finished) / agents, 1);
    for (size_t lane = 0; lane < agents; lane++) {
        agent *one = runtime_agent(runtime, lane);
        uint64_t mark = atomic_load(&one->finished) + share;
        if (mark < load_relaxed(&one->notify_at))
            atomic_store(&one->notify_at, mark);
    }
    return runtime_finished_count(runtime) == finished;
}

/* A worker with nothing to do matters more than submitting in large batches. */
static void settle_for_any_room(waiter *self)
{
    hd_runtime *runtime = self->runtime;
    if (!self->target && runtime->park.asleep && !runtime->reproducible)
        self->finished = self->least_finished;
}

/* Runs `look` with both locks, in their order. */
static hd_status look_with_both_locks(waiter *self, hd_status (*look)(const waiter *))
{
    hd_runtime *runtime = self->runtime;
    pthread_mutex_unlock(&runtime->park.lock);
    spin_lock(&runtime->domain.lock);
    pthread_mutex_lock(&runtime->park.lock);
    hd_status status = waiter_is_satisfied(self) ? HD_OK : look(self);
    spin_unlock(&runtime->domain.lock);
    return status;
}

typedef struct silence {
    uint64_t finished;
    uint64_t report_at;
} silence;

static void watch_silence(waiter *self, silence *quiet, uint64_t now)
{
    uint64_t timeout = self->runtime->options.stall_timeout_ns;
    uint64_t finished = runtime_finished_count(self->runtime);
    if (finished != quiet->finished) {
        *quiet = (silence){finished, timeout ? add_saturating(now, timeout) : HD_FOREVER};
    } else if (now >= quiet->report_at) {
        quiet->report_at = HD_FOREVER;
        (void)look_with_both_locks(self, stall_report);
    }
}

/* With the park lock. `*borrowed` is a worker that the caller is left holding. */
static hd_status keep_waiting(waiter *self, uint64_t deadline, worker **borrowed)
{
    hd_runtime *runtime = self->runtime;
    silence quiet = {.finished = UINT64_MAX};
    for (bool first = true; !waiter_is_satisfied(self); first = false) {
        worker *free_one = deadline == HD_FOREVER ? park_borrow(runtime, first) : NULL;
        park_call_up(runtime, first && runtime->reproducible);
        if (free_one) {
            if ((*borrowed = work_as(self, free_one)))
                break;
            continue;
        }
        if (first && !self->target)
            park_ask_for_worker(runtime);

        uint64_t now = clock_ns();
        watch_silence(self, &quiet, now);
        settle_for_any_room(self);
        hd_status status =
            park_is_still(runtime) ? look_with_both_locks(self, stall_diagnose) : HD_OK;
        if (status)
            return status;
        if (now >= deadline && !waiter_is_satisfied(self))
            return HD_TIMEOUT;
        if (ask_to_be_told(self))
            condition_wait_until(&runtime->park.news, &runtime->park.lock,
                                 MIN(deadline, quiet.report_at));
    }
    return HD_OK;
}

static hd_status wait_until(waiter *self, uint64_t deadline)
{
    hd_runtime *runtime = self->runtime;
    uint64_t begin = profile_begin(&runtime->outside, HD_PROFILE_PHASE);
    spin_unlock(&runtime->domain.lock);

    pthread_mutex_lock(&runtime->park.lock);
    self->next = runtime->park.waiters;
    runtime->park.waiters = self;
    worker *borrowed = NULL;
    hd_status status = keep_waiting(self, deadline, &borrowed);
    unlist(self);
    if (borrowed)
        park_give_back(borrowed);
    pthread_mutex_unlock(&runtime->park.lock);

    spin_lock(&runtime->domain.lock);
    profile_phase(&runtime->outside, self->target ? HD_PHASE_WAIT : HD_PHASE_WINDOW, begin, 0);
    return status;
}

/* A deadline of zero only tries. */
static uint64_t deadline_after(uint64_t timeout)
{
    return timeout == 0 || timeout == HD_FOREVER
               ? timeout
               : MIN(add_saturating(clock_ns(), timeout), HD_FOREVER - 1);
}

hd_status wait_for_task(hd_runtime *runtime, task *target, uint32_t or_signals, uint64_t deadline)
{
    waiter self = {.runtime = runtime, .target = target, .or_signals = or_signals};
    if (waiter_is_satisfied(&self))
        return HD_OK;
    hd_status status = deadline ? wait_until(&self, deadline) : HD_BUSY;
    if (status != HD_BUSY && status != HD_TIMEOUT)
        return status;
    g_autofree char *who = task_describe(target);
    return error_set(status, "%s has not finished%s", who, status == HD_TIMEOUT ? " in time" : "");
}

hd_status wait_for_earlier(hd_runtime *runtime, const hd_buffer *buffer, uint64_t deadline)
{
    domain *top = &runtime->domain;
    hd_status status = groups_close_all(top, buffer);
    uint64_t before = load_relaxed(&top->last_id) + 1;
    for (task *last; !status && (last = domain_last_unfinished(top, before, buffer));) {
        before = last->ledger.id;
        task_pin(last);
        status = wait_for_task(runtime, last, 0, deadline);
        task_unpin(top, last);
    }
    if (!status)
        domain_sweep(top);
    return status;
}

hd_status wait_for_all(hd_runtime *runtime, uint64_t deadline)
{
    domain *top = &runtime->domain;
    spin_lock(&top->lock);
    runtime->waiting_for_all++;
    hd_status status = wait_for_earlier(runtime, NULL, deadline);
    runtime->waiting_for_all--;
    if (!status && top->unreported) {
        status = failure_report(top->unreported);
        if (!runtime->waiting_for_all) /* those still waiting must hear of it too */
            g_clear_pointer(&top->unreported, failure_drop);
    }
    spin_unlock(&top->lock);
    return status;
}

hd_status hd_wait_all(hd_runtime *runtime, uint64_t timeout)
{
    hd_status status = runtime_check_outside(runtime, "wait on");
    return status ? status : wait_for_all(runtime, deadline_after(timeout));
}

hd_status hd_wait(hd_runtime *runtime, hd_task handle, uint64_t timeout)
{
    hd_status status = runtime_check_outside(runtime, "wait on");
    if (status)
        return status;
    domain *top = &runtime->domain;
    task *live;
    failure *cause;
    spin_lock(&top->lock);
    status = domain_resolve(top, handle, &live, &cause);
    if (live) {
        task_pin(live);
        status = wait_for_task(runtime, live, 0, deadline_after(timeout));
        if (!status)
            status = failure_report(live->outcome.failure);
        task_unpin(top, live);
    } else if (!status) {
        status = failure_report(cause);
    }
    spin_unlock(&top->lock);
    return status;
}

/* The room that a held submitter waits for. Long strides make for few sweeps, and the quarter that
 * is left keeps the workers busy meanwhile. */
static uint64_t window_stride(const hd_runtime *runtime)
{
    return runtime->options.window - runtime->options.window / 4;
}

bool window_check(hd_runtime *runtime)
{
    domain *top = &runtime->domain;
    uint64_t in_flight = runtime_in_flight(runtime);
    /* A sweep reads every live task, so it waits until half of them have finished. */
    if (top->live.count >= in_flight + MAX(in_flight, MIN(SWEEP_BATCH, window_stride(runtime))))
        domain_sweep(top);
    if (in_flight + window_stride(runtime) < top->window_size)
        top->window_size = MAX(runtime->options.window, in_flight + window_stride(runtime));
    if (in_flight >= top->window_size)
        return true;
    top->check_at = load_relaxed(&top->last_id) + MIN(top->window_size - in_flight, CHECK_EVERY);
    return false;
}

void window_hold(hd_runtime *runtime)
{
    domain *top = &runtime->domain;
    uint64_t full_at = load_relaxed(&top->last_id) - top->window_size;
    waiter self = {.runtime = runtime,
                   .finished = full_at + window_stride(runtime),
                   .least_finished = full_at + 1};
    /* Nothing can run, so only more submissions can lead anywhere. */
    if (wait_until(&self, HD_FOREVER) == HD_STALLED)
        top->window_size = runtime_in_flight(runtime) + window_stride(runtime);
}
