/* What the profilers make of a queued device's lanes, for events whose times are known. */
#include "dot.h"
#include "host_double.h"

#include <heddle-plugin/device.h>

enum {
    CORE,
    DRIVER,
    CUBE_0,
    VECTOR_0,
    VECTOR_1,
    CUBE_1,
    COPY_IN,
    COPY_OUT,
    LANE_COUNT
};

#define NPU(engine) \
    (&(hd_worker_info){sizeof(hd_worker_info), "npu0", "npu", engine, 1, -1, -1, -1, 0})
#define COPY(way, bytes, begin, end) \
    EVENT_(COPY, COPY_##way, HD_QUEUE_##way, copy, bytes, begin, end)
#define LAUNCH(kernel, task, way, chained) \
    EVENT_(LAUNCH, DRIVER, kernel, launch, task, way, chained)

static void run_sample(const char *plugin, bool text)
{
    const hd_worker_info core = {sizeof core, "cpu0", "cpu", "core", 0, -1, -1, -1, 0};
    const hd_worker_info *const lanes[] = {&core,          NPU("driver"),  NPU("cube"),
                                           NPU("vector"),  NPU("vector"),  NPU("cube"),
                                           NPU("copy in"), NPU("copy out")};
    const hd_profile_event events[] = {
        RUN(CORE, 0, 1, 0, 5000),
        RUN(CUBE_1, 0, 2, 2000, 6000), /* before its launch arrives */
        PHASE(DRIVER, IDLE, 0, 0, 1000),
        LAUNCH(0, 2, HD_WAY_OPERATOR, 0),
        LAUNCH(0, 3, HD_WAY_PORTABLE, 1),
        LAUNCH(1, 4, 77, 1),
        RUN(DRIVER, 2, 5, 1500, 1600),
        PHASE(DRIVER, IDLE, 0, 1900, 10000),
        RUN(CUBE_0, 0, 3, 6000, 7000),
        BLOCK(CUBE_1, 0, 3, 6000, 8000),
        RUN(VECTOR_1, 1, 4, 8000, 9000),
        COPY(IN, 1024, 1000, 1500),
        COPY(IN, 512, 1500, 2000),
        COPY(OUT, 100, 9000, 10000),
        EVENT_(EDGE, LANE_COUNT, HD_HAZARD_READ_AFTER_WRITE, edge, 3, 1, 0),
        PHASE(LANE_COUNT, WAIT, 0, 0, 10000),
    };
    host_double host = {.plugin = plugin,
                        .output = plugin,
                        .text = text,
                        .profile = {.lanes = lanes, .lane_count = LANE_COUNT, .worker_count = 2}};
    double_run(&host, events, G_N_ELEMENTS(events));
}

static void stats_sums_each_device(void **state)
{
    (void)state;
    run_sample("stats", false);
    json_t *stats = read_json("stats");
    assert_json(json_object_get(stats, "summary"),
                "[{'scheduler': 'ws', 'workers': 2, 'tasks': 5, 'span_ns': 10000, 'busy_ns': 13100,"
                " 'utilisation': 0.35, 'overhead_ns': 800, 'overhead_per_task_ns': 160}]");
    assert_json(row_of(stats, "devices", "device", "npu0"),
                "{'device': 'npu0', 'engines': 4, 'tasks': 3, 'busy_ns': 8000, 'utilisation': 0.2, "
                "'launches': 3, 'chained': 2, 'copies_in': 2, 'bytes_in': 1536, 'copies_out': 1, "
                "'bytes_out': 100}");
    assert_int_equal(integer_at(row_of(stats, "devices", "device", "cpu0"), "tasks"), 1);
    assert_json(json_object_get(stats, "placements"),
                "[{'kernel': 'k0', 'device': 'cpu0', 'way': 'cpu', 'tasks': 1},"
                " {'kernel': 'k0', 'device': 'npu0', 'way': 'operator', 'tasks': 1},"
                " {'kernel': 'k0', 'device': 'npu0', 'way': 'portable', 'tasks': 1},"
                " {'kernel': 'k1', 'device': 'npu0', 'way': 'other', 'tasks': 1}]");
    assert_json(row_of(stats, "engines", "engine", "cube"),
                "{'device': 'npu0', 'engine': 'cube', 'count': 2, 'used': 2, 'runs': 3, "
                "'busy_ns': 7000, 'utilisation': 0.35, 'busiest': 0.6}");
    assert_int_equal(json_array_size(json_object_get(stats, "workers")), 2);
    assert_json(row_of(stats, "workers", "worker", "worker 1 (npu0 driver)"),
                "{'worker': 'worker 1 (npu0 driver)', 'tasks': 4, 'share': 0.8, 'busy_ns': 8000, "
                "'utilisation': 0.2, 'idle_ns': 9100, 'overhead_ns': 800, "
                "'overhead_per_task_ns': 200}");
    assert_string_equal(string_at(row_of(stats, "phases", "phase", "wait"), "lane"), "program");
    json_decref(stats);
}

static void stats_has_a_row_for_each_kind_of_engine(void **state)
{
    (void)state;
    run_sample("stats", true);
    char *text = read_text("stats");
    assert_contains(
        text, "\n"
              "device  engines  tasks     busy  utilisation  launches  chained  copies_in  bytes_in"
              "  copies_out  bytes_out\n"
              "cpu0          1      1  5.00 us        50.0%         0        0          0       0 B"
              "           0        0 B\n"
              "npu0          4      3  8.00 us        20.0%         3        2          2  1.50 KiB"
              "           1      100 B\n"
              "\n"
              "device    engine  count  used  runs     busy  utilisation  busiest\n"
              "npu0        cube      2     2     3  7.00 us        35.0%    60.0%\n"
              "npu0      vector      2     1     1  1.00 us         5.0%    10.0%\n"
              "npu0     copy in      1     1     2  1.00 us        10.0%    10.0%\n"
              "npu0    copy out      1     1     1  1.00 us        10.0%    10.0%\n"
              "\n");
    assert_contains(text, "k0        npu0  portable      1\n");
    g_free(text);
}

static const char *group_name(const json_t *trace, const json_t *event)
{
    const char *name = "";
    json_t *labels = events_with(trace, "name", "process_name");
    for (size_t i = 0; i < json_array_size(labels); i++)
        if (integer_at(json_array_get(labels, i), "pid") == integer_at(event, "pid"))
            name = string_at(args_of(json_array_get(labels, i)), "name");
    json_decref(labels);
    return name;
}

static void trace_groups_lanes_and_shows_copies_and_ways(void **state)
{
    (void)state;
    static const struct {
        const char *group, *lane, *args;
    } expected[] = {
        {"Heddle, scheduler ws", "worker 0 (cpu0 core)", "{'task': 1}"},
        {"npu0", "npu0 cube 1", "{'task': 2, 'way': 'operator', 'chained': false}"},
        {"npu0", "worker 1 (npu0 driver)", NULL},
        {"npu0", "worker 1 (npu0 driver)", "{'task': 5}"},
        {"npu0", "worker 1 (npu0 driver)", NULL},
        {"npu0", "npu0 cube 0", "{'task': 3, 'way': 'portable', 'chained': true}"},
        {"npu0", "npu0 cube 1", "{'task': 3, 'way': 'portable', 'chained': true}"},
        {"npu0", "npu0 vector 1", "{'task': 4, 'way': 'other', 'chained': true}"},
        {"npu0", "npu0 copy in", "{'bytes': 1024}"},
        {"npu0", "npu0 copy in", "{'bytes': 512}"},
        {"npu0", "npu0 copy out", "{'bytes': 100}"},
        {"Heddle, scheduler ws", "program", NULL},
    };
    run_sample("trace", false);
    json_t *trace = read_trace("trace");
    json_t *slices = events_with(trace, "ph", "X");
    assert_int_equal(json_array_size(slices), G_N_ELEMENTS(expected));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        const json_t *slice = json_array_get(slices, i);
        assert_string_equal(group_name(trace, slice), expected[i].group);
        assert_string_equal(lane_name(trace, slice), expected[i].lane);
        if (expected[i].args)
            assert_json(args_of(slice), expected[i].args);
    }
    assert_int_equal(count_with(trace, "name", "thread_name"), LANE_COUNT + 1);
    assert_int_equal(count_with(trace, "cat", "copy"), 3);
    assert_int_equal(count_with(trace, "name", "copy out"), 1);
    assert_arrows(trace, 1, "1>3:RAW");
    json_decref(slices);
    json_decref(trace);
}

static void graph_counts_runs_on_engines(void **state)
{
    (void)state;
    run_sample("graph", false);
    json_t *dot = read_dot("graph");
    assert_int_equal(dot_count(dot, "tasks"), 5);
    assert_contains(dot_edge(dot, 1, 3, "class"), "critical");
    assert_contains(string_at(dot, "label"), "7.00 us");
    json_decref(dot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(stats_sums_each_device),
        IN_FOLDER(stats_has_a_row_for_each_kind_of_engine),
        IN_FOLDER(trace_groups_lanes_and_shows_copies_and_ways),
        IN_FOLDER(graph_counts_runs_on_engines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
