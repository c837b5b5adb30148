#include "paths.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MOST_LINKS 40

char *final_path(const char *path)
{
    g_autofree char *current = g_strdup(path);
    for (int i = 0; i <= MOST_LINKS; i++) {
        g_autofree char *folder = g_path_get_dirname(current);
        g_autofree char *target = g_file_read_link(current, NULL);
        if (!target) {
            g_autofree char *name = g_path_get_basename(current);
            g_autofree char *real = realpath(folder, NULL);
            return real ? g_build_filename(real, name, NULL) : NULL;
        }
        g_free(current);
        current = g_build_filename(g_path_is_absolute(target) ? "/" : folder, target, NULL);
    }
    errno = ELOOP;
    return NULL;
}

bool paths_collide(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    if (stat(one, &first) == 0 && stat(other, &second) == 0)
        return !S_ISCHR(first.st_mode) && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;
    g_autofree char *first_path = final_path(one);
    g_autofree char *second_path = final_path(other);
    return first_path && g_strcmp0(first_path, second_path) == 0;
}
