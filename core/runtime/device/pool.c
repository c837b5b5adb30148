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
    self->spares = g_hash_table_new(NULL, NULL);
}

uint64_t pool_padded(const queued *owner, size_t size)
{
    const hd_device_desc *desc = owner->device->desc;
    return add_saturating(round_up_saturating(size, MAX(desc->alignment, 1)), desc->tail_padding);
}

static void release_spares(queued *owner, uint64_t most_kept)
{
    pool *self = &owner->pool;
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->spares);
    for (void *first; self->spare > most_kept && g_hash_table_iter_next(&each, NULL, &first);) {
        for (allocation *one = first, *next; one; one = next) {
            next = one->next_spare;
            self->spare -= one->size;
            owner->table->release(owner->state, owner->device->index_in_plugin, one->handle);
            free(one);
        }
        g_hash_table_iter_remove(&each);
    }
}

void pool_close(queued *owner)
{
    release_spares(owner, 0);
    g_hash_table_destroy(owner->pool.spares);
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
    allocation *spare = g_hash_table_lookup(self->spares, as_pointer(padded));
    hd_status status = spare ? HD_OK : allocate(owner, padded, taken);
    if (spare) {
        if (spare->next_spare)
            g_hash_table_insert(self->spares, as_pointer(padded), spare->next_spare);
        else
            g_hash_table_remove(self->spares, as_pointer(padded));
        self->spare -= padded;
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
    given->next_spare = g_hash_table_lookup(self->spares, as_pointer(given->size));
    g_hash_table_insert(self->spares, as_pointer(given->size), given);
}
