/* Plain types that programs and plugins share.
 *
 * In every header, a name that ends with _ is private. The structs here that start with `size` are
 * the host's, and may grow at the end; the others never change. A function that Heddle calls must
 * return: no C++ exception or longjmp may leave it. */
#ifndef HEDDLE_PLUGIN_TYPES_H
#define HEDDLE_PLUGIN_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define HD_EXPORT __attribute__((visibility("default")))
#define HD_MUST_CHECK __attribute__((warn_unused_result))
#define HD_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define HD_EXTENSION_ __extension__
#else
#define HD_EXPORT
#define HD_MUST_CHECK
#define HD_PRINTF(text, first)
#define HD_EXTENSION_
#endif

/* Ends an enum that grows, so that it has 32 bits under -fshort-enums, and that in C++ it can hold
 * a later version's values. */
#define HD_WIDE_ 0x7FFFFFFF

#ifdef __cplusplus
extern "C" {
#endif

/* Success is zero. The list only grows: treat a code that you do not know as a failure. */
typedef enum hd_status {
    HD_OK = 0,
    HD_FAILED = 1,       /* a kernel or a plugin reported a failure */
    HD_INVALID = 2,      /* the call was refused, and changed nothing */
    HD_NO_MEMORY = 3,    /* an allocation failed */
    HD_BAD_CONFIG = 4,   /* the configuration is wrong */
    HD_BAD_PLUGIN = 5,   /* a plugin is missing, or cannot be loaded */
    HD_UNAVAILABLE = 6,  /* hardware, a library or a system resource is absent */
    HD_IO = 7,           /* a file could not be read or written */
    HD_BUSY = 8,         /* a try found the work unfinished */
    HD_TIMEOUT = 9,      /* a timed wait ran out; the work goes on */
    HD_CANCELLED = 10,   /* the task, or one that it depends on, was cancelled */
    HD_ELIDED = 11,      /* the bytes were left unwritten by an elided task */
    HD_STALLED = 12,     /* the wait can never end */
    HD_FORKED = 13,      /* the runtime belongs to the parent process */
    HD_DEVICE_LOST = 14, /* a device died, and took the task or its data with it */
    HD_INTERRUPTED = 15, /* the interrupt check ended a wait; the work goes on */
    HD_STATUS_WIDE_ = HD_WIDE_
} hd_status;

/* How a task uses a region. The list grows. */
typedef enum hd_mode {
    HD_READ = 1,
    HD_WRITE = 2, /* every byte, without reading any */
    HD_READWRITE = 3,
    HD_COMMUTE = 4,   /* like readwrite, but in any order among neighbours on the same region */
    HD_REDUCE = 5,    /* the kernel accumulates into a private copy, which is folded in later */
    HD_UNTRACKED = 6, /* keeps the buffer alive and orders nothing */
    HD_MODE_WIDE_ = HD_WIDE_
} hd_mode;

/* Stands for "no particular worker". */
#define HD_NO_WORKER UINT32_MAX

/* A region as a kernel sees it: `planes` planes of `rows` rows of `width` bytes. Always step by
 * these pitches, which need not be those of the submitted region. */
typedef struct hd_operand {
    void *data; /* NULL in a device's memory that has no addresses; see hd_place */
    size_t width;
    size_t rows;
    size_t pitch; /* bytes from one row to the next */
    size_t planes;
    size_t plane_pitch; /* bytes from one plane to the next */
} hd_operand;

/* Where bytes start in a device's memory. The handle is the vendor's own, such as a cl_mem. */
typedef struct hd_place {
    void *handle;
    size_t offset;
} hd_place;

/* One run of a kernel. It and all that it points to are valid until the kernel returns. */
typedef struct hd_call {
    size_t size;
    const hd_operand *operands; /* one for each use, in the task's order */
    size_t operand_count;
    const void *args; /* the task's copy, aligned to 16 bytes */
    size_t args_size;
    void *scratch; /* uninitialised, private to this block, aligned to 64 bytes */
    size_t scratch_size;
    uint64_t task; /* the task's id */
    uint32_t block;
    uint32_t block_count;
    uint32_t worker; /* the index that hd_worker takes */
    uint32_t device; /* as in hd_worker_info */
    uint32_t part;   /* of a cluster kernel; otherwise 0 of 1 */
    uint32_t part_count;
    /* On a queued device, one for each operand; otherwise NULL. Operands that overlap share a
     * handle, and an empty operand has none. */
    const hd_place *places;
    /* hd_fail, for code that does not link libheddle. */
    hd_status (*fail)(const char *format, ...) HD_PRINTF(1, 2);
} hd_call;

/* A kernel for host memory. Any thread may run it, and several at once. Anything but HD_OK fails
 * the task. Operands whose regions overlap are the same memory, except for a reduction's copy. */
typedef hd_status (*hd_cpu_function)(const hd_call *call);

/* An engine of a host device, or the thread that drives a queued device. */
typedef struct hd_worker_info {
    size_t size;
    const char *device_name; /* such as "cpu0" */
    const char *family;      /* such as "cpu" */
    const char *engine;      /* such as "core"; "driver" for a queued device */
    uint32_t device;         /* index among the runtime's devices */
    int32_t os_cpu;          /* the processor that it is pinned to, or -1 */
    int32_t numa_node;       /* or -1 */
    int32_t package;         /* or -1 */
    uint64_t memory_size;    /* what may be used of its device's own memory; 0 if it has none */
} hd_worker_info;

#ifdef __cplusplus
}
#endif
#endif
