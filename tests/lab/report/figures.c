/* The report's figures, against runs that are small enough to work out by hand. */
#include "lab/report/figures.h"
#include "lab/report/matching.h"
#include "lab/report/page.h"
#include "story.h"

#include <math.h>
#include <setjmp.h>

#include <cmocka.h>

#define TASK(...) ((story_task){__VA_ARGS__})
#define ANY_TASK TASK(0)

static json_t *figures_of(const dag *graph)
{
    g_autoptr(analysis) run = analyse(graph);
    return run_figures(run, "story");
}

static long long ns(const json_t *object, const char *key)
{
    assert_true(json_is_real(json_object_get(object, key)));
    return llround(json_real_value(json_object_get(object, key)) * 1e9);
}

static json_int_t count(const json_t *object, const char *key)
{
    assert_true(json_is_integer(json_object_get(object, key)));
    return json_integer_value(json_object_get(object, key));
}

static const json_t *item(const json_t *object, const char *key, size_t index)
{
    return json_array_get(json_object_get(object, key), index);
}

/* Each worker's track: ends, after a task's letter if busy, or "-" for no ready task, "D" for data
 * and "S" for the scheduler. The workers are set apart by " | ". */
static void assert_tracks(const dag *graph, const char *expected)
{
    g_autoptr(analysis) run = analyse(graph);
    g_autoptr(GString) text = g_string_new("");
    for (uint32_t w = 0; w < graph->run->worker_count; w++) {
        g_string_append(text, w ? " |" : "");
        for (guint i = 0; i < run->tracks[w]->len; i++) {
            segment each = g_array_index(run->tracks[w], segment, i);
            int mark = each.state == STATE_BUSY ? 'a' + (int)each.subject : "?-DS"[each.state];
            g_string_append_printf(text, " %c%" G_GUINT64_FORMAT, mark, each.end);
        }
    }
    assert_string_equal(text->str + 1, expected);
}

static void assert_times(const json_t *figures, int busy, int no_task, int data, int scheduler)
{
    const json_t *idle = json_object_get(figures, "idle");
    assert_int_equal(ns(figures, "busy"), busy);
    assert_int_equal(ns(idle, "no_ready_task"), no_task);
    assert_int_equal(ns(idle, "waiting_for_data"), data);
    assert_int_equal(ns(idle, "scheduler"), scheduler);
}

static dag *cores(uint32_t workers)
{
    dag *graph = story_new();
    story_workers(graph, 0, "core", workers);
    return graph;
}

static void a_diamond_has_every_figure(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(2);
    story_run(graph, TASK(.kernel = "ends"), 0, 1000, 1010);
    story_run(graph, TASK(.after = "a"), 0, 1010, 1030);
    uint32_t slow = story_add(graph, TASK(.after = "a"));
    story_slice(graph, 1, SLICE_FETCH, slow, 1013, 1020);
    story_slice(graph, 1, SLICE_RUN, slow, 1021, 1061);
    story_run(graph, TASK(.kernel = "ends", .after = "bc"), 0, 1066, 1070);
    assert_tracks(graph, "a10 b30 -61 S66 d70 | -10 S13 D20 S21 c61 -70");

    g_autoptr(json_t) figures = figures_of(graph);
    assert_int_equal(ns(figures, "makespan"), 70);
    assert_int_equal(ns(figures, "critical_path"), 54);
    assert_int_equal(count(figures, "critical_tasks"), 3);
    assert_int_equal(count(figures, "tasks"), 4);
    assert_float_equal(json_real_value(json_object_get(figures, "utilisation")), 74.0 / 140, 1e-6);
    assert_times(figures, 74, 50, 7, 9);
    assert_times(item(figures, "workers", 0), 34, 31, 0, 5);
    assert_times(item(figures, "workers", 1), 40, 19, 7, 4);
    assert_int_equal(count(item(figures, "workers", 0), "tasks"), 3);
    const json_t *work = item(figures, "kernels", 0);
    assert_string_equal(text_at(work, "kernel"), "work");
    assert_int_equal(count(work, "tasks"), 2);
    assert_int_equal(ns(work, "total"), 60);
    assert_int_equal(ns(work, "mean"), 30);
    assert_int_equal(ns(work, "min"), 20);
    assert_int_equal(ns(work, "max"), 40);
    assert_int_equal(ns(item(figures, "kernels", 1), "total"), 14);
}

static void one_ready_task_is_charged_to_one_of_64_workers(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(64);
    story_run(graph, ANY_TASK, 0, 0, 10);
    story_run(graph, TASK(.after = "a"), 37, 15, 20);
    story_run(graph, ANY_TASK, 0, 10, 20);
    g_autoptr(json_t) figures = figures_of(graph);
    assert_times(figures, 25, 64 * 20 - 25 - 15, 0, 15);
    assert_times(item(figures, "workers", 1), 0, 10, 0, 10);
    assert_times(item(figures, "workers", 37), 5, 10, 0, 5);
}

static void a_backlog_is_charged_to_the_longest_free(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(4);
    story_run(graph, ANY_TASK, 0, 0, 10);
    story_run(graph, TASK(.submitted = 4), 0, 10, 20);
    story_run(graph, TASK(.submitted = 6), 0, 20, 30);
    story_run(graph, ANY_TASK, 1, 0, 3);
    story_run(graph, ANY_TASK, 2, 0, 2);
    story_run(graph, ANY_TASK, 3, 0, 1);
    assert_tracks(graph, "a10 b20 c30 | d3 -30 | e2 -6 S10 -30 | f1 -4 S20 -30");
}

static void only_workers_that_may_run_a_task_are_charged(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(3);
    story_workers(graph, 1, "core", 1);
    story_run(graph, ANY_TASK, 0, 0, 10);
    story_run(graph, TASK(.only_on = 1), 0, 10, 20);
    story_run(graph, ANY_TASK, 3, 0, 10);
    story_run(graph, TASK(.devices = 2), 3, 10, 20);
    assert_tracks(graph, "a10 b20 | -20 | -20 | c10 d20");
    story_run(graph, TASK(.submitted = 22), 2, 24, 25);
    story_run(graph, TASK(.submitted = 5, .only_on = 3), 2, 25, 30);
    assert_tracks(graph, "a10 b20 -30 | -30 | -5 S24 e25 f30 | c10 d20 -30");
}

static void a_flexible_task_leaves_a_choosy_one_its_worker(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(2);
    story_workers(graph, 1, "core", 1);
    story_run(graph, ANY_TASK, 0, 0, 10);
    story_run(graph, TASK(.devices = 3), 0, 10, 20);
    story_run(graph, TASK(.devices = 1), 0, 20, 30);
    assert_tracks(graph, "a10 b20 c30 | S20 -30 | S10 -30");
}

/* The largest matching equals the smallest cut, which is found by trying every set of devices. */
static void the_matching_is_the_largest(G_GNUC_UNUSED void **state)
{
    enum {
        DEVICES = 5,
        CLASSES = 6
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 2000; round++) {
        task_class classes[CLASSES], *pointers[CLASSES];
        uint32_t workers[DEVICES], spare[DEVICES];
        for (int c = 0; c < CLASSES; c++) {
            pointers[c] = &classes[c];
            classes[c].devices = g_rand_int(random) % (1 << DEVICES);
            classes[c].devices &= g_rand_int(random);
            classes[c].ready = g_rand_int_range(random, 1, 5);
        }
        for (int d = 0; d < DEVICES; d++)
            spare[d] = workers[d] = g_rand_int(random) % 5;
        match_tasks(pointers, CLASSES, (1 << DEVICES) - 1, spare);
        int64_t matched = 0, smallest = INT64_MAX;
        for (int d = 0; d < DEVICES; d++)
            matched += workers[d] - spare[d];
        for (uint64_t set = 0; set < 1 << DEVICES; set++) {
            int64_t cut = 0;
            for (int d = 0; d < DEVICES; d++)
                cut += set >> d & 1 ? workers[d] : 0;
            for (int c = 0; c < CLASSES; c++)
                cut += classes[c].devices & ~set ? classes[c].ready : 0;
            smallest = MIN(smallest, cut);
        }
        assert_int_equal(matched, smallest);
    }
}

static void a_queued_device_is_one_worker(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(1);
    uint32_t driver = story_workers(graph, 1, "driver", 1);
    uint32_t cube = story_lane(graph, 1, "cube"), vector = story_lane(graph, 1, "vector");
    uint32_t in = story_lane(graph, 1, "copy in"), out = story_lane(graph, 1, "copy out");
    uint32_t first = story_run(graph, TASK(.devices = 2, .blocks = 2), cube, 10, 30);
    story_slice(graph, vector, SLICE_RUN, first, 15, 35);
    uint32_t second = story_run(graph, TASK(.submitted = 20), cube, 45, 50);
    story_slice(graph, driver, SLICE_FETCH, first, 0, 10);
    story_slice(graph, driver, SLICE_FETCH, second, 25, 42);
    story_slice(graph, in, SLICE_COPY, 1000, 0, 10);
    story_slice(graph, in, SLICE_COPY, 200, 25, 42);
    story_slice(graph, out, SLICE_COPY, 30, 50, 55);
    story_run(graph, TASK(.after = "b"), 0, 56, 60);
    assert_tracks(graph, "-20 S25 -50 S56 c60 | D10 a30 a35 D42 S45 b50 -60");

    g_autoptr(json_t) figures = figures_of(graph);
    assert_times(item(figures, "workers", 1), 30, 10, 17, 3);
    assert_int_equal(count(item(figures, "workers", 1), "tasks"), 2);
    assert_int_equal(ns(figures, "critical_path"), 25);
    assert_int_equal(count(figures, "bytes_moved"), 1230);
    assert_int_equal(count(item(figures, "copies", 0), "copies"), 2);
    assert_int_equal(ns(item(figures, "copies", 0), "time"), 27);
    assert_string_equal(text_at(item(figures, "copies", 1), "engine"), "copy out");
    const json_t *work = item(figures, "kernels", 0);
    assert_int_equal(ns(work, "total"), 49);
    assert_int_equal(ns(item(work, "devices", 0), "total"), 4);
    assert_string_equal(text_at(item(work, "devices", 1), "device"), "d1");
    assert_int_equal(ns(item(work, "devices", 1), "max"), 40);
}

static void each_block_is_ready_but_a_pause_is_not(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(2);
    story_workers(graph, 1, "core", 1);
    uint32_t wide = story_run(graph, TASK(.blocks = 3), 0, 0, 10);
    story_slice(graph, 0, SLICE_RUN, wide, 10, 20);
    story_slice(graph, 0, SLICE_RUN, wide, 20, 30);
    uint32_t pausing = story_run(graph, TASK(.after = "a"), 0, 30, 35);
    story_slice(graph, 1, SLICE_RUN, pausing, 45, 50);
    assert_tracks(graph, "a10 a20 a30 b35 -50 | S20 -45 b50 | -50");
    g_autoptr(json_t) figures = figures_of(graph);
    assert_int_equal(ns(figures, "critical_path"), 40);
    assert_int_equal(count(figures, "tasks"), 2);
}

static void tasks_that_never_ran_pass_their_dependencies_on(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(2);
    story_run(graph, ANY_TASK, 0, 0, 10);
    uint32_t skipped = story_add(graph, TASK(.kernel = "skipped", .after = "a"));
    graph->run->tasks[skipped].status = HD_CANCELLED;
    story_run(graph, TASK(.after = "b"), 1, 12, 20);
    assert_tracks(graph, "a10 -20 | -10 S12 c20");
    g_autoptr(json_t) figures = figures_of(graph);
    assert_int_equal(ns(figures, "critical_path"), 18);
    assert_int_equal(count(figures, "critical_tasks"), 2);
    assert_int_equal(count(figures, "tasks"), 2);
    assert_int_equal(count(figures, "unsuccessful_tasks"), 1);
    assert_int_equal(json_array_size(json_object_get(figures, "kernels")), 1);

    graph->run->tasks[skipped].status = STATUS_CUT_OFF;
    assert_tracks(graph, "a10 -20 | -12 c20");
    g_autoptr(json_t) cut_off = figures_of(graph);
    assert_int_equal(count(cut_off, "unsuccessful_tasks"), 0);
}

static void a_task_may_start_early_or_take_no_time(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(2);
    story_run(graph, ANY_TASK, 0, 0, 10);
    story_run(graph, TASK(.after = "a"), 1, 6, 6);
    story_run(graph, TASK(.after = "b"), 1, 6, 6);
    story_run(graph, TASK(.after = "c"), 1, 8, 9);
    assert_tracks(graph, "a10 | -6 b6 c6 S8 d9 -10");
}

static void an_empty_run_has_zeros(G_GNUC_UNUSED void **state)
{
    g_autoptr(dag) graph = cores(2);
    g_autoptr(json_t) figures = figures_of(graph);
    assert_times(figures, 0, 0, 0, 0);
    assert_int_equal(ns(figures, "utilisation"), 0);
    assert_int_equal(ns(figures, "critical_path"), 0);
}

/* Counts, at each moment of random schedules, what could have been started. */
static void the_scheduler_answers_for_the_lesser_of_ready_and_free(G_GNUC_UNUSED void **state)
{
    enum {
        WORKERS = 5,
        TASKS = 24
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    for (int round = 0; round < 200; round++) {
        g_autoptr(dag) graph = cores(WORKERS);
        int free_at[WORKERS] = {0}, ready[TASKS] = {0}, begin[TASKS] = {0}, end[TASKS] = {5};
        story_run(graph, ANY_TASK, 0, 0, (uint64_t)(free_at[0] = end[0]));
        for (int t = 1; t < TASKS; t++) {
            int before = g_rand_int_range(random, 0, t), w = g_rand_int_range(random, 0, WORKERS);
            int submitted = g_rand_int_range(random, 0, 40);
            ready[t] = MAX(submitted, end[before]);
            begin[t] = MAX(ready[t], free_at[w]) + g_rand_int_range(random, 0, 4);
            free_at[w] = end[t] = begin[t] + g_rand_int_range(random, 0, 9);
            const char after[] = {(char)('a' + before), 0};
            story_run(graph, TASK(.after = after, .submitted = (uint64_t)submitted), (uint32_t)w,
                      (uint64_t)begin[t], (uint64_t)end[t]);
        }
        int span = (int)graph->run->end, busy = 0, scheduler = 0;
        for (int now = 0; now < span; now++) {
            int waiting = 0, running = 0;
            for (int t = 0; t < TASKS; t++) {
                waiting += ready[t] <= now && now < begin[t];
                running += begin[t] <= now && now < end[t];
            }
            busy += running;
            scheduler += MIN(waiting, WORKERS - running);
        }
        g_autoptr(json_t) figures = figures_of(graph);
        assert_times(figures, busy, WORKERS * span - busy - scheduler, 0, scheduler);
    }
}

static void no_name_reaches_the_markup(G_GNUC_UNUSED void **state)
{
    static const char name[] = "</script><!-- runs -->\"'@SCRIPT_HASH@\xff needle";
    g_autoptr(dag) graph = cores(1);
    story_run(graph, TASK(.kernel = name), 0, 0, 10);
    graph->task_names = g_new0(const char *, 1);
    graph->task_names[0] = graph->run->lanes[0].info.device_name = name;
    graph->run->simulated_machine = g_strdup(name);
    g_autoptr(analysis) run = analyse(graph);
    g_autoptr(json_t) figures = run_figures(run, name);
    assert_string_equal(text_at(figures, "simulated_machine"),
                        "</script><!-- runs -->\"'@SCRIPT_HASH@\uFFFD needle");
    g_autoptr(GString) page = page_begin();
    page_add_run(page, run, figures);
    page_end(page);
    assert_true(g_utf8_validate(page->str, (gssize)page->len, NULL));
    assert_null(strstr(page->str, "needle"));
    assert_null(strstr(page->str, "<!--"));
    assert_null(strstr(page->str, "_HASH@"));
    assert_true(g_str_has_suffix(page->str, "</html>\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_diamond_has_every_figure),
        cmocka_unit_test(one_ready_task_is_charged_to_one_of_64_workers),
        cmocka_unit_test(a_backlog_is_charged_to_the_longest_free),
        cmocka_unit_test(only_workers_that_may_run_a_task_are_charged),
        cmocka_unit_test(a_flexible_task_leaves_a_choosy_one_its_worker),
        cmocka_unit_test(the_matching_is_the_largest),
        cmocka_unit_test(a_queued_device_is_one_worker),
        cmocka_unit_test(each_block_is_ready_but_a_pause_is_not),
        cmocka_unit_test(tasks_that_never_ran_pass_their_dependencies_on),
        cmocka_unit_test(a_task_may_start_early_or_take_no_time),
        cmocka_unit_test(an_empty_run_has_zeros),
        cmocka_unit_test(the_scheduler_answers_for_the_lesser_of_ready_and_free),
        cmocka_unit_test(no_name_reaches_the_markup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
