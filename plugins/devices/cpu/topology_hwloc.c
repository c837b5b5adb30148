/* Discovery by hwloc: of this machine, or of a synthetic or exported one. */
#include "topology.h"

#include <errno.h>
#include <glib.h>

static int last_error(void)
{
    return errno ? errno : EINVAL;
}

static int load(topology *self, const char *synthetic)
{
    errno = 0;
    hwloc_topology_t machine;
    if (hwloc_topology_init(&machine) != 0)
        return last_error();
    self->hwloc = machine;
    if (synthetic && hwloc_topology_set_synthetic(machine, synthetic) != 0)
        return EINVAL;
#ifdef __linux__
    /* It would move this thread to each processor in turn, outside the mask too. */
    hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
#endif
    hwloc_topology_set_io_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_NONE);
    return hwloc_topology_load(machine) == 0 ? 0 : last_error();
}

static int list_allowed(topology *self)
{
    hwloc_const_bitmap_t present = hwloc_topology_get_topology_cpuset(self->hwloc);
    hwloc_bitmap_t mask = hwloc_bitmap_alloc();
    if (!mask)
        return ENOMEM;
    bool masked = !self->imaginary &&
                  hwloc_get_cpubind(self->hwloc, mask, HWLOC_CPUBIND_THREAD) == 0 &&
                  hwloc_bitmap_and(mask, mask, present) == 0;
    int error = topology_begin(self, masked ? mask : present);
    hwloc_bitmap_free(mask);
    return error;
}

static void locate(topology *self, processor *each)
{
    hwloc_obj_t unit = hwloc_get_pu_obj_by_os_index(self->hwloc, (unsigned)each->os_cpu);
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(self->hwloc, HWLOC_OBJ_CORE, unit);
    hwloc_obj_t package = hwloc_get_ancestor_obj_by_type(self->hwloc, HWLOC_OBJ_PACKAGE, unit);
    if (core && each->core < 0)
        topology_add_core(self, core->cpuset);
    if (package && package->os_index != HWLOC_UNKNOWN_INDEX)
        each->package = (int32_t)package->os_index;
    each->numa_node = hwloc_bitmap_first(unit->nodeset);
    if (package && !self->model)
        self->model = g_strdup(hwloc_obj_get_info_by_name(package, "CPUModel"));
}

int topology_from_hwloc(topology *self, const char *synthetic)
{
    int error = load(self, synthetic);
    if (error)
        return error;
    self->imaginary = !hwloc_topology_is_thissystem(self->hwloc);
    self->can_pin = !self->imaginary &&
                    hwloc_topology_get_support(self->hwloc)->cpubind->set_thisthread_cpubind;
    error = list_allowed(self);
    if (error)
        return error;
    for (size_t i = 0; i < self->processor_count; i++)
        locate(self, &self->processors[i]);
    if (self->imaginary && !self->model)
        self->model = g_strdup("a synthetic machine");
    topology_finish(self);
    return 0;
}
