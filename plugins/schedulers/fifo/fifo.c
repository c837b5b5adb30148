/* One queue: tasks run in the order in which they became ready. Read this scheduler first. */
#include <heddle-plugin/scheduler.h>

#include <pthread.h>
#include <stdlib.h>

typedef struct fifo {
    const hd_sched_host *host;
    pthread_mutex_t lock;
    hd_sched_task *first;
    hd_sched_task **end; /* the link that the next task goes into */
} fifo;

static hd_status fifo_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    fifo *self = calloc(1, sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    self->host = sched;
    self->end = &self->first;
    pthread_mutex_init(&self->lock, NULL);
    *state = self;
    return HD_OK;
}

static void fifo_close(void *state)
{
    fifo *self = state;
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static uint32_t fifo_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    fifo *self = state;
    (void)worker;
    task->link = NULL;
    pthread_mutex_lock(&self->lock);
    *self->end = task;
    self->end = &task->link;
    pthread_mutex_unlock(&self->lock);
    return HD_WAKE_ANY;
}

static hd_sched_task *fifo_next(void *state, uint32_t worker)
{
    fifo *self = state;
    pthread_mutex_lock(&self->lock);
    hd_sched_task **link = &self->first;
    while (*link && !hd_may_run(self->host, *link, worker))
        link = &(*link)->link;
    hd_sched_task *task = *link;
    if (task) {
        *link = task->link;
        if (!*link)
            self->end = link;
    }
    pthread_mutex_unlock(&self->lock);
    return task;
}

static const hd_scheduler_table table = {
    .size = sizeof table,
    .open = fifo_open,
    .close = fifo_close,
    .ready = fifo_ready,
    .next = fifo_next,
};

HD_PLUGIN(.kind = "scheduler", .name = "fifo", .version = PACKAGE_VERSION,
          .summary = "one shared queue, first ready first run", .table = &table);
