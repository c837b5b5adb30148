/* The host's processors as one device, with an engine for each worker. */
#include "common/cache.h"
#include "compiler.h"
#include "placement.h"

#include <errno.h>
#include <glib.h>
#include <stdatomic.h>

typedef struct cpu_device {
    const hd_host *host;
    topology machine;
    placement plan;
    compiler *compiler;
    char *description;
    hd_device_desc desc;
    atomic_bool warned;
} cpu_device;

static void cpu_close(void *state)
{
    cpu_device *self = state;
    compiler_close(self->compiler);
    topology_clear(&self->machine);
    placement_clear(&self->plan);
    g_free(self->description);
    free(self);
}

static hd_status discover(cpu_device *self)
{
    const hd_host *host = self->host;
    const char *source = host->option_text(host, "topology");
    int error = topology_discover(&self->machine, source);
    if (!error)
        return HD_OK;
    if (error == EINVAL && strcmp(source, "auto") != 0 && strcmp(source, "hwloc") != 0)
        return host->fail(host, HD_BAD_CONFIG,
                          "topology \"%s\" is not \"auto\", \"hwloc\" or a synthetic description "
                          "such as \"package:2 numa:1 core:4 pu:2\"",
                          source);
    return host->fail(host, error == ENOMEM ? HD_NO_MEMORY : HD_UNAVAILABLE,
                      "cannot list the processors: %s", g_strerror(error));
}

static hd_status place_workers(cpu_device *self)
{
    const hd_host *host = self->host;
    pin_policy pin = (pin_policy)host->option_int(host, "pin");
    quota limit = self->machine.imaginary ? (quota){0} : quota_read("");
    bool planned = placement_plan(&self->plan, &self->machine, &limit,
                                  (size_t)host->option_int(host, "workers"), pin);
    g_free(limit.folder);
    if (!planned)
        return host->fail(host, HD_NO_MEMORY, "no memory for %zu workers", self->plan.workers);
    if (pin == PIN_ALWAYS && !self->plan.pinned)
        host->warn(host, "pin is \"always\", but there are %s", self->plan.explanation);
    return HD_OK;
}

static hd_status cpu_open(const hd_host *host, const hd_device_host *services, void **state)
{
    (void)services;
    cpu_device *self = calloc(1, sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "no memory for the device");
    self->host = host;
    hd_status status = discover(self);
    if (status == HD_OK)
        status = place_workers(self);
    if (status == HD_OK)
        status = compiler_open(host, &self->compiler);
    if (status != HD_OK) {
        cpu_close(self);
        return status;
    }
    static const char *const formats[] = {HD_FORMAT_PORTABLE, NULL};
    g_autofree char *machine = topology_describe(&self->machine);
    self->description = g_strconcat(machine, "\n", self->plan.explanation, NULL);
    self->desc = (hd_device_desc){
        .size = sizeof(hd_device_desc),
        .family = "cpu",
        .description = self->description,
        .flags = HD_DEVICE_RUNS_CPU_FUNCTIONS | HD_DEVICE_LENDS_ENGINES |
                 (self->plan.fills_host ? HD_DEVICE_FILLS_HOST : 0),
        .engines = self->plan.engines,
        .engine_count = self->plan.workers,
        .capabilities = HD_CAN_F64,
        .formats = formats,
    };
    *state = self;
    return HD_OK;
}

static const hd_device_desc *cpu_describe(void *state, uint32_t index)
{
    const cpu_device *self = state;
    return index == 0 ? &self->desc : NULL;
}

static hd_status cpu_launch(void *state, const hd_launch *launch)
{
    (void)state;
    return launch->cpu(launch->call);
}

static void cpu_enter(void *state, uint32_t device, uint32_t engine)
{
    (void)device;
    cpu_device *self = state;
    int32_t os_cpu = self->plan.engines[engine].os_cpu;
    int error = os_cpu < 0 ? 0 : topology_pin(&self->machine, os_cpu);
    /* What stops one worker usually stops them all, so say it once. */
    if (error && !atomic_exchange(&self->warned, true))
        self->host->warn(self->host,
                         "cannot pin worker %u to processor %d, so it runs unpinned: %s", engine,
                         os_cpu, g_strerror(error));
}

static hd_status cpu_build(void *state, uint32_t device, const hd_code *code, void **built)
{
    (void)device;
    cpu_device *self = state;
    return compiler_build(self->compiler, code, built);
}

static const hd_option options[] = {
    HD_OPTION("workers", HD_OPTION_INT, "0",
              .help = "how many tasks run at once; 0 follows the affinity mask and cgroup quota",
              .min = 0, .max = 4096),
    HD_OPTION("pin", HD_OPTION_CHOICE, "auto",
              .help = "keep each worker on one processor; auto does if there is one worker for "
                      "each allowed processor or core",
              .choices = "auto|always|never"),
    HD_OPTION("topology", HD_OPTION_TEXT, "auto",
              .help = "auto, hwloc (its full discovery, which loads its plugins), or an hwloc "
                      "synthetic description such as \"package:2 numa:1 core:4 pu:2\""),
    HD_OPTION("compiler", HD_OPTION_TEXT, "cc -O3",
              .help = "the C compiler and its flags, for a kernel that has portable source and no "
                      "cpu function; empty for none"),
    CACHE_OPTION,
};

static const hd_device_table table = {
    .size = sizeof table,
    .open = cpu_open,
    .close = cpu_close,
    .describe = cpu_describe,
    .launch = cpu_launch,
    .enter = cpu_enter,
    .build = cpu_build,
};

HD_PLUGIN(.kind = "device", .name = "cpu", .version = PACKAGE_VERSION,
          .summary = "The host's processors", HD_OPTIONS(options), .table = &table);
