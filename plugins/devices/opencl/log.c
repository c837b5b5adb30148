#include "log.h"

#include <glib.h>
#include <stdlib.h>

static gboolean relocate(const GMatchInfo *match, GString *result, void *source)
{
    g_autofree char *original = g_match_info_fetch(match, 0);
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_autofree char *digits = g_match_info_fetch(match, 2);
    g_auto(GStrv) lines = g_strsplit(source, "\n", 0);
    unsigned long wanted = strtoul(digits, NULL, 10), line = 1;
    g_autofree char *file = NULL;
    gboolean known = FALSE;
    for (unsigned long i = 0; lines[i]; i++) {
        const char *text = g_strstrip(lines[i]);
        gboolean earlier = i + 1 < wanted;
        line += earlier;
        if (!g_str_has_prefix(text, "#line "))
            continue;
        char *rest = NULL;
        unsigned long number = strtoul(text + strlen("#line "), &rest, 10);
        line = earlier ? number : line;
        if (!g_str_has_prefix(rest, " \"") || strlen(rest) < 3)
            continue;
        g_autofree char *quoted = g_strndup(rest + 2, strlen(rest) - 3);
        g_autofree char *named = g_strcompress(quoted);
        known |= strcmp(named, name) == 0;
        if (earlier) {
            g_free(file);
            file = g_steal_pointer(&named);
        }
    }
    if (known || !file)
        g_string_append(result, original);
    else
        g_string_append_printf(result, "%s:%lu:", file, line);
    return FALSE;
}

char *log_relocate(const char *log, const char *source)
{
    /* An included file's places are right already, so only compilers' names for the text count. */
    g_autoptr(GRegex) place = g_regex_new(
        "^(input\\.cl|<[a-z ]+>|[0-9]+):([0-9]+):", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    char *relocated = g_regex_replace_eval(place, log, -1, 0, 0, relocate, (void *)source, NULL);
    return relocated ? relocated : g_strdup(log);
}
