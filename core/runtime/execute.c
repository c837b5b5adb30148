#include "execute.h"

#include "acquire.h"
#include "error.h"
#include "flow.h"
#include "group.h"
#include "runtime.h"
#include "spoil.h"

#define STACK_OPERANDS 8
#define TRAITS_OF_THE_RUN \
    (TRAIT_GROUPED | TRAIT_GATED | TRAIT_BLOCKS | TRAIT_SCRATCH | TRAIT_CALLBACK | TRAIT_CLOSES)

typedef struct frame {
    hd_call call; /* first, so that a call leads back to its frame */
    task *task;
} frame;

bool hd_cancel_requested(const hd_call *call)
{
    return call && (task_signals(((const frame *)call)->task) & SIGNAL_CANCELLED);
}

static COLD bool fail_with(const seat *self, task *failed, hd_status status, const char *detail)
{
    task_fail(failed, status, self->worker->info.device_name, detail);
    return false;
}

ALWAYS_INLINE frame frame_for(const seat *self, task *due, const hd_operand *operands, size_t count)
{
    return (frame){{.size = sizeof(hd_call),
                    .operands = operands,
                    .operand_count = count,
                    .args = due->payload,
                    .args_size = due->args_size,
                    .task = due->sched.id,
                    .block_count = 1,
                    .worker = self->worker->agent.index,
                    .device = self->worker->info.device},
                   due};
}

ALWAYS_INLINE bool call_kernel(const seat *self, const hd_kernel *kernel, const frame *running)
{
    const device *place = self->worker->device;
    hd_launch launch = {sizeof launch,  kernel->name,           kernel->cpu,
                        &running->call, place->index_in_plugin, self->worker->engine};
    unsigned errors = *self->errors;
    hd_status status = place->plugin->table.device.launch(place->plugin->state, &launch);
    if (likely(status == HD_OK))
        return true;
    if (status == HD_CANCELLED && *self->errors == errors)
        return fail_with(self, running->task, status, NULL);
    /* These codes describe a wait or an elision; as a task's outcome they would mislead. */
    bool reserved =
        status == HD_ELIDED || status == HD_STALLED || status == HD_TIMEOUT || status == HD_BUSY;
    return fail_with(self, running->task, reserved ? HD_FAILED : status,
                     error_since(errors, status));
}

ALWAYS_INLINE bool fill_operands(const seat *self, task *due, hd_operand *operands, size_t count)
{
    const use *uses = task_uses(due);
    for (size_t i = 0; i < count; i++) {
        unsigned char *data = buffer_data(uses[i].buffer);
        if (unlikely(!data))
            return fail_with(self, due, HD_NO_MEMORY, hd_last_error()->message);
        box shape = use_box(due, &uses[i]);
        operands[i] = operand_over(data, &shape);
    }
    return true;
}

static void record_run(worker *self, const task *due, uint32_t block, uint64_t begin)
{
    agent *source = &self->agent;
    uint64_t end = profile_now(source, begin);
    profile_emit(source, block ? HD_PROFILE_BLOCK : HD_PROFILE_RUN, due->kernel->index,
                 due->sched.id, begin, end);
    if (unlikely(end >= source->next_sample) && profiling(source, HD_PROFILE_QUEUE))
        profile_sample_queue(source, end);
}

static hd_operand operand_of_copy(const group *reduction, private_copy *copy)
{
    const box *shape = &reduction->shape;
    return (hd_operand){copy->data,   shape->width,  shape->rows,
                        shape->width, shape->planes, shape->width * shape->rows};
}

static private_copy *copy_behind(const hd_operand *operand)
{
    return (private_copy *)((char *)operand->data - offsetof(private_copy, data));
}

static bool call_reducer(const seat *self, task *due, const hd_kernel *kernel,
                         const hd_operand *operands, size_t count)
{
    frame running = frame_for(self, due, operands, count);
    running.call.args_size = 0;
    return call_kernel(self, kernel, &running);
}

/* Swaps a private copy in for the operand, unless that fails. */
static bool lend_copy(const seat *self, task *due, group *reduction, uint32_t block,
                      hd_operand *operand)
{
    bool fresh;
    private_copy *copy = group_borrow_copy(reduction, block, &fresh);
    if (!copy)
        return fail_with(self, due, HD_NO_MEMORY,
                         "out of memory for a private copy to reduce into");
    *operand = operand_of_copy(reduction, copy);
    if (!fresh || call_reducer(self, due, reduction->reducer->init, operand, 1))
        return true;
    free(copy);
    return false;
}

static void call_with_copies(const seat *self, const frame *running, hd_operand *operands)
{
    task *due = running->task;
    const use *uses = task_uses(due);
    size_t lent = 0;
    while (
        lent < running->call.operand_count &&
        (uses[lent].mode != HD_REDUCE || lend_copy(self, due, task_detail(due, &uses[lent])->group,
                                                   running->call.block, &operands[lent])))
        lent++;
    if (lent == running->call.operand_count)
        call_kernel(self, due->kernel, running);
    for (size_t i = 0; i < lent; i++) {
        if (uses[i].mode == HD_REDUCE)
            group_return_copy(task_detail(due, &uses[i])->group, copy_behind(&operands[i]));
    }
}

static void fold_copies(const seat *self, task *closer, hd_operand target)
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

static bool grow_arena(worker *self, size_t size)
{
    if (size > self->arena_size) {
        free(self->arena);
        self->arena = size <= PTRDIFF_MAX ? allocate_aligned(APART, size) : NULL;
        self->arena_size = self->arena ? size : 0;
    }
    return self->arena != NULL;
}

static void run_block(seat *self, task *due, uint32_t block)
{
    worker *holder = self->worker;
    size_t count = due->use_count - (due->traits & TRAIT_GATED ? 1 : 0);
    size_t scratch_at = round_up((count + 1) * sizeof(hd_operand), APART);
    size_t scratch_size = due->traits & TRAIT_SCRATCH ? due->scratch_size : 0;
    if (!grow_arena(holder, add_saturating(scratch_at, scratch_size))) {
        error_set(HD_NO_MEMORY, "cannot allocate %zu bytes of scratch", scratch_size);
        fail_with(self, due, HD_NO_MEMORY, hd_last_error()->message);
        return;
    }
    hd_operand *operands = holder->arena;
    if (!fill_operands(self, due, operands, count))
        return;

    frame running = frame_for(self, due, operands, count);
    running.call.scratch = scratch_size ? (char *)holder->arena + scratch_at : NULL;
    running.call.scratch_size = scratch_size;
    running.call.block = block;
    running.call.block_count = due->traits & TRAIT_BLOCKS ? due->blocks : 1;
    uint64_t begin = profile_begin(&holder->agent, HD_PROFILE_RUN);
    if (due->traits & TRAIT_CLOSES)
        fold_copies(self, due, operands[0]);
    else
        call_with_copies(self, &running, operands);
    if (begin)
        record_run(holder, due, block, begin);
}

/* Once a block has failed, or the task is cancelled, the rest are not worth running. */
static void run_unless_doomed(seat *self, task *due, uint32_t block)
{
    uint32_t signals = task_signals(due);
    if (signals & SIGNAL_CANCELLED)
        task_fail(due, HD_CANCELLED, NULL, NULL);
    else if (!(signals & SIGNAL_TROUBLED) || (due->traits & TRAIT_CLOSES))
        run_block(self, due, block);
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
    } while (!atomic_compare_exchange_weak(&open->ticket, &ticket, ticket - 1));
    if ((uint32_t)ticket == 1)
        atomic_fetch_sub(&self->worker->agent.runtime->open_offers, 1);
    worker_end_idle(self->worker);
    store_relaxed(&self->worker->running, due);
    run_unless_doomed(self, due, due->blocks - (uint32_t)ticket);
    store_relaxed(&self->worker->running, NULL);
    task_let_go(&self->worker->agent, due);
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

/* The scheduler hands a task out once; sharing its blocks is the core's business. */
static void share_blocks(seat *self, task *due)
{
    worker *owner = self->worker;
    uint32_t blocks = due->blocks;
    store_relaxed(&due->holds, blocks);
    store_release(&owner->offer.task, due);
    atomic_fetch_add(&owner->agent.runtime->open_offers, 1);
    uint64_t number = (load_relaxed(&owner->offer.ticket) >> 32) + 1;
    atomic_store(&owner->offer.ticket, number << 32 | blocks);
    park_wake_some(&owner->agent, UINT64_C(1) << owner->info.device, blocks - 1);
    while (run_offered_block(self, &owner->offer))
        continue;
}

static void run_with_care(seat *self, task *due)
{
    worker *holder = self->worker;
    uint32_t blocks = due->traits & TRAIT_BLOCKS ? due->blocks : 1;
    if (blocks > 1 && due->sched.worker == HD_NO_WORKER && holder->device->worker_count > 1 &&
        !holder->agent.runtime->reproducible) {
        share_blocks(self, due);
        return;
    }
    store_relaxed(&due->holds, 1);
    if ((due->traits & TRAIT_GROUPED) && holder->agent.runtime->reproducible)
        groups_take_late(due);
    if (due->traits & TRAIT_CALLBACK) {
        uint64_t begin = profile_begin(&holder->agent, HD_PROFILE_RUN);
        acquire_call_back(due);
        if (begin)
            record_run(holder, due, 0, begin);
    } else {
        for (uint32_t block = 0; block < blocks; block++)
            run_unless_doomed(self, due, block);
    }
    store_relaxed(&holder->running, NULL);
    task_let_go(&holder->agent, due);
}

/* What finishing the task will read is often in another core's cache; it can travel while the
 * kernel runs. Tasks parked here stay put until then. */
ALWAYS_INLINE void prefetch_successors(const task *due)
{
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
    worker *holder = self->worker;
    hd_runtime *runtime = holder->agent.runtime;
    count_up(&holder->agent.started);
    store_relaxed(&holder->running, due);
    if (unlikely((due->traits & TRAITS_OF_THE_RUN) || due->use_count > STACK_OPERANDS ||
                 (task_signals(due) & SIGNAL_CANCELLED))) {
        run_with_care(self, due);
        return;
    }

    prefetch_successors(due);
    hd_operand operands[STACK_OPERANDS];
    if (likely(fill_operands(self, due, operands, due->use_count))) {
        frame running = frame_for(self, due, operands, due->use_count);
        uint64_t begin = profile_begin(&holder->agent, HD_PROFILE_RUN);
        call_kernel(self, due->kernel, &running);
        if (unlikely(begin))
            record_run(holder, due, 0, begin);
    }
    store_relaxed(&holder->running, NULL);
    if (unlikely(runtime->scheduler.finished))
        runtime->scheduler.finished(runtime->scheduler_state, &due->sched, holder->agent.index);
    task_finish(&holder->agent, due);
}
