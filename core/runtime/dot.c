#include "dot.h"

#include <glib.h>

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

void dot_quote(prose *out, const char *text)
{
    prose_add(out, "\"");
    for (const char *at = text, *next; *at; at = next) {
        bool is_valid = g_unichar_validate(g_utf8_get_char_validated(at, -1));
        next = is_valid ? g_utf8_next_char(at) : at + 1;
        if (!is_valid)
            prose_add(out, REPLACEMENT_CHARACTER);
        else if (*at == '\n')
            prose_add(out, "\\n");
        else if (*at == '&')
            prose_add(out, "&amp;");
        else if (*at == '"' || *at == '\\')
            prose_add(out, "\\%c", *at);
        else
            prose_add_bytes(out, g_ascii_iscntrl(*at) ? " " : at, (size_t)(next - at));
    }
    prose_add(out, "\"");
}

void dot_quote_label(prose *out, prose *label)
{
    AUTO_WORDS char *words = prose_finish(label);
    out->is_short |= words_are_lost(words);
    dot_quote(out, words);
}
