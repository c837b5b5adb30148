#include "host.h"

#include "device/coherence.h"
#include "device/prefetch.h"
#include "error.h"
#include "estimates.h"
#include "outlook.h"
#include "wait.h"

static hd_runtime *runtime_of(const hd_sched_host *host)
{
    return (hd_runtime *)host;
}

static uint64_t host_now(const hd_sched_host *host)
{
    (void)host;
    return clock_ns();
}

static bool host_wake(const hd_sched_host *host, uint32_t index)
{
    return index < host->worker_count && park_wake(&runtime_of(host)->workers[index]);
}

static void host_wake_at(const hd_sched_host *host, uint32_t index, uint64_t time)
{
    if (index < host->worker_count)
        park_set_alarm(&runtime_of(host)->workers[index], time);
}

static bool host_program_waits(const hd_sched_host *host)
{
    return wait_is_anyone_waiting(runtime_of(host));
}

static const char *host_kernel_name(const hd_sched_host *host, const hd_sched_task *scheduled)
{
    (void)host;
    return ((const task *)scheduled)->kernel->name;
}

static bool host_precedes(const hd_sched_host *host, const hd_sched_task *a, const hd_sched_task *b)
{
    (void)host;
    return task_precedes((const task *)a, (const task *)b);
}

static uint32_t host_blocks(const hd_sched_host *host, const hd_sched_task *scheduled)
{
    (void)host;
    const task *one = (const task *)scheduled;
    return one->traits & TRAIT_BLOCKS ? one->blocks : 1;
}

/* The real buffer, or NULL past the last operand. */
static hd_buffer *find_operand(const hd_sched_task *scheduled, size_t index, box *shape)
{
    const task *user = (const task *)scheduled;
    if (index >= task_operand_count(user))
        return NULL;
    *shape = use_box(user, &task_uses(user)[index]);
    return task_uses(user)[index].buffer->real;
}

static uint64_t stir(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return digest ^ digest >> 32;
}

static bool host_operand(const hd_sched_host *host, const hd_sched_task *scheduled, size_t index,
                         hd_sched_operand *operand)
{
    (void)host;
    box shape;
    const hd_buffer *real = find_operand(scheduled, index, &shape);
    if (!real)
        return false;
    uint64_t datum = stir(stir(stir(0, real->number), shape.offset), box_bytes(&shape));
    *operand = (hd_sched_operand){datum ? datum : 1, box_bytes(&shape),
                                  task_uses((const task *)scheduled)[index].mode};
    return true;
}

static uint32_t host_memory_of(const hd_sched_host *host, uint32_t index)
{
    const queued *on =
        index < host->worker_count ? runtime_of(host)->workers[index].device->queued : NULL;
    return on ? (uint32_t)__builtin_ctz(on->space) : 0;
}

static uint64_t host_holders(const hd_sched_host *host, const hd_sched_task *scheduled,
                             size_t operand)
{
    (void)host;
    box shape;
    hd_buffer *real = find_operand(scheduled, operand, &shape);
    return real ? coherence_holders(real, &shape) : 0;
}

static bool has_flag(const hd_sched_host *host, uint32_t flag, const char *name)
{
    hd_runtime *runtime = runtime_of(host);
    if (likely(runtime->scheduler.flags & flag))
        return true;
    if (!(atomic_fetch_or(&runtime->flags_missed, flag) & flag))
        warning("scheduler \"%s\" asks for what needs the flag %s", runtime->setup->scheduler->name,
                name);
    return false;
}

#define HAS_FLAG(host, flag) has_flag(host, flag, #flag)

static uint64_t host_duration(const hd_sched_host *host, const hd_sched_task *scheduled,
                              uint32_t index)
{
    if (!HAS_FLAG(host, HD_SCHEDULER_ESTIMATES) || index >= host->worker_count)
        return HD_NO_ESTIMATE;
    return estimate_run((const task *)scheduled, host->workers[index]->device);
}

static uint64_t copy_time(const hd_runtime *runtime, uint32_t memory, uint32_t queue, size_t bytes)
{
    const queued *on = queued_with_memory(runtime, memory);
    return on ? estimate_copy(on, queue, bytes) : 0;
}

/* A copy has its queue to itself, from when it is queued until it has ended. */
static hd_sched_transfer host_transfer(const hd_sched_host *host, const hd_sched_task *scheduled,
                                       size_t operand, uint32_t from, uint32_t to)
{
    box shape;
    if (!HAS_FLAG(host, HD_SCHEDULER_ESTIMATES) || from == to ||
        !find_operand(scheduled, operand, &shape) || box_is_empty(&shape))
        return (hd_sched_transfer){0};
    const hd_runtime *runtime = runtime_of(host);
    return (hd_sched_transfer){.occupancy =
                                   copy_time(runtime, from, HD_QUEUE_OUT, box_bytes(&shape)) +
                                   copy_time(runtime, to, HD_QUEUE_IN, box_bytes(&shape))};
}

static hd_sched_task *host_successor(const hd_sched_host *host, const hd_sched_task *scheduled,
                                     size_t index)
{
    return HAS_FLAG(host, HD_SCHEDULER_LOOKS_AHEAD)
               ? (hd_sched_task *)outlook_successor((const task *)scheduled, index)
               : NULL;
}

static void host_prefetch(const hd_sched_host *host, const hd_sched_task *scheduled,
                          uint32_t memory, uint64_t needed_at)
{
    if (HAS_FLAG(host, HD_SCHEDULER_LOOKS_AHEAD) && runtime_of(host)->prefetches)
        prefetch_ask((task *)scheduled, memory, needed_at);
}

static void choose_shortcuts(hd_runtime *self)
{
    const hd_scheduler_table *table = &self->scheduler;
    bool looks_ahead = table->flags & HD_SCHEDULER_LOOKS_AHEAD;
    if (looks_ahead || table->task_storage)
        self->outlook_size = sizeof(outlook) + round_up(table->task_storage, _Alignof(outlook));
    self->prefetches = looks_ahead && self->queued_count && !self->checker;
    self->reproducible = table->flags & HD_SCHEDULER_REPRODUCIBLE;
    if (table->submitted || self->outlook_size)
        return;
    self->late_intake = (table->flags & HD_SCHEDULER_LATE_INTAKE) && self->host_devices;
    self->runs_successors = (table->flags & HD_SCHEDULER_RUN_SUCCESSOR) && !table->finished;
    self->chains = (table->flags & HD_SCHEDULER_CHAIN) && !table->finished && !self->reproducible;
}

hd_status scheduler_open(hd_runtime *runtime)
{
    plugin *chosen = runtime->setup->scheduler;
    runtime->scheduler = chosen->table.scheduler;
    if (runtime->scheduler.task_storage > HD_MAX_TASK_STORAGE) {
        error_set(HD_BAD_PLUGIN, "its task_storage is %zu bytes; the limit is %d",
                  runtime->scheduler.task_storage, HD_MAX_TASK_STORAGE);
        return setup_plugin_failed(runtime->setup, chosen);
    }
    choose_shortcuts(runtime);
    if ((runtime->scheduler.flags & HD_SCHEDULER_ESTIMATES) && !estimates_open(runtime))
        return error_no_memory("estimates");
    runtime->sched_host = (hd_sched_host){
        .size = sizeof runtime->sched_host,
        .worker_count = runtime->worker_count,
        .workers = runtime->worker_infos,
        .seed = runtime->options.seed,
        .now = host_now,
        .wake = host_wake,
        .wake_at = host_wake_at,
        .program_waits = host_program_waits,
        .kernel_name = host_kernel_name,
        .precedes = host_precedes,
        .blocks = host_blocks,
        .operand = host_operand,
        .memory_of = host_memory_of,
        .holders = host_holders,
        .duration = host_duration,
        .transfer = host_transfer,
        .successor = host_successor,
        .prefetch = host_prefetch,
    };
    unsigned errors = *error_counter();
    hd_status status =
        runtime->scheduler.open(&chosen->host, &runtime->sched_host, &runtime->scheduler_state);
    if (status) {
        (void)runtime_plugin_failed(runtime, chosen, status, errors);
        return status;
    }
    runtime->scheduler_is_open = true;
    return HD_OK;
}

void scheduler_close(hd_runtime *runtime)
{
    if (runtime->scheduler_is_open)
        runtime->scheduler.close(runtime->scheduler_state);
}
