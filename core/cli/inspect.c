#include "inspect.h"

#include "child.h"
#include "device_desc.h"

#include <heddle-plugin/scheduler.h>
#include <unistd.h>

static const char *type_name(hd_option_type type)
{
    static const char *const names[] = {
        [HD_OPTION_BOOL] = "bool",         [HD_OPTION_INT] = "int",
        [HD_OPTION_REAL] = "real",         [HD_OPTION_TEXT] = "text",
        [HD_OPTION_CHOICE] = "choice",     [HD_OPTION_BYTES] = "bytes",
        [HD_OPTION_DURATION] = "duration",
    };
    return (size_t)type < G_N_ELEMENTS(names) ? names[type] : "text";
}

/* JSON has no infinity, so an open end is left out. */
static void add_bound(json_t *option, const char *key, double bound)
{
    bool is_whole = bound > -0x1p63 && bound < 0x1p63 && bound == (double)(json_int_t)bound;
    json_object_set_new(option, key, is_whole ? json_integer((json_int_t)bound) : json_real(bound));
}

static json_t *describe_option(const hd_option *row)
{
    json_t *option =
        json_pack("{ss ss so so}", "name", row->name, "type", type_name(row->type), "default",
                  text_to_json(row->default_value), "help", text_to_json(row->help));
    if (row->min != 0 || row->max != 0) {
        add_bound(option, "min", row->min);
        add_bound(option, "max", row->max);
    }
    if (row->type == HD_OPTION_CHOICE) {
        g_auto(GStrv) choices = g_strsplit(row->choices, "|", -1);
        json_object_set_new(option, "choices", texts_to_json(choices));
    }
    return option;
}

static json_t *describe_plugin(const hd_plugin *descriptor)
{
    json_t *options = json_array();
    for (size_t i = 0; i < descriptor->option_count; i++)
        json_array_append_new(options, describe_option(hd_plugin_option(descriptor, i)));
    return json_pack("{so so so so}", "version", text_to_json(descriptor->version), "abi",
                     json_sprintf("%u.%u", descriptor->abi_major, descriptor->abi_minor), "summary",
                     text_to_json(descriptor->summary), "options", options);
}

static json_t *place_to_json(int32_t index)
{
    return index < 0 ? json_null() : json_integer(index);
}

static json_t *describe_engines(const hd_device_desc *device)
{
    json_t *engines = json_array();
    for (size_t i = 0; i < device->engine_count; i++) {
        hd_engine_desc engine = device_engine(device, i);
        json_t *cluster = engine.cluster ? json_integer((json_int_t)engine.cluster) : json_null();
        json_array_append_new(
            engines, json_pack("{so so so so so so}", "kind", text_to_json(engine.kind), "os_cpu",
                               place_to_json(engine.os_cpu), "core", place_to_json(engine.core),
                               "package", place_to_json(engine.package), "numa_node",
                               place_to_json(engine.numa_node), "cluster", cluster));
    }
    return engines;
}

static json_t *describe_capabilities(const hd_device_desc *device)
{
    json_t *names = json_array();
    if (device->capabilities & HD_CAN_F64)
        json_array_append_new(names, json_string("f64"));
    if (device->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS)
        json_array_append_new(names, json_string("cpu functions"));
    if (device->flags & HD_DEVICE_STARTS_TOGETHER)
        json_array_append_new(names, json_string("starting together"));
    if (device->flags & HD_DEVICE_REPORTS_RUNS)
        json_array_append_new(names, json_string("timing"));
    return names;
}

static json_t *describe_memory(const hd_device_desc *device)
{
    if (!device->queue_count)
        return json_null();
    uint64_t size = MIN(device->memory_size, INT64_MAX);
    uint64_t largest = device->largest_allocation ? MIN(device->largest_allocation, size) : size;
    return json_pack("{sb sI sI sI sI}", "unified", (device->flags & HD_DEVICE_UNIFIED) != 0,
                     "size", (json_int_t)size, "largest_allocation", (json_int_t)largest,
                     "alignment", (json_int_t)MAX(device->alignment, 1), "tail_padding",
                     (json_int_t)device->tail_padding);
}

static json_t *describe_device(const hd_device_desc *device)
{
    return json_pack("{so so so sI so so so so}", "family", text_to_json(device->family),
                     "description", text_to_json(device->description), "engines",
                     describe_engines(device), "queues", (json_int_t)device->queue_count, "memory",
                     describe_memory(device), "formats", texts_to_json((char **)device->formats),
                     "operators", texts_to_json((char **)device->operators), "capabilities",
                     describe_capabilities(device));
}

static hd_status list_devices(const hd_plugin *owner, const hd_device_table *table, void *state,
                              json_t *devices)
{
    const hd_device_desc *original;
    for (uint32_t i = 0; (original = table->describe(state, i)); i++) {
        hd_device_desc device;
        copy_sized(&device, sizeof device, original);
        if (!device_is_legible(&device))
            return hd_fail("its description of device %u is incomplete", i);
        json_array_append_new(devices, describe_device(&device));
        const char *fault = device_description_fault(&device, owner);
        if (fault || (fault = device_slot_fault(&device, table)))
            return hd_fail("device %u %s", i, fault);
    }
    return json_array_size(devices) ? HD_OK : hd_fail("it has no device that can run tasks");
}

static void idle_ring(G_GNUC_UNUSED const hd_device_host *host, G_GNUC_UNUSED uint32_t device)
{
}

static uint64_t idle_clock(G_GNUC_UNUSED const hd_device_host *host)
{
    return (uint64_t)g_get_monotonic_time() * 1000;
}

static hd_status try_device(const hd_plugin *plugin, const hd_host *host)
{
    static const hd_device_host idle = {.size = sizeof idle, .ring = idle_ring, .now = idle_clock};
    hd_device_table table;
    copy_sized(&table, sizeof table, plugin->table);
    void *state = NULL;
    hd_status status = table.open(host, &idle, &state);
    if (status != HD_OK)
        return status;
    child_stage("listing its devices");
    json_t *devices = json_array();
    status = list_devices(plugin, &table, state, devices);
    child_report(json_pack("{so}", "devices", devices));
    child_stage("closing");
    table.close(state);
    return status;
}

/* A host with one worker, on which nothing ever happens */

static uint64_t idle_now(G_GNUC_UNUSED const hd_sched_host *host)
{
    return 0;
}

static bool idle_wake(G_GNUC_UNUSED const hd_sched_host *host, G_GNUC_UNUSED uint32_t worker)
{
    return false;
}

static void idle_wake_at(G_GNUC_UNUSED const hd_sched_host *host, G_GNUC_UNUSED uint32_t worker,
                         G_GNUC_UNUSED uint64_t time)
{
}

static bool idle_program_waits(G_GNUC_UNUSED const hd_sched_host *host)
{
    return false;
}

static uint32_t idle_memory_of(G_GNUC_UNUSED const hd_sched_host *host,
                               G_GNUC_UNUSED uint32_t worker)
{
    return 0;
}

/* There is no task to ask about, so those services are left out. */
static hd_status try_scheduler(const hd_scheduler_table *table, const hd_host *host)
{
    const hd_worker_info worker = plain_worker("cpu0", "cpu", "core", 0);
    const hd_sched_host idle = {.size = sizeof idle,
                                .worker_count = 1,
                                .workers = (const hd_worker_info *const[]){&worker},
                                .seed = 1,
                                .now = idle_now,
                                .wake = idle_wake,
                                .wake_at = idle_wake_at,
                                .program_waits = idle_program_waits,
                                .memory_of = idle_memory_of};
    void *state = NULL;
    hd_status status = table->open(host, &idle, &state);
    if (status != HD_OK)
        return status;
    child_stage("closing");
    table->close(state);
    return HD_OK;
}

static hd_status try_plugin(const hd_config *config, const hd_plugin *descriptor)
{
    hd_host *host = NULL;
    hd_status status = hd_host_create(config, descriptor, &host);
    if (status != HD_OK)
        return status;
    /* This stands if `open` fails and gives no cause. */
    host->fail(host, HD_FAILED, "it failed to open, and did not say why");
    if (g_str_equal(descriptor->kind, "device"))
        status = try_device(descriptor, host);
    else if (g_str_equal(descriptor->kind, "scheduler"))
        status = try_scheduler(descriptor->table, host);
    hd_host_free(host);
    return status;
}

void inspect_as_child(const hd_config *config, const char *path)
{
    const hd_plugin *descriptor = NULL;
    child_stage("loading");
    hd_status status = hd_plugin_load(path, &descriptor);
    if (status == HD_OK) {
        child_report(describe_plugin(descriptor));
        child_stage("opening");
        status = try_plugin(config, descriptor);
    }
    const char *problem = status == HD_OK ? NULL : hd_last_error()->message;
    g_autofree char *own_path = g_strconcat(path, ": ", NULL);
    if (problem && g_str_has_prefix(problem, own_path))
        problem += strlen(own_path);
    child_report(json_pack("{so}", "problem", text_to_json(problem)));
    child_finish();
}

json_t *inspect_plugin(const hd_plugin_file *file, double timeout_seconds)
{
    json_t *record = json_pack("{ss ss so sb sn sn sn sn s[] s[]}", "kind", file->kind, "name",
                               file->name, "path", text_to_json(file->path), "usable", false,
                               "problem", "version", "abi", "summary", "options", "devices");
    g_autofree char *mishap = file->hidden_by
                                  ? g_strconcat("it is hidden by ", file->hidden_by, NULL)
                                  : child_run(file->path, STDERR_FILENO, timeout_seconds, record);
    if (mishap)
        json_object_set_new(record, "problem", text_to_json(mishap));
    json_object_set_new(record, "usable",
                        json_boolean(json_is_null(json_object_get(record, "problem"))));
    return record;
}
