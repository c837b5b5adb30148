#include "prefetch.h"

#include "coherence.h"
#include "driver.h"
#include "graph.h"
#include "reserve.h"

/* A task that waits for more than this is far from ready, and not worth the comparisons. */
#define MOST_PENDING 16

typedef struct pending {
    const task *tasks[MOST_PENDING];
    uint32_t count;
} pending;

/* The predecessors that may yet write. False if they cannot be told. */
static bool find_pending(const task *later, pending *found)
{
    found->count = 0;
    if (later->traits & TRAIT_NODE)
        return load_relaxed(&later->parked) == NODE_IS_DUE;
    for (uint32_t i = 0; i < later->edge_count; i++) {
        const task *earlier = untag(task_edges(later)[i]);
        if (task_is_done(earlier) || (task_signals(earlier) & SIGNAL_OVER))
            continue;
        if (found->count == MOST_PENDING)
            return false;
        found->tasks[found->count++] = earlier;
    }
    return true;
}

static bool is_written(const pending *writers, const hd_buffer *buffer, const box *shape)
{
    /* A program orders untracked writes by means that no region shows. */
    if (load_relaxed(&buffer->real->is_ever_untracked))
        return false;
    for (uint32_t i = 0; i < writers->count; i++) {
        if (task_uses_any(writers->tasks[i], buffer, shape, true))
            return false;
    }
    return true;
}

/* When there is no room, the least urgent is dropped. */
static void add_wish(queued *on, wish added)
{
    uint32_t count = load_relaxed(&on->wish_count);
    wish *latest = on->wishes;
    for (wish *one = on->wishes; one < on->wishes + count; one++) {
        if (one->task == added.task && one->use == added.use) {
            *one = added;
            return;
        }
        latest = one->needed_at > latest->needed_at ? one : latest;
    }
    if (count < MOST_WISHES) {
        on->wishes[count] = added;
        atomic_store(&on->wish_count, count + 1);
    } else if (added.needed_at < latest->needed_at) {
        *latest = added;
    }
}

static void remove_wish(queued *on, wish *gone)
{
    uint32_t last = load_relaxed(&on->wish_count) - 1;
    *gone = on->wishes[last];
    store_relaxed(&on->wish_count, last);
}

static void ask_for_use(task *later, uint32_t index, const box *shape, uint32_t memory,
                        uint64_t needed_at)
{
    hd_runtime *runtime = later->kernel->runtime;
    uint32_t holders = coherence_holders(task_uses(later)[index].buffer->real, shape);
    if (!holders || (holders >> memory & 1U))
        return;
    /* Bytes for the host are brought by the driver of a device that has them. */
    queued *on = queued_with_memory(runtime, memory ? memory : (uint32_t)__builtin_ctz(holders));
    memory_lock(runtime);
    if (!(task_raise(later, SIGNAL_PREFETCHED) & SIGNAL_STARTED))
        add_wish(on, (wish){later, needed_at, index, memory == 0});
    memory_unlock(runtime);
    park_wake(on->worker);
}

void prefetch_ask(task *later, uint32_t memory, uint64_t needed_at)
{
    pending writers;
    if ((memory && !queued_with_memory(later->kernel->runtime, memory)) ||
        (later->traits & (TRAIT_REPLAY | TRAIT_ACQUIRE)) ||
        (later->kernel->flags & HD_KERNEL_DELEGATES) || !find_pending(later, &writers))
        return;
    for (uint32_t i = 0; i < task_operand_count(later); i++) {
        const use *one = &task_uses(later)[i];
        box shape = use_box(later, one);
        if ((one->mode == HD_READ || one->mode == HD_READWRITE) && !box_is_empty(&shape) &&
            is_written(&writers, one->buffer, &shape))
            ask_for_use(later, i, &shape, memory, needed_at);
    }
}

/* If this fails, so will the task's own attempt, which says why. */
static void grant(queued *on, wish taken)
{
    const use *one = &task_uses(taken.task)[taken.use];
    stake input = {.buffer = one->buffer->real, .shape = use_box(taken.task, one), .mode = HD_READ};
    reservation room = {.on = on, .stakes = &input, .count = 1, .evicts_nothing = true};
    if (taken.is_for_host)
        (void)coherence_use_on_host(input.buffer, &input.shape, HD_READ);
    else if (reservation_open(&room, false, false) == HD_OK)
        reservation_cancel(&room);
}

bool prefetch_one(queued *on)
{
    if (!load_relaxed(&on->wish_count))
        return false;
    memory_lock(on->runtime);
    wish taken = {0};
    wish *soonest = NULL;
    for (wish *one = on->wishes; one < on->wishes + load_relaxed(&on->wish_count); one++)
        soonest = !soonest || one->needed_at < soonest->needed_at ? one : soonest;
    if (soonest) {
        taken = *soonest;
        remove_wish(on, soonest);
        on->prefetching = taken.task;
        memory_unlock(on->runtime);
        worker_end_idle(on->worker);
        grant(on, taken);
        on->worker->driver->has_prefetched = true;
        memory_lock(on->runtime);
        on->prefetching = NULL;
        memory_tell(on->runtime);
    }
    memory_unlock(on->runtime);
    return taken.task != NULL;
}

void prefetch_withdraw(const task *starting)
{
    hd_runtime *runtime = starting->kernel->runtime;
    memory_lock(runtime);
    for (uint32_t i = 0; i < runtime->queued_count; i++) {
        queued *on = runtime->queued[i];
        for (uint32_t k = load_relaxed(&on->wish_count); k-- > 0;) {
            if (on->wishes[k].task == starting)
                remove_wish(on, &on->wishes[k]);
        }
        while (on->prefetching == starting)
            memory_await(runtime);
    }
    memory_unlock(runtime);
}
