/* The drawing of `graph`, for events whose times and order are known. */
#include "dot.h"
#include "host_double.h"

static json_t *graph_of(const hd_profile_event *events, size_t count)
{
    host_double host = {.plugin = "graph", .output = "graph"};
    double_run(&host, events, count);
    assert_string_equal(host.warning, "");
    return read_dot("graph");
}

/* `expected` names the marked tasks and then the marked edges, in the file's order. */
static void assert_critical(const json_t *dot, const char *expected, const char *length)
{
    GString *marked = g_string_new(NULL);
    const char *const tables[] = {"tasks", "edges"};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        const char *name;
        json_t *one;
        json_object_foreach(json_object_get(dot, tables[i]), name, one)
        {
            if (strstr(string_at(one, "class"), "critical"))
                g_string_append_printf(marked, "%s%s", marked->len ? " " : "", name);
        }
    }
    assert_string_equal(marked->str, expected);
    assert_string_equal(strrchr(string_at(dot, "label"), ':') + 2, length);
    g_string_free(marked, TRUE);
}

static void an_edge_has_every_reason_once(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        TASK(0, 1, 0),
        USE(WRITE, BUFFER_A, 0, 100),
        RUN(0, 0, 2, 20, 30), /* another lane's batch comes between */
        EVENT_(TASK, 0, 0, task, 9, 0, 0),
        USE(READ, BUFFER_B, 0, 16),
        ROWS(4, 64),
        USE(READWRITE, 7, 0, 2),
        ROWS(2, 4),
        PLANES(3, 32),
        TASK(0, 2, 0),
        USE(READ, BUFFER_A, 50, 100),
        USE(READWRITE, BUFFER_A, 50, 100), /* the same reason again */
        USE(READ, BUFFER_A, 100, 8),       /* beside it */
        USE(UNTRACKED, BUFFER_A, 0, 8),
        USE(READ, BUFFER_B, 0, 256), /* both read */
        USE(WRITE, BUFFER_B, 72, 16),
        ROWS(4, 64),
        USE(WRITE, 7, 0, 1000),
        EDGE(READ_AFTER_WRITE, 1, 2),
        EDGE(AFTER, 1, 9),
        EDGE(AFTER, 1, 2),
    };
    json_t *dot = graph_of(events, G_N_ELEMENTS(events));
    assert_int_equal(dot_count(dot, "edges"), 2);
    assert_string_equal(dot_edge(dot, 1, 2, "label"),
                        "after|RAW a: bytes 50 to 99|WAR b: 3 rows (pitch 64) of 8 bytes at 72|"
                        "WAW buffer 7: 3 planes (pitch 32) of 2 rows (pitch 4) of 2 bytes at 0");
    assert_string_equal(dot_edge(dot, 1, 9, "label"), "after");
    json_decref(dot);
}

static void unusual_edges_are_explained_too(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        TASK(0, 1, 0),
        USE(COMMUTE, BUFFER_A, 0, 8),
        USE(WRITE, BUFFER_B, 0, 8),
        TASK(0, 2, 0), /* ordered by b alone */
        USE(COMMUTE, BUFFER_A, 0, 8),
        USE(READ, BUFFER_B, 0, 8),
        EDGE(READ_AFTER_WRITE, 1, 2),
        TASK(0, 3, 0), /* ordered though it commutes */
        USE(COMMUTE, BUFFER_A, 0, 8),
        EDGE(READ_AFTER_WRITE, 2, 3),
        TASK(0, 4, 0), /* with too many reasons */
        USE(READ, BUFFER_B, 0, 1),
        USE(READ, BUFFER_B, 1, 1),
        USE(READ, BUFFER_B, 2, 1),
        USE(READ, BUFFER_B, 3, 1),
        USE(READ, BUFFER_B, 4, 1),
        USE(READ, BUFFER_B, 5, 1),
        EDGE(READ_AFTER_WRITE, 1, 4),
        EDGE(WRITE_AFTER_READ, 3, 4),                  /* they share nothing */
        EVENT_(EDGE, PROGRAM_LANE, 99, edge, 5, 4, 0), /* a newer hazard, to an unknown task */
        {.kind = 40, .lane = 1},
    };
    json_t *dot = graph_of(events, G_N_ELEMENTS(events));
    assert_string_equal(dot_edge(dot, 1, 2, "label"), "RAW b: bytes 0 to 7");
    assert_string_equal(dot_edge(dot, 2, 3, "label"), "RAW a: bytes 0 to 7");
    assert_string_equal(dot_edge(dot, 1, 4, "label"),
                        "RAW b: bytes 0 to 0|RAW b: bytes 1 to 1|RAW b: bytes 2 to 2|"
                        "RAW b: bytes 3 to 3|and more");
    assert_string_equal(dot_edge(dot, 3, 4, "label"), "no shared bytes");
    assert_string_equal(dot_edge(dot, 4, 5, "label"), "no shared bytes");
    assert_string_equal(dot_task(dot, 5, "label"), "task #5");
    json_decref(dot);
}

static void the_critical_path_goes_by_run_time(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        RUN(0, 0, 9, 0, 100),
        RUN(0, 0, 2, 100, 110), /* pauses for long, but runs for only 30 */
        BLOCK(1, 0, 2, 700, 720),
        RUN(0, 0, 3, 110, 160), /* two blocks side by side take 55 */
        BLOCK(1, 0, 3, 115, 165),
        RUN(0, 0, 4, 200, 230), /* 60 in all, across an acquire */
        RUN(0, 0, 6, 300, 330),
        RUN(0, 0, 1, 800, 805),
        EDGE(AFTER, 9, 2),
        EDGE(AFTER, 9, 3),
        EDGE(AFTER, 9, 4),
        EDGE(AFTER, 4, 5),
        EDGE(AFTER, 5, 6),
        EDGE(AFTER, 4, 6),
        EDGE(AFTER, 2, 1),
        EDGE(AFTER, 3, 1),
        EDGE(AFTER, 6, 1),
        EDGE(AFTER, 9, 1), /* between two tasks of the path, but not on it */
    };
    json_t *dot = graph_of(events, G_N_ELEMENTS(events));
    assert_critical(dot, "1 4 6 9 6>1 9>4 4>6", "165 ns");
    assert_string_equal(dot_task(dot, 2, "label"), "k0 #2|30 ns");
    assert_string_equal(dot_task(dot, 3, "label"), "k0 #3|55 ns");
    json_decref(dot);
}

static void a_parent_holds_its_children_and_lasts_until_they_end(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        RUN(1, 2, 7000, 40, 140), /* long before the submissions arrive */
        TASK(2, 7000, 1025),
        TASK(0, 10, 0),
        TASK(0, 11, 0),
        TASK(0, 12, 0),
        TASK(1, 1025, 10), /* a replay, which has no run */
        TASK(2, 5, 10),
        TASK(2, 1026, 10),
        TASK(2, 3000, 11),
        EDGE(AFTER, 1025, 1026),
        EDGE(AFTER, 10, 12),
        EDGE(AFTER, 11, 12),
        RUN(0, 0, 10, 0, 10),
        RUN(0, 2, 5, 10, 60),
        RUN(0, 2, 1026, 400, 420),
        RUN(0, 0, 11, 500, 600), /* its child runs beside it, and adds only 10 */
        RUN(1, 2, 3000, 510, 610),
        RUN(0, 0, 12, 700, 701),
    };
    json_t *dot = graph_of(events, G_N_ELEMENTS(events));
    const uint64_t parents[][2] = {{10, 0}, {11, 0},    {12, 0},    {1025, 10},
                                   {5, 10}, {1026, 10}, {3000, 11}, {7000, 1025}};
    assert_int_equal(dot_count(dot, "tasks"), G_N_ELEMENTS(parents));
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++)
        assert_int_equal(dot_parent(dot, parents[i][0]), parents[i][1]);
    assert_string_equal(dot_task(dot, 10, "label"), "k0 #10|10 ns|130 ns with children");
    assert_string_equal(dot_task(dot, 11, "label"), "k0 #11|100 ns|110 ns with children");
    assert_critical(dot, "10 1025 7000 1026 12 1025>1026 10>12", "131 ns");
    json_decref(dot);
}

static void outcomes_are_told_apart(void **state)
{
    (void)state;
    const hd_profile_event events[] = {
        RUN(0, 0, 1, 0, 10),          RUN(0, 0, 2, 10, 15),
        FAULT(0, 2, 2, HD_FAILED),    FAULT(1, 3, 2, HD_FAILED),
        FAULT(1, 4, 4, HD_CANCELLED), FAULT(1, 5, 5, HD_ELIDED),
        FAULT(1, 6, 5, HD_ELIDED),    TASK(2, 7, 0),
    };
    const char *const expected[][2] = {{"ran critical", "k0 #1|10 ns"},
                                       {"failed", "k0 #2|5 ns|failed"},
                                       {"skipped", "k1 #3|skipped because of #2"},
                                       {"cancelled", "k1 #4|cancelled"},
                                       {"elided", "k1 #5|elided"},
                                       {"elided", "k1 #6|elided because of #5"},
                                       {"no-run", "k2 #7"}};
    json_t *dot = graph_of(events, G_N_ELEMENTS(events));
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        assert_string_equal(dot_task(dot, i + 1, "class"), expected[i][0]);
        assert_string_equal(dot_task(dot, i + 1, "label"), expected[i][1]);
    }
    json_decref(dot);
}

static void no_events_give_an_empty_graph(void **state)
{
    (void)state;
    json_t *dot = graph_of(NULL, 0);
    assert_int_equal(dot_count(dot, "tasks"), 0);
    assert_critical(dot, "", "0 ns");
    json_decref(dot);
}

/* `extra` more children of task 2 follow the others. */
static char *run_limited(host_double *host, int max_tasks, uint64_t extra, bool backwards)
{
    const hd_profile_event events[] = {
        TASK(0, 1, 0),      TASK(0, 2, 0),       TASK(0, 3, 0),        TASK(0, 4, 3),
        TASK(0, 6, 2),      TASK(0, 7, 2),       TASK(0, 8, 2),        EDGE(AFTER, 1, 2),
        EDGE(AFTER, 2, 3),  EDGE(AFTER, 8, 6),   EDGE(AFTER, 6, 7),    RUN(0, 0, 1, 0, 5),
        RUN(0, 0, 6, 5, 9), RUN(0, 0, 7, 9, 10), RUN(0, 0, 3, 10, 99),
    };
    size_t count = G_N_ELEMENTS(events) + extra;
    *host = (host_double){.plugin = "graph", .output = "graph", .max_tasks = max_tasks};
    double_open(host);
    for (size_t step = 0; step < count; step++) {
        size_t i = backwards ? count - 1 - step : step;
        hd_profile_event event = i < G_N_ELEMENTS(events) ? events[i] : TASK(0, i, 2);
        assert_int_equal(double_send(host, &event, 1), HD_OK);
    }
    assert_int_equal(double_close(host), HD_OK);
    return read_text("graph");
}

static void check_limit(uint64_t extra, const char *notice, const char *left_out)
{
    host_double host;
    g_autofree char *forwards = run_limited(&host, 4, extra, false);
    g_autofree char *backwards = run_limited(&host, 4, extra, true);
    assert_string_equal(forwards, backwards);
    assert_contains(host.warning, notice);
    assert_true(g_str_has_prefix(forwards, "// Incomplete: only 4 of "));
    json_t *dot = read_dot("graph");
    assert_contains(string_at(dot, "label"), notice);
    assert_int_equal(dot_count(dot, "tasks"), 4);
    assert_int_equal(dot_count(dot, "edges"), 2);
    assert_contains(dot_task(dot, 2, "label"), left_out);
    assert_critical(dot, "1 2 6 7 1>2 6>7", "10 ns");
    json_decref(dot);
}

static void the_limit_draws_the_first_in_serial_order_and_says_so(void **state)
{
    (void)state;
    host_double host;
    g_autofree char *whole = run_limited(&host, 7, 0, false);
    assert_string_equal(host.warning, "");
    assert_true(g_str_has_prefix(whole, "digraph"));
    check_limit(0, "only 4 of 7 tasks are drawn", "children left out: 1");
    /* More than are held in memory. */
    check_limit(20000, "only 4 of 20007 tasks are drawn", "children left out: 20001");
}

static void long_chains_and_deep_nests_are_written(void **state)
{
    (void)state;
    enum {
        COUNT = 10000
    };
    for (int nested = 0; nested < 2; nested++) {
        host_double host = {.plugin = "graph", .output = "graph", .max_tasks = COUNT};
        double_open(&host);
        for (uint64_t id = COUNT, time = 0; id > 0; id--, time++) {
            const hd_profile_event events[] = {RUN(0, 0, id, time, time + 1),
                                               nested ? TASK(0, id, id + 1)
                                                      : EDGE(AFTER, id + 1, id)};
            assert_int_equal(double_send(&host, events, id < COUNT ? 2 : 1), HD_OK);
        }
        assert_int_equal(double_close(&host), HD_OK);
        json_t *dot = parse_dot("graph");
        assert_int_equal(dot_count(dot, "tasks"), COUNT);
        assert_int_equal(dot_parent(dot, 1), nested ? 2 : 0);
        assert_contains(string_at(dot, "label"), "blue): 10.00 us");
        json_decref(dot);
    }
}

/* `written` is as parse_dot gives it, and `shown` as it stands in a picture. */
static void assert_name_becomes(const char *name, const char *written, const char *shown)
{
    const hd_profile_event events[] = {TASK(0, 1, 0), USE(WRITE, BUFFER_A, 0, 8), TASK(0, 2, 0),
                                       USE(READ, BUFFER_A, 0, 8), EDGE(READ_AFTER_WRITE, 1, 2)};
    double_run(&(host_double){.plugin = "graph", .output = "graph", .name = name}, events,
               G_N_ELEMENTS(events));
    json_t *dot = parse_dot("graph");
    g_autofree char *task = g_strconcat(written, " #1", NULL);
    g_autofree char *edge = g_strconcat("RAW ", written, ": bytes 0 to 7", NULL);
    assert_string_equal(dot_task(dot, 1, "label"), task);
    assert_string_equal(dot_edge(dot, 1, 2, "label"), edge);
    json_decref(dot);

    g_autofree char *picture = render_dot("graph", "svg");
    g_autofree char *element = g_strconcat(">", shown, " #1<", NULL);
    if (picture)
        assert_contains(picture, element);
}

static void any_name_is_shown_as_it_is(void **state)
{
    (void)state;
    assert_name_becomes("\"];} \\N\\n %s\\", "\"];} \\N\\n %s\\", "&quot;];} \\N\\n %s\\");
    assert_name_becomes("<b>&lt;", "<b>&amp;lt;", "&lt;b&gt;&amp;lt;");
    assert_name_becomes("a\n\x1b", "a\\u000a\\u001b", "a\\u000a\\u001b");
    assert_name_becomes("\xc3\xa9\xff", "\xc3\xa9\xef\xbf\xbd", "\xc3\xa9\xef\xbf\xbd");
    g_autofree char *huge = g_strnfill(100000, '\\');
    g_autofree char *cut = g_strdup_printf("%.64s...", huge);
    assert_name_becomes(huge, cut, cut);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(an_edge_has_every_reason_once),
        IN_FOLDER(unusual_edges_are_explained_too),
        IN_FOLDER(the_critical_path_goes_by_run_time),
        IN_FOLDER(a_parent_holds_its_children_and_lasts_until_they_end),
        IN_FOLDER(outcomes_are_told_apart),
        IN_FOLDER(no_events_give_an_empty_graph),
        IN_FOLDER(the_limit_draws_the_first_in_serial_order_and_says_so),
        IN_FOLDER(long_chains_and_deep_nests_are_written),
        IN_FOLDER(any_name_is_shown_as_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
