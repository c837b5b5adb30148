#include "observer.h"

#include "../../child.h"

#include <heddle-plugin/profiler.h>

#define BATCH_EVENTS 1024
/* All lanes are brought up to date each time that the events have grown by this share, so that a
 * record that is cut has the start of every lane. */
#define GROWTH_DIVISOR 16
#define FEWEST_AT_ONCE 64

typedef struct submission {
    uint64_t time;
    uint32_t end; /* one past its last task */
} submission;

typedef struct listener {
    const char *name;
    hd_host *host;
    hd_profiler_table table;
    void *state;
    bool has_failed;
} listener;

struct observer {
    hd_profile_host host; /* first, so that it leads back here */
    const problem *problem;
    GArray *lanes; /* of hd_worker_info */
    uint16_t link_lanes[HD_MAX_MEMORIES][HD_MAX_MEMORIES];
    GArray **batches;     /* for each lane, and the program's */
    uint64_t *free_since; /* for each lane */
    GArray *submissions;
    uint32_t submitted, described, next_submission;
    uint64_t emitted, next_delivery; /* in events */
    GArray *listeners;
    uint64_t kinds, now;
    char *failure;
};

static const observer *observer_of(const hd_profile_host *host)
{
    return (const observer *)host;
}

static const char *kernel_name(const hd_profile_host *host, uint32_t kernel)
{
    const GPtrArray *kernels = observer_of(host)->problem->graph->kernels;
    return kernel < kernels->len ? kernels->pdata[kernel] : "unknown";
}

static const char *phase_name(G_GNUC_UNUSED const hd_profile_host *host, uint32_t phase)
{
    static const char *const names[] = {"idle",    "intake",       "wait", "window",
                                        "reclaim", "bulk release", "fetch"};
    return phase < G_N_ELEMENTS(names) ? names[phase] : "unknown";
}

static uint64_t now(const hd_profile_host *host)
{
    return observer_of(host)->now;
}

static const char *buffer_name(G_GNUC_UNUSED const hd_profile_host *host,
                               G_GNUC_UNUSED uint64_t buffer)
{
    return NULL;
}

static const char *task_name(const hd_profile_host *host, uint64_t id)
{
    const dag *graph = observer_of(host)->problem->graph;
    return graph->task_names && id - 1 < graph->task_count ? graph->task_names[id - 1] : NULL;
}

/* The first worker on a memory, or else the first of all. */
static const hd_worker_info *worker_on(const machine *model, uint32_t memory)
{
    uint32_t first = 0;
    for (uint32_t i = model->device_count; i-- > 0;)
        if (model->devices[i].memory == memory)
            first = model->devices[i].first_worker;
    return &g_array_index(model->workers, hd_worker_info, first);
}

/* A link's lane belongs to the device that it leads to, unless that is the program's memory. It is
 * named after the memory, or after both if neither is the program's. */
static hd_worker_info lane_of_link(machine *model, uint32_t from, uint32_t to)
{
    const machine_memory *home = &model->memories[to ? to : from];
    const hd_worker_info *owner = worker_on(model, to ? to : from);
    g_autofree char *both = g_strconcat(model->memories[from].name, " to ", home->name, NULL);
    hd_worker_info info = plain_worker(from && to ? machine_keep(model, both) : home->name,
                                       owner->family, to ? "copy in" : "copy out", owner->device);
    info.memory_size = home->size;
    return info;
}

observer *observer_new(const problem *observed, const char *scheduler)
{
    machine *model = observed->machine;
    observer *self = g_new0(observer, 1);
    self->problem = observed;
    self->listeners = g_array_new(FALSE, FALSE, sizeof(listener));
    self->lanes = g_array_copy(model->workers);
    for (uint32_t to = 0; to < model->memory_count; to++)
        for (uint32_t from = 0; from < model->memory_count; from++) {
            if (!model->channels[from][to].exists)
                continue;
            hd_worker_info info = lane_of_link(model, from, to);
            self->link_lanes[from][to] = (uint16_t)self->lanes->len;
            g_array_append_val(self->lanes, info);
        }
    const hd_worker_info **lanes = g_new(const hd_worker_info *, self->lanes->len);
    for (guint i = 0; i < self->lanes->len; i++)
        lanes[i] = &g_array_index(self->lanes, hd_worker_info, i);
    self->free_since = g_new0(uint64_t, self->lanes->len);
    self->submissions = g_array_new(FALSE, FALSE, sizeof(submission));
    self->next_delivery = FEWEST_AT_ONCE;
    self->batches = g_new(GArray *, self->lanes->len + 1);
    for (guint i = 0; i <= self->lanes->len; i++)
        self->batches[i] = g_array_new(FALSE, FALSE, sizeof(hd_profile_event));
    self->host = (hd_profile_host){.size = sizeof(hd_profile_host),
                                   .lane_count = self->lanes->len,
                                   .lanes = lanes,
                                   .worker_count = model->workers->len,
                                   .scheduler = scheduler,
                                   .kernel_name = kernel_name,
                                   .phase_name = phase_name,
                                   .now = now,
                                   .buffer_name = buffer_name,
                                   .task_name = task_name,
                                   .simulated_machine = model->name};
    return self;
}

hd_status observer_add(observer *self, const hd_plugin *profiler, hd_host *host)
{
    listener added = {.name = profiler->name, .host = host};
    copy_sized(&added.table, sizeof added.table, profiler->table);
    hd_status status = added.table.open(host, &self->host, &added.state);
    if (status != HD_OK) {
        hd_host_free(host);
        return status;
    }
    self->kinds |= added.table.kinds;
    g_array_append_val(self->listeners, added);
    return HD_OK;
}

static void note_status(observer *self, listener *one, hd_status status)
{
    one->has_failed |= status != HD_OK;
    if (status != HD_OK && !self->failure)
        self->failure = g_strdup_printf("profiler %s: %s", one->name, hd_last_error()->message);
}

static void deliver(observer *self, GArray *batch)
{
    child_stage("profiling");
    for (guint i = 0; batch->len && i < self->listeners->len; i++) {
        listener *one = &g_array_index(self->listeners, listener, i);
        if (!one->has_failed)
            note_status(self, one, one->table.consume(one->state, (void *)batch->data, batch->len));
    }
    child_stage("scheduling");
    g_array_set_size(batch, 0);
}

static void deliver_all(observer *self)
{
    for (size_t lane = self->lanes->len + 1; lane-- > 0;)
        if (self->batches[lane]->len)
            deliver(self, self->batches[lane]);
    self->next_delivery = self->emitted + MAX(self->emitted / GROWTH_DIVISOR, FEWEST_AT_ONCE);
}

static void emit(observer *self, size_t lane, hd_profile_kind kind, uint32_t detail,
                 const uint64_t fields[3])
{
    hd_profile_event event = {.kind = (uint16_t)kind,
                              .lane = (uint16_t)lane,
                              .detail = detail,
                              .run = {fields[0], fields[1], fields[2]}};
    if (g_array_append_val(self->batches[lane], event)->len == BATCH_EVENTS)
        deliver(self, self->batches[lane]);
    if (++self->emitted >= self->next_delivery)
        deliver_all(self);
}

static void idle_until(observer *self, size_t worker, uint64_t time)
{
    if (self->free_since[worker] < time && self->kinds & HD_PROFILE_BIT(HD_PROFILE_PHASE))
        emit(self, worker, HD_PROFILE_PHASE, HD_PHASE_IDLE,
             (uint64_t[]){0, self->free_since[worker], time});
}

char *observer_close(observer *self)
{
    for (size_t worker = 0; worker < self->host.worker_count; worker++)
        idle_until(self, worker, self->now);
    deliver_all(self);
    for (size_t lane = 0; lane <= self->lanes->len; lane++)
        g_array_unref(self->batches[lane]);
    g_array_unref(self->submissions);
    child_stage("profiling");
    for (guint i = 0; i < self->listeners->len; i++) {
        listener *one = &g_array_index(self->listeners, listener, i);
        note_status(self, one, one->table.close(one->state));
        hd_host_free(one->host);
    }
    char *failure = self->failure;
    g_array_unref(self->listeners);
    g_array_unref(self->lanes);
    g_free((void *)self->host.lanes);
    g_free(self->batches);
    g_free(self->free_since);
    g_free(self);
    return failure;
}

static hd_hazard hazard_between(const dag *graph, const dag_task *earlier, const dag_task *later)
{
    enum {
        MOST_PAIRS = 256
    };
    uint64_t earlier_uses = earlier[1].first_use - earlier->first_use;
    hd_hazard hazard = HD_HAZARD_AFTER;
    if (earlier_uses * (later[1].first_use - later->first_use) > MOST_PAIRS)
        return hazard;
    for (uint32_t i = earlier->first_use; i < earlier[1].first_use; i++)
        for (uint32_t j = later->first_use; j < later[1].first_use; j++) {
            dag_use first = graph->uses[i];
            dag_use second = graph->uses[j];
            if (first.datum != second.datum || (first.mode == HD_READ && second.mode == HD_READ))
                continue;
            if (first.mode != HD_READ && second.mode != HD_WRITE)
                return HD_HAZARD_READ_AFTER_WRITE;
            hazard =
                first.mode == HD_READ ? HD_HAZARD_WRITE_AFTER_READ : HD_HAZARD_WRITE_AFTER_WRITE;
        }
    return hazard;
}

static void describe(observer *self, uint32_t task, uint64_t time)
{
    const dag *graph = self->problem->graph;
    const dag_task *given = &graph->tasks[task];
    size_t lane = self->lanes->len;
    uint64_t id = (uint64_t)task + 1;
    if (self->kinds & HD_PROFILE_BIT(HD_PROFILE_TASK)) {
        emit(self, lane, HD_PROFILE_TASK, given->kernel,
             (uint64_t[]){id, 0, (uint64_t)(int64_t)given->priority});
        for (uint32_t i = given->first_use; i < given[1].first_use; i++) {
            dag_use use = graph->uses[i];
            emit(self, lane, HD_PROFILE_USE, use.mode,
                 (uint64_t[]){(uint64_t)use.datum + 1, 0, graph->data[use.datum].bytes});
        }
        emit(self, lane, HD_PROFILE_TERMS, given->blocks,
             (uint64_t[]){time, problem_devices(self->problem, task),
                          problem_worker(self->problem, task)});
    }
    if (!(self->kinds & HD_PROFILE_BIT(HD_PROFILE_EDGE)))
        return;
    for (uint32_t i = given->first_predecessor; i < given[1].first_predecessor; i++) {
        uint32_t earlier = graph->predecessors[i];
        emit(self, lane, HD_PROFILE_EDGE, hazard_between(graph, &graph->tasks[earlier], given),
             (uint64_t[]){id, (uint64_t)earlier + 1, 0});
    }
}

/* A task is described as late as the order allows. Otherwise the first part of a record would have
 * the whole graph and no run. */
static void describe_up_to(observer *self, uint32_t end)
{
    for (; self->described < end; self->described++) {
        const submission *batch =
            &g_array_index(self->submissions, submission, self->next_submission);
        self->next_submission += self->described + 1 == batch->end;
        describe(self, self->described, batch->time);
    }
}

void observe_submissions(observer *self, uint32_t count, uint64_t time)
{
    submission batch = {time, self->submitted += count};
    g_array_append_val(self->submissions, batch);
    self->now = MAX(self->now, time);
}

void observe_end(observer *self, uint64_t makespan)
{
    describe_up_to(self, self->submitted);
    self->now = MAX(self->now, makespan);
    emit(self, self->lanes->len, HD_PROFILE_PHASE, HD_PHASE_WAIT, (uint64_t[]){0, 0, makespan});
}

void observe_unfinished(observer *self, uint32_t task)
{
    uint64_t id = (uint64_t)task + 1;
    describe_up_to(self, self->submitted);
    emit(self, self->lanes->len, HD_PROFILE_FAULT, self->problem->graph->tasks[task].kernel,
         (uint64_t[]){id, id, HD_BUSY});
}

static void emit_span(observer *self, size_t lane, hd_profile_kind kind, uint32_t detail,
                      const uint64_t fields[3])
{
    self->now = MAX(self->now, fields[2]);
    if (lane < self->host.worker_count)
        idle_until(self, lane, fields[1]);
    self->free_since[lane] = fields[2];
    emit(self, lane, kind, detail, fields);
}

void observe_run(observer *self, uint32_t worker, uint32_t task, bool has_first_block,
                 uint64_t begin, uint64_t end)
{
    describe_up_to(self, task + 1);
    emit_span(self, worker, has_first_block ? HD_PROFILE_RUN : HD_PROFILE_BLOCK,
              self->problem->graph->tasks[task].kernel,
              (uint64_t[]){(uint64_t)task + 1, begin, end});
}

void observe_fetch(observer *self, uint32_t worker, uint32_t task, uint64_t begin, uint64_t end)
{
    emit_span(self, worker, HD_PROFILE_PHASE, HD_PHASE_FETCH,
              (uint64_t[]){(uint64_t)task + 1, begin, end});
}

void observe_copy(observer *self, uint32_t from, uint32_t to, uint64_t bytes, uint64_t begin,
                  uint64_t end)
{
    size_t lane = self->link_lanes[from][to];
    /* One with a given time waits for no link, but may not overlap another on the lane. */
    uint64_t free_since = self->free_since[lane];
    emit_span(self, lane, HD_PROFILE_COPY, to == 0,
              (uint64_t[]){bytes, MAX(begin, free_since), MAX(end, free_since)});
}
