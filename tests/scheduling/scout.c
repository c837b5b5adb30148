/* A test double: one queue, in front of which it uses everything that the host offers. It asks to
 * have the tasks that it knows prefetched everywhere, as early and as often as it can. It aborts on
 * a breach, and as it hands out a task of priority TOLD it warns of what the host says about it. */
#include "scout.h"

#include <heddle-plugin/scheduler.h>

#include <glib.h>
#include <inttypes.h>
#include <pthread.h>

#define MOST_PREFETCHED 16

typedef struct notes {
    GList unstarted, ready;
    bool is_ready, has_started;
} notes;

typedef struct scout {
    const hd_host *host;
    const hd_sched_host *sched;
    pthread_mutex_t lock;
    GQueue unstarted, ready;
} scout;

static hd_status scout_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    scout *self = *state = g_new0(scout, 1);
    self->host = host;
    self->sched = sched;
    pthread_mutex_init(&self->lock, NULL);
    return HD_OK;
}

static void scout_close(void *state)
{
    scout *self = state;
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static void prefetch_all_and_unlock(scout *self)
{
    const hd_sched_host *sched = self->sched;
    GList *link = self->unstarted.head;
    for (uint64_t place = 0; link && place < MOST_PREFETCHED; link = link->next, place++) {
        for (uint32_t worker = 0; worker < sched->worker_count; worker++)
            sched->prefetch(sched, link->data, sched->memory_of(sched, worker), place);
    }
    pthread_mutex_unlock(&self->lock);
}

static void scout_submitted(void *state, hd_sched_task *task)
{
    scout *self = state;
    notes *own = task->own.pointer;
    pthread_mutex_lock(&self->lock);
    g_assert((uintptr_t)own % 16 == 0 && !own->unstarted.data && !own->has_started);
    own->unstarted.data = own->ready.data = task;
    g_queue_push_tail_link(&self->unstarted, &own->unstarted);
    prefetch_all_and_unlock(self);
}

static uint32_t scout_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    (void)worker;
    scout *self = state;
    notes *own = task->own.pointer;
    pthread_mutex_lock(&self->lock);
    own->is_ready = true;
    g_queue_push_tail_link(&self->ready, &own->ready);
    prefetch_all_and_unlock(self);
    return HD_WAKE_ANY;
}

static void tell(const scout *self, const hd_sched_task *task, uint32_t worker)
{
    const hd_sched_host *sched = self->sched;
    g_autoptr(GString) text = g_string_new("operands");
    hd_sched_operand used, first = {0};
    for (size_t i = 0; sched->operand(sched, task, i, &used); i++) {
        first = i ? first : used;
        g_string_append_printf(text, " [%" PRIu64 " bytes, mode %" PRIu64 ", in %" PRIu64 "%s]",
                               used.bytes, used.mode, sched->holders(sched, task, i),
                               i && used.datum == first.datum ? ", the first again" : "");
    }
    g_string_append(text, "; successors");
    const hd_sched_task *later;
    for (size_t i = 0; (later = sched->successor(sched, task, i)); i++)
        g_string_append_printf(text, " %s", sched->kernel_name(sched, later));
    self->host->warn(self->host, "%s; duration %" PRId64 "; transfer %" PRIu64 ".", text->str,
                     (int64_t)sched->duration(sched, task, worker),
                     sched->transfer(sched, task, 0, 0, 1).occupancy);
}

/* Only a task that has started can let its successors go. */
static void leave_the_unstarted(scout *self, const hd_sched_task *task)
{
    notes *own = task->own.pointer;
    if (own->has_started)
        return;
    own->has_started = true;
    g_queue_unlink(&self->unstarted, &own->unstarted);
    const hd_sched_task *later;
    for (size_t i = 0; (later = self->sched->successor(self->sched, task, i)); i++) {
        const notes *theirs = later->own.pointer;
        g_assert(!theirs->is_ready && !theirs->has_started);
    }
}

static hd_sched_task *scout_next(void *state, uint32_t worker)
{
    scout *self = state;
    pthread_mutex_lock(&self->lock);
    GList *link = self->ready.head;
    while (link && !hd_may_run(self->sched, link->data, worker))
        link = link->next;
    hd_sched_task *task = link ? link->data : NULL;
    if (task) {
        g_queue_unlink(&self->ready, link);
        leave_the_unstarted(self, task);
        if (task->priority == TOLD)
            tell(self, task, worker);
    }
    pthread_mutex_unlock(&self->lock);
    return task;
}

static void scout_finished(void *state, hd_sched_task *task, uint32_t worker)
{
    (void)task;
    (void)worker;
    pthread_mutex_lock(&((scout *)state)->lock);
    prefetch_all_and_unlock(state);
}

static void scout_cancelled(void *state, hd_sched_task *task)
{
    scout *self = state;
    pthread_mutex_lock(&self->lock);
    leave_the_unstarted(self, task);
    pthread_mutex_unlock(&self->lock);
}

static const hd_scheduler_table table = {
    .size = sizeof table,
    .flags = HD_SCHEDULER_ESTIMATES | HD_SCHEDULER_LOOKS_AHEAD,
    .open = scout_open,
    .close = scout_close,
    .ready = scout_ready,
    .next = scout_next,
    .submitted = scout_submitted,
    .finished = scout_finished,
    .cancelled = scout_cancelled,
    .task_storage = sizeof(notes),
};

HD_PLUGIN(.kind = "scheduler", .name = "scout", .version = "1", .summary = "a test double",
          .table = &table);
