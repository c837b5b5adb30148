/* The devices of a runtime, and the workers and profile lanes that they give it. */
#ifndef HEDDLE_RUNTIME_DEVICE_H
#define HEDDLE_RUNTIME_DEVICE_H

#include "config/setup.h"

/* A task's devices are the bits of one word, as are the memories that hold a byte. */
#define MAX_DEVICES 64
#define MAX_QUEUED_DEVICES 31
/* An event's lane has 16 bits. */
#define MAX_LANES 16384
#define MAX_WORKERS 4096

typedef struct device {
    plugin *plugin;
    uint32_t index_in_plugin;
    uint64_t flags;
    char *name;
    const hd_device_desc *desc;
    uint32_t first_worker, worker_count;
    struct queued *queued; /* NULL for a host device */
} device;

static inline const hd_engine_desc *device_engine(const device *self, size_t index)
{
    const hd_engine_desc *first = self->desc->engines;
    return (const hd_engine_desc *)((const char *)first + index * first->size);
}

static inline uint64_t device_bit(size_t index)
{
    return UINT64_C(1) << index;
}

hd_status devices_open(hd_runtime *runtime);
void devices_close(hd_runtime *runtime);
/* Narrows a task's devices and worker. */
hd_status devices_restrict(const hd_runtime *runtime, const hd_where *where, uint64_t *devices,
                           uint32_t *only_worker);
/* The queued device of this name; NULL, and HD_OK, for the host's memory. */
hd_status devices_find_space(const hd_runtime *runtime, const char *name, struct queued **found);

#endif
