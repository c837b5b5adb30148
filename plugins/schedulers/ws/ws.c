/* Work stealing. A worker runs what it made ready last, whose inputs are in its cache; a worker
 * with nothing takes what another made ready first. Of priorities it heeds only the sign. */
#include "queues.h"

#include <stdlib.h>
#include <string.h>

enum {
    URGENT,
    NORMAL,
    BACKGROUND,
    BANDS
};

typedef struct lane {
    deque deques[BANDS];
    inbox pinned;
    /* For each deque, devices that may run nothing in it. Their workers would only pass it all on.
     */
    OWN_LINES _Atomic uint64_t barred[BANDS];
    /* The worker's own. */
    OWN_LINES hd_sched_task *backlog; /* pinned tasks, oldest first */
    uint32_t device, victim;
} lane;

/* Tasks that came from outside the workers, or that found a deque full. */
typedef struct dock {
    inbox bands[BANDS];
} dock;

typedef struct ws {
    const hd_sched_host *host;
    lane *lanes;
    dock *docks; /* one for each device, then one for tasks that any may run */
    uint32_t worker_count, device_count;
    uint64_t all_devices;
    /* Until a program uses priorities or restrictions, nobody looks for such tasks. */
    atomic_bool elaborate;
} ws;

static void *allocate(size_t size)
{
    void *memory = NULL;
    return posix_memalign(&memory, 128, size) == 0 ? memset(memory, 0, size) : NULL;
}

static void ws_close(void *state)
{
    ws *self = state;
    free(self->lanes);
    free(self->docks);
    free(self);
}

static hd_status ws_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    ws *self = allocate(128);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    self->host = sched;
    self->worker_count = (uint32_t)sched->worker_count;
    self->device_count = sched->workers[sched->worker_count - 1]->device + 1;
    self->all_devices = UINT64_MAX >> (64 - self->device_count);
    self->lanes = allocate(self->worker_count * sizeof(lane));
    self->docks = allocate((self->device_count + 1) * sizeof(dock));
    if (!self->lanes || !self->docks) {
        ws_close(self);
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    }
    for (uint32_t i = 0; i < self->worker_count; i++) {
        self->lanes[i].device = sched->workers[i]->device;
        self->lanes[i].victim = i;
    }
    *state = self;
    return HD_OK;
}

static int band_of(const hd_sched_task *task)
{
    return task->priority > 0 ? URGENT : task->priority < 0 ? BACKGROUND : NORMAL;
}

static bool runs_on(const hd_sched_task *task, uint32_t device)
{
    return (task->devices >> device) & 1U;
}

/* Wakes all that can take it, as a wake-up for just any worker might reach one that cannot. */
static void wake_device(const ws *self, uint32_t device)
{
    for (uint32_t i = 0; i < self->worker_count; i++) {
        if (self->host->workers[i]->device == device)
            self->host->wake(self->host, i);
    }
}

static void send_to_dock(ws *self, hd_sched_task *task)
{
    if (task->devices == self->all_devices) {
        inbox_add(&self->docks[self->device_count].bands[band_of(task)], task);
        return;
    }
    uint32_t device = (uint32_t)(task->id % self->device_count);
    while (!runs_on(task, device))
        device = (device + 1) % self->device_count;
    inbox_add(&self->docks[device].bands[band_of(task)], task);
    wake_device(self, device);
}

static bool push(lane *own, hd_sched_task *task)
{
    int band = band_of(task);
    uint64_t barred = atomic_load_explicit(&own->barred[band], memory_order_relaxed);
    if (barred & task->devices)
        atomic_store(&own->barred[band], barred & ~task->devices);
    return deque_push(&own->deques[band], task);
}

static void keep(ws *self, lane *own, hd_sched_task *task)
{
    if (!push(own, task))
        send_to_dock(self, task);
}

static uint32_t ws_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    ws *self = state;
    uint32_t pinned_to = task->worker;
    if (task->priority || pinned_to != HD_NO_WORKER || task->devices != self->all_devices) {
        if (!atomic_load_explicit(&self->elaborate, memory_order_acquire))
            atomic_store(&self->elaborate, true);
        if (pinned_to != HD_NO_WORKER) {
            inbox_add(&self->lanes[pinned_to].pinned, task);
            return pinned_to;
        }
    }
    if (worker != HD_NO_WORKER && runs_on(task, self->lanes[worker].device))
        keep(self, &self->lanes[worker], task);
    else
        send_to_dock(self, task);
    return HD_WAKE_ANY;
}

/* The tasks were out of sight for a moment, in which another worker may have gone to sleep. For
 * restricted ones, any worker that was woken might be the wrong one. */
static void wake_for_unloaded(const ws *self, uint32_t worker, uint64_t devices, uint32_t count)
{
    for (uint32_t i = 0; i < self->worker_count && count; i++) {
        if (i != worker && (devices >> self->host->workers[i]->device & 1U))
            count -= self->host->wake(self->host, i);
    }
}

/* Returns the oldest of as many as a deque holds, and keeps the others so that they come in order.
 */
static hd_sched_task *unload(ws *self, uint32_t worker, inbox *source)
{
    hd_sched_task *task = inbox_take(source);
    if (!task || !task->link)
        return task;
    bool is_open_to_all = task->devices == self->all_devices;
    uint64_t devices = 0;
    uint32_t count = 0;
    for (; task->link; count++) {
        hd_sched_task *older = task->link;
        devices |= task->devices;
        if (!push(&self->lanes[worker], task)) {
            inbox_put_back(source, older);
            break;
        }
        task = older;
    }
    wake_for_unloaded(self, worker, devices, is_open_to_all ? count : UINT32_MAX);
    return task;
}

static hd_sched_task *steal(ws *self, uint32_t worker, int band)
{
    lane *own = &self->lanes[worker];
    for (uint32_t tried = 0; tried < self->worker_count; tried++) {
        lane *victim = &self->lanes[own->victim];
        hd_sched_task *task;
        while (
            victim != own &&
            !(self->device_count > 1 && atomic_load(&victim->barred[band]) >> own->device & 1U) &&
            (task = deque_steal(&victim->deques[band]))) {
            if (runs_on(task, own->device))
                return task;
            send_to_dock(self, task);
        }
        own->victim = own->victim + 1 == self->worker_count ? 0 : own->victim + 1;
    }
    return NULL;
}

static hd_sched_task *take_pinned(lane *own)
{
    if (!own->backlog) {
        for (hd_sched_task *task = inbox_take(&own->pinned), *older; task; task = older) {
            older = task->link;
            task->link = own->backlog;
            own->backlog = task;
        }
    }
    hd_sched_task *task = own->backlog;
    if (task)
        own->backlog = task->link;
    return task;
}

static hd_sched_task *take_from_band(ws *self, uint32_t worker, int band)
{
    lane *own = &self->lanes[worker];
    hd_sched_task *task = deque_pop(&own->deques[band]);
    if (!task && self->device_count > 1 &&
        atomic_load_explicit(&own->barred[band], memory_order_relaxed) != UINT64_MAX)
        atomic_store(&own->barred[band], UINT64_MAX);
    if (!task)
        task = unload(self, worker, &self->docks[own->device].bands[band]);
    if (!task)
        task = unload(self, worker, &self->docks[self->device_count].bands[band]);
    return task ? task : steal(self, worker, band);
}

static hd_sched_task *ws_next(void *state, uint32_t worker)
{
    ws *self = state;
    if (!atomic_load(&self->elaborate))
        return take_from_band(self, worker, NORMAL);
    /* Nobody else can run a pinned task, so those come first. */
    hd_sched_task *task = take_pinned(&self->lanes[worker]);
    for (int band = 0; !task && band < BANDS; band++)
        task = take_from_band(self, worker, band);
    return task;
}

static const hd_scheduler_table table = {
    .size = sizeof table,
    .flags = HD_SCHEDULER_LATE_INTAKE | HD_SCHEDULER_RUN_SUCCESSOR | HD_SCHEDULER_CHAIN |
             HD_SCHEDULER_NATIVE_GRAPHS,
    .open = ws_open,
    .close = ws_close,
    .ready = ws_ready,
    .next = ws_next,
};

HD_PLUGIN(.kind = "scheduler", .name = "ws", .version = PACKAGE_VERSION,
          .summary = "lock-free work stealing (the default)", .table = &table);
