#include "cache.h"

#include "../common/access.h"

#include <stdlib.h>

static size_t pages_for(size_t length)
{
    return (length + PAGE_SLOTS - 1) / PAGE_SLOTS;
}

size_t cache_slots(const size_t *lengths, size_t sequences)
{
    size_t pages = 0;
    for (size_t i = 0; i < sequences; i++)
        pages += pages_for(lengths[i]);
    return pages * PAGE_SLOTS;
}

hd_status cache_create(kv_cache *self, hd_runtime *runtime, const layout *sizes, hd_type type,
                       const size_t *lengths, size_t sequences)
{
    *self = (kv_cache){runtime, .sequences = sequences};
    self->lengths = calloc(sequences, sizeof *self->lengths);
    if (!self->lengths)
        return hd_set_error(HD_NO_MEMORY, "out of memory for the sequences");
    size_t slots = cache_slots(lengths, sequences);
    hd_status status = hd_tensor_create(
        runtime, type, HD_SHAPE(2 * sizes->layers, sizes->kv_heads, slots, sizes->head_size),
        &self->all);
    if (status != HD_OK || sequences == 1)
        return status;
    size_t longest = 0;
    for (size_t i = 0; i < sequences; i++)
        longest = lengths[i] > longest ? lengths[i] : longest;
    return hd_tensor_create(runtime, HD_I32, HD_SHAPE(sequences, pages_for(longest)), &self->pages);
}

void cache_free(kv_cache *self)
{
    hd_buffer_drop(self->all.buffer);
    hd_buffer_drop(self->pages.buffer);
    free(self->lengths);
}

hd_status cache_extend(kv_cache *self, size_t sequence, size_t *position)
{
    *position = self->lengths[sequence]++;
    if (!self->pages.buffer || *position % PAGE_SLOTS)
        return HD_OK;
    int32_t page = (int32_t)self->pages_in_use++;
    hd_tensor row = hd_tensor_select(self->pages, 0, sequence);
    return tensor_write(self->runtime, hd_tensor_slice(row, 0, *position / PAGE_SLOTS, 1), &page);
}

void cache_clear(kv_cache *self)
{
    memset(self->lengths, 0, self->sequences * sizeof *self->lengths);
    self->pages_in_use = 0;
}

hd_kv_cache cache_of_layer(const kv_cache *self, size_t index)
{
    return (hd_kv_cache){
        .keys = hd_tensor_transpose(hd_tensor_select(self->all, 0, 2 * index), 0, 1),
        .values = hd_tensor_transpose(hd_tensor_select(self->all, 0, 2 * index + 1), 0, 1),
        .pages = self->pages,
        .page_size = self->pages.buffer ? PAGE_SLOTS : 0};
}
