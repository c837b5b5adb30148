/* A test double: a stack of tasks, with a fault of choice. "batches" is none: it holds tasks back
 * until `flush`. */
#include "faulty.h"

#include <heddle-plugin/scheduler.h>
#include <pthread.h>

typedef struct faulty {
    const hd_host *host;
    const hd_sched_host *sched;
    pthread_mutex_t lock;
    hd_sched_task *top, *latest;
    size_t held, announced;
    bool is_holding, seen[1 << 14];
} faulty;

static faulty only_one;
static unsigned asked_ever;

static void *idle(void *argument)
{
    pause();
    return argument;
}

static hd_status faulty_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    if (has_fault(host, "one-device") && sched->workers[sched->worker_count - 1]->device)
        return host->fail(host, HD_FAILED, "too many devices");
    faulty *self = *state = has_fault(host, "global-state") ? &only_one : malloc(sizeof *self);
    if (!self)
        return HD_NO_MEMORY;
    *self = (faulty){host, sched, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t thread;
    if (has_fault(host, "owns-thread") && pthread_create(&thread, NULL, idle, NULL) == 0)
        pthread_detach(thread);
    return HD_OK;
}

static void faulty_close(void *state)
{
    if (state != &only_one)
        free(state);
}

static bool drops(const faulty *self, const hd_sched_task *task)
{
    return (has_fault(self->host, "drops-task") && self->announced == 50) ||
           (has_fault(self->host, "fixed-capacity") && self->held == 4096) ||
           (has_fault(self->host, "priority-range") && task->priority == INT32_MIN) ||
           (has_fault(self->host, "knows-each-once") && self->seen[task->id % sizeof self->seen]);
}

static uint32_t faulty_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    faulty *self = state;
    (void)worker;
    pthread_mutex_lock(&self->lock);
    self->announced++;
    bool is_silent = has_fault(self->host, "loses-wake-up") && task->worker != HD_NO_WORKER;
    self->is_holding = has_fault(self->host, "batches");
    if (!drops(self, task)) {
        task->link = self->top;
        self->top = task;
        self->held++;
    }
    self->seen[task->id % sizeof self->seen] = true;
    is_silent |= self->is_holding;
    pthread_mutex_unlock(&self->lock);
    return is_silent ? HD_WAKE_NONE : HD_WAKE_ANY;
}

static bool passes_over(const faulty *self, const hd_sched_task *task, uint32_t worker)
{
    if (has_fault(self->host, "ignores-restrictions"))
        return false;
    /* The count goes on from one `open` to the next. */
    if (has_fault(self->host, "own-seed") && task->link &&
        hd_may_run(self->sched, task->link, worker) &&
        __atomic_fetch_add(&asked_ever, 1, __ATOMIC_RELAXED) < 100)
        return true;
    return !hd_may_run(self->sched, task, worker);
}

static hd_sched_task *take(faulty *self, uint32_t worker)
{
    hd_sched_task **link = &self->top;
    while (*link && passes_over(self, *link, worker))
        link = &(*link)->link;
    hd_sched_task *task = *link;
    if (!task)
        return has_fault(self->host, "returns-twice") ? self->latest : NULL;
    maybe_die(self->host);
    *link = task->link;
    self->held--;
    if (has_fault(self->host, "touches-old-task") && self->latest)
        self->latest->own.number = 0;
    return self->latest = task;
}

static hd_sched_task *faulty_next(void *state, uint32_t worker)
{
    faulty *self = state;
    pthread_mutex_lock(&self->lock);
    hd_sched_task *task = self->is_holding ? NULL : take(self, worker);
    pthread_mutex_unlock(&self->lock);
    return task;
}

static void faulty_flush(void *state)
{
    faulty *self = state;
    pthread_mutex_lock(&self->lock);
    bool was_holding = self->is_holding;
    self->is_holding = false;
    pthread_mutex_unlock(&self->lock);
    for (uint32_t i = 0; was_holding && i < self->sched->worker_count; i++)
        self->sched->wake(self->sched, i);
}

static struct {
    hd_scheduler_table known;
    any_slot future[4];
} table = {.known = {.open = faulty_open,
                     .close = faulty_close,
                     .ready = faulty_ready,
                     .next = faulty_next,
                     .flush = faulty_flush}};

__attribute__((constructor)) static void prepare(void)
{
    shape_table(&table, offsetof(hd_scheduler_table, submitted), sizeof table.known, sizeof table);
}

static const hd_option options[] = {FAULT_OPTION};

HD_PLUGIN(.kind = "scheduler", .name = "faulty", .version = "1.0", .summary = "a test double",
          HD_OPTIONS(options), .table = &table);
