/* The model of a machine: its workers, their memories, and the links between those. */
#ifndef HEDDLE_CLI_LAB_SIM_MACHINE_H
#define HEDDLE_CLI_LAB_SIM_MACHINE_H

#include "../dag.h"

#include <heddle-plugin/scheduler.h>

#define MOST_DEVICES 64
#define MOST_WORKERS 32768
/* Over 140 years. The sum of any two times or durations still fits. */
#define END_OF_TIME (UINT64_C(1) << 62)

typedef struct kernel_rule {
    const char *pattern;
    double speed;
    uint64_t duration; /* or DAG_NO_TIME, where the speed counts */
    bool is_eligible;
} kernel_rule;

/* Workers on which every task takes the same time. */
typedef struct worker_class {
    const char *name;
    GArray *rules;         /* of kernel_rule; the first that matches counts */
    kernel_rule otherwise; /* for other kernels */
    uint64_t overhead;
    uint32_t depth; /* tasks that a worker holds at once */

    /* These follow from its devices, which are alike. */
    uint64_t devices;
    uint32_t worker_count, workers_each;
    uint64_t memory_size;
} worker_class;

typedef struct machine_device {
    const char *name;
    uint32_t class, memory;
    uint32_t first_worker, worker_count;
} machine_device;

typedef struct machine_memory {
    const char *name;
    uint64_t size; /* 0 for no limit */
} machine_memory;

/* One direction of a link. */
typedef struct channel {
    double ns_per_byte;
    uint64_t latency;
    bool exists;
} channel;

typedef struct machine {
    const char *name;
    const char *summary; /* or NULL */
    const char *path;    /* of its file, or NULL */
    worker_class classes[MOST_DEVICES];
    machine_device devices[MOST_DEVICES];
    machine_memory memories[HD_MAX_MEMORIES];
    uint32_t class_count, device_count, memory_count;
    GArray *workers; /* of hd_worker_info, device by device */
    /* Both by source, then by destination. */
    channel channels[HD_MAX_MEMORIES][HD_MAX_MEMORIES];
    uint8_t next_hop[HD_MAX_MEMORIES][HD_MAX_MEMORIES];
    GStringChunk *strings;
} machine;

machine *machine_of_equal_workers(uint32_t count);
bool is_name_of_equal_workers(const char *name);
/* By path, or by the name of an installed one. NULL after a message. */
machine *machine_read(const char *name);
void machine_free(machine *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(machine, machine_free)

static inline uint64_t scale_time(uint64_t amount, double factor)
{
    double scaled = (double)amount * factor + 0.5;
    return scaled < (double)END_OF_TIME ? (uint64_t)(int64_t)scaled : END_OF_TIME;
}

/* Along the whole route. The slowest link gives the occupancy. */
static inline hd_sched_transfer machine_transfer(const machine *self, const dag_datum *datum,
                                                 uint32_t from, uint32_t to)
{
    if (from != to && datum->delay != DAG_NO_TIME)
        return (hd_sched_transfer){0, MIN(datum->delay, END_OF_TIME)};
    const channel *direct = &self->channels[from][to];
    if (direct->exists)
        return (hd_sched_transfer){scale_time(datum->bytes, direct->ns_per_byte), direct->latency};
    uint64_t slowest = 0;
    uint64_t total = 0;
    while (from != to) {
        uint32_t next = self->next_hop[from][to];
        const channel *way = &self->channels[from][next];
        uint64_t occupancy = scale_time(datum->bytes, way->ns_per_byte);
        slowest = MAX(slowest, occupancy);
        total = MIN(total + occupancy + way->latency, END_OF_TIME);
        from = next;
    }
    return (hd_sched_transfer){slowest, total - slowest};
}

/* For building one. The caller keeps to the limits, and a machine copies every name, without
 * its control characters. */

machine *machine_new(const char *name);
const char *machine_keep(machine *self, const char *text);
uint32_t machine_add_memory(machine *self, const char *name, uint64_t size);
/* It has speed 1 and runs everything. */
worker_class *machine_add_class(machine *self, const char *name);
/* To the last class. */
void machine_add_device(machine *self, const char *name, uint32_t memory);
/* To the last device, which gives it its device's name and index and its memory's size. */
void machine_add_worker(machine *self, hd_worker_info info);
/* Comes last. Returns a memory that no links join to the program's, or 0. */
uint32_t machine_find_routes(machine *self);

#endif
