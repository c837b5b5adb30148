/* Finds plugin files. */
#include "config.h"
#include "error.h"
#include "places.h"
#include "spelling.h"

#include <dirent.h>
#include <errno.h>

struct hd_catalog {
    GPtrArray *folders;
    GPtrArray *files;  /* hd_plugin_file */
    GString *searched; /* the folders, and why any could not be read */
};

static void file_free(void *pointer)
{
    hd_plugin_file *file = pointer;
    g_free((char *)file->kind);
    g_free((char *)file->name);
    g_free((char *)file->path);
    g_free(file);
}

static const hd_plugin_file *first_file(const hd_catalog *catalog, const char *kind,
                                        const char *name)
{
    for (guint i = 0; i < catalog->files->len; i++) {
        const hd_plugin_file *file = catalog->files->pdata[i];
        if ((!kind || g_str_equal(file->kind, kind)) && g_str_equal(file->name, name))
            return file;
    }
    return NULL;
}

static void add_file(hd_catalog *catalog, const char *folder, const char *file_name)
{
    char *kind;
    char *name;
    if (!split_plugin_file_name(file_name, &kind, &name))
        return;
    const hd_plugin_file *earlier = first_file(catalog, kind, name);
    hd_plugin_file file = {kind, name, g_build_filename(folder, file_name, NULL),
                           earlier ? earlier->path : NULL};
    g_ptr_array_add(catalog->files, g_memdup2(&file, sizeof file));
}

static void add_folder(hd_catalog *catalog, const char *folder)
{
    if (g_ptr_array_find_with_equal_func(catalog->folders, folder, g_str_equal, NULL))
        return;
    g_string_append_printf(catalog->searched, "%s%s", catalog->folders->len ? ", " : "", folder);
    g_ptr_array_add(catalog->folders, g_strdup(folder));

    struct dirent **listing;
    int count = scandir(folder, &listing, NULL, alphasort);
    if (count < 0) {
        g_string_append_printf(catalog->searched, " (%s)", g_strerror(errno));
        return;
    }
    for (int i = 0; i < count; i++) {
        add_file(catalog, folder, listing[i]->d_name);
        free(listing[i]);
    }
    free(listing);
}

/* An empty or a relative entry would reach into the working directory. */
static void add_environment_folders(hd_catalog *catalog)
{
    const char *list = trusted_getenv("HEDDLE_PLUGIN_PATH");
    g_auto(GStrv) folders = g_strsplit(list ? list : "", ":", -1);
    for (char **folder = folders; *folder; folder++) {
        if (g_path_is_absolute(*folder)) {
            g_autofree char *path = absolute_path(*folder, NULL);
            add_folder(catalog, path);
        } else if (**folder) {
            warning("HEDDLE_PLUGIN_PATH: ignoring \"%s\", which is not an absolute path", *folder);
        }
    }
}

hd_status hd_config_prefer_plugin(hd_config *config, const char *path)
{
    if (!config || !path)
        return error_set(HD_INVALID, "hd_config_prefer_plugin: an argument is NULL");
    if (headroom_check(0))
        return HD_NO_MEMORY;
    g_autofree char *file_name = g_path_get_basename(path);
    g_autofree char *kind = NULL;
    g_autofree char *name = NULL;
    if (!split_plugin_file_name(file_name, &kind, &name))
        return error_set(HD_BAD_PLUGIN, "%s: a plugin's file must be called heddle-KIND-NAME.so",
                         path);
    g_free(config->preferred_plugin);
    config->preferred_plugin = absolute_path(path, NULL);
    return HD_OK;
}

hd_status hd_catalog_create(const hd_config *config, hd_catalog **catalog)
{
    if (!config || !catalog)
        return error_set(HD_INVALID, "hd_catalog_create: an argument is NULL");
    if (headroom_check(0))
        return HD_NO_MEMORY;
    hd_catalog *self = g_new(hd_catalog, 1);
    self->folders = g_ptr_array_new_with_free_func(g_free);
    self->files = g_ptr_array_new_with_free_func(file_free);
    self->searched = g_string_new("");
    if (config->preferred_plugin) {
        g_autofree char *home = g_path_get_dirname(config->preferred_plugin);
        g_autofree char *file_name = g_path_get_basename(config->preferred_plugin);
        add_file(self, home, file_name);
    }
    const hd_setting *folder;
    for (size_t i = 0; (folder = hd_config_plugin_path(config, i)); i++)
        add_folder(self, folder->text);
    add_environment_folders(self);
    if (builtin_plugin_folder())
        add_folder(self, builtin_plugin_folder());
    *catalog = self;
    return HD_OK;
}

void hd_catalog_free(hd_catalog *catalog)
{
    if (!catalog)
        return;
    g_ptr_array_unref(catalog->folders);
    g_ptr_array_unref(catalog->files);
    g_string_free(catalog->searched, TRUE);
    g_free(catalog);
}

const char *hd_catalog_folder(const hd_catalog *catalog, size_t index)
{
    return catalog && index < catalog->folders->len ? catalog->folders->pdata[index] : NULL;
}

const hd_plugin_file *hd_catalog_file(const hd_catalog *catalog, size_t index)
{
    return catalog && index < catalog->files->len ? catalog->files->pdata[index] : NULL;
}

static char *advise(const hd_catalog *catalog, const char *kind, const char *name)
{
    const hd_plugin_file *namesake = first_file(catalog, NULL, name);
    if (namesake)
        return g_strdup_printf("\"%s\" is a %s", name, namesake->kind);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < catalog->files->len; i++) {
        const hd_plugin_file *file = catalog->files->pdata[i];
        if (first_file(catalog, kind, file->name) == file)
            g_ptr_array_add(names, (char *)file->name);
    }
    return spelling_advice(name, names);
}

hd_status hd_catalog_find(const hd_catalog *catalog, const char *kind, const char *name,
                          const hd_plugin_file **file)
{
    if (!catalog || !name || !file)
        return error_set(HD_INVALID, "hd_catalog_find: an argument is NULL");
    *file = first_file(catalog, kind, name);
    if (*file)
        return HD_OK;
    if (headroom_check(0))
        return HD_NO_MEMORY;
    g_autofree char *advice = advise(catalog, kind, name);
    return error_set(HD_BAD_PLUGIN, "no %s is called \"%s\"; %s; looked for heddle-%s-%s.so in %s",
                     kind ? kind : "plugin", name, advice, kind ? kind : "KIND", name,
                     catalog->folders->len ? catalog->searched->str : "no folder");
}
