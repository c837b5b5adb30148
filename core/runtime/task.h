/* A task, laid out by who touches what, since the lines that cross cores are its cost. */
#ifndef HEDDLE_RUNTIME_TASK_H
#define HEDDLE_RUNTIME_TASK_H

#include "box.h"
#include "failure.h"
#include "hashtable.h"

#include <heddle-plugin/profiler.h>
#include <heddle-plugin/scheduler.h>

typedef struct task task;
typedef struct group group;
typedef struct domain domain;

struct hd_kernel {
    hash_link by_name; /* for the runtime's own */
    hd_runtime *runtime;
    hd_cpu_function cpu;
    char *name;
    uint32_t index;
    uint16_t traits; /* of its tasks */
    bool particular; /* each of its tasks needs task_choose_devices */
    uint64_t devices;
    uint64_t flags;
    struct repertoire *repertoire;     /* NULL for the runtime's own */
    _Atomic(struct timings *) timings; /* see scheduling/estimates.c */
};

struct hd_reducer {
    hd_kernel *init, *combine;
};

/* What only some uses have. */
typedef struct use_detail {
    box shape;
    group *group; /* of a commute or reduce use */
} use_detail;

typedef struct use {
    hd_buffer *buffer;
    uint16_t mode;
    atomic_bool released; /* early; see early.h */
    uint32_t detail;      /* its offset in the payload; 0 for a plain use of a whole buffer */
} use;

static inline bool mode_reads(uint32_t mode)
{
    return mode == HD_READ || mode == HD_READWRITE || mode == HD_COMMUTE;
}

/* Commute and reduce tasks write through the task that closes their group. */
static inline bool mode_writes(uint32_t mode)
{
    return mode == HD_WRITE || mode == HD_READWRITE;
}

static inline bool mode_is_grouped(uint32_t mode)
{
    return mode == HD_COMMUTE || mode == HD_REDUCE;
}

/* Bytes that cannot be read, and why. */
typedef struct spoil {
    struct spoil *next;
    hd_buffer *buffer;
    box shape;
    failure *cause;
} spoil;

/* A predecessor, with a bit for each hd_hazard in the low bits of its address. */
typedef uintptr_t edge;
#define EDGE_BIT(hazard) ((edge)1 << (hazard))
#define EDGE_READS EDGE_BIT(HD_HAZARD_READ_AFTER_WRITE)
#define EDGE_AFTER EDGE_BIT(HD_HAZARD_AFTER)
#define EDGE_IMPLIED ((edge)16) /* in a graph: by two others, so it is not counted down */
#define TAG_BITS ((uintptr_t)31)

static inline task *untag(uintptr_t word)
{
    return as_pointer(word & ~TAG_BITS);
}

/* The tags of `parked`. */
enum {
    TASK_DONE = 1,
    TASK_TROUBLED = 2,  /* done, with a failure or spoils */
    TASK_WATCHED = 4,   /* a thread sleeps until it is done */
    TASK_RELEASING = 8, /* it has given up a region early */
    TASK_QUEUED = 16    /* it is on a device's queue, where successors may follow it */
};

/* `traits`: fixed at submission. A task with none takes the shortest path. */
enum {
    TRAIT_GROUPED = 1 << 0,
    TRAIT_GATED = 1 << 1, /* its last use is the gate */
    TRAIT_BLOCKS = 1 << 2,
    TRAIT_SCRATCH = 1 << 3,
    TRAIT_ACQUIRE = 1 << 4,  /* it is over when it is released */
    TRAIT_CALLBACK = 1 << 5, /* an acquire or exchange that needs a worker, even if it fails */
    TRAIT_CLOSES = 1 << 6,   /* it ends the group that is its argument */
    TRAIT_DROPS = 1 << 7,    /* it frees its buffer, or a copy of another rank's bytes */
    TRAIT_BARE = 1 << 8,     /* it needs no worker, so no scheduler hears of it */
    TRAIT_RESTRICTED = 1 << 9,
    TRAIT_LONG = 1 << 10,  /* it takes more than four lines, and the tasks after it are likely to */
    TRAIT_INNER = 1 << 11, /* a child, an event or a node: outside the window's count */
    TRAIT_NODE = 1 << 12,  /* part of a graph's instance; see graph.h */
    TRAIT_REPLAY = 1 << 13,
    TRAIT_RELEASES_SCOPE = 1 << 14,
    TRAIT_WAITS = 1 << 15 /* its kernel may block, so it needs one of the runtime's own threads */
};

/* The runtime's own tasks that work on host memory, on a driver's thread if there is no other. */
#define TRAITS_OF_THE_HOST (TRAIT_CLOSES | TRAIT_CALLBACK | TRAIT_REPLAY)

/* `signals`: raised by any thread. */
enum {
    SIGNAL_CANCELLED = 1 << 0,
    SIGNAL_TAINTED = 1 << 1, /* something that it reads or follows may be spoiled */
    SIGNAL_GRANTED = 1 << 2,
    SIGNAL_RELEASED = 1 << 3,
    SIGNAL_ABANDONED = 1 << 4,  /* an acquire whose caller gave up */
    SIGNAL_TROUBLED = 1 << 5,   /* `outcome` is not empty */
    SIGNAL_HAS_GROUPS = 1 << 6, /* it has its commute groups to itself */
    SIGNAL_LINGERS = 1 << 7,    /* it has started, and may go on without a worker */
    SIGNAL_RESUMES = 1 << 8,    /* it was suspended; `pause` says how to go on */
    SIGNAL_RELEASED_EARLY = 1 << 9,
    SIGNAL_WRITES_OUTSIDE = 1 << 10, /* the access checker knows that other threads write for it */
    SIGNAL_CHAINED = 1 << 11,        /* it was launched before it was due; see device/chain.h */
    SIGNAL_LAUNCHED = 1 << 12,       /* on a device's queue */
    SIGNAL_SET_ASIDE = 1 << 13,      /* it needs room on a device, which an acquire holds */
    SIGNAL_REROUTED = 1 << 14,       /* a device gave it up */
    /* Only while the scheduler may prefetch; see device/prefetch.h. */
    SIGNAL_PREFETCHED = 1 << 15,
    SIGNAL_STARTED = 1 << 16,
    SIGNAL_OVER = 1 << 17 /* it writes no more, though it is not marked done yet */
};

/* Above those: one more than the number of the last queued device that passed it on only because an
 * acquire held the room, or 0. */
#define SIGNAL_FALLBACK_SHIFT 18
#define SIGNAL_FALLBACK (UINT32_C(31) << SIGNAL_FALLBACK_SHIFT)

/* Empty unless the task is troubled. */
typedef struct outcome {
    failure *failure;
    failure *elision;
    spoil *spoils; /* before it runs, the spoiled bytes that it reads; afterwards, see `partial` */
    bool partial;  /* it spoils only `spoils`, not all that it writes */
    spinlock lock; /* among its blocks and children */
} outcome;

/* What the sweep must do for a task. */
enum {
    CHORE_UNPIN = 1 << 0, /* it has outlived a sweep, and so pins its predecessors */
    CHORE_CANCELLED = 1 << 1,
    CHORE_SCOPE = 1 << 2,
    CHORE_BACKTRACE = 1 << 3,
    CHORE_AFTERWARDS = 1 << 4 /* it ends a buffer or a scope, which must outlast the sweep */
};

/* Under the domain's lock. Workers keep off these lines, except to name a task that failed. */
typedef struct ledger {
    uint64_t id;    /* zero once it has been swept */
    uint64_t stamp; /* the latest submission that has an edge to it... */
    edge *edge;     /* ...and which edge that is */
    uint32_t pins;  /* one until it is swept, one for each waiter or pinning successor */
    const char *file;
    int line;
    uint8_t chores;
    bool named; /* the program has a handle to it */
    unsigned char *spill;
    size_t spill_size;
    domain *domain;          /* fixed */
    struct outlook *outlook; /* fixed; see scheduling/outlook.h */
    hd_scope *scope;
    struct backtrace *backtrace;
    uint64_t owner; /* who acquired; see acquire_owner */
    /* Ids of the slot's tasks that failed with a handle. The last is under the lock of past.h. */
    uint64_t first_failed, last_failed, last_forgotten;
} ledger;

#define INLINE_PAYLOAD 352

struct task {
    /* The one line that workers write. */
    hd_sched_task sched;
    /* A task waits on one unfinished predecessor at a time, so edges need no list nodes and tasks
     * no counters. This heads the list of those that wait here. */
    _Atomic uintptr_t parked;
    task *next_parked;
    uint32_t edges_left;
    _Atomic uint32_t signals;

    hd_kernel *kernel;
    unsigned char *payload; /* arguments, uses, edges, details */
    uint32_t args_size;
    uint32_t edge_count;
    uint32_t edges_at;
    uint16_t use_count;
    uint16_t traits;
    _Alignas(16) unsigned char inline_payload[INLINE_PAYLOAD];

    /* Touched only when a trait or a signal says so. */
    outcome outcome;
    size_t scratch_size;
    uint32_t blocks;
    _Atomic uint32_t
        holds; /* blocks, nests, deferrals, an acquire's release, an event's signallers */
    struct task_pause *pause;
    _Atomic(struct job *) job; /* while successors may follow it on a queue */

    OWN_LINES ledger ledger;
};

/* Names a task without keeping it. */
typedef struct task_ref {
    task *task;
    uint64_t id;
} task_ref;

static inline bool ref_is_live(task_ref ref)
{
    return ref.task && ref.task->ledger.id == ref.id;
}

static inline use *task_uses(const task *self)
{
    return (use *)(self->payload + round_up(self->args_size, 8));
}

/* The uses that its kernel sees. */
static inline size_t task_operand_count(const task *self)
{
    return self->use_count - (self->traits & TRAIT_GATED ? 1 : 0);
}

static inline edge *task_edges(const task *self)
{
    return (edge *)(self->payload + self->edges_at);
}

static inline use_detail *task_detail(const task *self, const use *one)
{
    return (use_detail *)(self->payload + one->detail);
}

/* For a worker that is about to link or run it. GCC drops such a function unless it is inlined. */
ALWAYS_INLINE void task_prefetch(const task *self)
{
    if (!self)
        return;
    const char *lines = (const char *)self;
    __builtin_prefetch(lines, 1);
    __builtin_prefetch(lines + CACHE_LINE);
    __builtin_prefetch(lines + 2 * CACHE_LINE);
    __builtin_prefetch(lines + 3 * CACHE_LINE);
}

static inline bool task_is_done(const task *self)
{
    return load_acquire(&self->parked) & TASK_DONE;
}

/* One try at parking on a task whose `parked` was `*state`, and not done. */
static inline bool task_try_park(task *later, task *earlier, uintptr_t *state)
{
    later->next_parked = untag(*state);
    return atomic_compare_exchange_weak(&earlier->parked, state,
                                        (uintptr_t)later | (*state & TAG_BITS));
}

static inline uint32_t task_signals(const task *self)
{
    return load_acquire(&self->signals);
}

static inline uint32_t task_raise(task *self, uint32_t signals)
{
    return atomic_fetch_or(&self->signals, signals);
}

/* Such as "task 7 (gemm, submitted at a.c:12)". The caller frees it with words_free. */
char *task_describe(const task *self);

/* These follow the ancestry of a task that is unfinished, or whose domain is locked. */
task *task_parent(const task *self);
bool task_descends_from(const task *self, const task *ancestor);
bool task_precedes(const task *a, const task *b);
/* Whether it or an ancestor was cancelled. */
bool task_is_doomed(const task *self);

/* Whether the task has a use of any of those bytes; with `to_change`, one that is not a read. */
bool task_uses_any(const task *user, const hd_buffer *buffer, const box *shape, bool to_change);

hd_task task_handle(task *self);

#endif
