/* The Heddle device "frozen-device": a queued device with its own memory, which runs `cpu` functions.
 * A thread stands in for the hardware, and malloc for its memory. Replace what is marked VENDOR.
 * <heddle-plugin/device.h> has the rules. */
#include <heddle-plugin/device.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define QUEUES (HD_QUEUE_LAUNCH + 1) /* copies in, copies out, and one for launches */

/* VENDOR: an event that is recorded on a stream, behind the work. */
typedef struct operation {
    struct operation *next;
    const hd_launch *launch; /* this or the next; each lasts until `poll` gives the outcome */
    const hd_copy *copy;
    hd_status outcome;
} operation;

typedef struct queue {
    operation *oldest, *newest; /* whose outcomes the host has yet to take */
    operation *due;             /* the first of them that has not ended */
} queue;

typedef struct device {
    const hd_host *host;
    const hd_device_host *services;
    pthread_t hardware;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t news;
    queue queues[QUEUES];
    bool closing;
} device;

/* VENDOR: an asynchronous two-dimensional copy. */
static hd_status run_copy(const hd_copy *copy)
{
    bool in = copy->queue == HD_QUEUE_IN;
    for (size_t row = 0; row < copy->rows; row++) {
        char *ours = (char *)copy->place.handle + copy->place.offset + row * copy->pitch;
        char *theirs = (char *)copy->host + row * copy->host_pitch;
        memcpy(in ? ours : theirs, in ? theirs : ours, copy->width);
    }
    return HD_OK;
}

/* VENDOR: an asynchronous launch of launch->built, or of your operator called launch->kernel. */
static hd_status run_launch(const hd_launch *launch)
{
    hd_status status = HD_OK;
    for (uint32_t block = 0; block < launch->call->block_count && status == HD_OK; block++)
        status = launch->run(launch, block, 0);
    return status;
}

/* VENDOR: the driver does all this, except to ring, which is for a completion callback. */
static void *be_hardware(void *state)
{
    device *self = state;
    pthread_mutex_lock(&self->lock);
    for (unsigned turn = 0, idle = 0; !self->closing; turn = (turn + 1) % QUEUES) {
        operation *due = self->queues[turn].due;
        idle = due ? 0 : idle + 1;
        if (due) {
            pthread_mutex_unlock(&self->lock);
            hd_status outcome = due->copy ? run_copy(due->copy) : run_launch(due->launch);
            pthread_mutex_lock(&self->lock);
            due->outcome = outcome;
            self->queues[turn].due = due->next;
            self->services->ring(self->services, 0);
        } else if (idle % QUEUES == 0) {
            pthread_cond_wait(&self->news, &self->lock);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static hd_status add_operation(device *self, uint32_t index, operation contents)
{
    operation *added = malloc(sizeof *added);
    if (!added)
        return self->host->fail(self->host, HD_NO_MEMORY, "no memory for an operation");
    *added = contents;
    pthread_mutex_lock(&self->lock);
    queue *line = &self->queues[index];
    *(line->oldest ? &line->newest->next : &line->oldest) = added;
    line->newest = added;
    line->due = line->due ? line->due : added;
    pthread_cond_signal(&self->news);
    pthread_mutex_unlock(&self->lock);
    return HD_OK;
}

static hd_status device_launch(void *state, const hd_launch *launch)
{
    return add_operation(state, launch->queue, (operation){.launch = launch});
}

static hd_status device_copy(void *state, const hd_copy *copy)
{
    return add_operation(state, copy->queue, (operation){.copy = copy});
}

/* VENDOR: query the oldest event. Give an error's text to host->fail. */
static hd_status device_poll(void *state, uint32_t index, uint32_t queue_index)
{
    device *self = state;
    queue *line = &self->queues[queue_index];
    (void)index;
    pthread_mutex_lock(&self->lock);
    operation *ended = line->oldest == line->due ? NULL : line->oldest;
    hd_status outcome = ended ? ended->outcome : HD_BUSY;
    line->oldest = ended ? ended->next : line->oldest;
    pthread_mutex_unlock(&self->lock);
    free(ended);
    return outcome;
}

/* VENDOR: ask for a callback when operation `number` ends. This device rings after every one. */
static void device_watch(void *state, uint32_t index, uint32_t queue_index, uint64_t number)
{
    (void)state, (void)index, (void)queue_index, (void)number;
}

static hd_status device_allocate(void *state, uint32_t index, size_t size, void **handle)
{
    const hd_host *host = ((device *)state)->host;
    (void)index;
    *handle = aligned_alloc(64, size); /* VENDOR */
    return *handle ? HD_OK : host->fail(host, HD_NO_MEMORY, "cannot allocate %zu bytes", size);
}

static void device_release(void *state, uint32_t index, void *handle)
{
    (void)state, (void)index;
    free(handle); /* VENDOR */
}

/* VENDOR: what the driver says of each device. List the `formats` and `operators` that you run. */
static const hd_device_desc *device_describe(void *state, uint32_t index)
{
    static const hd_engine_desc engine = HD_ENGINE("stream");
    static const hd_device_desc desc = {.size = sizeof desc,
                                        .family = "frozen-device",
                                        .description = "a thread that stands in for hardware",
                                        .flags = HD_DEVICE_RUNS_CPU_FUNCTIONS | HD_DEVICE_ADDRESSES,
                                        .engines = &engine,
                                        .engine_count = 1,
                                        .capabilities = HD_CAN_F64,
                                        .queue_count = QUEUES - HD_QUEUE_LAUNCH,
                                        .memory_size = UINT64_C(1) << 30,
                                        .alignment = 64};
    (void)state;
    return index == 0 ? &desc : NULL;
}

/* VENDOR: dlopen the driver, or fail with HD_UNAVAILABLE; make a stream for each queue. */
static hd_status device_open(const hd_host *host, const hd_device_host *services, void **state)
{
    device *self = *state = malloc(sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    *self = (device){host, services, .lock = PTHREAD_MUTEX_INITIALIZER,
                     .news = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&self->hardware, NULL, be_hardware, self) == 0)
        return HD_OK;
    free(self);
    return host->fail(host, HD_UNAVAILABLE, "cannot start a thread");
}

static void device_close(void *state)
{
    device *self = state;
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_signal(&self->news);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->hardware, NULL);
    free(self);
}

static const hd_option options[] = {HD_OPTION_MEMORY_LIMIT};

static const hd_device_table table = {.size = sizeof table,
                                      .open = device_open,
                                      .close = device_close,
                                      .describe = device_describe,
                                      .launch = device_launch,
                                      .allocate = device_allocate,
                                      .release = device_release,
                                      .copy = device_copy,
                                      .poll = device_poll,
                                      .watch = device_watch};

HD_PLUGIN(.kind = "device", .name = "frozen-device", .version = "0.1",
          .summary = "a queued device with its own memory", HD_OPTIONS(options), .table = &table);
