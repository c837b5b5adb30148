#include "replica.h"

#include "checker.h"
#include "error.h"
#include "runtime.h"

void memory_lock(hd_runtime *runtime)
{
    pthread_mutex_lock(&runtime->memory_lock);
}

void memory_unlock(hd_runtime *runtime)
{
    pthread_mutex_unlock(&runtime->memory_lock);
}

void memory_await(hd_runtime *runtime)
{
    pthread_cond_wait(&runtime->memory_news, &runtime->memory_lock);
}

void memory_tell(hd_runtime *runtime)
{
    pthread_cond_broadcast(&runtime->memory_news);
}

residence *residence_of(hd_buffer *real)
{
    residence *self = load_relaxed(&real->residence);
    if (self)
        return self;
    hd_runtime *runtime = real->runtime;
    self = calloc(1, sizeof *self + runtime->queued_count * sizeof self->on[0]);
    if (!self) {
        error_no_memory("tracking a buffer's copies");
        return NULL;
    }
    self->buffer = real;
    tracker_init(&self->current, real->size, true);
    self->current.whole.colour = HOST_SPACE;
    for (uint32_t i = 0; i < runtime->queued_count; i++)
        tracker_init(&self->on[i].map, real->size, true);
    self->in_runtime.data = self;
    g_queue_push_tail_link(&runtime->residences, &self->in_runtime);
    store_release(&real->residence, self);
    checker_leave_to_devices(runtime);
    return self;
}

void residence_free(residence *self)
{
    g_queue_unlink(&self->buffer->runtime->residences, &self->in_runtime);
    store_relaxed(&self->buffer->residence, NULL);
    tracker_free(&self->current);
    free(self);
}

static bool assign(history *found, const box *piece, void *owner)
{
    (void)piece;
    found->replica = owner;
    return true;
}

static bool disown(history *found, const box *piece, void *owner)
{
    (void)piece;
    if (found->replica == owner)
        found->replica = NULL;
    return true;
}

static void unmap(replica *self)
{
    tracker *map = &self->owner->on[self->on->number].map;
    if (--self->owner->on[self->on->number].count == 0)
        tracker_free(map);
    else if (!tracker_visit(map, &self->shape, disown, self))
        tracker_visit_all(map, disown, self);
}

static GQueue *list_on_device(const replica *self)
{
    return self->memory ? &self->on->by_age : &self->on->wrapped;
}

replica *replica_add(residence *owner, queued *on, const box *shape, allocation *memory)
{
    replica *self = malloc(sizeof *self);
    if (self) {
        *self = (replica){.owner = owner,
                          .on = on,
                          .shape = *shape,
                          .place.handle = memory ? memory->handle : NULL,
                          .memory = memory,
                          .on_device.data = self,
                          .in_residence.data = self};
        owner->on[on->number].count++;
        if (tracker_visit(&owner->on[on->number].map, shape, assign, self)) {
            g_queue_push_tail_link(&owner->replicas, &self->in_residence);
            g_queue_push_tail_link(list_on_device(self), &self->on_device);
            return self;
        }
        unmap(self);
        free(self);
    }
    error_no_memory("tracking a buffer's copies");
    return NULL;
}

void replica_remove(replica *self)
{
    queued *on = self->on;
    unmap(self);
    g_queue_unlink(&self->owner->replicas, &self->in_residence);
    g_queue_unlink(list_on_device(self), &self->on_device);
    if (self->memory)
        pool_give(on, self->memory);
    else if (self == self->owner->wrapped)
        self->owner->wrapped = NULL;
    else if (self->place.handle)
        on->table->release(on->state, on->device->index_in_plugin, self->place.handle);
    free(self);
}

static bool find_first(history *found, const box *piece, void *result)
{
    (void)piece;
    *(replica **)result = found->replica;
    return !found->replica;
}

replica *replica_within(residence *owner, const queued *on, const box *shape, bool *whole)
{
    tracker *map = &owner->on[on->number].map;
    if (!map->map)
        return map->whole.replica;
    replica *found = NULL;
    *whole &= tracker_visit(map, shape, find_first, &found) || found;
    return found;
}

void replica_pin(replica *self, bool held)
{
    self->pins++;
    ++*(held ? &self->on->held_pins : &self->on->passing_pins);
}

void replica_unpin(replica *self, bool held)
{
    self->pins--;
    --*(held ? &self->on->held_pins : &self->on->passing_pins);
    memory_tell(self->on->runtime);
    if (held)
        queued_note_release(self->on);
}
