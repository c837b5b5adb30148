#include "flow.h"

#include "acquire.h"
#include "checker.h"
#include "device/chain.h"
#include "device/coherence.h"
#include "device/prefetch.h"
#include "early.h"
#include "error.h"
#include "graph.h"
#include "group.h"
#include "nest.h"
#include "ranks/owners.h"
#include "ranks/ranks.h"
#include "scope.h"
#include "spoil.h"

#define TRAITS_DECIDED_WHEN_DUE \
    (TRAIT_GROUPED | TRAIT_GATED | TRAIT_ACQUIRE | TRAIT_CLOSES | TRAIT_BARE)

#define TRAITS_TO_WIND_UP \
    (TRAIT_GROUPED | TRAIT_CLOSES | TRAIT_DROPS | TRAIT_RELEASES_SCOPE | TRAIT_REPLAY)

/* True once every predecessor is done. Otherwise the task is parked, and no longer the caller's. */
ALWAYS_INLINE bool advance(task *self)
{
    const edge *edges = task_edges(self);
    for (; self->edges_left; self->edges_left--) {
        edge one = edges[self->edges_left - 1];
        task *earlier = untag(one);
        uintptr_t state = load_acquire(&earlier->parked);
        while (!(state & (TASK_DONE | TASK_RELEASING))) {
            if (unlikely(state & TASK_QUEUED)) {
                if (chain_or_park(self, earlier))
                    return false;
                state = load_acquire(&earlier->parked);
            } else if (task_try_park(self, earlier, &state)) {
                return false;
            }
        }
        if (unlikely(state & TASK_RELEASING)) {
            if (!early_pass_or_park(self, one))
                return false;
            state = load_acquire(&earlier->parked);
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
    uint64_t devices = ready->sched.devices;
    uint32_t only_worker = ready->sched.worker;
    bool restricted = devices != runtime->all_devices || only_worker != HD_NO_WORKER;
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

void task_announce(agent *self, task *ready)
{
    announce(self, ready);
}

void task_reroute(agent *self, task *ready, uint64_t devices)
{
    store_relaxed(&self->runtime->runs_successors, false);
    task_raise(ready, SIGNAL_REROUTED);
    __atomic_store_n(&ready->sched.devices, devices, __ATOMIC_RELAXED); /* see window.c */
    count_up(&self->announced);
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
    box shape = use_box(self, gate);
    const unsigned char *data = buffer_data(gate->buffer);
    if (!data || coherence_use_on_host(gate->buffer, &shape, HD_READ)) {
        task_fail(self, hd_last_error()->code, NULL, hd_last_error()->message);
        return true;
    }
    for (size_t i = 0; i < box_bytes(&shape); i++) {
        if (data[shape.offset + i])
            return true;
    }
    return false;
}

static void take_group_failure(task *closer, failure **cause)
{
    const group *closed = task_closed_group(closer);
    if (!failure_is_elision(closed->failure))
        task_inherit(closer, closed->failure);
    else if (spoils_add(&closer->outcome.spoils, task_uses(closer)->buffer, &closed->shape,
                        closed->failure))
        failure_keep_earliest(cause, closed->failure);
    else
        task_fail_for_memory(closer);
}

/* Settles whether a task whose predecessors are done is failed, elided, or still to run. */
static bool is_to_run(task *self)
{
    uint32_t signals = task_signals(self);
    failure *cause = signals & SIGNAL_TAINTED ? task_judge(self) : NULL;
    if ((self->traits & TRAIT_CLOSES) && task_closed_group(self)->failure)
        take_group_failure(self, &cause);
    if (signals & SIGNAL_CANCELLED)
        task_fail(self, HD_CANCELLED, NULL, NULL);
    if (!self->outcome.failure && (cause || ((self->traits & TRAIT_GATED) && !gate_is_open(self))))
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
    if (member->outcome.failure && !self->runtime->reproducible)
        pass_over(self, member, over);
    else
        announce(self, member);
}

static void grant(agent *self, task *acquire, task **over)
{
    if (!(task_raise(acquire, SIGNAL_GRANTED) & SIGNAL_ABANDONED)) {
        park_tell_waiters(&self->runtime->park);
        return;
    }
    if (task_uses(acquire)->mode == HD_WRITE)
        task_fail(acquire, HD_CANCELLED, NULL, "the wait for it failed, so nothing was written");
    push(over, acquire);
}

/* Tasks that end without a worker are added to `over`. */
static void dispose_with_care(agent *self, task *due, task **over)
{
    if (task_signals(due) & SIGNAL_CHAINED)
        return; /* its driver has it */
    bool to_run = is_to_run(due);
    if (due->traits & TRAIT_CALLBACK)
        announce(self, due);
    else if (to_run && (due->traits & TRAIT_ACQUIRE))
        grant(self, due, over);
    else if (!to_run || (due->traits & TRAIT_BARE))
        pass_over(self, due, over);
    /* Which member is due first depends on timing, so a reproducible scheduler gets to choose. */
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

static void free_memory(const task *ending, const use *one)
{
    if (one->detail) /* a drop names the whole buffer, and hd_forget a box */
        owners_give_back(one->buffer, &task_detail(ending, one)->shape);
    else
        buffer_end_drop(one->buffer);
}

static void release_belongings(agent *self, task *ending)
{
    bool lasts = ending->traits & TRAIT_NODE; /* for the next replay */
    if (ending->traits & TRAIT_CLOSES)
        (lasts ? group_reset : group_free)(task_closed_group(ending));
    if (ending->traits & TRAIT_ACQUIRE)
        acquire_end(ending);
    if (ending->traits & TRAIT_DROPS)
        free_memory(ending, task_uses(ending));
    if (ending->traits & TRAIT_RELEASES_SCOPE)
        scope_release_arena(task_released_scope(ending), self);
    if ((ending->traits & TRAIT_REPLAY) && !lasts)
        graph_unref(task_replayed_graph(ending));
}

static void wind_up(agent *self, task *ending, uint32_t signals, task **over)
{
    if ((signals & SIGNAL_PREFETCHED) && !(signals & SIGNAL_STARTED))
        prefetch_withdraw(ending);
    if (signals & SIGNAL_RELEASED_EARLY)
        task_spare_released(ending);
    if (signals & SIGNAL_WRITES_OUTSIDE)
        checker_forget(ending);
    if (ending->traits & TRAIT_GROUPED) {
        for (task *member = groups_leave(ending), *next; member; member = next) {
            next = member->next_parked;
            go_on_with_groups(self, member, over);
        }
    }
    if ((ending->traits & TRAIT_REPLAY) && ending->outcome.failure && !(signals & SIGNAL_LINGERS))
        exchanges_forfeit(ending);
    release_belongings(self, ending);

    const failure *cause =
        ending->outcome.failure ? ending->outcome.failure : ending->outcome.elision;
    /* One that started was not skipped, even if the failure is a child's or an event's. */
    if (cause && !(ending->traits & TRAIT_BARE) && profiling(self, HD_PROFILE_FAULT))
        profile_emit(self, HD_PROFILE_FAULT, ending->kernel->index, ending->sched.id,
                     (signals & SIGNAL_LINGERS) || cause == &failure_unrecorded ? ending->sched.id
                                                                                : cause->error.task,
                     (uint64_t)cause->error.code);
}

ALWAYS_INLINE void release_parked(agent *self, task *ending, uint32_t signals, task **over)
{
    bool inner = ending->traits & TRAIT_INNER;
    domain *home = inner ? ending->ledger.domain : NULL;
    /* The exchange is also the fence between this count and the test of `notify_at`. */
    uint64_t finished = count_up(inner ? &self->inner_finished : &self->finished);
    uintptr_t state = atomic_exchange(&ending->parked,
                                      TASK_DONE | (signals & SIGNAL_TROUBLED ? TASK_TROUBLED : 0));
    for (task *later = untag(state), *next; later; later = next) {
        next = later->next_parked;
        task_prefetch(next);
        if (advance(later))
            dispose(self, later, over);
    }
    if (unlikely((state & TASK_WATCHED) || (!inner && finished >= atomic_load(&self->notify_at)))) {
        store_relaxed(&self->notify_at, UINT64_MAX);
        park_tell_waiters(&self->runtime->park);
    }
    if (unlikely(inner) && home->kind == DOMAIN_NEST)
        nest_let_go(home, self, over);
}

ALWAYS_INLINE void node_is_due(agent *self, const instance *owner, task *due, task **over)
{
    const node_info *info = node_of(due);
    if (due->sched.id != owner->first_id + info->index) /* a scheduler may be reading it */
        due->sched.id = owner->first_id + info->index;
    store_relaxed(&due->parked, NODE_IS_DUE);
    if (unlikely(info->binding_count || load_relaxed(&owner->needs_care)))
        node_prepare(self, due);
    dispose(self, due, over);
}

ALWAYS_INLINE void count_down(agent *self, const instance *owner, task *later, task **over)
{
    uint32_t needed = node_of(later)->predecessor_count;
    if (needed > 1) {
        if (__atomic_sub_fetch(&later->edges_left, 1, __ATOMIC_ACQ_REL))
            return;
        __atomic_store_n(&later->edges_left, needed, __ATOMIC_RELAXED);
    }
    node_is_due(self, owner, later, over);
}

/* Each node leaves itself ready for the next replay, so starting one costs nothing per node. */
ALWAYS_INLINE void release_successors(agent *self, task *ending, uint32_t signals, task **over)
{
    const node_info *info = node_of(ending);
    instance *owner = info->owner;
    if (unlikely(signals))
        node_reset(ending);
    store_relaxed(&ending->parked, 0);
    count_up(&self->inner_finished);
    /* Once the last of these is released, the whole replay may end at any moment. */
    const uint32_t *next = info->successors;
    uint32_t count = info->successor_count;
    if (!count && atomic_fetch_sub(&owner->sinks_left, 1) == 1)
        replay_end(self, owner, over);
    for (uint32_t i = count; i-- > 0;)
        count_down(self, owner, &owner->nodes[next[i]], over);
}

ALWAYS_INLINE void finish_list(agent *self, task *over)
{
    do {
        task *ending = over;
        over = ending->next_parked;
        uint32_t signals = task_signals(ending);
        if (unlikely(signals || (ending->traits & TRAITS_TO_WIND_UP))) {
            wind_up(self, ending, signals, &over);
            signals = task_signals(ending); /* that may have failed it */
        }
        if (ending->traits & TRAIT_NODE)
            release_successors(self, ending, signals, &over);
        else
            release_parked(self, ending, signals, &over);
    } while (unlikely(over));
}

void task_finish(agent *self, task *over)
{
    over->next_parked = NULL;
    finish_list(self, over);
}

static void finish_all(agent *self, task *over)
{
    if (over)
        finish_list(self, over);
}

/* Does for the nodes that a sprint has finished what each would have done at its end. */
static uint32_t count_down_sprinted(agent *self, instance *owner, uint32_t begun, task **over)
{
    uint32_t sinks = 0;
    for (uint32_t i = 0; i + 1 < begun; i++) {
        const node_info *info = node_of(&owner->nodes[i]);
        sinks += info->successor_count == 0;
        for (uint32_t k = info->successor_count; k-- > 0 && info->successors[k] >= begun;)
            count_down(self, owner, &owner->nodes[info->successors[k]], over);
    }
    return sinks;
}

void nodes_start(agent *self, instance *owner, uint32_t begun)
{
    const hd_graph *graph = owner->graph;
    task *over = NULL;
    /* After a whole sprint there is nothing to count but the sinks. */
    uint32_t sinks = begun == graph->tasks.count ? graph->sink_count - 1
                                                 : count_down_sprinted(self, owner, begun, &over);
    for (uint32_t i = graph->roots.count; i-- > 0 && graph->roots.items[i] >= begun;)
        node_is_due(self, owner, &owner->nodes[graph->roots.items[i]], &over);
    /* The start counts as one more sink, so that the replay cannot end under it. */
    if (atomic_fetch_sub(&owner->sinks_left, sinks + 1) == sinks + 1)
        replay_end(self, owner, &over);
    finish_all(self, over);
}

void task_let_go_onto(agent *self, task *held, task **over)
{
    if (atomic_fetch_sub(&held->holds, 1) != 1)
        return;
    hd_runtime *runtime = self->runtime;
    /* An acquire claims what it wrote only as it is wound up. */
    if (runtime->prefetches && !(held->traits & TRAIT_ACQUIRE))
        task_raise(held, SIGNAL_OVER);
    if (runtime->scheduler.finished && !(held->traits & TRAIT_BARE))
        runtime->scheduler.finished(runtime->scheduler_state, &held->sched, self->index);
    push(over, held);
}

void task_let_go(agent *self, task *held)
{
    task *over = NULL;
    task_let_go_onto(self, held, &over);
    finish_all(self, over);
}

void task_dispose(agent *self, task *due)
{
    task *over = NULL;
    dispose(self, due, &over);
    finish_all(self, over);
}

void task_judge_late(task *self)
{
    if (!(self->traits & TRAIT_NODE))
        advance(self);
    is_to_run(self);
}

void task_link(agent *self, task *added)
{
    task *over = NULL;
    if (advance(added))
        dispose(self, added, &over);
    if (unlikely(over))
        finish_all(self, over);
}
