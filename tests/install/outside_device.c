/* A device built outside the tree, from the installed plugin headers alone. */
#include <heddle-plugin/device.h>
#include <stdio.h>

static hd_status open_device(const hd_host *host, const hd_device_host *services, void **state)
{
    (void)services;
    (void)host;
    *state = NULL;
    return HD_OK;
}

static void close_device(void *state)
{
    (void)state;
}

static const hd_device_desc *describe(void *state, uint32_t index)
{
    (void)state;
    static const hd_engine_desc engine = HD_ENGINE("core");
    static const hd_device_desc device = {.size = sizeof device,
                                          .family = "outside",
                                          .description = "one engine",
                                          .flags = HD_DEVICE_RUNS_CPU_FUNCTIONS,
                                          .engines = &engine,
                                          .engine_count = 1};
    return index == 0 ? &device : NULL;
}

static hd_status launch(void *state, const hd_launch *block)
{
    (void)state;
    printf("outside ran %s\n", block->kernel);
    return block->cpu(block->call);
}

static const hd_device_table table = {.size = sizeof table,
                                      .open = open_device,
                                      .close = close_device,
                                      .describe = describe,
                                      .launch = launch};

HD_PLUGIN(.kind = "device", .name = "outside", .version = "1.0", .summary = "A test double",
          .table = &table);
