#include "profile.h"

#include "device/queued.h"
#include "error.h"
#include "runtime.h"

#include <heddle/ranks.h>

#define BATCH_EVENTS 4096
#define SPARE_BATCHES 8
#define SAMPLE_EVERY_NS 20000
/* What a crash can lose. */
#define CATCH_UP_EVERY_NS 100000000

typedef struct event_batch {
    struct event_batch *next;
    size_t count;     /* once it is full */
    size_t delivered; /* before that */
    hd_profile_event events[BATCH_EVENTS];
} event_batch;

typedef struct listener {
    plugin *plugin;
    bool failed;
} listener;

typedef struct kept_name {
    hash_link by_number;
    char text[];
} kept_name;

struct profile {
    hd_profile_host host;
    hd_runtime *runtime;

    ARRAY(listener) listeners;
    hashtable buffer_names; /* by number, under the lock */
    event_batch *batches;
    pthread_mutex_t lock;
    pthread_cond_t filled, emptied;
    event_batch *first_full, *last_full, *empty;
    pthread_t thread;
    bool delivering, closing;
    uint64_t finished_at_last_wait;
    hd_status status; /* of the first profiler to fail */
    char *message;
};

static void note_failure(profile *self, listener *one, hd_status status, unsigned errors_before)
{
    one->failed = true;
    if (self->status)
        return;
    self->status = status;
    self->message =
        words_format("profiler \"%s\": %s", one->plugin->name, error_since(errors_before, status));
}

static void deliver_lane(profile *self, const hd_profile_event *events, size_t count)
{
    for (uint32_t i = 0; i < self->listeners.count; i++) {
        listener *one = &self->listeners.items[i];
        if (one->failed)
            continue;
        unsigned errors = *error_counter();
        hd_status status = one->plugin->table.profiler.consume(one->plugin->state, events, count);
        if (status)
            note_failure(self, one, status, errors);
    }
}

static size_t source_count(const hd_runtime *runtime)
{
    return runtime->worker_count + 1 + runtime->queued_count;
}

static agent *source_at(hd_runtime *runtime, size_t index)
{
    return index <= runtime->worker_count
               ? runtime_agent(runtime, index)
               : &runtime->queued[index - runtime->worker_count - 1]->reporter;
}

/* Lets the lock go meanwhile. A queued device's lanes share a batch. */
static void deliver(profile *self, event_batch *batch, size_t count)
{
    const hd_profile_event *events = batch->events;
    pthread_mutex_unlock(&self->lock);
    for (size_t first = batch->delivered, end; first < count; first = end) {
        size_t lane = events[first].lane;
        bool is_mixed = lane >= self->host.worker_count && lane < self->host.lane_count;
        end = is_mixed ? first + 1 : count;
        while (end < count && events[end].lane == lane)
            end++;
        deliver_lane(self, events + first, end - first);
    }
    batch->delivered = count;
    pthread_mutex_lock(&self->lock);
}

static void deliver_full_batches(profile *self)
{
    while (self->first_full) {
        event_batch *batch = self->first_full;
        self->first_full = batch->next;
        deliver(self, batch, batch->count);
        batch->delivered = 0;
        batch->next = self->empty;
        self->empty = batch;
        pthread_cond_signal(&self->emptied);
    }
}

static void catch_up(profile *self)
{
    for (size_t i = 0; i < source_count(self->runtime); i++) {
        deliver_full_batches(self); /* a source's earlier events may be among them */
        agent *source = source_at(self->runtime, i);
        if (source->batch)
            deliver(self, source->batch,
                    (size_t)(load_acquire(&source->next_event) - source->batch->events));
    }
}

static void *deliver_batches(void *argument)
{
    profile *self = argument;
    pthread_mutex_lock(&self->lock);
    for (uint64_t due = clock_ns() + CATCH_UP_EVERY_NS; self->first_full || !self->closing;) {
        if (!self->first_full)
            condition_wait_until(&self->filled, &self->lock, due);
        deliver_full_batches(self);
        if (clock_ns() >= due) {
            catch_up(self);
            due = clock_ns() + CATCH_UP_EVERY_NS;
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void hand_in(profile *self, agent *source)
{
    event_batch *batch = source->batch;
    if (!batch)
        return;
    batch->count = (size_t)(load_relaxed(&source->next_event) - batch->events);
    batch->next = NULL;
    *(self->first_full ? &self->last_full->next : &self->first_full) = batch;
    self->last_full = batch;
    source->batch = NULL;
}

void profile_next_batch(agent *source)
{
    profile *self = source->runtime->profile;
    pthread_mutex_lock(&self->lock);
    hand_in(self, source);
    while (!self->empty) {
        pthread_cond_signal(&self->filled);
        pthread_cond_wait(&self->emptied, &self->lock);
    }
    source->batch = self->empty;
    self->empty = source->batch->next;
    store_relaxed(&source->next_event, source->batch->events);
    source->events_end = source->batch->events + BATCH_EVENTS;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->filled);
}

void profile_wait_is_over(hd_runtime *runtime, uint64_t begin)
{
    agent *outside = &runtime->outside;
    if (!begin && !profiling(outside, HD_PROFILE_TASK))
        return;
    uint64_t finished = runtime_finished_count(runtime);
    if (begin || finished != runtime->profile->finished_at_last_wait)
        profile_phase(outside, HD_PHASE_WAIT, begin ? begin : profile_now(outside, 1), 0);
    runtime->profile->finished_at_last_wait = finished;
}

void profile_sample_queue(agent *self, uint64_t now)
{
    self->next_sample = now + SAMPLE_EVERY_NS;
    profile_emit(self, HD_PROFILE_QUEUE, 0, now, runtime_ready_count(self->runtime),
                 runtime_in_flight(self->runtime));
}

static const char *kernel_name(const hd_profile_host *host, uint32_t kernel)
{
    return runtime_kernel_name(((const profile *)host)->runtime, kernel);
}

static const char *phase_name(const hd_profile_host *host, uint32_t phase)
{
    static const char *const names[] = {
        [HD_PHASE_IDLE] = "idle",       [HD_PHASE_INTAKE] = "intake",
        [HD_PHASE_WAIT] = "wait",       [HD_PHASE_WINDOW] = "window full",
        [HD_PHASE_RECLAIM] = "reclaim", [HD_PHASE_BULK_RELEASE] = "bulk release",
        [HD_PHASE_FETCH] = "fetch",
    };
    (void)host;
    return phase < G_N_ELEMENTS(names) ? names[phase] : NULL;
}

void profile_task(agent *self, const task *added)
{
    profile_emit(self, HD_PROFILE_TASK, added->kernel->index, added->sched.id,
                 added->ledger.domain->parent_id, (uint64_t)(int64_t)added->sched.priority);
    for (uint32_t i = 0; i < added->use_count; i++) {
        const use *one = &task_uses(added)[i];
        box shape = use_box(added, one);
        profile_emit(self, HD_PROFILE_USE, one->mode, one->buffer->real->number, shape.offset,
                     box_is_empty(&shape) ? 0 : shape.width);
        if (shape.rows > 1)
            profile_emit(self, HD_PROFILE_ROWS, 0, shape.rows, shape.pitch, 0);
        if (shape.planes > 1)
            profile_emit(self, HD_PROFILE_PLANES, 0, shape.planes, shape.plane_pitch, 0);
    }
    uint32_t blocks = added->traits & TRAIT_BLOCKS ? added->blocks : !(added->traits & TRAIT_BARE);
    profile_emit(self, HD_PROFILE_TERMS, blocks, profile_now(self, 0), added->sched.devices,
                 added->sched.worker);
}

bool profile_name_buffer(hd_runtime *runtime, uint64_t number, const char *name)
{
    if (!profiling(&runtime->outside, HD_PROFILE_TASK))
        return true;
    size_t size = strlen(name) + 1;
    kept_name *kept = malloc(sizeof *kept + size);
    if (!kept)
        return false;
    memcpy(kept->text, name, size);
    profile *self = runtime->profile;
    pthread_mutex_lock(&self->lock);
    hashtable_add(&self->buffer_names, &kept->by_number, number);
    pthread_mutex_unlock(&self->lock);
    return true;
}

static const char *buffer_name(const hd_profile_host *host, uint64_t number)
{
    profile *self = (profile *)host;
    pthread_mutex_lock(&self->lock);
    const kept_name *kept = hashtable_find(&self->buffer_names, number);
    pthread_mutex_unlock(&self->lock);
    return kept ? kept->text : NULL;
}

static const char *task_name(const hd_profile_host *host, uint64_t id)
{
    (void)host;
    (void)id;
    return NULL;
}

static uint64_t now(const hd_profile_host *host)
{
    return stopwatch_read(&((const profile *)host)->runtime->clock);
}

static hd_status open_listeners(profile *self, uint64_t *kinds)
{
    setup *plugins = self->runtime->setup;
    for (size_t i = 0; i < plugins->profiler_count; i++) {
        listener one = {plugins->profilers[i], false};
        const hd_profiler_table *table = &one.plugin->table.profiler;
        if (headroom_check(0))
            return HD_NO_MEMORY;
        unsigned errors = *error_counter();
        hd_status status = table->open(&one.plugin->host, &self->host, &one.plugin->state);
        if (status == HD_OK) {
            self->listeners.items[self->listeners.count++] = one;
            *kinds |= table->kinds;
        } else if ((status = runtime_plugin_failed(self->runtime, one.plugin, status, errors))) {
            return status;
        }
    }
    return HD_OK;
}

hd_status profile_open(hd_runtime *runtime)
{
    if (!runtime->setup->profiler_count)
        return HD_OK;
    profile *self = runtime->profile = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory("profile events");
    self->host = (hd_profile_host){sizeof self->host,
                                   runtime->lane_count,
                                   runtime->worker_infos,
                                   runtime->worker_count,
                                   runtime->setup->scheduler->name,
                                   kernel_name,
                                   phase_name,
                                   now,
                                   buffer_name,
                                   task_name,
                                   NULL,
                                   hd_rank(runtime),
                                   hd_rank_count(runtime)};
    self->runtime = runtime;
    pthread_mutex_init(&self->lock, NULL);
    condition_init(&self->filled);
    pthread_cond_init(&self->emptied, NULL);

    size_t batch_count = source_count(runtime) + SPARE_BATCHES;
    self->batches = malloc(batch_count * sizeof(event_batch));
    if (!self->batches || !array_reserve(&self->listeners, runtime->setup->profiler_count))
        return error_no_memory("profile events");
    for (size_t i = 0; i < batch_count; i++) {
        self->batches[i].delivered = 0;
        self->batches[i].next = self->empty;
        self->empty = &self->batches[i];
    }

    uint64_t kinds = 0;
    hd_status status = open_listeners(self, &kinds);
    if (status || (status = thread_start(&self->thread, deliver_batches, self)))
        return status;
    self->delivering = true;
    /* One test then covers everything that is recorded around a run. */
    if (kinds & (HD_PROFILE_BIT(HD_PROFILE_BLOCK) | HD_PROFILE_BIT(HD_PROFILE_QUEUE)))
        kinds |= HD_PROFILE_BIT(HD_PROFILE_RUN);
    for (size_t i = 0; i < source_count(runtime); i++) {
        source_at(runtime, i)->profile_kinds |= kinds;
        source_at(runtime, i)->clock = runtime->clock;
    }
    for (size_t i = 0; i < runtime->worker_count; i++)
        runtime->workers[i].idle_since = 1;
    return HD_OK;
}

static void deliver_the_rest(profile *self)
{
    hd_runtime *runtime = self->runtime;
    for (size_t i = 0; i < runtime->worker_count; i++)
        worker_end_idle(&runtime->workers[i]);
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < source_count(runtime); i++)
        hand_in(self, source_at(runtime, i));
    self->closing = true;
    pthread_cond_signal(&self->filled);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
}

hd_status profile_close(hd_runtime *runtime)
{
    profile *self = runtime->profile;
    if (!self)
        return HD_OK;
    if (self->delivering)
        deliver_the_rest(self);
    for (uint32_t i = 0; i < self->listeners.count; i++) {
        listener *one = &self->listeners.items[i];
        unsigned errors = *error_counter();
        hd_status status = one->plugin->table.profiler.close(one->plugin->state);
        if (status)
            note_failure(self, one, status, errors);
    }
    hd_status status = self->status ? error_set(self->status, "%s", self->message) : HD_OK;
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->filled);
    pthread_cond_destroy(&self->emptied);
    free(self->listeners.items);
    hashtable_free_all(&self->buffer_names, free);
    free(self->batches);
    words_free(self->message);
    free(self);
    runtime->profile = NULL;
    return status;
}
