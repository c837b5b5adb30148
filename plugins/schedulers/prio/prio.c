/* The highest priority first, and among equals the task with the longest path ahead of it. */
#include "common/lookahead/crews.h"
#include "common/lookahead/heap.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define RANKINGS_PER_TASK 4
#define MOST_SHELVES 16
#define MOST_DEVICES 64

/* Ready tasks that the same devices may run. */
typedef struct shelf {
    uint64_t devices;
    entry *heap;
} shelf;

typedef struct prio {
    crews crews;
    atomic_size_t ready_count;
    pthread_mutex_t lock; /* over the rest */
    agenda agenda;        /* the tasks that have not started */
    shelf shelves[MOST_SHELVES];
    uint32_t shelf_count;
    /* For each device, the tasks that found no shelf; then for each worker, those pinned to it. */
    entry *heaps[];
} prio;

static void prio_close(void *state)
{
    prio *self = state;
    pthread_mutex_destroy(&self->lock);
    crews_free(&self->crews);
    free(self);
}

static hd_status prio_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    prio *self = calloc(1, sizeof *self + (MOST_DEVICES + sched->worker_count) * sizeof(entry *));
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    pthread_mutex_init(&self->lock, NULL);
    if (!crews_find(&self->crews, sched)) {
        prio_close(self);
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    }
    *state = self;
    return HD_OK;
}

static void prio_submitted(void *state, hd_sched_task *task)
{
    prio *self = state;
    pthread_mutex_lock(&self->lock);
    agenda_add(&self->agenda, task);
    entry_of(task)->priority = task->priority;
    pthread_mutex_unlock(&self->lock);
}

static void prio_cancelled(void *state, hd_sched_task *task)
{
    prio *self = state;
    pthread_mutex_lock(&self->lock);
    agenda_remove(&self->agenda, entry_of(task));
    pthread_mutex_unlock(&self->lock);
}

/* NULL if they are all taken. */
static shelf *shelf_for(prio *self, uint64_t devices)
{
    shelf *empty = NULL;
    for (shelf *one = self->shelves; one < self->shelves + self->shelf_count; one++) {
        if (one->devices == devices)
            return one;
        empty = one->heap ? empty : one;
    }
    if (!empty && self->shelf_count < MOST_SHELVES)
        empty = &self->shelves[self->shelf_count++];
    if (empty)
        empty->devices = devices;
    return empty;
}

static uint32_t leave_to_one_device(prio *self, entry *added)
{
    const hd_sched_host *host = self->crews.host;
    uint32_t device = (uint32_t)(added->place % MOST_DEVICES);
    while (!(added->task->devices >> device & 1U))
        device = (device + 1) % MOST_DEVICES;
    heap_push(&self->heaps[device], added);
    for (uint32_t i = 0; i < host->worker_count; i++) {
        if (host->workers[i]->device == device)
            host->wake(host, i);
    }
    return HD_WAKE_NONE;
}

static uint32_t prio_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    (void)worker;
    prio *self = state;
    entry *added = entry_of(task);
    uint32_t whom = task->worker == HD_NO_WORKER ? HD_WAKE_ANY : task->worker;
    pthread_mutex_lock(&self->lock);
    atomic_fetch_add(&self->ready_count, 1);
    added->urgency = added->rank;
    shelf *place = whom == HD_WAKE_ANY ? shelf_for(self, task->devices) : NULL;
    if (place)
        heap_push(&place->heap, added);
    else if (whom != HD_WAKE_ANY)
        heap_push(&self->heaps[MOST_DEVICES + whom], added);
    else
        whom = leave_to_one_device(self, added);
    pthread_mutex_unlock(&self->lock);
    return whom;
}

static void reorder(entry **heap)
{
    entry *list = NULL;
    heap_spill(heap, &list);
    for (entry *rest; list; list = rest) {
        rest = list->sibling;
        list->urgency = list->rank;
        heap_push(heap, list);
    }
}

static void rank_anew(prio *self)
{
    const hd_sched_host *host = self->crews.host;
    for (entry *one = self->agenda.last; one; one = one->earlier)
        one->rank = time_sum(mean_duration(&self->crews, one->task),
                             highest_successor_rank(host, one->task));
    self->agenda.changes = 0;
    for (uint32_t i = 0; i < self->shelf_count; i++)
        reorder(&self->shelves[i].heap);
    for (size_t i = 0; i < MOST_DEVICES + host->worker_count; i++) {
        if (self->heaps[i])
            reorder(&self->heaps[i]);
    }
}

static entry **better_heap(entry **one, entry **other)
{
    return *other && (!*one || goes_before(*other, *one)) ? other : one;
}

static hd_sched_task *prio_next(void *state, uint32_t worker)
{
    prio *self = state;
    if (!atomic_load(&self->ready_count))
        return NULL;
    uint32_t device = self->crews.host->workers[worker]->device;
    pthread_mutex_lock(&self->lock);
    /* With one task ready there is no choice to make. */
    if (atomic_load(&self->ready_count) > 1 && agenda_is_stale(&self->agenda, RANKINGS_PER_TASK))
        rank_anew(self);
    entry **best = better_heap(&self->heaps[MOST_DEVICES + worker], &self->heaps[device]);
    for (uint32_t i = 0; i < self->shelf_count; i++) {
        if (self->shelves[i].devices >> device & 1U)
            best = better_heap(best, &self->shelves[i].heap);
    }
    entry *taken = *best ? heap_pop(best) : NULL;
    if (taken) {
        agenda_remove(&self->agenda, taken);
        atomic_fetch_sub(&self->ready_count, 1);
    }
    pthread_mutex_unlock(&self->lock);
    return taken ? taken->task : NULL;
}

static const hd_scheduler_table table = {
    .size = sizeof table,
    .flags = HD_SCHEDULER_ESTIMATES | HD_SCHEDULER_LOOKS_AHEAD,
    .open = prio_open,
    .close = prio_close,
    .ready = prio_ready,
    .next = prio_next,
    .submitted = prio_submitted,
    .cancelled = prio_cancelled,
    .task_storage = sizeof(entry),
};

HD_PLUGIN(.kind = "scheduler", .name = "prio", .version = PACKAGE_VERSION,
          .summary = "the highest priority first, then the longest path", .table = &table);
