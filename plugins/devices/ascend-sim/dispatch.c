/* There is no dispatching thread: whoever adds an operation or ends a job starts what it can. */
#include "dispatch.h"

#include "memory.h"
#include "pool.h"

#include <glib.h>
#include <stdlib.h>

enum {
    QUEUES = HD_QUEUE_LAUNCH + LAUNCH_QUEUES,
    /* A launch lets this many later ones of the next higher priority go first, and no more. */
    PATIENCE = 16
};

typedef struct operation {
    struct operation *next;
    uint32_t device, queue;
    const hd_copy *copy;
    const hd_launch *launch;
    shape needs;
    uint64_t turn; /* among the device's launches, the lowest goes first */
    uint32_t blocks, started;
    uint32_t running; /* jobs */
    hd_status outcome;
    int thread_error; /* an errno, if that is why it failed */
} operation;

typedef struct fifo {
    operation *oldest, *newest; /* of those whose outcome has not been given */
    operation *current;         /* the first that has not ended */
    uint64_t ended;
    uint64_t watch_begin, watch_end; /* the numbers of those whose end is rung */
} fifo;

typedef struct device_state {
    fifo queues[QUEUES];
    cores chip;
    uint64_t arrivals; /* of launches at the front of a queue */
} device_state;

struct dispatcher {
    const hd_host *host;
    const hd_device_host *services;
    pthread_mutex_t lock;
    pool threads;
    uint32_t most_running, running; /* parts of blocks; copies have threads on top */
    uint32_t to_ring;               /* a bit for each device */
    uint32_t next_device;
    uint32_t device_count;
    device_state devices[];
};

/* The host is called without the lock, since it may hold one of its own while it calls a slot. */
static void ring_pending(dispatcher *self)
{
    while (self->to_ring) {
        uint32_t device = (uint32_t)__builtin_ctz(self->to_ring);
        self->to_ring &= self->to_ring - 1;
        pthread_mutex_unlock(&self->lock);
        self->services->ring(self->services, device);
        pthread_mutex_lock(&self->lock);
    }
}

static void make_current(device_state *device, fifo *queue, operation *next)
{
    queue->current = next;
    if (next && next->launch) {
        uint64_t rank = next->launch->together ? 0 : next->needs.parts > 1 ? 1 : 2;
        next->turn = device->arrivals++ + rank * PATIENCE;
    }
}

/* After a failure, the blocks that have not started never do. */
static bool is_waiting(const operation *self)
{
    return self && self->started < self->blocks && self->outcome == HD_OK;
}

static void end_if_over(dispatcher *self, operation *over)
{
    if (is_waiting(over) || over->running)
        return;
    device_state *device = &self->devices[over->device];
    fifo *queue = &device->queues[over->queue];
    if (queue->ended >= queue->watch_begin && queue->ended < queue->watch_end)
        self->to_ring |= 1U << over->device;
    queue->ended++;
    make_current(device, queue, over->next);
}

/* Returns whether the operation started or failed. Short of threads it waits for those that are
 * busy, and fails once there are none. */
static bool start_jobs(dispatcher *self, operation *due, const uint32_t *taken)
{
    uint32_t parts = due->needs.parts;
    uint32_t jobs = due->needs.gang_blocks * parts;
    int error = pool_reserve(&self->threads, jobs);
    if (!error) {
        for (uint32_t i = 0; i < jobs; i++)
            pool_start(&self->threads,
                       (job){due, taken ? taken[i] : 0, due->started + i / parts, i % parts});
        due->started += due->needs.gang_blocks;
        due->running += jobs;
        self->running += taken ? jobs : 0;
        return true;
    }
    for (uint32_t i = 0; taken && i < jobs; i++)
        cores_give_back(&self->devices[due->device].chip, taken[i]);
    if (self->threads.idle_count < self->threads.count)
        return false;
    due->outcome = HD_UNAVAILABLE;
    due->thread_error = error;
    end_if_over(self, due);
    return true;
}

static size_t list_by_turn(const device_state *device, operation *waiting[LAUNCH_QUEUES])
{
    size_t count = 0;
    for (uint32_t queue = HD_QUEUE_LAUNCH; queue < QUEUES; queue++) {
        operation *front = device->queues[queue].current;
        if (!is_waiting(front))
            continue;
        size_t at = count++;
        for (; at > 0 && waiting[at - 1]->turn > front->turn; at--)
            waiting[at] = waiting[at - 1];
        waiting[at] = front;
    }
    return count;
}

/* A launch that does not fit yet keeps later ones off its kinds of core, so that those drain. */
static bool start_gang(dispatcher *self, device_state *device)
{
    operation *waiting[LAUNCH_QUEUES];
    uint32_t taken[MOST_CORES];
    size_t count = list_by_turn(device, waiting);
    unsigned claimed = 0;
    for (size_t i = 0; i < count; i++) {
        const shape *needs = &waiting[i]->needs;
        if (!(needs->any_part & claimed) && cores_take(&device->chip, needs, taken))
            return start_jobs(self, waiting[i], taken);
        claimed |= needs->any_part;
    }
    return false;
}

static void start_copies(dispatcher *self, const fifo *queue)
{
    while (is_waiting(queue->current) && start_jobs(self, queue->current, NULL))
        continue;
}

/* The devices share the threads, and take turns. */
static void start_what_can(dispatcher *self)
{
    for (uint32_t i = 0; i < self->device_count; i++) {
        start_copies(self, &self->devices[i].queues[HD_QUEUE_IN]);
        start_copies(self, &self->devices[i].queues[HD_QUEUE_OUT]);
    }
    for (uint32_t misses = 0; misses < self->device_count && self->running < self->most_running;) {
        misses = start_gang(self, &self->devices[self->next_device]) ? 0 : misses + 1;
        self->next_device = (self->next_device + 1) % self->device_count;
    }
    ring_pending(self);
}

static void do_job(void *owner, job piece)
{
    dispatcher *self = owner;
    const hd_device_host *services = self->services;
    const hd_launch *launch = piece.operation->launch;
    if (!launch) {
        memory_copy(piece.operation->copy);
        return;
    }
    uint64_t begin = services->timed ? services->now(services) : 0;
    hd_status status = launch->run(launch, piece.block, piece.part);
    uint64_t end = services->timed ? services->now(services) : 0;
    if (status != HD_OK) {
        pthread_mutex_lock(&self->lock);
        if (piece.operation->outcome == HD_OK)
            piece.operation->outcome = status;
        pthread_mutex_unlock(&self->lock);
    }
    /* The core is still held, which keeps its reports in order. */
    if (services->timed)
        services->report(services, launch, piece.core, piece.block, piece.part, begin, end);
}

static void end_job(void *owner, job done)
{
    dispatcher *self = owner;
    operation *of = done.operation;
    if (of->launch) {
        cores_give_back(&self->devices[of->device].chip, done.core);
        self->running--;
    }
    of->running--;
    end_if_over(self, of);
    start_what_can(self);
}

dispatcher *dispatch_create(const hd_host *host, const hd_device_host *services, uint32_t devices,
                            uint32_t clusters, uint32_t threads)
{
    dispatcher *self = calloc(1, sizeof *self + devices * sizeof *self->devices);
    if (!self)
        return NULL;
    self->host = host;
    self->services = services;
    pthread_mutex_init(&self->lock, NULL);
    self->threads = (pool){.lock = &self->lock, .owner = self, .work = do_job, .done = end_job};
    self->most_running = threads;
    self->device_count = devices;
    for (uint32_t i = 0; i < devices; i++)
        self->devices[i].chip.clusters = clusters;
    return self;
}

void dispatch_destroy(dispatcher *self)
{
    pool_stop(&self->threads);
    for (uint32_t device = 0; device < self->device_count; device++)
        for (uint32_t queue = 0; queue < QUEUES; queue++)
            while (dispatch_poll(self, device, queue) != HD_BUSY)
                continue;
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static hd_status add_operation(dispatcher *self, operation wanted)
{
    operation *added = malloc(sizeof *added);
    if (!added)
        return self->host->fail(self->host, HD_NO_MEMORY, "no memory to queue an operation");
    *added = wanted;
    device_state *device = &self->devices[added->device];
    fifo *queue = &device->queues[added->queue];
    pthread_mutex_lock(&self->lock);
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = added;
    queue->newest = added;
    if (!queue->current) {
        make_current(device, queue, added);
        start_what_can(self);
    }
    pthread_mutex_unlock(&self->lock);
    return HD_OK;
}

hd_status dispatch_launch(dispatcher *self, const hd_launch *launch, const shape *needs)
{
    return add_operation(self, (operation){.device = launch->device,
                                           .queue = launch->queue,
                                           .launch = launch,
                                           .needs = *needs,
                                           .blocks = launch->call->block_count});
}

hd_status dispatch_copy(dispatcher *self, const hd_copy *copy)
{
    return add_operation(self, (operation){.device = copy->device,
                                           .queue = copy->queue,
                                           .copy = copy,
                                           .needs = {.gang_blocks = 1, .parts = 1},
                                           .blocks = 1});
}

hd_status dispatch_poll(dispatcher *self, uint32_t device, uint32_t queue)
{
    fifo *polled = &self->devices[device].queues[queue];
    pthread_mutex_lock(&self->lock);
    operation *over = polled->oldest == polled->current ? NULL : polled->oldest;
    if (over)
        polled->oldest = over->next;
    pthread_mutex_unlock(&self->lock);
    if (!over)
        return HD_BUSY;

    hd_status outcome = over->outcome;
    if (over->thread_error)
        self->host->fail(self->host, outcome, "cannot start the %u threads that it needs: %s",
                         over->needs.gang_blocks * over->needs.parts,
                         g_strerror(over->thread_error));
    free(over);
    return outcome;
}

void dispatch_watch(dispatcher *self, uint32_t device, uint32_t queue, uint64_t number)
{
    fifo *watched = &self->devices[device].queues[queue];
    pthread_mutex_lock(&self->lock);
    bool has_ended = number < watched->ended;
    if (!has_ended) {
        bool adds_to_watch = watched->watch_end > watched->ended;
        watched->watch_begin = adds_to_watch ? MIN(watched->watch_begin, number) : number;
        watched->watch_end = MAX(watched->watch_end, number + 1);
    }
    pthread_mutex_unlock(&self->lock);
    if (has_ended)
        self->services->ring(self->services, device);
}
