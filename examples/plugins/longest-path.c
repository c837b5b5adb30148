/* An example of a scheduler that looks ahead. Of the ready tasks, it first runs the one at the head
 * of the longest chain of known work, since that chain bounds when the program can end. */
#include <heddle-plugin/scheduler.h>

#include <pthread.h>
#include <stdlib.h>

/* For a task of a kind that has not been timed yet. With no estimates, the most tasks win. */
#define GUESSED_NS 10000
/* Paths multiply with depth, so the search for one task stops after this many steps. */
#define MOST_STEPS 256

typedef struct scheduler {
    const hd_sched_host *sched;
    unsigned depth;
    pthread_mutex_t lock;
    hd_sched_task *first; /* the ready tasks, by falling `own.number`: the time of their chains */
} scheduler;

static uint64_t least_duration(const hd_sched_host *sched, const hd_sched_task *task)
{
    uint64_t least = HD_NO_ESTIMATE;
    for (uint32_t worker = 0; worker < sched->worker_count; worker++) {
        if (!hd_may_run(sched, task, worker))
            continue;
        uint64_t duration = sched->duration(sched, task, worker);
        least = duration < least ? duration : least;
    }
    return least == HD_NO_ESTIMATE ? GUESSED_NS : least;
}

/* The time of the longest chain that starts with the task, and goes on for up to `depth` more. */
static uint64_t chain_time(const hd_sched_host *sched, const hd_sched_task *task, unsigned depth,
                           unsigned *steps)
{
    uint64_t longest = 0;
    for (size_t i = 0; depth > 0 && *steps < MOST_STEPS; i++) {
        const hd_sched_task *successor = sched->successor(sched, task, i);
        if (!successor)
            break;
        ++*steps;
        uint64_t time = chain_time(sched, successor, depth - 1, steps);
        longest = time > longest ? time : longest;
    }
    return least_duration(sched, task) + longest;
}

static uint32_t scheduler_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    scheduler *self = state;
    (void)worker;
    /* No worker can see the task yet, so nothing that follows it can start: this needs no lock. */
    unsigned steps = 0;
    task->own.number = chain_time(self->sched, task, self->depth, &steps);

    pthread_mutex_lock(&self->lock);
    hd_sched_task **link = &self->first;
    while (*link && (*link)->own.number > task->own.number)
        link = &(*link)->link;
    task->link = *link;
    *link = task;
    pthread_mutex_unlock(&self->lock);
    return HD_WAKE_ANY;
}

static hd_sched_task *scheduler_next(void *state, uint32_t worker)
{
    scheduler *self = state;
    pthread_mutex_lock(&self->lock);
    hd_sched_task **link = &self->first;
    while (*link && !hd_may_run(self->sched, *link, worker))
        link = &(*link)->link;
    hd_sched_task *task = *link;
    if (task)
        *link = task->link;
    pthread_mutex_unlock(&self->lock);
    return task;
}

static hd_status scheduler_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    scheduler *self = *state = malloc(sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    *self = (scheduler){.sched = sched,
                        .depth = (unsigned)host->option_int(host, "depth"),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    return HD_OK;
}

static void scheduler_close(void *state)
{
    scheduler *self = state;
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static const hd_option options[] = {
    HD_OPTION("depth", HD_OPTION_INT, "8", .help = "how many tasks to look ahead", .min = 0,
              .max = 64),
};

static const hd_scheduler_table table = {
    .size = sizeof table,
    .flags = HD_SCHEDULER_LOOKS_AHEAD | HD_SCHEDULER_ESTIMATES,
    .open = scheduler_open,
    .close = scheduler_close,
    .ready = scheduler_ready,
    .next = scheduler_next,
};

HD_PLUGIN(.kind = "scheduler", .name = "longest-path", .version = "1.0",
          .summary = "the head of the longest known chain first", HD_OPTIONS(options),
          .table = &table);
