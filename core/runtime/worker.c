#include "worker.h"

#include "device/driver.h"
#include "device/prefetch.h"
#include "error.h"
#include "execute.h"
#include "flow.h"
#include "ranks/ranks.h"
#include "sprint.h"
#include "turn.h"

/* Each look for work takes cache lines from whoever is making it, so an idle worker looks seldom.
 */
#define LOOK_EVERY_NS 300
/* After a thin batch it stays away longer, which lets the submitter run ahead undisturbed. */
#define INTAKE_PAUSE_NS 2000
/* A worker that has run out of a task's blocks waits for the slowest of the others, and is usually
 * needed again at once. A wake-up would then delay every worker, so it spins this much longer. */
#define SPINS_AFTER_BLOCKS 10

/* Beyond this many kernels on one stack, the next gets another thread. */
#define DEEPEST_STACK 48

_Thread_local seat *current_seat;

ALWAYS_INLINE task *next_task(worker *self)
{
    agent *own = &self->agent;
    hd_runtime *runtime = own->runtime;
    task *next = own->kept;
    if (next)
        own->kept = NULL;
    else if (unlikely(runtime->reproducible))
        next = turn_ask(self);
    else
        next = (task *)runtime->scheduler.next(runtime->scheduler_state, own->index);
    if (own->surplus == 1 && next == own->last_announced)
        own->surplus = 0;
    else if (own->surplus)
        agent_share_surplus(own, next);
    return next;
}

static void begin_idle(worker *self)
{
    if (!self->idle_since)
        self->idle_since = profile_begin(&self->agent, HD_PROFILE_PHASE);
}

/* A pusher that saw a searcher woke nobody, so the last searcher to find work passes the call on.
 */
static void stop_searching(worker *self, bool found)
{
    if (!self->searching)
        return;
    self->searching = false;
    park *shared = &self->agent.runtime->park;
    if (atomic_fetch_sub(&shared->searching, 1) == 1 && found)
        park_wake_any(shared, &self->agent);
}

static void found_work(worker *self)
{
    stop_searching(self, true);
    worker_end_idle(self);
}

static intake *other_batch(const worker *self)
{
    hd_runtime *runtime = self->agent.runtime;
    for (size_t i = 1; runtime->late_intake && i < runtime->worker_count; i++) {
        intake *batch = &runtime->workers[(self->agent.index + i) % runtime->worker_count].batch;
        if (!intake_is_empty(batch))
            return batch;
    }
    return NULL;
}

/* Links tasks of its batch until one turns out ready, and is kept for this worker to run. */
ALWAYS_INLINE void link_from_batch(worker *self)
{
    for (task *added; !self->agent.kept && (added = intake_take_own(&self->batch));)
        task_link(&self->agent, added);
}

/* Its own batch is empty. Another worker's may be stuck behind a long task. */
static bool take_in(worker *self)
{
    hd_runtime *runtime = self->agent.runtime;
    uint64_t first = self->batch.written;
    uint64_t count = intake_move(&runtime->intake, &self->batch);
    for (intake *other; !count && (other = other_batch(self));)
        count = intake_move(other, &self->batch);
    if (!count)
        return false;
    for (uint64_t i = 0; i < INTAKE_LOOKAHEAD; i++)
        intake_prefetch(&self->batch, first + i, true);
    found_work(self);
    if (count > 1)
        park_wake_any(&runtime->park, &self->agent);
    self->intake_was_thin = count < INTAKE_BATCH;

    uint64_t begin = profile_begin(&self->agent, HD_PROFILE_PHASE);
    link_from_batch(self);
    profile_phase(&self->agent, HD_PHASE_INTAKE, begin, count);
    return true;
}

static bool watch_sprint(worker *self)
{
    begin_idle(self);
    return sprint_watch(self);
}

ALWAYS_INLINE void run_or_leave(seat *self, task *next)
{
    if (unlikely(next->traits & TRAIT_WAITS) && self->is_guest) {
        self->worker->carried = next;
        self->must_leave = true;
    } else {
        task_run(self, next);
    }
}

/* Does one piece of work, if there is any. */
ALWAYS_INLINE bool step(seat *self, bool may_take_in)
{
    worker *holder = self->worker;
    if (unlikely(load_relaxed(&holder->agent.runtime->open_offers)) && offers_are_open(holder)) {
        agent_share_surplus(&holder->agent, NULL);
        found_work(holder);
        if (offers_help(self))
            return true;
    }
    link_from_batch(holder);
    task *next = next_task(holder);
    if (unlikely(!next))
        return (may_take_in && take_in(holder)) ||
               (unlikely(sprints_are_open(holder->agent.runtime)) && watch_sprint(holder));
    if (unlikely(holder->searching || holder->idle_since))
        found_work(holder);
    run_or_leave(self, next);
    return true;
}

static uint64_t pause_between_looks(uint64_t now)
{
    for (uint64_t look_at = now + LOOK_EVERY_NS; now < look_at; now = clock_ns())
        cpu_relax();
    return now;
}

/* Spins for a while. True if there is a reason to go round again. */
static bool search(seat *self, waiter *waiting)
{
    worker *holder = self->worker;
    hd_runtime *runtime = holder->agent.runtime;
    begin_idle(holder);
    if (!runtime->options.spin_ns) {
        holder->intake_was_thin = false;
        return false;
    }
    if (!holder->searching && load_relaxed(&runtime->park.sleepers)) {
        holder->searching = true;
        atomic_fetch_add(&runtime->park.searching, 1);
    }
    uint64_t now = clock_ns();
    uint64_t give_up = now;
    for (int spins = holder->shared_blocks ? SPINS_AFTER_BLOCKS : 1; spins; spins--)
        give_up = add_saturating(give_up, runtime->options.spin_ns);
    holder->shared_blocks = false;
    uint64_t take_in_at = holder->intake_was_thin ? now + INTAKE_PAUSE_NS : now;
    holder->intake_was_thin = false;
    while (now < give_up && !load_relaxed(&runtime->park.stopping)) {
        now = pause_between_looks(now);
        if ((waiting && waiter_is_satisfied(waiting)) || load_relaxed(&holder->wanted) ||
            step(self, now >= take_in_at))
            return true;
    }
    return false;
}

bool worker_try_sleep(worker *self)
{
    hd_runtime *runtime = self->agent.runtime;
    stop_searching(self, false);
    begin_idle(self);
    uint64_t poll_at = self->driver ? driver_prepare_sleep(self->driver) : HD_FOREVER;
    bool last = park_begin_sleep(self);
    /* A submitter publishes with no fence, but under the lock: either it saw this worker among the
     * sleepers, or its task is visible once the lock is free. */
    for (unsigned rounds = 0; runtime->late_intake && atomic_load(&runtime->domain.lock) &&
                              intake_is_empty(&runtime->intake);)
        back_off(&rounds);
    if (last && runtime->scheduler.flush)
        runtime->scheduler.flush(runtime->scheduler_state);
    if (!self->carried && !load_relaxed(&self->full))
        self->carried = next_task(self);
    bool work = self->carried || !intake_is_empty(&runtime->intake) ||
                !intake_is_empty(&self->batch) || other_batch(self) || offers_are_open(self) ||
                sprints_are_open(runtime) || (self->driver && driver_has_news(self->driver));
    if (!work)
        courier_nudge(runtime->ranks);
    return park_end_sleep(self, work, poll_at);
}

static task *take_carried(worker *self)
{
    task *next = self->carried;
    self->carried = NULL;
    return next;
}

static bool work(seat *self, waiter *waiting)
{
    worker *holder = self->worker;
    for (;;) {
        if (unlikely(holder->carried) && !self->must_leave) {
            found_work(holder);
            run_or_leave(self, take_carried(holder));
        }
        if (unlikely(load_relaxed(&holder->wanted)) ||
            (waiting && (self->must_leave || waiter_may_stop(waiting)))) {
            agent_share_surplus(&holder->agent, NULL);
            stop_searching(holder, true);
            begin_idle(holder);
            if (!waiting)
                park_yield(holder);
            return waiting != NULL;
        }
        if (unlikely(holder->carried) || likely(step(self, !holder->intake_was_thin || waiting)) ||
            search(self, waiting))
            continue;
        if (worker_try_sleep(holder))
            return false;
    }
}

/* The call may have been for a task that this driver will not take now. */
static void pass_call_on(worker *self)
{
    uint64_t devices = load_relaxed(&self->called_for) ? atomic_exchange(&self->called_for, 0) : 0;
    hd_runtime *runtime = self->agent.runtime;
    if (devices && (runtime_ready_count(runtime) > (self->carried != NULL) ||
                    !intake_is_empty(&runtime->intake)))
        park_wake_some(&self->agent, devices, 1);
}

/* A wake-up takes longer than a small launch, so a driver polls for as long as its device asks.
 * True if it has found something to do. */
static bool linger(seat *self, uint64_t since)
{
    worker *holder = self->worker;
    hd_runtime *runtime = holder->agent.runtime;
    while (!load_relaxed(&runtime->park.stopping) && queued_spin(holder->driver->on, since)) {
        begin_idle(holder);
        if (driver_progress(self) || prefetch_one(holder->driver->on) ||
            !intake_is_empty(&runtime->intake) ||
            (!load_relaxed(&holder->full) && (holder->carried = next_task(holder))))
            return true;
    }
    return false;
}

static bool drive(seat *self)
{
    worker *holder = self->worker;
    for (bool has_worked = false;;) {
        worker_end_idle(holder);
        bool busy = !holder->carried && driver_progress(self);
        bool full = !holder->carried && driver_is_full(holder->driver);
        store_relaxed(&holder->full, full);
        if (!holder->carried) {
            link_from_batch(holder);
            if (full)
                agent_share_surplus(&holder->agent, NULL);
            else
                holder->carried = next_task(holder);
        }
        if (full || holder->carried)
            pass_call_on(holder);
        if (holder->carried) {
            task_run(self, take_carried(holder));
            has_worked = true;
        } else if (!intake_is_empty(&holder->batch) || take_in(holder) || busy ||
                   prefetch_one(holder->driver->on) || (has_worked && linger(self, clock_ns()))) {
            has_worked = true;
        } else if (worker_try_sleep(holder)) {
            return false;
        } else {
            has_worked = false;
        }
    }
}

bool worker_work(worker *self, waiter *waiting)
{
    desk place;
    desk_open(&place, self, waiting != NULL, 0);
    bool still_held = self->driver ? drive(&place.seat) : work(&place.seat, waiting);
    desk_close(&place);
    return still_held;
}

static bool is_within(const task *candidate, const task *root)
{
    return root && (candidate == root || task_descends_from(candidate, root));
}

/* The waiting kernel cannot go on before what runs above it returns. So a descendant that may
 * block, perhaps on something that the kernel would do next, runs there only if the wait needs it
 * anyway. */
static bool may_run_on_stack(const waiter *waiting, const task *next)
{
    if (!task_descends_from(next, waiting->frame->task))
        return false;
    bool harmless = !(next->traits & TRAIT_WAITS) || waiting->for_all_children ||
                    (waiting->count == 1 && is_within(next, waiting->targets[0]));
    for (size_t i = 0; !harmless && i < waiting->later_count; i++)
        harmless = is_within(next, waiting->later[i].live);
    return harmless;
}

static bool help(seat *self, const waiter *waiting)
{
    worker *holder = self->worker;
    uint64_t give_up = 0;
    while (!waiter_is_satisfied(waiting)) {
        if (load_relaxed(&holder->wanted))
            return false;
        task *next = holder->carried ? take_carried(holder) : next_task(holder);
        if (next && !may_run_on_stack(waiting, next)) {
            holder->carried = next;
            return false;
        }
        if (next) {
            worker_end_idle(holder);
            task_run(self, next);
            give_up = 0;
            continue;
        }
        if (waiting->runtime->reproducible)
            return false; /* nothing else can happen while it has the turn */
        uint64_t now = clock_ns();
        if (!give_up)
            give_up = add_saturating(now, waiting->runtime->options.spin_ns);
        if (now >= give_up || !intake_is_empty(&holder->batch) ||
            !intake_is_empty(&waiting->runtime->intake) || offers_are_open(holder) ||
            sprints_are_open(waiting->runtime))
            return false;
        begin_idle(holder);
        pause_between_looks(now);
    }
    return true;
}

bool worker_help(const waiter *waiting)
{
    const seat *below = waiting->frame->seat;
    if (below->depth == DEEPEST_STACK)
        return false;
    desk place;
    desk_open(&place, below->worker, false, below->depth + 1);
    bool satisfied = help(&place.seat, waiting);
    desk_close(&place);
    agent_share_surplus(&below->worker->agent, NULL);
    return satisfied;
}

void worker_resume(worker *self)
{
    found_work(self);
}
