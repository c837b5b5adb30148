#include "fake_tree.h"

#include <ftw.h>
#include <stdio.h>

int tree_create(void **root)
{
    *root = g_dir_make_tmp("heddle-tree-XXXXXX", NULL);
    return *root ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info;
    (void)type;
    (void)place;
    return remove(path);
}

int tree_remove(void **root)
{
    int result = nftw(*root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_free(*root);
    return result;
}

void tree_write(const char *root, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}
