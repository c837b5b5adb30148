#include "queued.h"

#include "error.h"
#include "replica.h"
#include "runtime.h"
#include "scheduling/estimates.h"

/* A device that rings is still polled, since a vendor's callbacks may stop after a fault. */
#define SOONEST_POLL_NS 20000
#define SOONEST_POLL_IF_RINGING_NS 1000000
#define LATEST_POLL_NS 16000000
/* Beside a busy thread, one that yields loses a whole time slice, where one that sleeps would be
 * woken at once. So after a slow yield there is no spinning for many times as long. */
#define CROWDED_YIELD_NS 250000
#define CROWDED_FACTOR 50
#define LONGEST_CROWDED_NS 250000000

queued *queued_create(hd_runtime *runtime, const device *owner)
{
    size_t lanes = owner->desc->engine_count + HD_QUEUE_LAUNCH;
    queued *self = allocate_apart(sizeof *self + lanes * sizeof *self->lane_ends);
    if (!self)
        return NULL;
    self->runtime = runtime;
    self->device = owner;
    self->table = &owner->plugin->table.device;
    self->state = owner->plugin->state;
    self->worker = &runtime->workers[owner->first_worker];
    self->index = (uint32_t)(owner - runtime->devices);
    self->number = runtime->queued_count;
    self->space = queued_is_unified(self) ? HOST_SPACE : HOST_SPACE << (self->number + 1);
    self->reporter.runtime = runtime;
    self->lane_ends = (uint64_t *)(self + 1);
    pthread_mutex_init(&self->report_lock, NULL);
    pthread_mutex_init(&self->copies[HD_QUEUE_IN].lock, NULL);
    pthread_mutex_init(&self->copies[HD_QUEUE_OUT].lock, NULL);
    pthread_mutex_init(&self->ring_lock, NULL);
    condition_init(&self->rung);
    pool_init(self);
    return self;
}

void queued_free(queued *self)
{
    pthread_mutex_destroy(&self->report_lock);
    pthread_mutex_destroy(&self->copies[HD_QUEUE_IN].lock);
    pthread_mutex_destroy(&self->copies[HD_QUEUE_OUT].lock);
    pthread_mutex_destroy(&self->ring_lock);
    pthread_cond_destroy(&self->rung);
    words_free(load_relaxed(&self->loss));
    free(self);
}

queued *queued_with_memory(const hd_runtime *runtime, uint32_t memory)
{
    queued *found = memory && memory <= runtime->queued_count ? runtime->queued[memory - 1] : NULL;
    return found && !queued_is_unified(found) ? found : NULL;
}

hd_status queued_report_loss(const queued *self)
{
    return error_set(HD_DEVICE_LOST, "device %s was lost: %s", self->device->name,
                     load_acquire(&self->loss));
}

hd_status queued_failed(queued *self, hd_status status, unsigned errors_before)
{
    const char *words = error_since(errors_before, status);
    if (status != HD_DEVICE_LOST)
        return error_set(failure_code_for_task(status), "%s", words);
    char *earlier = NULL;
    char *cause = words_copy(words);
    if (atomic_compare_exchange_strong(&self->loss, &earlier, cause)) {
        warning("device %s was lost: %s", self->device->name, cause);
        queued_note_release(self);
    } else {
        words_free(cause);
    }
    return queued_report_loss(self);
}

void queued_ring(queued *self)
{
    pthread_mutex_lock(&self->ring_lock);
    atomic_fetch_add(&self->rings, 1);
    pthread_mutex_unlock(&self->ring_lock);
    pthread_cond_broadcast(&self->rung);
    park_wake(self->worker);
}

void queued_note_release(queued *self)
{
    atomic_fetch_add(&self->releases, 1);
    queued_ring(self);
}

void queued_watch(queued *self, uint32_t queue, uint64_t operation)
{
    if (self->table->watch)
        self->table->watch(self->state, self->device->index_in_plugin, queue, operation);
}

/* A scheduler that holds tasks back, or takes turns, acts only when workers go to sleep. */
static uint64_t spin_ns(const queued *self)
{
    const hd_runtime *runtime = self->runtime;
    bool may = runtime->options.spin_ns && !runtime->reproducible && !runtime->scheduler.flush;
    return may ? self->device->desc->spin_ns : 0;
}

bool queued_spin(queued *self, uint64_t since)
{
    uint64_t longest = spin_ns(self);
    uint64_t now = longest ? clock_ns() : since;
    if (now - since >= longest || now < load_relaxed(&self->crowded_until))
        return false;
    sched_yield();
    uint64_t away = clock_ns() - now;
    if (away > CROWDED_YIELD_NS)
        store_relaxed(&self->crowded_until, now + MIN(away * CROWDED_FACTOR, LONGEST_CROWDED_NS));
    return true;
}

uint64_t queued_next_poll(const queued *self, uint64_t since)
{
    uint64_t now = clock_ns();
    uint64_t soonest = self->table->watch ? SOONEST_POLL_IF_RINGING_NS : SOONEST_POLL_NS;
    return now + CLAMP((now - since) / 4, soonest, LATEST_POLL_NS);
}

void queued_sleep(queued *self, uint64_t seen, uint64_t since)
{
    pthread_mutex_lock(&self->ring_lock);
    if (load_relaxed(&self->rings) == seen)
        condition_wait_until(&self->rung, &self->ring_lock, queued_next_poll(self, since));
    pthread_mutex_unlock(&self->ring_lock);
}

void queued_profile(queued *self, uint32_t lane, hd_profile_kind kind, uint32_t detail,
                    uint64_t first, uint64_t begin, uint64_t end)
{
    pthread_mutex_lock(&self->report_lock);
    /* Profilers count on a lane's events not overlapping, whatever a device's clock says. */
    begin = MAX(begin, self->lane_ends[lane]);
    end = self->lane_ends[lane] = MAX(begin, end);
    self->reporter.lane = (uint16_t)(self->first_lane + lane);
    profile_emit(&self->reporter, kind, detail, first, begin, end);
    pthread_mutex_unlock(&self->report_lock);
}

static hd_status start_copy(queued *self, uint32_t queue, hd_copy *copy)
{
    if (queued_is_lost(self))
        return queued_report_loss(self);
    copy->size = sizeof *copy;
    copy->device = self->device->index_in_plugin;
    copy->queue = queue;
    unsigned errors = *error_counter();
    hd_status status =
        (copy->host ? self->table->copy : self->table->copy_from_peer)(self->state, copy);
    if (status)
        return queued_failed(self, status, errors);
    self->copies[queue].operations++;
    return HD_OK;
}

/* For the oldest copy. One ring, after the last, serves them all. */
static hd_status await_copy(queued *self, uint32_t queue, bool *watched)
{
    for (uint64_t since = clock_ns(); !queued_is_lost(self);) {
        uint64_t rings = atomic_load(&self->rings);
        unsigned errors = *error_counter();
        hd_status status = self->table->poll(self->state, self->device->index_in_plugin, queue);
        if (status != HD_BUSY)
            return status ? queued_failed(self, status, errors) : HD_OK;
        if (queued_spin(self, since))
            continue;
        if (!*watched)
            queued_watch(self, queue, self->copies[queue].operations - 1);
        *watched = true;
        queued_sleep(self, rings, since);
    }
    return queued_report_loss(self);
}

static void learn_from_copies(const queued *self, uint32_t queue, const move *moves, size_t count,
                              uint64_t began)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += moves[i].copy.width * moves[i].copy.rows;
    if (count && moves->copy.host) /* not from a peer, which is another link */
        estimate_learn_copy(self, queue, bytes, clock_ns() - began);
}

hd_status queued_copy(queued *self, uint32_t queue, move *moves, size_t count)
{
    pthread_mutex_lock(&self->copies[queue].lock);
    uint64_t begin = profile_begin(&self->reporter, HD_PROFILE_COPY);
    uint64_t timed_from = self->runtime->estimates ? clock_ns() : 0;
    hd_status status = HD_OK;
    size_t started = 0;
    while (started < count && (status = start_copy(self, queue, &moves[started].copy)) == HD_OK)
        started++;
    held_error first_error = status ? error_take() : (held_error){0};
    bool watched = false;
    for (size_t i = 0; i < started; i++) {
        hd_status result = await_copy(self, queue, &watched);
        if (result && !status) {
            status = result;
            first_error = error_take();
        }
        if (begin && !result)
            queued_profile(self, (uint32_t)self->device->desc->engine_count + queue,
                           HD_PROFILE_COPY, queue, moves[i].copy.width * moves[i].copy.rows, begin,
                           profile_now(&self->reporter, begin));
    }
    if (timed_from && !status)
        learn_from_copies(self, queue, moves, count, timed_from);
    pthread_mutex_unlock(&self->copies[queue].lock);
    if (!status)
        return HD_OK;
    error_restore(first_error);
    if (queued_is_lost(self))
        return queued_report_loss(self);
    /* Other codes would pass for a refusal, or for a device that is merely full. */
    return error_set(HD_FAILED, "a copy %s %s failed: %s", queue == HD_QUEUE_IN ? "to" : "from",
                     self->device->name, hd_last_error()->message);
}
