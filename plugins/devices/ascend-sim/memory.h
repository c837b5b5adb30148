/* A simulated device's memory: blocks of the host's, which the program's data reaches only by a
 * copy. */
#ifndef HEDDLE_ASCEND_SIM_MEMORY_H
#define HEDDLE_ASCEND_SIM_MEMORY_H

#include <heddle-plugin/device.h>

typedef struct memory {
    uint64_t size, used;
} memory;

/* Every byte of a new block is 0xFF: a NaN in each float format, and -1 as an integer. */
hd_status memory_allocate(memory *self, const hd_host *host, size_t size, void **block);
void memory_release(memory *self, void *block);

void memory_copy(const hd_copy *copy);

#endif
