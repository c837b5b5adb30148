/* Real programs' records, which have what workflows lack: blocks, joins and restrictions. Machines
 * give the durations, so that the results do not depend on timing. */
#include "runner.h"

typedef struct program {
    hd_runtime *runtime;
    hd_buffer *buffer;
    char bytes[40];
} program;

static hd_status pause_briefly(G_GNUC_UNUSED const hd_call *call)
{
    g_usleep(200);
    return HD_OK;
}

static void begin(program *self, const char *devices)
{
    g_autofree char *text = g_strdup_printf(
        "devices = (%s); profilers = { plugin = \"record\"; output = \"run.record\"; };", devices);
    g_autoptr(hd_config) config = NULL;
    assert_int_equal(hd_config_parse(text, NULL, &config), HD_OK);
    assert_int_equal(hd_open_with(config, &self->runtime), HD_OK);
    assert_int_equal(hd_buffer_wrap(self->runtime, self->bytes, sizeof self->bytes, &self->buffer),
                     HD_OK);
}

static void submit(program *self, const char *name, hd_task_desc task)
{
    hd_kernel_desc kernel = {.name = name, .cpu = pause_briefly};
    assert_int_equal(hd_kernel_create(self->runtime, &kernel, &task.kernel), HD_OK);
    assert_int_equal(hd_submit(self->runtime, &task, NULL), HD_OK);
}

static void end(program *self)
{
    assert_int_equal(hd_close(self->runtime), HD_OK);
}

static void assert_log_has(const char *words)
{
    g_autofree char *log = g_strdelimit(contents_of("log"), "\t", ' ');
    if (!strstr(log, words))
        fail_msg("no \"%s\" in:\n%s", words, log);
}

#define TWO_CORES "{ plugin = \"cpu\"; workers = 2; }"
#define TWELVE_SECONDS "kernels = { name = \"*\"; duration = \"12 s\"; };"

static void a_devices_workers_share_blocks(G_GNUC_UNUSED void **state)
{
    program self = {0};
    begin(&self, TWO_CORES);
    submit(&self, "a", (hd_task_desc){.blocks = 6, HD_USES(hd_readwrite(self.buffer))});
    submit(&self, "b", (hd_task_desc){.blocks = 4, HD_USES(hd_readwrite(self.buffer))});
    end(&self);
    /* Four of the eight workers take two rounds of 2 s, and then one of 3 s. */
    write_file(
        "m.conf",
        "version = 1; workers = { name = \"w\"; devices = 2; count = 4; " TWELVE_SECONDS " };", -1);
    g_autoptr(json_t) output =
        simulate("run.record --machine m.conf --scheduler fifo --profiler log");
    assert_seconds(output, "critical_path", 7);
    assert_seconds(output, "work_bound", 3);
    assert_seconds(result_at(output, 0), "makespan", 7);
    assert_log_has("run 0 a 0 2");
    assert_log_has("block 3 a 0 2");
    g_autoptr(json_t) in_turn = simulate("run.record --machine m.conf --scheduler debug");
    assert_seconds(result_at(in_turn, 0), "makespan", 24);
}

static void an_acquire_brings_data_home_and_orders_what_follows(G_GNUC_UNUSED void **state)
{
    program self = {0};
    hd_access access;
    begin(&self, TWO_CORES);
    submit(&self, "a", (hd_task_desc){HD_USES(hd_write(self.buffer))});
    assert_int_equal(hd_acquire(self.runtime, hd_readwrite(self.buffer), NULL, &access), HD_OK);
    assert_int_equal(hd_release(self.runtime, &access), HD_OK);
    submit(&self, "b", (hd_task_desc){HD_USES(hd_read(self.buffer))});
    end(&self);
    write_file("m.conf",
               "version = 1; memories = ({ name = \"host\"; }, { name = \"m\"; });"
               "links = { between = [\"host\", \"m\"]; bandwidth = \"10 B/s\"; };"
               "workers = { name = \"w\"; memory = \"m\"; " TWELVE_SECONDS " };",
               -1);
    /* The hint comes before the acquire has written, and so counts for nothing. */
    json_decref(simulate("run.record --machine m.conf --scheduler script --profiler log "
                         "--set script.plan=ab --set script.hints=ab10"));
    assert_log_has("out m 40 12 16");
    assert_log_has("in m 40 16 20");
    assert_log_has("run 0 b 20 32");
}

static void successors_are_seen_through_joins(G_GNUC_UNUSED void **state)
{
    program self = {0};
    hd_access access;
    begin(&self, TWO_CORES);
    hd_region first = hd_range(self.buffer, 0, 10);
    submit(&self, "a", (hd_task_desc){HD_USES(hd_write(first))});
    assert_int_equal(hd_acquire(self.runtime, hd_readwrite(first), NULL, &access), HD_OK);
    assert_int_equal(hd_release(self.runtime, &access), HD_OK);
    submit(&self, "b", (hd_task_desc){HD_USES(hd_read(first))});
    submit(&self, "c",
           (hd_task_desc){HD_USES(hd_read(first), hd_read(hd_range(self.buffer, 10, 30)))});
    end(&self);
    write_file("m.conf",
               "version = 1; memories = ({ name = \"host\"; }, { name = \"m\"; });"
               "links = { between = [\"host\", \"m\"]; bandwidth = \"10 B/s\"; };"
               "workers = ({ name = \"v\"; " TWELVE_SECONDS
               " }, { name = \"w\"; memory = \"m\"; " TWELVE_SECONDS " });",
               -1);
    /* The hint is followed only if c is among a's successors. */
    json_decref(simulate("run.record --machine m.conf --scheduler script --profiler log "
                         "--set 'script.plan=a bc' --set script.hints=ac10"));
    assert_log_has("in m 30 13 16");
}

static void the_recorded_machine_keeps_restrictions(G_GNUC_UNUSED void **state)
{
    program self = {0};
    begin(&self, TWO_CORES ", { plugin = \"ascend-sim\"; clusters = 2; }");
    submit(&self, "a", (hd_task_desc){HD_ON_WORKER(1)});
    submit(&self, "b", (hd_task_desc){HD_ON_WORKER(1)});
    submit(&self, "c", (hd_task_desc){HD_ON_FAMILY("ascend-sim"), HD_USES(hd_read(self.buffer))});
    end(&self);
    g_autoptr(json_t) output = simulate("run.record --scheduler fifo --profiler log");
    assert_int_equal(json_integer_value(json_object_get(output, "workers")), 2 + 1);
    assert_int_equal(json_integer_value(json_object_get(result_at(output, 0), "bytes_moved")), 40);
    assert_true(json_number_value(json_object_get(result_at(output, 0), "makespan")) >= 400e-6);
    assert_log_has("run 1 a 0 ");
    assert_log_has("run 1 b ");
}

static void a_run_with_no_tasks_takes_no_time(G_GNUC_UNUSED void **state)
{
    program self = {0};
    begin(&self, TWO_CORES);
    end(&self);
    g_autoptr(json_t) recorded = simulate("run.record");
    g_autoptr(json_t) elsewhere = simulate("run.record --machine gpu4");
    assert_seconds(result_at(recorded, 0), "makespan", 0);
    assert_seconds(elsewhere, "lower_bound", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FRESH_FOLDER(a_devices_workers_share_blocks),
        IN_FRESH_FOLDER(an_acquire_brings_data_home_and_orders_what_follows),
        IN_FRESH_FOLDER(successors_are_seen_through_joins),
        IN_FRESH_FOLDER(the_recorded_machine_keeps_restrictions),
        IN_FRESH_FOLDER(a_run_with_no_tasks_takes_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
