#include "wait.h"

#include "device/queued.h"
#include "error.h"
#include "stall.h"
#include "turn.h"

uint64_t deadline_after(uint64_t timeout)
{
    return timeout == 0 || timeout == HD_FOREVER
               ? timeout
               : MIN(add_saturating(clock_ns(), timeout), HD_FOREVER - 1);
}

bool wait_is_anyone_waiting(hd_runtime *runtime)
{
    pthread_mutex_lock(&runtime->park.lock);
    const waiter *one = runtime->park.waiters;
    while (one && (one->frame || waiter_is_satisfied(one)))
        one = one->next;
    pthread_mutex_unlock(&runtime->park.lock);
    return one != NULL;
}

static void enlist(waiter *self)
{
    park *shared = &self->runtime->park;
    if (!self->frame)
        stall_reset(self->runtime);
    self->next = shared->waiters;
    shared->waiters = self;
}

static void unlist(waiter *self)
{
    waiter **link = &self->runtime->park.waiters;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
}

/* Returns the worker if the waiter still holds it. */
static worker *work_as(waiter *self, worker *borrowed)
{
    pthread_mutex_t *lock = &self->runtime->park.lock;
    pthread_mutex_unlock(lock);
    bool held = worker_work(borrowed, self);
    /* With nothing left to do, putting it to sleep spares waking its thread. */
    if (held && self->count && runtime_in_flight(self->runtime) == 0)
        held = !worker_try_sleep(borrowed);
    pthread_mutex_lock(lock);
    return held ? borrowed : NULL;
}

/* Arranges to be told of the progress that the waiter needs. False if it has come meanwhile. */
static bool ask_to_be_told(waiter *self)
{
    hd_runtime *runtime = self->runtime;
    for (size_t i = 0; i < self->count; i++)
        atomic_fetch_or(&self->targets[i]->parked, TASK_WATCHED);
    if (self->count)
        return !waiter_is_satisfied(self);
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

/* A driver that sleeps while its device works is not idle. */
static bool any_is_idle(const hd_runtime *runtime, uint64_t devices)
{
    for (size_t i = 0; runtime->park.asleep && i < runtime->worker_count; i++) {
        const worker *one = &runtime->workers[i];
        if (load_relaxed(&one->state) == WORKER_ASLEEP && one->poll_at == HD_FOREVER &&
            (devices & device_bit(one->info.device)))
            return true;
    }
    return false;
}

/* A worker with nothing to do matters more than submitting in large batches. So do wake-ups, which
 * come ever faster as the room that is missing shrinks. */
static void settle_for_any_room(waiter *self)
{
    hd_runtime *runtime = self->runtime;
    if (self->count || runtime->reproducible)
        return;
    uint64_t slack = (self->finished - self->least_finished) / 4;
    if (runtime_finished_count(runtime) + slack >= self->finished ||
        any_is_idle(runtime, self->devices))
        self->finished = self->least_finished;
}

static hd_status diagnose(waiter *self)
{
    hd_runtime *runtime = self->runtime;
    pthread_mutex_unlock(&runtime->park.lock);
    spin_lock(&runtime->domain.lock);
    pthread_mutex_lock(&runtime->park.lock);
    hd_status status = waiter_is_satisfied(self) ? HD_OK : stall_diagnose(self);
    spin_unlock(&runtime->domain.lock);
    return status;
}

hd_status hd_set_interrupt_check(hd_runtime *runtime, bool (*check)(void *context), void *context,
                                 uint64_t period)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    if (check && !period)
        return error_set(HD_INVALID, "the period of an interrupt check may not be zero");
    park *shared = &runtime->park;
    pthread_mutex_lock(&shared->lock);
    bool in_use = false;
    for (const waiter *one = shared->waiters; one; one = one->next)
        in_use |= !one->frame;
    if (!in_use) {
        shared->interrupt_check = check;
        shared->interrupt_context = context;
        shared->interrupt_period = period;
    }
    pthread_mutex_unlock(&shared->lock);
    return in_use ? error_set(HD_INVALID, "the interrupt check cannot change while a thread waits")
                  : HD_OK;
}

static uint64_t next_interrupt_check(const waiter *self)
{
    const park *shared = &self->runtime->park;
    return shared->interrupt_check && !self->frame && !self->runtime->closing
               ? deadline_after(shared->interrupt_period)
               : HD_FOREVER;
}

static bool is_interrupted(park *shared)
{
    pthread_mutex_unlock(&shared->lock);
    bool interrupted = shared->interrupt_check(shared->interrupt_context);
    pthread_mutex_lock(&shared->lock);
    return interrupted;
}

/* With the park lock. `*borrowed` is a worker that the caller is left holding. */
static hd_status keep_waiting(waiter *self, worker **borrowed)
{
    hd_runtime *runtime = self->runtime;
    /* Above another runtime's kernel, a task's calls to that runtime would pass for the kernel's.
     */
    bool may_borrow =
        borrowed && self->deadline == HD_FOREVER && !current_seat && !runtime->park.interrupt_check;
    uint64_t check_at = next_interrupt_check(self);
    for (bool first = true; !waiter_is_satisfied(self); first = false) {
        worker *free_one = may_borrow ? park_borrow(runtime, first) : NULL;
        park_call_up(runtime, first && runtime->reproducible && !self->frame);
        if (free_one) {
            *borrowed = work_as(self, free_one);
            if (*borrowed && !waiter_is_satisfied(self))
                park_give_back(g_steal_pointer(borrowed));
            continue;
        }
        if (first && may_borrow && !self->count)
            park_ask_for_worker(runtime);
        if (stall_watch(runtime))
            continue;

        settle_for_any_room(self);
        hd_status status = park_is_still(self) ? diagnose(self) : HD_OK;
        if (status)
            return status;
        if (clock_ns() >= self->deadline && !waiter_is_satisfied(self))
            return HD_TIMEOUT;
        if (check_at != HD_FOREVER && clock_ns() >= check_at) {
            if (is_interrupted(&runtime->park))
                return HD_INTERRUPTED;
            check_at = next_interrupt_check(self);
        } else if (ask_to_be_told(self)) {
            condition_wait_until(&runtime->park.news, &runtime->park.lock,
                                 MIN(MIN(self->deadline, check_at), stall_next_look(runtime)));
        }
    }
    return HD_OK;
}

/* With no worker to borrow, the thread would sleep at once, and wake later than a small launch
 * ends. */
static void spin_beside_drivers(const waiter *self)
{
    const hd_runtime *runtime = self->runtime;
    if (runtime->host_devices || !self->count)
        return;
    uint64_t since = clock_ns();
    while (!waiter_is_satisfied(self) && clock_ns() < self->deadline &&
           queued_spin(runtime->queued[0], since))
        continue;
}

static hd_status wait_in_program(waiter *self)
{
    hd_runtime *runtime = self->runtime;
    uint64_t begin = profile_begin(&runtime->outside, HD_PROFILE_PHASE);
    spin_beside_drivers(self);
    pthread_mutex_lock(&runtime->park.lock);
    enlist(self);
    worker *borrowed = NULL;
    hd_status status = keep_waiting(self, &borrowed);
    unlist(self);
    if (borrowed)
        park_give_back(borrowed);
    pthread_mutex_unlock(&runtime->park.lock);
    if (begin) {
        spin_lock(&runtime->domain.lock);
        if (self->count)
            profile_wait_is_over(runtime, begin);
        else
            profile_phase(&runtime->outside, HD_PHASE_WINDOW, begin, 0);
        spin_unlock(&runtime->domain.lock);
    }
    return status;
}

static hd_status wait_without_worker(waiter *self, worker *own)
{
    park *shared = &self->runtime->park;
    pthread_mutex_lock(&shared->lock);
    hd_status status = park_hand_over(own);
    if (!status) {
        enlist(self);
        status = keep_waiting(self, NULL);
        self->ended = true;
        if (self->runtime->reproducible)
            turn_take_back(self, own);
        else
            park_take_back(own);
        unlist(self);
    }
    pthread_mutex_unlock(&shared->lock);
    return status;
}

static hd_status wait_in_kernel(waiter *self)
{
    worker *own = self->frame->seat->worker;
    frame_exit(self->frame);
    bool may_help = self->deadline == HD_FOREVER && !self->for_event;
    hd_status status = may_help && worker_help(self) ? HD_OK : wait_without_worker(self, own);
    worker_resume(own);
    frame_enter(self->frame);
    return status;
}

hd_status waiter_wait(waiter *self)
{
    hd_status status = self->frame ? wait_in_kernel(self) : wait_in_program(self);
    return status == HD_STALLED && self->count ? stall_add_picture(self) : status;
}
