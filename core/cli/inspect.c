#include "inspect.h"

#include <heddle-plugin/device.h>
#include <heddle-plugin/scheduler.h>
#include <stdio.h>

static void report(int channel, const char *next_stage, json_t *findings)
{
    json_object_set_new(findings, INSPECT_STAGE, text_to_json(next_stage));
    json_dumpfd(findings, channel, JSON_COMPACT);
    dprintf(channel, "\n");
    json_decref(findings);
}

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

static json_t *describe_device(const hd_device_desc *device)
{
    json_t *engines = json_array();
    for (size_t i = 0; i < device->engine_count; i++) {
        const hd_engine_desc *engine =
            (const void *)((const char *)device->engines + i * device->engines->size);
        json_array_append_new(
            engines, json_pack("{so so so so so}", "kind", text_to_json(engine->kind), "os_cpu",
                               place_to_json(engine->os_cpu), "core", place_to_json(engine->core),
                               "package", place_to_json(engine->package), "numa_node",
                               place_to_json(engine->numa_node)));
    }
    return json_pack("{so so so}", "family", text_to_json(device->family), "description",
                     text_to_json(device->description), "engines", engines);
}

static bool is_complete(const hd_device_desc *device)
{
    return HD_HAS(hd_device_desc, device, engine_count) && device->family &&
           (device->engine_count == 0 ||
            (device->engines && HD_HAS(hd_engine_desc, device->engines, core)));
}

static hd_status list_devices(const hd_device_table *table, void *state, json_t *devices)
{
    bool can_work = false;
    const hd_device_desc *device;
    for (uint32_t i = 0; (device = table->describe(state, i)); i++) {
        if (!is_complete(device))
            return hd_fail("its description of device %u is incomplete", i);
        json_array_append_new(devices, describe_device(device));
        can_work |= device->engine_count > 0 &&
                    (device->queue_count || (device->flags & HD_DEVICE_RUNS_CPU_FUNCTIONS));
    }
    return can_work ? HD_OK : hd_fail("it has no device that can run tasks");
}

static void idle_ring(G_GNUC_UNUSED const hd_device_host *host, G_GNUC_UNUSED uint32_t device)
{
}

static hd_status try_device(const hd_device_table *table, const hd_host *host, int channel)
{
    static const hd_device_host idle = {.size = sizeof idle, .ring = idle_ring};
    void *state = NULL;
    hd_status status = table->open(host, &idle, &state);
    if (status != HD_OK)
        return status;
    report(channel, "listing its devices", json_object());
    json_t *devices = json_array();
    status = list_devices(table, state, devices);
    report(channel, "closing", json_pack("{so}", "devices", devices));
    table->close(state);
    return status;
}

/* A host with one worker, on which nothing ever happens */

static uint64_t idle_now(G_GNUC_UNUSED const hd_sched_host *host)
{
    return 0;
}

static void idle_wake(G_GNUC_UNUSED const hd_sched_host *host, G_GNUC_UNUSED uint32_t worker)
{
}

static void idle_wake_at(G_GNUC_UNUSED const hd_sched_host *host, G_GNUC_UNUSED uint32_t worker,
                         G_GNUC_UNUSED uint64_t time)
{
}

static bool idle_program_waits(G_GNUC_UNUSED const hd_sched_host *host)
{
    return false;
}

static const char *idle_kernel_name(G_GNUC_UNUSED const hd_sched_host *host,
                                    G_GNUC_UNUSED const hd_sched_task *task)
{
    return "";
}

static hd_status try_scheduler(const hd_scheduler_table *table, const hd_host *host, int channel)
{
    const hd_worker_info worker = {.size = sizeof worker,
                                   .device_name = "cpu0",
                                   .family = "cpu",
                                   .engine = "core",
                                   .os_cpu = -1,
                                   .numa_node = -1,
                                   .package = -1};
    const hd_sched_host idle = {.size = sizeof idle,
                                .worker_count = 1,
                                .workers = (const hd_worker_info *const[]){&worker},
                                .seed = 1,
                                .now = idle_now,
                                .wake = idle_wake,
                                .wake_at = idle_wake_at,
                                .program_waits = idle_program_waits,
                                .kernel_name = idle_kernel_name};
    void *state = NULL;
    hd_status status = table->open(host, &idle, &state);
    if (status != HD_OK)
        return status;
    report(channel, "closing", json_object());
    table->close(state);
    return HD_OK;
}

static hd_status try_plugin(const hd_config *config, const hd_plugin *descriptor, int channel)
{
    hd_host *host = NULL;
    hd_status status = hd_host_create(config, descriptor, &host);
    if (status != HD_OK)
        return status;
    /* This stands if `open` fails and gives no cause. */
    host->fail(host, HD_FAILED, "it failed to open, and did not say why");
    if (g_str_equal(descriptor->kind, "device"))
        status = try_device(descriptor->table, host, channel);
    else if (g_str_equal(descriptor->kind, "scheduler"))
        status = try_scheduler(descriptor->table, host, channel);
    hd_host_free(host);
    return status;
}

void inspect_plugin(const hd_config *config, const char *path, int channel)
{
    const hd_plugin *descriptor = NULL;
    hd_status status = hd_plugin_load(path, &descriptor);
    if (status == HD_OK) {
        report(channel, "opening", describe_plugin(descriptor));
        status = try_plugin(config, descriptor, channel);
    }
    const char *problem = status == HD_OK ? NULL : hd_last_error()->message;
    g_autofree char *own_path = g_strconcat(path, ": ", NULL);
    if (problem && g_str_has_prefix(problem, own_path))
        problem += strlen(own_path);
    report(channel, NULL, json_pack("{so}", "problem", text_to_json(problem)));
}
