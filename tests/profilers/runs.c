/* `stats` and `trace` at once, on a real runtime with known graphs. */
#include "program.h"

#include <unistd.h>

static void submit_chain(const program *self, int length)
{
    for (int i = 0; i < length; i++)
        SUBMIT(self, HD_USES(hd_readwrite(self->a)));
}

static void a_known_graph_has_exactly_its_arrows(void **state)
{
    (void)state;
    program self;
    start(&self);
    /* Holds every task back, since a reader that has long finished may lose its arrow. */
    hd_access held;
    assert_ok(hd_acquire(self.runtime, hd_readwrite(self.a), NULL, &held));
    hd_task first = SUBMIT(&self, HD_USES(hd_readwrite(self.a)));
    SUBMIT(&self, HD_USES(hd_readwrite(self.b), hd_read(self.a)));
    SUBMIT(&self, HD_USES(hd_readwrite(self.c), hd_read(self.a)));
    hd_task join = SUBMIT(&self, HD_USES(hd_readwrite(self.b), hd_read(self.c)));
    SUBMIT(&self, HD_AFTER(join));
    SUBMIT(&self, HD_USES(hd_write(self.b)));
    assert_ok(hd_release(self.runtime, &held));
    assert_ok(hd_close(self.runtime));

    json_t *trace = read_trace("trace.json");
    assert_arrows(trace, first.id, "1>2:RAW 1>3:RAW 2>4:RAW 3>4:RAW 4>5:after 4>6:WAW");
    assert_int_equal(count_with(trace, "name", "add"), 6);
    assert_int_equal(count_with(trace, "cat", "fault"), 0);
    assert_int_equal(stat_of("stats.json", "add", "tasks"), 6);
    json_decref(trace);
}

/* Reading the whole buffer joins the histories of its halves. */
static void no_arrow_comes_from_a_task_that_wrote_other_bytes(void **state)
{
    (void)state;
    program self;
    start(&self);
    hd_buffer *halves;
    assert_ok(hd_buffer_create(self.runtime,
                               &(hd_buffer_desc){.size = 16, .flags = HD_BUFFER_ZEROED}, &halves));
    hd_task first = SUBMIT(&self, HD_USES(hd_readwrite(hd_range(halves, 0, 8))));
    SUBMIT(&self, HD_USES(hd_readwrite(hd_range(halves, 8, 8))));
    assert_ok(hd_wait_all(self.runtime, HD_FOREVER));
    for (int i = 0; i < 2; i++)
        SUBMIT(&self, HD_USES(hd_readwrite(i ? self.a : self.b), hd_read(halves)));
    SUBMIT(&self, HD_USES(hd_readwrite(self.c), hd_read(hd_range(halves, 8, 8))));
    assert_ok(hd_close(self.runtime));

    json_t *trace = read_trace("trace.json");
    assert_arrows(trace, first.id, "1>3:RAW 1>4:RAW 2>3:RAW 2>4:RAW");
    json_decref(trace);
}

static void tasks_appear_on_their_workers_lanes(void **state)
{
    (void)state;
    static const char *const lanes[] = {"worker 0 (cpu0 core)", "worker 1 (cpu0 core)"};
    program self;
    start(&self);
    uint64_t first = SUBMIT(&self, HD_ON_WORKER(0)).id;
    for (uint32_t i = 1; i < 40; i++)
        SUBMIT(&self, HD_ON_WORKER(i % 4 != 0));
    assert_ok(hd_close(self.runtime));

    json_t *trace = read_trace("trace.json");
    json_t *tasks = events_with(trace, "cat", "task");
    assert_int_equal(json_array_size(tasks), 40);
    int64_t busy[2] = {0};
    for (size_t i = 0; i < 40; i++) {
        const json_t *task = json_array_get(tasks, i);
        bool worker = (integer_at(args_of(task), "task") - first) % 4 != 0;
        assert_string_equal(lane_name(trace, task), lanes[worker]);
        busy[worker] += nanoseconds_at(task, "dur");
    }
    json_t *stats = read_json("stats.json");
    for (int worker = 0; worker < 2; worker++) {
        const json_t *row = row_of(stats, "workers", "worker", lanes[worker]);
        assert_int_equal(integer_at(row, "tasks"), worker ? 30 : 10);
        assert_int_equal(integer_at(row, "busy_ns"), busy[worker]);
    }
    json_decref(stats);
    json_decref(tasks);
    json_decref(trace);
}

static void blocks_and_faults_are_counted(void **state)
{
    (void)state;
    program self;
    start(&self);
    SUBMIT(&self, .blocks = 5);
    SUBMIT(&self, .kernel = self.broken, HD_USES(hd_readwrite(self.a)));
    submit_chain(&self, 3);
    hd_region zero = hd_range(self.c, 0, 1);
    SUBMIT(&self, .gate = &zero);
    assert_int_equal(hd_close(self.runtime), HD_FAILED);

    assert_int_equal(stat_of("stats.json", "add", "tasks"), 1);
    assert_int_equal(stat_of("stats.json", "add", "blocks"), 5);
    assert_int_equal(stat_of("stats.json", "add", "skipped"), 3);
    assert_int_equal(stat_of("stats.json", "add", "elided"), 1);
    assert_int_equal(stat_of("stats.json", "broken", "failed"), 1);
    json_t *trace = read_trace("trace.json");
    assert_int_equal(count_with(trace, "cat", "task"), 2);
    assert_int_equal(count_with(trace, "cat", "block"), 4);
    assert_int_equal(count_with(trace, "name", "failed"), 1);
    assert_int_equal(count_with(trace, "name", "skipped"), 3);
    assert_int_equal(count_with(trace, "name", "elided"), 1);
    assert_arrows(trace, 1, "");
    json_decref(trace);
}

static void a_stream_longer_than_the_window_loses_nothing(void **state)
{
    (void)state;
    enum {
        LENGTH = 6000
    };
    program self;
    start(&self);
    submit_chain(&self, LENGTH);
    assert_ok(hd_close(self.runtime));

    assert_int_equal(stat_of("stats.json", "add", "tasks"), LENGTH);
    json_t *trace = read_trace("trace.json");
    assert_int_equal(count_with(trace, "cat", "task"), LENGTH);
    assert_int_equal(count_with(trace, "ph", "s"), LENGTH - 1);
    assert_true(count_with(trace, "name", "ready") > 0);
    assert_true(count_with(trace, "cat", "runtime") > 0);
    json_decref(trace);
}

static void two_runtimes_write_a_file_each(void **state)
{
    (void)state;
    program one, two;
    start(&one);
    start(&two);
    submit_chain(&one, 3);
    submit_chain(&two, 5);
    assert_ok(hd_close(two.runtime));
    assert_ok(hd_close(one.runtime));

    assert_int_equal(stat_of("stats.json", "add", "tasks"), 3);
    assert_int_equal(stat_of("stats.2.json", "add", "tasks"), 5);
    const char *const traces[] = {"trace.json", "trace.2.json"};
    for (size_t i = 0; i < 2; i++) {
        json_t *trace = read_trace(traces[i]);
        assert_int_equal(count_with(trace, "cat", "task"), i ? 5 : 3);
        json_decref(trace);
    }
}

static void a_bad_output_fails_at_start_up(void **state)
{
    (void)state;
    hd_runtime *runtime = NULL;
    assert_int_equal(try_open(&runtime, "missing/stats", "trace.json", ""), HD_IO);
    assert_contains(hd_last_error()->message, "test.conf:4");
    assert_contains(hd_last_error()->message, "'missing/stats'");
    assert_int_equal(try_open(&runtime, "stats.json", "missing/trace", ""), HD_IO);
    assert_contains(hd_last_error()->message, "test.conf:5");
    assert_contains(hd_last_error()->message, "'missing/trace'");
}

static void a_full_disk_is_reported_and_the_results_stand(void **state)
{
    (void)state;
    if (access("/dev/full", W_OK) != 0)
        skip();
    for (int stats_fails = 0; stats_fails < 2; stats_fails++) {
        program self;
        start_with(&self, stats_fails ? "/dev/full" : "good", stats_fails ? "good" : "/dev/full",
                   "");
        submit_chain(&self, 100);
        assert_ok(hd_wait_all(self.runtime, HD_FOREVER));
        assert_int_equal(hd_close(self.runtime), HD_IO);
        assert_contains(hd_last_error()->message, "cannot write '/dev/full': No space left");
        assert_int_equal(self.values[0], 100);
        json_decref(read_json("good"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_known_graph_has_exactly_its_arrows),
        IN_FOLDER(no_arrow_comes_from_a_task_that_wrote_other_bytes),
        IN_FOLDER(tasks_appear_on_their_workers_lanes),
        IN_FOLDER(blocks_and_faults_are_counted),
        IN_FOLDER(a_stream_longer_than_the_window_loses_nothing),
        IN_FOLDER(two_runtimes_write_a_file_each),
        IN_FOLDER(a_bad_output_fails_at_start_up),
        IN_FOLDER(a_full_disk_is_reported_and_the_results_stand),
    };
    return run_under_every_scheduler(tests, G_N_ELEMENTS(tests));
}
