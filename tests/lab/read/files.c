/* A record as a file: what it keeps, and what cuts, damage and later versions do to it. */
#include "events.h"
#include "seal.h"

#include <string.h>

enum {
    DRIVER = 1,
    ENGINE,
    COPY_IN,
    PROGRAM
};

static const char *name_of_task(const hd_profile_host *host, uint64_t id)
{
    (void)host;
    return id == 7 ? "<b>\xff" : NULL;
}

static void assert_slice(const dag *graph, uint32_t on, guint index, slice expected)
{
    assert_true(index < graph->run->lanes[on].slices->len);
    assert_memory_equal(&g_array_index(graph->run->lanes[on].slices, slice, index), &expected,
                        sizeof expected);
}

static void all_that_was_recorded_comes_back(void **state)
{
    (void)state;
    const hd_worker_info core = {sizeof core, "cpu0", "cpu", "core", 0, 5, 1, -1, 0};
    const hd_worker_info driver = {sizeof core, "npu0", "npu", "driver", 1, -1, -1, -1, 1ULL << 40};
    const hd_worker_info cube = {sizeof core, "npu0", "npu", "cube", 1, -1, -1, -1, 0};
    const hd_worker_info *const lanes[] = {&core, &driver, &cube, &cube};
    host_double host = {
        .profile = {.lanes = lanes, .lane_count = 4, .worker_count = 2, .task_name = name_of_task}};
    const uint64_t far = UINT64_C(1) << 50;
    g_autoptr(dag) graph = try_events(
        &host,
        EVENTS(PHASE(0, IDLE, 0, 1, 40), PHASE(0, FETCH, far, 40, 50), RUN(0, 3, far, 50, 60),
               FAULT(3, far, far, HD_FAILED), EVENT_(COPY, COPY_IN, 0, copy, 4096, 5, 9),
               RUN(ENGINE, 1, 7, 10, 20), BLOCK(ENGINE, 1, 7, 20, 35),
               EVENT_(TASK, PROGRAM, 1, task, 7, 0, -4),
               EVENT_(USE, PROGRAM, HD_WRITE, use, 1, 0, 64),
               /* A batch ends within a description, and another lane has its own. */
               EVENT_(TASK, 0, 3, task, far, 0, 0), EVENT_(USE, 0, HD_READ, use, 1, 0, 64),
               EVENT_(ROWS, PROGRAM, 0, extent, 2, 128, 0), EVENT_(TERMS, 0, 1, terms, 3, 1, 0),
               EVENT_(TERMS, PROGRAM, 2, terms, 2, 2, HD_NO_WORKER)));
    assert_string_equal(said, "");
    const timeline *run = graph->run;
    assert_string_equal(run->scheduler, "ws");
    assert_null(run->simulated_machine);
    assert_false(run->is_cut_off);
    assert_true(run->lane_count == 4 && run->worker_count == 2);
    assert_true(run->begin == 5 && run->end == 60);
    const hd_worker_info *first = &run->lanes[0].info;
    assert_true(first->os_cpu == 5 && first->numa_node == 1 && first->package == -1);
    assert_int_equal(run->lanes[DRIVER].info.memory_size, 1ULL << 40);
    assert_string_equal(run->lanes[ENGINE].info.engine, "cube");
    assert_string_equal(run->lanes[ENGINE].info.device_name, "npu0");

    assert_int_equal(graph->task_count, 2);
    assert_memory_equal(&graph->tasks[0], (&(dag_task){7, 25, 0, 0, 0, 2, -4, ENGINE}),
                        sizeof(dag_task));
    assert_memory_equal(run->tasks,
                        ((task_history[]){{2, 2, HD_NO_WORKER, HD_OK}, {3, 1, 0, HD_FAILED}}),
                        2 * sizeof(task_history));
    assert_string_equal(kernel_of(graph, 1), "k3");
    assert_string_equal(graph->task_names[0], "<b>\xef\xbf\xbd");
    assert_null(graph->task_names[1]);
    assert_uses(graph, 7, "w64 w64");
    assert_edges(graph, far, "7>1125899906842624");
    assert_slice(graph, 0, 0, (slice){40, 50, 1, SLICE_FETCH});
    assert_slice(graph, 0, 1, (slice){50, 60, 1, SLICE_RUN});
    assert_slice(graph, ENGINE, 1, (slice){20, 35, 0, SLICE_RUN});
    assert_slice(graph, COPY_IN, 0, (slice){5, 9, 4096, SLICE_COPY});
}

/* A chain, whose runs come now before their tasks and now after. */
static GString *small_record(void)
{
    return record_of(NULL, EVENTS(RUN(0, 0, 1, 10, 20), SUBMIT(1, 1, USE(WRITE, 0, 0, 8)),
                                  TASK(1, 2, 0), USE(READWRITE, 0, 0, 8), RUN(1, 1, 2, 20, 40),
                                  ROWS(2, 16), TERMS(1, 2), SUBMIT(3, 3, USE(READ, 0, 16, 8)),
                                  EDGE(AFTER, 1, 3), RUN(0, 0, 3, 40, 80)));
}

static size_t offset_of(const GString *bytes, const char *kind)
{
    const char *found = memmem(bytes->str, bytes->len, kind, 4);
    assert_non_null(found);
    return (size_t)(found - bytes->str);
}

static void a_cut_at_any_byte_leaves_what_came_before(void **state)
{
    (void)state;
    g_autoptr(GString) bytes = small_record();
    size_t heading = offset_of(bytes, "NAME");
    for (size_t size = 1; size < heading; size++) {
        assert_null(try_bytes(bytes->str, size));
        assert_said("cut off within its heading");
    }
    uint64_t last_work = 0;
    unsigned gains = 0, unfinished = 0;
    for (size_t size = heading; size < bytes->len; size++) {
        g_autoptr(dag) graph = try_bytes(bytes->str, size);
        assert_said("warning: input: the record is cut off");
        assert_true(graph->run->is_cut_off);
        assert_null(schedule_fault(graph, 0));
        uint64_t work = 0;
        for (uint32_t t = 0; t < graph->task_count; t++) {
            const dag_task *task = &graph->tasks[t];
            assert_int_equal(task->duration, task->blocks ? 5U << task->id : 0);
            assert_int_equal(graph->run->tasks[t].status, task->blocks ? HD_OK : HD_BUSY);
            unfinished += !task->blocks;
            work += task->duration;
        }
        assert_true(work >= last_work);
        gains += work > last_work;
        last_work = work;
        if (size == bytes->len - 1)
            assert_edges(graph, 3, "1>2 1>3 2>3");
    }
    assert_true(last_work == 70 && gains == 3 && unfinished > 0);
}

static void damage_to_any_bit_is_found(void **state)
{
    (void)state;
    g_autoptr(GString) bytes = small_record();
    for (size_t bit = 0; bit < 8 * bytes->len; bit++) {
        uint8_t *byte = (uint8_t *)bytes->str + bit / 8;
        *byte ^= 1U << bit % 8;
        assert_null(try_bytes(bytes->str, bytes->len));
        assert_said(bit < 64 ? "neither" : bit < 96 ? "unknown record format version" : "damaged");
        *byte ^= 1U << bit % 8;
    }
    size_t events = offset_of(bytes, "EVNT");
    g_string_erase(bytes, (gssize)events, CHUNK_HEADER_BYTES + (uint8_t)bytes->str[events + 4]);
    assert_null(try_bytes(bytes->str, bytes->len));
    g_autofree char *advice = g_strdup_printf("head -c %zu", events);
    assert_said("damaged", advice);
}

static dag *try_with_chunk(const char *before, const char *kind, const char *body, uint32_t size)
{
    g_autoptr(GString) bytes = small_record();
    size_t at = before ? offset_of(bytes, before) : bytes->len;
    uint32_t header[4] = {0, GUINT32_TO_LE(size)};
    memcpy(header, kind, 4);
    g_string_insert_len(bytes, (gssize)at, body, body ? size : 0);
    g_string_insert_len(bytes, (gssize)at, (const char *)header, sizeof header);
    seal_record((uint8_t *)bytes->str, bytes->len);
    return try_bytes(bytes->str, bytes->len);
}
#define CHUNK(kind, body) kind, body, sizeof(body) - 1

static void what_a_later_version_adds_is_skipped(void **state)
{
    (void)state;
    g_autoptr(dag) with_chunk = try_with_chunk("HEAD", CHUNK("SOON", "anything"));
    assert_edges(with_chunk, 3, "1>2 1>3 2>3");
    g_autoptr(dag) with_name = try_with_chunk("DONE", CHUNK("NAME", "\x09\x01\x02hi"));
    assert_null(with_name->task_names);
    /* Events of kinds 13 and 300, and then a second block of task 3 in the long form. */
    g_autoptr(dag) with_events = try_with_chunk(
        "DONE", CHUNK("EVNT", "\xd3\x02\x02\xf1\xac\x02\x04\xe0\x01\xfe\x01\x06\x64\x78"));
    assert_string_equal(said, "");
    assert_int_equal(with_events->tasks[2].duration, 50);

    g_autoptr(GString) bytes = small_record();
    bytes->str[8] = 2;
    assert_null(try_bytes(bytes->str, bytes->len));
    assert_said("input: unknown record format version 2");
}

#define assert_refused(attempt, ...) \
    do {                             \
        assert_null(attempt);        \
        assert_said(__VA_ARGS__);    \
    } while (0)

static void a_malformed_chunk_is_refused(void **state)
{
    (void)state;
    assert_refused(try_with_chunk("DONE", CHUNK("EVNT", "\x0f\x80")), "at byte ", "malformed");
    assert_refused(try_with_chunk("DONE", CHUNK("NAME", "\x01\x01\x7fx")),
                   "NAME chunk is malformed");
    assert_refused(try_with_chunk("DONE", CHUNK("NAME", "\x00\x09\x01x")), "kernel 9");
    assert_refused(try_with_chunk("DONE", CHUNK("EVNT", "\xe0\x03")), "no lane 3");
    assert_refused(try_with_chunk("DONE", CHUNK("EVNT", "\x01\x12")), "never named");
    assert_refused(try_with_chunk("LANE", CHUNK("EVNT", "")), "a lane is missing");
    assert_refused(try_with_chunk("DONE", CHUNK("LANE", "")), "more lanes");
    assert_refused(try_with_chunk("HEAD", CHUNK("HEAD", "\x01\x02")), "2 workers on 1 lanes");
    assert_refused(try_with_chunk(NULL, CHUNK("EVNT", "")), "after the record's end");
    assert_refused(try_with_chunk("DONE", "EVNT", NULL, 17 << 20), "limit of 16 MiB");
}

static void impossible_events_are_refused(void **state)
{
    (void)state;
    const uint64_t half = UINT64_C(1) << 62;
    assert_refused(try_events(NULL, EVENTS(RUN(1, 0, 4, 20, 10))), "task 4 on lane 1",
                   "negative duration");
    assert_refused(try_events(NULL, EVENTS(RUN(0, 0, 4, 0, 2 * half))), "overflow");
    assert_refused(try_events(NULL, EVENTS(RUN(0, 0, 4, 0, half), RUN(1, 0, 5, 0, half))),
                   "with task 5 the durations would overflow");
    assert_refused(try_events(NULL, EVENTS(RUN(PROGRAM_LANE, 0, 4, 0, 1))), "program's lane");
    assert_refused(try_events(NULL, EVENTS(SUBMIT(4, 0), SUBMIT(4, 0))), "duplicate task id 4");
    assert_refused(try_events(NULL, EVENTS(USE(READ, 0, 0, 8))), "stands alone");
    assert_refused(try_events(NULL, EVENTS(SUBMIT(4, 0, USE(READ, 0, 0, 8), ROWS(2, 4)))),
                   "task 4 uses a region that overlaps itself");
    assert_refused(try_events(NULL, EVENTS(SUBMIT(4, 0, USE(READ, 0, 0, 8), ROWS(half, 8)))),
                   "overflows");
    assert_refused(
        try_events(NULL, EVENTS(SUBMIT(4, 0, USE(READ, 0, 0, half), USE(READ, 1, 0, half)))),
        "sizes of the record's regions");
    assert_refused(try_events(NULL, EVENTS(TASK(0, 4, 0), EVENT_(TERMS, 2, 1, terms, 0, 1, 2))),
                   "unknown worker 2");
    assert_refused(try_events(NULL, EVENTS(CHILD(4, 5, 0), CHILD(5, 4, 0))), "form a cycle");
    assert_refused(try_events(NULL, EVENTS(CHILD(4, 9, 0))), "task 4 has the missing parent 9");
    assert_refused(try_events(NULL, EVENTS(SUBMIT(4, 0), SUBMIT(5, 0), EDGE(AFTER, 5, 4))),
                   "task 4 follows task 5", "cycle");
    assert_refused(try_events(NULL, EVENTS(SUBMIT(4, 0), CHILD(5, 4, 0), EDGE(AFTER, 4, 4))),
                   "task 4 follows task 4", "cycle");
    host_double simulator = {.profile.simulated_machine = "m"};
    assert_refused(try_events(&simulator, EVENTS(SUBMIT(4, 0), SUBMIT(5, 0), EDGE(AFTER, 5, 4),
                                                 EDGE(AFTER, 4, 5))),
                   "cycle: 4 -> 5 -> 4");
}

static void overlapping_slices_are_shortened(void **state)
{
    (void)state;
    g_autoptr(dag) slight = read_events(EVENTS(RUN(0, 0, 1, 10, 20), RUN(0, 0, 2, 18, 30)));
    assert_slice(slight, 0, 1, (slice){20, 30, 1, SLICE_RUN});
    g_autoptr(dag) gross =
        try_events(NULL, EVENTS(RUN(0, 0, 1, 0, 2000000), RUN(0, 0, 2, 1000000, 3000000)));
    assert_said("warning", "overlap by up to 1000000 ns");
    assert_int_equal(gross->tasks[1].duration, 1000000);
}

int run_file_tests(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(all_that_was_recorded_comes_back),
        IN_FOLDER(a_cut_at_any_byte_leaves_what_came_before),
        IN_FOLDER(damage_to_any_bit_is_found),
        IN_FOLDER(what_a_later_version_adds_is_skipped),
        IN_FOLDER(a_malformed_chunk_is_refused),
        IN_FOLDER(impossible_events_are_refused),
        IN_FOLDER(overlapping_slices_are_shortened),
    };
    return cmocka_run_group_tests_name("files", tests, NULL, NULL);
}
