/* The sums of `stats`, for events whose times are known. */
#include "host_double.h"

#include <locale.h>

static void run_sample(bool text)
{
    const hd_profile_event events[] = {
        PHASE(0, IDLE, 0, 100, 1000),
        PHASE(0, INTAKE, 3, 1000, 1200),
        RUN(0, 0, 1, 1200, 1700),
        RUN(0, 0, 2, 1800, 3300),
        RUN(0, 2, 3, 3300, 7300),
        FAULT(0, 2, 2, HD_FAILED),
        FAULT(3, 4, 2, HD_FAILED),
        FAULT(3, 5, 5, HD_CANCELLED),
        FAULT(3, 6, 5, HD_CANCELLED),
        BLOCK(1, 2, 3, 3400, 5400),
        PHASE(1, IDLE, 0, 5430, 9000),
        RUN(1, 2, 7, 9200, 11200),
        PHASE(PROGRAM_LANE, WAIT, 0, 0, 2500000),
        PHASE(PROGRAM_LANE, WAIT, 0, 1000, 501000),
        EDGE(AFTER, 1, 2),
        TASK(9, 8, 0),
        USE(READ, BUFFER_A, 0, 8),
        ROWS(2, 16),
        PLANES(2, 64),
        {.kind = 40, .lane = 1, .detail = 9},
    };
    host_double host = {.plugin = "stats", .output = "stats", .text = text};
    double_run(&host, events, G_N_ELEMENTS(events));
}

static void json_has_exact_sums(void **state)
{
    (void)state;
    run_sample(false);
    json_t *stats = read_json("stats");
    assert_json(row_of(stats, "summary", "scheduler", "ws"),
                "{'scheduler': 'ws', 'workers': 2, 'tasks': 4, 'span_ns': 10000, 'busy_ns': 10000, "
                "'utilisation': 0.5, 'overhead_ns': 530, 'overhead_per_task_ns': 133}");
    assert_int_equal(json_array_size(json_object_get(stats, "kernels")), 3);
    assert_json(row_of(stats, "kernels", "kernel", "k2"),
                "{'kernel': 'k2', 'tasks': 2, 'blocks': 3, 'total_ns': 8000, 'mean_ns': 2667, "
                "'min_ns': 2000, 'max_ns': 4000, 'share': 0.8, "
                "'failed': 0, 'skipped': 0, 'cancelled': 0, 'elided': 0}");
    assert_json(row_of(stats, "workers", "worker", "worker 1 (cpu0 core)"),
                "{'worker': 'worker 1 (cpu0 core)', 'tasks': 1, 'share': 0.25, 'busy_ns': 4000, "
                "'utilisation': 0.4, 'idle_ns': 3570, 'overhead_ns': 230, "
                "'overhead_per_task_ns': 230}");
    assert_json(row_of(stats, "phases", "phase", "wait"),
                "{'phase': 'wait', 'lane': 'program', 'count': 2, 'total_ns': 3000000, "
                "'mean_ns': 1500000}");
    json_decref(stats);
}

static void text_has_exact_sums(void **state)
{
    (void)state;
    run_sample(true);
    char *text = read_text("stats");
    assert_string_equal(
        text,
        "Heddle statistics\n"
        "\n"
        "scheduler  workers  tasks      span      busy  utilisation  overhead  overhead_per_task\n"
        "ws               2      4  10.00 us  10.00 us        50.0%    530 ns             133 ns\n"
        "\n"
        "kernel  tasks  blocks    total     mean      min      max  share  failed  skipped"
        "  cancelled\n"
        "k2          2       3  8.00 us  2.67 us  2.00 us  4.00 us  80.0%       0        0"
        "          0\n"
        "k0          2       2  2.00 us  1.00 us   500 ns  1.50 us  20.0%       1        0"
        "          0\n"
        "k3          0       0     0 ns     0 ns     0 ns     0 ns   0.0%       0        2"
        "          1\n"
        "\n"
        "worker                tasks  share     busy  utilisation     idle  overhead"
        "  overhead_per_task\n"
        "worker 0 (cpu0 core)      3  75.0%  6.00 us        60.0%   900 ns    300 ns"
        "             100 ns\n"
        "worker 1 (cpu0 core)      1  25.0%  4.00 us        40.0%  3.57 us    230 ns"
        "             230 ns\n"
        "\n"
        "phase      lane  count    total     mean\n"
        "wait    program      2  3.00 ms  1.50 ms\n"
        "idle    workers      2  4.47 us  2.23 us\n"
        "intake  workers      1   200 ns   200 ns\n");
    g_free(text);
}

static void no_events_give_zeros(void **state)
{
    (void)state;
    double_run(&(host_double){.plugin = "stats", .output = "stats"}, NULL, 0);
    json_t *stats = read_json("stats");
    assert_json(json_object_get(stats, "kernels"), "[]");
    assert_json(json_object_get(stats, "summary"),
                "[{'scheduler': 'ws', 'workers': 2, 'tasks': 0, 'span_ns': 0, 'busy_ns': 0, "
                "'utilisation': 0.0, 'overhead_ns': 0, 'overhead_per_task_ns': 0}]");
    json_decref(stats);
}

/* Takes an installed locale, or compiles one that has nothing but a decimal comma. */
static bool use_decimal_comma(const char *folder)
{
    if (setlocale(LC_NUMERIC, "de_DE.UTF-8"))
        return true;
    static const char source[] = "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\n"
                                 "grouping 3\nEND LC_NUMERIC\n";
    char *ignored = NULL;
    assert_true(g_file_set_contents("source", source, -1, NULL));
    g_spawn_command_line_sync("localedef -c -i ./source ./comma", NULL, &ignored, NULL, NULL);
    g_free(ignored);
    g_setenv("LOCPATH", folder, TRUE);
    bool found = setlocale(LC_NUMERIC, "comma") != NULL;
    g_unsetenv("LOCPATH");
    return found;
}

static void numbers_ignore_the_locale(void **state)
{
    if (!use_decimal_comma(*state))
        skip();
    assert_string_equal(localeconv()->decimal_point, ",");
    text_has_exact_sums(state);
    json_has_exact_sums(state);
    double_run(&(host_double){.plugin = "trace", .output = "trace"},
               &RUN(0, 0, 1, 1234567, 1234570), 1);
    assert_non_null(setlocale(LC_NUMERIC, "C"));
    char *trace = read_text("trace");
    assert_contains(trace, "\"ts\":1234.567,\"dur\":0.003,");
    g_free(trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(json_has_exact_sums),
        IN_FOLDER(text_has_exact_sums),
        IN_FOLDER(no_events_give_zeros),
        IN_FOLDER(numbers_ignore_the_locale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
