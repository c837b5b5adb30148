#include "machine.h"

#include "../../cli.h"
#include "../read/read.h"

#include <math.h>

/* Routes are chosen once, for transfers of this size. */
#define TYPICAL_BYTES 1048576.0

machine *machine_new(const char *name)
{
    machine *self = g_new0(machine, 1);
    self->strings = g_string_chunk_new(256);
    self->name = machine_keep(self, name);
    self->workers = g_array_new(FALSE, FALSE, sizeof(hd_worker_info));
    return self;
}

void machine_free(machine *self)
{
    if (!self)
        return;
    for (uint32_t i = 0; i < self->class_count; i++)
        g_array_unref(self->classes[i].rules);
    g_array_unref(self->workers);
    g_string_chunk_free(self->strings);
    g_free(self);
}

const char *machine_keep(machine *self, const char *text)
{
    g_autofree char *plain = printable(text);
    return g_string_chunk_insert_const(self->strings, plain);
}

uint32_t machine_add_memory(machine *self, const char *name, uint64_t size)
{
    self->memories[self->memory_count] = (machine_memory){machine_keep(self, name), size};
    return self->memory_count++;
}

worker_class *machine_add_class(machine *self, const char *name)
{
    worker_class *added = &self->classes[self->class_count++];
    *added = (worker_class){.name = machine_keep(self, name),
                            .rules = g_array_new(FALSE, FALSE, sizeof(kernel_rule)),
                            .otherwise = {.speed = 1, .duration = DAG_NO_TIME, .is_eligible = true},
                            .depth = 1};
    return added;
}

void machine_add_device(machine *self, const char *name, uint32_t memory)
{
    worker_class *class = &self->classes[self->class_count - 1];
    class->devices |= UINT64_C(1) << self->device_count;
    class->memory_size = self->memories[memory].size;
    self->devices[self->device_count++] = (machine_device){.name = machine_keep(self, name),
                                                           .class = self->class_count - 1,
                                                           .memory = memory,
                                                           .first_worker = self->workers->len};
}

void machine_add_worker(machine *self, hd_worker_info info)
{
    machine_device *device = &self->devices[self->device_count - 1];
    worker_class *class = &self->classes[device->class];
    class->worker_count++;
    class->workers_each = ++device->worker_count;
    info.size = sizeof info;
    info.device_name = device->name;
    info.family = machine_keep(self, info.family);
    info.engine = machine_keep(self, info.engine);
    info.device = self->device_count - 1;
    info.memory_size = class->memory_size;
    g_array_append_val(self->workers, info);
}

/* A nanosecond for each hop keeps a route over free links from going in circles. */
static double hop_time(const machine *self, uint32_t from, uint32_t to)
{
    const channel *way = &self->channels[from][to];
    return way->exists ? way->ns_per_byte * TYPICAL_BYTES + (double)way->latency + 1 : INFINITY;
}

/* A memory with a link to `to` uses it, however slow, so no route may count on a detour from there.
 * Returns a memory that has no route, or 0. */
static uint32_t find_routes_to(machine *self, uint32_t to)
{
    uint32_t count = self->memory_count;
    double time[HD_MAX_MEMORIES];
    for (uint32_t from = 0; from < count; from++) {
        time[from] = from == to ? 0 : hop_time(self, from, to);
        self->next_hop[from][to] = (uint8_t)to;
    }
    for (bool is_settled = false; !is_settled;) {
        is_settled = true;
        for (uint32_t from = 0; from < count; from++)
            for (uint32_t via = 0; via < count && !self->channels[from][to].exists; via++) {
                double through = hop_time(self, from, via) + time[via];
                if (through >= time[from])
                    continue;
                time[from] = through;
                self->next_hop[from][to] = (uint8_t)via;
                is_settled = false;
            }
    }
    for (uint32_t from = 0; from < count; from++)
        if (isinf(time[from]))
            return from;
    return 0;
}

uint32_t machine_find_routes(machine *self)
{
    uint32_t apart = 0;
    for (uint32_t to = 0; to < self->memory_count && !apart; to++)
        apart = find_routes_to(self, to);
    return apart;
}

bool is_name_of_equal_workers(const char *name)
{
    return g_pattern_match_simple("* equal worker*", name);
}

machine *machine_of_equal_workers(uint32_t count)
{
    g_autofree char *name = g_strdup_printf("%u equal worker%s", count, count == 1 ? "" : "s");
    machine *self = machine_new(name);
    machine_add_memory(self, "host", 0);
    machine_add_class(self, "cpu");
    machine_add_device(self, "cpu0", 0);
    for (uint32_t i = 0; i < count; i++)
        machine_add_worker(self, plain_worker(NULL, "cpu", "core", 0));
    return self;
}
