#include "support.h"

#include "cli/lab/read/read.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

char said[4096];

static void note_warning(const char *text)
{
    g_strlcat(said, text, sizeof said);
}

dag *try_bytes(const void *bytes, size_t size)
{
    FILE *file = size ? fmemopen((void *)bytes, size, "r") : fopen("/dev/null", "r");
    assert_non_null(file);
    said[0] = '\0';
    GPrintFunc usual = g_set_printerr_handler(note_warning);
    g_autoptr(GError) error = NULL;
    dag *graph = dag_read_stream(file, "input", &error);
    g_set_printerr_handler(usual);
    (void)fclose(file);
    assert_true(!graph == (error != NULL));
    if (error)
        g_strlcpy(said, error->message, sizeof said);
    const char *fault = graph ? dag_fault(graph) : NULL;
    if (fault)
        fail_msg("%s", fault);
    return graph;
}

dag *read_bytes(const void *bytes, size_t size)
{
    dag *graph = try_bytes(bytes, size);
    assert_string_equal(said, "");
    return graph;
}

dag *read_file(const char *path)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    return read_bytes(bytes, size);
}

void check_said(const char *const *fragments)
{
    for (; *fragments; fragments++)
        if (!strstr(said, *fragments))
            fail_msg("'%s' is missing from '%s'", *fragments, said);
}

uint32_t task_with_id(const dag *graph, uint64_t id)
{
    uint32_t task = 0;
    while (task < graph->task_count && graph->tasks[task].id != id)
        task++;
    assert_true(task < graph->task_count);
    return task;
}

const char *kernel_of(const dag *graph, uint32_t task)
{
    return graph->kernels->pdata[graph->tasks[task].kernel];
}

/* Those that are reached from `later`, going on only through tasks with ids above `last_id`. */
static bool *ancestors(const dag *graph, uint32_t later, uint64_t last_id)
{
    bool *is_reached = g_new0(bool, graph->task_count);
    for (uint32_t t = later; t > 0; t--) {
        const dag_task *task = &graph->tasks[t];
        if (t == later || (is_reached[t] && task->id > last_id))
            for (uint32_t i = task->first_predecessor; i < task[1].first_predecessor; i++)
                is_reached[graph->predecessors[i]] = true;
    }
    return is_reached;
}

bool follows(const dag *graph, uint32_t later, uint32_t earlier)
{
    bool *is_reached = ancestors(graph, later, 0);
    bool answer = is_reached[earlier];
    g_free(is_reached);
    return answer;
}

static int compare_pairs(const void *a, const void *b)
{
    const uint64_t *x = a, *y = b;
    size_t i = x[0] == y[0];
    return (x[i] > y[i]) - (x[i] < y[i]);
}

void assert_edges(const dag *graph, uint64_t last_id, const char *expected)
{
    g_autoptr(GArray) pairs = g_array_new(false, false, 2 * sizeof(uint64_t));
    for (uint32_t t = 0; t < graph->task_count; t++) {
        bool *is_reached = ancestors(graph, t, last_id);
        for (uint32_t p = 0; p < t; p++) {
            const uint64_t pair[] = {graph->tasks[p].id, graph->tasks[t].id};
            if (is_reached[p] && MAX(pair[0], pair[1]) <= last_id)
                g_array_append_vals(pairs, pair, 1);
        }
        g_free(is_reached);
    }
    g_array_sort(pairs, compare_pairs);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < pairs->len; i++)
        g_string_append_printf(text, "%s%" PRIu64 ">%" PRIu64, i ? " " : "",
                               g_array_index(pairs, uint64_t, 2 * i),
                               g_array_index(pairs, uint64_t, 2 * i + 1));
    assert_string_equal(text->str, expected);
}

void assert_uses(const dag *graph, uint64_t id, const char *expected)
{
    const dag_task *task = &graph->tasks[task_with_id(graph, id)];
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = task->first_use; i < task[1].first_use; i++)
        g_string_append_printf(
            text, "%s%s%s%" PRIu64, text->len ? " " : "", graph->uses[i].mode & HD_READ ? "r" : "",
            graph->uses[i].mode & HD_WRITE ? "w" : "", graph->data[graph->uses[i].datum].bytes);
    assert_string_equal(text->str, expected);
}
