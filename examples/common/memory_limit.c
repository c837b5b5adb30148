#include "memory_limit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Finds the first line that holds `key`, and returns what follows it there, or NULL. */
static char *find_text(const char *root, const char *name, const char *key, char line[PATH_MAX])
{
    if (snprintf(line, PATH_MAX, "%s/%s", root, name) >= PATH_MAX)
        return NULL;
    FILE *file = fopen(line, "r");
    if (!file)
        return NULL;
    char *found = NULL;
    while (!found && fgets(line, PATH_MAX, file)) {
        line[strcspn(line, "\n")] = '\0';
        found = strstr(line, key);
    }
    (void)fclose(file);
    return found ? found + strlen(key) : NULL;
}

/* Zero if there is none, as in "max". */
static double find_number(const char *root, const char *name, const char *key)
{
    char line[PATH_MAX];
    const char *text = find_text(root, name, key, line);
    return text ? strtod(text, NULL) : 0;
}

static void tighten(memory_limit *limit, double bytes, const char *reason)
{
    if (bytes > 0 && bytes < limit->bytes)
        *limit = (memory_limit){bytes, reason};
}

/* Visits every parent up to the mount point, which in a container is the cgroup itself. */
static void tighten_to_cgroup(memory_limit *limit, const char *root, const char *key,
                              const char *mount_point, const char *name)
{
    char line[PATH_MAX];
    char folder[PATH_MAX];
    const char *path = find_text(root, "proc/self/cgroup", key, line);
    if (!path || snprintf(folder, PATH_MAX, "%s%s%s/", root, mount_point, path) >= PATH_MAX)
        return;
    char *below_mount = folder + strlen(root) + strlen(mount_point);
    for (char *step = strrchr(below_mount, '/'); step; step = strrchr(below_mount, '/')) {
        *step = '\0';
        tighten(limit, find_number(folder, name, ""), "is the cgroup's limit");
    }
}

memory_limit memory_limit_read(const char *root)
{
    memory_limit limit = {(double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
                          "is installed"};
    tighten(&limit, 1024 * find_number(root, "proc/meminfo", "MemAvailable:"), "is available");
    tighten_to_cgroup(&limit, root, "0::", "/sys/fs/cgroup", "memory.max");
    tighten_to_cgroup(&limit, root, ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes");
    return limit;
}

size_t peak_resident_bytes(void)
{
    /* On Linux getrusage would also count the process that started this one. */
    double peak = 1024 * find_number("", "proc/self/status", "VmHWM:");
    struct rusage usage;
    if (peak > 0 || getrusage(RUSAGE_SELF, &usage) != 0)
        return (size_t)peak;
#ifdef __APPLE__
    return (size_t)usage.ru_maxrss;
#else
    return (size_t)usage.ru_maxrss * 1024;
#endif
}
