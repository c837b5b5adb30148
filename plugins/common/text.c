#include "text.h"

#include <glib.h>

char *text_escape(const char *name)
{
    char *valid = g_utf8_make_valid(name, -1);
    GString *escaped = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '"' || character == '\\')
            g_string_append_printf(escaped, "\\%c", *at);
        else if (g_unichar_iscntrl(character))
            g_string_append_printf(escaped, "\\u%04x", character);
        else
            g_string_append_unichar(escaped, character);
    }
    g_free(valid);
    return g_string_free(escaped, FALSE);
}

char *text_of_worker(size_t index, const hd_worker_info *worker)
{
    return g_strdup_printf("worker %zu (%s %s)", index, worker->device_name, worker->engine);
}
