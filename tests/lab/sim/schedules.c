/* Every shipped scheduler on generated and real workflows, judged by validity.c. */
#include "runner.h"
#include "validity.h"

enum {
    TASKS = 70,
    FILES = 24,
    MOST_OPERANDS = 4
};

typedef enum ordering {
    ORDERED,  /* by the files that tasks share, and by some more edges */
    UNORDERED /* by those alone, so that tasks race for files */
} ordering;

/* Each memory holds some five files. */
static const hardware cramped = {2, 3, 4, 0.01, 6000, 2000, 0.05, 0};
static const hardware with_peers = {1, 2, 3, 0, 9000, 1000, 0.125, 5000};

/* Their names, and the double's, which places and prefetches at random. */
static char *all_schedulers(void)
{
    GString *names = g_string_new("script");
    g_autoptr(GDir) folder = g_dir_open(SOURCE_DIR "/plugins/schedulers", 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *plugin =
            g_strdup_printf(BUILD_DIR "/.libs/heddle/heddle-scheduler-%s.so", name);
        if (g_file_test(plugin, G_FILE_TEST_EXISTS))
            g_string_append_printf(names, ",%s", name);
    }
    assert_non_null(strstr(names->str, ",ws"));
    return g_string_free(names, FALSE);
}

static void append_name(json_t *task, const char *list, char letter, int number)
{
    json_array_append_new(json_object_get(task, list), json_sprintf("%c%d", letter, number));
}

/* `modes` has each task's for each file. */
static json_t *random_task(GRand *random, int number, ordering order, int modes[TASKS][FILES])
{
    json_t *task =
        json_pack("{sosos[]s[]s[]}", "id", json_sprintf("t%d", number), "name",
                  json_sprintf("%c", 'a' + number % 3), "parents", "inputFiles", "outputFiles");
    for (int left = g_rand_int_range(random, 0, MOST_OPERANDS + 1); left > 0; left--)
        modes[number][g_rand_int_range(random, 0, FILES)] = MAX(g_rand_int_range(random, -3, 4), 1);
    for (int file = 0; file < FILES; file++) {
        if (modes[number][file] & 1)
            append_name(task, "inputFiles", 'f', file);
        if (modes[number][file] & 2)
            append_name(task, "outputFiles", 'f', file);
    }
    for (int earlier = 0; earlier < number; earlier++) {
        bool follows = g_rand_int_range(random, 0, 100) == 0;
        for (int file = 0; order == ORDERED && file < FILES; file++)
            follows |= modes[earlier][file] && modes[number][file] &&
                       (modes[earlier][file] | modes[number][file]) & 2;
        if (follows)
            append_name(task, "parents", 't', earlier);
    }
    return task;
}

/* Writes it to g.json. No two files have the same size. */
static json_t *random_workflow(guint32 seed, ordering order)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int modes[TASKS][FILES] = {{0}};
    json_t *tasks = json_array();
    json_t *times = json_array();
    json_t *files = json_array();
    for (int i = 0; i < TASKS; i++) {
        json_array_append_new(tasks, random_task(random, i, order, modes));
        json_array_append_new(times, json_pack("{sosfsi}", "id", json_sprintf("t%d", i),
                                               "runtimeInSeconds",
                                               g_rand_int_range(random, 1, 40) / 8.0, "priority",
                                               seed % 2 ? g_rand_int_range(random, -2, 3) : 0));
    }
    for (int i = 0; i < FILES; i++)
        json_array_append_new(
            files, json_pack("{sosi}", "id", json_sprintf("f%d", i), "sizeInBytes", 500 + 50 * i));
    json_t *workflow =
        json_pack("{sssss{s{soso}s{so}}}", "name", "random", "schemaVersion", "1.5", "workflow",
                  "specification", "tasks", tasks, "files", files, "execution", "tasks", times);
    assert_int_equal(json_dump_file(workflow, "g.json", 0), 0);
    return workflow;
}

/* Runs every scheduler on g.json. */
static json_t *valid_runs(const json_t *workflow, const hardware *model, bool checks_data,
                          const char *options)
{
    g_autofree char *schedulers = all_schedulers();
    g_autofree char *machine =
        model->gpus ? g_strdup("--machine m.conf") : g_strdup_printf("--workers %d", model->cores);
    g_autofree char *text = hardware_text(model);
    write_file("m.conf", text, -1);
    json_t *output =
        simulate("g.json --scheduler %s --profiler log %s %s", schedulers, machine, options);
    const json_t *result;
    for (size_t i = 0; (result = result_at(output, i)); i++) {
        const char *scheduler = json_string_value(json_object_get(result, "scheduler"));
        g_autofree char *path = g_strconcat("log.", scheduler, NULL);
        g_autofree char *log = contents_of(path);
        g_autofree char *violation = find_violation(workflow, model, log, result, checks_data);
        if (violation)
            fail_msg("%s, %s %s: %s", scheduler, machine, options, violation);
    }
    return output;
}

/* `debug` runs one task at a time, and `script` may put two on one worker. */
static void assert_extremes(const json_t *workflow, int tasks, double work, double path)
{
    g_autoptr(json_t) alone = valid_runs(workflow, &(hardware){.cores = 1}, true, "");
    g_autoptr(json_t) ample = valid_runs(workflow, &(hardware){.cores = tasks}, true, "");
    assert_seconds(alone, "lower_bound", work);
    assert_seconds(alone, "critical_path", path);
    assert_seconds(ample, "lower_bound", path);
    for (size_t i = 0; result_at(alone, i); i++) {
        const char *name = json_string_value(json_object_get(result_at(alone, i), "scheduler"));
        assert_seconds(result_at(alone, i), "makespan", work);
        if (!g_str_equal(name, "script"))
            assert_seconds(result_at(ample, i), "makespan",
                           g_str_equal(name, "debug") ? work : path);
    }
}

static void one_worker_gives_the_work_and_many_the_critical_path(G_GNUC_UNUSED void **state)
{
    for (guint32 seed = 1; seed <= 2; seed++) {
        g_autoptr(json_t) workflow = random_workflow(seed, ORDERED);
        assert_extremes(workflow, TASKS, total_work(workflow), longest_path(workflow));
    }
}

static void real_workflows_give_their_published_figures(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *file;
        int tasks;
        double work, path;
    } known[] = {{"montage.json", 58, 221.726, 21.385},
                 {"epigenomics.json", 41, 539.307, 104.822},
                 {"srasearch.json", 22, 6996.779, 1005.858}};
    const char *folder = g_getenv("HEDDLE_TEST_WORKFLOWS");
    if (!folder)
        skip();
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        g_autofree char *path = g_build_filename(folder, known[i].file, NULL);
        g_autofree char *text = contents_of(path);
        g_autoptr(json_t) workflow = json_loads(text, 0, NULL);
        write_file("g.json", text, -1);
        assert_extremes(workflow, known[i].tasks, known[i].work, known[i].path);
        json_decref(valid_runs(workflow, &(hardware){.cores = 5}, true, ""));
        json_decref(valid_runs(workflow, &(hardware){2, 3, 4, 0.01, 4e9, 1e8, 0.001, 0}, true, ""));
    }
}

/* $HEDDLE_TEST_SEEDS asks for a longer search. */
static void schedules_with_transfers_and_evictions_are_valid(G_GNUC_UNUSED void **state)
{
    const char *asked = g_getenv("HEDDLE_TEST_SEEDS");
    guint32 seeds = asked ? (guint32)g_ascii_strtoull(asked, NULL, 10) : 6;
    for (guint32 seed = 0; seed < seeds; seed++) {
        ordering order = seed % 3 == 2 ? UNORDERED : ORDERED;
        g_autoptr(json_t) workflow = random_workflow(seed, order);
        g_autofree char *options =
            g_strdup_printf("--set runtime.seed=%u %s", seed, seed % 6 > 2 ? "--window 9" : "");
        g_autoptr(json_t) output =
            valid_runs(workflow, seed % 2 ? &with_peers : &cramped, order == ORDERED, options);
        assert_true(json_integer_value(json_object_get(result_at(output, 0), "evictions")) > 0);
    }
}

static void the_same_input_gives_the_same_schedule(G_GNUC_UNUSED void **state)
{
    g_autoptr(json_t) workflow = random_workflow(7, ORDERED);
    g_autoptr(json_t) first = valid_runs(workflow, &cramped, true, "");
    g_autofree char *first_log = contents_of("log.ws");
    g_autoptr(json_t) second = valid_runs(workflow, &cramped, true, "");
    g_autofree char *second_log = contents_of("log.ws");
    assert_true(json_equal(first, second));
    assert_string_equal(first_log, second_log);
    g_autofree char *schedulers = all_schedulers();
    g_autoptr(json_t) unobserved = simulate("g.json --machine m.conf --scheduler %s", schedulers);
    assert_true(json_equal(first, unobserved));
    g_autoptr(json_t) reseeded =
        simulate("g.json --machine m.conf --scheduler script --set runtime.seed=2");
    assert_false(json_equal(result_at(first, 0), result_at(reseeded, 0)));
}

static void the_check_finds_each_kind_of_violation(G_GNUC_UNUSED void **state)
{
    g_autoptr(json_t) workflow =
        json_pack("{s{s{s[{sss[s]}{sss[s]s[s]}{ss}]s[{sssi}]}s{s[{sssi}{sssi}{sssi}]}}}",
                  "workflow", "specification", "tasks", "id", "a", "outputFiles", "x", "id", "b",
                  "parents", "a", "inputFiles", "x", "id", "c", "files", "id", "x", "sizeInBytes",
                  10, "execution", "tasks", "id", "a", "runtimeInSeconds", 1, "id", "b",
                  "runtimeInSeconds", 1, "id", "c", "runtimeInSeconds", 1);
    g_autoptr(json_t) result =
        json_pack("{sisfsisi}", "makespan", 4, "utilisation", 0.375, "bytes_moved", 10, "ratio", 2);
    static const char *const cases[][2] = {
        {"run 0 a 0 1;run 0 c 1 2;in g0 10 1 2;run 1 b 3 4", NULL},
        {"run 0 a 0 1;in g0 10 1 2;run 1 b 3 4", "not one for each"},
        {"run 0 a 0 1;run 0 a 1 2;in g0 10 1 2;run 1 b 3 4", "twice"},
        {"run 0 a 0 1;run 0 c 0.5 1.5;in g0 10 1 2;run 1 b 3 4", "overlaps"},
        {"run 0 a 0 1;run 0 c 1 1.5;in g0 10 1 2;run 1 b 3 4", "c does not take its time"},
        {"run 0 a 0 1;run 0 c 1 2;in g0 10 1 2;run 1 b 0 1", "before its parent"},
        {"run 0 a 0 1;run 0 c 1 2;in g0 10 0 1;run 1 b 3 4", "without x"},
        {"run 0 a 0 1;run 0 c 1 2;in g0 10 1.5 2.5;run 1 b 3 4", "without x"},
        {"run 0 a 0 1;run 0 c 1 2;in g0 10 1 1.5;run 1 b 3 4", "copy at 1 does not"},
        {"run 0 a 0 1;run 0 c 1 2;in g0 10 1 2;in g0 10 1 2;run 1 b 3 4", "share a link"},
        {"run 0 a 0 1;run 0 c 1 2;in g0 10 1 2;run 1 b 4 5", "makespan"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *log =
            g_strdelimit(g_strdelimit(g_strdup(cases[i][0]), " ", '\t'), ";", '\n');
        g_autofree char *violation =
            find_violation(workflow, &(hardware){1, 1, 1, 0, 10, 10, 1, 0}, log, result, true);
        if (cases[i][1] ? !violation || !strstr(violation, cases[i][1]) : violation != NULL)
            fail_msg("%s: %s", cases[i][0], violation ? violation : "passed");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_check_finds_each_kind_of_violation),
        IN_FRESH_FOLDER(one_worker_gives_the_work_and_many_the_critical_path),
        IN_FRESH_FOLDER(real_workflows_give_their_published_figures),
        IN_FRESH_FOLDER(schedules_with_transfers_and_evictions_are_valid),
        IN_FRESH_FOLDER(the_same_input_gives_the_same_schedule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
