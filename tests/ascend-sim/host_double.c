#include "host_double.h"

static void ring(const hd_device_host *services, uint32_t device)
{
    (void)device;
    latch_raise(&((host_double *)services)->rings);
}

static uint64_t now(const hd_device_host *services)
{
    return atomic_fetch_add(&((host_double *)services)->clock, 1);
}

static void report(const hd_device_host *services, const hd_launch *launch, uint32_t engine,
                   uint32_t block, uint32_t part, uint64_t begin, uint64_t end)
{
    host_double *self = (host_double *)services;
    reported_run run = {(const trial *)launch, engine, block, part, begin, end};
    pthread_mutex_lock(&self->lock);
    g_array_append_val(self->runs, run);
    pthread_mutex_unlock(&self->lock);
}

void double_open(host_double *self, const chip_facts *chip, const char *options)
{
    guard_against_hang("%s with %s", chip->name, options);
    *self = (host_double){.services = {sizeof(hd_device_host), 1, ring, now, report},
                          .rings = LATCH,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .runs = g_array_new(FALSE, FALSE, sizeof(reported_run))};
    char *text = g_strdup_printf("devices = ({ plugin = \"ascend-sim\"; chip = \"%s\"; %s });",
                                 chip->name, options);
    const hd_plugin *plugin = NULL;
    hd_config *config = NULL;
    assert_ok(hd_plugin_load(BUILD_DIR "/.libs/heddle-device-ascend-sim.so", &plugin));
    assert_ok(hd_config_parse(text, "test", &config));
    assert_ok(hd_host_create(config, plugin, &self->host));
    hd_config_free(config);
    g_free(text);
    self->table = plugin->table;
    assert_ok(self->table->open(self->host, &self->services, &self->state));
}

void double_close(host_double *self)
{
    self->table->close(self->state);
    hd_host_free(self->host);
    g_array_unref(self->runs);
}

static hd_status run_part(const hd_launch *launch, uint32_t block, uint32_t part)
{
    (void)part;
    trial *self = (trial *)launch;
    latch_raise(&self->started);
    /* Blocks are started in order, so by this count the block's other parts can have been. */
    uint32_t blocks = self->together ? self->call.block_count : block + 1;
    latch_await(&self->started, blocks * self->call.part_count);
    if (self->held_until)
        latch_await(self->held_until, 1);
    return self->gives;
}

const hd_launch *trial_prepare(trial *self)
{
    self->started = (latch)LATCH;
    self->call = (hd_call){.size = sizeof(hd_call),
                           .block_count = MAX(self->blocks, 1),
                           .part_count = (uint32_t)strlen(self->parts)};
    for (size_t i = 0; self->parts[i]; i++)
        self->kinds[i] = self->parts[i] == 'c' ? "cube" : self->parts[i] == 'v' ? "vector" : NULL;
    self->launch = (hd_launch){.size = sizeof(hd_launch),
                               .kernel = "trial",
                               .call = &self->call,
                               .device = self->device,
                               .queue = HD_QUEUE_LAUNCH + self->queue,
                               .way = HD_WAY_CPU,
                               .together = self->together,
                               .engine_kinds = self->kinds,
                               .run = run_part};
    return &self->launch;
}

hd_status double_launch(host_double *self, trial *one)
{
    return self->table->launch(self->state, trial_prepare(one));
}

hd_status double_await(host_double *self, uint32_t device, uint32_t queue)
{
    for (;;) {
        hd_status outcome = self->table->poll(self->state, device, queue);
        if (outcome != HD_BUSY) {
            self->outcomes[device][queue]++;
            return outcome;
        }
        unsigned rings = latch_count(&self->rings);
        self->table->watch(self->state, device, queue, self->outcomes[device][queue]);
        latch_await(&self->rings, rings + 1);
    }
}

hd_status double_finish(host_double *self, const trial *one)
{
    return double_await(self, one->device, one->launch.queue);
}

uint64_t double_start_of(const host_double *self, const trial *one)
{
    uint64_t first = UINT64_MAX;
    for (guint i = 0; i < self->runs->len; i++) {
        const reported_run *run = &g_array_index(self->runs, reported_run, i);
        first = run->of == one ? MIN(first, run->begin) : first;
    }
    assert_true(first != UINT64_MAX);
    return first;
}
