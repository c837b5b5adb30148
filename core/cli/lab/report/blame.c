/* A sweep through time, which counts the ready tasks and queues up the free workers. */
#include "blame.h"

#include "matching.h"
#include "tracks.h"

typedef enum event_kind {
    EVENT_FREE,   /* the subject is a worker */
    EVENT_PINNED, /* likewise; a task that only it may run */
    EVENT_READY   /* the subject is a class */
} event_kind;

typedef struct event {
    uint64_t time;
    uint32_t subject;
    int16_t change; /* 1 at the beginning, -1 at the end */
    uint16_t kind;
} event;

typedef struct worker_state {
    int64_t free, pinned;
    GQueue *queue; /* that it is in, or NULL */
    GList link;
    GArray *flips; /* the times at which a charge begins and ends, in turn */
} worker_state;

typedef struct sweep {
    const timeline *run;
    GArray *events;
    GPtrArray *classes;
    GHashTable *class_numbers; /* from the devices, to the index plus one */
    GPtrArray *ready_classes;
    worker_state *workers;
    /* Each device's free workers, the longest free first. */
    GQueue charged[MATCHED_DEVICES], spare[MATCHED_DEVICES];
    uint64_t free_devices; /* those that have any */
} sweep;

static void add_interval(sweep *self, event_kind kind, uint32_t subject, uint64_t from, uint64_t to)
{
    const event ends[] = {{from, subject, 1, kind}, {to, subject, -1, kind}};
    g_array_append_vals(self->events, ends, 2);
}

static uint32_t class_number(sweep *self, uint64_t devices)
{
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(self->class_numbers, &devices));
    if (found)
        return found - 1;
    task_class *class = g_new0(task_class, 1);
    class->devices = devices;
    g_ptr_array_add(self->classes, class);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    g_hash_table_insert(self->class_numbers, &class->devices, GUINT_TO_POINTER(self->classes->len));
    return self->classes->len - 1;
}

static uint64_t device_bit(const sweep *self, uint32_t worker)
{
    uint32_t device = self->run->lanes[worker].info.device;
    return device < MATCHED_DEVICES ? UINT64_C(1) << device : 0;
}

static void add_waiting_tasks(sweep *self, const analysis *whole)
{
    for (size_t i = 0; i < whole->first_runs[self->run->worker_count]; i++) {
        const block_run *run = &whole->runs[i];
        const task_history *terms = &self->run->tasks[run->task];
        uint64_t ready = whole->tasks[run->task].ready;
        if (!run->was_awaited || ready >= run->taken)
            continue;
        /* A task's blocks all run on one device. */
        uint64_t devices = device_bit(self, run->worker);
        if (run == first_run_of(whole, run->task))
            devices |= terms->devices;
        if (terms->worker < self->run->worker_count)
            add_interval(self, EVENT_PINNED, terms->worker, ready, run->taken);
        else
            add_interval(self, EVENT_READY, class_number(self, devices), ready, run->taken);
    }
}

static void add_free_time(sweep *self, uint32_t worker, const GArray *track)
{
    uint64_t begin = 0;
    for (guint i = 0; i < track->len; i++) {
        const segment *each = &g_array_index(track, segment, i);
        if (each->state == STATE_NO_TASK)
            add_interval(self, EVENT_FREE, worker, begin, each->end);
        begin = each->end;
    }
}

static int compare_events(const void *left, const void *right)
{
    const event *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    if (a->change != b->change)
        return b->change - a->change;
    if (a->subject != b->subject)
        return a->subject < b->subject ? -1 : 1;
    return a->kind - b->kind;
}

static void set_charged(worker_state *worker, bool is_charged, uint64_t time)
{
    GArray *flips = worker->flips;
    if (is_charged == (flips->len % 2 == 1))
        return;
    if (flips->len && g_array_index(flips, uint64_t, flips->len - 1) == time)
        g_array_set_size(flips, flips->len - 1);
    else
        g_array_append_val(flips, time);
}

/* A task that only this worker may run is always its best match, so it leaves the queues. */
static void settle_worker(sweep *self, uint32_t index, uint64_t time)
{
    worker_state *worker = &self->workers[index];
    uint32_t device = self->run->lanes[index].info.device;
    bool is_queued = worker->free && !worker->pinned && device < MATCHED_DEVICES;
    if (is_queued && worker->queue)
        return;
    if (worker->queue)
        g_queue_unlink(worker->queue, &worker->link);
    worker->queue = is_queued ? &self->spare[device] : NULL;
    if (is_queued)
        g_queue_push_tail_link(worker->queue, &worker->link);
    set_charged(worker, worker->free && worker->pinned, time);
    self->free_devices &= ~device_bit(self, index);
    if (device < MATCHED_DEVICES && self->spare[device].length + self->charged[device].length)
        self->free_devices |= device_bit(self, index);
}

static void apply(sweep *self, const event *each)
{
    if (each->kind != EVENT_READY) {
        worker_state *worker = &self->workers[each->subject];
        *(each->kind == EVENT_FREE ? &worker->free : &worker->pinned) += each->change;
        settle_worker(self, each->subject, each->time);
        return;
    }
    task_class *class = self->classes->pdata[each->subject];
    if (class->ready == 0)
        g_ptr_array_add(self->ready_classes, class);
    class->ready += each->change;
    if (class->ready == 0)
        g_ptr_array_remove(self->ready_classes, class);
}

static void leave_spare(GQueue *spare, GQueue *charged, uint32_t count, uint64_t time)
{
    while (spare->length != count) {
        bool charges = spare->length > count;
        GList *link = charges ? g_queue_pop_head_link(spare) : g_queue_pop_tail_link(charged);
        worker_state *worker = link->data;
        worker->queue = charges ? charged : spare;
        (charges ? g_queue_push_tail_link : g_queue_push_head_link)(worker->queue, link);
        set_charged(worker, charges, time);
    }
}

static void charge_workers(sweep *self, uint64_t time)
{
    uint32_t spare[MATCHED_DEVICES];
    for (uint64_t left = self->free_devices; left; left &= left - 1) {
        int device = __builtin_ctzll(left);
        spare[device] = self->spare[device].length + self->charged[device].length;
    }
    match_tasks((task_class *const *)self->ready_classes->pdata, self->ready_classes->len,
                self->free_devices, spare);
    for (uint64_t left = self->free_devices; left; left &= left - 1) {
        int device = __builtin_ctzll(left);
        leave_spare(&self->spare[device], &self->charged[device], spare[device], time);
    }
}

static GArray *track_with_charges(const GArray *track, const GArray *flips)
{
    GArray *charged = track_new();
    guint flip = 0;
    for (guint i = 0; i < track->len; i++) {
        const segment *each = &g_array_index(track, segment, i);
        lane_state state = each->state;
        if (state == STATE_NO_TASK) {
            for (; flip < flips->len && g_array_index(flips, uint64_t, flip) < each->end; flip++)
                track_extend(charged, g_array_index(flips, uint64_t, flip),
                             flip % 2 ? STATE_SCHEDULER : STATE_NO_TASK, 0);
            state = flip % 2 ? STATE_SCHEDULER : STATE_NO_TASK;
        }
        track_extend(charged, each->end, state, each->subject);
    }
    return charged;
}

void blame_scheduler(analysis *self)
{
    const timeline *run = self->graph->run;
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(event));
    g_autoptr(GPtrArray) classes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) class_numbers = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) ready_classes = g_ptr_array_new();
    worker_state *workers = g_new0(worker_state, run->worker_count + (size_t)1);
    sweep pass = {.run = run,
                  .events = events,
                  .classes = classes,
                  .class_numbers = class_numbers,
                  .ready_classes = ready_classes,
                  .workers = workers};
    add_waiting_tasks(&pass, self);
    for (uint32_t w = 0; w < run->worker_count; w++) {
        workers[w].link.data = &workers[w];
        workers[w].flips = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        add_free_time(&pass, w, self->tracks[w]);
    }
    g_array_sort(events, compare_events);
    for (guint i = 0; i < events->len; i++) {
        const event *each = &g_array_index(events, event, i);
        apply(&pass, each);
        if (pass.free_devices && (i + 1 == events->len || each[1].time > each->time))
            charge_workers(&pass, each->time);
    }
    for (uint32_t w = 0; w < run->worker_count; w++) {
        g_autoptr(GArray) uncharged = self->tracks[w];
        self->tracks[w] = track_with_charges(uncharged, workers[w].flips);
        g_array_unref(workers[w].flips);
    }
    g_free(workers);
}
