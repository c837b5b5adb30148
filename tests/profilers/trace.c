/* The timeline of `trace`, for events whose times and order are known. */
#include "host_double.h"

#include <signal.h>
#include <sys/resource.h>

static json_t *trace_of(const hd_profile_event *events, size_t count)
{
    double_run(&(host_double){.plugin = "trace", .output = "trace"}, events, count);
    return read_trace("trace");
}

static void assert_event(const json_t *trace, const json_t *event, const char *name,
                         const char *lane, int64_t time)
{
    assert_string_equal(string_at(event, "name"), name);
    assert_string_equal(lane_name(trace, event), lane);
    assert_int_equal(nanoseconds_at(event, "ts"), time);
}

/* Returns the limit to go back to. */
static struct rlimit limit_file_size(rlim_t bytes)
{
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max}), 0);
    return usual;
}

static void arrows_are_drawn_once_in_any_order_of_arrival(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        EDGE(WRITE_AFTER_WRITE, 1, 2), /* before both ends */
        RUN(1, 0, 2, 200, 300),
        RUN(1, 0, 4, 300, 400),
        EDGE(WRITE_AFTER_READ, 2, 3), /* between them */
        RUN(0, 0, 1, 100, 200),
        RUN(0, 0, 3, 300, 400),
        BLOCK(0, 0, 4, 400, 500),
        EDGE(AFTER, 1, 4),            /* after both */
        EDGE(READ_AFTER_WRITE, 1, 2), /* again, and stronger */
        EDGE(AFTER, 1, 2),
        EDGE(READ_AFTER_WRITE, 1, 5), /* 5 never runs */
        EDGE(READ_AFTER_WRITE, 5, 6),
        EDGE(WRITE_AFTER_WRITE, 3, 6),
        RUN(1, 0, 6, 600, 700),
    };
    json_t *trace = trace_of(events, G_N_ELEMENTS(events));
    assert_arrows(trace, 1, "1>2:RAW 1>4:after 2>3:WAR 3>6:WAW");
    assert_int_equal(count_with(trace, "cat", "block"), 1);
    json_decref(trace);

    host_double plain = {.plugin = "trace", .output = "trace", .no_arrows = true};
    double_run(&plain, events, G_N_ELEMENTS(events));
    trace = read_trace("trace");
    assert_arrows(trace, 1, "");
    assert_int_equal(count_with(trace, "cat", "task"), 5);
    json_decref(trace);
}

/* Ids this far apart straddle each packed field. */
static void arrows_span_any_distance(void **state)
{
    (void)state;
    enum {
        STRIDE = 1 << 20
    };
    const hd_profile_event events[] = {
        EDGE(AFTER, 1, STRIDE),
        EDGE(AFTER, 1, STRIDE + 1),
        EDGE(AFTER, 2, STRIDE + 1),
        EDGE(AFTER, STRIDE, STRIDE + 128),
        EDGE(AFTER, STRIDE, STRIDE + 256),
        EDGE(AFTER, STRIDE, STRIDE + 128),
        EDGE(AFTER, STRIDE, STRIDE + 1),
        EDGE(AFTER, 1, STRIDE + 1),
        RUN(0, 0, 1, 0, 10),
        RUN(0, 0, 2, 10, 20),
        RUN(0, 0, STRIDE, 20, 30),
        RUN(0, 0, STRIDE + 1, 30, 40),
        RUN(0, 0, STRIDE + 128, 40, 50),
        RUN(0, 0, STRIDE + 256, 50, 60),
    };
    json_t *trace = trace_of(events, G_N_ELEMENTS(events));
    assert_arrows(trace, 1,
                  "1048576>1048577:after 1048576>1048704:after 1048576>1048832:after "
                  "1>1048576:after 1>1048577:after 2>1048577:after");
    json_decref(trace);
}

/* A chain whose ids jump about over 62 bits, so that many of them compete for a slot. */
static void ids_need_be_neither_dense_nor_in_order(void **state)
{
    (void)state;
    enum {
        LENGTH = 20000
    };
    host_double host = {.plugin = "trace", .output = "trace"};
    double_open(&host);
    for (uint64_t i = 1, previous = 0; i <= LENGTH; i++) {
        uint64_t id = (i / 4 * UINT64_C(0xd1342543de82ef95) >> 4 << 2) + i % 4;
        const hd_profile_event events[] = {RUN(0, 0, id, 10 * i, 10 * i + 10),
                                           EDGE(AFTER, previous, id)};
        assert_int_equal(double_send(&host, events, previous ? 2 : 1), HD_OK);
        previous = id;
    }
    assert_int_equal(double_close(&host), HD_OK);

    json_t *trace = read_json("trace");
    json_t *ends = events_with(trace, "cat", "edge");
    assert_int_equal(json_array_size(ends), 2 * (LENGTH - 1));
    for (size_t i = 0; i < json_array_size(ends); i++)
        assert_int_equal(nanoseconds_at(json_array_get(ends, i), "ts"), 15 + (i + 1) / 2 * 10);
    json_decref(ends);
    json_decref(trace);
}

static void arrows_leave_the_piece_that_ran_before_them(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        BLOCK(1, 0, 1, 500, 900),                         /* 1 pauses, and goes on elsewhere */
        RUN(0, 0, 1, 100, 200),   RUN(0, 0, 2, 300, 400), /* released during the pause */
        RUN(0, 0, 3, 520, 540),                           /* released early in the second piece */
        RUN(0, 0, 4, 1000, 1100), EDGE(AFTER, 1, 2),         EDGE(AFTER, 1, 3),
        EDGE(AFTER, 1, 4),        FAULT(0, 1, 1, HD_FAILED),
    };
    json_t *trace = trace_of(events, G_N_ELEMENTS(events));
    assert_arrows(trace, 1, "1>2:after 1>3:after 1>4:after");
    json_t *starts = events_with(trace, "ph", "s");
    assert_event(trace, json_array_get(starts, 0), "after", "worker 0 (cpu0 core)", 150);
    assert_event(trace, json_array_get(starts, 1), "after", "worker 1 (cpu0 core)", 510);
    assert_event(trace, json_array_get(starts, 2), "after", "worker 1 (cpu0 core)", 700);
    json_t *faults = events_with(trace, "cat", "fault");
    assert_event(trace, json_array_get(faults, 0), "failed", "worker 1 (cpu0 core)", 900);
    json_decref(faults);
    json_decref(starts);
    json_decref(trace);
}

static void events_for_other_profilers_take_no_room(void **state)
{
    (void)state;
    const hd_profile_event events[] = {TASK(0, 1, 0), USE(READ, BUFFER_A, 0, 8), ROWS(2, 16),
                                       PLANES(2, 64)};
    host_double host = {.plugin = "trace", .output = "trace"};
    double_open(&host);
    struct rlimit usual = limit_file_size(0);
    hd_status status = HD_OK;
    for (int i = 0; i < 10000 && status == HD_OK; i++)
        status = double_send(&host, events, G_N_ELEMENTS(events));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(status, HD_OK);
    assert_int_equal(double_close(&host), HD_OK);
}

static void phases_and_counters_are_placed(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        PHASE(1, INTAKE, 7, 10, 20),
        QUEUE(15, 3, 9),
        PHASE(PROGRAM_LANE, WINDOW, 0, 100, 200),
        PHASE(PROGRAM_LANE, WAIT, 0, 150, 300),
        PHASE(PROGRAM_LANE, RECLAIM, 5, 200, 400),
        {.kind = 40, .lane = 1},
        {.kind = 64 + HD_PROFILE_PHASE, .lane = 1},
        PHASE(0, BULK_RELEASE, 3, 500, 600),
    };
    json_t *trace = trace_of(events, G_N_ELEMENTS(events));
    json_t *phases = events_with(trace, "cat", "runtime");
    assert_int_equal(json_array_size(phases), 5);
    assert_event(trace, json_array_get(phases, 0), "intake", "worker 1 (cpu0 core)", 10);
    assert_int_equal(integer_at(args_of(json_array_get(phases, 0)), "tasks"), 7);
    assert_event(trace, json_array_get(phases, 1), "window", "program", 100);
    assert_event(trace, json_array_get(phases, 2), "wait", "program 2", 150);
    assert_event(trace, json_array_get(phases, 3), "reclaim", "program", 200);
    assert_event(trace, json_array_get(phases, 4), "bulk release", "worker 0 (cpu0 core)", 500);
    assert_int_equal(integer_at(args_of(json_array_get(phases, 4)), "buffers"), 3);

    json_t *counters = events_with(trace, "ph", "C");
    assert_int_equal(json_array_size(counters), 2);
    assert_event(trace, json_array_get(counters, 0), "ready", "program", 15);
    assert_int_equal(integer_at(args_of(json_array_get(counters, 0)), "tasks"), 3);
    assert_event(trace, json_array_get(counters, 1), "in flight", "program", 15);
    assert_int_equal(integer_at(args_of(json_array_get(counters, 1)), "tasks"), 9);
    json_decref(counters);
    json_decref(phases);
    json_decref(trace);
}

static void faults_are_marked_at_their_cause(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        RUN(0, 0, 1, 10, 20),         FAULT(1, 3, 2, HD_FAILED), FAULT(0, 2, 2, HD_FAILED),
        FAULT(1, 4, 4, HD_CANCELLED), FAULT(1, 5, 5, HD_ELIDED), RUN(1, 0, 2, 30, 40),
    };
    json_t *trace = trace_of(events, G_N_ELEMENTS(events));
    json_t *faults = events_with(trace, "cat", "fault");
    assert_int_equal(json_array_size(faults), 4);
    const json_t *skipped = json_array_get(faults, 0);
    assert_event(trace, skipped, "skipped", "worker 1 (cpu0 core)", 40);
    assert_string_equal(string_at(args_of(skipped), "kernel"), "k1");
    assert_int_equal(integer_at(args_of(skipped), "task"), 3);
    assert_int_equal(integer_at(args_of(skipped), "cause"), 2);
    assert_event(trace, json_array_get(faults, 1), "failed", "worker 1 (cpu0 core)", 40);
    assert_event(trace, json_array_get(faults, 2), "cancelled", "worker 0 (cpu0 core)", 20);
    assert_event(trace, json_array_get(faults, 3), "elided", "worker 0 (cpu0 core)", 20);
    json_decref(faults);
    json_decref(trace);
}

/* Just under, at or just over a power of two, where a packed field overflows. */
static uint64_t near_a_limit(GRand *random, int max_bits)
{
    return (UINT64_C(1) << g_rand_int_range(random, 0, max_bits)) - 1 +
           (uint64_t)g_rand_int_range(random, 0, 3);
}

/* Several chunks of the spool. */
enum {
    MANY = 12000
};

static hd_profile_event *random_runs(void)
{
    GRand *random = g_rand_new_with_seed(1);
    hd_profile_event *events = g_new(hd_profile_event, MANY);
    uint64_t time = 0;
    uint64_t task = UINT64_C(1) << 26;
    for (size_t i = 0; i < MANY; i++) {
        task += g_rand_boolean(random) ? near_a_limit(random, 18) : -near_a_limit(random, 18);
        uint64_t begin = time + near_a_limit(random, 22);
        time = begin + near_a_limit(random, i % 1000 ? 22 : 40);
        events[i] = RUN(i / 100 % 2, near_a_limit(random, 12), task, begin, time);
    }
    g_rand_free(random);
    return events;
}

/* Returns how many runs the trace has, which must be the first of `events`. */
static size_t check_runs(const hd_profile_event *events)
{
    json_t *trace = read_trace("trace");
    json_t *slices = events_with(trace, "cat", "task");
    size_t count = json_array_size(slices);
    assert_in_range(count, 1, MANY);
    for (size_t i = 0; i < count; i++) {
        const json_t *slice = json_array_get(slices, i);
        assert_int_equal(strtoul(string_at(slice, "name") + 1, NULL, 10), events[i].detail);
        assert_int_equal(integer_at(slice, "tid"), events[i].lane + 1);
        assert_int_equal(integer_at(args_of(slice), "task"), events[i].run.task);
        assert_int_equal(nanoseconds_at(slice, "ts"), events[i].run.begin);
        assert_int_equal(nanoseconds_at(slice, "dur"), events[i].run.end - events[i].run.begin);
    }
    json_decref(slices);
    json_decref(trace);
    return count;
}

static void the_spool_loses_nothing(void **state)
{
    (void)state;
    hd_profile_event *events = random_runs();
    double_run(&(host_double){.plugin = "trace", .output = "trace"}, events, MANY);
    assert_int_equal(check_runs(events), MANY);
    g_free(events);
}

static void a_full_spool_is_reported_and_the_start_is_kept(void **state)
{
    hd_profile_event *events = random_runs();
    host_double host = {.plugin = "trace", .output = "trace"};
    double_open(&host);

    struct rlimit usual = limit_file_size(100000);
    hd_status status = double_send(&host, events, MANY);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);

    assert_int_equal(status, HD_IO);
    assert_contains(host.failure, *state);
    assert_int_equal(double_close(&host), HD_IO);
    assert_true(check_runs(events) < MANY);
    g_free(events);
}

static void temporary_files_have_no_name_and_need_a_folder(void **state)
{
    host_double host = {.plugin = "trace", .output = "/dev/null"};
    double_open(&host);
    GDir *folder = g_dir_open(*state, 0, NULL);
    assert_null(g_dir_read_name(folder));
    g_dir_close(folder);
    assert_int_equal(double_close(&host), HD_OK);

    g_setenv("TMPDIR", "missing", TRUE);
    assert_int_equal(double_try_open(&host), HD_IO);
    assert_contains(host.failure, "'missing' (see TMPDIR)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(arrows_are_drawn_once_in_any_order_of_arrival),
        IN_FOLDER(arrows_span_any_distance),
        IN_FOLDER(ids_need_be_neither_dense_nor_in_order),
        IN_FOLDER(arrows_leave_the_piece_that_ran_before_them),
        IN_FOLDER(events_for_other_profilers_take_no_room),
        IN_FOLDER(phases_and_counters_are_placed),
        IN_FOLDER(faults_are_marked_at_their_cause),
        IN_FOLDER(the_spool_loses_nothing),
        IN_FOLDER(a_full_spool_is_reported_and_the_start_is_kept),
        IN_FOLDER(temporary_files_have_no_name_and_need_a_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
