#include "execute.h"

#include "acquire.h"
#include "device/driver.h"
#include "device/host_side.h"
#include "device/lowering.h"
#include "device/prefetch.h"
#include "error.h"
#include "event.h"
#include "flow.h"
#include "graph.h"
#include "group.h"
#include "ranks/ranks.h"
#include "spoil.h"

static hd_operand operand_of_copy(const group *reduction, private_copy *copy)
{
    const box *shape = &reduction->shape;
    return (hd_operand){copy->data,   shape->width,  shape->rows,
                        shape->width, shape->planes, shape->width * shape->rows};
}

static bool call_reducer(seat *self, task *due, const hd_kernel *kernel, const hd_operand *operands,
                         size_t count)
{
    frame running = frame_for(self, due, operands, count);
    running.call.args_size = 0;
    running.is_reducer = true;
    return frame_call(&running, kernel->name, kernel->cpu);
}

static group *group_of_use(const task *member, size_t index)
{
    return task_detail(member, &task_uses(member)[index])->group;
}

bool reduction_lend(seat *self, task *due, size_t index, uint32_t block, hd_operand *operand)
{
    group *reduction = group_of_use(due, index);
    bool fresh;
    private_copy *copy = group_borrow_copy(reduction, block, &fresh);
    if (!copy)
        return fail_on_device(self, due, HD_NO_MEMORY,
                              "out of memory for a private copy to reduce into");
    *operand = operand_of_copy(reduction, copy);
    if (!fresh || call_reducer(self, due, reduction->reducer->init, operand, 1))
        return true;
    free(copy);
    return false;
}

void reduction_return(const task *due, size_t index, void *data, bool used)
{
    private_copy *copy = (private_copy *)((char *)data - offsetof(private_copy, data));
    /* In a fixed order each copy is fresh, and one more would be one more fold. */
    if (!used && due->kernel->runtime->options.deterministic)
        free(copy);
    else
        group_return_copy(group_of_use(due, index), copy);
}

static void call_with_copies(frame *running, hd_cpu_function function, hd_operand *operands)
{
    seat *self = running->seat;
    task *due = running->task;
    const use *uses = task_uses(due);
    size_t lent = 0;
    while (lent < running->call.operand_count &&
           (uses[lent].mode != HD_REDUCE ||
            reduction_lend(self, due, lent, running->call.block, &operands[lent])))
        lent++;
    if (lent == running->call.operand_count)
        frame_call(running, due->kernel->name, function);
    for (size_t i = 0; i < lent; i++) {
        if (uses[i].mode == HD_REDUCE)
            reduction_return(due, i, operands[i].data, true);
    }
}

static void fold_copies(seat *self, task *closer, hd_operand target)
{
    group *reduction = task_closed_group(closer);
    private_copy *rising = NULL;
    while (reduction->copies) {
        private_copy *copy = reduction->copies;
        reduction->copies = copy->next;
        copy->next = rising;
        rising = copy;
    }
    reduction->copies = rising;
    for (private_copy *copy = rising; copy; copy = copy->next) {
        hd_operand pair[] = {target, operand_of_copy(reduction, copy)};
        if (!call_reducer(self, closer, closer->kernel, pair, 2))
            return;
    }
}

/* A kernel that waits keeps its arena while others use the worker, so a run takes it away. */
static arena take_arena(worker *holder, size_t size)
{
    arena taken = holder->arena;
    holder->arena = (arena){0};
    if (size <= taken.size)
        return taken;
    free(taken.memory);
    taken.memory = size <= PTRDIFF_MAX ? allocate_aligned(APART, size) : NULL;
    taken.size = taken.memory ? size : 0;
    return taken;
}

static void return_arena(worker *holder, arena used)
{
    if (holder->arena.memory)
        free(holder->arena.memory);
    holder->arena = used;
}

static void call_in_arena(frame *running, hd_cpu_function function)
{
    seat *self = running->seat;
    task *due = running->task;
    size_t count = running->call.operand_count;
    size_t scratch_at = round_up((count + 1) * sizeof(hd_operand), APART);
    size_t scratch_size = due->traits & TRAIT_SCRATCH ? due->scratch_size : 0;
    arena space = take_arena(self->worker, add_saturating(scratch_at, scratch_size));
    hd_operand *operands = space.memory;
    if (!operands) {
        error_set(HD_NO_MEMORY, "cannot allocate %zu bytes of scratch", scratch_size);
        fail_on_device(self, due, HD_NO_MEMORY, hd_last_error()->message);
    } else if (fill_operands(self, due, operands, count)) {
        running->call.operands = operands;
        running->call.scratch = scratch_size ? (char *)space.memory + scratch_at : NULL;
        running->call.scratch_size = scratch_size;
        frame_enter(running);
        if (due->traits & TRAIT_CLOSES)
            fold_copies(self, due, operands[0]);
        else
            call_with_copies(running, function, operands);
        frame_exit(running);
    }
    return_arena(self->worker, space);
}

/* For a run that has one of the task's holds. */
static frame counted_frame(seat *self, task *due, uint32_t block)
{
    frame running = frame_for(self, due, NULL, task_operand_count(due));
    running.call.block = block;
    running.call.block_count = due->traits & TRAIT_BLOCKS ? due->blocks : 1;
    running.counted = true;
    return running;
}

static void run_block(seat *self, task *due, uint32_t block)
{
    frame running = counted_frame(self, due, block);
    if (task_is_doomed(due) && !(due->traits & TRAIT_CLOSES)) {
        task_fail(due, HD_CANCELLED, NULL, NULL);
    } else if (due->traits & TRAIT_REPLAY) {
        replay_start(&running);
    } else if (!task_has_failed(due)) { /* once a block has, the rest are not worth running */
        call_in_arena(&running, due->kernel->cpu);
    }
    frame_finish(&running);
}

static void resume(seat *self, task *due)
{
    task_pause *over = due->pause;
    atomic_fetch_and(&due->signals, ~(uint32_t)SIGNAL_RESUMES);
    frame running = counted_frame(self, due, 0);
    running.continues = true;
    running.nest = over->nest;
    if (running.nest) {
        spin_lock(&running.nest->lock);
        running.nest->agent = &self->worker->agent;
        spin_unlock(&running.nest->lock);
    }
    (void)host_side_regain(&running, HD_OK); /* a failure is the task's */
    call_in_arena(&running, pause_resume);
    failure_drop(over->cause);
    free(over);
    frame_finish(&running);
}

static void call_back(seat *self, task *due)
{
    frame running = counted_frame(self, due, 0);
    self->frame = &running;
    frame_enter(&running);
    if (due->traits & TRAIT_ACQUIRE)
        acquire_call_back(due);
    else
        exchange_start(&running);
    frame_exit(&running);
    self->frame = &((desk *)self)->frame;
    frame_finish(&running);
}

/* A claimed block holds its task, so the task cannot have been recycled. */
static bool run_offered_block(seat *self, offer *open)
{
    uint64_t ticket = load_acquire(&open->ticket);
    task *due;
    do {
        if ((uint32_t)ticket == 0)
            return false;
        due = load_acquire(&open->task);
        if (self->is_guest && load_acquire(&open->waits)) {
            self->must_leave = true;
            return true;
        }
    } while (!atomic_compare_exchange_weak(&open->ticket, &ticket, ticket - 1));
    if ((uint32_t)ticket == 1)
        atomic_fetch_sub(&self->worker->agent.runtime->open_offers, 1);
    self->worker->shared_blocks = true;
    run_block(self, due, due->blocks - (uint32_t)ticket);
    return true;
}

static offer *find_offer(const worker *helper)
{
    worker *siblings = &helper->agent.runtime->workers[helper->device->first_worker];
    for (uint32_t i = 0; i < helper->device->worker_count; i++) {
        if ((uint32_t)atomic_load(&siblings[i].offer.ticket))
            return &siblings[i].offer;
    }
    return NULL;
}

bool offers_are_open(const worker *helper)
{
    return find_offer(helper) != NULL;
}

bool offers_help(seat *self)
{
    offer *open = find_offer(self->worker);
    return open && run_offered_block(self, open);
}

/* The worker's last offer is still open if one of those blocks is waiting on this stack. */
static bool may_share(const worker *owner, const task *due)
{
    return due->sched.worker == HD_NO_WORKER && owner->device->worker_count > 1 &&
           !owner->agent.runtime->reproducible && !(uint32_t)load_acquire(&owner->offer.ticket);
}

/* The scheduler hands a task out once; sharing its blocks is the core's business. */
static void share_blocks(seat *self, task *due, uint32_t blocks)
{
    worker *owner = self->worker;
    store_release(&owner->offer.task, due);
    store_release(&owner->offer.waits, (due->traits & TRAIT_WAITS) != 0);
    atomic_fetch_add(&owner->agent.runtime->open_offers, 1);
    uint64_t number = (load_relaxed(&owner->offer.ticket) >> 32) + 1;
    atomic_store(&owner->offer.ticket, number << 32 | blocks);
    park_wake_some(&owner->agent, UINT64_C(1) << owner->info.device, blocks - 1);
    while (load_relaxed(&owner->offer.ticket) >> 32 == (uint32_t)number &&
           run_offered_block(self, &owner->offer))
        continue;
}

/* False if a queued device has taken the task. */
static bool prepare_on_host(seat *self, task *due)
{
    const driver *driving = self->worker->driver;
    if (self->worker->agent.runtime->prefetches)
        prefetch_end(due);
    bool is_for_device = driving && (!(due->traits & TRAITS_OF_THE_HOST) ||
                                     (replay_whole_on(due) == driving->on && !due->outcome.spoils));
    if (is_for_device && driver_take(self, due))
        return false;
    /* An acquire may have to wait for room, which only this driver's own jobs would free. */
    if (self->worker->driver && (due->traits & TRAIT_ACQUIRE))
        driver_drain(self);
    if (!task_is_doomed(due) || (due->traits & TRAIT_CLOSES))
        host_side_gather(self, due);
    return true;
}

static __attribute__((noinline)) void run_with_care(seat *self, task *due)
{
    uint32_t signals = task_signals(due);
    if (signals & SIGNAL_RESUMES) {
        resume(self, due);
        return;
    }
    if ((due->traits & TRAIT_GROUPED) && !(signals & SIGNAL_HAS_GROUPS) && !groups_take(due))
        return; /* it will be announced again */
    if (self->worker->agent.runtime->queued_count && !prepare_on_host(self, due))
        return;
    uint32_t blocks = due->traits & TRAIT_BLOCKS ? due->blocks : 1;
    store_relaxed(&due->holds, blocks);
    if (due->traits & TRAIT_CALLBACK) {
        call_back(self, due);
    } else if (blocks > 1 && may_share(self->worker, due)) {
        share_blocks(self, due, blocks);
    } else {
        for (uint32_t block = 0; block < blocks; block++)
            run_block(self, due, block);
    }
}

/* What finishing the task will read is often in another core's cache; it can travel while the
 * kernel runs. Tasks parked here stay put until then. */
ALWAYS_INLINE void prefetch_successors(const task *due)
{
    if (due->traits & TRAIT_NODE) {
        const node_info *info = node_of(due);
        if (info->successor_count)
            task_prefetch(&info->owner->nodes[info->successors[0]]);
        return;
    }
    const task *later = untag(load_acquire(&due->parked));
    if (!later)
        return;
    task_prefetch(later);
    task_prefetch(later->next_parked);
    const edge *edges = task_edges(later);
    for (uint32_t left = later->edges_left - 1, most = 3; left && most; left--, most--)
        __builtin_prefetch(untag(edges[left - 1]));
}

void task_run(seat *self, task *due)
{
    desk *place = (desk *)self;
    agent *own = &self->worker->agent;
    count_up(&own->started);
    if (unlikely(!is_plain_task(due->traits, due->use_count) || task_signals(due) ||
                 !runs_plainly(own->runtime))) {
        run_with_care(self, due);
        return;
    }
    prefetch_successors(due);
    frame_aim(&place->frame, due, due->use_count);
    if (likely(fill_operands(self, due, place->operands, due->use_count) &&
               desk_call(place, due->kernel) && !own->runtime->scheduler.finished))
        task_finish(own, due);
    else
        desk_end_run(place);
}
