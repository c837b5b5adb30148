#include "host_side.h"

#include "coherence.h"
#include "desk.h"
#include "error.h"
#include "group.h"
#include "nest.h"

static bool touches_data(const task *due)
{
    return (due->traits & TRAIT_CLOSES) || !((due->traits & (TRAIT_REPLAY | TRAIT_ACQUIRE)) ||
                                             (due->kernel->flags & HD_KERNEL_DELEGATES));
}

static hd_status gather(const task *due, bool write_only)
{
    hd_status status = HD_OK;
    for (uint32_t i = 0; i < due->use_count && !status; i++) {
        const use *one = &task_uses(due)[i];
        box shape = use_box(due, one);
        if (one->mode != HD_REDUCE && (one->mode == HD_WRITE) == write_only)
            status = coherence_use_on_host(one->buffer, &shape, one->mode);
    }
    return status;
}

/* A write claims its bytes without bringing them, and another use may read them. */
void host_side_gather(const seat *self, task *due)
{
    uint64_t begin = worker_begin_fetch(self->worker);
    if (touches_data(due) && (gather(due, false) || gather(due, true)))
        fail_on_device(self, due, hd_last_error()->code, hd_last_error()->message);
    worker_end_fetch(self->worker, begin, due);
}

typedef struct loan {
    const hd_buffer *buffer;
    box shape;
    uint32_t mode;
} loan;

typedef struct returned {
    loan next;
    ARRAY(loan) all;
} returned;

static bool any_is_live(const ref_list *list)
{
    uint32_t i = 0;
    while (i < list->count && !ref_is_live(list->items[i]))
        i++;
    return i < list->count;
}

/* A nest colours the bytes that its children use. The rest may be another block's. */
static bool note_if_returned(history *found, const box *piece, void *context)
{
    returned *self = context;
    if (!found->colour || found->spoiled || ref_is_live(found->writer) ||
        any_is_live(&found->readers) || (found->group && any_is_live(&found->group->members)))
        return true;
    self->next.shape = *piece;
    return array_push(&self->all, self->next);
}

static bool list_returned(const task *parent, domain *nest, returned *result)
{
    bool whole = true;
    spin_lock(&nest->lock);
    domain_sweep(nest);
    for (uint32_t i = 0; whole && i < parent->use_count; i++) {
        const use *one = &task_uses(parent)[i];
        if (load_relaxed(&one->released) || one->mode == HD_REDUCE || one->mode == HD_UNTRACKED)
            continue;
        hd_buffer *view = nest_find_view(nest, one->buffer->real);
        box shape = use_box(parent, one);
        result->next = (loan){one->buffer, .mode = one->mode == HD_READ ? HD_READ : HD_READWRITE};
        whole = !view || !load_acquire(&view->real->residence) ||
                tracker_visit(&view->tracker, &shape, note_if_returned, result);
    }
    spin_unlock(&nest->lock);
    return whole;
}

hd_status host_side_regain(const frame *running, hd_status status)
{
    if (!running || !running->nest || !running->nest->runtime->queued_count ||
        !touches_data(running->task))
        return status;
    held_error callers = error_take();
    returned loans = {0};
    hd_status result = list_returned(running->task, running->nest, &loans)
                           ? HD_OK
                           : error_no_memory("what a task's children used");
    for (uint32_t i = 0; i < loans.all.count && !result; i++) {
        const loan *one = &loans.all.items[i];
        result = coherence_use_on_host(one->buffer, &one->shape, one->mode);
    }
    free(loans.all.items);
    if (result) /* the kernel might go on with stale bytes, whatever it is told */
        fail_on_device(running->seat, running->task, result, hd_last_error()->message);
    if (status || !result)
        error_restore(callers);
    else
        error_discard(callers);
    return status ? status : result;
}
