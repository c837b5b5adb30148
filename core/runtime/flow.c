#include "flow.h"

#include "error.h"
#include "group.h"
#include "runtime.h"
#include "spoil.h"

#define TRAITS_DECIDED_WHEN_DUE \
    (TRAIT_GROUPED | TRAIT_GATED | TRAIT_ACQUIRE | TRAIT_CLOSES | TRAIT_BARE)

/* True once every predecessor is done. Otherwise the task is parked, and no longer the caller's. */
ALWAYS_INLINE bool advance(task *self)
{
    const edge *edges = task_edges(self);
    for (; self->edges_left; self->edges_left--) {
        edge one = edges[self->edges_left - 1];
        task *earlier = untag(one);
        uintptr_t state = load_acquire(&earlier->parked);
        while (!(state & TASK_DONE)) {
            self->next_parked = untag(state);
            if (atomic_compare_exchange_weak(&earlier->parked, &state,
                                             (uintptr_t)self | (state & TAG_BITS)))
                return false;
        }
        if (unlikely(state & TASK_TROUBLED) && (one & (EDGE_READS | EDGE_AFTER)))
            task_raise(self, SIGNAL_TAINTED);
    }
    return true;
}

/* A scheduler that holds a task back counts on `flush`, which comes when the last worker is about
 * to sleep. If they all sleep already, one has to get up for that. */
static void ensure_flush(agent *self)
{
    hd_runtime *runtime = self->runtime;
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load(&runtime->park.sleepers) == runtime->worker_count)
        park_wake_some(self, UINT64_MAX, 1);
}

static void wake_for(agent *self, uint32_t whom, uint64_t devices, uint32_t only_worker)
{
    hd_runtime *runtime = self->runtime;
    if (whom == HD_WAKE_NONE) {
        if (runtime->scheduler.flush)
            ensure_flush(self);
        return;
    }
    if (whom >= runtime->worker_count)
        whom = only_worker;
    if (whom != HD_NO_WORKER) {
        if (whom != self->index)
            park_wake(&runtime->workers[whom]);
        return;
    }
    atomic_thread_fence(memory_order_seq_cst);
    if (devices == runtime->all_devices)
        park_wake_any(&runtime->park, self);
    else
        park_wake_some(self, devices, 1);
}

static void tell_scheduler(agent *self, task *ready)
{
    hd_runtime *runtime = self->runtime;
    bool restricted = ready->traits & TRAIT_RESTRICTED;
    uint64_t devices = ready->sched.devices;
    uint32_t only_worker = ready->sched.worker;
    uint32_t whom = runtime->scheduler.ready(runtime->scheduler_state, &ready->sched, self->index);
    if (likely(whom == HD_WAKE_ANY && !restricted && self->index != HD_NO_WORKER)) {
        self->surplus++;
        self->last_announced = ready;
    } else {
        wake_for(self, whom, devices, only_worker);
    }
}

ALWAYS_INLINE void announce(agent *self, task *ready)
{
    count_up(&self->announced);
    if (likely(self->index != HD_NO_WORKER && load_relaxed(&self->runtime->runs_successors))) {
        task *displaced = self->kept;
        self->kept = ready;
        if (!(ready = displaced))
            return;
    }
    tell_scheduler(self, ready);
}

void agent_share_surplus(agent *self, const task *next)
{
    if (self->kept) {
        tell_scheduler(self, self->kept);
        self->kept = NULL;
    }
    if (self->surplus > 1 || (self->surplus && next != self->last_announced)) {
        atomic_thread_fence(memory_order_seq_cst);
        park_wake_any(&self->runtime->park, self);
    }
    self->surplus = 0;
}

static bool gate_is_open(task *self)
{
    const use *gate = &task_uses(self)[self->use_count - 1];
    const unsigned char *data = buffer_data(gate->buffer);
    if (!data) {
        task_fail(self, HD_NO_MEMORY, NULL, hd_last_error()->message);
        return true;
    }
    box shape = use_box(self, gate);
    for (size_t i = 0; i < box_bytes(&shape); i++) {
        if (data[shape.offset + i])
            return true;
    }
    return false;
}

/* Settles whether a task whose predecessors are done is failed, elided, or still to run. */
static bool is_to_run(task *self)
{
    uint32_t signals = task_signals(self);
    failure *cause = signals & SIGNAL_TAINTED ? task_judge(self) : NULL;
    if ((self->traits & TRAIT_CLOSES) && task_closed_group(self)->failure)
        task_inherit(self, task_closed_group(self)->failure);
    if (signals & SIGNAL_CANCELLED)
        task_fail(self, HD_CANCELLED, NULL, NULL);
    if (!self->outcome.failure && (cause || (signals & SIGNAL_ABANDONED) ||
                                   ((self->traits & TRAIT_GATED) && !gate_is_open(self))))
        task_elide(self, cause);
    failure_drop(cause);
    /* A reduction is folded in even if some of its bytes are unwritten: the others need it. */
    return !self->outcome.failure && (!self->outcome.elision || (self->traits & TRAIT_CLOSES));
}

static void push(task **list, task *added)
{
    added->next_parked = *list;
    *list = added;
}

static void pass_over(agent *self, task *unrun, task **over)
{
    hd_runtime *runtime = self->runtime;
    if (runtime->scheduler.cancelled && !(unrun->traits & TRAIT_BARE))
        runtime->scheduler.cancelled(runtime->scheduler_state, &unrun->sched);
    push(over, unrun);
}

static void go_on_with_groups(agent *self, task *member, task **over)
{
    if (member->outcome.failure)
        pass_over(self, member, over);
    else
        announce(self, member);
}

static void grant(agent *self, task *acquire, task **over)
{
    if (task_raise(acquire, SIGNAL_GRANTED) & SIGNAL_ABANDONED) {
        task_elide(acquire, NULL);
        push(over, acquire);
    } else {
        park_tell_waiters(&self->runtime->park);
    }
}

/* Tasks that end without a worker are added to `over`. */
static void dispose_with_care(agent *self, task *due, task **over)
{
    bool to_run = is_to_run(due);
    if (due->traits & TRAIT_CALLBACK)
        announce(self, due);
    else if (to_run && (due->traits & TRAIT_ACQUIRE))
        grant(self, due, over);
    else if (!to_run || (due->traits & TRAIT_BARE))
        pass_over(self, due, over);
    else if (!(due->traits & TRAIT_GROUPED) || self->runtime->reproducible || groups_take(due))
        go_on_with_groups(self, due, over);
}

ALWAYS_INLINE void dispose(agent *self, task *due, task **over)
{
    if (likely(!(due->traits & TRAITS_DECIDED_WHEN_DUE) && !task_signals(due)))
        announce(self, due);
    else
        dispose_with_care(self, due, over);
}

static void wind_up(agent *self, task *ending, task **over)
{
    if (ending->traits & TRAIT_GROUPED) {
        for (task *member = groups_leave(ending), *next; member; member = next) {
            next = member->next_parked;
            go_on_with_groups(self, member, over);
        }
    }
    if (ending->traits & TRAIT_CLOSES)
        group_free(task_closed_group(ending));
    if (ending->traits & TRAIT_DROPS)
        buffer_free_memory(task_uses(ending)->buffer);

    const failure *cause =
        ending->outcome.failure ? ending->outcome.failure : ending->outcome.elision;
    if (cause && !(ending->traits & TRAIT_BARE) && profiling(self, HD_PROFILE_FAULT))
        profile_emit(self, HD_PROFILE_FAULT, ending->kernel->index, ending->sched.id,
                     cause->error.task, (uint64_t)cause->error.code);
}

void task_finish(agent *self, task *over)
{
    over->next_parked = NULL;
    do {
        task *ending = over;
        over = ending->next_parked;
        bool troubled = task_signals(ending) & SIGNAL_TROUBLED;
        if (unlikely(troubled || (ending->traits & (TRAIT_GROUPED | TRAIT_CLOSES | TRAIT_DROPS))))
            wind_up(self, ending, &over);

        /* The exchange is also the fence between this count and the test of `notify_at`. */
        uint64_t finished = count_up(&self->finished);
        uintptr_t state =
            atomic_exchange(&ending->parked, TASK_DONE | (troubled ? TASK_TROUBLED : 0));
        for (task *later = untag(state), *next; later; later = next) {
            next = later->next_parked;
            task_prefetch(next);
            if (advance(later))
                dispose(self, later, &over);
        }
        if (unlikely((state & TASK_WATCHED) || finished >= atomic_load(&self->notify_at))) {
            store_relaxed(&self->notify_at, UINT64_MAX);
            park_tell_waiters(&self->runtime->park);
        }
    } while (unlikely(over));
}

void task_let_go(agent *self, task *held)
{
    if (atomic_fetch_sub(&held->holds, 1) != 1)
        return;
    hd_runtime *runtime = self->runtime;
    if (runtime->scheduler.finished && !(held->traits & TRAIT_BARE))
        runtime->scheduler.finished(runtime->scheduler_state, &held->sched, self->index);
    task_finish(self, held);
}

void task_link(agent *self, task *added)
{
    task *over = NULL;
    if (advance(added))
        dispose(self, added, &over);
    if (unlikely(over))
        task_finish(self, over);
}
