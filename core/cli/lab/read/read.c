#include "read.h"

#include "../timeline.h"

#include <errno.h>
#include <string.h>

bool refuse(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error,
                      g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_INVAL, format, arguments));
    va_end(arguments);
    return false;
}

void warn_about(const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_printerr("heddle: warning: %s: %s\n", path, text);
}

char *printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *plain = g_string_new("");
    for (const char *rest = valid; *rest; rest = g_utf8_next_char(rest)) {
        gunichar character = g_utf8_get_char(rest);
        g_string_append_unichar(plain, g_unichar_iscntrl(character) ? '?' : character);
    }
    return g_string_free(plain, FALSE);
}

quotation quote(const char *name)
{
    quotation result;
    g_autofree char *plain = printable(name);
    const char *rest = plain;
    for (size_t i = 0; *rest && i < (sizeof result.text - sizeof "\"...\"") / 4; i++)
        rest = g_utf8_next_char(rest);
    g_snprintf(result.text, sizeof result.text, "\"%.*s%s\"", (int)(rest - plain), plain,
               *rest ? "..." : "");
    return result;
}

static dag *dag_new(void)
{
    dag *self = g_new0(dag, 1);
    self->kernels = g_ptr_array_new_with_free_func(g_free);
    self->class_names = g_ptr_array_new_with_free_func(g_free);
    self->strings = g_string_chunk_new(1 << 16);
    self->costs = g_array_new(false, false, sizeof(dag_cost));
    return self;
}

static void timeline_free(timeline *self)
{
    if (!self)
        return;
    for (uint32_t i = 0; i < self->lane_count; i++)
        g_array_unref(self->lanes[i].slices);
    g_free(self->lanes);
    g_free(self->tasks);
    g_free(self->scheduler);
    g_free(self->simulated_machine);
    g_free(self);
}

void dag_free(dag *self)
{
    if (!self)
        return;
    timeline_free(self->run);
    g_ptr_array_unref(self->kernels);
    g_ptr_array_unref(self->class_names);
    g_string_chunk_free(self->strings);
    g_array_unref(self->costs);
    g_free(self->task_names);
    g_free(self->data);
    g_free(self->uses);
    g_free(self->predecessors);
    g_free(self->tasks);
    g_free(self->name);
    g_free(self);
}

static bool read_either(dag *graph, FILE *file, const char *path, GError **error)
{
    int first = getc(file);
    if (first == EOF || ungetc(first, file) == EOF)
        return refuse(error, "%s", ferror(file) ? g_strerror(errno) : "the file is empty");
    bool is_record = first == (unsigned char)RECORD_MAGIC[0];
    return (is_record ? read_record : read_workflow)(graph, file, path, error);
}

dag *dag_read_stream(FILE *file, const char *path, GError **error)
{
    dag *graph = dag_new();
    if (!read_either(graph, file, path, error)) {
        g_prefix_error(error, "%s: ", path);
        dag_free(graph);
        return NULL;
    }
    if (!graph->name)
        graph->name = g_filename_display_basename(path);
    return graph;
}

dag *dag_read(const char *path, GError **error)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        refuse(error, "%s: %s", path, g_strerror(errno));
        return NULL;
    }
    dag *graph = dag_read_stream(file, path, error);
    (void)fclose(file);
    return graph;
}
