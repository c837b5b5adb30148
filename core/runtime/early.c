#include "early.h"

#include "error.h"
#include "flow.h"
#include "group.h"
#include "nest.h"

#include <heddle/event.h>

/* Where the earlier task also writes, it is not listed among the readers, so a reader that passed
 * it would let the next writer pass too. */
static bool conflicts(const task *earlier, const use *held, const task *later)
{
    box shape = use_box(earlier, held);
    bool admits_readers =
        held->mode == HD_READ && !task_uses_any(earlier, held->buffer, &shape, true);
    return task_uses_any(later, held->buffer, &shape, admits_readers);
}

static bool may_pass(const task *later, edge to_earlier)
{
    if ((to_earlier & EDGE_AFTER) ||
        (later->traits & (TRAIT_CLOSES | TRAIT_DROPS | TRAIT_RELEASES_SCOPE)))
        return false;
    const task *earlier = untag(to_earlier);
    for (uint32_t i = 0; i < earlier->use_count; i++) {
        const use *held = &task_uses(earlier)[i];
        if (held->mode != HD_UNTRACKED && !load_relaxed(&held->released) &&
            conflicts(earlier, held, later))
            return false;
    }
    return true;
}

bool early_pass_or_park(task *later, edge to_earlier)
{
    task *earlier = untag(to_earlier);
    spin_lock(&earlier->outcome.lock);
    bool passes = may_pass(later, to_earlier);
    uintptr_t state = load_acquire(&earlier->parked);
    while (!passes && !(state & TASK_DONE) && !task_try_park(later, earlier, &state))
        continue;
    spin_unlock(&earlier->outcome.lock);
    return passes || (state & TASK_DONE);
}

static bool is_settled(history *found, const box *piece, void *unused)
{
    (void)piece;
    (void)unused;
    bool settled = !found->group && !found->spoiled && !ref_is_live(found->writer);
    for (uint32_t i = 0; settled && i < found->readers.count; i++)
        settled = !ref_is_live(found->readers.items[i]);
    return settled;
}

static bool children_are_done_with(domain *nest, const hd_buffer *real, const box *shape)
{
    spin_lock(&nest->lock);
    domain_sweep(nest);
    hd_buffer *view = nest_find_view(nest, real);
    bool done = !view || tracker_visit(&view->tracker, shape, is_settled, NULL);
    for (uint32_t i = 0; done && view && i < view->untracked.count; i++)
        done = !ref_is_live(view->untracked.items[i]);
    spin_unlock(&nest->lock);
    return done;
}

static hd_status check_release(const frame *running, size_t operand)
{
    if (operand >= running->call.operand_count)
        return error_set(HD_INVALID, "the task has no operand %zu", operand);
    const use *one = &task_uses(running->task)[operand];
    if (running->call.block_count > 1 || (running->task->traits & TRAIT_ACQUIRE))
        return error_set(HD_INVALID,
                         "a task with several blocks cannot release early, nor can an acquire");
    if (one->mode != HD_READ && !mode_writes(one->mode))
        return error_set(HD_INVALID, "operand %zu is not a read, write or readwrite", operand);
    if (load_relaxed(&one->released))
        return error_set(HD_INVALID, "operand %zu was released already", operand);
    box shape = use_box(running->task, one);
    if (running->nest && !children_are_done_with(running->nest, one->buffer->real, &shape))
        return error_set(HD_INVALID,
                         "operand %zu cannot be released: a child uses it still, or has spoiled it",
                         operand);
    return HD_OK;
}

hd_status hd_release_early(const hd_call *call, size_t operand)
{
    frame *running;
    hd_status status = frame_of_call(call, "hd_release_early", &running);
    if (status || (status = check_release(running, operand)))
        return status;
    task *self = running->task;
    bool checked = hd_call_runtime(call)->checker;
    if (checked)
        frame_exit(running);
    task_raise(self, SIGNAL_RELEASED_EARLY);
    frame_count(running);

    uintptr_t parked = 0;
    spin_lock(&self->outcome.lock);
    store_relaxed(&task_uses(self)[operand].released, true);
    if (!(self->traits & TRAIT_NODE)) {
        atomic_fetch_or(&self->parked, TASK_RELEASING);
        parked = atomic_fetch_and(&self->parked, TAG_BITS);
    }
    spin_unlock(&self->outcome.lock);

    agent *own = &running->seat->worker->agent;
    for (task *later = untag(parked), *next; later; later = next) {
        next = later->next_parked;
        task_link(own, later);
    }
    agent_share_surplus(own, NULL);
    if (checked)
        frame_enter(running);
    return HD_OK;
}
