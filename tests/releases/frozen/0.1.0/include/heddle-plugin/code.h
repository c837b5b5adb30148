/* A kernel's implementations other than its `cpu` function. Programs describe them, and device
 * plugins build and launch them. */
#ifndef HEDDLE_PLUGIN_CODE_H
#define HEDDLE_PLUGIN_CODE_H

#include <heddle-plugin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a device may lack, and code may need. The list grows. */
#define HD_CAN_F64 1U
#define HD_KNOWN_CAPABILITIES_ 1U

/* Two formats are Heddle's. A family's documentation names its own, such as "opencl-c". */
#define HD_FORMAT_PORTABLE "portable"
#define HD_FORMAT_FUNCTION "function"

/* The native queue that a task runs on. */
typedef struct hd_queue {
    size_t size;
    void *native; /* such as a cl_command_queue */
    /* The function's own, for this kernel and queue, such as a library's handle. Both start as
     * NULL. `free_state` is called as the runtime closes, before the device does. */
    void *state;
    void (*free_state)(void *state);
} hd_queue;

/* Puts a task's work, for all its blocks, on the queue; the task ends when that work has. It runs
 * on a thread of the runtime's while earlier work is still queued, so it should not wait. Anything
 * but HD_OK fails the task. */
typedef hd_status (*hd_queue_function)(const hd_call *call, hd_queue *queue);

/* How many groups of threads each block can keep busy. Operands have only their extents. Any
 * thread may call it. */
typedef uint32_t (*hd_groups_function)(const hd_call *call);

typedef struct hd_code {
    size_t size;
    const char *format;
    const char *family;         /* the only one that it is for; NULL for portable source */
    const void *data;           /* source or a binary; the host's copy has a NUL after it */
    size_t data_size;           /* 0 if `data` is a string */
    const char *entry;          /* the kernel's name within it; may be NULL if there is only one */
    const char *file;           /* where the source starts, for errors; may be NULL */
    uint32_t line;              /* 0 means 1 */
    uint32_t threads;           /* in a group; portable source states its own */
    uint64_t needs;             /* HD_CAN_...; portable source states its own */
    hd_groups_function groups;  /* NULL for one group */
    hd_queue_function function; /* for HD_FORMAT_FUNCTION */
    const struct hd_portable *portable; /* the host fills it in; see portable.h */
} hd_code;

/* HD_CODE(.format = HD_FORMAT_PORTABLE, .data = text); before C++20, set `size` by hand. */
#define HD_CODE(...)                         \
    {                                        \
        .size = sizeof(hd_code), __VA_ARGS__ \
    }

/* Which implementation a device runs. The first that fits wins. The list grows, but a device
 * gets only the ways that its description asks for. */
typedef enum hd_way {
    HD_WAY_OPERATOR = 1, /* the plugin's own version of the kernel of that name */
    HD_WAY_NATIVE = 2,   /* source or a binary for the family, in the kernel's order... */
    HD_WAY_FUNCTION = 3, /* ...among which is an hd_queue_function */
    HD_WAY_PORTABLE = 4,
    HD_WAY_CPU = 5,
    HD_WAY_WIDE_ = HD_WIDE_
} hd_way;

#ifdef __cplusplus
}
#endif
#endif
