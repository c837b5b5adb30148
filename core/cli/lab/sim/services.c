/* What a scheduler may ask of the simulated host. */
#include "memories.h"

static world *world_of(const hd_sched_host *host)
{
    return (world *)host;
}

static uint32_t index_of(const world *self, const hd_sched_task *sched)
{
    return (uint32_t)((const task *)sched - self->tasks);
}

/* NULL past the last. */
static const dag_use *use_of(const world *self, const hd_sched_task *sched, size_t index)
{
    const dag_task *given = &self->graph->tasks[index_of(self, sched)];
    return index < given[1].first_use - given->first_use
               ? &self->graph->uses[given->first_use + index]
               : NULL;
}

static bool is_worker(world *self, const char *service, uint32_t index)
{
    if (G_LIKELY(index < self->host.worker_count))
        return true;
    fault(self, "it called `%s` for worker %u, which does not exist", service, index);
    return false;
}

static bool is_memory(world *self, const char *service, uint32_t index)
{
    if (G_LIKELY(index < self->machine->memory_count))
        return true;
    fault(self, "it called `%s` for memory %u, which does not exist", service, index);
    return false;
}

static bool has_flag(world *self, uint64_t flag, const char *service)
{
    if (G_LIKELY(self->table.flags & flag))
        return true;
    if (!(self->warned & flag))
        self->plan.host->warn(self->plan.host, "`%s` does nothing without the flag %s", service,
                              flag == HD_SCHEDULER_ESTIMATES ? "HD_SCHEDULER_ESTIMATES"
                                                             : "HD_SCHEDULER_LOOKS_AHEAD");
    self->warned |= flag;
    return false;
}

static uint64_t now(const hd_sched_host *host)
{
    return world_of(host)->now;
}

static bool wake(const hd_sched_host *host, uint32_t index)
{
    world *self = world_of(host);
    if (!is_worker(self, "wake", index) || self->workers[index].is_to_ask)
        return false;
    wake_worker(self, index);
    return self->workers[index].is_to_ask;
}

static void wake_at(const hd_sched_host *host, uint32_t index, uint64_t time)
{
    world *self = world_of(host);
    if (!is_worker(self, "wake_at", index))
        return;
    worker *sleeper = &self->workers[index];
    sleeper->alarm = time < END_OF_TIME ? MAX(time, self->now) : NEVER;
    if (sleeper->alarm < sleeper->alarm_event) {
        sleeper->alarm_event = sleeper->alarm;
        schedule(self, sleeper->alarm, EVENT_ALARM, index);
    }
}

static bool program_waits(const hd_sched_host *host)
{
    const world *self = world_of(host);
    return !self->is_submitting && self->finished < self->submitted;
}

static const char *kernel_name(const hd_sched_host *host, const hd_sched_task *sched)
{
    const world *self = world_of(host);
    return self->graph->kernels->pdata[self->graph->tasks[index_of(self, sched)].kernel];
}

static bool precedes(G_GNUC_UNUSED const hd_sched_host *host, const hd_sched_task *a,
                     const hd_sched_task *b)
{
    return a < b;
}

static uint32_t blocks(const hd_sched_host *host, const hd_sched_task *sched)
{
    const world *self = world_of(host);
    return self->graph->tasks[index_of(self, sched)].blocks;
}

static bool operand(const hd_sched_host *host, const hd_sched_task *sched, size_t index,
                    hd_sched_operand *found)
{
    const world *self = world_of(host);
    const dag_use *use = use_of(self, sched, index);
    if (use)
        *found = (hd_sched_operand){(uint64_t)use->datum + 1, self->graph->data[use->datum].bytes,
                                    use->mode};
    return use;
}

static uint32_t memory_of(const hd_sched_host *host, uint32_t index)
{
    world *self = world_of(host);
    return is_worker(self, "memory_of", index) ? self->workers[index].memory : 0;
}

static uint64_t holders(const hd_sched_host *host, const hd_sched_task *sched, size_t index)
{
    const world *self = world_of(host);
    const dag_use *use = use_of(self, sched, index);
    if (!use || !self->memories)
        return use != NULL;
    const copies *known = &self->memories->copies[use->datum];
    return known->valid | known->coming;
}

static uint64_t duration(const hd_sched_host *host, const hd_sched_task *sched, uint32_t index)
{
    world *self = world_of(host);
    if (!has_flag(self, HD_SCHEDULER_ESTIMATES, "duration") || !is_worker(self, "duration", index))
        return HD_NO_ESTIMATE;
    return problem_durations(self->problem, index_of(self, sched))[self->workers[index].class];
}

static hd_sched_transfer transfer_time(const hd_sched_host *host, const hd_sched_task *sched,
                                       size_t index, uint32_t from, uint32_t to)
{
    world *self = world_of(host);
    const dag_use *use = use_of(self, sched, index);
    if (!has_flag(self, HD_SCHEDULER_ESTIMATES, "transfer") || !use ||
        !is_memory(self, "transfer", MAX(from, to)))
        return (hd_sched_transfer){0, 0};
    return machine_transfer(self->machine, &self->graph->data[use->datum], from, to);
}

static hd_sched_task *successor(const hd_sched_host *host, const hd_sched_task *sched, size_t index)
{
    world *self = world_of(host);
    const task_lists *lists = &self->problem->successors_past_joins;
    const uint32_t *first = &lists->first[index_of(self, sched)];
    if (!has_flag(self, HD_SCHEDULER_LOOKS_AHEAD, "successor") || index >= first[1] - first[0])
        return NULL;
    uint32_t later = lists->items[*first + index];
    return later < self->submitted ? &self->tasks[later].sched : NULL;
}

static void prefetch(const hd_sched_host *host, const hd_sched_task *sched, uint32_t memory,
                     uint64_t needed_at)
{
    world *self = world_of(host);
    uint32_t index = index_of(self, sched);
    if (has_flag(self, HD_SCHEDULER_LOOKS_AHEAD, "prefetch") &&
        is_memory(self, "prefetch", memory) && self->memories &&
        self->tasks[index].state < TASK_TAKEN)
        memories_prefetch(self, index, memory, needed_at);
}

hd_sched_host host_services(void)
{
    return (hd_sched_host){.size = sizeof(hd_sched_host),
                           .now = now,
                           .wake = wake,
                           .wake_at = wake_at,
                           .program_waits = program_waits,
                           .kernel_name = kernel_name,
                           .precedes = precedes,
                           .blocks = blocks,
                           .operand = operand,
                           .memory_of = memory_of,
                           .holders = holders,
                           .duration = duration,
                           .transfer = transfer_time,
                           .successor = successor,
                           .prefetch = prefetch};
}
