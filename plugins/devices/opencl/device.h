/* One OpenCL device, with a context of its own, so that its loss takes no other with it. */
#ifndef HEDDLE_OPENCL_DEVICE_H
#define HEDDLE_OPENCL_DEVICE_H

#include "bell.h"
#include "common/cache.h"

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>

#define FORMAT_OPENCL_C "opencl-c"

/* What the plugin's devices share. */
typedef struct settings {
    opencl_api cl;
    const hd_host *host;
    const hd_device_host *services;
    cache *cache; /* or NULL */
    const char *build_options;
    size_t launch_queues;
    bool always_caches, unified;
} settings;

typedef struct device {
    const settings *settings;
    const opencl_api *cl;
    uint32_t index;
    cl_platform_id platform;
    cl_device_id id;
    cl_context context;
    struct queue *queues; /* by their numbers */
    size_t queue_count;
    bell *bell;
    /* For the plugin's own short, blocking commands, which must not wait behind a kernel. */
    cl_command_queue errands;
    cl_mem probe;

    size_t most_threads;         /* in a group */
    size_t most_shared_bytes;    /* of a group */
    uint64_t most_items;         /* in a launch */
    size_t most_parameter_bytes; /* of a kernel */
    bool allocates_lazily;
    cache *cache;     /* or NULL */
    bool thread_safe; /* as OpenCL requires, and Oclgrind is not */

    pthread_mutex_t lock;    /* guards the next three */
    GHashTable *allocations; /* the plugin's own handles */
    GPtrArray *programs;
    char *loss;
    atomic_bool lost; /* `loss` is final */
    /* Goes up with each release, after which a handle's value may come to mean other memory. */
    _Atomic uint64_t releases;

    char *identity; /* all that a compiled program depends on */
    char *description;
    hd_engine_desc *engines;
    hd_device_desc desc;
} device;

/* Call device_close even if this fails. */
hd_status device_open(device *self, const settings *shared, uint32_t index, cl_device_id id);
void device_close(device *self);

/* Fails the slot with "WHAT: the error's name (advice)". OpenCL has no one code for a dead device,
 * so this finds out whether it still works, and gives HD_DEVICE_LOST if not. */
hd_status device_fail(device *self, cl_int error, const char *what, ...) HD_PRINTF(3, 4);
/* Gives the device up, unless it already is. Fails the slot with the first cause. */
hd_status device_lose(device *self, const char *cause);

static inline bool device_is_lost(const device *self)
{
    return atomic_load(&self->lost);
}

#endif
