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

char *text_of_real(const char *format, double value, const char *unit)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    return g_strconcat(g_ascii_formatd(digits, sizeof digits, format, value), unit, NULL);
}

char *text_of_time(uint64_t nanoseconds)
{
    double time = (double)nanoseconds;
    if (time < 1e3)
        return text_of_real("%.0f", time, " ns");
    if (time < 1e6)
        return text_of_real("%.2f", time / 1e3, " us");
    if (time < 1e9)
        return text_of_real("%.2f", time / 1e6, " ms");
    return text_of_real("%.2f", time / 1e9, " s");
}

char *text_of_bytes(uint64_t bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < G_N_ELEMENTS(units); unit++)
        size /= 1024;
    return text_of_real(unit ? "%.2f" : "%.0f", size, units[unit]);
}
