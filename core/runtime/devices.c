/* Opens the device plugins, and makes a worker of each engine. */
#include "error.h"
#include "runtime.h"

static const hd_engine_desc *engine_at(const hd_device_desc *desc, size_t index)
{
    return (const hd_engine_desc *)((const char *)desc->engines + index * desc->engines->size);
}

static hd_status check_desc(const hd_runtime *self, const hd_device_desc *desc, uint32_t index)
{
    const char *fault = NULL;
    if (!HD_HAS(hd_device_desc, desc, engine_count))
        fault = "its description is too short";
    else if (!desc->family || !*desc->family)
        fault = "it has no family";
    else if (!desc->engines || !desc->engine_count)
        fault = "it has no engine";
    else if (!HD_HAS(hd_engine_desc, desc->engines, core))
        fault = "the description of its engines is too short";
    else if (!(desc->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS))
        fault = "it does not run cpu functions, the only kind of kernel there is";
    if (fault)
        return error_set(HD_BAD_PLUGIN, "device %u cannot be used: %s", index, fault);
    if (self->device_count == MAX_DEVICES || desc->engine_count > MAX_WORKERS - self->worker_count)
        return error_set(HD_BAD_CONFIG, "a runtime can have %d devices and %d workers at most",
                         MAX_DEVICES, MAX_WORKERS);
    return HD_OK;
}

static hd_status list_devices(hd_runtime *self, plugin *source)
{
    for (uint32_t index = 0;; index++) {
        const hd_device_desc *desc = source->table.device.describe(source->state, index);
        if (!desc)
            return index ? HD_OK : error_set(HD_UNAVAILABLE, "it found no device");
        hd_status status = check_desc(self, desc, index);
        if (status)
            return status;
        self->devices[self->device_count++] = (device){
            .plugin = source,
            .index_in_plugin = index,
            .flags = desc->flags,
            .desc = desc,
            .first_worker = (uint32_t)self->worker_count,
            .worker_count = (uint32_t)desc->engine_count,
        };
        self->worker_count += desc->engine_count;
    }
}

static hd_status open_plugin(hd_runtime *self, plugin *source)
{
    unsigned errors = *error_counter();
    hd_status status = source->table.device.open(&source->host, NULL, &source->state);
    if (status)
        return runtime_plugin_failed(self, source, status, errors);

    size_t devices_before = self->device_count;
    size_t workers_before = self->worker_count;
    status = list_devices(self, source);
    if (!status) {
        g_ptr_array_add(self->open_device_plugins, source);
        return HD_OK;
    }
    self->device_count = devices_before;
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

static void add_workers(hd_runtime *self, uint32_t device_index)
{
    device *owner = &self->devices[device_index];
    unsigned in_family = 0;
    for (uint32_t i = 0; i < device_index; i++)
        in_family += strcmp(self->devices[i].desc->family, owner->desc->family) == 0;
    owner->name = g_strdup_printf("%s%u", owner->desc->family, in_family);
    self->all_devices |= UINT64_C(1) << device_index;

    for (uint32_t engine = 0; engine < owner->worker_count; engine++) {
        uint32_t index = owner->first_worker + engine;
        const hd_engine_desc *desc = engine_at(owner->desc, engine);
        worker *added = &self->workers[index];
        agent_init(&added->agent, self, index, index);
        added->device = owner;
        added->engine = engine;
        added->info = (hd_worker_info){
            sizeof added->info, owner->name,  owner->desc->family, desc->kind ? desc->kind : "",
            device_index,       desc->os_cpu, desc->numa_node,     desc->package};
        self->worker_infos[index] = &added->info;
        park_add_worker(&self->park, added);
    }
}

hd_status devices_open(hd_runtime *self)
{
    self->open_device_plugins = g_ptr_array_new();
    hd_status status = HD_OK;
    for (size_t i = 0; i < self->setup->device_count && !status; i++)
        status = open_plugin(self, self->setup->devices[i]);
    if (!status && !self->worker_count)
        status = setup_no_device_left(self->setup);
    if (!status && !(self->workers = allocate_apart(self->worker_count * sizeof(worker))))
        status = error_no_memory("the workers");
    if (status) {
        self->worker_count = 0;
        return status;
    }
    self->worker_infos = g_new(const hd_worker_info *, self->worker_count);
    for (uint32_t i = 0; i < self->device_count; i++)
        add_workers(self, i);
    agent_init(&self->outside, self, HD_NO_WORKER, self->worker_count);
    return HD_OK;
}

void devices_close(hd_runtime *self)
{
    for (guint i = self->open_device_plugins->len; i-- > 0;) {
        plugin *source = g_ptr_array_index(self->open_device_plugins, i);
        source->table.device.close(source->state);
    }
    g_ptr_array_free(self->open_device_plugins, TRUE);
    for (size_t i = 0; i < self->worker_count; i++) {
        pthread_cond_destroy(&self->workers[i].signal);
        free(self->workers[i].arena.memory);
    }
    for (size_t i = 0; i < self->device_count; i++)
        g_free(self->devices[i].name);
    g_free(self->worker_infos);
    free(self->workers);
}

static COLD hd_status refuse_restriction(const hd_runtime *self, const hd_where *where)
{
    g_autoptr(GString) text = g_string_new("nothing matches its restriction to");
    if (where->family)
        g_string_append_printf(text, " family \"%s\"", where->family);
    if (where->device)
        g_string_append_printf(text, " device \"%s\"", where->device);
    if (where->has_worker)
        g_string_append_printf(text, " worker %u", where->worker);
    for (size_t i = 0; i < self->device_count; i++) {
        const device *one = &self->devices[i];
        g_string_append_printf(text, "%s %s (family %s, workers %u to %u)", i ? "," : "; there is",
                               one->name, one->desc->family, one->first_worker,
                               one->first_worker + one->worker_count - 1);
    }
    return error_set(HD_INVALID, "%s", text->str);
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
