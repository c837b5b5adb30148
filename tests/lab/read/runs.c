/* Records of real runs. HEDDLE_TEST_RECORDS=5000 tries that many random programs. Given a folder,
 * this only writes the fuzzer's first inputs there. */
#include "support.h"

#include <heddle/graph.h>
#include <runtime/property/devices.h>
#include <runtime/property/generate.h>
#include <runtime/property/run.h>
#include <support/harness.h>

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROFILER "profilers = ( { plugin = \"record\"; output = \"%s\"; } )"
#define SKEW_NS 2000 /* between processors */

static char *path;

static hd_status nothing(const hd_call *call)
{
    (void)call;
    return HD_OK;
}

/* A small window has tasks swept early, so that the runtime leaves edges out. */
static hd_runtime *open_recorded(const char *scheduler)
{
    return open_configured(PROFILER "; scheduler = \"%s\"; runtime = { window = 4; };"
                                    "devices = ( { plugin = \"cpu\"; workers = 2; } );",
                           path, scheduler);
}

static dag *close_and_read(hd_runtime *runtime)
{
    assert_ok(hd_close(runtime));
    dag *graph = read_file(path);
    assert_null(schedule_fault(graph, SKEW_NS));
    return graph;
}

enum {
    BYTES = 600,
    TASKS = 60
};

static hd_region random_region(GRand *random, hd_buffer *buffer)
{
    static const int pitches[] = {24, 24, 24, 48, 10};
    int pitch = pitches[g_rand_int_range(random, 0, G_N_ELEMENTS(pitches))];
    int rows = g_rand_int_range(random, 1, 5), planes = g_rand_int_range(random, 1, 3);
    int width = g_rand_int_range(random, 1, (rows == 1 ? 3 * pitch : pitch) + 1);
    int plane = (rows - 1) * pitch + width;
    int plane_pitch =
        g_rand_boolean(random) ? MAX(plane, rows * pitch) : plane + g_rand_int_range(random, 0, 30);
    int offset = g_rand_int_range(random, 0, BYTES - (planes - 1) * plane_pitch - plane + 1);
    return hd_box3(buffer, offset, width, rows, pitch, planes, plane_pitch);
}

static void paint(uint8_t *modes, hd_use use)
{
    const hd_region *box = &use.region;
    for (size_t plane = 0; plane < box->planes; plane++)
        for (size_t row = 0; row < box->rows; row++)
            for (size_t i = 0; i < box->width; i++)
                modes[box->offset + plane * box->plane_pitch + row * box->pitch + i] |= use.mode;
}

/* Byte by byte: the last writer, and for a write also the readers since. */
static uint64_t conflicts(uint8_t (*modes)[BYTES], int task)
{
    uint64_t earlier = 0;
    for (size_t byte = 0; byte < BYTES; byte++) {
        for (int other = task - 1; modes[task][byte] && other >= 0; other--) {
            if (modes[other][byte] && (modes[other][byte] | modes[task][byte]) & HD_WRITE)
                earlier |= UINT64_C(1) << other;
            if (modes[other][byte] & HD_WRITE)
                break;
        }
    }
    return earlier;
}

static void assert_matches_bytes(const dag *graph, uint32_t t, uint8_t (*modes)[BYTES])
{
    const dag_task *task = &graph->tasks[t];
    uint64_t earlier = 0, bytes[4] = {0}, painted[4] = {0};
    for (uint32_t i = task->first_predecessor; i < task[1].first_predecessor; i++)
        earlier |= UINT64_C(1) << graph->predecessors[i];
    assert_int_equal(earlier, conflicts(modes, (int)t));
    for (uint32_t i = task->first_use; i < task[1].first_use; i++)
        bytes[graph->uses[i].mode] += graph->data[graph->uses[i].datum].bytes;
    for (size_t byte = 0; byte < BYTES; byte++)
        painted[modes[t][byte]] += modes[t][byte] != 0;
    assert_memory_equal(bytes, painted, sizeof bytes);
}

static void edges_and_data_equal_those_found_byte_by_byte(void **state)
{
    (void)state;
    for (uint32_t seed = 1; seed <= 25; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        hd_runtime *runtime = open_recorded("ws");
        hd_kernel *kernel = make_kernel(runtime, "any", nothing);
        hd_buffer *buffer = make_zeroed(runtime, BYTES);
        uint8_t modes[TASKS][BYTES] = {0};
        for (int t = 0; t < TASKS; t++) {
            hd_use uses[2];
            for (size_t u = 0; u < G_N_ELEMENTS(uses); u++) {
                hd_mode mode = u ? HD_READ : g_rand_int_range(random, HD_READ, HD_READWRITE + 1);
                uses[u] = hd_use_of(random_region(random, buffer), mode, NULL);
                paint(modes[t], uses[u]);
            }
            submit(runtime, .kernel = kernel, .uses = uses, .use_count = 2, .priority = -t);
        }
        g_autoptr(dag) graph = close_and_read(runtime);
        assert_int_equal(graph->task_count, TASKS);
        for (uint32_t t = 0; t < TASKS; t++) {
            assert_matches_bytes(graph, t, modes);
            assert_int_equal(graph->tasks[t].priority, -(int)t);
        }
    }
}

static void replays_and_waits_keep_their_order(void **state)
{
    (void)state;
    /* Under this scheduler nothing runs before the wait. */
    hd_runtime *runtime = open_recorded("debug");
    hd_kernel *kernel = make_kernel(runtime, "step", nothing);
    hd_buffer *a = make_zeroed(runtime, 8), *b = make_zeroed(runtime, 16);
    hd_graph *recording = NULL;
    assert_ok(hd_graph_begin(runtime, &(hd_graph_desc){"g", HD_BUFFERS(a, b)}, &recording));
    submit(runtime, .kernel = kernel, HD_USES(hd_readwrite(a)), .record = recording);
    submit(runtime, .kernel = kernel, HD_USES(hd_readwrite(b)), .record = recording);
    submit(runtime, .kernel = kernel, HD_USES(hd_read(a), hd_write(b)), .record = recording);
    assert_ok(hd_graph_end(recording));
    for (int i = 0; i < 2; i++)
        assert_ok(hd_replay(runtime, &(hd_replay_desc){recording, HD_BUFFERS(a, b)}, NULL));
    assert_ok(hd_wait_all(runtime, HD_FOREVER));
    uint64_t last = submit(runtime, .kernel = kernel, .blocks = 3, HD_ON_WORKER(1)).id;
    g_autoptr(dag) graph = close_and_read(runtime);

    static const char *const kernels[] = {"replay of g", "step", "step", "step", "end of children"};
    for (uint32_t t = 0; t < 10; t++)
        assert_string_equal(kernel_of(graph, t), kernels[t % 5]);
    for (uint32_t later = 1; later < graph->task_count; later++)
        for (uint32_t earlier = 0; earlier < later; earlier++)
            assert_int_equal(follows(graph, later, earlier),
                             later != earlier + 1 || later % 5 != 2);
    assert_uses(graph, graph->tasks[5].id, "");
    assert_uses(graph, graph->tasks[8].id, "r8 w16");
    uint32_t pinned = task_with_id(graph, last);
    assert_true(graph->tasks[pinned].blocks == 3 && graph->tasks[pinned].ran_on == 1);
    assert_int_equal(graph->run->tasks[pinned].worker, 1);
}

/* These have children, replays, groups, acquires, failures, suspension and early release. It frees
 * the plan. */
static void record_program(program *plan, const char *output)
{
    g_autofree char *settings = g_strdup_printf("%s; " PROFILER, plan->scheduler, output);
    plan->scheduler = settings;
    record_free(program_run(plan));
    program_free(plan);
}

static void random_programs_give_valid_schedules(void **state)
{
    (void)state;
    const char *asked = g_getenv("HEDDLE_TEST_RECORDS");
    uint64_t seeds = asked ? g_ascii_strtoull(asked, NULL, 10) : 60, ran = 0, on_engines = 0;
    for (uint32_t seed = 1; seed <= seeds; seed++) {
        program *plan = program_generate(seed);
        if (seed % 4 == 0)
            program_add_devices(plan);
        record_program(plan, path);
        g_autoptr(dag) graph = read_file(path);
        const char *fault = graph->run->lane_count == graph->run->worker_count
                                ? schedule_fault(graph, SKEW_NS)
                                : NULL;
        if (fault)
            fail_msg("seed %u: %s", seed, fault);
        for (uint32_t t = 0; t < graph->task_count; t++) {
            ran += graph->tasks[t].blocks > 0;
            on_engines +=
                graph->tasks[t].blocks && graph->tasks[t].ran_on >= graph->run->worker_count;
        }
    }
    assert_true(ran > 5 * seeds && on_engines > 0);
}

static void submit_until_killed(void)
{
    hd_runtime *runtime = open_recorded("ws");
    hd_kernel *kernel = make_kernel(runtime, "link", nothing);
    hd_buffer *buffer = make_zeroed(runtime, 8);
    for (GStatBuf file; g_stat(path, &file) == 0 && file.st_size < 200000;)
        for (int i = 0; i < 100; i++)
            submit(runtime, .kernel = kernel, HD_USES(hd_readwrite(buffer)));
    (void)raise(SIGKILL);
}

static void a_killed_program_leaves_a_readable_record(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0)
        submit_until_killed();
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    g_autoptr(dag) graph = try_bytes(bytes, size);
    assert_said("the record is cut off");
    assert_null(schedule_fault(graph, SKEW_NS));
    assert_true(graph->run->end > graph->run->begin && graph->task_count > 5000);
    for (uint32_t t = 1; t < 5000; t++) {
        assert_int_equal(graph->tasks[t].first_predecessor, t - 1);
        assert_int_equal(graph->predecessors[t - 1], t - 1);
    }
}

static bool has_run_so_far(uint64_t id)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    g_autoptr(dag) graph = try_bytes(bytes, size);
    return graph && graph->task_count && graph->tasks[task_with_id(graph, id)].blocks;
}

static void a_few_events_reach_the_file_while_the_program_runs(void **state)
{
    (void)state;
    hd_runtime *runtime = open_recorded("ws");
    hd_task only = submit(runtime, .kernel = make_kernel(runtime, "only", nothing));
    while (!has_run_so_far(only.id))
        g_usleep(10000);
    g_autoptr(dag) graph = close_and_read(runtime);
    assert_int_equal(graph->task_count, 1);
}

static void a_wait_that_takes_no_time_still_orders_what_follows(void **state)
{
    (void)state;
    hd_runtime *runtime = open_recorded("ws");
    hd_kernel *kernel = make_kernel(runtime, "alone", nothing);
    hd_task first = submit(runtime, .kernel = kernel);
    while (hd_wait(runtime, first, 0) == HD_BUSY)
        g_usleep(100);
    hd_task second = submit(runtime, .kernel = kernel);
    while (hd_wait_all(runtime, 0) == HD_BUSY)
        g_usleep(100);
    hd_task third = submit(runtime, .kernel = kernel);
    g_autoptr(dag) graph = close_and_read(runtime);
    assert_true(follows(graph, task_with_id(graph, second.id), task_with_id(graph, first.id)));
    assert_true(follows(graph, task_with_id(graph, third.id), task_with_id(graph, second.id)));
}

int main(int argc, char **argv)
{
    for (uint32_t seed = 1; argc > 1 && seed <= 20; seed++) {
        g_autofree char *output = g_strdup_printf("%s/seed-%u.record", argv[1], seed);
        program *plan = program_generate(seed);
        plan->scheduler = "\"ws\""; /* the doubles may not be built */
        record_program(plan, output);
    }
    if (argc > 1)
        return 0;
    close(g_file_open_tmp("heddle-XXXXXX.record", &path, NULL));
    /* The fork comes before this process has threads. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_program_leaves_a_readable_record),
        cmocka_unit_test(edges_and_data_equal_those_found_byte_by_byte),
        cmocka_unit_test(a_few_events_reach_the_file_while_the_program_runs),
        cmocka_unit_test(a_wait_that_takes_no_time_still_orders_what_follows),
        cmocka_unit_test(replays_and_waits_keep_their_order),
        cmocka_unit_test(random_programs_give_valid_schedules),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    (void)g_remove(path);
    g_free(path);
    return failures;
}
