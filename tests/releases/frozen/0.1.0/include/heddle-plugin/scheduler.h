/* Scheduler plugins decide which ready task each worker runs next.
 *
 * A scheduler is passive. It owns no thread, waits for nothing but its own short locks, and takes
 * time and seeds from the host alone. It cannot change dependencies.
 *
 * Calls that name the same worker never overlap, and each sees what the one before wrote, though
 * they may come from different threads. All other calls may overlap.
 */
#ifndef HEDDLE_PLUGIN_SCHEDULER_H
#define HEDDLE_PLUGIN_SCHEDULER_H

#include <heddle-plugin/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A task as a scheduler sees it. The host owns it. It is valid from `submitted` or `ready` until
 * `next` returns it, or, for a scheduler with those slots, until `finished` or `cancelled`. What
 * `successor` gives is valid too, for as long as the task that it waits for is held. The struct may
 * grow at the end, so never copy one. */
typedef struct hd_sched_task hd_sched_task;
struct hd_sched_task {
    hd_sched_task *link; /* the scheduler's own, so that queueing needs no allocation */
    union {
        void *pointer;
        uint64_t number;
    } own;            /* its own too; neither is initialised, but see `task_storage` */
    uint64_t id;      /* unique; rises in submission order among siblings */
    uint64_t devices; /* bit d is set if device d may run it */
    uint32_t worker;  /* the only worker that may run it, or HD_NO_WORKER */
    int32_t priority; /* higher is more urgent; a hint */
};

/* Bytes that a task uses. This struct and the next never grow; the host gains functions instead. */
typedef struct hd_sched_operand {
    uint64_t datum; /* never 0; equal for equal regions, and hardly ever for others */
    uint64_t bytes;
    uint64_t mode; /* an hd_mode */
} hd_sched_operand;

/* Nanoseconds. A transfer takes the sum, once its link is free. */
typedef struct hd_sched_transfer {
    uint64_t occupancy; /* for which other transfers on that link must wait */
    uint64_t delay;     /* for which they need not */
} hd_sched_transfer;

#define HD_NO_ESTIMATE UINT64_MAX
#define HD_MAX_MEMORIES 64 /* and as many devices, for good: each is a bit of a mask */

/* The rest of the host, for schedulers. Valid until `close` returns; usable from any slot, on any
 * task that is valid. None of it calls the scheduler, so a lock may be held meanwhile. */
typedef struct hd_sched_host hd_sched_host;
struct hd_sched_host {
    size_t size;
    size_t worker_count;
    const hd_worker_info *const *workers;
    uint64_t seed;
    /* Nanoseconds since some fixed moment. */
    uint64_t (*now)(const hd_sched_host *host);
    /* Makes sure that the worker calls `next` again. True if that woke it. Otherwise it may be busy
     * for long, even if it last got NULL: it can be running another worker's blocks. */
    bool (*wake)(const hd_sched_host *host, uint32_t worker);
    /* The same, once `now` has reached `time`. It replaces that worker's earlier request. */
    void (*wake_at)(const hd_sched_host *host, uint32_t worker, uint64_t time);
    /* Whether a thread of the program is waiting for work that is not done yet. Slow. */
    bool (*program_waits)(const hd_sched_host *host);
    const char *(*kernel_name)(const hd_sched_host *host, const hd_sched_task *task);
    /* Whether `a` comes before `b` in the serial order, where children take their parent's place.
     */
    bool (*precedes)(const hd_sched_host *host, const hd_sched_task *a, const hd_sched_task *b);

    /* At least 1. Idle workers of the same device help with them, unless the task is pinned. */
    uint32_t (*blocks)(const hd_sched_host *host, const hd_sched_task *task);
    /* False past the last. */
    bool (*operand)(const hd_sched_host *host, const hd_sched_task *task, size_t index,
                    hd_sched_operand *operand);
    /* The memory that a worker's tasks work on, below HD_MAX_MEMORIES. The program's is 0. */
    uint32_t (*memory_of)(const hd_sched_host *host, uint32_t worker);
    /* Bit m is set if memory m has any of an operand's latest bytes; a host may count those on
     * their way. A task that is not ready may find them elsewhere when it is. */
    uint64_t (*holders)(const hd_sched_host *host, const hd_sched_task *task, size_t operand);

    /* These two need HD_SCHEDULER_ESTIMATES. */

    /* Nanoseconds for which the task would keep a worker that may run it, all its blocks together
     * and transfers apart. It is the same for all workers of one device and memory. It is
     * HD_NO_ESTIMATE until a few tasks of that kernel and size have run on the device. */
    uint64_t (*duration)(const hd_sched_host *host, const hd_sched_task *task, uint32_t worker);
    /* What moving an operand between two memories takes; a guess, until some have been timed. */
    hd_sched_transfer (*transfer)(const hd_sched_host *host, const hd_sched_task *task,
                                  size_t operand, uint32_t from, uint32_t to);

    /* These two need HD_SCHEDULER_LOOKS_AHEAD. */

    /* One of the siblings submitted so far that wait for this task, or NULL past the last. It may
     * be listed just before its `submitted`. It is not ready until this task is over, or has given
     * up a region early; from then on none is listed. Its `own` is garbage, unless
     * `task_storage` or `submitted` has set it. */
    hd_sched_task *(*successor)(const hd_sched_host *host, const hd_sched_task *task, size_t index);
    /* A hint, for a task that `next` has not returned: starts to bring to a memory those inputs
     * whose writers have finished. It evicts nothing. Hints with an earlier `needed_at` go first.
     */
    void (*prefetch)(const hd_sched_host *host, const hd_sched_task *task, uint32_t memory,
                     uint64_t needed_at);
};

static inline bool hd_may_run(const hd_sched_host *host, const hd_sched_task *task, uint32_t worker)
{
    if (task->worker != HD_NO_WORKER)
        return task->worker == worker;
    return (task->devices >> host->workers[worker]->device) & 1U;
}

/* What `ready` returns, other than a worker's index. */
#define HD_WAKE_ANY UINT32_MAX /* any worker that may run the task would get it from `next` */
#define HD_WAKE_NONE (UINT32_MAX - 1)

/* A shortcut: workers may take new tasks in, in batches, when `next` has nothing for them. Ready
 * tasks of priority zero and below may then be announced late and out of order. */
#define HD_SCHEDULER_LATE_INTAKE 1U
/* The order of execution must not depend on timing. The host then runs a task's blocks one after
 * another, lets a held submitter go at a fixed count, and wakes every worker when a wait begins. */
#define HD_SCHEDULER_REPRODUCIBLE 2U
/* A shortcut: a worker may run one of the tasks that it has just made ready, and announce only the
 * others; and it may run a replay's tasks in order while they are too short to share. It ends once
 * the program uses a priority or a restriction. */
#define HD_SCHEDULER_RUN_SUCCESSOR 4U
/* A shortcut: a task whose unfinished predecessors are all on one queue of a device may follow them
 * onto it, unannounced. */
#define HD_SCHEDULER_CHAIN 8U
/* A shortcut, with HD_SCHEDULER_CHAIN: a replay whose tasks can all run on just one device may go
 * to it whole, as a native graph. Only the replay's own task is then announced. */
#define HD_SCHEDULER_NATIVE_GRAPHS 16U
/* The host times tasks and copies, and keeps what it learns for later runs. */
#define HD_SCHEDULER_ESTIMATES 32U
/* The host lists each task's successors, and prefetches. It turns every shortcut off. */
#define HD_SCHEDULER_LOOKS_AHEAD 64U
#define HD_KNOWN_SCHEDULER_FLAGS_ 127U

#define HD_MAX_TASK_STORAGE 1024

typedef struct hd_scheduler_table {
    size_t size;
    uint64_t flags;

    /* Required. Called first. On failure, release everything and return host->fail(...). */
    hd_status (*open)(const hd_host *host, const hd_sched_host *sched, void **state);
    /* Required. Called last, with no other call in progress. */
    void (*close)(void *state);
    /* Required. The task can run. One that `next` returned is announced anew if it was suspended,
     * or if its device gave it up, and then has other `devices`. `worker` is the one calling, or
     * HD_NO_WORKER for any other thread. It cannot fail. Returns whom to wake. Once another worker
     * can see the task, do not touch it. */
    uint32_t (*ready)(void *state, hd_sched_task *task, uint32_t worker);
    /* Required. A ready task that this worker may run, or NULL. Return each task once. After NULL
     * the worker may sleep until it is woken, so never return NULL merely for a lost race. */
    hd_sched_task *(*next)(void *state, uint32_t worker);

    /* Optional. A task was submitted; called in submission order among siblings, before its
     * `ready`. Having this slot turns every shortcut off. */
    void (*submitted)(void *state, hd_sched_task *task);
    /* Optional. A task that `next` returned is over, with its children, whatever its outcome. Its
     * successors have not been announced yet. `worker` is as for `ready`. It turns every
     * shortcut off but HD_SCHEDULER_LATE_INTAKE. */
    void (*finished)(void *state, hd_sched_task *task, uint32_t worker);
    /* Optional. A task will never be ready: it was skipped, elided or cancelled before that. */
    void (*cancelled)(void *state, hd_sched_task *task);
    /* Optional. The last worker awake is about to sleep, and will call `next` once more: stop
     * holding tasks back, and `wake` any other worker that they are meant for. */
    void (*flush)(void *state);

    /* Optional. If it is not 0, each task's `own.pointer` points to that many bytes of the host's,
     * at most HD_MAX_TASK_STORAGE. They start as zeros, are aligned to 16, and last as long as the
     * task. It turns every shortcut off. */
    size_t task_storage;
} hd_scheduler_table;

#ifdef __cplusplus
}
#endif
#endif
