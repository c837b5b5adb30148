#include "reading.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <math.h>

int enter_folder(void **state)
{
    char *folder = g_strdup(BUILD_DIR "/profiler-test-XXXXXX");
    *state = folder;
    return g_mkdtemp(folder) && g_setenv("TMPDIR", folder, TRUE) ? g_chdir(folder) : -1;
}

static int remove_tree(const char *path)
{
    GDir *folder = g_dir_open(path, 0, NULL);
    if (folder) {
        for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
            char *child = g_build_filename(path, name, NULL);
            remove_tree(child);
            g_free(child);
        }
        g_dir_close(folder);
    }
    return g_remove(path);
}

int leave_folder(void **state)
{
    int result = g_chdir(BUILD_DIR) | remove_tree(*state);
    g_free(*state);
    return result;
}

char *read_text(const char *path)
{
    char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

json_t *read_json(const char *path)
{
    json_error_t error;
    char *text = read_text(path);
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    g_free(text);
    if (!root)
        fail_msg("%s:%d: %s", path, error.line, error.text);
    return root;
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

void assert_json(const json_t *value, const char *expected_text)
{
    char *quoted = g_strdelimit(g_strdup(expected_text), "'", '"');
    json_t *expected = json_loads(quoted, 0, NULL);
    if (!json_equal(value, expected))
        fail_msg("%s is not %s", json_dumps(value, 0), quoted);
    json_decref(expected);
    g_free(quoted);
}

int64_t integer_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_integer(value))
        fail_msg("'%s' is not an integer", key);
    return json_integer_value(value);
}

const char *string_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

int64_t nanoseconds_at(const json_t *event, const char *key)
{
    const json_t *value = json_object_get(event, key);
    assert_true(json_is_number(value));
    return llround(1000 * json_number_value(value));
}

const json_t *args_of(const json_t *event)
{
    return json_object_get(event, "args");
}

static json_t *filter(const json_t *array, const char *key, const char *value)
{
    assert_true(json_is_array(array));
    json_t *found = json_array();
    for (size_t i = 0; i < json_array_size(array); i++)
        if (strcmp(string_at(json_array_get(array, i), key), value) == 0)
            json_array_append(found, json_array_get(array, i));
    return found;
}

const json_t *row_of(const json_t *stats, const char *table, const char *key, const char *value)
{
    json_t *rows = filter(json_object_get(stats, table), key, value);
    if (json_array_size(rows) != 1)
        fail_msg("%zu rows of %s have %s '%s'", json_array_size(rows), table, key, value);
    const json_t *row = json_array_get(rows, 0);
    json_decref(rows);
    return row;
}

json_t *events_with(const json_t *trace, const char *key, const char *value)
{
    return filter(json_object_get(trace, "traceEvents"), key, value);
}

size_t count_with(const json_t *trace, const char *key, const char *value)
{
    json_t *events = events_with(trace, key, value);
    size_t count = json_array_size(events);
    json_decref(events);
    return count;
}

const char *lane_name(const json_t *trace, const json_t *event)
{
    const json_t *events = json_object_get(trace, "traceEvents");
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *label = json_array_get(events, i);
        if (strcmp(string_at(label, "name"), "thread_name") == 0 &&
            integer_at(label, "tid") == integer_at(event, "tid"))
            return string_at(args_of(label), "name");
    }
    fail_msg("lane %" PRId64 " has no name", integer_at(event, "tid"));
    return "";
}

json_t *read_trace(const char *path)
{
    enum {
        MAX_LANES = 512
    };
    int64_t busy_until[MAX_LANES] = {0};
    json_t *trace = read_json(path);
    json_t *slices = events_with(trace, "ph", "X");
    for (size_t i = 0; i < json_array_size(slices); i++) {
        const json_t *slice = json_array_get(slices, i);
        int64_t lane = integer_at(slice, "tid");
        assert_in_range(lane, 1, MAX_LANES - 1);
        if (busy_until[lane] == 0)
            assert_string_not_equal(lane_name(trace, slice), "");
        assert_true(nanoseconds_at(slice, "ts") >= busy_until[lane]);
        busy_until[lane] = nanoseconds_at(slice, "ts") + nanoseconds_at(slice, "dur");
    }
    json_decref(slices);
    return trace;
}

static int64_t task_around(const json_t *tasks, const json_t *arrow_end)
{
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *slice = json_array_get(tasks, i);
        int64_t offset = nanoseconds_at(arrow_end, "ts") - nanoseconds_at(slice, "ts");
        if (integer_at(slice, "tid") == integer_at(arrow_end, "tid") && offset > 0 &&
            offset < nanoseconds_at(slice, "dur"))
            return integer_at(args_of(slice), "task");
    }
    fail_msg("an end of arrow %" PRId64 " lies in no task", integer_at(arrow_end, "id"));
    return 0;
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Takes `words`. */
static char *join_sorted(char **words)
{
    qsort(words, g_strv_length(words), sizeof *words, compare_strings);
    char *joined = g_strjoinv(" ", words);
    g_strfreev(words);
    return joined;
}

void assert_arrows(const json_t *trace, uint64_t first, const char *expected)
{
    json_t *tasks = events_with(trace, "cat", "task");
    json_t *blocks = events_with(trace, "cat", "block");
    json_array_extend(tasks, blocks);
    json_decref(blocks);
    json_t *starts = events_with(trace, "ph", "s");
    json_t *finishes = events_with(trace, "ph", "f");
    size_t count = json_array_size(starts);
    assert_int_equal(json_array_size(finishes), count);

    char **arrows = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const json_t *start = json_array_get(starts, i);
        const json_t *finish = json_array_get(finishes, i);
        assert_int_equal(integer_at(start, "id"), i + 1);
        assert_int_equal(integer_at(finish, "id"), i + 1);
        assert_string_equal(string_at(start, "name"), string_at(finish, "name"));
        assert_string_equal(string_at(finish, "bp"), "e");
        assert_true(nanoseconds_at(start, "ts") < nanoseconds_at(finish, "ts"));
        arrows[i] =
            g_strdup_printf("%" PRIu64 ">%" PRIu64 ":%s", task_around(tasks, start) - first + 1,
                            task_around(tasks, finish) - first + 1, string_at(start, "name"));
    }
    char *joined = join_sorted(arrows);
    assert_string_equal(joined, expected);
    g_free(joined);
    json_decref(finishes);
    json_decref(starts);
    json_decref(tasks);
}

void assert_arrow_in_each_pair(const json_t *trace, const uint64_t *ids, size_t pairs)
{
    char **arrows = g_new0(char *, pairs + 1);
    for (size_t i = 0; i < pairs; i++)
        arrows[i] = g_strdup_printf("%" PRIu64 ">%" PRIu64 ":RAW", ids[2 * i], ids[2 * i + 1]);
    char *expected = join_sorted(arrows);
    assert_arrows(trace, 1, expected);
    g_free(expected);
}
