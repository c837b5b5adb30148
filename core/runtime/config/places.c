#include "places.h"

#include <dlfcn.h>
#include <glib.h>
#include <heddle/tools.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

/* Written once, as the library loads. */
static char plugin_folder[PATH_MAX + sizeof "/heddle"];
static char example_folder[sizeof plugin_folder + sizeof "/examples"];
static char machine_folder[sizeof plugin_folder + sizeof "/machines"];

/* The loader may know the library by a relative path, which a later chdir would spoil. */
__attribute__((constructor)) static void locate_library(void)
{
    Dl_info library;
    char path[PATH_MAX];
    if (!dladdr(plugin_folder, &library) || !library.dli_fname ||
        !realpath(library.dli_fname, path))
        return;
    int folder_length = (int)(strrchr(path, '/') - path);
    g_snprintf(plugin_folder, sizeof plugin_folder, "%.*s/heddle", folder_length, path);
    g_snprintf(example_folder, sizeof example_folder, "%s/examples", plugin_folder);
    g_snprintf(machine_folder, sizeof machine_folder, "%s/machines", plugin_folder);
}

const char *builtin_plugin_folder(void)
{
    return plugin_folder[0] ? plugin_folder : NULL;
}

const char *hd_example_folder(void)
{
    return example_folder[0] ? example_folder : NULL;
}

const char *hd_machine_folder(void)
{
    return machine_folder[0] ? machine_folder : NULL;
}

static bool is_privileged(void)
{
#ifdef __linux__
    return getauxval(AT_SECURE) != 0;
#else
    return issetugid() != 0;
#endif
}

const char *trusted_getenv(const char *name)
{
    const char *value = is_privileged() ? NULL : getenv(name);
    return value && value[0] ? value : NULL;
}

/* A dangling link counts, so that it is reported rather than passed over. */
static char *config_under(const char *base, const char *folder)
{
    if (!base || !g_path_is_absolute(base))
        return NULL;
    g_autofree char *path = g_build_filename(base, folder, "heddle", "heddle.conf", NULL);
    struct stat status;
    return lstat(path, &status) == 0 ? g_steal_pointer(&path) : NULL;
}

char *find_standing_config(void)
{
    const char *xdg = trusted_getenv("XDG_CONFIG_HOME");
    char *path = xdg && g_path_is_absolute(xdg) ? config_under(xdg, "")
                                                : config_under(trusted_getenv("HOME"), ".config");
    return path ? path : config_under(SYSCONFDIR, "");
}

char *absolute_path(const char *path, const char *base)
{
    g_autofree char *start = base ? g_strdup(base) : g_get_current_dir();
    g_autofree char *joined =
        g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(start, path, NULL);
    /* Only the file system knows where ".." leads from a link. */
    char resolved[PATH_MAX];
    if (!strstr(joined, "/.."))
        return g_canonicalize_filename(joined, "/");
    return g_strdup(realpath(joined, resolved) ? resolved : joined);
}
