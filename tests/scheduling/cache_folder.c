#include "cache_folder.h"

#include <glib/gstdio.h>

int cache_folder_set_up(void **state)
{
    g_autofree char *folder = g_dir_make_tmp("heddle-estimates-XXXXXX", NULL);
    *state = g_build_filename(folder, "heddle", "estimates", NULL);
    return folder && g_setenv("XDG_CACHE_HOME", folder, TRUE) ? 0 : -1;
}

/* It fails if anything else was left there. */
int cache_folder_tear_down(void **state)
{
    g_autofree char *path = *state;
    g_autofree char *inner = g_path_get_dirname(path);
    g_autofree char *folder = g_path_get_dirname(inner);
    (void)g_remove(path);
    (void)g_remove(inner);
    return g_rmdir(folder);
}

/* Without the old file, glib does not wait for the disk. */
void write_bytes(const char *path, const char *bytes, size_t size)
{
    (void)g_remove(path);
    assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
}

void write_estimates(const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    guint64 digest = 14695981039346656037U;
    for (const char *at = text; *at; at++)
        digest = (digest ^ (guchar)*at) * 1099511628211U;
    g_autofree char *whole = g_strdup_printf("%s%016" G_GINT64_MODIFIER "x\n", text, digest);
    g_autofree char *folder = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    write_bytes(path, whole, strlen(whole));
}
