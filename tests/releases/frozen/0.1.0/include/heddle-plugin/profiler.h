/* Profiler plugins receive what happened, in batches, away from the threads that run tasks.
 *
 * Calls to one opened profiler never overlap. No event is dropped: a profiler that falls far behind
 * slows the program down. */
#ifndef HEDDLE_PLUGIN_PROFILER_H
#define HEDDLE_PLUGIN_PROFILER_H

#include <heddle-plugin/code.h>
#include <heddle-plugin/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The list grows. */
typedef enum hd_profile_kind {
    HD_PROFILE_RUN = 0,   /* `run`: a worker ran a task, or block 0 of it; detail is the kernel */
    HD_PROFILE_BLOCK = 1, /* `run`: any other block, or more of a run that had paused; likewise */
    HD_PROFILE_FAULT = 2, /* `fault`: a task did not succeed; detail is the kernel */
    HD_PROFILE_EDGE = 3,  /* `edge`: a task follows another; detail is an hd_hazard */
    HD_PROFILE_QUEUE = 4, /* `queue`: a sample of the backlog */
    HD_PROFILE_PHASE = 5, /* `phase`: the runtime's own time; detail is an hd_phase */
    /* A task was submitted or replayed. The events below follow it at once on the same lane, though
     * perhaps in the next batch. Asking for HD_PROFILE_TASK brings them all, and slows submission.
     */
    HD_PROFILE_TASK = 6,   /* `task`; detail is the kernel */
    HD_PROFILE_USE = 7,    /* `use`, one for each; detail is an hd_mode */
    HD_PROFILE_ROWS = 8,   /* `extent`, after a use of several rows */
    HD_PROFILE_PLANES = 9, /* `extent`, after a use of several planes */
    /* `copy`: bytes went to or from a device; detail is HD_QUEUE_IN (0) or HD_QUEUE_OUT (1) */
    HD_PROFILE_COPY = 10,
    /* `launch`: a task was put on a device's queue; detail is the kernel */
    HD_PROFILE_LAUNCH = 11,
    /* `terms`, after a task's uses; detail is its number of blocks, or 0 if it needs no worker */
    HD_PROFILE_TERMS = 12
} hd_profile_kind;

#define HD_PROFILE_BIT(kind) (UINT64_C(1) << (kind))

/* The list grows. */
typedef enum hd_hazard {
    HD_HAZARD_READ_AFTER_WRITE = 0,
    HD_HAZARD_WRITE_AFTER_READ = 1,
    HD_HAZARD_WRITE_AFTER_WRITE = 2,
    HD_HAZARD_AFTER = 3 /* an explicit edge */
} hd_hazard;

/* The list grows; phase_name names them all. */
typedef enum hd_phase {
    HD_PHASE_IDLE = 0,         /* a worker had nothing to run */
    HD_PHASE_INTAKE = 1,       /* a worker took in a batch of new tasks */
    HD_PHASE_WAIT = 2,         /* the program waited */
    HD_PHASE_WINDOW = 3,       /* a full window held the program back */
    HD_PHASE_RECLAIM = 4,      /* finished tasks were recycled */
    HD_PHASE_BULK_RELEASE = 5, /* a sealed scope's scratch was released */
    HD_PHASE_FETCH = 6         /* a worker waited for a task's data; `count` is the task's id */
} hd_phase;

/* Times are nanoseconds since the runtime opened. On a lane, runs, copies and phases never overlap
 * and arrive in order, except that the program's phases may overlap. Lanes arrive in any order.
 * The struct keeps its 32 bytes for good: more facts come as more kinds. */
typedef struct hd_profile_event {
    uint16_t kind;
    uint16_t lane; /* an index into `lanes`, or lane_count for the program's threads */
    uint32_t detail;
    HD_EXTENSION_ union {
        struct {
            uint64_t task, begin, end;
        } run;
        struct {
            uint64_t task;
            uint64_t cause;  /* the id of the task at fault: its own, unless it was skipped */
            uint64_t status; /* an hd_status; HD_ELIDED and HD_CANCELLED among them */
        } fault;
        struct {
            /* Either end may be a task that has no run: an acquire, say, or a skipped one. A pair
             * may come more than once. A predecessor that was long finished may be left out. */
            uint64_t task, predecessor, reserved;
        } edge;
        struct {
            uint64_t time;
            uint64_t ready;     /* tasks that the scheduler holds */
            uint64_t in_flight; /* submitted and unfinished */
        } queue;
        struct {
            uint64_t count; /* tasks taken in or recycled, buffers released, or zero */
            uint64_t begin, end;
        } phase;
        struct {
            uint64_t id;
            uint64_t parent; /* the task or replay that it is part of, or 0 */
            int64_t priority;
        } task;
        struct {
            uint64_t time;    /* of submission; in a replay, when its predecessors were over */
            uint64_t devices; /* bit d is set if device d may run it */
            uint64_t worker;  /* the only worker that may run it, or HD_NO_WORKER */
        } terms;
        struct {
            uint64_t buffer; /* a number that buffer_name knows */
            uint64_t offset, width;
        } use;
        struct {
            uint64_t count, pitch, reserved;
        } extent;
        struct {
            uint64_t bytes, begin, end;
        } copy;
        struct {
            uint64_t task;
            uint64_t way;     /* an hd_way */
            uint64_t chained; /* 1 if a predecessor was still on the queue */
        } launch;
    };
} hd_profile_event;

/* The rest of the host, for profilers. It and the names it gives last until `close` returns. */
typedef struct hd_profile_host hd_profile_host;
struct hd_profile_host {
    size_t size;
    /* The workers, by index. Then for each queued device its engines, which have its runs, and, if
     * it has its own memory, the engines "copy in" and "copy out". */
    size_t lane_count;
    const hd_worker_info *const *lanes;
    size_t worker_count;
    const char *scheduler;
    /* Kernels are numbered from zero, without gaps. A name is the program's: escape it. */
    const char *(*kernel_name)(const hd_profile_host *host, uint32_t kernel);
    const char *(*phase_name)(const hd_profile_host *host, uint32_t phase);
    /* The clock of the events. */
    uint64_t (*now)(const hd_profile_host *host);
    /* The program's name for a buffer of a `use` event, or NULL if it gave none. */
    const char *(*buffer_name)(const hd_profile_host *host, uint64_t buffer);
    /* A name of the task's own, or NULL. Only the tasks of a simulated workflow have one. */
    const char *(*task_name)(const hd_profile_host *host, uint64_t task);
    /* The name of the machine, if the run is a simulation; otherwise NULL. */
    const char *simulated_machine;
    /* If there are several, the host puts the rank into the file name of an option "output". */
    uint32_t rank, rank_count;
};

typedef struct hd_profiler_table {
    size_t size;
    /* HD_PROFILE_BIT of each kind that it needs. Others may arrive too: skip them. The bit of a
     * kind that the host lacks is ignored. */
    uint64_t kinds;

    /* Required. Called first. Open the output here, so that a bad path fails at start-up. On
     * failure, release everything and return host->fail(...). */
    hd_status (*open)(const hd_host *host, const hd_profile_host *profile, void **state);
    /* Required. Called last, after every event. A failure is reported to the program, whose
     * results stand; release everything either way. */
    hd_status (*close)(void *state);
    /* Required. Events of one lane, valid during the call, on a thread of the host's. It may block.
     * After a failure, which is reported like one of `close`, no more events come. */
    hd_status (*consume)(void *state, const hd_profile_event *events, size_t count);
} hd_profiler_table;

#ifdef __cplusplus
}
#endif
#endif
