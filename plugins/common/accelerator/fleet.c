#include "fleet.h"

#include "common/selector.h"
#include "queue.h"
#include "watchers.h"

fleet *fleet_new(const hd_host *host, const hd_device_host *services, const backend *calls,
                 void *vendor, GDestroyNotify free_vendor)
{
    fleet *self = g_new(fleet, 1);
    *self = (fleet){host, services, calls, g_ptr_array_new(), vendor, free_vendor};
    return self;
}

static accelerator *device_at(void *state, uint64_t index)
{
    return ((fleet *)state)->devices->pdata[index];
}

static size_t count_queues(const accelerator *device)
{
    return HD_QUEUE_LAUNCH + device->desc.queue_count;
}

static hd_status open_queues(accelerator *device)
{
    size_t launch_queues = device->desc.queue_count;
    device->engines = g_new(hd_engine_desc, launch_queues);
    for (size_t i = 0; i < launch_queues; i++)
        device->engines[i] = (hd_engine_desc)HD_ENGINE("stream");
    device->desc.size = sizeof device->desc;
    device->desc.flags |= HD_DEVICE_REPORTS_RUNS;
    device->desc.spin_ns = (uint64_t)device->host->option_int(device->host, "spin");
    device->desc.engines = device->engines;
    device->desc.engine_count = launch_queues;
    device->watchers = watchers_new(device);
    device->queues = g_new0(queue, count_queues(device));

    void *token = NULL;
    hd_status status = device->calls->enter(device, &token);
    if (status != HD_OK)
        return status;
    uint32_t first = device->desc.flags & HD_DEVICE_UNIFIED ? HD_QUEUE_LAUNCH : 0;
    for (uint32_t i = first; status == HD_OK && i < count_queues(device); i++)
        status = queue_open(&device->queues[i], device, i);
    device->calls->leave(device, token);
    return status;
}

static hd_status open_device(fleet *self, size_t place, size_t struct_size, fleet_opener open_one)
{
    accelerator *device = g_malloc0(struct_size);
    device->calls = self->calls;
    device->host = self->host;
    device->services = self->services;
    device->fleet = self;
    device->index = self->devices->len;
    device->desc.queue_count = (size_t)self->host->option_int(self->host, "queues");
    g_ptr_array_add(self->devices, device);
    hd_status status = open_one(device, place);
    return status == HD_OK ? open_queues(device) : status;
}

hd_status fleet_open_devices(fleet *self, const char *const *names, size_t struct_size,
                             fleet_opener open_one)
{
    const hd_host *host = self->host;
    selector wanted = selector_parse(host->option_text(host, "device"));
    g_autoptr(GString) listing = g_string_new(NULL);
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t i = 0; names[i]; i++) {
        g_string_append_printf(listing, "%s%zu (%s)", i ? ", " : "", i, names[i]);
        if (selector_takes(&wanted, i, names[i]))
            g_array_append_val(places, i);
    }
    const char *unmatched = selector_unmatched(&wanted);
    hd_status status = unmatched ? host->fail(host, HD_UNAVAILABLE,
                                              "`device` names \"%s\", but the devices are %s",
                                              unmatched, listing->str)
                                 : HD_OK;
    selector_clear(&wanted);
    for (guint i = 0; status == HD_OK && i < places->len; i++)
        status = open_device(self, g_array_index(places, size_t, i), struct_size, open_one);
    return status;
}

hd_status fleet_deliver(fleet *self, hd_status status, void **state)
{
    if (status == HD_OK)
        *state = self;
    else
        fleet_close(self);
    /* A device that dies as it opens was never there. */
    return status == HD_DEVICE_LOST ? HD_UNAVAILABLE : status;
}

/* What is being freed must go even if the device cannot be entered, so these do not ask. */
#define REGARDLESS(device, action)                                      \
    do {                                                                \
        void *token = NULL;                                             \
        bool entered = (device)->calls->enter(device, &token) == HD_OK; \
        action;                                                         \
        if (entered)                                                    \
            (device)->calls->leave(device, token);                      \
    } while (0)

static void close_queues(accelerator *device)
{
    for (size_t i = 0; i < count_queues(device); i++)
        queue_close(&device->queues[i]);
}

void fleet_close(void *state)
{
    fleet *self = state;
    for (guint i = 0; i < self->devices->len; i++) {
        accelerator *device = device_at(self, i);
        watchers_free(device->watchers);
        if (device->queues)
            REGARDLESS(device, close_queues(device));
    }
    for (guint i = 0; i < self->devices->len; i++) {
        accelerator *device = device_at(self, i);
        device->calls->close(device);
        g_free(device->queues);
        g_free(device->engines);
        g_free(atomic_load(&device->loss));
        g_free(device);
    }
    g_ptr_array_unref(self->devices);
    self->free_vendor(self->vendor);
    g_free(self);
}

const hd_device_desc *fleet_describe(void *state, uint32_t index)
{
    return index < ((fleet *)state)->devices->len ? &device_at(state, index)->desc : NULL;
}

static hd_status enter_unless_lost(accelerator *device, void **token)
{
    return accelerator_is_lost(device) ? accelerator_lose(device, "%s", "")
                                       : device->calls->enter(device, token);
}

static hd_status leave_with(accelerator *device, void *token, hd_status status)
{
    device->calls->leave(device, token);
    return status != HD_OK && accelerator_is_lost(device) ? accelerator_lose(device, "%s", "")
                                                          : status;
}

/* The body of a slot. `call` may use `device`. */
#define RETURN_WITHIN(index, call)                        \
    accelerator *device = device_at(state, index);        \
    void *token = NULL;                                   \
    hd_status status = enter_unless_lost(device, &token); \
    return status == HD_OK ? leave_with(device, token, call) : status

hd_status fleet_launch(void *state, const hd_launch *launch)
{
    RETURN_WITHIN(launch->device,
                  queue_launch(&device->queues[launch->queue], (operation){.launch = launch}));
}

hd_status fleet_launch_graph(void *state, const hd_graph_launch *graph)
{
    RETURN_WITHIN(graph->device,
                  queue_launch(&device->queues[graph->queue], (operation){.graph = graph}));
}

void fleet_release_graph(void *state, uint32_t index, void *lowered)
{
    accelerator *device = device_at(state, index);
    REGARDLESS(device, device->calls->release_graph(device, lowered));
}

hd_status fleet_allocate(void *state, uint32_t index, size_t size, void **handle)
{
    RETURN_WITHIN(index, device->calls->allocate(device, size, handle));
}

hd_status fleet_import(void *state, uint32_t index, void *memory, size_t size, hd_place *place)
{
    RETURN_WITHIN(index, device->calls->import(device, memory, size, place));
}

void fleet_release(void *state, uint32_t index, void *handle)
{
    accelerator *device = device_at(state, index);
    REGARDLESS(device, device->calls->release(device, handle));
}

hd_status fleet_copy(void *state, const hd_copy *copy)
{
    RETURN_WITHIN(copy->device, queue_copy(&device->queues[copy->queue], copy));
}

hd_status fleet_copy_from_peer(void *state, const hd_copy *copy)
{
    RETURN_WITHIN(copy->device, queue_copy_from_peer(&device->queues[copy->queue], copy,
                                                     device_at(state, copy->peer)));
}

/* Any failure here would pass for the outcome of an operation that may still be running. */
hd_status fleet_poll(void *state, uint32_t index, uint32_t number)
{
    accelerator *device = device_at(state, index);
    void *token = NULL;
    if (enter_unless_lost(device, &token) != HD_OK)
        return accelerator_lose(device, "it cannot be reached any more");
    return leave_with(device, token, queue_poll(&device->queues[number]));
}

void fleet_watch(void *state, uint32_t index, uint32_t number, uint64_t awaited)
{
    accelerator *device = device_at(state, index);
    void *token = NULL;
    bool is_watched = false;
    if (enter_unless_lost(device, &token) == HD_OK) {
        is_watched = queue_watch(&device->queues[number], awaited);
        device->calls->leave(device, token);
    }
    if (!is_watched)
        device->services->ring(device->services, index);
}

hd_status fleet_build(void *state, uint32_t index, const hd_code *code, void **built)
{
    RETURN_WITHIN(index, device->calls->build(device, code, built));
}

hd_status fleet_accepts(void *state, const hd_launch *launch, size_t *workspace_size)
{
    *workspace_size = 0;
    RETURN_WITHIN(launch->device, device->calls->accepts(device, launch, workspace_size));
}

void *fleet_native(void *state, uint32_t index, const char *name)
{
    accelerator *device = device_at(state, index);
    return device->calls->native(device, name);
}
