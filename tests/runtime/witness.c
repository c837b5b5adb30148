/* "witness", a double of a scheduler, of a queued device or of a profiler, as WITNESS_KIND says.
 * Its state outlasts its `close`, and it aborts if it is called after that. */
#include <heddle-plugin/device.h>
#include <heddle-plugin/profiler.h>
#include <heddle-plugin/scheduler.h>

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#ifndef WITNESS_KIND
#define WITNESS_KIND device
#endif
#define MOST_OPENINGS 1024

typedef struct witness {
    atomic_bool is_closed;
    hd_sched_task *first; /* under the lock */
} witness;

static witness witnesses[MOST_OPENINGS];
static atomic_uint openings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static hd_status summon(void **state)
{
    unsigned index = openings++;
    g_assert(index < MOST_OPENINGS);
    *state = &witnesses[index];
    return HD_OK;
}

static hd_status attest(void *state)
{
    if (((witness *)state)->is_closed)
        g_error("the " G_STRINGIFY(WITNESS_KIND) " was called after its close");
    return HD_OK;
}

static void dismiss(void *state)
{
    attest(state);
    ((witness *)state)->is_closed = true;
}

#define IGNORED G_GNUC_UNUSED

static hd_status open_scheduler(IGNORED const hd_host *host, IGNORED const hd_sched_host *sched,
                                void **state)
{
    return summon(state);
}

static uint32_t ready(void *state, hd_sched_task *task, IGNORED uint32_t worker)
{
    witness *self = state;
    attest(self);
    pthread_mutex_lock(&lock);
    task->own.pointer = self->first;
    self->first = task;
    pthread_mutex_unlock(&lock);
    return HD_WAKE_ANY;
}

/* For runtimes of one device, whose workers can all run any task. */
static hd_sched_task *next(void *state, IGNORED uint32_t worker)
{
    witness *self = state;
    attest(self);
    pthread_mutex_lock(&lock);
    hd_sched_task *task = self->first;
    if (task)
        self->first = task->own.pointer;
    pthread_mutex_unlock(&lock);
    return task;
}

static void finished(void *state, IGNORED hd_sched_task *task, IGNORED uint32_t worker)
{
    attest(state);
}

static void flush(void *state)
{
    attest(state);
}

IGNORED static const hd_scheduler_table scheduler = {
    sizeof scheduler, .open = open_scheduler, .close = dismiss, .ready = ready,
    .next = next,     .finished = finished,   .flush = flush};

static hd_status open_device(IGNORED const hd_host *host, IGNORED const hd_device_host *services,
                             void **state)
{
    return summon(state);
}

static const hd_device_desc *describe(void *state, uint32_t index)
{
    static const hd_engine_desc engine = {sizeof engine, "unit", -1, -1, -1, -1, 0};
    static const hd_device_desc desc = {sizeof desc,
                                        .family = "witness",
                                        .flags = HD_DEVICE_RUNS_CPU_FUNCTIONS | HD_DEVICE_ADDRESSES,
                                        .engines = &engine,
                                        .engine_count = 1,
                                        .queue_count = 1,
                                        .memory_size = 1 << 20};
    attest(state);
    return index ? NULL : &desc;
}

static hd_status launch(void *state, const hd_launch *launched)
{
    attest(state);
    return launched->run(launched, 0, 0);
}

static hd_status allocate(void *state, IGNORED uint32_t index, size_t size, void **handle)
{
    *handle = g_malloc(size);
    return attest(state);
}

static void release(void *state, IGNORED uint32_t index, void *handle)
{
    attest(state);
    g_free(handle);
}

/* Of ranges only. */
static hd_status copy(void *state, const hd_copy *order)
{
    char *here = (char *)order->place.handle + order->place.offset;
    bool inwards = order->queue == HD_QUEUE_IN;
    memcpy(inwards ? here : order->host, inwards ? order->host : here, order->width);
    return attest(state);
}

static hd_status poll_queue(void *state, IGNORED uint32_t index, IGNORED uint32_t queue)
{
    return attest(state);
}

static void enter(void *state, IGNORED uint32_t index, IGNORED uint32_t engine)
{
    attest(state);
}

IGNORED static const hd_device_table device = {
    sizeof device,      .open = open_device,  .close = dismiss,   .describe = describe,
    .launch = launch,   .allocate = allocate, .release = release, .copy = copy,
    .poll = poll_queue, .enter = enter};

static hd_status open_profiler(IGNORED const hd_host *host, IGNORED const hd_profile_host *profile,
                               void **state)
{
    return summon(state);
}

static hd_status close_profiler(void *state)
{
    dismiss(state);
    return HD_OK;
}

static hd_status consume(void *state, IGNORED const hd_profile_event *events, IGNORED size_t count)
{
    return attest(state);
}

IGNORED static const hd_profiler_table profiler = {
    sizeof profiler, HD_PROFILE_BIT(HD_PROFILE_RUN) | HD_PROFILE_BIT(HD_PROFILE_COPY),
    open_profiler, close_profiler, consume};

HD_PLUGIN(.kind = G_STRINGIFY(WITNESS_KIND), .name = "witness", .version = "1",
          .summary = "a test double", .table = &WITNESS_KIND);
