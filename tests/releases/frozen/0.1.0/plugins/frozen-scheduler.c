/* The Heddle scheduler "frozen-scheduler": one list under one lock, with the most urgent task first.
 * Lines marked POLICY are the ones to change. <heddle-plugin/scheduler.h> has the rules. */
#include <heddle-plugin/scheduler.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Several runtimes may use the plugin at once, so it has no global state. */
typedef struct scheduler {
    const hd_sched_host *sched;
    bool verbose;
    pthread_mutex_t lock;
    hd_sched_task *first; /* linked through the tasks, so that `ready` cannot fail */
    uint64_t handed_out;
} scheduler;

static hd_status scheduler_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    scheduler *self = calloc(1, sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    self->sched = sched;
    self->verbose = host->option_int(host, "verbose");
    pthread_mutex_init(&self->lock, NULL);
    *state = self;
    return HD_OK;
}

static void scheduler_close(void *state)
{
    scheduler *self = state;
    if (self->verbose)
        (void)fprintf(stderr, "frozen-scheduler: handed out %" PRIu64 " tasks\n", self->handed_out);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

/* POLICY: the order of the list. Among equals the newest goes first, as its inputs are in cache. */
static bool stays_ahead(const hd_sched_task *queued, const hd_sched_task *added)
{
    return queued->priority > added->priority;
}

/* Any thread may call this. */
static uint32_t scheduler_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    scheduler *self = state;
    (void)worker;
    pthread_mutex_lock(&self->lock);
    hd_sched_task **link = &self->first;
    while (*link && stays_ahead(*link, task))
        link = &(*link)->link;
    task->link = *link;
    *link = task;
    pthread_mutex_unlock(&self->lock);
    /* POLICY: every worker sees this list. If you keep a task for one, return its index. */
    return HD_WAKE_ANY;
}

/* After NULL the worker sleeps, so wait for the lock rather than try it. */
static hd_sched_task *scheduler_next(void *state, uint32_t worker)
{
    scheduler *self = state;
    pthread_mutex_lock(&self->lock);
    hd_sched_task **link = &self->first;
    /* POLICY: which task a worker takes. It must be one that hd_may_run allows. */
    while (*link && !hd_may_run(self->sched, *link, worker))
        link = &(*link)->link;
    hd_sched_task *task = *link;
    if (task) {
        *link = task->link;
        self->handed_out++;
    }
    pthread_mutex_unlock(&self->lock);
    return task;
}

static const hd_option options[] = {
    HD_OPTION("verbose", HD_OPTION_BOOL, "false", .help = "print a count of tasks at the end"),
};

static const hd_scheduler_table table = {
    .size = sizeof table,
    .open = scheduler_open,
    .close = scheduler_close,
    .ready = scheduler_ready,
    .next = scheduler_next,
};

HD_PLUGIN(.kind = "scheduler", .name = "frozen-scheduler", .version = "0.1",
          .summary = "the most urgent task first", HD_OPTIONS(options), .table = &table);
