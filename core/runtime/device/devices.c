/* Opens the device plugins, and makes their workers and lanes. */
#include "driver.h"
#include "error.h"
#include "runtime.h"

#define FLAGS_OF_HOSTS ((uint64_t)(HD_DEVICE_LENDS_ENGINES | HD_DEVICE_FILLS_HOST))

/* A plugin's devices, and what it may ask of the host. */
typedef struct provider {
    hd_device_host host;
    hd_runtime *runtime;
    plugin *plugin;
    _Atomic(device *) devices; /* NULL until they have workers */
    uint32_t first_device, device_count;
} provider;

static void host_ring(const hd_device_host *host, uint32_t index)
{
    const provider *self = (const provider *)host;
    const device *devices = load_acquire(&self->devices);
    if (devices && index < self->device_count && devices[index].queued)
        queued_ring(devices[index].queued);
}

static uint64_t host_now(const hd_device_host *host)
{
    return stopwatch_read(&((const provider *)host)->runtime->clock);
}

static bool needs_build(const char *const *formats)
{
    while (formats && *formats && g_str_equal(*formats, HD_FORMAT_FUNCTION))
        formats++;
    return formats && *formats;
}

static const char *fault_of_queued(const hd_device_table *table, const hd_device_desc *desc)
{
    bool unified = desc->flags & HD_DEVICE_UNIFIED;
    if (!table->allocate || !table->release || !table->poll || (!table->copy && !unified))
        return "it has queues, so the plugin needs the slots allocate, release, copy and poll";
    if (desc->queue_count > MAX_LANES)
        return "it has too many queues";
    if (!desc->memory_size)
        return "it has queues, but its memory_size is zero";
    if (desc->alignment & (desc->alignment - 1))
        return "its alignment is not a power of two";
    if ((desc->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS) && !unified &&
        !(desc->flags & HD_DEVICE_ADDRESSES))
        return "it runs cpu functions, so it needs HD_DEVICE_ADDRESSES or HD_DEVICE_UNIFIED";
    return NULL;
}

static size_t workers_of(const hd_device_desc *desc)
{
    return desc->queue_count ? 1 : desc->engine_count;
}

static size_t lanes_beyond_workers(const hd_device_desc *desc)
{
    if (!desc->queue_count)
        return 0;
    return desc->engine_count + (desc->flags & HD_DEVICE_UNIFIED ? 0 : HD_QUEUE_LAUNCH);
}

static bool has_room_for(const hd_runtime *self, const hd_device_desc *desc)
{
    size_t lanes = self->worker_count + workers_of(desc) + lanes_beyond_workers(desc);
    size_t with_queues = desc->queue_count > 0;
    for (size_t i = 0; i < self->device_count; i++) {
        lanes += lanes_beyond_workers(self->devices[i].desc);
        with_queues += self->devices[i].desc->queue_count > 0;
    }
    return self->device_count < MAX_DEVICES && with_queues <= MAX_QUEUED_DEVICES &&
           desc->engine_count <= MAX_LANES && lanes <= MAX_LANES &&
           self->worker_count + workers_of(desc) <= MAX_WORKERS;
}

static hd_status check_desc(const hd_runtime *self, const plugin *source,
                            const hd_device_desc *desc, uint32_t index)
{
    const hd_device_table *table = &source->table.device;
    const char *fault = NULL;
    if (!HD_HAS(hd_device_desc, desc, spin_ns))
        fault = "its description is too short";
    else if (!source->is_newer && (desc->flags & ~(uint64_t)HD_KNOWN_DEVICE_FLAGS_ ||
                                   desc->capabilities & ~(uint64_t)HD_KNOWN_CAPABILITIES_))
        fault = "it has an unknown flag or capability";
    else if (!desc->family || !*desc->family)
        fault = "it has no family";
    else if (!desc->engines || !desc->engine_count)
        fault = "it has no engine";
    else if (!HD_HAS(hd_engine_desc, desc->engines, cluster))
        fault = "the description of its engines is too short";
    else if (needs_build(desc->formats) && !table->build)
        fault = "it lists formats of code, but the plugin has no slot build";
    else if (desc->queue_count)
        fault = fault_of_queued(table, desc);
    else if (!(desc->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS))
        fault = "it has no queue, and does not run cpu functions";
    if (fault)
        return error_set(HD_BAD_PLUGIN, "device %u cannot be used: %s", index, fault);
    if (!has_room_for(self, desc))
        return error_set(HD_BAD_CONFIG,
                         "a runtime can have at most %d devices, %d of them with queues, %d "
                         "workers and %d engines",
                         MAX_DEVICES, MAX_QUEUED_DEVICES, MAX_WORKERS, MAX_LANES);
    return HD_OK;
}

static hd_status list_devices(hd_runtime *self, plugin *source)
{
    for (uint32_t index = 0;; index++) {
        const hd_device_desc *desc = source->table.device.describe(source->state, index);
        if (!desc)
            return index ? HD_OK : error_set(HD_UNAVAILABLE, "it found no device");
        hd_status status = check_desc(self, source, desc, index);
        if (status)
            return status;
        self->devices[self->device_count++] = (device){
            .plugin = source,
            .index_in_plugin = index,
            .flags = desc->flags & ~(desc->queue_count ? FLAGS_OF_HOSTS : 0),
            .desc = desc,
            .first_worker = (uint32_t)self->worker_count,
            .worker_count = (uint32_t)workers_of(desc),
        };
        self->worker_count += workers_of(desc);
    }
}

static hd_status open_plugin(hd_runtime *self, provider *added, plugin *source)
{
    *added = (provider){.host = {sizeof added->host, self->setup->profiler_count > 0, host_ring,
                                 host_now, job_report},
                        .runtime = self,
                        .first_device = (uint32_t)self->device_count};
    if (headroom_check(0))
        return HD_NO_MEMORY;
    unsigned errors = *error_counter();
    hd_status status = source->table.device.open(&source->host, &added->host, &source->state);
    if (status)
        return runtime_plugin_failed(self, source, status, errors);

    size_t workers_before = self->worker_count;
    if (list_devices(self, source) == HD_OK) {
        added->plugin = source;
        added->device_count = (uint32_t)self->device_count - added->first_device;
        return HD_OK;
    }
    self->device_count = added->first_device;
    self->worker_count = workers_before;
    status = setup_plugin_failed(self->setup, source);
    source->table.device.close(source->state);
    return status;
}

static void agent_init(agent *self, hd_runtime *runtime, uint32_t index, size_t lane)
{
    self->runtime = runtime;
    self->index = index;
    self->lane = (uint16_t)lane;
    atomic_init(&self->notify_at, UINT64_MAX);
}

static void add_lane(hd_runtime *self, const device *owner, const char *kind,
                     const hd_engine_desc *where)
{
    hd_worker_info *added = &self->lanes[self->lane_count];
    *added = (hd_worker_info){.size = sizeof *added,
                              .device_name = owner->name,
                              .family = owner->desc->family,
                              .engine = kind ? kind : "",
                              .device = (uint32_t)(owner - self->devices),
                              .os_cpu = where ? where->os_cpu : -1,
                              .numa_node = where ? where->numa_node : -1,
                              .package = where ? where->package : -1};
    if (owner->queued && !queued_is_unified(owner->queued))
        added->memory_size = owner->queued->pool.capacity;
    self->worker_infos[self->lane_count++] = added;
}

static void name_device(hd_runtime *self, device *named)
{
    unsigned in_family = 0;
    for (const device *one = self->devices; one != named; one++)
        in_family += strcmp(one->desc->family, named->desc->family) == 0;
    named->name = words_format("%s%u", named->desc->family, in_family);
}

static bool add_workers(hd_runtime *self, uint32_t device_index)
{
    device *owner = &self->devices[device_index];
    name_device(self, owner);
    self->all_devices |= device_bit(device_index);
    if (!owner->desc->queue_count)
        self->host_devices |= device_bit(device_index);
    else if ((owner->queued = queued_create(self, owner)))
        self->queued[self->queued_count++] = owner->queued;

    for (uint32_t engine = 0; engine < owner->worker_count; engine++) {
        uint32_t index = owner->first_worker + engine;
        const hd_engine_desc *desc = owner->queued ? NULL : device_engine(owner, engine);
        worker *added = &self->workers[index];
        agent_init(&added->agent, self, index, index);
        added->device = owner;
        added->engine = engine;
        add_lane(self, owner, desc ? desc->kind : "driver", desc);
        added->info = self->lanes[index];
        park_add_worker(&self->park, added);
    }
    if (owner->queued)
        owner->queued->worker->driver = driver_create(owner->queued);
    return !words_are_lost(owner->name) &&
           (!owner->desc->queue_count || (owner->queued && owner->queued->worker->driver));
}

static void add_engine_lanes(hd_runtime *self, queued *on)
{
    on->first_lane = self->lane_count;
    for (size_t i = 0; i < on->device->desc->engine_count; i++)
        add_lane(self, on->device, device_engine(on->device, i)->kind,
                 device_engine(on->device, i));
    if (queued_is_unified(on))
        return;
    add_lane(self, on->device, "copy in", NULL);
    add_lane(self, on->device, "copy out", NULL);
}

static bool allocate_workers(hd_runtime *self)
{
    size_t lanes = self->worker_count;
    for (size_t i = 0; i < self->device_count; i++)
        lanes += lanes_beyond_workers(self->devices[i].desc);
    self->workers = allocate_apart(self->worker_count * sizeof(worker));
    self->lanes = calloc(lanes, sizeof *self->lanes);
    self->worker_infos = (const hd_worker_info **)calloc(lanes, sizeof(hd_worker_info *));
    return self->workers && self->lanes && self->worker_infos;
}

hd_status devices_open(hd_runtime *self)
{
    self->providers = calloc(self->setup->device_count, sizeof *self->providers);
    if (!self->providers)
        return error_no_memory("the devices");
    hd_status status = HD_OK;
    for (size_t i = 0; i < self->setup->device_count && !status; i++)
        status = open_plugin(self, &self->providers[i], self->setup->devices[i]);
    if (!status && !self->worker_count)
        status = setup_no_device_left(self->setup);
    if (!status && !allocate_workers(self))
        status = error_no_memory("the workers");
    if (status) {
        self->worker_count = 0;
        return status;
    }
    bool whole = true;
    for (uint32_t i = 0; i < self->device_count; i++)
        whole &= add_workers(self, i);
    for (uint32_t i = 0; i < self->queued_count; i++)
        add_engine_lanes(self, self->queued[i]);
    for (size_t i = 0; i < self->setup->device_count; i++)
        store_release(&self->providers[i].devices, &self->devices[self->providers[i].first_device]);
    agent_init(&self->outside, self, HD_NO_WORKER, self->lane_count);
    return whole ? HD_OK : error_no_memory("the devices");
}

void devices_close(hd_runtime *self)
{
    if (!self->providers) /* something failed first */
        return;
    for (uint32_t i = 0; i < self->queued_count; i++)
        pool_close(self->queued[i]);
    for (size_t i = self->setup->device_count; i-- > 0;) {
        const plugin *source = self->providers[i].plugin;
        if (source)
            source->table.device.close(source->state);
    }
    for (size_t i = 0; i < self->worker_count; i++) {
        pthread_cond_destroy(&self->workers[i].signal);
        free(self->workers[i].arena.memory);
        driver_free(self->workers[i].driver);
    }
    for (uint32_t i = 0; i < self->queued_count; i++)
        queued_free(self->queued[i]);
    for (size_t i = 0; i < self->device_count; i++)
        words_free(self->devices[i].name);
    free(self->lanes);
    free((void *)self->worker_infos);
    free(self->providers);
    free(self->workers);
}

hd_status devices_find_space(const hd_runtime *self, const char *name, queued **found)
{
    *found = NULL;
    if (!name || g_str_equal(name, "host"))
        return HD_OK;
    for (uint32_t i = 0; i < self->queued_count; i++) {
        if (g_str_equal(name, self->queued[i]->device->name)) {
            *found = self->queued[i];
            return HD_OK;
        }
    }
    prose others = {0};
    for (uint32_t i = 0; i < self->queued_count; i++)
        prose_add(&others, ", \"%s\"", self->queued[i]->device->name);
    AUTO_WORDS char *names = prose_finish(&others);
    return error_set(HD_INVALID, "there is no memory space \"%s\"; there is \"host\"%s", name,
                     names);
}

void *hd_device_native(hd_runtime *runtime, const char *device_name, const char *name)
{
    if (runtime_check(runtime))
        return NULL;
    for (size_t i = 0; device_name && name && i < runtime->device_count; i++) {
        const device *one = &runtime->devices[i];
        const hd_device_table *table = &one->plugin->table.device;
        if (!g_str_equal(one->name, device_name))
            continue;
        void *found =
            table->native ? table->native(one->plugin->state, one->index_in_plugin, name) : NULL;
        if (!found)
            error_set(HD_INVALID, "device %s has no native object \"%s\"", device_name, name);
        return found;
    }
    error_set(HD_INVALID, "there is no device \"%s\", or the object's name is NULL",
              device_name ? device_name : "");
    return NULL;
}

static COLD hd_status refuse_restriction(const hd_runtime *self, const hd_where *where)
{
    prose text = {0};
    if (where->family)
        prose_add(&text, " family \"%s\"", where->family);
    if (where->device)
        prose_add(&text, " device \"%s\"", where->device);
    if (where->has_worker)
        prose_add(&text, " worker %u", where->worker);
    for (size_t i = 0; i < self->device_count; i++) {
        const device *one = &self->devices[i];
        prose_add(&text, "%s %s (family %s, workers %u to %u)", i ? "," : "; there is", one->name,
                  one->desc->family, one->first_worker, one->first_worker + one->worker_count - 1);
    }
    AUTO_WORDS char *words = prose_finish(&text);
    return error_set(HD_INVALID, "nothing matches its restriction to%s", words);
}

hd_status devices_restrict(const hd_runtime *self, const hd_where *where, uint64_t *devices,
                           uint32_t *only_worker)
{
    *devices = 0;
    for (size_t i = 0; i < self->device_count; i++) {
        const device *one = &self->devices[i];
        if ((!where->family || strcmp(where->family, one->desc->family) == 0) &&
            (!where->device || strcmp(where->device, one->name) == 0) &&
            (!where->has_worker || where->worker - one->first_worker < one->worker_count))
            *devices |= UINT64_C(1) << i;
    }
    *only_worker = where->has_worker ? where->worker : HD_NO_WORKER;
    return *devices ? HD_OK : refuse_restriction(self, where);
}
