#include "dot.h"

#include "error.h"

#include <string.h>

void dot_quote(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_string_append_c(out, '"');
    for (const char *at = valid; *at; at++) {
        if (*at == '\n')
            g_string_append(out, "\\n");
        else if (*at == '&')
            g_string_append(out, "&amp;");
        else if (*at == '"' || *at == '\\')
            g_string_append_c(g_string_append_c(out, '\\'), *at);
        else
            g_string_append_c(out, g_ascii_iscntrl(*at) ? ' ' : *at);
    }
    g_string_append_c(out, '"');
}

hd_status text_export(const char *text, char **exported)
{
    *exported = strdup(text);
    return *exported ? HD_OK : error_no_memory("the text");
}
