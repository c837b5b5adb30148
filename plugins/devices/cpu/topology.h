/* The processors that the calling thread may use, and where each of them lies. */
#ifndef HEDDLE_CPU_TOPOLOGY_H
#define HEDDLE_CPU_TOPOLOGY_H

#include <hwloc.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct processor {
    int32_t os_cpu;
    int32_t core;      /* counted from zero over the allowed processors */
    int32_t sibling;   /* its place among the allowed hyperthreads of its core */
    int32_t package;   /* or -1 */
    int32_t numa_node; /* or -1 */
} processor;

typedef struct topology {
    processor *processors; /* every core's first hyperthread, then every core's second, ... */
    size_t processor_count;
    size_t core_count;
    hwloc_bitmap_t allowed;
    char *model;
    bool imaginary; /* it describes another machine */
    bool can_pin;
    hwloc_topology_t hwloc; /* NULL if hwloc did not discover it */
} topology;

/* `source` is "auto", "hwloc" or a synthetic description. Returns 0 or an errno value; call
 * topology_clear either way. */
int topology_discover(topology *self, const char *source);
void topology_clear(topology *self);
/* Pins the calling thread. Returns 0 or an errno value. */
int topology_pin(const topology *self, int32_t os_cpu);
/* Two lines, for g_free. */
char *topology_describe(const topology *self);

/* For the ways of discovery */

/* Sets `allowed`, and lists its processors with no place yet. */
int topology_begin(topology *self, hwloc_const_bitmap_t allowed);
/* Makes one core of the allowed processors among `siblings`. */
void topology_add_core(topology *self, hwloc_const_bitmap_t siblings);
/* Gives each processor still without a core one of its own, and sorts them. */
void topology_finish(topology *self);

/* `synthetic` may be NULL. */
int topology_from_hwloc(topology *self, const char *synthetic);

#ifdef __linux__
/* `root` is put before every path: "" for this machine. */
int topology_from_sysfs(topology *self, const char *root, hwloc_const_bitmap_t allowed);
int topology_from_linux(topology *self);
int linux_pin(int32_t os_cpu);
#endif

#endif
