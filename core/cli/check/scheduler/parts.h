/* The inside of a world. Every function here but the first needs its lock. */
#ifndef HEDDLE_CLI_CHECK_PARTS_H
#define HEDDLE_CLI_CHECK_PARTS_H

#include "world.h"

#define NO_ALARM UINT64_MAX
#define KERNELS 3
#define MOST_DEVICES 64

typedef enum task_state {
    UNREADY,
    READY,
    TAKEN,
    OVER
} task_state;

typedef struct sim_task {
    hd_sched_task shared;
    hd_sched_task facts; /* what the scheduler was told */
    task_state state;
    bool returns, is_spoiled;
    uint32_t kernel;
    struct sim_task *first_successor, *next_sibling;
} sim_task;

typedef enum worker_state {
    ASLEEP,
    DROWSY, /* it will call `next` once more */
    AWAKE
} worker_state;

typedef struct sim_worker {
    hd_worker_info info;
    char device_name[16];
    world *home;
    worker_state state;
    sim_task *running;
    uint64_t alarm;
    pthread_t thread;
} sim_worker;

struct world {
    hd_sched_host sched; /* first, so that it leads back here */
    plot plot;
    hd_host *host;
    hd_scheduler_table table;
    void *state;
    sim_worker *workers;
    sim_task *tasks;
    unsigned char *storage; /* for each task, if the scheduler wants any */
    size_t storage_pitch;

    pthread_mutex_t lock; /* over the rest; it is let go while the scheduler runs */
    pthread_cond_t changed;
    GRand *random;
    uint64_t time, history;
    uint32_t submitted, over, taken;
    uint32_t runs[KERNELS][MOST_DEVICES]; /* that have ended */
    bool program_waits, is_closing;
};

#define UNLOCKED(self, statement)            \
    do {                                     \
        pthread_mutex_unlock(&(self)->lock); \
        statement;                           \
        pthread_mutex_lock(&(self)->lock);   \
    } while (0)

/* host.c: what the scheduler calls, and who is woken */

/* All but `workers`. */
hd_sched_host world_services(plot story);
uint32_t world_pick(world *self, size_t count);
bool world_chance(world *self, int percent);
sim_task *task_at(const world *self, const hd_sched_task *pointer);

void rouse(world *self, uint32_t worker);
void rouse_all(world *self);
/* A sleeper that may run the task, or any if that is NULL. */
void rouse_one_for(world *self, const hd_sched_task *task);
bool none_is_above(const world *self, worker_state state);
/* Moves time on to the first alarm. False if there is none. */
bool ring_alarm(world *self);

/* costs.c: what the scheduler may ask about data, times and successors */

void add_cost_services(hd_sched_host *host);

/* tasks.c: a task's life */

void task_submit(world *self);
/* For what `next` returned. */
void task_take(world *self, uint32_t worker, const hd_sched_task *given);
/* It was suspended, or its device gave it up. */
void task_announce_anew(world *self, sim_task *task, uint32_t worker);
void task_finish(world *self, sim_task *task, uint32_t worker);
void require_untouched(const sim_task *task);

#endif
