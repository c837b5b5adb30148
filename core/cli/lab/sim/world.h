/* The state of a simulation, which its parts share. */
#ifndef HEDDLE_CLI_LAB_SIM_WORLD_H
#define HEDDLE_CLI_LAB_SIM_WORLD_H

#include "heap.h"
#include "simulation.h"

#define BIT(index) (UINT64_C(1) << (index))
#define NEVER UINT64_MAX

typedef enum task_state {
    TASK_WAITING,
    TASK_READY,
    TASK_TAKEN,
    TASK_FINISHED
} task_state;

typedef struct task {
    hd_sched_task sched;
    task_state state;
} task;

/* A task, from when a worker takes it until it ends. That of a join has no worker. */
typedef struct job job;
struct job {
    uint32_t task, worker, memory;
    uint32_t missing; /* operands on their way, and one more until it has room for them all */
    uint32_t blocks, next_block, sharers;
    bool has_pinned;
    uint64_t duration, taken_at;
    job *next;         /* of its worker's; once it runs, of its device's that offer blocks */
    job *next_in_line; /* for room in its memory */
};

typedef struct job_queue {
    job *first, *last;
} job_queue;

typedef struct worker {
    uint32_t device, class, memory, depth;
    uint32_t load; /* jobs that it holds or runs */
    bool is_to_ask;
    job *running;
    job_queue held;
    uint64_t free_since;
    uint64_t alarm, alarm_event; /* what was asked for, and the earliest event there is for it */
} worker;

/* Workers that got nothing from `next` and have room for a task. */
typedef struct sleepers {
    uint64_t *workers; /* a bit for each */
    uint64_t devices;
    uint32_t counts[MOST_DEVICES];
} sleepers;

typedef enum event_kind {
    EVENT_BLOCKS_END,
    EVENT_LINK_FREE,
    EVENT_ARRIVAL,
    EVENT_ALARM
} event_kind;

#define EVENT_KIND_BITS 2

typedef struct world {
    hd_sched_host host; /* first, so that it leads back here */
    simulation plan;
    const problem *problem;
    const dag *graph;
    const machine *machine;
    hd_scheduler_table table;
    void *scheduler;
    uint64_t warned; /* of these flags, which it lacks */

    uint64_t now;
    heap events;
    uint32_t event_count;

    task *tasks;
    uint32_t *obstacles; /* for each: unfinished predecessors, and one until it is submitted */
    char *storage;
    uint32_t submitted, finished;
    bool is_submitting;
    GArray *ended_joins; /* whose successors are still to be released */

    worker *workers;
    uint32_t *askers; /* a ring of the workers that are to call `next` */
    uint32_t first_asker, asker_count;
    sleepers idle, busy_with_room;
    uint32_t *calls; /* tasks that any worker may be woken for */
    size_t call_count, call_capacity;
    job_queue offers[MOST_DEVICES];
    job *jobs, *spare_jobs;
    uint32_t job_count;
    uint32_t working_threads; /* a worker of depth 1 is one; a deeper one sleeps as it waits */
    uint32_t flusher;         /* the worker whose sleep is owed a `flush`, or HD_NO_WORKER */
    uint64_t vain_calls;      /* of `next`, since something last happened */

    struct memories *memories; /* NULL if the machine has only one */
    outcome outcome;
} world;

/* simulation.c */

/* Ends the run. Only the first fault is kept. */
void fault(world *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
void job_has_operand(world *self, job *waiting);
void finish_task(world *self, uint32_t index, uint32_t by);

static inline void schedule(world *self, uint64_t time, event_kind kind, uint32_t subject)
{
    heap_push(&self->events,
              (heap_entry){time, self->event_count++, subject << EVENT_KIND_BITS | kind});
}

static inline void note_call(const world *self, slot called, uint32_t index, uint32_t by)
{
    volatile whereabouts *where = self->plan.whereabouts;
    where->slot = called;
    where->task = index;
    where->worker = by;
}

/* services.c */

hd_sched_host host_services(void);

/* workers.c */

void workers_open(world *self);
void workers_close(world *self);
void wake_worker(world *self, uint32_t index);
/* Acts on what `ready` returned. */
void wake_for_task(world *self, uint32_t index, uint32_t whom);
/* Lets the workers ask until all are full or asleep. */
void workers_ask(world *self);
/* Whether they have asked so often, to no end, that they would for ever. */
bool workers_ask_in_vain(const world *self);
/* A worker runs its tasks in the order in which it took them. */
void start_if_possible(world *self, uint32_t index);
void blocks_end(world *self, uint32_t index);

#endif
