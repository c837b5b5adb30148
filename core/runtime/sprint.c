#include "sprint.h"

#include "desk.h"
#include "flow.h"

/* The time in hand at the start, and the most that can be saved up. With some in hand, an interrupt
 * does not end a long sprint. */
#define HEAD_START_NS 2000
#define MOST_IN_HAND_NS 500000
/* About where a second worker starts to repay the traffic. */
#define SLOWEST_NS_PER_NODE 80
/* A watcher is otherwise idle, and must get back to looking for work. */
#define LONGEST_WATCH_NS 3000
#define MOST_NODES_UNTIMED 256
/* As a ticket's lower half: there is no sprint. */
#define CLOSED UINT32_MAX

/* Then come its arguments, its uses, and a box for each use that has one. */
typedef struct step {
    _Alignas(16) const hd_kernel *kernel;
    uint16_t size, args_size, uses_at;
    uint8_t use_count;
    bool has_bindings;
} step;

typedef struct step_use {
    uint32_t slot;
    uint32_t box_at; /* or 0 */
} step_use;

#define LARGEST_STEP_ARGS 32768

/* Returns its size, and only that if `out` is NULL. */
static size_t write_step(unsigned char *out, const task *recorded, bool has_bindings)
{
    size_t uses_at = sizeof(step) + round_up(recorded->args_size, 8);
    size_t size = uses_at + recorded->use_count * sizeof(step_use);
    for (uint32_t i = 0; i < recorded->use_count; i++) {
        const use *one = &task_uses(recorded)[i];
        if (out)
            ((step_use *)(out + uses_at))[i] =
                (step_use){one->buffer->slot, one->detail ? (uint32_t)size : 0};
        if (out && one->detail)
            *(box *)(out + size) = task_detail(recorded, one)->shape;
        size += one->detail ? sizeof(box) : 0;
    }
    size = round_up(size, _Alignof(step));
    if (out) {
        *(step *)out = (step){recorded->kernel,
                              (uint16_t)size,
                              (uint16_t)recorded->args_size,
                              (uint16_t)uses_at,
                              (uint8_t)recorded->use_count,
                              has_bindings};
        memcpy(out + sizeof(step), recorded->payload, recorded->args_size);
    }
    return size;
}

static uint32_t count_lone_nodes(const hd_graph *graph)
{
    uint32_t count = graph->roots.count == 1;
    while (count && graph->tasks.items[count - 1].successor_count == 1)
        count++;
    return count;
}

bool sprint_plan(hd_graph *graph, task *const *recorded)
{
    size_t size = 0;
    graph->lone_count = count_lone_nodes(graph);
    for (; graph->step_count < graph->tasks.count; graph->step_count++) {
        const task *one = recorded[graph->step_count];
        if (!is_plain_task(one->traits, one->use_count) || (one->traits & TRAIT_WAITS) ||
            one->args_size > LARGEST_STEP_ARGS)
            break;
        size += write_step(NULL, one, false);
    }
    unsigned char *out = graph->steps = allocate_aligned(CACHE_LINE, size + 1);
    for (uint32_t i = 0; out && i < graph->step_count; i++)
        out += write_step(out, recorded[i], graph->tasks.items[i].binding_count);
    return graph->steps != NULL;
}

ALWAYS_INLINE bool run_step(desk *place, const instance *self, const step *next, task *node,
                            uint64_t id)
{
    frame *running = &place->frame;
    const unsigned char *bytes = (const unsigned char *)next;
    running->task = node;
    running->call.task = id;
    running->call.operand_count = next->use_count;
    running->call.args = bytes + sizeof(step);
    running->call.args_size = next->args_size;
    if (unlikely(next->has_bindings)) {
        node_bind_scalars(node);
        running->call.args = node->payload;
    }
    hd_buffer *const *buffers = self->buffers;
    const step_use *one = (const step_use *)(bytes + next->uses_at);
    for (hd_operand *operand = place->operands, *end = operand + next->use_count; operand != end;
         operand++, one++) {
        hd_buffer *buffer = buffers[one->slot];
        unsigned char *data = buffer_data(buffer);
        if (unlikely(!data))
            return fail_on_device(&place->seat, frame_settle(running)->task, HD_NO_MEMORY,
                                  hd_last_error()->message);
        if (likely(!one->box_at))
            *operand = operand_of_whole(data, buffer->size);
        else
            *operand = operand_over(data, (const box *)(bytes + one->box_at));
    }
    return desk_call(place, next->kernel);
}

static bool close_sprint(worker *runner, uint64_t *ticket)
{
    if (!atomic_compare_exchange_strong(&runner->sprint.ticket, ticket, *ticket | CLOSED))
        return false;
    atomic_fetch_sub(&runner->agent.runtime->open_sprints, 1);
    return true;
}

static uint64_t due_time(const sprint *self, uint32_t index)
{
    return load_relaxed(&self->first_due) + (uint64_t)index * SLOWEST_NS_PER_NODE;
}

/* No worker may be idle to watch, and long tasks should not keep this one from all other work.
 * Returns the node before which to ask again, or 0 to stop. */
static __attribute__((noinline)) uint32_t check_pace(sprint *self, uint32_t index, uint32_t count)
{
    if (index == count)
        return 0;
    uint64_t now = clock_ns();
    uint64_t due = due_time(self, index);
    if (now > due)
        return 0;
    if (due - now > MOST_IN_HAND_NS)
        store_relaxed(&self->first_due,
                      load_relaxed(&self->first_due) - (due - now - MOST_IN_HAND_NS));
    return MIN(index + MIN(index * 7, MOST_NODES_UNTIMED), count);
}

/* A large graph starts cold, and can afford a nanosecond a task to find its pace. */
static void start_clock(sprint *self, const hd_graph *graph, uint32_t index)
{
    uint64_t in_hand = MIN(HEAD_START_NS + graph->step_count, MOST_IN_HAND_NS);
    store_relaxed(&self->first_due, clock_ns() + in_hand - (uint64_t)index * SLOWEST_NS_PER_NODE);
}

/* From here on there is work that another worker could take. */
static __attribute__((noinline)) void open_sprint(worker *runner, instance *bound, uint64_t ticket)
{
    hd_runtime *runtime = runner->agent.runtime;
    store_release(&runner->sprint.instance, bound);
    atomic_store(&runner->sprint.ticket, ticket);
    atomic_fetch_add(&runtime->open_sprints, 1);
    if (atomic_load(&runtime->park.sleepers)) {
        park_wake_any(&runtime->park, &runner->agent);
        /* The system call is no task's fault. */
        start_clock(&runner->sprint, bound->graph, (uint32_t)ticket);
    }
}

/* The ticket holds the node that is running. Whoever closes it does the counting for all before
 * that one, which the runner then finishes like any other. Lone nodes need no watcher, so the
 * ticket is the runner's own until they are over. */
static void run(desk *place, instance *self, uint64_t ticket)
{
    worker *runner = place->seat.worker;
    const hd_runtime *runtime = runner->agent.runtime;
    const step *next = (const step *)self->graph->steps;
    task *node = self->nodes;
    uint64_t first_id = self->first_id;
    uint32_t check_at = 1, lone_count = self->graph->lone_count;
    bool uneventful;
    if (!lone_count)
        open_sprint(runner, self, ticket);
    for (;; node++, ticket++) {
        uint32_t index = (uint32_t)ticket;
        uneventful = run_step(place, self, next, node, first_id + index);
        if (unlikely(!uneventful || load_relaxed(&runner->wanted) ||
                     load_relaxed(&runtime->cancelling)) ||
            (unlikely(index + 1 == check_at) &&
             !(check_at = check_pace(&runner->sprint, check_at, self->graph->step_count))))
            break;
        if (index >= lone_count) {
            if (unlikely(
                    !atomic_compare_exchange_strong(&runner->sprint.ticket, &ticket, ticket + 1)))
                break;
        } else if (unlikely(index + 1 == lone_count)) {
            open_sprint(runner, self, ticket + 1);
        }
        count_up(&runner->agent.inner_finished);
        next = (const step *)((const unsigned char *)next + next->size);
    }
    frame_settle(&place->frame);
    if ((uint32_t)ticket < lone_count ||
        ((uint32_t)ticket != CLOSED && close_sprint(runner, &ticket)))
        nodes_start(&runner->agent, self, (uint32_t)ticket + 1);
    if (uneventful)
        task_finish(&runner->agent, node);
    else
        desk_end_run(place);
}

void sprint_start(seat *starter, instance *bound)
{
    worker *runner = starter->worker;
    hd_runtime *runtime = runner->agent.runtime;
    if (load_relaxed(&bound->needs_care) || runtime->scheduler.finished ||
        !bound->graph->step_count || !load_relaxed(&runtime->runs_successors) ||
        !runs_plainly(runtime)) {
        nodes_start(&runner->agent, bound, 0);
        return;
    }
    agent_share_surplus(&runner->agent, NULL);
    start_clock(&runner->sprint, bound->graph, 0);
    run((desk *)starter, bound, ((load_relaxed(&runner->sprint.ticket) >> 32) + 1) << 32);
}

static bool is_open(uint64_t ticket)
{
    return ticket != 0 && (uint32_t)ticket != CLOSED;
}

/* Each look takes the ticket's line from the runner, so it stays away until the node seen is due.
 */
static void watch(worker *self, worker *runner, uint64_t ticket)
{
    uint64_t due = due_time(&runner->sprint, (uint32_t)ticket);
    uint64_t now = clock_ns();
    if (now > due) {
        instance *taken = load_acquire(&runner->sprint.instance);
        while (!close_sprint(runner, &ticket)) {
            if (!is_open(ticket) || now <= due_time(&runner->sprint, (uint32_t)ticket))
                return;
            taken = load_acquire(&runner->sprint.instance);
        }
        nodes_start(&self->agent, taken, (uint32_t)ticket + 1);
        return;
    }
    uint64_t until = MIN(due, now + LONGEST_WATCH_NS);
    while (clock_ns() <= until && sprints_are_open(self->agent.runtime))
        cpu_relax();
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
