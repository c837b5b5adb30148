#include "world.h"

#include <inttypes.h>
#include <pthread.h>

#define GARBAGE 0xA5
#define STEP_NS 1000
#define NO_ALARM UINT64_MAX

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

    pthread_mutex_t lock; /* over the rest; it is let go while the scheduler runs */
    pthread_cond_t changed;
    GRand *random;
    uint64_t time, history;
    uint32_t submitted, over, taken;
    bool program_waits, is_closing;
};

#define UNLOCKED(self, statement)            \
    do {                                     \
        pthread_mutex_unlock(&(self)->lock); \
        statement;                           \
        pthread_mutex_lock(&(self)->lock);   \
    } while (0)

static uint32_t pick(world *self, size_t count)
{
    return (uint32_t)g_rand_int_range(self->random, 0, (gint32)count);
}

static bool chance(world *self, int percent)
{
    return percent && (int)pick(self, 100) < percent;
}

static sim_task *task_at(const world *self, const hd_sched_task *pointer)
{
    uintptr_t offset = (uintptr_t)pointer - (uintptr_t)self->tasks;
    require(offset % sizeof(sim_task) == 0 && offset / sizeof(sim_task) < self->plot.tasks,
            "it gave %p, which is no task of this host's", (const void *)pointer);
    return &self->tasks[offset / sizeof(sim_task)];
}

/* Sleeping and waking */

static void rouse(world *self, uint32_t worker)
{
    self->workers[worker].state = AWAKE;
    pthread_cond_broadcast(&self->changed);
}

static void rouse_all(world *self)
{
    for (uint32_t i = 0; i < self->sched.worker_count; i++)
        rouse(self, i);
}

static void rouse_one_for(world *self, const hd_sched_task *task)
{
    size_t count = self->sched.worker_count;
    for (size_t tried = 0, start = pick(self, count); tried < count; tried++) {
        uint32_t worker = (uint32_t)((start + tried) % count);
        if (self->workers[worker].state != AWAKE &&
            (!task || hd_may_run(&self->sched, task, worker))) {
            rouse(self, worker);
            return;
        }
    }
}

static bool none_is_above(const world *self, worker_state state)
{
    for (size_t i = 0; i < self->sched.worker_count; i++)
        if (self->workers[i].state > state)
            return false;
    return true;
}

/* Moves time on to the first alarm. False if there is none. */
static bool ring_alarm(world *self)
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

static void wake(const hd_sched_host *host, uint32_t worker)
{
    require(worker < host->worker_count, "it woke worker %u, which does not exist", worker);
    world *self = enter(host);
    rouse(self, worker);
    pthread_mutex_unlock(&self->lock);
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
    static const char *const names[] = {"red", "green", "blue"};
    const world *self = (const world *)host;
    return names[(size_t)(task_at(self, task) - self->tasks) % G_N_ELEMENTS(names)];
}

static bool precedes(const hd_sched_host *host, const hd_sched_task *a, const hd_sched_task *b)
{
    return task_at((const world *)host, a) < task_at((const world *)host, b);
}

/* A task's life. All of this holds the lock. */

static void spoil(const world *self, sim_task *task)
{
    task->is_spoiled = self->plot.spoils_tasks;
    if (task->is_spoiled)
        memset(&task->shared, GARBAGE, sizeof task->shared);
}

static void require_untouched(const sim_task *task)
{
    for (size_t i = 0; task->is_spoiled && i < sizeof task->shared; i++)
        require(((const unsigned char *)&task->shared)[i] == GARBAGE,
                "it wrote to task %" PRIu64 " when that was no longer valid", task->facts.id);
}

static void make_valid(sim_task *task)
{
    require_untouched(task);
    task->is_spoiled = false;
    task->shared.id = task->facts.id;
    task->shared.devices = task->facts.devices;
    task->shared.worker = task->facts.worker;
    task->shared.priority = task->facts.priority;
}

static void announce(world *self, sim_task *task, uint32_t caller)
{
    task->state = READY;
    hd_sched_task facts = task->facts;
    uint32_t whom;
    UNLOCKED(self, whom = IN_SLOT("ready", self->table.ready(self->state, &task->shared, caller)));
    if (whom == HD_WAKE_ANY) {
        rouse_one_for(self, &facts);
    } else if (whom != HD_WAKE_NONE) {
        require(whom < self->sched.worker_count,
                "\"ready\" asked to wake worker %u, which does not exist", whom);
        rouse(self, whom);
    } else if (self->table.flush && none_is_above(self, DROWSY)) {
        rouse_one_for(self, NULL);
    }
}

static void take(world *self, uint32_t worker, const hd_sched_task *given)
{
    sim_task *task = task_at(self, given);
    const hd_sched_task *facts = &task->facts;
    require(task->state != UNREADY, "\"next\" returned task %" PRIu64 ", which was not ready",
            facts->id);
    require(task->state == READY, "\"next\" returned task %" PRIu64 " twice", facts->id);
    require(hd_may_run(&self->sched, facts, worker),
            "\"next\" gave task %" PRIu64 " to worker %u, which may not run it", facts->id, worker);
    require(given->id == facts->id && given->devices == facts->devices &&
                given->worker == facts->worker && given->priority == facts->priority,
            "it changed a field of task %" PRIu64 " other than link and own", facts->id);
    task->state = TAKEN;
    if (!self->table.finished)
        spoil(self, task);
    self->workers[worker].running = task;
    self->workers[worker].state = AWAKE;
    self->taken++;
    self->history = (self->history * 1000003 + facts->id) * 1000003 + worker;
}

/* It was suspended, or its device gave it up. */
static void announce_anew(world *self, sim_task *task, uint32_t worker)
{
    uint64_t others = task->facts.devices & ~(UINT64_C(1) << self->workers[worker].info.device);
    if (others && task->facts.worker == HD_NO_WORKER && chance(self, 50))
        task->facts.devices = others;
    task->returns = false;
    make_valid(task);
    announce(self, task, worker);
}

static void finish(world *self, sim_task *task, uint32_t worker)
{
    if (self->table.finished) {
        UNLOCKED(self,
                 IN_SLOT("finished", self->table.finished(self->state, &task->shared, worker)));
        spoil(self, task);
    }
    task->state = OVER;
    self->over++;
    for (sim_task *next = task->first_successor; next; next = next->next_sibling)
        announce(self, next, worker);
}

static void ask(world *self, uint32_t worker)
{
    const hd_sched_task *given;
    UNLOCKED(self, given = IN_SLOT("next", self->table.next(self->state, worker)));
    if (given)
        take(self, worker, given);
}

/* What an awake worker does next. */
static void step(world *self, uint32_t worker)
{
    sim_worker *one = &self->workers[worker];
    self->time += STEP_NS;
    sim_task *task = g_steal_pointer(&one->running);
    if (task) {
        (task->returns ? announce_anew : finish)(self, task, worker);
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
    world *self = enter(&one->home->sched);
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
    uint32_t worker = pick(self, self->sched.worker_count);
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

static hd_sched_task invent_task(world *self)
{
    static const int32_t priorities[] = {INT32_MIN, -1000, -1, 1, 2, 1000, INT32_MAX};
    uint64_t all = UINT64_MAX >> (64 - self->plot.devices);
    hd_sched_task task = {.id = self->submitted + 1, .devices = all, .worker = HD_NO_WORKER};
    if (chance(self, self->plot.urgent))
        task.priority = priorities[pick(self, G_N_ELEMENTS(priorities))];
    if (chance(self, self->plot.restricted)) {
        uint32_t worker = pick(self, self->sched.worker_count);
        task.devices = UINT64_C(1) << self->workers[worker].info.device;
        if (chance(self, 40))
            task.worker = worker;
        else if (chance(self, 50))
            task.devices |= UINT64_C(1) << pick(self, self->plot.devices);
    }
    return task;
}

static sim_task *pick_predecessor(world *self, sim_task *task)
{
    size_t earlier = (size_t)(task - self->tasks);
    if (!earlier || !(self->plot.is_chain || chance(self, self->plot.dependent)))
        return NULL;
    sim_task *chosen = task - 1 - (self->plot.is_chain ? 0 : pick(self, MIN(earlier, 8)));
    return chosen->state == OVER ? NULL : chosen;
}

static void submit(world *self)
{
    sim_task *task = &self->tasks[self->submitted];
    task->facts = invent_task(self);
    task->returns = chance(self, self->plot.returning);
    self->submitted++;
    spoil(self, task);
    make_valid(task);
    if (self->table.submitted)
        UNLOCKED(self, IN_SLOT("submitted", self->table.submitted(self->state, &task->shared)));
    sim_task *predecessor = pick_predecessor(self, task);
    if (chance(self, self->plot.cancelled)) {
        if (self->table.cancelled)
            UNLOCKED(self, IN_SLOT("cancelled", self->table.cancelled(self->state, &task->shared)));
        spoil(self, task);
        task->state = OVER;
        self->over++;
    } else if (predecessor) {
        task->next_sibling = predecessor->first_successor;
        predecessor->first_successor = task;
    } else {
        announce(self, task, HD_NO_WORKER);
    }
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
    self->sched = (hd_sched_host){.size = sizeof self->sched,
                                  .worker_count = (size_t)story.devices * story.workers_each,
                                  .seed = story.seed,
                                  .now = now,
                                  .wake = wake,
                                  .wake_at = wake_at,
                                  .program_waits = program_waits,
                                  .kernel_name = kernel_name,
                                  .precedes = precedes};
    self->plot = story;
    self->tasks = g_new0(sim_task, story.tasks);
    self->random = g_rand_new_with_seed(story.seed);
    self->host = watched_host(tested);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    add_workers(self);
    copy_sized(&self->table, sizeof self->table, tested->plugin->table);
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
        submit(self);
    if (self->plot.is_trickle)
        wait_for_tasks(self);
    else if (!self->plot.has_threads && chance(self, 50))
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
    g_free(self->tasks);
    g_free(self);
}
