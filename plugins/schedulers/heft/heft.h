/* Heterogeneous earliest finish time (Topcuoglu, Hariri and Wu, 2002), for a graph that grows while
 * it runs. plan.c gives each known task a crew and a start; heft.c follows the plan; balance.c
 * places what the plan has missed, and moves work where it turns out wrong. All is under one lock.
 */
#ifndef HEDDLE_HEFT_HEFT_H
#define HEDDLE_HEFT_HEFT_H

#include "common/lookahead/crews.h"
#include "common/lookahead/heap.h"

#include <pthread.h>
#include <stdatomic.h>

#define NO_CREW UINT32_MAX
#define REFUSAL_SLOTS 256

/* A task's storage. */
typedef struct job {
    entry entry;
    uint64_t start;    /* as planned; while planning, the earliest that predecessors allow */
    uint64_t duration; /* on its crew */
    uint32_t crew;     /* or NO_CREW */
    uint32_t worker;   /* that took it, or HD_NO_WORKER */
    bool is_planned;
    bool lacks_estimate; /* on some crew that may run it */
    bool is_probe;       /* it goes to its crew so as to be timed there */
    bool was_probe;
    bool has_many_operands, has_one_output;
} job;

typedef struct post {
    entry *pinned;
    job *latest;                 /* that it took, if that is unfinished */
    uint64_t since, outstanding; /* what it has taken should keep it for so long from then */
    uint64_t alarm;
    bool is_driver;      /* it takes tasks while earlier ones run */
    bool is_on_call;     /* it is on its crew's stack */
    atomic_bool is_idle; /* it has had NULL, and no wake-up since */
} post;

typedef struct station {
    entry *ready;
    uint64_t backlog; /* the durations of those */
    uint32_t *on_call;
    uint32_t on_call_count, idle_count;
    uint32_t probes;
} station;

/* Devices that have given up tasks of one kernel and size. */
typedef struct refusal {
    uint64_t kind, devices;
    uint64_t until; /* so many tasks have finished; the cause may have been a passing one */
} refusal;

typedef struct heft {
    crews crews;
    atomic_size_t ready_count;
    pthread_mutex_t lock;
    agenda agenda;     /* the unfinished tasks */
    post *posts;       /* for each worker */
    station *stations; /* for each crew */
    uint32_t next_helper;
    struct planner *planner;
    bool has_refusals;
    refusal refusals[REFUSAL_SLOTS];
} heft;

static inline job *job_of(const hd_sched_task *task)
{
    return task->own.pointer;
}

/* When the worker should be free. A task that is overdue is taken to need as long again. */
static inline uint64_t post_free_at(const post *self, uint64_t now)
{
    uint64_t due = time_sum(self->since, self->outstanding);
    return !self->outstanding ? now : due >= now ? due : time_sum(now, now - due);
}

/* plan.c. NULL if memory is short. */
struct planner *planner_create(const crews *all);
void planner_free(struct planner *self);
/* Ranks and places the tasks that have not started. If memory is short it only ranks them. */
void plan(heft *self, uint64_t now);

/* balance.c */

/* The devices that the task is worth offering to. */
uint64_t willing_devices(const heft *self, const hd_sched_task *task);
void note_refusal(heft *self, const hd_sched_task *task, uint32_t device);
/* Settles the crew and the duration of a task that is ready. */
void choose_crew(heft *self, job *due, uint64_t now);
/* For a worker with nothing to run: a crew whose first task it should take, or NO_CREW. `*again`
 * becomes the time to look again, if that is sooner. */
uint32_t choose_victim(const heft *self, uint32_t worker, uint64_t now, uint64_t *again);
uint64_t duration_on(const heft *self, uint32_t crew_index, const hd_sched_task *task);
/* For the inputs that a memory lacks. */
uint64_t fetch_time(const hd_sched_host *host, const hd_sched_task *task, uint32_t memory);

static inline bool mode_reads(uint64_t mode)
{
    return mode != HD_WRITE && mode != HD_REDUCE;
}

static inline bool mode_writes(uint64_t mode)
{
    return mode != HD_READ && mode != HD_REDUCE;
}

/* The program's memory if it is one of the holders, since every device has a link to it. */
static inline uint32_t source_among(uint64_t holders)
{
    return (uint32_t)__builtin_ctzll(holders);
}

#endif
