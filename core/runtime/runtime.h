#ifndef HEDDLE_RUNTIME_RUNTIME_H
#define HEDDLE_RUNTIME_RUNTIME_H

#include "arena.h"
#include "domain.h"
#include "error.h"
#include "intake.h"
#include "park.h"
#include "past.h"

#include <glib.h>

/* Kernels that name the runtime's own tasks. */
enum {
    BUILTIN_ACQUIRE,
    BUILTIN_JOIN,
    BUILTIN_DROP,
    BUILTIN_EVENT,
    BUILTIN_RELEASE,
    BUILTIN_COUNT
};

struct hd_runtime {
    /* Fixed once it is open. */
    hd_sched_host sched_host;
    hd_scheduler_table scheduler;
    void *scheduler_state;
    runtime_options options;
    bool late_intake, reproducible, chains, prefetches, scheduler_is_open;
    size_t outlook_size;         /* 0 unless tasks have one; see scheduling/outlook.h */
    struct estimates *estimates; /* NULL unless the scheduler wants them */
    bool runs_with_care;         /* every task needs more than the standing frame does */
    unsigned fork_generation;
    uint64_t all_devices, host_devices;
    worker *workers;
    size_t worker_count;
    const hd_worker_info **worker_infos; /* each of `lanes` */
    device devices[MAX_DEVICES];
    size_t device_count;
    struct queued *queued[MAX_QUEUED_DEVICES];
    uint32_t queued_count;
    struct provider *providers; /* one for each device plugin */
    hd_worker_info *lanes;      /* the workers', then the other lanes of a profile */
    uint32_t lane_count;
    stopwatch clock; /* started only for profilers */
    hd_kernel *builtin[BUILTIN_COUNT];
    setup *setup;
    struct ranks *ranks;
    profile *profile;
    struct checker *checker;
    struct dump_signal *dump_signal;

    OWN_LINES _Atomic uint32_t open_offers;
    atomic_bool runs_successors;
    _Atomic uint32_t flags_missed; /* those that the scheduler has been warned about */
    _Atomic uint32_t
        cancelling; /* unswept cancelled tasks: while none, no ancestry need be walked */
    OWN_LINES _Atomic uint32_t open_sprints;
    intake intake;
    park park;

    /* Under the domain's lock. */
    OWN_LINES domain domain;
    agent outside;
    domain events;
    struct task_pause *pauses; /* tasks that wait for events */
    bool closing;

    OWN_LINES _Atomic uint64_t ids_reserved;
    _Atomic(domain *) nests; /* every one made; it only grows */

    OWN_LINES spinlock buffer_lock; /* it comes after any domain's */
    _Atomic uint64_t buffers_made;
    void *wrapped; /* a tsearch tree of the buffers that wrap memory, by address */

    OWN_LINES past_failures past;

    OWN_LINES chunk_pool chunks;

    /* See device/replica.h. The lock comes after any spinlock, and before the park's. */
    OWN_LINES pthread_mutex_t memory_lock;
    pthread_cond_t memory_news;
    GQueue residences;
    held_error lost_write_back; /* the first error that had no caller to go to, for hd_close */

    OWN_LINES pthread_mutex_t registry_lock;
    ARRAY(hd_kernel *) kernels;
    ARRAY(hd_reducer *) reducers;
    hashtable own_kernels; /* by name */
    GQueue graphs, graph_caches;
    uint64_t graphs_made;
    domain *spare_nests;
};

/* The workers, then the one for all other threads. */
static inline agent *runtime_agent(hd_runtime *self, size_t lane)
{
    return lane < self->worker_count ? &self->workers[lane].agent : &self->outside;
}

/* For whoever holds the top domain's lock, and goes through it and then the nests. */
static inline domain *domain_after(const domain *self)
{
    return self->kind == DOMAIN_TOP ? load_acquire(&self->runtime->nests) : self->next_nest;
}

static inline void lock_if_inner(domain *self)
{
    if (self->kind != DOMAIN_TOP)
        spin_lock(&self->lock);
}

static inline void unlock_if_inner(domain *self)
{
    if (self->kind != DOMAIN_TOP)
        spin_unlock(&self->lock);
}

/* Sums that may be a little behind. */
uint64_t runtime_finished_count(hd_runtime *self);
uint64_t runtime_progress(hd_runtime *self); /* all that has finished, inner tasks too */
uint64_t runtime_in_flight(hd_runtime *self);
uint64_t runtime_ready_count(hd_runtime *self);

COLD hd_status runtime_refuse(const hd_runtime *self);

/* Every public function starts with this. */
static inline hd_status runtime_check(const hd_runtime *self)
{
    return likely(self && self->fork_generation == fork_generation) ? HD_OK : runtime_refuse(self);
}

/* A plugin's `open` returned `status`. HD_OK if the runtime can do without it. */
hd_status runtime_plugin_failed(hd_runtime *self, plugin *failed, hd_status status,
                                unsigned errors_before);

/* Copies a caller's descriptor of another size than ours. `what` names its type. */
hd_status descriptor_copy(void *ours, size_t our_size, const void *theirs, size_t their_size,
                          const char *what);

/* kernel.c */
hd_status kernels_init(hd_runtime *self);
/* Before the devices close, and after. */
void kernels_free_states(hd_runtime *self);
void kernels_free(hd_runtime *self);
/* A kernel that only names tasks, such as replays or exchanges. NULL if memory is short. */
hd_kernel *runtime_own_kernel(hd_runtime *self, const char *name);
const char *runtime_kernel_name(hd_runtime *self, uint32_t index);

#endif
