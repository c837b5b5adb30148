#include "driver.h"

#include "chain.h"
#include "error.h"
#include "flow.h"
#include "lowering.h"
#include "runtime.h"
#include "scheduling/estimates.h"
#include "spoil.h"

/* One to run, and one whose inputs arrive meanwhile. More would keep work from other devices. */
#define SHARED_PER_QUEUE 2

driver *driver_create(queued *on)
{
    driver *self = allocate_apart(sizeof *self);
    if (!self)
        return NULL;
    self->on = on;
    self->queue_count = (uint32_t)on->device->desc->queue_count;
    if ((self->queues = calloc(self->queue_count, sizeof *self->queues)))
        return self;
    free(self);
    return NULL;
}

void driver_free(driver *self)
{
    if (!self)
        return;
    for (job *one = self->spare, *next; one; one = next) {
        next = one->next;
        job_free(one);
    }
    free(self->queues);
    free(self);
}

static bool is_shared(const driver *self, const task *one)
{
    return one->sched.worker == HD_NO_WORKER && one->sched.devices != device_bit(self->on->index);
}

bool driver_is_full(const driver *self)
{
    return self->depth >= DRIVER_DEEPEST ||
           self->shared_depth >= SHARED_PER_QUEUE * self->queue_count;
}

bool driver_has_room_for(const driver *self, const task *later)
{
    return is_shared(self, later) ? !driver_is_full(self) : self->depth < DRIVER_DEEPEST;
}

bool driver_should_poll(const driver *self)
{
    return load_relaxed(&self->on->copies[HD_QUEUE_IN].operations) != self->copies_seen;
}

static void put_spare(driver *self, job *free_one)
{
    free_one->next = self->spare;
    self->spare = free_one;
}

static void show_first(launch_queue *queue)
{
    if (queue->first)
        store_release(&queue->first_kernel, queue->first->task->kernel);
    store_release(&queue->first_id, queue->first ? queue->first->call.task : 0);
}

static void append(driver *self, job *started)
{
    launch_queue *queue = &self->queues[started->launch.queue - HD_QUEUE_LAUNCH];
    if (!self->depth)
        self->quiet_since = clock_ns();
    started->next = NULL;
    started->operation = queue->operations++;
    started->shared = is_shared(self, started->task);
    *(queue->first ? &queue->last->next : &queue->first) = started;
    queue->last = started;
    if (queue->first == started)
        show_first(queue);
    queue->depth++;
    self->depth++;
    self->shared_depth += started->shared;
}

static job *take_oldest(driver *self, launch_queue *queue)
{
    job *oldest = queue->first;
    queue->first = oldest->next;
    show_first(queue);
    if (queue->unoffered == oldest)
        queue->unoffered = oldest->next;
    queue->depth--;
    self->depth--;
    self->shared_depth -= oldest->shared;
    store_relaxed(&oldest->task->job, NULL);
    return oldest;
}

static staging start(seat *driving, task *due, uint32_t queue, bool chained)
{
    driver *self = driving->worker->driver;
    job *made = self->spare ? self->spare : job_create(self->on);
    if (!made) {
        error_no_memory("a launch");
        return STAGING_FAILED;
    }
    self->spare = made->next; /* NULL in a new one */
    made->chained = chained;
    staging result = due->traits & TRAIT_REPLAY
                         ? lowering_start(made, due, queue, !self->depth)
                         : job_start(made, driving, due, queue, !self->depth);
    if (result != STAGED) {
        put_spare(self, made);
        return result;
    }
    append(self, made);
    task_raise(due, SIGNAL_LAUNCHED | (chained ? SIGNAL_CHAINED : 0));
    chain_offer(driving, made);
    return STAGED;
}

static void end_task(const driver *self, task *over)
{
    store_relaxed(&over->holds, 1);
    task_let_go(&self->on->worker->agent, over);
}

static void fail_here(const driver *self, task *failed)
{
    const hd_error *error = hd_last_error();
    task_fail(failed, failure_code_for_task(error->code), self->on->device->name, error->message);
}

bool driver_chain(seat *driving, task *later, uint32_t queue)
{
    staging result = start(driving, later, queue, true);
    if (result == STAGING_FAILED)
        fail_here(driving->worker->driver, later);
    return result == STAGED;
}

/* Gives the device that the task could still wait for, if there is one, and forgets it. */
static uint64_t take_fallback(task *due)
{
    uint32_t signals = atomic_fetch_and(&due->signals, ~SIGNAL_FALLBACK);
    uint32_t number = (signals & SIGNAL_FALLBACK) >> SIGNAL_FALLBACK_SHIFT;
    return number ? device_bit(due->kernel->runtime->queued[number - 1]->index) : 0;
}

static void offer_fallback(const driver *self, task *due)
{
    (void)take_fallback(due);
    task_raise(due, (self->on->number + 1) << SIGNAL_FALLBACK_SHIFT);
}

/* This thread's error says why the device cannot run it. */
static void pass_on(driver *self, task *due)
{
    uint64_t others = is_shared(self, due) ? due->sched.devices & ~device_bit(self->on->index)
                                           : take_fallback(due);
    if (others && !task_has_failed(due)) {
        task_reroute(&self->on->worker->agent, due, others);
        return;
    }
    if (!task_has_failed(due))
        fail_here(self, due);
    end_task(self, due);
}

/* The host's view, from its launch or from the end before it, is what a task costs this worker.
 * Nobody looks for the end of one that has a successor behind it. */
static void learn_from(driver *self, const job *ended)
{
    uint64_t now = clock_ns();
    uint64_t time = now - MAX(ended->launched_at, self->last_end);
    self->last_end = now;
    if (!ended->chained && !ended->followed && !(ended->task->traits & TRAIT_REPLAY))
        estimate_learn_run(ended->task, self->on->index,
                           MAX(time, (now - ended->launched_at) / (self->depth + 1)),
                           self->was_copying);
}

static void finish(driver *self, job *ended, hd_status status)
{
    task *over = ended->task;
    if (self->on->runtime->estimates && !status && !ended->fault)
        learn_from(self, ended);
    job_end(ended, status);
    if (ended->chained)
        task_judge_late(over);
    if (over->traits & TRAIT_REPLAY)
        replay_judge_late(&self->on->worker->agent, over, self->on->device->name,
                          &ended->node_faults);
    put_spare(self, ended);
    end_task(self, over);
}

/* Jobs claim their outputs only as they end, so what one was to read may survive elsewhere. */
static void abandon_all(driver *self)
{
    job *lost = NULL;
    for (uint32_t i = 0; i < self->queue_count; i++) {
        while (self->queues[i].first) {
            job *one = take_oldest(self, &self->queues[i]);
            atomic_fetch_and(&one->task->parked, ~(uintptr_t)TASK_QUEUED);
            atomic_fetch_and(&one->task->signals, ~(uint32_t)(SIGNAL_LAUNCHED | SIGNAL_CHAINED));
            one->next = lost;
            lost = one;
        }
    }
    /* Newest first: a node that followed others is still due only once they have ended. */
    for (job *next; lost; lost = next) {
        task *unrun = lost->task;
        bool chained = lost->chained;
        next = lost->next;
        job_abandon(lost);
        put_spare(self, lost);
        queued_report_loss(self->on);
        if (queued_is_unified(self->on)) /* it may have half written the only copy */
            fail_here(self, unrun);
        if (chained)
            chain_withdraw(&self->on->worker->agent, unrun);
        else
            pass_on(self, unrun);
    }
}

static void reap_queue(driver *self, uint32_t index)
{
    queued *on = self->on;
    launch_queue *queue = &self->queues[index];
    while (queue->first && !queued_is_lost(on)) {
        unsigned errors = *error_counter();
        hd_status status =
            on->table->poll(on->state, on->device->index_in_plugin, HD_QUEUE_LAUNCH + index);
        if (status == HD_BUSY ||
            (status && (status = queued_failed(on, status, errors)) == HD_DEVICE_LOST))
            break;
        finish(self, take_oldest(self, queue), status);
    }
}

static bool reap(driver *self)
{
    self->rings_seen = atomic_load(&self->on->rings);
    self->was_copying = driver_should_poll(self) || self->has_prefetched;
    self->has_prefetched = false;
    self->copies_seen = load_relaxed(&self->on->copies[HD_QUEUE_IN].operations);
    uint32_t before = self->depth;
    for (uint32_t i = 0; i < self->queue_count && self->depth; i++)
        reap_queue(self, i);
    if (self->depth && queued_is_lost(self->on))
        abandon_all(self);
    if (self->depth == before)
        return false;
    self->quiet_since = clock_ns();
    agent_share_surplus(&self->on->worker->agent, NULL);
    return true;
}

static void watch(driver *self, uint32_t index, const job *awaited)
{
    launch_queue *queue = &self->queues[index];
    if (queue->watched > queue->first->operation && queue->watched <= awaited->operation + 1)
        return;
    queue->watched = awaited->operation + 1;
    queued_watch(self->on, HD_QUEUE_LAUNCH + index, awaited->operation);
}

static void await_any(driver *self)
{
    while (!reap(self) && self->depth) {
        if (queued_spin(self->on, self->quiet_since))
            continue;
        for (uint32_t i = 0; i < self->queue_count; i++) {
            if (self->queues[i].first)
                watch(self, i, self->queues[i].first);
        }
        queued_sleep(self->on, self->rings_seen, self->quiet_since);
    }
}

void driver_drain(seat *driving)
{
    driver *self = driving->worker->driver;
    while (self->depth)
        await_any(self);
}

static uint32_t emptiest_queue(const driver *self)
{
    uint32_t best = 0;
    for (uint32_t i = 1; i < self->queue_count; i++)
        best = self->queues[i].depth < self->queues[best].depth ? i : best;
    return HD_QUEUE_LAUNCH + best;
}

static bool should_retry(const driver *self)
{
    return self->set_aside && atomic_load(&self->on->releases) != self->releases_seen;
}

static bool retry_set_aside(driver *self)
{
    if (!should_retry(self))
        return false;
    agent *own = &self->on->worker->agent;
    for (task *one = g_steal_pointer(&self->set_aside), *next; one; one = next) {
        next = one->next_parked;
        atomic_fetch_and(&one->signals, ~(uint32_t)SIGNAL_SET_ASIDE);
        task_announce(own, one);
    }
    agent_share_surplus(own, NULL);
    return true;
}

static void set_aside(driver *self, task *due, uint64_t releases)
{
    if (!self->set_aside)
        self->releases_seen = releases;
    task_raise(due, SIGNAL_SET_ASIDE);
    due->next_parked = self->set_aside;
    self->set_aside = due;
}

bool driver_take(seat *driving, task *due)
{
    driver *self = driving->worker->driver;
    staging result = STAGING_FAILED;
    uint64_t releases = atomic_load(&self->on->releases);
    if (task_is_doomed(due))
        task_fail(due, HD_CANCELLED, NULL, NULL);
    while (!task_has_failed(due) &&
           (result = start(driving, due, emptiest_queue(self), false)) == STAGING_BUSY)
        await_any(self);
    if (result == STAGED) {
        if (self->on->runtime->reproducible)
            driver_drain(driving);
        return true;
    }
    if (result == STAGING_DECLINED && (due->traits & TRAIT_REPLAY))
        return false;
    if (result == STAGING_FAILED && !task_has_failed(due))
        fail_here(self, due);
    if (result == STAGING_HELD_UP && is_shared(self, due))
        offer_fallback(self, due);
    if (result == STAGING_HELD_UP && !is_shared(self, due))
        set_aside(self, due, releases);
    else
        pass_on(self, due);
    return true;
}

bool driver_progress(seat *driving)
{
    driver *self = driving->worker->driver;
    bool reaped = reap(self);
    bool retried = retry_set_aside(self);
    return chain_follow(driving) || reaped || retried;
}

/* Waking for each end of a long chain would cost more than the launches. */
static const job *next_of_interest(const launch_queue *queue)
{
    const job *one = queue->first;
    for (uint32_t passed = 0; one->next && passed < DRIVER_DEEPEST / 2; passed++, one = one->next) {
        uintptr_t others = load_relaxed(&one->task->parked) & ~(uintptr_t)TASK_QUEUED;
        if (!one->followed || one->shared || (others && !(one->task->traits & TRAIT_NODE)))
            break;
    }
    return one;
}

uint64_t driver_prepare_sleep(driver *self)
{
    for (uint32_t i = 0; i < self->queue_count; i++) {
        if (self->queues[i].first)
            watch(self, i, next_of_interest(&self->queues[i]));
    }
    return self->depth ? queued_next_poll(self->on, self->quiet_since) : HD_FOREVER;
}

bool driver_has_news(const driver *self)
{
    return atomic_load(&self->handed_over) || should_retry(self) ||
           atomic_load(&self->on->wish_count) ||
           (self->depth && atomic_load(&self->on->rings) != self->rings_seen);
}
