#include "quota.h"

#include "files.h"

#include <stdbool.h>
#include <string.h>

typedef struct cgroup {
    bool version_1;
    char *path; /* from the top of its hierarchy */
} cgroup;

static bool lists_cpu(const char *controllers)
{
    g_auto(GStrv) names = g_strsplit(controllers, ",", -1);
    return g_strv_contains((const char *const *)names, "cpu");
}

/* Where both versions are mounted, version 2 has the controller only if version 1 does not. */
static cgroup find_cgroup(const char *root)
{
    cgroup found = {0};
    g_autoptr(FILE) file = open_in(root, "proc/self/cgroup");
    while (!found.version_1) {
        g_autofree char *line = next_line(file);
        if (!line)
            break;
        g_auto(GStrv) fields = g_strsplit(line, ":", 3); /* id, controllers, path */
        if (g_strv_length(fields) == 3 && (!*fields[1] || lists_cpu(fields[1]))) {
            g_free(found.path);
            found = (cgroup){.version_1 = *fields[1] != '\0', .path = g_strdup(fields[2])};
        }
    }
    return found;
}

/* `filesystem` is the end of a line of mountinfo: type, source and options. */
static bool holds_hierarchy(const char *filesystem, const cgroup *group)
{
    if (!group->version_1)
        return g_str_has_prefix(filesystem, "cgroup2 ");
    return g_str_has_prefix(filesystem, "cgroup ") && lists_cpu(strrchr(filesystem, ' ') + 1);
}

/* What is left of `path` below `top`, or NULL if it lies elsewhere. */
static const char *path_below(const char *top, const char *path)
{
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0)
        return NULL;
    const char *rest = path + length;
    /* A cgroup outside the process's namespace is shown as "/../name". */
    if ((*rest && *rest != '/') || strcmp(rest, "/..") == 0 || g_str_has_prefix(rest, "/../"))
        return NULL;
    return strcmp(rest, "/") == 0 ? "" : rest;
}

/* A container often mounts only its own part of the hierarchy. Returns the cgroup's folder, whose
 * first `*mount_length` characters are the mount point, or NULL if it is not mounted. */
static char *find_folder(const char *root, const cgroup *group, size_t *mount_length)
{
    g_autoptr(FILE) file = open_in(root, "proc/self/mountinfo");
    for (;;) {
        g_autofree char *line = next_line(file);
        if (!line)
            return NULL;
        const char *separator = strstr(line, " - ");
        if (!separator || !holds_hierarchy(separator + strlen(" - "), group))
            continue;
        g_auto(GStrv) fields = g_strsplit(line, " ", 6); /* id, parent, device, top, mount point */
        if (g_strv_length(fields) < 6)
            continue;
        g_autofree char *top = g_strcompress(fields[3]);
        g_autofree char *mount_point = g_strcompress(fields[4]);
        const char *rest = path_below(top, group->path);
        if (rest) {
            *mount_length = strlen(root) + strlen(mount_point);
            return g_strconcat(root, mount_point, rest, NULL);
        }
    }
}

/* No limit is written "-1" or "max", and gives zero. */
static double ratio(const char *allowed, const char *period)
{
    if (!allowed || !period)
        return 0;
    double top = g_ascii_strtod(allowed, NULL);
    double bottom = g_ascii_strtod(period, NULL);
    return top > 0 && bottom > 0 ? top / bottom : 0;
}

static double cpus_of_folder(const char *folder, bool version_1)
{
    if (version_1) {
        g_autofree char *allowed = first_line(folder, "cpu.cfs_quota_us");
        g_autofree char *period = first_line(folder, "cpu.cfs_period_us");
        return ratio(allowed, period);
    }
    g_autofree char *both = first_line(folder, "cpu.max");
    return both ? ratio(both, strchr(both, ' ')) : 0;
}

quota quota_read(const char *root)
{
    quota tightest = {0};
    cgroup group = find_cgroup(root);
    size_t mount_length = 0;
    g_autofree char *folder = group.path ? find_folder(root, &group, &mount_length) : NULL;
    g_free(group.path);
    while (folder) {
        double cpus = cpus_of_folder(folder, group.version_1);
        if (cpus > 0 && (!tightest.folder || cpus < tightest.cpus)) {
            g_free(tightest.folder);
            tightest = (quota){.cpus = cpus, .folder = g_strdup(folder)};
        }
        char *last_step = strrchr(folder + mount_length, '/');
        if (!last_step)
            break;
        *last_step = '\0';
    }
    return tightest;
}
