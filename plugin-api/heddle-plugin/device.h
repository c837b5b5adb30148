/* Device plugins list devices and their engines, and run kernels on them.
 *
 * Each engine becomes a worker, with a thread of the host's. */
#ifndef HEDDLE_PLUGIN_DEVICE_H
#define HEDDLE_PLUGIN_DEVICE_H

#include <heddle-plugin/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hd_engine_desc {
    size_t size;
    const char *kind;  /* such as "core" */
    int32_t os_cpu;    /* the processor that `enter` pins its thread to, or -1 */
    int32_t numa_node; /* or -1 */
    int32_t package;   /* or -1 */
    int32_t core;      /* or -1 */
} hd_engine_desc;

/* It runs a kernel's `cpu` function on host memory, before `launch` returns. The host uses only
 * devices that set this. */
#define HD_DEVICE_RUNS_CPU_FUNCTIONS 1U
/* A waiting thread of the program may stand in for an engine's thread, without calling `enter`. */
#define HD_DEVICE_LENDS_ENGINES 2U
/* Its engines use every processor that the process may, so that a busy submitter competes with
 * them. The host then keeps one engine back while tasks are being submitted quickly. */
#define HD_DEVICE_FILLS_HOST 4U

typedef struct hd_device_desc {
    size_t size;
    const char *family;      /* devices are named after it: "cpu0", "cpu1" */
    const char *description; /* for `heddle info`; may have several lines */
    uint64_t flags;
    const hd_engine_desc *engines; /* they lie engines[0].size bytes apart */
    size_t engine_count;
} hd_device_desc;

/* One block of one task. Valid until `launch` returns. */
typedef struct hd_launch {
    size_t size;
    const char *kernel; /* its name */
    hd_cpu_function cpu;
    const hd_call *call;
    uint32_t device; /* index among this plugin's devices */
    uint32_t engine; /* index among that device's engines */
} hd_launch;

typedef struct hd_device_table {
    size_t size;

    /* Required. Called first; may block. On failure, release everything and return
     * host->fail(...), with HD_UNAVAILABLE if the hardware or its library is absent. */
    hd_status (*open)(const hd_host *host, void **state);
    /* Required. Called last, with no other call in progress. */
    void (*close)(void *state);
    /* Required. Device `index`, or NULL past the last. The plugin owns it, unchanged until
     * `close`. Called from the thread that called `open`. */
    const hd_device_desc *(*describe)(void *state, uint32_t index);
    /* Required. Runs one block; from any thread, and on several engines at once. Anything but
     * HD_OK fails the task: return the kernel's own status, or host->fail(...). */
    hd_status (*launch)(void *state, const hd_launch *launch);

    /* Optional. Called once on each engine's thread before its first launch, to pin it, say. It
     * cannot fail; use host->warn. */
    void (*enter)(void *state, uint32_t device, uint32_t engine);
} hd_device_table;

#ifdef __cplusplus
}
#endif
#endif
