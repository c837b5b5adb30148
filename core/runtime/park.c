#include "park.h"

#include "error.h"
#include "stall.h"

/* A worker on standby looks in on the submitter after this long, and then at the longer interval.
 */
#define FIRST_NAP_NS 100000
#define NAP_NS 1000000
/* A submitter that takes longer than this for each task leaves its processor mostly free. */
#define BUSY_SUBMITTER_NS 10000

void park_init(park *self)
{
    pthread_mutex_init(&self->lock, NULL);
    condition_init(&self->news);
    self->submitter_cpu = -1;
}

void park_free(park *self)
{
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->news);
    free(self->threads.items);
}

void park_add_worker(park *self, worker *added)
{
    condition_init(&added->signal);
    atomic_init(&added->state, WORKER_ASLEEP);
    added->alarm = added->poll_at = HD_FOREVER;
    self->asleep++;
    self->sleepers++;
}

static park *park_of(const worker *one)
{
    return &one->agent.runtime->park;
}

static bool is_sleeper(const worker *one)
{
    worker_state state = atomic_load(&one->state);
    return state == WORKER_DROWSY || state == WORKER_ASLEEP;
}

static void set_state(worker *self, worker_state state)
{
    park *shared = park_of(self);
    bool was_sleeper = is_sleeper(self);
    shared->asleep -= load_relaxed(&self->state) == WORKER_ASLEEP;
    shared->asleep += state == WORKER_ASLEEP;
    atomic_store(&self->state, state);
    if (is_sleeper(self) && !was_sleeper)
        atomic_fetch_add(&shared->sleepers, 1);
    else if (was_sleeper && !is_sleeper(self))
        atomic_fetch_sub(&shared->sleepers, 1);
}

static bool competes_with_submitter(const worker *one)
{
    uint64_t both = HD_DEVICE_LENDS_ENGINES | HD_DEVICE_FILLS_HOST;
    return (one->device->flags & both) == both && !one->agent.runtime->reproducible;
}

/* With as many workers as processors, the last to wake would only take turns with the submitter. */
static bool should_stand_by(const worker *self)
{
    hd_runtime *runtime = self->agent.runtime;
    if (!competes_with_submitter(self) || runtime->park.waiters)
        return false;
    const worker *siblings = &runtime->workers[self->device->first_worker];
    for (uint32_t i = 0; i < self->device->worker_count; i++) {
        if (&siblings[i] != self && load_relaxed(&siblings[i].state) != WORKER_AWAKE)
            return false;
    }
    return true;
}

/* Acquires and drops do not count: they never fill the window, so the submitter would never help.
 */
static uint64_t work_submitted(const hd_runtime *runtime)
{
    uint64_t bare = load_acquire(&runtime->domain.bare_submitted);
    return load_relaxed(&runtime->domain.submitted) - bare;
}

/* A driver may be long busy with its device before it looks for a task. */
static void count_as_searching(worker *self)
{
    if (self->driver)
        return;
    self->searching = true;
    atomic_fetch_add(&park_of(self)->searching, 1);
}

static void rouse(worker *self)
{
    hd_runtime *runtime = self->agent.runtime;
    self->poll_at = HD_FOREVER;
    if (load_relaxed(&self->state) == WORKER_DROWSY) {
        set_state(self, WORKER_AWAKE); /* its holder will notice */
        return;
    }
    if (work_submitted(runtime) != runtime->park.quiet_at && should_stand_by(self)) {
        set_state(self, WORKER_STANDBY);
    } else {
        set_state(self, WORKER_AWAKE);
        count_as_searching(self);
    }
    pthread_cond_signal(&self->signal);
}

/* The one pinned where the submitter runs comes late. A full driver comes last, as it can only take
 * tasks in, and never at the call of another. */
static worker *pick_sleeper(const agent *waker, uint64_t devices)
{
    hd_runtime *runtime = waker->runtime;
    worker *fallback = NULL;
    bool waker_is_full =
        waker->index != HD_NO_WORKER && load_relaxed(&runtime->workers[waker->index].full);
    for (size_t i = 0; i < runtime->worker_count; i++) {
        worker *one = &runtime->workers[i];
        if (!is_sleeper(one) || !((devices >> one->info.device) & 1U) || i == waker->index)
            continue;
        if (load_relaxed(&one->full)) {
            fallback = fallback || waker_is_full ? fallback : one;
            continue;
        }
        if (one->info.os_cpu < 0 || one->info.os_cpu != runtime->park.submitter_cpu)
            return one;
        fallback = one;
    }
    return fallback;
}

void park_wake_some(const agent *waker, uint64_t devices, uint32_t count)
{
    park *self = &waker->runtime->park;
    if (!atomic_load(&self->sleepers))
        return;
    pthread_mutex_lock(&self->lock);
    if (waker->index == HD_NO_WORKER)
        self->submitter_cpu = current_cpu();
    for (worker *one; count && (one = pick_sleeper(waker, devices)); count--) {
        if (one->driver)
            atomic_fetch_or(&one->called_for, devices);
        rouse(one);
    }
    pthread_mutex_unlock(&self->lock);
}

bool park_wake(worker *sleeper)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (!is_sleeper(sleeper))
        return false;
    pthread_mutex_lock(&park_of(sleeper)->lock);
    bool slept = is_sleeper(sleeper);
    if (slept)
        rouse(sleeper);
    pthread_mutex_unlock(&park_of(sleeper)->lock);
    return slept;
}

void park_set_alarm(worker *sleeper, uint64_t time)
{
    pthread_mutex_lock(&park_of(sleeper)->lock);
    sleeper->alarm = time;
    pthread_cond_signal(&sleeper->signal);
    pthread_cond_broadcast(&park_of(sleeper)->news);
    pthread_mutex_unlock(&park_of(sleeper)->lock);
}

void park_tell_waiters(park *self)
{
    pthread_mutex_lock(&self->lock);
    pthread_cond_broadcast(&self->news);
    pthread_mutex_unlock(&self->lock);
}

static void let_go(worker *self)
{
    self->held = self->lent = false;
    store_relaxed(&self->wanted, self->resumers > 0);
}

bool park_begin_sleep(worker *self)
{
    park *shared = park_of(self);
    pthread_mutex_lock(&shared->lock);
    set_state(self, WORKER_DROWSY);
    bool last = load_relaxed(&shared->sleepers) == self->agent.runtime->worker_count;
    pthread_mutex_unlock(&shared->lock);
    atomic_thread_fence(memory_order_seq_cst);
    return last;
}

bool park_end_sleep(worker *self, bool found_work, uint64_t poll_at)
{
    park *shared = park_of(self);
    pthread_mutex_lock(&shared->lock);
    bool asleep = !found_work && load_relaxed(&self->state) == WORKER_DROWSY;
    if (asleep) {
        set_state(self, WORKER_ASLEEP);
        self->poll_at = poll_at;
        let_go(self);
        pthread_cond_broadcast(&shared->news);
    } else {
        set_state(self, WORKER_AWAKE);
        count_as_searching(self);
    }
    pthread_mutex_unlock(&shared->lock);
    return asleep;
}

void park_yield(worker *self)
{
    park *shared = park_of(self);
    pthread_mutex_lock(&shared->lock);
    let_go(self);
    if (!self->resumers && !self->carried && competes_with_submitter(self))
        set_state(self, WORKER_STANDBY);
    pthread_cond_broadcast(&shared->news);
    pthread_mutex_unlock(&shared->lock);
}

worker *park_borrow(hd_runtime *runtime, bool sleeping_too)
{
    int here = current_cpu();
    worker *best = NULL;
    for (size_t i = 0; i < runtime->worker_count; i++) {
        worker *one = &runtime->workers[i];
        worker_state state = load_relaxed(&one->state);
        if (one->resumers)
            continue;
        if (state == WORKER_STANDBY) {
            best = one;
            break;
        }
        if (sleeping_too && state == WORKER_ASLEEP &&
            (one->device->flags & HD_DEVICE_LENDS_ENGINES) && (!best || one->info.os_cpu == here))
            best = one;
    }
    if (best) {
        set_state(best, WORKER_AWAKE);
        best->held = best->lent = true;
        store_relaxed(&best->wanted, false);
    }
    return best;
}

void park_give_back(worker *borrowed)
{
    let_go(borrowed);
    if (borrowed->resumers)
        pthread_cond_broadcast(&park_of(borrowed)->news);
    bool stand_by =
        competes_with_submitter(borrowed) && !park_of(borrowed)->waiters && !borrowed->carried;
    set_state(borrowed, stand_by ? WORKER_STANDBY : WORKER_AWAKE);
    if (!stand_by || !borrowed->napping)
        pthread_cond_signal(&borrowed->signal);
}

void park_ask_for_worker(hd_runtime *runtime)
{
    int here = current_cpu();
    worker *best = NULL;
    for (size_t i = 0; i < runtime->worker_count; i++) {
        worker *one = &runtime->workers[i];
        if (competes_with_submitter(one) && one->held && !one->lent &&
            (!best || one->info.os_cpu == here))
            best = one;
    }
    if (best && load_relaxed(&best->state) == WORKER_AWAKE)
        store_relaxed(&best->wanted, true);
}

void park_call_up(hd_runtime *runtime, bool sleeping_too)
{
    for (size_t i = 0; i < runtime->worker_count; i++) {
        worker *one = &runtime->workers[i];
        if (load_relaxed(&one->state) == WORKER_STANDBY) {
            set_state(one, WORKER_AWAKE);
            pthread_cond_signal(&one->signal);
        } else if (sleeping_too && is_sleeper(one)) {
            rouse(one);
        }
    }
}

bool park_is_still(const waiter *asker)
{
    hd_runtime *runtime = asker->runtime;
    if (runtime->park.asleep != runtime->worker_count)
        return false;
    for (const waiter *one = runtime->park.waiters; one; one = one->next) {
        /* A time-out may yet end a stall, but is nothing for a full window to wait for. */
        bool times_out = one->deadline != HD_FOREVER && asker->count;
        if (one->frame && (times_out || one->ended || waiter_is_satisfied(one)))
            return false;
    }
    for (size_t i = 0; i < runtime->worker_count; i++) {
        if (runtime->workers[i].poll_at != HD_FOREVER)
            return false;
    }
    for (size_t i = 0; i < runtime->worker_count; i++) {
        /* An alarm can lead only to a task that the scheduler is holding back. */
        if (runtime->workers[i].alarm != HD_FOREVER)
            return runtime_ready_count(runtime) == 0;
    }
    return true;
}

static bool is_kept_back(const worker *self)
{
    return (self->lent || load_relaxed(&self->state) == WORKER_STANDBY) &&
           !load_relaxed(&park_of(self)->stopping);
}

/* The thread naps, rather than sleeps, so that a busy submitter can borrow its worker and give it
 * back without a system call. */
static void nap_while_submitter_is_busy(worker *self)
{
    hd_runtime *runtime = self->agent.runtime;
    self->napping = true;
    for (uint64_t length = FIRST_NAP_NS; is_kept_back(self); length = NAP_NS) {
        uint64_t before = work_submitted(runtime);
        uint64_t until = clock_ns() + length;
        while (is_kept_back(self) && clock_ns() < until)
            condition_wait_until(&self->signal, &runtime->park.lock, until);
        uint64_t after = work_submitted(runtime);
        if (after >= before + length / BUSY_SUBMITTER_NS)
            continue;
        if (load_relaxed(&self->state) == WORKER_STANDBY) {
            runtime->park.quiet_at = after;
            set_state(self, WORKER_AWAKE);
        }
        break;
    }
    self->napping = false;
}

static void *run_thread(void *argument)
{
    worker *self = argument;
    park *shared = park_of(self);
    const plugin *source = self->device->plugin;
    if (source->table.device.enter)
        source->table.device.enter(source->state, self->device->index_in_plugin, self->engine);

    hd_runtime *runtime = self->agent.runtime;
    pthread_mutex_lock(&shared->lock);
    while (!load_relaxed(&shared->stopping)) {
        worker_state state = load_relaxed(&self->state);
        if (state == WORKER_AWAKE && !self->held && (!self->resumers || self->carried)) {
            self->held = true;
            self->idle_threads--;
            pthread_mutex_unlock(&shared->lock);
            worker_work(self, NULL);
            pthread_mutex_lock(&shared->lock);
            self->idle_threads++;
        } else if (state == WORKER_STANDBY && !self->napping) {
            nap_while_submitter_is_busy(self);
        } else if (self->poll_at != HD_FOREVER && clock_ns() >= self->poll_at) {
            rouse(self);
        } else if (self->alarm != HD_FOREVER && clock_ns() >= self->alarm) {
            self->alarm = HD_FOREVER;
            if (is_sleeper(self))
                rouse(self);
        } else if (!self->lent || !stall_watch(runtime)) {
            /* The waiter that has borrowed it may itself be stuck in a kernel, and unable to
             * report. */
            condition_wait_until(&self->signal, &shared->lock,
                                 MIN(MIN(self->alarm, self->poll_at), stall_next_look(runtime)));
        }
    }
    pthread_mutex_unlock(&shared->lock);
    return NULL;
}

static hd_status add_thread(worker *self)
{
    park *shared = park_of(self);
    if (!array_reserve(&shared->threads, 1))
        return error_no_memory("a thread");
    hd_status status =
        thread_start(&shared->threads.items[shared->threads.count], run_thread, self);
    if (!status) {
        shared->threads.count++;
        self->idle_threads++;
    }
    return status;
}

hd_status park_hand_over(worker *self)
{
    hd_status status = self->idle_threads ? HD_OK : add_thread(self);
    if (status)
        return status;
    let_go(self);
    pthread_cond_signal(&self->signal);
    if (self->resumers)
        pthread_cond_broadcast(&park_of(self)->news);
    return HD_OK;
}

/* A task that the worker carries is out of the others' sight, so that goes first. */
void park_take_back(worker *self)
{
    park *shared = park_of(self);
    self->resumers++;
    store_relaxed(&self->wanted, true);
    while (self->held || self->carried)
        pthread_cond_wait(&shared->news, &shared->lock);
    store_relaxed(&self->wanted, --self->resumers > 0);
    self->held = true;
    set_state(self, WORKER_AWAKE);
}

hd_status park_start_threads(hd_runtime *runtime)
{
    hd_status status = HD_OK;
    pthread_mutex_lock(&runtime->park.lock);
    for (size_t i = 0; i < runtime->worker_count && !status; i++)
        status = add_thread(&runtime->workers[i]);
    pthread_mutex_unlock(&runtime->park.lock);
    return status;
}

void park_stop_threads(hd_runtime *runtime)
{
    pthread_mutex_lock(&runtime->park.lock);
    store_relaxed(&runtime->park.stopping, true);
    for (size_t i = 0; i < runtime->worker_count; i++)
        pthread_cond_broadcast(&runtime->workers[i].signal);
    pthread_mutex_unlock(&runtime->park.lock);
    for (uint32_t i = 0; i < runtime->park.threads.count; i++)
        pthread_join(runtime->park.threads.items[i], NULL);
}
