/* Made-up data and times. Each device has a memory of its own, and a speed for each kernel that
 * becomes known once it has run a few. */
#include "parts.h"

#include <inttypes.h>

#define DATA 16
#define RUNS_TO_CALIBRATE 3

static const sim_task *valid_task(const hd_sched_host *host, const hd_sched_task *task)
{
    const sim_task *found = task_at((const world *)host, task);
    require(!found->is_spoiled, "it asked about task %" PRIu64 " when that was no longer valid",
            found->facts.id);
    return found;
}

static void require_flag(const hd_sched_host *host, uint64_t flag, const char *name)
{
    require(((const world *)host)->table.flags & flag, "it asks for what needs the flag %s", name);
}

#define REQUIRE_FLAG(host, flag) require_flag(host, flag, #flag)

static uint32_t blocks(const hd_sched_host *host, const hd_sched_task *task)
{
    return valid_task(host, task)->facts.id % 5 ? 1 : 3;
}

static bool operand(const hd_sched_host *host, const hd_sched_task *task, size_t index,
                    hd_sched_operand *result)
{
    uint64_t id = valid_task(host, task)->facts.id;
    if (index >= id % 4)
        return false;
    uint64_t datum = (id * 7 + index * 5) % DATA + 1;
    *result = (hd_sched_operand){datum, (datum - 1) * 4096, HD_READ + (id + index) % HD_UNTRACKED};
    return true;
}

static uint32_t memory_of(const hd_sched_host *host, uint32_t worker)
{
    require(worker < host->worker_count, "it asked about worker %u, which does not exist", worker);
    return host->workers[worker]->device;
}

static uint64_t holders(const hd_sched_host *host, const hd_sched_task *task, size_t index)
{
    hd_sched_operand used;
    if (!operand(host, task, index, &used))
        return 0;
    return UINT64_C(1) << (used.datum % ((const world *)host)->plot.devices) |
           (used.datum % 3 == 0);
}

static uint64_t duration(const hd_sched_host *host, const hd_sched_task *task, uint32_t worker)
{
    REQUIRE_FLAG(host, HD_SCHEDULER_ESTIMATES);
    world *self = (world *)host;
    uint32_t kernel = valid_task(host, task)->kernel;
    uint32_t device = memory_of(host, worker);
    pthread_mutex_lock(&self->lock);
    bool is_known = self->runs[kernel][device] >= RUNS_TO_CALIBRATE;
    pthread_mutex_unlock(&self->lock);
    return is_known ? (kernel + device) % 4 * UINT64_C(1000) : HD_NO_ESTIMATE;
}

static hd_sched_transfer transfer(const hd_sched_host *host, const hd_sched_task *task,
                                  size_t index, uint32_t from, uint32_t to)
{
    REQUIRE_FLAG(host, HD_SCHEDULER_ESTIMATES);
    hd_sched_operand used;
    if (from == to || !operand(host, task, index, &used))
        return (hd_sched_transfer){0};
    return (hd_sched_transfer){.occupancy = used.bytes / 16, .delay = 100};
}

static hd_sched_task *successor(const hd_sched_host *host, const hd_sched_task *task, size_t index)
{
    REQUIRE_FLAG(host, HD_SCHEDULER_LOOKS_AHEAD);
    world *self = (world *)host;
    pthread_mutex_lock(&self->lock);
    sim_task *found = valid_task(host, task)->first_successor;
    for (; found && index; index--)
        found = found->next_sibling;
    pthread_mutex_unlock(&self->lock);
    return found ? &found->shared : NULL;
}

static void prefetch(const hd_sched_host *host, const hd_sched_task *task, uint32_t memory,
                     uint64_t needed_at)
{
    (void)needed_at;
    REQUIRE_FLAG(host, HD_SCHEDULER_LOOKS_AHEAD);
    world *self = (world *)host;
    require(memory < self->plot.devices, "it prefetched to memory %u, which does not exist",
            memory);
    pthread_mutex_lock(&self->lock);
    task_state state = valid_task(host, task)->state;
    pthread_mutex_unlock(&self->lock);
    require(state < TAKEN, "it prefetched for task %" PRIu64 ", which \"next\" had returned",
            task->id);
}

void add_cost_services(hd_sched_host *host)
{
    host->blocks = blocks;
    host->operand = operand;
    host->memory_of = memory_of;
    host->holders = holders;
    host->duration = duration;
    host->transfer = transfer;
    host->successor = successor;
    host->prefetch = prefetch;
}
