/* The edges and data that a record implies, with chosen times. */
#include "events.h"

#define X(mode) USE(mode, BUFFER_A, 0, 8)
#define Y(mode) USE(mode, BUFFER_B, 0, 16)
/* Task n runs from 100 n to 100 n + 10. */
#define IN_TURN(id) RUN(0, 0, id, UINT64_C(100) * (id), UINT64_C(100) * (id) + 10)

static void add_events(GArray *all, const hd_profile_event *events, size_t count)
{
    g_array_append_vals(all, events, (guint)count);
}

static void inferred_and_recorded_edges_are_united(void **state)
{
    (void)state;
    g_autoptr(dag) graph = read_events(
        EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, X(READ)), SUBMIT(3, 0, X(READ), X(READ)),
               SUBMIT(4, 0, X(WRITE)), SUBMIT(5, 0, X(UNTRACKED), USE(WRITE, BUFFER_A, 4, 0)),
               EDGE(READ_AFTER_WRITE, 1, 2), EDGE(AFTER, 2, 5), EDGE(AFTER, 2, 5),
               EDGE(AFTER, 99, 5) /* an event */, IN_TURN(1), IN_TURN(2), IN_TURN(3), IN_TURN(4),
               IN_TURN(5)));
    assert_int_equal(graph->task_count, 5);
    assert_edges(graph, 5, "1>2 1>3 1>4 2>4 2>5 3>4");
    assert_uses(graph, 3, "r8");
    assert_uses(graph, 5, "");
}

static void a_finished_writer_of_other_bytes_is_not_followed(void **state)
{
    (void)state;
    g_autoptr(dag) graph =
        read_events(EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, Y(WRITE)), SUBMIT(3, 250, X(READ)),
                           EDGE(READ_AFTER_WRITE, 2, 3), IN_TURN(1), IN_TURN(2), IN_TURN(3)));
    assert_edges(graph, 3, "1>3");
}

static void tiles_are_one_datum_each(void **state)
{
    (void)state;
    const uint64_t side = 40, pitch = side * 64;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(hd_profile_event));
    for (uint64_t i = 0; i < side * side; i++)
        add_events(events,
                   EVENTS(SUBMIT(i + 1, 0, USE(WRITE, 0, i / side * 8 * pitch + i % side * 64, 64),
                                 ROWS(8, pitch))));
    add_events(events, EVENTS(SUBMIT(9999, 0, USE(READ, 0, 0, side * 8 * pitch))));
    g_autoptr(dag) graph = read_events((hd_profile_event *)events->data, events->len);
    assert_int_equal(graph->datum_count, side * side);
    for (uint32_t i = 0; i < graph->datum_count; i++)
        assert_int_equal(graph->data[i].bytes, 512);
    assert_int_equal(graph->tasks[side * side].first_predecessor, 0);
    assert_int_equal(graph->tasks[side * side + 1].first_predecessor, side * side);
}

/* Followed exactly, the first buffer would give 50 million uses, and the second 2^40 rows. */
static void tangled_regions_are_cut_roughly(void **state)
{
    (void)state;
    const uint64_t count = 10000, rows = UINT64_C(1) << 40;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(hd_profile_event));
    for (uint64_t id = 1; id <= count; id++)
        add_events(events, EVENTS(SUBMIT(id, 0, USE(READWRITE, 0, 0, 16 * id))));
    add_events(events, EVENTS(SUBMIT(count + 1, 0, USE(WRITE, 1, 0, 1), ROWS(rows, 2)),
                              SUBMIT(count + 2, 0, USE(READ, 1, 0, 1), ROWS(rows, 3)),
                              SUBMIT(count + 3, 0, USE(WRITE, 2, 0, 8)),
                              SUBMIT(count + 4, 0, USE(READ, 2, 0, 4)), EDGE(AFTER, 1, 2),
                              IN_TURN(1), IN_TURN(2), IN_TURN(count)));
    g_autoptr(dag) graph = try_events(NULL, (hd_profile_event *)events->data, events->len);
    assert_said("warning", "regions of 2 buffers overlap in too many ways");
    assert_uses(graph, 1, "rw10000");
    assert_int_equal(graph->tasks[count].first_use - graph->tasks[count - 1].first_use, 16);
    assert_int_equal(graph->tasks[graph->task_count].first_predecessor, 2);
    assert_true(follows(graph, 1, 0) && follows(graph, count + 3, count + 2));
}

static void work_after_a_wait_follows_what_had_finished(void **state)
{
    (void)state;
    g_autoptr(dag) graph =
        read_events(EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, X(READ)), SUBMIT(3, 0),
                           WAIT(5, 220), SUBMIT(4, 230, Y(WRITE)), SUBMIT(5, 231, Y(READ)),
                           WAIT(240, 250), WAIT(260, 420), SUBMIT(6, 430), WAIT(440, 700),
                           IN_TURN(1), IN_TURN(2), IN_TURN(3), IN_TURN(4), IN_TURN(5), IN_TURN(6)));
    assert_edges(graph, 6, "1>2 2>4 3>6 4>5 4>6");
    assert_int_equal(graph->task_count, 8);
    assert_string_equal(kernel_of(graph, 3), "end of wait");
    assert_int_equal(graph->run->tasks[3].submitted, 220);
}

static void a_wait_holds_across_the_next(void **state)
{
    (void)state;
    g_autoptr(dag) graph =
        read_events(EVENTS(SUBMIT(1, 0), SUBMIT(2, 0), WAIT(5, 120), SUBMIT(3, 130), WAIT(140, 220),
                           SUBMIT(4, 230), IN_TURN(1), IN_TURN(2), IN_TURN(3), IN_TURN(4)));
    assert_edges(graph, 4, "1>3 1>4 2>4");
}

static void children_lie_between_their_parents_start_and_its_successors(void **state)
{
    (void)state;
    g_autoptr(dag) graph = read_events(
        EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, Y(WRITE)), SUBMIT(3, 0, X(READWRITE), Y(READ)),
               SUBMIT(4, 0, X(READ)), CHILD(7, 3, 301, X(READWRITE)), CHILD(8, 3, 302, X(READ)),
               CHILD(9, 3, 309), CHILD(5, 8, 325), IN_TURN(1), IN_TURN(2), IN_TURN(3),
               RUN(1, 0, 7, 302, 305), RUN(1, 0, 8, 320, 326), RUN(1, 0, 9, 330, 340),
               RUN(1, 0, 5, 340, 350), IN_TURN(4)));
    assert_edges(graph, 9, "1>3 1>7 2>3 2>7 3>4 3>9 5>4 7>8 8>4 8>5 9>4");
    assert_uses(graph, 3, "r16");
    assert_uses(graph, 7, "rw8");
    assert_int_equal(task_with_id(graph, 4), graph->task_count - 1);
}

static void a_parents_pause_is_a_wait_for_its_children(void **state)
{
    (void)state;
    g_autoptr(dag) graph = read_events(EVENTS(SUBMIT(1, 0), CHILD(2, 1, 101), CHILD(3, 1, 255),
                                              CHILD(4, 1, 256), IN_TURN(1), IN_TURN(2),
                                              BLOCK(0, 0, 1, 250, 260), IN_TURN(3), IN_TURN(4)));
    assert_edges(graph, 4, "2>3 2>4");
    assert_int_equal(graph->tasks[0].duration, 20);
}

static void families_may_be_very_deep(void **state)
{
    (void)state;
    const uint64_t depth = 50000;
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(hd_profile_event));
    for (uint64_t id = 1; id <= depth; id++)
        add_events(events, EVENTS(CHILD(id, id - 1, 100 * id - 91, X(READWRITE))));
    for (uint64_t id = 1; id <= depth; id++)
        add_events(events, EVENTS(IN_TURN(id)));
    g_autoptr(dag) graph = read_events((hd_profile_event *)events->data, events->len);
    assert_int_equal(graph->task_count, 2 * depth - 1);
    assert_int_equal(graph->tasks[graph->task_count].first_predecessor, 3 * (depth - 1));
}

static void commuting_tasks_keep_the_order_in_which_they_ran(void **state)
{
    (void)state;
    g_autoptr(dag) graph = read_events(EVENTS(
        SUBMIT(1, 0, X(READ)), SUBMIT(2, 0, X(COMMUTE)), SUBMIT(3, 0, X(COMMUTE)), CHILD(6, 3, 200),
        SUBMIT(4, 0, X(COMMUTE)), SUBMIT(5, 0, X(READ)), IN_TURN(1), RUN(0, 0, 4, 150, 160),
        RUN(0, 0, 3, 200, 210), RUN(0, 0, 6, 210, 220), RUN(0, 0, 2, 300, 310), IN_TURN(5)));
    assert_edges(graph, 6, "1>2 1>3 1>4 1>5 1>6 2>5 3>2 3>5 4>3 4>5 4>6 6>2 6>5");
    assert_uses(graph, 2, "rw8");
}

static void reducing_tasks_are_independent(void **state)
{
    (void)state;
    g_autoptr(dag) graph = read_events(
        EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, X(REDUCE), Y(READ)), SUBMIT(3, 0, X(REDUCE)),
               SUBMIT(4, 0, X(READWRITE)), IN_TURN(1), IN_TURN(2), IN_TURN(3), IN_TURN(4)));
    assert_edges(graph, 4, "1>4 2>4 3>4");
    assert_uses(graph, 2, "r16");
}

static void after_an_early_release_a_task_follows_the_start(void **state)
{
    (void)state;
    g_autoptr(dag) graph = read_events(
        EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, X(READWRITE), Y(WRITE)), SUBMIT(3, 0, X(READ)),
               EDGE(READ_AFTER_WRITE, 2, 3), SUBMIT(4, 0, Y(READ)), IN_TURN(1),
               RUN(1, 0, 2, 200, 9000), IN_TURN(3), RUN(0, 0, 4, 9000, 9010)));
    assert_edges(graph, 4, "1>2 1>3 2>4");
}

static void clocks_that_disagree_cost_no_edge(void **state)
{
    (void)state;
    const hd_worker_info any = {sizeof any, "gpu0", "gpu", "queue", 0, -1, -1, -1, 0};
    const hd_worker_info *const lanes[] = {&any, &any};
    host_double host = {.profile = {.lanes = lanes, .lane_count = 2, .worker_count = 1}};
    g_autoptr(dag) graph =
        try_events(&host, EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, X(READWRITE)),
                                 SUBMIT(3, 0, X(READ)), RUN(0, 0, 1, 0, 50000),
                                 RUN(1, 0, 2, 10000, 90000), RUN(0, 0, 3, 60000, 70000)));
    assert_edges(graph, 3, "1>2 2>3");
    g_autoptr(dag) on_cores = try_events(NULL, EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, X(READ)),
                                                      IN_TURN(1), RUN(1, 0, 2, 90, 250)));
    assert_edges(on_cores, 2, "1>2");
}

static void tasks_without_a_run_only_order_others(void **state)
{
    (void)state;
    host_double host = {.name = "acquire"};
    g_autoptr(dag) graph =
        try_events(&host, EVENTS(SUBMIT(1, 0, X(WRITE)), SUBMIT(2, 0, X(READWRITE)),
                                 FAULT(0, 2, 1, HD_FAILED), TASK(0, 3, 0), X(READ), TERMS(0, 0),
                                 SUBMIT(4, 0, X(WRITE)), IN_TURN(1), IN_TURN(4)));
    assert_edges(graph, 4, "1>2 2>3 2>4 3>4");
    assert_true(graph->tasks[1].blocks == 0 && graph->run->tasks[1].status == HD_FAILED);
    assert_uses(graph, 2, "");
    assert_uses(graph, 3, "r8");
}

static void a_simulation_has_only_the_edges_that_it_gave(void **state)
{
    (void)state;
    host_double host = {.profile.simulated_machine = "laptop"};
    g_autoptr(dag) graph =
        try_events(&host, EVENTS(SUBMIT(3, 0, X(WRITE)), SUBMIT(1, 0, X(READ)), WAIT(0, 150),
                                 SUBMIT(2, 160, X(WRITE)), EDGE(AFTER, 3, 2), RUN(0, 0, 3, 0, 5),
                                 IN_TURN(1), IN_TURN(2)));
    assert_string_equal(graph->run->simulated_machine, "laptop");
    assert_true(graph->task_count == 3 && graph->tasks[0].id == 3);
    assert_edges(graph, 3, "3>2");
    assert_uses(graph, 1, "r8");
}

int run_flattening_tests(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(inferred_and_recorded_edges_are_united),
        IN_FOLDER(a_finished_writer_of_other_bytes_is_not_followed),
        IN_FOLDER(tiles_are_one_datum_each),
        IN_FOLDER(tangled_regions_are_cut_roughly),
        IN_FOLDER(work_after_a_wait_follows_what_had_finished),
        IN_FOLDER(a_wait_holds_across_the_next),
        IN_FOLDER(children_lie_between_their_parents_start_and_its_successors),
        IN_FOLDER(a_parents_pause_is_a_wait_for_its_children),
        IN_FOLDER(families_may_be_very_deep),
        IN_FOLDER(commuting_tasks_keep_the_order_in_which_they_ran),
        IN_FOLDER(reducing_tasks_are_independent),
        IN_FOLDER(after_an_early_release_a_task_follows_the_start),
        IN_FOLDER(clocks_that_disagree_cost_no_edge),
        IN_FOLDER(tasks_without_a_run_only_order_others),
        IN_FOLDER(a_simulation_has_only_the_edges_that_it_gave),
    };
    return cmocka_run_group_tests_name("flattening", tests, NULL, NULL);
}
