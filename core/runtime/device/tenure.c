#include "tenure.h"

#include "coherence.h"
#include "error.h"
#include "runtime.h"

static hd_buffer *find_wrapper(const queued *on, const void *handle, size_t size)
{
    bool addresses = on->device->flags & HD_DEVICE_ADDRESSES;
    for (const GList *link = on->wrapped.head; link; link = link->next) {
        const replica *one = link->data;
        uintptr_t ours = (uintptr_t)handle;
        uintptr_t theirs = (uintptr_t)one->place.handle;
        if (ours == theirs ||
            (addresses && ours < theirs + one->shape.width && theirs < ours + size))
            return one->owner->buffer;
    }
    return NULL;
}

hd_buffer *tenure_find_wrapper(queued *on, const void *handle, size_t size)
{
    memory_lock(on->runtime);
    hd_buffer *found = find_wrapper(on, handle, size);
    memory_unlock(on->runtime);
    return found;
}

static hd_status wrap_locked(hd_buffer *real, queued *on, void *handle)
{
    const hd_buffer *other = find_wrapper(on, handle, real->size);
    if (other) {
        AUTO_WORDS char *which = buffer_describe(other, NULL);
        return error_set(HD_INVALID, "cannot wrap %p on %s: %s already wraps that memory", handle,
                         on->device->name, which);
    }
    box all = box_of_range(0, real->size);
    residence *self = residence_of(real);
    if (!self || !(self->wrapped = replica_add(self, on, &all, NULL)))
        return HD_NO_MEMORY;
    self->wrapped->place.handle = handle;
    return coherence_claim(self, &all, on->space, HD_WRITE);
}

hd_status tenure_wrap(hd_buffer *real, queued *on, void *handle)
{
    if (queued_is_unified(on))
        return error_set(HD_INVALID, "%s works on host memory, so wrap that, with no `space`",
                         on->device->name);
    memory_lock(real->runtime);
    hd_status status = wrap_locked(real, on, handle);
    memory_unlock(real->runtime);
    return status;
}

static bool is_busy(const residence *self)
{
    const GList *link = self->replicas.head;
    while (link && !((const replica *)link->data)->pins)
        link = link->next;
    return link || self->transits || self->retiring;
}

static hd_status retire(residence *self)
{
    hd_runtime *runtime = self->buffer->runtime;
    while (is_busy(self))
        memory_await(runtime);
    if (!self->replicas.length)
        return HD_OK;
    box all = box_of_range(0, self->buffer->size);
    hd_status status = HD_OK;
    self->retiring = true;
    if (self->wrapped && queued_is_lost(self->wrapped->on))
        status = queued_report_loss(self->wrapped->on);
    else if (self->wrapped || (self->buffer->kind == BUFFER_WRAPPED && !self->buffer->disposable))
        status = coherence_fetch(self, &all, self->wrapped);
    self->retiring = false;
    while (is_busy(self))
        memory_await(runtime);
    while (self->replicas.head)
        replica_remove(self->replicas.head->data);
    tracker_free(&self->current);
    self->current.whole.colour = HOST_SPACE;
    memory_tell(runtime);
    if (!status)
        return HD_OK;
    AUTO_WORDS char *which = buffer_describe(self->buffer, NULL);
    return error_set(status == HD_DEVICE_LOST ? status : HD_FAILED, "cannot write back %s: %s",
                     which, hd_last_error()->message);
}

hd_status tenure_end(hd_buffer *real)
{
    residence *self = load_acquire(&real->residence);
    if (!self)
        return HD_OK;
    memory_lock(real->runtime);
    hd_status status = retire(self);
    memory_unlock(real->runtime);
    return status;
}

void tenure_end_or_warn(hd_buffer *real)
{
    if (!load_acquire(&real->residence))
        return;
    held_error callers = error_take();
    if (tenure_end(real)) {
        warning("%s", hd_last_error()->message);
        memory_lock(real->runtime);
        if (!real->runtime->lost_write_back.error.code)
            real->runtime->lost_write_back = error_take();
        memory_unlock(real->runtime);
    }
    error_restore(callers);
}

void tenure_forget(hd_buffer *real)
{
    residence *self = load_acquire(&real->residence);
    if (!self)
        return;
    tenure_end_or_warn(real);
    memory_lock(real->runtime);
    residence_free(self);
    memory_unlock(real->runtime);
}

hd_status tenures_end(hd_runtime *runtime)
{
    while (runtime->residences.head)
        tenure_forget(((residence *)runtime->residences.head->data)->buffer);
    if (!runtime->lost_write_back.error.code)
        return HD_OK;
    error_restore(runtime->lost_write_back);
    return hd_last_error()->code;
}
