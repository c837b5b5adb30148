/* Simulated Ascend chips. They model where blocks run and where bytes lie, not how fast. */
#include "cores.h"
#include "dispatch.h"
#include "memory.h"

#include <glib.h>
#include <unistd.h>

#define MOST_CHIPS 16

typedef struct simulation {
    const hd_host *host;
    dispatcher *queues;
    uint32_t device_count;
    uint32_t clusters;
    memory memories[MOST_DEVICES];
    hd_engine_desc engines[MOST_CORES];
    char description[256];
    hd_device_desc desc; /* of every device */
} simulation;

/* The devices live in the host's memory, so by default they share half of it. */
static uint64_t memory_size(const hd_host *host, uint32_t devices)
{
    int64_t limit = host->option_int(host, "memory_limit");
    if (limit)
        return (uint64_t)limit;
    long pages = sysconf(_SC_PHYS_PAGES);
    uint64_t physical =
        pages > 0 ? (uint64_t)pages * (uint64_t)sysconf(_SC_PAGESIZE) : UINT64_C(2) << 30;
    return physical / 2 / devices;
}

static void describe_devices(simulation *self, const chip *model)
{
    for (uint32_t core = 0; core < self->clusters * SLOTS; core++)
        self->engines[core] = (hd_engine_desc){.size = sizeof(hd_engine_desc),
                                               .kind = core_kind(core),
                                               .os_cpu = -1,
                                               .numa_node = -1,
                                               .package = -1,
                                               .core = -1,
                                               .cluster = core / SLOTS + 1};
    g_snprintf(self->description, sizeof self->description,
               "%s simulated Ascend %s: %u clusters of one cube and two vector cores\n"
               "kernels run on the host's processors, so times say nothing of the chip",
               model->devices > 1 ? "one die of a" : "a", model->title, self->clusters);
    self->desc = (hd_device_desc){
        .size = sizeof(hd_device_desc),
        .family = "ascend-sim",
        .description = self->description,
        .flags = HD_DEVICE_RUNS_CPU_FUNCTIONS | HD_DEVICE_ADDRESSES | HD_DEVICE_REPORTS_RUNS |
                 HD_DEVICE_STARTS_TOGETHER,
        .engines = self->engines,
        .engine_count = (size_t)self->clusters * SLOTS,
        .queue_count = LAUNCH_QUEUES,
        .memory_size = memory_size(self->host, self->device_count),
        .alignment = CHIP_ALIGNMENT,
        .tail_padding = model->tail_padding,
    };
    for (uint32_t i = 0; i < self->device_count; i++)
        self->memories[i].size = self->desc.memory_size;
}

static hd_status sim_open(const hd_host *host, const hd_device_host *services, void **state)
{
    const chip *model = &chips[host->option_int(host, "chip")];
    uint32_t clusters = (uint32_t)host->option_int(host, "clusters");
    if (clusters > model->clusters)
        return host->fail(host, HD_BAD_CONFIG, "clusters is %u, but an %s has at most %u", clusters,
                          model->title, model->clusters);
    simulation *self = calloc(1, sizeof *self);
    if (self) {
        self->host = host;
        self->device_count = (uint32_t)host->option_int(host, "count") * model->devices;
        self->clusters = clusters ? clusters : model->clusters;
        self->queues = dispatch_create(host, services, self->device_count, self->clusters,
                                       (uint32_t)host->option_int(host, "threads"));
    }
    if (!self || !self->queues) {
        free(self);
        return host->fail(host, HD_NO_MEMORY, "no memory for the simulation");
    }
    describe_devices(self, model);
    *state = self;
    return HD_OK;
}

static void sim_close(void *state)
{
    simulation *self = state;
    dispatch_destroy(self->queues);
    free(self);
}

static const hd_device_desc *sim_describe(void *state, uint32_t index)
{
    const simulation *self = state;
    return index < self->device_count ? &self->desc : NULL;
}

static hd_status sim_accepts(void *state, const hd_launch *launch, size_t *workspace_size)
{
    const simulation *self = state;
    *workspace_size = 0;
    return shape_of(launch, self->clusters, self->host, &(shape){0});
}

static hd_status sim_launch(void *state, const hd_launch *launch)
{
    const simulation *self = state;
    shape needs;
    hd_status status = shape_of(launch, self->clusters, self->host, &needs);
    return status == HD_OK ? dispatch_launch(self->queues, launch, &needs) : status;
}

static hd_status sim_allocate(void *state, uint32_t device, size_t size, void **handle)
{
    simulation *self = state;
    return memory_allocate(&self->memories[device], self->host, size, handle);
}

static void sim_release(void *state, uint32_t device, void *handle)
{
    simulation *self = state;
    memory_release(&self->memories[device], handle);
}

static hd_status sim_copy(void *state, const hd_copy *copy)
{
    return dispatch_copy(((simulation *)state)->queues, copy);
}

static hd_status sim_poll(void *state, uint32_t device, uint32_t queue)
{
    return dispatch_poll(((simulation *)state)->queues, device, queue);
}

static void sim_watch(void *state, uint32_t device, uint32_t queue, uint64_t operation)
{
    dispatch_watch(((simulation *)state)->queues, device, queue, operation);
}

static const hd_option options[] = {
    HD_OPTION("chip", HD_OPTION_CHOICE, "a2", .help = "the generation to simulate",
              .choices = CHIP_CHOICES),
    HD_OPTION("count", HD_OPTION_INT, "1", .help = "how many chips; an a3 is two devices", .min = 1,
              .max = MOST_CHIPS),
    HD_OPTION("clusters", HD_OPTION_INT, "0",
              .help = "on each device, for a smaller model of the chip; 0 for the largest",
              .min = 0, .max = MOST_CLUSTERS),
    HD_OPTION("threads", HD_OPTION_INT, "4",
              .help = "how many blocks run at once in all; those that start together may be more",
              .min = 1, .max = 1024),
    HD_OPTION_MEMORY_LIMIT,
};

static const hd_device_table table = {
    .size = sizeof table,
    .open = sim_open,
    .close = sim_close,
    .describe = sim_describe,
    .launch = sim_launch,
    .allocate = sim_allocate,
    .release = sim_release,
    .copy = sim_copy,
    .poll = sim_poll,
    .watch = sim_watch,
    .accepts = sim_accepts,
};

HD_PLUGIN(.kind = "device", .name = "ascend-sim", .version = PACKAGE_VERSION,
          .summary =
              "Simulated Ascend A2, A3 and A5 chips: their cores and memory, not their speed",
          HD_OPTIONS(options), .table = &table);
