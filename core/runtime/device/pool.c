#include "pool.h"

#include "error.h"
#include "queued.h"

/* Spare memory is kept up to this, or up to as much as is in use. */
#define SPARE_BYTES ((uint64_t)64 << 20)

void pool_init(queued *owner)
{
    const hd_device_desc *desc = owner->device->desc;
    const hd_host *host = &owner->device->plugin->host;
    uint64_t limit = (uint64_t)host->option_int(host, "memory_limit");
    pool *self = &owner->pool;
    self->capacity = limit ? MIN(limit, desc->memory_size) : desc->memory_size;
    self->largest =
        desc->largest_allocation ? MIN(desc->largest_allocation, self->capacity) : self->capacity;
}

uint64_t pool_padded(const queued *owner, size_t size)
{
    const hd_device_desc *desc = owner->device->desc;
    return add_saturating(round_up_saturating(size, MAX(desc->alignment, 1)), desc->tail_padding);
}

static void unlist_spare(pool *self, allocation *spare)
{
    hashtable_remove(&self->spares_by_size, &spare->by_size);
    g_queue_unlink(&self->spares_by_age, &spare->by_age);
    self->spare -= spare->size;
}

static void release_spares(queued *owner, uint64_t most_kept)
{
    pool *self = &owner->pool;
    while (self->spare > most_kept) {
        allocation *oldest = self->spares_by_age.head->data;
        unlist_spare(self, oldest);
        owner->table->release(owner->state, owner->device->index_in_plugin, oldest->handle);
        free(oldest);
    }
}

void pool_close(queued *owner)
{
    release_spares(owner, 0);
    hashtable_clear(&owner->pool.spares_by_size);
}

static hd_status ask_device(queued *owner, allocation *made)
{
    unsigned errors = *error_counter();
    hd_status status = owner->table->allocate(owner->state, owner->device->index_in_plugin,
                                              made->size, &made->handle);
    if (!status)
        return HD_OK;
    status = queued_failed(owner, status, errors);
    return status == HD_DEVICE_LOST
               ? status
               : error_prefix("cannot allocate %zu bytes on %s", made->size, owner->device->name);
}

static hd_status allocate(queued *owner, size_t size, allocation **taken)
{
    pool *self = &owner->pool;
    allocation *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory("a device's allocation");
    made->size = size;
    made->by_age.data = made;
    release_spares(owner,
                   MIN(self->capacity - self->in_use - size, MAX(SPARE_BYTES, self->in_use)));
    hd_status status = ask_device(owner, made);
    if (status == HD_NO_MEMORY && self->spare) {
        release_spares(owner, 0);
        status = ask_device(owner, made);
    }
    if (status)
        free(made);
    else
        *taken = made;
    return status;
}

hd_status pool_take(queued *owner, size_t size, allocation **taken)
{
    pool *self = &owner->pool;
    uint64_t padded = pool_padded(owner, size);
    if (padded > self->largest || padded > self->capacity - self->in_use)
        return error_set(HD_NO_MEMORY, "%s has no room for %" G_GUINT64_FORMAT " more bytes",
                         owner->device->name, padded);
    allocation *spare = hashtable_find(&self->spares_by_size, padded);
    hd_status status = spare ? HD_OK : allocate(owner, padded, taken);
    if (spare) {
        unlist_spare(self, spare);
        *taken = spare;
    }
    self->in_use += status ? 0 : padded;
    return status;
}

void pool_give(queued *owner, allocation *given)
{
    pool *self = &owner->pool;
    self->in_use -= given->size;
    self->spare += given->size;
    hashtable_add(&self->spares_by_size, &given->by_size, given->size);
    g_queue_push_tail_link(&self->spares_by_age, &given->by_age);
}
