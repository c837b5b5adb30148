#include "parts.h"

#include <inttypes.h>

#define STEP_NS 1000

static void ask(world *self, uint32_t worker)
{
    const hd_sched_task *given;
    UNLOCKED(self, given = IN_SLOT("next", self->table.next(self->state, worker)));
    if (given)
        task_take(self, worker, given);
}

/* What an awake worker does next. */
static void step(world *self, uint32_t worker)
{
    sim_worker *one = &self->workers[worker];
    self->time += STEP_NS;
    sim_task *task = g_steal_pointer(&one->running);
    if (task) {
        (task->returns ? task_announce_anew : task_finish)(self, task, worker);
        return;
    }
    ask(self, worker);
    if (one->running)
        return;
    one->state = DROWSY;
    if (self->table.flush && none_is_above(self, DROWSY))
        UNLOCKED(self, IN_SLOT("flush", self->table.flush(self->state)));
    ask(self, worker);
    if (one->state == DROWSY) {
        one->state = ASLEEP;
        pthread_cond_broadcast(&self->changed);
    }
}

static void *work(void *argument)
{
    sim_worker *one = argument;
    world *self = one->home;
    pthread_mutex_lock(&self->lock);
    while (!self->is_closing) {
        if (one->state == ASLEEP)
            pthread_cond_wait(&self->changed, &self->lock);
        else
            step(self, (uint32_t)(one - self->workers));
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

/* Without threads, the workers take turns in a seeded order. */
static void step_any(world *self)
{
    uint32_t worker = world_pick(self, self->sched.worker_count);
    if (self->workers[worker].state != ASLEEP)
        step(self, worker);
}

static void run_until_all_sleep(world *self)
{
    while (!none_is_above(self, ASLEEP)) {
        if (self->plot.has_threads) {
            child_stage("its workers were running at once");
            pthread_cond_wait(&self->changed, &self->lock);
        } else {
            step_any(self);
        }
    }
}

/* All sleep, and nothing would wake them. False if the tasks are given up for lost. */
static bool break_stall(world *self)
{
    const sim_task *ready = self->tasks;
    while (ready->state != READY)
        ready++;
    uint32_t taken = self->taken;
    rouse_all(self);
    do
        run_until_all_sleep(self);
    while (self->taken == taken && ring_alarm(self));
    require(self->taken == taken || self->plot.forgives_sleep,
            "every worker slept while task %" PRIu64 " was ready; one had to be woken to get it",
            ready->facts.id);
    require(self->taken > taken || self->plot.forgives_loss,
            "task %" PRIu64 " was ready, but \"next\" gave it to no worker", ready->facts.id);
    return self->taken > taken;
}

static void wait_for_tasks(world *self)
{
    self->program_waits = !self->plot.never_waits;
    if (self->program_waits && (self->table.flags & HD_SCHEDULER_REPRODUCIBLE))
        rouse_all(self);
    do
        run_until_all_sleep(self);
    while (self->over < self->submitted && (ring_alarm(self) || break_stall(self)));
    self->program_waits = false;
}

/* The interface */

static void add_workers(world *self)
{
    const hd_worker_info **infos = g_new(const hd_worker_info *, self->sched.worker_count);
    self->workers = g_new0(sim_worker, self->sched.worker_count);
    for (uint32_t i = 0; i < self->sched.worker_count; i++) {
        sim_worker *one = &self->workers[i];
        uint32_t device = i / self->plot.workers_each;
        g_snprintf(one->device_name, sizeof one->device_name, "cpu%u", device);
        one->info = plain_worker(one->device_name, "cpu", "core", device);
        one->home = self;
        one->alarm = NO_ALARM;
        infos[i] = &one->info;
    }
    self->sched.workers = infos;
}

world *world_open(const subject *tested, plot story)
{
    world *self = g_new0(world, 1);
    self->sched = world_services(story);
    self->plot = story;
    self->tasks = g_new0(sim_task, story.tasks);
    self->random = g_rand_new_with_seed(story.seed);
    self->host = watched_host(tested);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    add_workers(self);
    copy_sized(&self->table, sizeof self->table, tested->plugin->table);
    require(self->table.task_storage <= HD_MAX_TASK_STORAGE,
            "its task_storage is %zu bytes; the limit is %d", self->table.task_storage,
            HD_MAX_TASK_STORAGE);
    self->storage_pitch = (self->table.task_storage + 15) / 16 * 16;
    self->storage = g_malloc0_n(story.tasks, self->storage_pitch);
    set_circumstance("with %u device%s of %u worker%s", story.devices, story.devices > 1 ? "s" : "",
                     story.workers_each, story.workers_each > 1 ? "s" : "");
    require_opened(IN_SLOT("open", self->table.open(self->host, &self->sched, &self->state)));
    for (size_t i = 0; story.has_threads && i < self->sched.worker_count; i++)
        self->workers[i].thread = start_thread(work, &self->workers[i]);
    return self;
}

bool world_submit_next(world *self)
{
    pthread_mutex_lock(&self->lock);
    bool more = self->submitted < self->plot.tasks;
    if (more)
        task_submit(self);
    if (self->plot.is_trickle)
        wait_for_tasks(self);
    else if (!self->plot.has_threads && world_chance(self, 50))
        step_any(self);
    pthread_mutex_unlock(&self->lock);
    return more;
}

void world_finish(world *self)
{
    while (world_submit_next(self))
        continue;
    pthread_mutex_lock(&self->lock);
    wait_for_tasks(self);
    /* Nothing is ready now, so whatever they get is one too many. */
    rouse_all(self);
    run_until_all_sleep(self);
    pthread_mutex_unlock(&self->lock);
}

uint64_t world_history(const world *self)
{
    return self->history;
}

void world_close(world *self)
{
    pthread_mutex_lock(&self->lock);
    self->is_closing = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; self->plot.has_threads && i < self->sched.worker_count; i++)
        pthread_join(self->workers[i].thread, NULL);
    IN_SLOT("close", self->table.close(self->state));
    for (uint32_t i = 0; i < self->submitted; i++)
        require_untouched(&self->tasks[i]);
    hd_host_free(self->host);
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->changed);
    g_rand_free(self->random);
    g_free((void *)self->sched.workers);
    g_free(self->workers);
    g_free(self->storage);
    g_free(self->tasks);
    g_free(self);
}
