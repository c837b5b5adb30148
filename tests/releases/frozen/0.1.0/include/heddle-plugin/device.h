/* Device plugins list devices, and run kernels on them. There are two sorts of device.
 *
 * A host device, such as `cpu`, runs a block on host memory before `launch` returns. Each of its
 * engines is a worker, with a thread of the host's.
 *
 * A queued device has queues of operations: copies and launches. Those of one queue run in order,
 * each after the one before has ended, well or not; queues are independent of each other. The
 * device is one worker. The host decides what lives in its memory, and what to copy when.
 *
 * Calls that name one queue never overlap, nor do calls that allocate, import or release. All
 * others may, and any call but the first three in the table may come from any thread.
 *
 * A slot gives the cause of a failure with host->fail. HD_DEVICE_LOST says that the device is of no
 * further use, and that none of its operations will touch host memory or a descriptor again. Calls
 * that name it must then fail in the same way, except for `release`.
 */
#ifndef HEDDLE_PLUGIN_DEVICE_H
#define HEDDLE_PLUGIN_DEVICE_H

#include <heddle-plugin/code.h>
#include <heddle-plugin/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Describing a device */

/* Runs one block at a time, and has a lane in profiles. */
typedef struct hd_engine_desc {
    size_t size;
    const char *kind;  /* such as "core", "cube" or "stream" */
    int32_t os_cpu;    /* the processor that `enter` pins its thread to, or -1 */
    int32_t numa_node; /* or -1 */
    int32_t package;   /* or -1 */
    int32_t core;      /* or -1 */
    /* Counted from 1, or 0 for none. A device's clusters all have the same kinds of engine. */
    uint64_t cluster;
} hd_engine_desc;

/* An engine that is on no particular processor, and in no cluster. */
#define HD_ENGINE(kind)                                   \
    {                                                     \
        sizeof(hd_engine_desc), (kind), -1, -1, -1, -1, 0 \
    }

/* It runs kernels' `cpu` functions. A host device must; a queued one needs HD_DEVICE_ADDRESSES or
 * HD_DEVICE_UNIFIED, and memory that the host's processors can reach. */
#define HD_DEVICE_RUNS_CPU_FUNCTIONS 1U
/* Host device: a waiting thread of the program may stand in for an engine's, without `enter`. */
#define HD_DEVICE_LENDS_ENGINES 2U
/* Host device: its engines use every processor that the process may, so that a busy submitter
 * competes with them. The host then keeps one back while tasks are being submitted quickly. */
#define HD_DEVICE_FILLS_HOST 4U
/* Its handles are addresses, to which an offset can be added. Operands then have `data`. */
#define HD_DEVICE_ADDRESSES 8U
/* It works on host memory in place, so nothing is copied and `copy` may be null. What the host
 * wrote before a launch is visible to it, and what it wrote is visible once it has ended. Operands
 * have `data`; `allocate` is still needed, for scratch and workspace. */
#define HD_DEVICE_UNIFIED 16U
/* It tells the host when and where each launch ran, with hd_device_host.report. */
#define HD_DEVICE_REPORTS_RUNS 32U
/* It can start a launch's blocks together, one on each engine or cluster that suits them. */
#define HD_DEVICE_STARTS_TOGETHER 64U
#define HD_KNOWN_DEVICE_FLAGS_ 127U

typedef struct hd_device_desc {
    size_t size;
    const char *family;      /* devices, and their memories, are named after it: "cpu0", "cpu1" */
    const char *description; /* for `heddle info`; may have several lines */
    uint64_t flags;
    const hd_engine_desc *engines; /* they lie engines[0].size bytes apart */
    size_t engine_count;

    uint64_t capabilities; /* HD_CAN_... */
    /* Lists that end with NULL, or NULL for none. */
    const char *const *formats;   /* of the code that `build` takes; HD_FORMAT_FUNCTION too */
    const char *const *operators; /* names of kernels that a queued device has its own version of */

    /* The rest is for queued devices, and zero for host devices. */
    size_t queue_count;          /* for launches; the two for copies come on top */
    uint64_t memory_size;        /* not zero; a unified device's is for scratch and workspace */
    uint64_t largest_allocation; /* 0 for no limit but memory_size */
    size_t alignment;            /* the host rounds sizes up to this power of two, or 0... */
    size_t tail_padding;         /* ...and adds this, before it calls `allocate` */
    /* How long the host goes on polling, after a launch or an outcome, before it sleeps. Leave it 0
     * if the device's work needs the host's processors. */
    uint64_t spin_ns;
} hd_device_desc;

/* Put this row among the plugin's options, and the host keeps each device within it. The host knows
 * it by its name. */
#define HD_OPTION_MEMORY_LIMIT                      \
    HD_OPTION("memory_limit", HD_OPTION_BYTES, "0", \
              .help = "the most memory to use on each device; 0 for all of it")

/* Operations */

/* The numbers of a device's queues. Launches have HD_QUEUE_LAUNCH and those that follow. */
#define HD_QUEUE_IN 0U  /* copies to the device */
#define HD_QUEUE_OUT 1U /* copies to the host */
#define HD_QUEUE_LAUNCH 2U

/* `rows` rows of `width` bytes. Neither is zero, and neither pitch is less than the width. */
typedef struct hd_copy {
    size_t size;
    uint32_t device; /* index among this plugin's devices */
    uint32_t queue;  /* which gives the direction */
    size_t width, rows;
    void *host; /* pageable, and of any alignment */
    size_t host_pitch;
    hd_place place;
    size_t pitch;
    /* For `copy_from_peer`, in place of `host`. The rows lie `host_pitch` apart there. */
    uint64_t peer; /* index among this plugin's devices */
    hd_place peer_place;
} hd_copy;

/* For a host device, one block of a task. For a queued device, all its blocks. Functions that take
 * one need the host's own pointer, not a copy. */
typedef struct hd_launch hd_launch;
struct hd_launch {
    size_t size;
    const char *kernel;  /* its name */
    hd_cpu_function cpu; /* host device: call it with `call` */
    const hd_call *call;
    uint32_t device; /* index among this plugin's devices */
    uint32_t engine; /* host device: index among its engines */

    /* The rest is for queued devices. */
    uint32_t queue;
    hd_way way;
    const hd_code *code; /* for HD_WAY_NATIVE, HD_WAY_FUNCTION and HD_WAY_PORTABLE... */
    void *built;         /* ...and what `build` made of it */
    uint32_t groups;     /* of threads, for each block of such code; at least 1 */
    uint32_t together;   /* if not zero, no block may wait for another to end before it starts */
    /* A block runs as call->part_count parts. Several parts start together, within one cluster.
     * For each, this is the kind of engine that it needs, or NULL for any. */
    const char *const *engine_kinds;
    /* Uninitialised. Part p of block b has its scratch at (b * part_count + p) * scratch_pitch. */
    hd_place scratch;
    size_t scratch_pitch;
    hd_place workspace; /* as much as `accepts` asked for */

    /* For HD_WAY_CPU: runs the `cpu` function for one part of one block, on the calling thread,
     * which may be any. The first failure is the launch's outcome; its words are already kept. */
    hd_status (*run)(const hd_launch *launch, uint32_t block, uint32_t part);
    /* For HD_WAY_FUNCTION: call it from `launch`, to have the program put work on the native
     * queue. The launch ends when that work has, even if this fails: give that as its outcome. */
    hd_status (*enqueue)(const hd_launch *launch, void *native_queue);
};

/* One task of a graph. */
typedef struct hd_graph_node {
    size_t size;
    /* Accepted, and neither HD_WAY_FUNCTION nor HD_WAY_CPU. It keeps its way and its code until
     * `release_graph`; read the rest only during `launch_graph`. */
    const hd_launch *launch;
    const uint32_t *after; /* the earlier nodes that must end first; no others need to */
    size_t after_count;
} hd_graph_node;

/* One replay of a graph, all of whose tasks run on one device. */
typedef struct hd_graph_launch hd_graph_launch;
struct hd_graph_launch {
    size_t size;
    uint32_t device;
    uint32_t queue; /* always the same for one `lowered` */
    void **lowered; /* the plugin's own form of the graph; NULL until it sets it */
    const hd_graph_node *const *nodes;
    size_t node_count;
    /* The nodes whose operands, arguments or groups may differ from the last call's, in order. */
    const uint32_t *changed;
    size_t changed_count;
    /* Call it from `poll`, after host->fail, for each node that failed while the others ran. The
     * operation's own outcome is then HD_OK; any other fails every node. */
    void (*fail_node)(const hd_graph_launch *graph, uint32_t node, hd_status status);
};

/* The rest of the host, for devices. Valid until `close` returns. Its functions may be called from
 * any thread, once `open` has returned. They call no slot. */
typedef struct hd_device_host hd_device_host;
struct hd_device_host {
    size_t size;
    uint64_t timed; /* zero if nothing listens to `report` */
    /* Has the host poll this device's queues soon. Calling it too often does no harm. */
    void (*ring)(const hd_device_host *host, uint32_t device);
    /* Nanoseconds, on the clock of `report`. */
    uint64_t (*now)(const hd_device_host *host);
    /* An engine ran a part of a block; give block 0 for a whole launch. Call it before `poll` gives
     * the launch's outcome, and in order of time for each engine. It may block. */
    void (*report)(const hd_device_host *host, const hd_launch *launch, uint32_t engine,
                   uint32_t block, uint32_t part, uint64_t begin, uint64_t end);
};

typedef struct hd_device_table {
    size_t size;

    /* Required. Called first; may block. On failure, release everything; the code is
     * HD_UNAVAILABLE if the hardware or its library is absent. */
    hd_status (*open)(const hd_host *host, const hd_device_host *services, void **state);
    /* Required. Called last, when every operation has ended and all memory has been released. */
    void (*close)(void *state);
    /* Required. Device `index`, or NULL past the last. The plugin owns it, unchanged until
     * `close`. Called from the thread that called `open`. */
    const hd_device_desc *(*describe)(void *state, uint32_t index);
    /* Required. A host device runs the block, and returns the kernel's status. A queued device adds
     * an operation to the queue, unless it fails. It should not wait for it. The descriptor, and
     * all that it points to, lasts until `poll` has given the outcome. */
    hd_status (*launch)(void *state, const hd_launch *launch);

    /* Required of queued devices. Uninitialised memory, aligned for any element type. After
     * HD_NO_MEMORY the host frees what it can, and tries again. */
    hd_status (*allocate)(void *state, uint32_t device, size_t size, void **handle);
    /* Required of queued devices. No operation uses the handle any more. */
    void (*release)(void *state, uint32_t device, void *handle);
    /* Required of queued devices with their own memory. It adds an operation, as `launch` does. */
    hd_status (*copy)(void *state, const hd_copy *copy);
    /* Required of queued devices. Gives the outcome of the queue's oldest operation and forgets it,
     * or HD_BUSY if it has not ended. It does not block, and is called only while there is such an
     * operation. Operations may be held back, to batch them, until this gives HD_BUSY. */
    hd_status (*poll)(void *state, uint32_t device, uint32_t queue);

    /* Optional. The host is about to sleep: `ring` once this operation has ended, or now if it has.
     * A queue's operations are numbered from 0; `poll` has not yet given this one's outcome.
     * Without this slot the host polls on a timer, and notices an end up to a quarter late. */
    void (*watch)(void *state, uint32_t device, uint32_t queue, uint64_t operation);
    /* Optional. Called once on each of a worker's threads, before its first launch: to pin it, say.
     * `engine` is 0 for a queued device. It cannot fail; use host->warn. */
    void (*enter)(void *state, uint32_t device, uint32_t engine);
    /* Optional; needed for any format but HD_FORMAT_FUNCTION. Called as a kernel is created; it may
     * block, or leave slow work to the first launch. A host device makes an hd_cpu_function of it.
     * HD_UNAVAILABLE passes on to the kernel's next implementation; any other failure refuses the
     * kernel. `code` and the result last until `close`, which frees the result. */
    hd_status (*build)(void *state, uint32_t device, const hd_code *code, void **built);
    /* Optional. Whether a queued device can run this launch in this way, and with how many bytes of
     * workspace. Operands have only their extents yet. After any failure the host tries the next
     * way, and then another device. Without this slot, it can run all that it lists. */
    hd_status (*accepts)(void *state, const hd_launch *launch, size_t *workspace_size);
    /* Optional. A handle for host memory, for a unified device that cannot use a bare address. The
     * memory is a whole buffer, of any alignment; it starts `place->offset` bytes into the handle,
     * which goes to `release` in the end. */
    hd_status (*import)(void *state, uint32_t device, void *memory, size_t size, hd_place *place);
    /* Optional. One of the vendor's own objects, such as "context", for a program to make memory
     * with; NULL if there is none of that name. The plugin keeps owning it. */
    void *(*native)(void *state, uint32_t device, const char *name);
    /* Optional. Like `copy` on HD_QUEUE_IN, from another of the plugin's devices. After any
     * failure, such as HD_UNAVAILABLE, the bytes go by way of the host. */
    hd_status (*copy_from_peer)(void *state, const hd_copy *copy);
    /* Optional, for a device with its own memory. Adds a whole replay to the queue, as one
     * operation; the descriptor lasts as a launch's does. Earlier replays of it may still be there.
     * After HD_UNAVAILABLE, with nothing queued, the host launches its tasks one by one for good.
     * It warns if you give a cause.
     */
    hd_status (*launch_graph)(void *state, const hd_graph_launch *graph);
    /* Needed with `launch_graph`. No operation uses `lowered`, which is not NULL, any more. */
    void (*release_graph)(void *state, uint32_t device, void *lowered);
} hd_device_table;

#ifdef __cplusplus
}
#endif
#endif
