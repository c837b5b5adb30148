/* A configuration made ready for one runtime: its plugins loaded, every option checked, and none
 * of them opened yet. */
#ifndef HEDDLE_RUNTIME_CONFIG_SETUP_H
#define HEDDLE_RUNTIME_CONFIG_SETUP_H

#include "headroom.h"

#include <heddle-plugin/device.h>
#include <heddle-plugin/profiler.h>
#include <heddle-plugin/scheduler.h>
#include <heddle-plugin/transport.h>
#include <heddle/tools.h>

/* The `runtime` group. */
typedef struct runtime_options {
    uint64_t window;
    uint64_t spin_ns;
    uint64_t stall_timeout_ns;
    uint64_t seed;
    uint64_t kept_failures;
    bool deterministic;
    bool check_access;
    bool backtraces;
    bool warn_if_alone;
    int dump_signal;         /* or 0 */
    const char *stall_graph; /* a path, or ""; the setup owns it */
} runtime_options;

typedef struct plugin {
    hd_host host;
    const char *name;
    bool is_newer; /* than this library, so that it may set flags that mean nothing here */
    union {        /* a copy, with the slots that an older plugin lacks left null */
        hd_scheduler_table scheduler;
        hd_device_table device;
        hd_profiler_table profiler;
        hd_transport_table transport;
    } table;
    void *state; /* what its `open` returned */
} plugin;

typedef struct setup {
    runtime_options options;
    plugin *scheduler;
    plugin **devices; /* optional plugins that could not be loaded are left out */
    size_t device_count;
    plugin **profilers;
    size_t profiler_count;
    plugin *transport; /* or NULL */
} setup;

/* The result does not refer to `config`. */
hd_status setup_create(const hd_config *config, setup **result);
void setup_free(setup *self);

/* Before the profilers open: makes their outputs, and the stall graph, this rank's own. */
void setup_name_outputs(setup *base, uint32_t rank);

/* Call when a plugin could not start, with the cause as this thread's error. For an optional plugin
 * it keeps the reason and returns HD_OK; otherwise it adds the place and returns the code. */
hd_status setup_plugin_failed(setup *self, plugin *failed);
/* Sets the error for a runtime whose devices were all skipped, with each one's reason. */
hd_status setup_no_device_left(const setup *base);
const char *setup_skip_reason(const setup *self, const char *name);

#endif
