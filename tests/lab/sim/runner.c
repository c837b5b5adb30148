#include "runner.h"

#include <math.h>

json_t *simulate(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *program = g_shell_quote(BUILD_DIR "/heddle");
    g_autofree char *line = g_strconcat(program, " sim --json ", rest, NULL);
    g_autofree char *out = NULL;
    g_autofree char *err = NULL;
    int status = 0;
    g_setenv("HEDDLE_PLUGIN_PATH", BUILD_DIR "/tests/lab/sim/.libs", TRUE);
    assert_true(g_spawn_command_line_sync(line, &out, &err, &status, NULL));
    if (status || err[0])
        fail_msg("%s: status %d: %s", line, status, err);
    json_t *output = json_loads(out, 0, NULL);
    assert_non_null(output);
    return output;
}

const json_t *result_at(const json_t *output, size_t index)
{
    return json_array_get(json_object_get(output, "results"), index);
}

void assert_seconds(const json_t *object, const char *key, double expected)
{
    const json_t *found = json_object_get(object, key);
    if (!json_is_number(found) || fabs(json_number_value(found) - expected) > 1e-7)
        fail_msg("%s is not %.9f in %s", key, expected, json_dumps(object, 0));
}

char *contents_of(const char *path)
{
    char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}
