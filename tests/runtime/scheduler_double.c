/* A test double: one queue that checks the host's side of scheduler.h, and misbehaves on request.
 * It warns of each breach, and with `tally` of its counts when it closes. */
#include <heddle-plugin/scheduler.h>

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

typedef enum stage {
    SUBMITTED,
    READY,
    HANDED_OUT,
    FINISHED,
    CANCELLED,
    STAGES
} stage;

typedef struct scheduler_double {
    const hd_host *host;
    const hd_sched_host *sched;
    atomic_bool *is_calling; /* for each worker */

    pthread_mutex_t lock;
    GQueue held, released;
    uint64_t last_id, release_at;
    unsigned reached[STAGES];
} scheduler_double;

static void require(const scheduler_double *self, bool holds, const char *breach)
{
    if (!holds)
        self->host->warn(self->host, "breach: %s", breach);
}

static void enter(scheduler_double *self, uint32_t worker)
{
    if (worker != HD_NO_WORKER)
        require(self, !atomic_exchange(&self->is_calling[worker], true),
                "two calls name one worker at once");
    pthread_mutex_lock(&self->lock);
}

static void leave(scheduler_double *self, uint32_t worker)
{
    pthread_mutex_unlock(&self->lock);
    if (worker != HD_NO_WORKER)
        atomic_store(&self->is_calling[worker], false);
}

static void move(scheduler_double *self, hd_sched_task *task, stage from, stage to)
{
    require(self, task->own.number == task->id * STAGES + from, "a task skips or repeats a stage");
    task->own.number = task->id * STAGES + to;
    self->reached[to]++;
}

static hd_status double_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    scheduler_double *self = g_new0(scheduler_double, 1);
    self->host = host;
    self->sched = sched;
    self->is_calling = g_new0(atomic_bool, sched->worker_count);
    pthread_mutex_init(&self->lock, NULL);
    *state = self;
    return HD_OK;
}

static void double_close(void *state)
{
    scheduler_double *self = state;
    const unsigned *reached = self->reached;
    if (self->host->option_int(self->host, "tally"))
        self->host->warn(self->host, "%u submitted, %u ready, %u finished, %u cancelled",
                         reached[SUBMITTED], reached[READY], reached[FINISHED], reached[CANCELLED]);
    g_queue_clear(&self->held);
    g_queue_clear(&self->released);
    pthread_mutex_destroy(&self->lock);
    g_free(self->is_calling);
    g_free(self);
}

static void double_submitted(void *state, hd_sched_task *task)
{
    scheduler_double *self = state;
    enter(self, HD_NO_WORKER);
    require(self, task->id > self->last_id, "tasks are not submitted in order");
    self->last_id = task->id;
    task->own.number = task->id * STAGES + SUBMITTED;
    self->reached[SUBMITTED]++;
    leave(self, HD_NO_WORKER);
}

static void release_held(scheduler_double *self)
{
    if (g_queue_is_empty(&self->held))
        return;
    while (!g_queue_is_empty(&self->held))
        g_queue_push_tail_link(&self->released, g_queue_pop_head_link(&self->held));
    for (uint32_t worker = 0; worker < self->sched->worker_count; worker++)
        self->sched->wake(self->sched, worker);
}

static uint32_t double_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    scheduler_double *self = state;
    const hd_host *host = self->host;
    enter(self, worker);
    move(self, task, SUBMITTED, READY);
    if (strcmp(self->sched->kernel_name(self->sched, task), host->option_text(host, "drop")) != 0)
        g_queue_push_tail(&self->held, task);
    self->release_at = self->sched->now(self->sched) + (uint64_t)host->option_int(host, "delay");
    if (self->held.length >= host->option_int(host, "batch"))
        release_held(self);
    leave(self, worker);
    return host->option_int(host, "wakes") ? HD_WAKE_ANY : HD_WAKE_NONE;
}

static hd_sched_task *take_released(scheduler_double *self, uint32_t worker)
{
    for (GList *link = self->released.head; link; link = link->next) {
        hd_sched_task *task = link->data;
        if (hd_may_run(self->sched, task, worker)) {
            g_queue_delete_link(&self->released, link);
            move(self, task, READY, HANDED_OUT);
            return task;
        }
    }
    return NULL;
}

static hd_sched_task *double_next(void *state, uint32_t worker)
{
    scheduler_double *self = state;
    hd_sched_task *task = NULL;
    enter(self, worker);
    if (self->sched->now(self->sched) >= self->release_at)
        task = take_released(self, worker);
    else
        self->sched->wake_at(self->sched, worker, self->release_at);
    leave(self, worker);
    return task;
}

static void double_finished(void *state, hd_sched_task *task, uint32_t worker)
{
    enter(state, worker);
    move(state, task, HANDED_OUT, FINISHED);
    leave(state, worker);
}

static void double_cancelled(void *state, hd_sched_task *task)
{
    enter(state, HD_NO_WORKER);
    move(state, task, SUBMITTED, CANCELLED);
    leave(state, HD_NO_WORKER);
}

static void double_flush(void *state)
{
    enter(state, HD_NO_WORKER);
    release_held(state);
    leave(state, HD_NO_WORKER);
}

static const hd_option options[] = {
    HD_OPTION("drop", HD_OPTION_TEXT, "", .help = "a kernel whose tasks it loses"),
    HD_OPTION("batch", HD_OPTION_INT, "1", .help = "tasks that it holds until it is flushed"),
    HD_OPTION("wakes", HD_OPTION_BOOL, "true", .help = "whether it wakes a worker for a held task"),
    HD_OPTION("delay", HD_OPTION_DURATION, "0 s", .help = "its pause after each ready task"),
    HD_OPTION("tally", HD_OPTION_BOOL, "false", .help = "whether it reports its counts"),
};

static const hd_scheduler_table table = {
    .size = sizeof table,
    .open = double_open,
    .close = double_close,
    .ready = double_ready,
    .next = double_next,
    .submitted = double_submitted,
    .finished = double_finished,
    .cancelled = double_cancelled,
    .flush = double_flush,
};

HD_PLUGIN(.kind = "scheduler", .name = "double", .version = "1", .summary = "a test double",
          HD_OPTIONS(options), .table = &table);
