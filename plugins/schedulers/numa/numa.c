/* A queue for each NUMA node. A task goes to the node that has most of its data, and a worker whose
 * node has nothing steals from the nearest. Of priorities it heeds only the sign.
 *
 * A task with a home also calls a worker there, and thieves leave as many tasks as workers are on
 * their way. That is only a hint, since a worker that seems idle may be running another's blocks:
 * the host still wakes some worker for every task, and a thief keeps itself awake while it waits.
 */
#include "affinity.h"
#include "queue.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define OWN_LINES _Alignas(128)
/* A thief waits for so many of its own calls, which take about as long as a wake-up. */
#define PATIENCE 128
#define SPINS_BEFORE_YIELD 200

enum {
    URGENT,
    NORMAL,
    BACKGROUND,
    BANDS
};

typedef enum activity {
    BUSY,
    IDLE,
    CALLED
} activity;

/* What changes of a node. Its lock also covers its members, but for their own fields. */
typedef struct station {
    OWN_LINES atomic_bool lock;
    queue bands[BANDS];
    size_t length;
    uint32_t called;
    uint32_t round; /* of calls; a thief that gives up waiting starts another */
    uint32_t idle_count;
    uint32_t *idle; /* the latest last */
} station;

typedef struct member {
    OWN_LINES queue pinned[BANDS];
    _Atomic activity doing;
    uint32_t idle_at, called_in;
    uint32_t node;
    uint64_t device_bit;
    /* The worker's own. */
    uint32_t looks;
    bool is_waiting;
} member;

typedef struct numa {
    const hd_sched_host *host;
    layout layout;
    affinity affinity;
    station *stations;
    member *members;
    uint32_t *idle;
    /* Until a program uses priorities, nobody looks into the other bands. */
    atomic_bool has_priorities;
} numa;

/* A contended mutex would cost a system call for each task. */
static void lock(station *self)
{
    unsigned spins = 0;
    while (atomic_exchange_explicit(&self->lock, true, memory_order_acquire)) {
        while (atomic_load_explicit(&self->lock, memory_order_relaxed)) {
            if (++spins > SPINS_BEFORE_YIELD)
                sched_yield();
        }
    }
}

static void unlock(station *self)
{
    atomic_store_explicit(&self->lock, false, memory_order_release);
}

static activity activity_of(const member *one)
{
    return atomic_load_explicit(&one->doing, memory_order_relaxed);
}

/* With its station locked. */
static void set_activity(numa *self, uint32_t worker, activity doing)
{
    member *one = &self->members[worker];
    station *home = &self->stations[one->node];
    if (activity_of(one) == IDLE) {
        uint32_t latest = home->idle[--home->idle_count];
        home->idle[one->idle_at] = latest;
        self->members[latest].idle_at = one->idle_at;
    } else if (activity_of(one) == CALLED && one->called_in == home->round) {
        home->called--;
    }
    if (doing == IDLE) {
        home->idle[one->idle_at = home->idle_count++] = worker;
    } else if (doing == CALLED) {
        one->called_in = home->round;
        home->called++;
    }
    atomic_store_explicit(&one->doing, doing, memory_order_relaxed);
}

static void *allocate(size_t size)
{
    void *memory = NULL;
    return posix_memalign(&memory, 128, size) == 0 ? memset(memory, 0, size) : NULL;
}

static void numa_close(void *state)
{
    numa *self = state;
    affinity_free(&self->affinity);
    layout_free(&self->layout);
    free(self->stations);
    free(self->members);
    free(self->idle);
    free(self);
}

static void seat_workers(numa *self)
{
    uint32_t *idle = self->idle;
    for (uint32_t i = 0; i < self->layout.node_count; i++) {
        self->stations[i].idle = idle;
        idle += self->layout.nodes[i].worker_count;
    }
    for (uint32_t worker = (uint32_t)self->host->worker_count; worker--;) {
        self->members[worker].node = self->layout.node_of[worker];
        self->members[worker].device_bit = UINT64_C(1) << self->host->workers[worker]->device;
        set_activity(self, worker, IDLE);
    }
}

static hd_status numa_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    numa *self = allocate(sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    self->host = sched;
    if (layout_make(&self->layout, sched) && affinity_make(&self->affinity, sched, &self->layout)) {
        self->stations = allocate(self->layout.node_count * sizeof *self->stations);
        self->members = allocate(sched->worker_count * sizeof *self->members);
        self->idle = allocate(sched->worker_count * sizeof *self->idle);
    }
    if (!self->stations || !self->members || !self->idle) {
        numa_close(self);
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    }
    seat_workers(self);
    *state = self;
    return HD_OK;
}

/* With the station locked. The worker that announces a task is about to ask for one, so it is the
 * first to count on; a chain of tasks then wakes nobody. Returns whom to wake, or HD_NO_WORKER. */
static uint32_t call_worker(numa *self, uint32_t index, uint64_t devices, uint32_t announcer)
{
    if (announcer != HD_NO_WORKER) {
        const member *one = &self->members[announcer];
        if (one->node == index && (one->device_bit & devices) && activity_of(one) != CALLED) {
            set_activity(self, announcer, CALLED);
            return HD_NO_WORKER;
        }
    }
    const station *home = &self->stations[index];
    for (uint32_t i = home->idle_count; i--;) {
        uint32_t worker = home->idle[i];
        if (self->members[worker].device_bit & devices) {
            set_activity(self, worker, CALLED);
            return worker;
        }
    }
    return HD_NO_WORKER;
}

static uint32_t choose_node(const numa *self, const hd_sched_task *task, uint32_t announcer,
                            bool *has_data)
{
    if (self->layout.node_count == 1)
        return 0;
    uint32_t preferred = announcer == HD_NO_WORKER ? (uint32_t)(task->id % self->layout.node_count)
                                                   : self->members[announcer].node;
    return affinity_choose(&self->affinity, task, preferred, has_data);
}

static uint32_t numa_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    numa *self = state;
    int band = task->priority > 0 ? URGENT : task->priority < 0 ? BACKGROUND : NORMAL;
    if (band != NORMAL && !atomic_load(&self->has_priorities))
        atomic_store(&self->has_priorities, true);

    uint32_t pinned_to = task->worker;
    if (pinned_to != HD_NO_WORKER) {
        member *only = &self->members[pinned_to];
        lock(&self->stations[only->node]);
        queue_add(&only->pinned[band], task);
        unlock(&self->stations[only->node]);
        return pinned_to;
    }

    bool has_data = false;
    uint32_t index = choose_node(self, task, worker, &has_data);
    station *home = &self->stations[index];
    lock(home);
    queue_add(&home->bands[band], task);
    home->length++;
    uint32_t called = has_data ? call_worker(self, index, task->devices, worker) : HD_NO_WORKER;
    unlock(home);
    if (called != HD_NO_WORKER)
        self->host->wake(self->host, called);
    return HD_WAKE_ANY;
}

static hd_sched_task *take_pinned(numa *self, member *taker, int band)
{
    if (!queue_has_task_for(&taker->pinned[band], UINT64_MAX))
        return NULL;
    lock(&self->stations[taker->node]);
    hd_sched_task *task = queue_take(&taker->pinned[band], UINT64_MAX);
    unlock(&self->stations[taker->node]);
    return task;
}

/* With the station locked. */
static bool may_steal(station *victim, member *thief)
{
    if (victim->length > victim->called)
        return true;
    if (thief->looks < PATIENCE) {
        thief->is_waiting = true;
        return false;
    }
    victim->called = 0;
    victim->round++;
    return true;
}

static hd_sched_task *take_from(numa *self, uint32_t index, member *taker, int band)
{
    station *source = &self->stations[index];
    queue *tasks = &source->bands[band];
    if (!queue_has_task_for(tasks, taker->device_bit))
        return NULL;
    hd_sched_task *task = NULL;
    lock(source);
    if (queue_has_task_for(tasks, taker->device_bit) &&
        (index == taker->node || may_steal(source, taker))) {
        task = queue_take(tasks, taker->device_bit);
        source->length--;
    }
    unlock(source);
    return task;
}

static hd_sched_task *take_from_band(numa *self, member *taker, int band)
{
    hd_sched_task *task = take_pinned(self, taker, band);
    if (!task)
        task = take_from(self, taker->node, taker, band);
    const uint32_t *nearest = self->layout.nodes[taker->node].nearest;
    for (uint32_t i = 0; !task && i + 1 < self->layout.node_count; i++)
        task = take_from(self, nearest[i], taker, band);
    return task;
}

static hd_sched_task *take(numa *self, member *taker)
{
    if (!atomic_load(&self->has_priorities))
        return take_from_band(self, taker, NORMAL);
    hd_sched_task *task = NULL;
    for (int band = 0; !task && band < BANDS; band++)
        task = take_from_band(self, taker, band);
    return task;
}

static hd_sched_task *numa_next(void *state, uint32_t worker)
{
    numa *self = state;
    member *taker = &self->members[worker];
    if (self->layout.node_count == 1)
        return take(self, taker);

    taker->is_waiting = false;
    hd_sched_task *task = take(self, taker);
    activity doing = task ? BUSY : IDLE;
    if (activity_of(taker) != doing) {
        lock(&self->stations[taker->node]);
        set_activity(self, worker, doing);
        unlock(&self->stations[taker->node]);
    }
    if (task)
        affinity_note_writes(&self->affinity, task, taker->node);
    taker->looks = !task && taker->is_waiting ? taker->looks + 1 : 0;
    if (taker->looks)
        self->host->wake(self->host, worker);
    return task;
}

/* It does not let workers run a successor unannounced, since that may belong on another node. */
static const hd_scheduler_table table = {
    .size = sizeof table,
    .flags = HD_SCHEDULER_LATE_INTAKE | HD_SCHEDULER_CHAIN | HD_SCHEDULER_NATIVE_GRAPHS,
    .open = numa_open,
    .close = numa_close,
    .ready = numa_ready,
    .next = numa_next,
};

HD_PLUGIN(.kind = "scheduler", .name = "numa", .version = PACKAGE_VERSION,
          .summary = "a queue for each NUMA node, data affinity and nearest-first stealing",
          .table = &table);
