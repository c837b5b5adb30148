/* The reader of WfFormat. The texts have single quotes in place of double ones. */
#include "support.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define SECOND UINT64_C(1000000000)
#define WORKFLOW(parts) "{'name': 'w', 'schemaVersion': '1.5', 'workflow': {" parts "}}"
#define TASKS(tasks) "'specification': {'tasks': [" tasks "], 'files': []}"
#define RUNS(runs) ", 'execution': {'tasks': [" runs "]}"
#define RUN(id, seconds) "{'id': '" id "', 'runtimeInSeconds': " #seconds "}"
#define EXTENSION(parts) ", 'heddle': {'version': 1, " parts "}"
#define TWO_TASKS TASKS("{'id': 'a'}, {'id': 'b'}") RUNS(RUN("a", 1) "," RUN("b", 2))

static dag *try_text(const char *text)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    return try_bytes(json, strlen(json));
}

static dag *read_text(const char *text)
{
    dag *graph = try_text(text);
    assert_string_equal(said, "");
    return graph;
}

static const char diamond[] = WORKFLOW(
    "'execution': {'makespanInSeconds': 99999999999999999999, 'tasks': ["
    "  {'id': 'last', 'runtimeInSeconds': 0, 'priority': 1e30},"
    "  {'id': 'first', 'runtimeInSeconds': 1.5, 'command': {'program': 'split'}, 'priority': -3},"
    "  {'id': 'left', 'runtimeInSeconds': 17.839, 'priority': null},"
    "  {'id': 'right', 'runtimeInSeconds': 2e-9, 'command': {'program': 'cd x\\nmake'}}]},\r\n"
    "'specification': {'tasks': ["
    "  {'id': 'left', 'name': 'map_ID0000007', 'parents': ['first', 'first'], 'children': [],"
    "   'inputFiles': ['in', 'in', 'log'], 'outputFiles': ['log']},"
    "  {'id': 'last', 'name': '12', 'parents': ['left'], 'children': []},"
    "  {'id': 'first', 'name': 'x', 'parents': [], 'children': ['left', 'right'],"
    "   'outputFiles': ['in']},"
    "  {'id': 'right', 'name': 'map-8', 'children': ['last']}],"
    "  'files': [{'id': 'in', 'sizeInBytes': 5000000000}, {'id': 'log', 'sizeInBytes': 7}]}");

static void a_workflow_becomes_a_dag(void **state)
{
    (void)state;
    g_autoptr(dag) graph = read_text(diamond);
    assert_string_equal(graph->name, "w");
    assert_null(graph->run);
    static const struct {
        const char *name, *kernel;
        uint64_t id, duration;
        int32_t priority;
    } expected[] = {{"first", "split", 3, 1500000000, -3},
                    {"left", "map", 1, 17839000000, 0},
                    {"right", "map", 4, 2, 0},
                    {"last", "task", 2, 0, INT32_MAX}};
    assert_int_equal(graph->task_count, 4);
    assert_int_equal(graph->kernels->len, 3);
    for (uint32_t t = 0; t < 4; t++) {
        assert_string_equal(graph->task_names[t], expected[t].name);
        assert_string_equal(kernel_of(graph, t), expected[t].kernel);
        assert_int_equal(graph->tasks[t].id, expected[t].id);
        assert_int_equal(graph->tasks[t].duration, expected[t].duration);
        assert_int_equal(graph->tasks[t].priority, expected[t].priority);
    }
    assert_edges(graph, 4, "1>2 3>1 3>4 4>2");
    assert_uses(graph, 1, "r5000000000 rw7");
    assert_uses(graph, 3, "w5000000000");
}

static void the_extension_gives_costs(void **state)
{
    (void)state;
    g_autoptr(dag) graph = read_text(
        WORKFLOW(TASKS("{'id': 'b'}, {'id': 'a'}, {'id': 'c'}") RUNS(RUN("c", 5) "," RUN("b", 6))
                     EXTENSION("'costs': [{'id': 'b', 'runtimeInSeconds': {'gpu': 1}},"
                               "          {'id': 'a', 'runtimeInSeconds': {'cpu': 14, 'gpu': 4}}],"
                               "'edges': [{'parent': 'a', 'child': 'b', 'timeInSeconds': 18},"
                               "          {'parent': 'a', 'child': 'c', 'sizeInBytes': 64}]")));
    assert_edges(graph, 3, "2>1 2>3");
    assert_uses(graph, 2, "w0 w64");
    assert_uses(graph, 1, "r0");
    assert_int_equal(graph->data[0].delay, 18 * SECOND);
    assert_int_equal(graph->data[1].delay, DAG_NO_TIME);
    assert_int_equal(graph->tasks[0].duration, 9 * SECOND);
    assert_int_equal(graph->tasks[1].duration, 6 * SECOND);
    const dag_cost costs[] = {{0, 1, 14 * SECOND}, {0, 0, 4 * SECOND}, {1, 0, SECOND}};
    assert_int_equal(graph->costs->len, 3);
    assert_memory_equal(graph->costs->data, costs, sizeof costs);
    assert_string_equal(graph->class_names->pdata[1], "cpu");
}

static void files_that_are_not_listed_at_all_are_empty(void **state)
{
    (void)state;
    g_autoptr(dag) graph = try_text("\xef\xbb\xbf" WORKFLOW(
        "'specification': {'tasks': [{'id': 'a', 'inputFiles': ['f']}]}" RUNS(RUN("a", 1))));
    assert_said("warning: input: workflow.specification.files is missing");
    assert_uses(graph, 1, "r0");
}

static void each_fault_is_refused_by_name_and_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {WORKFLOW(TASKS("{'id': 'x', 'parents': ['a']},\n{'id': 'a', 'children': ['b']},"
                        "{'id': 'b'}, {'id': 'c', 'parents': ['b'], 'children': ['a']}")
                      RUNS(RUN("x", 1) "," RUN("a", 1) "," RUN("b", 1) "," RUN("c", 1))),
         "input: line 2, workflow.specification.tasks[1]: the tasks form a cycle: "
         "'a' -> 'b' -> 'c' -> 'a'"},
        {WORKFLOW(TASKS("{'id': 'a', 'parents': ['a']}") RUNS(RUN("a", 1))), "cycle: 'a' -> 'a'"},
        {WORKFLOW(TASKS("{'id': 'a'},\n\n{'id': 'b', 'parents': ['gone']}")),
         "line 3, workflow.specification.tasks[1]: task 'b' has the unknown parent 'gone', which "
         "is missing"},
        {WORKFLOW(TASKS("{'id': 'a', 'children': ['\\u001b[2J']}")), "unknown child '?[2J'"},
        {WORKFLOW(TASKS("{'id': 'a', 'inputFiles': ['f']}")), "task 'a' has the unknown file 'f'"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS(RUN("a", 1) "," RUN("z", 1))),
         "execution.tasks[1]: unknown task 'z'"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS(RUN("a", -0.5))),
         "execution.tasks[0]: task 'a': the duration runtimeInSeconds is negative (-0.5)"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS("{'id': 'a'}")), "runtimeInSeconds is missing"},
        {WORKFLOW(TASKS("{'id': 'a'}")), "task 'a' has no duration"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS("{'id': 'a', 'runtimeInSeconds': '1'}")),
         "runtimeInSeconds is not a number"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS(RUN("a", NaN))), "not finite"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS(RUN("a", Infinity))), "not finite"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS(RUN("a", -Infinity))), "not finite"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS(RUN("a", 1e999))), ", in workflow.execution.tasks[0]"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS(RUN("a", 1e10))), "is too large"},
        {WORKFLOW(TASKS("{'id': 'a'}, {'id': 'b'}") RUNS(RUN("a", 5e9) "," RUN("b", 5e9))),
         "tasks[1]: with 'b' the durations add up"},
        {WORKFLOW(TASKS("{'id': 'a'}, {'id': 'a'}")), "tasks[1]: duplicate task id 'a': element 0"},
        {WORKFLOW(TASKS("{'id': 'a'}") RUNS(RUN("a", 1) "," RUN("a", 1))), "duplicate task id 'a'"},
        {WORKFLOW("'specification': {'files': [{'id': 'f', 'sizeInBytes': 1},"
                  "{'id': 'f', 'sizeInBytes': 2}]}"),
         "files[1]: duplicate file id 'f'"},
        {WORKFLOW("'specification': {'files': [{'id': 'f', 'sizeInBytes': -1}]}"),
         "file 'f': sizeInBytes is negative"},
        {WORKFLOW(TASKS("{'name': 'a'}")), "tasks[0]: 'id' is missing"},
        {WORKFLOW(TASKS("{'id': 'a', 'parents': [1]}")), "'parents' is not an array of strings"},
        {WORKFLOW(TASKS("{'id': 'a', 'id': 'b'}")), "duplicate object key"},
        {WORKFLOW(TASKS("3")), "not an object"},
        {WORKFLOW(TASKS("")), "workflow.specification.tasks is empty"},
        {WORKFLOW(TWO_TASKS "," TASKS("")), "workflow.specification.tasks is given twice"},
        {WORKFLOW("'specification': {'tasks': {}}"), "an array is expected"},
        {WORKFLOW(TASKS("{'id': 'a'},")), "in workflow.specification.tasks[1]"},
        {WORKFLOW(TWO_TASKS) "\n }", "line 2, column 2: there is more text"},
        {"{'schemaVersion': '1.4', 'workflow': {'tasks': []}}", "unknown schemaVersion '1.4'"},
        {"{'workflow': {" TASKS("3") "}, 'schemaVersion': '2.0'}", "unknown schemaVersion '2.0'"},
        {"{'schemaVersion': 1.5}", "it must be the string '1.5'"},
        {"{'workflow': {" TWO_TASKS "}}", "schemaVersion is missing"},
        {"{'name': 'a\\u0000'}", "may not contain \\u0000"},
        {"[]", "neither a Heddle record nor a WfFormat workflow"},
        {"\xff\xfe{", "UTF-16"},
        {"", "the file is empty"},
        {WORKFLOW(TWO_TASKS ", 'heddle': {'version': 2}"), "unknown workflow.heddle.version 2"},
        {WORKFLOW(TWO_TASKS ", 'heddle': {'later': 0, 'version': 2}"), "heddle.version 2"},
        {WORKFLOW(TWO_TASKS ", 'heddle': {}"), "workflow.heddle.version is missing"},
        {WORKFLOW(TWO_TASKS EXTENSION("'cost': []")), "unknown member 'workflow.heddle.cost'"},
        {WORKFLOW(TWO_TASKS EXTENSION("'costs': [{'id': 'a', 'runtimeInSeconds': {'gpu': -1}}]")),
         "costs[0]: task 'a': the duration on 'gpu' is negative"},
        {WORKFLOW(TWO_TASKS EXTENSION("'costs': [" RUN("a", 1) "]")), "must be an object"},
        {WORKFLOW(TWO_TASKS EXTENSION("'edges': [{'parent': 'a', 'child': 'b'}]")), "needs size"},
        {WORKFLOW(TWO_TASKS EXTENSION("'edges': [{'parent': 'a', 'child': 'b', 'time': 1}]")),
         "edges[0]: unknown member 'time'"},
        {WORKFLOW(
             TWO_TASKS EXTENSION("'edges': [{'parent': 'p', 'child': 'b', 'sizeInBytes': 1}]")),
         "edges[0]: unknown parent 'p'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *expected = g_strdelimit(g_strdup(cases[i][1]), "'", '"');
        assert_null(try_text(cases[i][0]));
        assert_said(expected);
    }
}

static void a_text_that_ends_early_is_refused(void **state)
{
    (void)state;
    for (size_t length = 1; length < strlen(diamond); length++) {
        g_autofree char *start = g_strndup(diamond, length);
        assert_null(try_text(start));
        assert_said("input: line ");
    }
}

/* The text is read through a window of 256 KiB, whose end falls on each of the task's bytes. */
static void a_value_may_straddle_the_window(void **state)
{
    (void)state;
    static const char tail[] =
        "'x': 12345.5, 'name': '\xc3\xa9\\u00e9', 'workflow': {" TASKS("{'id': '\xf0\x9f\xa7\xb5'}")
            RUNS(RUN("\xf0\x9f\xa7\xb5", 125)) "}}";
    static const char head[] = "{'schemaVersion': '1.5',";
    for (size_t inside = 0; inside < sizeof tail; inside++) {
        g_autofree char *gap = g_strnfill((1 << 18) - strlen(head) - inside, '\n');
        g_autofree char *text = g_strconcat(head, gap, tail, NULL);
        g_autoptr(dag) graph = read_text(text);
        assert_string_equal(graph->name, "\xc3\xa9\xc3\xa9");
        assert_int_equal(graph->tasks[0].duration, 125 * SECOND);
    }
}

static void a_long_chain_listed_backwards_is_put_in_order(void **state)
{
    (void)state;
    const uint32_t count = 30000;
    g_autoptr(GString) tasks = g_string_new(NULL), runs = g_string_new(NULL);
    g_autoptr(GString) all = g_string_new(NULL);
    for (uint32_t t = count - 1; t > 0; t--) {
        g_string_append_printf(tasks, "{'id': 't%u', 'parents': ['t%u']},", t, t - 1);
        g_string_append_printf(runs, "{'id': 't%u', 'runtimeInSeconds': %u},", t, t);
        g_string_append_printf(all, "%s't%u'", all->len ? ", " : "", t);
    }
    g_autofree char *text = g_strdup_printf(
        WORKFLOW(TASKS("%s {'id': 't0', 'children': [%s]}") RUNS("%s" RUN("t0", 0))), tasks->str,
        all->str, runs->str);
    g_autoptr(dag) graph = read_text(text);
    assert_int_equal(graph->tasks[count].first_predecessor, 2 * count - 3);
    for (uint32_t t = 0; t < count; t++)
        assert_int_equal(graph->tasks[t].duration, t * SECOND);
}

static void assert_repetition_refused(const char *head, const char *part, size_t count,
                                      const char *cause)
{
    g_autoptr(GString) text = g_string_new(head);
    while (count--)
        g_string_append(text, part);
    assert_null(try_text(text->str));
    assert_said("line 1", cause);
}

static void deep_and_huge_values_are_refused(void **state)
{
    (void)state;
    assert_repetition_refused("{'author': ", "[", 100000, "nested more than 2048 deep");
    assert_repetition_refused("{'author': [", "{},", 1390000, "limit of 256 MiB");
    assert_null(try_text("\x1f\x8b\x08"));
    assert_said("gunzip");
}

static void published_workflows_have_their_listed_figures(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        uint64_t tasks, work_ms, critical_ms;
    } listed[] = {{"montage.json", 58, 221726, 21385},
                  {"epigenomics.json", 41, 539307, 104822},
                  {"srasearch.json", 22, 6996779, 1005858}};
    const char *folder = g_getenv("HEDDLE_TEST_WORKFLOWS");
    if (!folder)
        skip();
    for (size_t i = 0; i < G_N_ELEMENTS(listed); i++) {
        g_autofree char *path = g_build_filename(folder, listed[i].name, NULL);
        g_autoptr(dag) graph = read_file(path);
        uint64_t *ends = g_new0(uint64_t, graph->task_count);
        uint64_t work = 0, critical = 0;
        for (uint32_t t = 0; t < graph->task_count; t++) {
            const dag_task *task = &graph->tasks[t];
            for (uint32_t p = task->first_predecessor; p < task[1].first_predecessor; p++)
                ends[t] = MAX(ends[t], ends[graph->predecessors[p]]);
            ends[t] += task->duration;
            work += task->duration;
            critical = MAX(critical, ends[t]);
        }
        g_free(ends);
        assert_int_equal(graph->task_count, listed[i].tasks);
        assert_int_equal(work, listed[i].work_ms * 1000000);
        assert_int_equal(critical, listed[i].critical_ms * 1000000);
    }
}

static void a_path_that_cannot_be_read_is_named(void **state)
{
    (void)state;
    const char *const cases[][2] = {{"absent.json", "absent.json: No such file or directory"},
                                    {".", ".: Is a directory"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(dag_read(cases[i][0], &error));
        assert_string_equal(error->message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_workflow_becomes_a_dag),
        cmocka_unit_test(the_extension_gives_costs),
        cmocka_unit_test(files_that_are_not_listed_at_all_are_empty),
        cmocka_unit_test(each_fault_is_refused_by_name_and_place),
        cmocka_unit_test(a_text_that_ends_early_is_refused),
        cmocka_unit_test(a_value_may_straddle_the_window),
        cmocka_unit_test(a_long_chain_listed_backwards_is_put_in_order),
        cmocka_unit_test(deep_and_huge_values_are_refused),
        cmocka_unit_test(published_workflows_have_their_listed_figures),
        cmocka_unit_test(a_path_that_cannot_be_read_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
