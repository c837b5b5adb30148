/* Every device that an OpenCL loader offers, as a queued device. */
#include "choose.h"
#include "launch.h"
#include "memory.h"
#include "queue.h"

typedef struct opencl {
    settings shared;
    device *devices;
    uint32_t device_count;
    pthread_mutex_t one_at_a_time; /* for a driver that is not thread-safe */
} opencl;

static device *device_at(void *state, uint32_t index)
{
    return &((opencl *)state)->devices[index];
}

static void opencl_close(void *state)
{
    opencl *self = state;
    for (uint32_t i = 0; i < self->device_count; i++)
        device_close(&self->devices[i]);
    cache_close(self->shared.cache);
    pthread_mutex_destroy(&self->one_at_a_time);
    g_free(self->devices);
    g_free(self);
}

static hd_status opencl_open(const hd_host *host, const hd_device_host *services, void **state)
{
    opencl *self = g_new0(opencl, 1);
    pthread_mutex_init(&self->one_at_a_time, NULL);
    const char *caching = host->option_text(host, "cache");
    uint64_t cache_size =
        strcmp(caching, "never") == 0 ? 0 : (uint64_t)host->option_int(host, "cache_size");
    self->shared = (settings){.host = host,
                              .services = services,
                              .cache = cache_size ? cache_open(host, "opencl", cache_size) : NULL,
                              .always_caches = strcmp(caching, "always") == 0,
                              .build_options = host->option_text(host, "build_options"),
                              .launch_queues = (size_t)host->option_int(host, "queues"),
                              .unified = host->option_int(host, "unified")};
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    hd_status status = api_load(&self->shared.cl, host, host->option_text(host, "library"));
    if (status == HD_OK)
        status = choose_devices(&self->shared.cl, host, chosen);
    self->devices = g_new(device, chosen->len);
    for (uint32_t i = 0; status == HD_OK && i < chosen->len; i++, self->device_count++)
        status = device_open(&self->devices[i], &self->shared, i, chosen->pdata[i]);
    if (status == HD_OK)
        *state = self;
    else
        opencl_close(self);
    return status;
}

static const hd_device_desc *opencl_describe(void *state, uint32_t index)
{
    const opencl *self = state;
    return index < self->device_count ? &self->devices[index].desc : NULL;
}

/* Every slot that calls a device's driver lies between these two. */
static device *enter(opencl *self, uint32_t index)
{
    if (!self->devices[index].thread_safe)
        pthread_mutex_lock(&self->one_at_a_time);
    return &self->devices[index];
}

static hd_status leave(opencl *self, uint32_t index, hd_status status)
{
    if (!self->devices[index].thread_safe)
        pthread_mutex_unlock(&self->one_at_a_time);
    return status;
}

static hd_status opencl_launch(void *state, const hd_launch *launch)
{
    device *owner = enter(state, launch->device);
    return leave(state, launch->device,
                 device_is_lost(owner) ? device_lose(owner, "") : launch_enqueue(owner, launch));
}

static hd_status opencl_allocate(void *state, uint32_t index, size_t size, void **handle)
{
    device *owner = enter(state, index);
    return leave(state, index,
                 device_is_lost(owner) ? device_lose(owner, "")
                                       : memory_allocate(owner, size, handle));
}

static void opencl_release(void *state, uint32_t index, void *handle)
{
    memory_release(enter(state, index), handle);
    leave(state, index, HD_OK);
}

static hd_status opencl_copy(void *state, const hd_copy *copy)
{
    device *owner = enter(state, copy->device);
    return leave(state, copy->device,
                 device_is_lost(owner) ? device_lose(owner, "") : memory_copy(owner, copy));
}

static hd_status opencl_poll(void *state, uint32_t index, uint32_t number)
{
    device *owner = enter(state, index);
    return leave(state, index,
                 device_is_lost(owner) ? device_lose(owner, "")
                                       : queue_poll(&owner->queues[number]));
}

static void opencl_watch(void *state, uint32_t index, uint32_t number, uint64_t awaited)
{
    queue_watch(&enter(state, index)->queues[number], awaited);
    leave(state, index, HD_OK);
}

static hd_status opencl_build(void *state, uint32_t index, const hd_code *code, void **built)
{
    device *owner = device_at(state, index);
    return device_is_lost(owner) ? device_lose(owner, "") : launch_build(owner, code, built);
}

static hd_status opencl_accepts(void *state, const hd_launch *launch, size_t *workspace_size)
{
    *workspace_size = 0;
    device *owner = enter(state, launch->device);
    return leave(state, launch->device,
                 device_is_lost(owner) ? device_lose(owner, "") : launch_accepts(owner, launch));
}

static void *opencl_native(void *state, uint32_t index, const char *name)
{
    const device *owner = device_at(state, index);
    return strcmp(name, "context") == 0    ? (void *)owner->context
           : strcmp(name, "device") == 0   ? (void *)owner->id
           : strcmp(name, "platform") == 0 ? (void *)owner->platform
                                           : NULL;
}

static const hd_option options[] = {
    HD_OPTION("platform", HD_OPTION_TEXT, "all",
              .help = "all, or a list of platforms' indices or parts of their names, such as "
                      "\"nvidia, amd\""),
    HD_OPTION("type", HD_OPTION_CHOICE, "any", .help = "the type of device to use",
              .choices = CHOOSE_TYPES),
    HD_OPTION("device", HD_OPTION_TEXT, "all",
              .help = "all, or a list of devices' indices or parts of their names, such as "
                      "\"0, 2\"; indices run on across platforms"),
    HD_OPTION_MEMORY_LIMIT,
    HD_OPTION("queues", HD_OPTION_INT, "1", .help = "command queues for kernels on each device",
              .min = 1, .max = 64),
    HD_OPTION("unified", HD_OPTION_BOOL, "false",
              .help = "work on host memory in place; needs fine-grained system SVM"),
    HD_OPTION("build_options", HD_OPTION_TEXT, "", .help = "more options for the OpenCL compiler"),
    HD_OPTION("cache", HD_OPTION_CHOICE, "auto",
              .help = "keep compiled kernels on disk; auto leaves that to PoCL on its devices",
              .choices = "auto|always|never"),
    CACHE_OPTION,
    HD_OPTION("library", HD_OPTION_TEXT, "auto",
              .help = "the OpenCL loader to open; auto is the program's own, or else the system's"),
};

static const hd_device_table table = {
    .size = sizeof table,
    .open = opencl_open,
    .close = opencl_close,
    .describe = opencl_describe,
    .launch = opencl_launch,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .copy = opencl_copy,
    .poll = opencl_poll,
    .watch = opencl_watch,
    .build = opencl_build,
    .accepts = opencl_accepts,
    .native = opencl_native,
};

HD_PLUGIN(.kind = "device", .name = "opencl", .version = PACKAGE_VERSION,
          .summary = "GPUs, processors and accelerators with an OpenCL driver", HD_OPTIONS(options),
          .table = &table);
