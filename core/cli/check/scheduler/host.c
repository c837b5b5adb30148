#include "parts.h"

uint32_t world_pick(world *self, size_t count)
{
    return (uint32_t)g_rand_int_range(self->random, 0, (gint32)count);
}

bool world_chance(world *self, int percent)
{
    return percent && (int)world_pick(self, 100) < percent;
}

sim_task *task_at(const world *self, const hd_sched_task *pointer)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)self->tasks;
    require(offset % sizeof(sim_task) == 0 && offset / sizeof(sim_task) < self->plot.tasks,
            "it gave %p, which is no task of this host's", (const void *)pointer);
    return &self->tasks[offset / sizeof(sim_task)];
}

/* Sleeping and waking */

void rouse(world *self, uint32_t worker)
{
    self->workers[worker].state = AWAKE;
    pthread_cond_broadcast(&self->changed);
}

void rouse_all(world *self)
{
    for (uint32_t i = 0; i < self->sched.worker_count; i++)
        rouse(self, i);
}

void rouse_one_for(world *self, const hd_sched_task *task)
{
    size_t count = self->sched.worker_count;
    for (size_t tried = 0, start = world_pick(self, count); tried < count; tried++) {
        uint32_t worker = (uint32_t)((start + tried) % count);
        if (self->workers[worker].state != AWAKE &&
            (!task || hd_may_run(&self->sched, task, worker))) {
            rouse(self, worker);
            return;
        }
    }
}

bool none_is_above(const world *self, worker_state state)
{
    for (size_t i = 0; i < self->sched.worker_count; i++)
        if (self->workers[i].state > state)
            return false;
    return true;
}

bool ring_alarm(world *self)
{
    sim_worker *first = self->workers;
    for (size_t i = 1; i < self->sched.worker_count; i++)
        if (self->workers[i].alarm < first->alarm)
            first = &self->workers[i];
    if (first->alarm == NO_ALARM)
        return false;
    self->time = MAX(self->time, first->alarm);
    first->alarm = NO_ALARM;
    rouse(self, (uint32_t)(first - self->workers));
    return true;
}

/* The host's services */

static world *enter(const hd_sched_host *host)
{
    world *self = (world *)host;
    pthread_mutex_lock(&self->lock);
    return self;
}

static uint64_t now(const hd_sched_host *host)
{
    world *self = enter(host);
    uint64_t time = self->time;
    pthread_mutex_unlock(&self->lock);
    return time;
}

static bool wake(const hd_sched_host *host, uint32_t worker)
{
    require(worker < host->worker_count, "it woke worker %u, which does not exist", worker);
    world *self = enter(host);
    bool slept = self->workers[worker].state != AWAKE;
    rouse(self, worker);
    pthread_mutex_unlock(&self->lock);
    return slept;
}

static void wake_at(const hd_sched_host *host, uint32_t worker, uint64_t time)
{
    require(worker < host->worker_count, "it set an alarm for worker %u, which does not exist",
            worker);
    world *self = enter(host);
    self->workers[worker].alarm = time;
    pthread_mutex_unlock(&self->lock);
}

static bool program_waits(const hd_sched_host *host)
{
    world *self = enter(host);
    bool waits = self->program_waits && self->over < self->submitted;
    pthread_mutex_unlock(&self->lock);
    return waits;
}

static const char *kernel_name(const hd_sched_host *host, const hd_sched_task *task)
{
    static const char *const names[KERNELS] = {"red", "green", "blue"};
    return names[task_at((const world *)host, task)->kernel];
}

static bool precedes(const hd_sched_host *host, const hd_sched_task *a, const hd_sched_task *b)
{
    return task_at((const world *)host, a) < task_at((const world *)host, b);
}

hd_sched_host world_services(plot story)
{
    hd_sched_host host = {.size = sizeof(hd_sched_host),
                          .worker_count = (size_t)story.devices * story.workers_each,
                          .seed = story.seed,
                          .now = now,
                          .wake = wake,
                          .wake_at = wake_at,
                          .program_waits = program_waits,
                          .kernel_name = kernel_name,
                          .precedes = precedes};
    add_cost_services(&host);
    return host;
}
