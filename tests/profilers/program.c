#include "program.h"

static const char *scheduler;

void check_ok(hd_status status, const char *call)
{
    if (status != HD_OK)
        fail_msg("%s: %s", call, hd_last_error()->message);
}

hd_status add(const hd_call *call)
{
    for (gint64 start = g_get_monotonic_time(); g_get_monotonic_time() < start + 2;) {
    }
    if (call->operand_count)
        ++*(uint64_t *)call->operands[0].data;
    return HD_OK;
}

static hd_status broken(const hd_call *call)
{
    add(call);
    return hd_fail("on purpose");
}

hd_status try_open(hd_runtime **runtime, const char *stats, const char *trace, const char *more)
{
    char *text = g_strdup_printf("scheduler = \"%s\";\n"
                                 "devices = ( { plugin = \"cpu\"; workers = 2; } );\n"
                                 "profilers = (\n"
                                 "  { plugin = \"stats\"; format = \"json\"; output = \"%s\"; },\n"
                                 "  { plugin = \"trace\"; output = \"%s\"; }%s );\n",
                                 scheduler, stats, trace, more);
    hd_config *config = NULL;
    assert_ok(hd_config_parse(text, "test.conf", &config));
    g_free(text);
    hd_status status = hd_open_with(config, runtime);
    hd_config_free(config);
    return status;
}

void start_with(program *self, const char *stats, const char *trace, const char *more)
{
    *self = (program){0};
    assert_ok(try_open(&self->runtime, stats, trace, more));
    assert_ok(
        hd_kernel_create(self->runtime, &(hd_kernel_desc){.name = "add", .cpu = add}, &self->add));
    assert_ok(hd_kernel_create(self->runtime, &(hd_kernel_desc){.name = "broken", .cpu = broken},
                               &self->broken));
    hd_buffer **buffers[] = {&self->a, &self->b, &self->c};
    const char *const names[] = {"a", "b", "c"};
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++) {
        hd_buffer_desc desc = {
            .size = sizeof(uint64_t), .memory = &self->values[i], .name = names[i]};
        assert_ok(hd_buffer_create(self->runtime, &desc, buffers[i]));
    }
}

void start(program *self)
{
    start_with(self, "stats.json", "trace.json", "");
}

hd_task submit(const program *self, hd_task_desc desc)
{
    hd_task task;
    desc.kernel = desc.kernel ? desc.kernel : self->add;
    assert_ok(hd_submit(self->runtime, &desc, &task));
    return task;
}

int64_t stat_of(const char *path, const char *kernel, const char *key)
{
    json_t *stats = read_json(path);
    int64_t value = integer_at(row_of(stats, "kernels", "kernel", kernel), key);
    json_decref(stats);
    return value;
}

int run_under_every_scheduler(const struct CMUnitTest *tests, size_t count)
{
    const char *const schedulers[] = {"ws", "fifo", "debug"};
    int failures = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(schedulers); i++) {
        scheduler = schedulers[i];
        failures += _cmocka_run_group_tests(scheduler, tests, count, NULL, NULL);
    }
    return failures;
}
