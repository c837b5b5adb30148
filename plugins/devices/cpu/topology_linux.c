/* Discovery from Linux's sysfs. It reads a file per core, package and NUMA node and no more, which
 * keeps start-up short on large machines. A missing file leaves a place unknown. */
#include "topology.h"

#ifdef __linux__
#include "files.h"

#include <errno.h>
#include <sched.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

/* Reads a list such as "0-3,8". */
static bool read_list(const char *folder, const char *name, hwloc_bitmap_t set)
{
    g_autofree char *line = first_line(folder, name);
    return line && hwloc_bitmap_list_sscanf(set, line) == 0 && hwloc_bitmap_weight(set) > 0;
}

static void read_package(topology *self, const char *folder, hwloc_bitmap_t members)
{
    g_autofree char *line = first_line(folder, "physical_package_id");
    gint64 package = 0;
    if (!line || !g_ascii_string_to_signed(line, 10, 0, INT32_MAX, &package, NULL) ||
        !read_list(folder, "core_siblings_list", members))
        return;
    for (size_t i = 0; i < self->processor_count; i++)
        if (hwloc_bitmap_isset(members, (unsigned)self->processors[i].os_cpu))
            self->processors[i].package = (int32_t)package;
}

static void read_cores(topology *self, const char *root, hwloc_bitmap_t members)
{
    for (size_t i = 0; i < self->processor_count; i++) {
        const processor *each = &self->processors[i];
        if (each->core >= 0)
            continue;
        g_autofree char *folder =
            g_strdup_printf("%s/sys/devices/system/cpu/cpu%d/topology", root, each->os_cpu);
        if (read_list(folder, "thread_siblings_list", members))
            topology_add_core(self, members);
        if (each->package < 0)
            read_package(self, folder, members);
    }
}

static void read_nodes(topology *self, const char *root, hwloc_bitmap_t nodes,
                       hwloc_bitmap_t members)
{
    g_autofree char *folder = g_strconcat(root, "/sys/devices/system/node", NULL);
    if (!read_list(folder, "online", nodes))
        return;
    for (int node = hwloc_bitmap_first(nodes); node >= 0; node = hwloc_bitmap_next(nodes, node)) {
        g_autofree char *name = g_strdup_printf("node%d/cpulist", node);
        if (!read_list(folder, name, members))
            continue;
        for (size_t i = 0; i < self->processor_count; i++)
            if (hwloc_bitmap_isset(members, (unsigned)self->processors[i].os_cpu))
                self->processors[i].numa_node = node;
    }
}

int topology_from_sysfs(topology *self, const char *root, hwloc_const_bitmap_t allowed)
{
    hwloc_bitmap_t nodes = hwloc_bitmap_alloc();
    hwloc_bitmap_t members = hwloc_bitmap_alloc();
    int error = nodes && members ? topology_begin(self, allowed) : ENOMEM;
    if (!error) {
        read_cores(self, root, members);
        read_nodes(self, root, nodes, members);
        topology_finish(self);
        self->can_pin = true;
    }
    hwloc_bitmap_free(nodes);
    hwloc_bitmap_free(members);
    return error;
}

/* Not from /proc/cpuinfo: opening it makes some kernels sample every processor's clock. */
static char *read_model(void)
{
#if defined(__x86_64__) || defined(__i386__)
    const unsigned first_leaf = 0x80000002;
    unsigned words[13] = {0};
    for (unsigned leaf = 0; leaf < 3; leaf++) {
        unsigned *part = &words[4 * leaf];
        if (!__get_cpuid(first_leaf + leaf, &part[0], &part[1], &part[2], &part[3]))
            return NULL;
    }
    return g_strstrip(g_strdup((const char *)words));
#else
    return NULL;
#endif
}

static int read_mask(hwloc_bitmap_t mask, int capacity)
{
    cpu_set_t *set = CPU_ALLOC(capacity);
    if (!set)
        return ENOMEM;
    size_t size = CPU_ALLOC_SIZE(capacity);
    int error = sched_getaffinity(0, size, set) == 0 ? 0 : errno;
    for (int cpu = 0; !error && cpu < capacity; cpu++)
        if (CPU_ISSET_S(cpu, size, set) && hwloc_bitmap_set(mask, (unsigned)cpu) != 0)
            error = ENOMEM;
    CPU_FREE(set);
    return error;
}

int topology_from_linux(topology *self)
{
    hwloc_bitmap_t mask = hwloc_bitmap_alloc();
    /* The kernel refuses a set that is smaller than its own. */
    int error = mask ? EINVAL : ENOMEM;
    for (int capacity = CPU_SETSIZE; error == EINVAL && capacity <= 1 << 20; capacity *= 2)
        error = read_mask(mask, capacity);
    if (!error) {
        self->model = read_model();
        error = topology_from_sysfs(self, "", mask);
    }
    hwloc_bitmap_free(mask);
    return error;
}

int linux_pin(int32_t os_cpu)
{
    cpu_set_t *set = CPU_ALLOC(os_cpu + 1);
    if (!set)
        return ENOMEM;
    size_t size = CPU_ALLOC_SIZE(os_cpu + 1);
    CPU_ZERO_S(size, set);
    CPU_SET_S(os_cpu, size, set);
    int error = sched_setaffinity(0, size, set) == 0 ? 0 : errno;
    CPU_FREE(set);
    return error;
}
#endif
