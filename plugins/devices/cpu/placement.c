#include "placement.h"

#include <glib.h>

/* Rounds down, since a worker beyond the quota gets them all throttled. */
static size_t usable_processors(const topology *machine, const quota *limit)
{
    if (limit->cpus <= 0 || limit->cpus >= (double)machine->processor_count)
        return machine->processor_count;
    return limit->cpus < 1 ? 1 : (size_t)limit->cpus;
}

/* Processes that each pinned a few workers would all choose the same processors. */
static bool wants_pinning(const topology *machine, size_t workers, pin_policy pin)
{
    if (pin == PIN_AUTO)
        return workers == machine->processor_count || workers == machine->core_count;
    return pin == PIN_ALWAYS;
}

/* A thread that may move has only the place that all the processors share. */
static processor common_place(const topology *machine)
{
    processor common = machine->processors[0];
    for (size_t i = 1; i < machine->processor_count; i++) {
        const processor *each = &machine->processors[i];
        common.core = each->core == common.core ? common.core : -1;
        common.package = each->package == common.package ? common.package : -1;
        common.numa_node = each->numa_node == common.numa_node ? common.numa_node : -1;
    }
    return common;
}

static char *explain_count(const topology *machine, const quota *limit, bool configured)
{
    if (configured)
        return g_strdup("as configured");
    if (usable_processors(machine, limit) == machine->processor_count)
        return g_strdup(machine->imaginary ? "one for each processor"
                                           : "one for each processor in the affinity mask");
    char cpus[G_ASCII_DTOSTR_BUF_SIZE];
    return g_strdup_printf("for the cgroup quota of %s CPUs set in %s",
                           g_ascii_formatd(cpus, sizeof cpus, "%g", limit->cpus), limit->folder);
}

static const char *explain_pinning(const placement *self, const topology *machine, pin_policy pin)
{
    if (self->pinned)
        return "pinned";
    if (pin == PIN_NEVER)
        return "not pinned, as configured";
    if (!machine->can_pin)
        return machine->imaginary ? "not pinned, since this is another machine's topology"
                                  : "not pinned, since this system cannot pin threads";
    return "not pinned, since that is not one for each allowed processor or core";
}

bool placement_plan(placement *self, const topology *machine, const quota *limit, size_t workers,
                    pin_policy pin)
{
    size_t usable = usable_processors(machine, limit);
    *self = (placement){.workers = workers ? workers : usable};
    self->fills_host = !workers || workers >= usable;
    self->pinned = machine->can_pin && wants_pinning(machine, self->workers, pin);
    self->engines = calloc(self->workers, sizeof(hd_engine_desc));
    if (!self->engines)
        return false;

    processor common = common_place(machine);
    size_t next = 0;
    for (size_t i = 0; i < self->workers; i++) {
        const processor *place =
            self->pinned || machine->imaginary ? &machine->processors[next] : &common;
        next = next + 1 < machine->processor_count ? next + 1 : 0;
        self->engines[i] = (hd_engine_desc){.size = sizeof(hd_engine_desc),
                                            .kind = "core",
                                            .os_cpu = self->pinned ? place->os_cpu : -1,
                                            .numa_node = place->numa_node,
                                            .package = place->package,
                                            .core = place->core};
    }
    g_autofree char *why = explain_count(machine, limit, workers != 0);
    self->explanation =
        g_strdup_printf("%zu worker%s, %s; %s", self->workers, self->workers == 1 ? "" : "s", why,
                        explain_pinning(self, machine, pin));
    return true;
}

void placement_clear(placement *self)
{
    free(self->engines);
    g_free(self->explanation);
    *self = (placement){0};
}
