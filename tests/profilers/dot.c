#include "dot.h"

#include <inttypes.h>

char *render_dot(const char *path, const char *format)
{
    g_autofree char *program = g_find_program_in_path("dot");
    if (!program)
        return NULL;
    const char *arguments[] = {program, "-T", format, path, NULL};
    char *rendered = NULL;
    g_autofree char *complaints = NULL;
    int status = -1;
    assert_true(g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_DEFAULT, NULL, NULL, &rendered,
                             &complaints, &status, NULL));
    /* What it says about the machine's fonts is no fault of the file. */
    if (status != 0 || strstr(complaints, "Warning: ") || strstr(complaints, "Error: "))
        fail_msg("dot on %s: %s", path, complaints);
    return rendered;
}

/* "" if the line has no such attribute. */
static json_t *attribute(const char *line, const char *opening)
{
    GString *value = g_string_new(NULL);
    const char *at = strstr(line, opening);
    for (at = at ? at + strlen(opening) : "\""; *at != '"'; at++) {
        bool escaped = *at == '\\';
        at += escaped;
        assert_true(*at != '\0');
        g_string_append_c(value, escaped && (*at == 'n' || *at == 'l') ? '|' : *at);
    }
    g_string_replace(value, "|    ", " ", 0);
    g_string_replace(value, "|  ", "|", 0);
    g_string_erase(value, 0, (gssize)strspn(value->str, " "));
    if (g_str_has_suffix(value->str, "|"))
        g_string_truncate(value, value->len - 1);
    json_t *result = json_string(value->str);
    assert_non_null(result);
    g_string_free(value, TRUE);
    return result;
}

static json_t *add_statement(json_t *dot, const char *table, const char *key, const char *line)
{
    json_t *added = json_pack("{so so}", "label", attribute(line, "label=\""), "class",
                              attribute(line, "class=\""));
    assert_null(json_object_get(json_object_get(dot, table), key));
    json_object_set_new(json_object_get(dot, table), key, added);
    return added;
}

static char *number_in(const char *text)
{
    text += strcspn(text, "0123456789");
    return g_strndup(text, strspn(text, "0123456789"));
}

/* `open` holds the owners of the clusters around the line, after "" for the whole graph. */
static void parse_line(json_t *dot, GPtrArray *open, const char *line)
{
    g_autofree char *id = number_in(line);
    const char *second_word = line + strcspn(line, " ");
    if (g_str_has_suffix(line, "{")) {
        g_ptr_array_add(open, g_strdup(id));
    } else if (strcmp(line, "}") == 0) {
        g_ptr_array_set_size(open, (int)open->len - 1);
    } else if (g_str_has_prefix(line, "label=")) {
        json_object_set_new(dot, "label", attribute(line, "label=\""));
    } else if (g_str_has_prefix(second_word, " [label=") && line[0] == 't') {
        guint around = open->len - 1 - (strcmp(id, open->pdata[open->len - 1]) == 0);
        json_object_set_new(add_statement(dot, "tasks", id, line), "parent",
                            json_string(open->pdata[around]));
    } else if (g_str_has_prefix(second_word, " -> ") && !g_str_has_suffix(line, "invis];")) {
        g_autofree char *to = number_in(second_word);
        g_autofree char *key = g_strconcat(id, ">", to, NULL);
        assert_non_null(json_object_get(json_object_get(dot, "tasks"), id));
        assert_non_null(json_object_get(json_object_get(dot, "tasks"), to));
        add_statement(dot, "edges", key, line);
    }
}

json_t *parse_dot(const char *path)
{
    json_t *dot = json_pack("{s{} s{}}", "tasks", "edges");
    g_autofree char *text = read_text(path);
    assert_true(g_str_has_suffix(text, "}\n"));
    GPtrArray *open = g_ptr_array_new_with_free_func(g_free);
    for (char *line = text, *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        *end = '\0';
        parse_line(dot, open, line);
    }
    assert_int_equal(open->len, 0);
    g_ptr_array_unref(open);
    return dot;
}

json_t *read_dot(const char *path)
{
    g_free(render_dot(path, "plain"));
    return parse_dot(path);
}

size_t dot_count(const json_t *dot, const char *table)
{
    return json_object_size(json_object_get(dot, table));
}

static const char *look_up(const json_t *dot, const char *table, const char *name, const char *key)
{
    const json_t *found = json_object_get(json_object_get(dot, table), name);
    if (!found)
        fail_msg("%s is not among the %s of %s", name, table, json_dumps(dot, 0));
    return string_at(found, key);
}

const char *dot_task(const json_t *dot, uint64_t id, const char *key)
{
    g_autofree char *name = g_strdup_printf("%" PRIu64, id);
    return look_up(dot, "tasks", name, key);
}

const char *dot_edge(const json_t *dot, uint64_t from, uint64_t to, const char *key)
{
    g_autofree char *name = g_strdup_printf("%" PRIu64 ">%" PRIu64, from, to);
    return look_up(dot, "edges", name, key);
}

uint64_t dot_parent(const json_t *dot, uint64_t id)
{
    return g_ascii_strtoull(dot_task(dot, id, "parent"), NULL, 10);
}
