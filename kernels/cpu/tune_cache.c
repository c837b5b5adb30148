#include "tune_cache.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#define MAGIC "heddle-tuning "
#define FORMAT_VERSION 1
#define VARIANT_LINE "\nvariant "

char *tune_cache_read(const char *path, bool *is_newer)
{
    /* Whatever lies there, this neither waits nor reads much. */
    char text[256] = "";
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, sizeof text - 1);
    if (file >= 0)
        close(file);
    *is_newer = false;
    if (length <= 0 || !g_str_has_prefix(text, MAGIC) || !g_ascii_isdigit(text[strlen(MAGIC)]))
        return NULL;
    char *rest = NULL;
    guint64 version = g_ascii_strtoull(text + strlen(MAGIC), &rest, 10);
    *is_newer = version > FORMAT_VERSION;
    if (version != FORMAT_VERSION || !g_str_has_prefix(rest, VARIANT_LINE))
        return NULL;
    const char *name = rest + strlen(VARIANT_LINE), *end = strchr(name, '\n');
    return end ? g_strndup(name, (size_t)(end - name)) : NULL;
}

void tune_cache_write(const char *path, const char *variant)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *text =
        g_strdup_printf(MAGIC "%d" VARIANT_LINE "%s\n", FORMAT_VERSION, variant);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        (void)g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}
