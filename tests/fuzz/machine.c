/* A machine file. */
#include "cli/lab/sim/machine.h"

#include "target.h"

static void check_route(const machine *self, uint32_t from, uint32_t to)
{
    for (uint32_t hops = 0; from != to; hops++) {
        uint32_t next = self->next_hop[from][to];
        promise(hops < self->memory_count && self->channels[from][next].exists,
                "a route follows links, and ends");
        from = next;
    }
}

static void check_devices(const machine *self)
{
    uint32_t workers = 0;
    for (uint32_t i = 0; i < self->device_count; i++) {
        const machine_device *device = &self->devices[i];
        promise(device->memory < self->memory_count && device->class < self->class_count &&
                    device->first_worker == workers && device->worker_count > 0,
                "a device has a memory, a class and workers of its own");
        workers += device->worker_count;
    }
    promise(workers == self->workers->len && workers > 0 && workers <= MOST_WORKERS,
            "the workers are those of the devices, and within the limit");
}

void fuzz_machine(char *bytes, size_t size)
{
    const char *path = as_file(bytes, size);
    g_autoptr(machine) read = machine_read(path);
    if (!read) {
        promise(names_a_line(messages(), path, bytes, size), "a refusal names the line");
        return;
    }
    check_devices(read);
    for (uint32_t from = 0; from < read->memory_count; from++)
        for (uint32_t to = 0; to < read->memory_count; to++)
            check_route(read, from, to);
}
