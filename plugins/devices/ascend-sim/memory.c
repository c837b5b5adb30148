#include "memory.h"

#include "chips.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define POISON 0xFF

/* It lies before the block, and keeps that aligned. */
typedef struct header {
    _Alignas(CHIP_ALIGNMENT) size_t size;
} header;

hd_status memory_allocate(memory *self, const hd_host *host, size_t size, void **block)
{
    uint64_t left = self->size - self->used;
    if (size > left)
        return host->fail(host, HD_NO_MEMORY,
                          "%zu bytes are needed, and the device has %" PRIu64 " of its %" PRIu64
                          " left",
                          size, left, self->size);
    void *start = NULL;
    if (size > SIZE_MAX - sizeof(header) ||
        posix_memalign(&start, CHIP_ALIGNMENT, sizeof(header) + size) != 0)
        return host->fail(host, HD_NO_MEMORY,
                          "the host has no memory to simulate %zu bytes of the device's", size);
    header *front = start;
    front->size = size;
    self->used += size;
    *block = memset(front + 1, POISON, size);
    return HD_OK;
}

void memory_release(memory *self, void *block)
{
    header *front = (header *)block - 1;
    self->used -= front->size;
    free(front);
}

void memory_copy(const hd_copy *copy)
{
    for (size_t row = 0; row < copy->rows; row++) {
        char *on_host = (char *)copy->host + row * copy->host_pitch;
        char *on_device = (char *)copy->place.handle + copy->place.offset + row * copy->pitch;
        if (copy->queue == HD_QUEUE_IN)
            memcpy(on_device, on_host, copy->width);
        else
            memcpy(on_host, on_device, copy->width);
    }
}
