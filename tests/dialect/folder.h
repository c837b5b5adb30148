/* A new $XDG_CACHE_HOME for each test, whose state is its path. */
#ifndef HEDDLE_TESTS_DIALECT_FOLDER_H
#define HEDDLE_TESTS_DIALECT_FOLDER_H

#include <ftw.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

static inline int make_folder(void **state)
{
    char *folder = *state = g_dir_make_tmp("heddle test-XXXXXX", NULL);
    return folder && g_setenv("XDG_CACHE_HOME", folder, true) ? 0 : -1;
}

static inline int remove_one(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

static inline int remove_folder(void **state)
{
    g_autofree char *folder = *state;
    return nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

/* The paths of what is in folder/subfolder. */
static inline GPtrArray *list_folder(const char *folder, const char *subfolder)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(folder, subfolder, NULL);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    return paths;
}

static inline unsigned count_files(const char *folder, const char *subfolder)
{
    g_autoptr(GPtrArray) paths = list_folder(folder, subfolder);
    return paths->len;
}

#endif
