#include "sprint.h"

#include "desk.h"
#include "flow.h"

#define WATCH_NS 2000
/* About where a second worker starts to repay the traffic. */
#define SLOWEST_NS_PER_NODE 80
#define MOST_NODES_UNTIMED 256
#define LOOKAHEAD 8
/* As a ticket's lower half: there is no sprint. */
#define CLOSED UINT32_MAX

static bool close_sprint(worker *runner, uint64_t *ticket)
{
    if (!atomic_compare_exchange_strong(&runner->sprint.ticket, ticket, *ticket | CLOSED))
        return false;
    atomic_fetch_sub(&runner->agent.runtime->open_sprints, 1);
    return true;
}

ALWAYS_INLINE bool may_go_on(const desk *place, const task *next)
{
    const worker *runner = place->seat.worker;
    const hd_runtime *runtime = runner->agent.runtime;
    return task_is_plain(next, runtime, TRAIT_WAITS) && !load_relaxed(&runner->wanted) &&
           load_relaxed(&runtime->runs_successors);
}

typedef struct pace {
    uint32_t index, next_index;
    uint64_t time;
} pace;

static bool is_slow(uint64_t nodes, uint64_t elapsed)
{
    return elapsed >= WATCH_NS && elapsed > nodes * SLOWEST_NS_PER_NODE;
}

/* No worker may be idle to watch, and long tasks should not keep this one from all other work. */
static __attribute__((noinline)) bool keeps_pace(pace *self, uint32_t index)
{
    uint64_t now = clock_ns();
    bool slow = is_slow(index - self->index, now - self->time);
    *self = (pace){index, index + MIN(index * 7, MOST_NODES_UNTIMED), now};
    return !slow;
}

/* The ticket holds the node that is running. Whoever closes it does the counting for all before
 * that one, which the runner then finishes like any other. */
static void run(desk *place, instance *self, uint64_t ticket)
{
    worker *runner = place->seat.worker;
    uint32_t count = self->graph->tasks.count;
    task *node = self->nodes;
    uint64_t id = self->first_id;
    pace own_pace = {0, 1, clock_ns()};
    bool uneventful;
    for (;; node++, id++) {
        uint32_t index = (uint32_t)ticket;
        if (index + LOOKAHEAD < count)
            task_prefetch(node + LOOKAHEAD);
        node->sched.id = id;
        if (unlikely(node_of(node)->binding_count))
            node_prepare(&runner->agent, node);
        uneventful = desk_run(place, node);
        if (unlikely(index + 1 == own_pace.next_index) && !keeps_pace(&own_pace, index + 1))
            break;
        if (unlikely(!uneventful || index + 1 == count || task_signals(node) ||
                     !may_go_on(place, node + 1)) ||
            unlikely(!atomic_compare_exchange_strong(&runner->sprint.ticket, &ticket, ticket + 1)))
            break;
        ticket++;
        count_up(&runner->agent.inner_finished);
    }
    if ((uint32_t)ticket != CLOSED && close_sprint(runner, &ticket))
        nodes_start(&runner->agent, self, (uint32_t)ticket + 1);
    if (uneventful)
        task_finish(&runner->agent, node);
    else
        desk_end_run(place);
}

void sprint_start(seat *starter, instance *bound)
{
    desk *place = (desk *)starter;
    worker *runner = starter->worker;
    hd_runtime *runtime = runner->agent.runtime;
    if (load_relaxed(&bound->needs_care) || runtime->scheduler.finished ||
        !may_go_on(place, bound->nodes)) {
        nodes_start(&runner->agent, bound, 0);
        return;
    }
    agent_share_surplus(&runner->agent, NULL);
    uint64_t ticket = ((load_relaxed(&runner->sprint.ticket) >> 32) + 1) << 32;
    store_release(&runner->sprint.instance, bound);
    atomic_store(&runner->sprint.ticket, ticket);
    atomic_fetch_add(&runtime->open_sprints, 1);
    park_wake_any(&runtime->park, &runner->agent);
    run(place, bound, ticket);
}

static bool is_open(uint64_t ticket)
{
    return ticket != 0 && (uint32_t)ticket != CLOSED;
}

static void watch(worker *self, worker *runner, uint64_t before)
{
    hd_runtime *runtime = self->agent.runtime;
    uint64_t began = clock_ns();
    uint64_t now = began;
    for (; now < began + WATCH_NS && sprints_are_open(runtime); now = clock_ns())
        cpu_relax();
    uint64_t ticket = load_acquire(&runner->sprint.ticket);
    if (!is_slow(ticket - before, now - began))
        return;
    while (is_open(ticket) && ticket >> 32 == before >> 32) {
        instance *taken = load_acquire(&runner->sprint.instance);
        if (close_sprint(runner, &ticket)) {
            nodes_start(&self->agent, taken, (uint32_t)ticket + 1);
            return;
        }
    }
}

bool sprint_watch(worker *idle)
{
    hd_runtime *runtime = idle->agent.runtime;
    bool any = false;
    for (size_t i = 1; i < runtime->worker_count; i++) {
        worker *runner = &runtime->workers[(idle->agent.index + i) % runtime->worker_count];
        uint64_t ticket = load_acquire(&runner->sprint.ticket);
        if (is_open(ticket)) {
            watch(idle, runner, ticket);
            any = true;
        }
    }
    return any;
}
