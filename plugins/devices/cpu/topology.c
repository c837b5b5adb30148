#include "topology.h"

#include <errno.h>
#include <glib.h>
#include <sys/utsname.h>

int topology_begin(topology *self, hwloc_const_bitmap_t allowed)
{
    int count = hwloc_bitmap_weight(allowed);
    if (count <= 0)
        return ENODEV;
    self->allowed = hwloc_bitmap_dup(allowed);
    self->processors = calloc((size_t)count, sizeof(processor));
    if (!self->allowed || !self->processors)
        return ENOMEM;
    for (int cpu = hwloc_bitmap_first(allowed); cpu >= 0; cpu = hwloc_bitmap_next(allowed, cpu))
        self->processors[self->processor_count++] =
            (processor){.os_cpu = cpu, .core = -1, .package = -1, .numa_node = -1};
    return 0;
}

void topology_add_core(topology *self, hwloc_const_bitmap_t siblings)
{
    int32_t found = 0;
    for (size_t i = 0; i < self->processor_count; i++) {
        processor *each = &self->processors[i];
        if (each->core < 0 && hwloc_bitmap_isset(siblings, (unsigned)each->os_cpu)) {
            each->core = (int32_t)self->core_count;
            each->sibling = found++;
        }
    }
    self->core_count += found > 0;
}

static int cores_first(const void *left, const void *right)
{
    const processor *a = left;
    const processor *b = right;
    if (a->sibling != b->sibling)
        return a->sibling - b->sibling;
    if (a->package != b->package)
        return a->package - b->package;
    return a->numa_node != b->numa_node ? a->numa_node - b->numa_node : a->core - b->core;
}

void topology_finish(topology *self)
{
    for (size_t i = 0; i < self->processor_count; i++)
        if (self->processors[i].core < 0)
            self->processors[i].core = (int32_t)self->core_count++;
    qsort(self->processors, self->processor_count, sizeof(processor), cores_first);

    struct utsname system;
    if (!self->model)
        self->model = g_strdup(uname(&system) == 0 ? system.machine : "unknown model");
}

/* hwloc_topology_init opens every installed hwloc plugin, and with them the OpenCL, X11 and PCI
 * libraries. Only the environment can stop it, and a library may not change that under a threaded
 * program. So on Linux, whose kernel publishes the same facts, hwloc discovers only on request. */
int topology_discover(topology *self, const char *source)
{
    *self = (topology){0};
    bool automatic = strcmp(source, "auto") == 0;
#ifdef __linux__
    if (automatic && !secure_getenv("HWLOC_SYNTHETIC") && !secure_getenv("HWLOC_XMLFILE"))
        return topology_from_linux(self);
#endif
    return topology_from_hwloc(self, automatic || strcmp(source, "hwloc") == 0 ? NULL : source);
}

void topology_clear(topology *self)
{
    if (self->hwloc)
        hwloc_topology_destroy(self->hwloc);
    hwloc_bitmap_free(self->allowed);
    free(self->processors);
    g_free(self->model);
    *self = (topology){0};
}

int topology_pin(const topology *self, int32_t os_cpu)
{
#ifdef __linux__
    if (!self->hwloc)
        return linux_pin(os_cpu);
#endif
    hwloc_obj_t unit = hwloc_get_pu_obj_by_os_index(self->hwloc, (unsigned)os_cpu);
    return hwloc_set_cpubind(self->hwloc, unit->cpuset, HWLOC_CPUBIND_THREAD) == 0 ? 0 : errno;
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

char *topology_describe(const topology *self)
{
    size_t packages = 0;
    size_t nodes = 0;
    for (size_t i = 0; i < self->processor_count; i++) {
        bool new_package = true;
        bool new_node = true;
        for (size_t j = i; j-- > 0 && (new_package || new_node);) {
            new_package &= self->processors[j].package != self->processors[i].package;
            new_node &= self->processors[j].numa_node != self->processors[i].numa_node;
        }
        packages += new_package;
        nodes += new_node;
    }
    g_autofree char *list = NULL;
    if (hwloc_bitmap_list_asprintf(&list, self->allowed) < 0)
        list = NULL;
    return g_strdup_printf("%s\n%zu package%s, %zu NUMA node%s, %zu core%s, %zu processor%s (%s)",
                           self->model, packages, plural(packages), nodes, plural(nodes),
                           self->core_count, plural(self->core_count), self->processor_count,
                           plural(self->processor_count), list ? list : "?");
}
