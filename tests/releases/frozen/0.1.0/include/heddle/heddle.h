/* Heddle's application interface.
 *
 * Results equal those of running the tasks one at a time, in submission order.
 *
 * Errors: a function that returns an hd_status other than HD_OK leaves the details in
 * hd_last_error(). The library never exits or aborts, even when memory runs out, with one
 * exception. hd_open and the calls in tools.h read configurations and load plugins with glib and
 * libconfig, which cannot survive that; each step first makes sure of 8 MiB, which another thread
 * could take. A plugin may abort by itself, as those do that use glib. docs/errors.md lists them.
 *
 * Threads: any thread may call any function, except that hd_close must be the last call, and that
 * no call may use a handle while or after another gives it up.
 *
 * Nesting: what a kernel submits or acquires on its own runtime is a child of its task. Children
 * take the parent's place in the serial order, and may use only what the parent declared, no more
 * strongly, or created. The parent ends when they have. It must not touch what a child uses until
 * it has waited for that child.
 *
 * Ownership: descriptors are copied before a call returns. Whatever a runtime made ends with it.
 *
 * Growth: a descriptor, hd_..._desc, grows at its end, where zero means what was done before. So
 * start one as all zeros; its function takes the size that the caller was compiled with, and
 * refuses a field or a flag that the library lacks. hd_code grows in the same way, by its `size`,
 * and hd_error, which is the library's, may grow too. The other structs never change.
 *
 * Macros: each is sugar for the plain function or the struct beside it. Those in lower case work in
 * C++ too; in place of HD_USES and its like, assign the fields.
 */
#ifndef HEDDLE_HEDDLE_H
#define HEDDLE_HEDDLE_H

#include <heddle-plugin/code.h>
#include <heddle/region.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of these headers. hd_version gives the library's, as "MAJOR.MINOR.PATCH". */
#define HD_VERSION_MAJOR 0
#define HD_VERSION_MINOR 1
#define HD_VERSION_PATCH 0
HD_EXPORT const char *hd_version(void);

/* Errors */

/* For a failed task this is the earliest cause in serial order. Fields that do not apply are zero
 * or "", never NULL. The words of a message may change between versions. */
typedef struct hd_error {
    hd_status code;
    int line;            /* of the submission */
    const char *message; /* all of the below, as a sentence */
    uint64_t task;       /* UINT64_MAX if there was no memory to record which */
    const char *kernel;
    const char *file;
    const char *device;
    const char *detail; /* the kernel's or the vendor's own words; Graphviz for HD_STALLED */
} hd_error;

/* This thread's latest error. Never NULL; valid until this thread's next call into Heddle. */
HD_EXPORT const hd_error *hd_last_error(void);
/* For libraries above this one: sets this thread's error, and returns `code`. */
HD_EXPORT hd_status hd_set_error(hd_status code, const char *format, ...) HD_PRINTF(2, 3);
/* A constant, such as "out of memory". Never NULL. */
HD_EXPORT const char *hd_status_name(hd_status status);

/* Runtimes */

typedef struct hd_runtime hd_runtime;

/* Starts the plugins that the configuration names. With a NULL path it is the first of
 * $HEDDLE_CONFIG, the user's heddle.conf, the system's, and the built-in default. With a transport,
 * this and hd_close wait for the other ranks; see ranks.h. */
HD_EXPORT HD_MUST_CHECK hd_status hd_open(const char *config_path, hd_runtime **runtime);

/* Releases what is still acquired, waits for every task, writes wrapped memory back and frees
 * everything. It returns a failure that hd_wait_all has not reported, or else one among the
 * ranks, or else a failure to write back, now or after a drop, or else a profiler's. NULL is
 * ignored. In a kernel, or after a fork, it is refused and frees nothing. */
HD_EXPORT hd_status hd_close(hd_runtime *runtime);

HD_EXPORT size_t hd_worker_count(const hd_runtime *runtime);
/* NULL past the last worker. It lasts as long as the runtime. */
HD_EXPORT const hd_worker_info *hd_worker(const hd_runtime *runtime, size_t index);
/* One of the vendor's own objects, such as the "context" of "opencl0"; NULL, with the error set, if
 * there is none. It lasts as long as the runtime. */
HD_EXPORT void *hd_device_native(hd_runtime *runtime, const char *device, const char *name);
/* Why an optional plugin was left out, or NULL if none of that name was. Likewise. */
HD_EXPORT const char *hd_skip_reason(const hd_runtime *runtime, const char *plugin);

/* Kernels */

/* It lasts as long as its runtime, as does a reducer. */
typedef struct hd_kernel hd_kernel;

/* It may block in a wait or an acquire; without this they are refused, and only tries are allowed.
 * The program's own threads never run such a kernel, so it cannot hold them up. Implies the next.
 */
#define HD_KERNEL_WAITS 1U
/* Only host devices may run it. On any other, a kernel cannot submit, suspend, defer or release
 * early. */
#define HD_KERNEL_ON_HOST 2U
/* It leaves its operands to its children, so their bytes are not brought to the host for it.
 * Implies the one before. */
#define HD_KERNEL_DELEGATES 4U
/* Its blocks wait for each other, so they must start together. A task with more blocks than any
 * device can start at once is refused. */
#define HD_KERNEL_TOGETHER 8U
/* A task's scratch is for `cpu` functions alone. A device that runs other code sets none aside. */
#define HD_KERNEL_CPU_SCRATCH 16U

/* A kernel needs a `cpu` function, code or parts, unless a device has an operator of its name. */
typedef struct hd_kernel_desc {
    const char *name; /* for errors and profiles */
    hd_cpu_function cpu;
    uint64_t flags;
    const hd_code *codes; /* they lie codes[0].size bytes apart */
    size_t code_count;
    const char *engine; /* the kind that it runs on, such as "cube", where a device has that kind */
    /* Makes it a cluster kernel: each block runs the `cpu` functions of all these at once, on
     * engines of their kinds within one cluster. */
    hd_kernel *const *parts;
    size_t part_count;
} hd_kernel_desc;

#define HD_CODES(...) \
    .codes = (const hd_code[]){__VA_ARGS__}, .code_count = HD_COUNT_(hd_code, __VA_ARGS__)

/* Code that is wrong is refused with its file and line, here or by failing its first task. A kernel
 * that no configured device can run is accepted, and its tasks are refused. */
HD_EXPORT HD_MUST_CHECK hd_status hd_kernel_create_sized(hd_runtime *runtime, size_t desc_size,
                                                         const hd_kernel_desc *desc,
                                                         hd_kernel **kernel);
#define hd_kernel_create(runtime, ...) \
    hd_kernel_create_sized(runtime, sizeof(hd_kernel_desc), __VA_ARGS__)

/* In a kernel, `return hd_fail(...)` fails the task with these words. Returns HD_FAILED. */
HD_EXPORT HD_MUST_CHECK hd_status hd_fail(const char *format, ...) HD_PRINTF(1, 2);

/* Whether the running task or an ancestor was cancelled. A long kernel may return HD_CANCELLED
 * then. */
HD_EXPORT bool hd_cancel_requested(const hd_call *call);

/* How hd_reduce accumulates. `init` sets its one operand to the identity; `combine` folds operand 1
 * into operand 0. Both get no arguments, and run on the host, so they need `cpu` functions. */
HD_EXPORT HD_MUST_CHECK hd_status hd_reducer_create(hd_runtime *runtime, hd_kernel *init,
                                                    hd_kernel *combine, hd_reducer **reducer);

/* Buffers */

#define HD_BUFFER_ZEROED 1U
/* For wrapped host memory: a drop or hd_close writes nothing back, and so leaves it with any mix of
 * old and new bytes. An unwrap still does. */
#define HD_BUFFER_DISPOSABLE 2U

typedef struct hd_buffer_desc {
    size_t size;      /* in bytes; not zero */
    void *memory;     /* the caller's memory to wrap, or NULL to allocate on first use */
    const char *name; /* for errors; may be NULL */
    uint64_t flags;
    /* The device that `memory` is on, which is then a native handle, such as a cl_mem. NULL means
     * "host". The program's own work on it must have ended. */
    const char *space;
    /* Optional. Called once, when a drop, an unwrap or hd_close has ended the handle and `memory`
     * is no longer in use; never for a buffer that was refused, or in a forked child. It runs on
     * any thread, with locks held, so it must neither block nor call into Heddle. */
    void (*on_unused)(void *context);
    void *context;
} hd_buffer_desc;

/* Allocated memory is aligned to 64 bytes; unless it is zeroed, a read of bytes that no earlier
 * task writes is refused. Wrapped memory is never freed, and may not overlap other wrapped memory
 * of this runtime. */
HD_EXPORT HD_MUST_CHECK hd_status hd_buffer_create_sized(hd_runtime *runtime, size_t desc_size,
                                                         const hd_buffer_desc *desc,
                                                         hd_buffer **buffer);
#define hd_buffer_create(runtime, ...) \
    hd_buffer_create_sized(runtime, sizeof(hd_buffer_desc), __VA_ARGS__)

/* Short for hd_buffer_create with `memory` and `size` alone. */
HD_EXPORT HD_MUST_CHECK hd_status hd_buffer_wrap(hd_runtime *runtime, void *memory, size_t size,
                                                 hd_buffer **buffer);
HD_EXPORT size_t hd_buffer_size(const hd_buffer *buffer);

/* Gives up the handle without waiting; tasks and acquires that use the buffer keep it alive.
 * Wrapped memory must outlive them, and is written back after the last. NULL is ignored. */
HD_EXPORT void hd_buffer_drop(hd_buffer *buffer);

/* Waits for the buffer's tasks and gives up the handle; wrapped memory is then current, and the
 * caller's again. If any byte is spoiled it does the same, and returns the cause. Only after
 * HD_INVALID, HD_NO_MEMORY, HD_STALLED or HD_INTERRUPTED of its own (hd_error.task is 0) is the
 * handle still held, and usable. */
HD_EXPORT HD_MUST_CHECK hd_status hd_buffer_unwrap(hd_buffer *buffer);
/* The same, but the handle is always still held, and is to be dropped. Uses of it are refused from
 * the moment of the call, in every thread, unless that fails in one of those four ways. This is for
 * languages whose handles end by garbage collection. */
HD_EXPORT HD_MUST_CHECK hd_status hd_buffer_detach(hd_buffer *buffer);

/* Tasks */

/* Names a task or an event for as long as its runtime lives, and needs no clean-up. All zero is no
 * task. */
typedef struct hd_task {
    void *slot;      /* private */
    uint64_t id;     /* as in hd_call, hd_error and profiles */
    uint64_t parent; /* the id of its parent, or 0 */
} hd_task;

typedef struct hd_scope hd_scope;
typedef struct hd_graph hd_graph;

/* At each replay, `size` bytes of a recorded task's arguments come from the replay's scalars. */
typedef struct hd_binding {
    size_t args_offset;
    size_t scalars_offset;
    size_t size;
} hd_binding;

/* Restricts where a task runs. Every field that is set must match. A new kind of restriction
 * would go into the descriptors. */
typedef struct hd_where {
    const char *family; /* such as "cpu" */
    const char *device; /* such as "cpu0" */
    uint32_t worker;    /* counts only if has_worker is set */
    uint32_t has_worker;
} hd_where;

#define HD_MAX_USES 4096

typedef struct hd_task_desc {
    hd_kernel *kernel;
    const hd_use *uses;
    size_t use_count;
    const void *args; /* copied */
    size_t args_size;
    const hd_task *after; /* earlier siblings that must succeed first; empty handles are ignored */
    size_t after_count;
    int32_t priority; /* higher is more urgent; a hint to the scheduler */
    uint32_t blocks;  /* runs of the kernel, which may overlap; 0 means 1 */
    size_t scratch_size;
    const hd_where *where;
    /* A range that is read when the task is due. If all its bytes are zero, the task is elided: it
     * does not run, and spoils only its hd_write regions. Their readers are elided in turn. */
    const hd_region *gate;
    hd_scope *scope;  /* see scope.h */
    hd_graph *record; /* records the task in place of running it; see graph.h */
    const hd_binding *bindings;
    size_t binding_count;
} hd_task_desc;

#define HD_COUNT_(type, ...) (sizeof((const type[]){__VA_ARGS__}) / sizeof(type))
#define HD_USES(...) \
    .uses = (const hd_use[]){__VA_ARGS__}, .use_count = HD_COUNT_(hd_use, __VA_ARGS__)
#define HD_AFTER(...) \
    .after = (const hd_task[]){__VA_ARGS__}, .after_count = HD_COUNT_(hd_task, __VA_ARGS__)
#define HD_ARGS(...) .args = (__VA_ARGS__), .args_size = sizeof *(__VA_ARGS__)
#define HD_ON_FAMILY(name) .where = (&(const hd_where){.family = (name)})
#define HD_ON_DEVICE(name) .where = (&(const hd_where){.device = (name)})
#define HD_ON_WORKER(index) .where = (&(const hd_where){.worker = (index), .has_worker = 1})

/* Submits a task; `task` may be NULL. A refused task leaves no trace. While the window is full a
 * thread that is not in a kernel waits, and may run tasks meanwhile. `file` may be NULL, and
 * otherwise must outlive the runtime. */
HD_EXPORT HD_MUST_CHECK hd_status hd_submit_sized(hd_runtime *runtime, size_t desc_size,
                                                  const char *file, int line,
                                                  const hd_task_desc *desc, hd_task *task);
#define hd_submit(runtime, ...) \
    hd_submit_sized(runtime, sizeof(hd_task_desc), __FILE__, __LINE__, __VA_ARGS__)

/* A task that has not started never will, and counts as failed with HD_CANCELLED. One that is
 * running can see the request; one that is over is left alone. The same goes for its descendants.
 */
HD_EXPORT hd_status hd_cancel(hd_runtime *runtime, hd_task task);
/* The same for every task and exchange that this rank has submitted so far, even if a kernel calls
 * it. Acquires, events and the transfers that owners.h infers are left alone. */
HD_EXPORT hd_status hd_cancel_all(hd_runtime *runtime);

/* Waits. `timeout` is in nanoseconds: 0 only tries (HD_BUSY), and a time-out gives HD_TIMEOUT. With
 * HD_FOREVER the calling thread runs tasks while it waits. A wait that provably cannot end gives
 * HD_STALLED. A kernel may wait only for its descendants and for events; its worker goes on
 * meanwhile. */
#define HD_FOREVER UINT64_MAX

/* Returns the task's outcome, as often as it is asked. An elided task counts as a success. Once
 * the runtime has noted `runtime.kept_failures` more failures of tasks with handles, events or
 * acquires, it may be forgotten: that gives HD_UNAVAILABLE, here and through `after`. */
HD_EXPORT HD_MUST_CHECK hd_status hd_wait(hd_runtime *runtime, hd_task task, uint64_t timeout);

/* Waits for each of them, and returns the earliest failure among them. */
HD_EXPORT HD_MUST_CHECK hd_status hd_wait_each(hd_runtime *runtime, const hd_task *tasks,
                                               size_t count, uint64_t timeout);

/* Waits until one is over, and returns its outcome. `*index` says which: the first of those that
 * are over, or `count` if the wait itself failed. */
HD_EXPORT HD_MUST_CHECK hd_status hd_wait_any(hd_runtime *runtime, const hd_task *tasks,
                                              size_t count, uint64_t timeout, size_t *index);

/* Waits for every task submitted so far; in a kernel, for its children, whose failure then no
 * longer fails the parent, though the bytes stay spoiled. Returns the earliest failure among the
 * tasks that no earlier hd_wait_all covered, preferring a cause that none has returned. */
HD_EXPORT HD_MUST_CHECK hd_status hd_wait_all(hd_runtime *runtime, uint64_t timeout);

/* Lets the program's threads be interrupted, as an interpreter's must be. From now on they run no
 * tasks; one that waits for tasks calls `check` every `period` nanoseconds. No lock is held, so it
 * may submit, cancel or release. If it returns true, a wait, acquire or unwrap ends with
 * HD_INTERRUPTED, and a submission that the window holds goes ahead. Such an acquire, if it was for
 * HD_WRITE, spoils its bytes. Waits in kernels, for copies or room on a device, and in hd_close are
 * not interrupted. A NULL `check` undoes this. HD_INVALID while a thread of the program waits. */
HD_EXPORT HD_MUST_CHECK hd_status hd_set_interrupt_check(hd_runtime *runtime,
                                                         bool (*check)(void *context),
                                                         void *context, uint64_t period);

typedef enum hd_dump_format {
    HD_DUMP_TEXT = 0,
    HD_DUMP_GRAPHVIZ = 1
} hd_dump_format;

/* Describes the unfinished tasks, and who waits for whom. Release `*text` with free. */
HD_EXPORT HD_MUST_CHECK hd_status hd_dump(hd_runtime *runtime, hd_dump_format format, char **text);

/* In a kernel: the region behind an operand, for submitting children. Its buffer is NULL if there
 * is no such operand. In a replay, this is the way to the buffers that were bound. */
HD_EXPORT hd_region hd_call_region(const hd_call *call, size_t operand);
HD_EXPORT hd_runtime *hd_call_runtime(const hd_call *call);

/* Access by the caller, ordered like a task from the acquire to the release */

typedef struct hd_access {
    hd_operand operand;
    hd_task task;   /* for hd_release, and usable in `after` */
    hd_place place; /* in a device's memory, which keeps the bytes there until the release */
} hd_access;

/* `use` is a read, write or readwrite. `space` is "host", which NULL means, or a queued device. If
 * the bytes to be read are spoiled this returns the cause, and nothing is held. */
HD_EXPORT HD_MUST_CHECK hd_status hd_acquire(hd_runtime *runtime, hd_use use, const char *space,
                                             hd_access *access);
/* The same without waiting: HD_BUSY if an earlier task is in the way, or others have the room. */
HD_EXPORT HD_MUST_CHECK hd_status hd_try_acquire(hd_runtime *runtime, hd_use use, const char *space,
                                                 hd_access *access);

/* Runs like a kernel, exactly once. With HD_OK, copy `*access` and release it at any time, from any
 * thread. Otherwise `access` is NULL, and hd_last_error() has the cause. */
typedef void (*hd_acquire_callback)(void *context, hd_status status, const hd_access *access);
HD_EXPORT HD_MUST_CHECK hd_status hd_acquire_async(hd_runtime *runtime, hd_use use,
                                                   const char *space, hd_acquire_callback callback,
                                                   void *context);

/* Ends an access. A second release is refused. */
HD_EXPORT hd_status hd_release(hd_runtime *runtime, const hd_access *access);

#ifdef __cplusplus
}
#endif
#endif
