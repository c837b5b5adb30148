#include "heft.h"

#include <stdlib.h>
#include <string.h>

#define PLANS_PER_TASK 2

static void heft_close(void *state)
{
    heft *self = state;
    for (uint32_t i = 0; self->stations && i < self->crews.count; i++)
        free(self->stations[i].on_call);
    planner_free(self->planner);
    free(self->stations);
    free(self->posts);
    crews_free(&self->crews);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void set_idle(heft *self, uint32_t worker, bool is_idle)
{
    post *own = &self->posts[worker];
    station *base = &self->stations[self->crews.of_worker[worker]];
    if (atomic_load_explicit(&own->is_idle, memory_order_relaxed) == is_idle)
        return;
    atomic_store(&own->is_idle, is_idle);
    base->idle_count = is_idle ? base->idle_count + 1 : base->idle_count - 1;
    if (is_idle && !own->is_on_call)
        base->on_call[base->on_call_count++] = worker;
    own->is_on_call |= is_idle;
}

static bool equip(heft *self, const hd_sched_host *sched)
{
    if (!crews_find(&self->crews, sched) || !(self->planner = planner_create(&self->crews)) ||
        !(self->posts = calloc(sched->worker_count, sizeof *self->posts)) ||
        !(self->stations = calloc(self->crews.count, sizeof *self->stations)))
        return false;
    for (uint32_t i = 0; i < self->crews.count; i++) {
        if (!(self->stations[i].on_call = calloc(self->crews.all[i].size, sizeof(uint32_t))))
            return false;
    }
    for (uint32_t i = (uint32_t)sched->worker_count; i-- > 0;) {
        self->posts[i].is_driver = strcmp(sched->workers[i]->engine, "driver") == 0;
        set_idle(self, i, true);
    }
    return true;
}

static hd_status heft_open(const hd_host *host, const hd_sched_host *sched, void **state)
{
    heft *self = calloc(1, sizeof *self);
    if (!self)
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    pthread_mutex_init(&self->lock, NULL);
    if (!equip(self, sched)) {
        heft_close(self);
        return host->fail(host, HD_NO_MEMORY, "out of memory");
    }
    *state = self;
    return HD_OK;
}

/* With a single crew there is nothing to place, and only the ranks count. */
static bool has_choice(const heft *self)
{
    return self->crews.count > 1;
}

static uint64_t time_now(const heft *self)
{
    return has_choice(self) ? self->crews.host->now(self->crews.host) : 0;
}

/* Wakes one of the crew's sleepers. Workers that are not marked idle will call `next` unasked. */
static bool call_on(heft *self, uint32_t crew_index)
{
    station *base = &self->stations[crew_index];
    while (base->idle_count) {
        uint32_t worker = base->on_call[--base->on_call_count];
        self->posts[worker].is_on_call = false;
        if (atomic_load_explicit(&self->posts[worker].is_idle, memory_order_relaxed)) {
            set_idle(self, worker, false);
            if (self->crews.host->wake(self->crews.host, worker))
                return true;
        }
    }
    return false;
}

/* Has one idle worker of another crew consider the first task that this crew has left waiting. */
static void call_for_help(heft *self, uint32_t crew_index)
{
    const entry *first = self->stations[crew_index].ready;
    for (uint32_t tried = 0; first && tried < self->crews.count; tried++) {
        uint32_t helper = self->next_helper = (self->next_helper + 1) % self->crews.count;
        if (self->stations[helper].idle_count && crew_may_run(&self->crews, helper, first->task) &&
            call_on(self, helper))
            return;
    }
}

static void prefetch(const heft *self, const job *coming)
{
    const hd_sched_host *host = self->crews.host;
    host->prefetch(host, coming->entry.task, self->crews.all[coming->crew].memory, coming->start);
}

static void enqueue(heft *self, job *due, uint64_t now)
{
    const hd_sched_task *task = due->entry.task;
    if (has_choice(self) && !due->is_probe)
        choose_crew(self, due, now);
    due->entry.urgency = has_choice(self) ? UINT64_MAX - due->start : due->entry.rank;
    /* A plan that is about to be made might send the bytes elsewhere. */
    if (has_choice(self) && !agenda_is_stale(&self->agenda, PLANS_PER_TASK))
        prefetch(self, due);
    if (task->worker != HD_NO_WORKER) {
        heap_push(&self->posts[task->worker].pinned, &due->entry);
        return;
    }
    station *base = &self->stations[due->crew];
    heap_push(&base->ready, &due->entry);
    base->backlog += due->duration;
    if (has_choice(self) && !call_on(self, due->crew) && base->ready == &due->entry)
        call_for_help(self, due->crew);
}

static void plan_anew(heft *self, uint64_t now)
{
    entry *ready = NULL;
    for (uint32_t i = 0; i < self->crews.count; i++) {
        heap_spill(&self->stations[i].ready, &ready);
        self->stations[i].backlog = 0;
    }
    for (size_t i = 0; i < self->crews.host->worker_count; i++)
        heap_spill(&self->posts[i].pinned, &ready);
    plan(self, now);
    for (entry *rest; ready; ready = rest) {
        rest = ready->sibling;
        enqueue(self, (job *)ready, now);
    }
}

static void heft_submitted(void *state, hd_sched_task *task)
{
    heft *self = state;
    pthread_mutex_lock(&self->lock);
    job_of(task)->worker = HD_NO_WORKER;
    agenda_add(&self->agenda, task);
    pthread_mutex_unlock(&self->lock);
}

static void end_probe(heft *self, job *one)
{
    self->stations[one->crew].probes -= one->is_probe;
    one->is_probe = false;
}

/* The task no longer keeps the worker that took it. */
static void relieve(heft *self, job *taken, uint64_t now)
{
    post *own = &self->posts[taken->worker];
    if (own->is_driver || own->latest == taken) {
        own->outstanding -= own->outstanding < taken->duration ? own->outstanding : taken->duration;
        own->since = now;
    }
    own->latest = own->latest == taken ? NULL : own->latest;
    end_probe(self, taken);
    taken->worker = HD_NO_WORKER;
}

static uint32_t heft_ready(void *state, hd_sched_task *task, uint32_t worker)
{
    (void)worker;
    heft *self = state;
    job *due = job_of(task);
    uint32_t pinned_to = task->worker;
    pthread_mutex_lock(&self->lock);
    uint64_t now = time_now(self);
    if (due->worker != HD_NO_WORKER) {
        relieve(self, due, now);
        if (!crew_may_run(&self->crews, due->crew, task))
            note_refusal(self, task, self->crews.all[due->crew].device);
    }
    atomic_fetch_add(&self->ready_count, 1);
    enqueue(self, due, now);
    pthread_mutex_unlock(&self->lock);
    return pinned_to != HD_NO_WORKER ? pinned_to : has_choice(self) ? HD_WAKE_NONE : HD_WAKE_ANY;
}

static job *take_from(heft *self, uint32_t crew_index)
{
    station *base = &self->stations[crew_index];
    job *taken = (job *)heap_pop(&base->ready);
    base->backlog -= taken->duration;
    if (has_choice(self) && base->ready) {
        prefetch(self, (const job *)base->ready);
        call_for_help(self, crew_index);
    }
    return taken;
}

static job *steal(heft *self, uint32_t worker, uint64_t now)
{
    uint64_t again = UINT64_MAX;
    uint32_t victim = choose_victim(self, worker, now, &again);
    if (victim == NO_CREW) {
        uint64_t *alarm = &self->posts[worker].alarm;
        if (again != UINT64_MAX && (*alarm <= now || again < *alarm))
            self->crews.host->wake_at(self->crews.host, worker, *alarm = again);
        return NULL;
    }
    job *taken = take_from(self, victim);
    end_probe(self, taken);
    taken->crew = self->crews.of_worker[worker];
    taken->duration = duration_on(self, taken->crew, taken->entry.task);
    return taken;
}

static job *take(heft *self, uint32_t worker, uint64_t now)
{
    uint32_t crew_index = self->crews.of_worker[worker];
    const entry *shared = self->stations[crew_index].ready;
    entry **pinned = &self->posts[worker].pinned;
    if (*pinned && (!shared || goes_before(*pinned, shared))) {
        if (shared) /* it may have been woken for that one */
            call_on(self, crew_index);
        return (job *)heap_pop(pinned);
    }
    return shared             ? take_from(self, crew_index)
           : has_choice(self) ? steal(self, worker, now)
                              : NULL;
}

static hd_sched_task *heft_next(void *state, uint32_t worker)
{
    heft *self = state;
    post *own = &self->posts[worker];
    if (atomic_load(&own->is_idle) && !atomic_load(&self->ready_count))
        return NULL;
    pthread_mutex_lock(&self->lock);
    uint64_t now = time_now(self);
    set_idle(self, worker, false);
    if (!own->is_driver) { /* its task may linger, for its children or an event, but has run */
        if (own->latest)
            end_probe(self, own->latest);
        own->latest = NULL;
        own->outstanding = 0;
    }
    if (atomic_load(&self->ready_count) && agenda_is_stale(&self->agenda, PLANS_PER_TASK))
        plan_anew(self, now);
    job *taken = take(self, worker, now);
    if (taken) {
        atomic_fetch_sub(&self->ready_count, 1);
        taken->worker = worker;
        taken->was_probe = taken->is_probe;
        own->since = own->outstanding ? own->since : now;
        own->outstanding = time_sum(own->outstanding, taken->duration);
        own->latest = taken;
    }
    set_idle(self, worker, !taken);
    pthread_mutex_unlock(&self->lock);
    return taken ? taken->entry.task : NULL;
}

/* What the task has written can leave at once for where the plan reads it. A single output need
 * only be asked for by the first to need it there. */
static void send_outputs_ahead(const heft *self, const job *over)
{
    uint32_t here = self->crews.all[over->crew].memory;
    const job *first_at[HD_MAX_MEMORIES];
    uint64_t destinations = 0;
    successors each;
    successors_begin(&each, self->crews.host, over->entry.task);
    for (const job *coming; (coming = (const job *)successors_next(&each));) {
        uint32_t there = self->crews.all[coming->crew].memory;
        if (!coming->is_planned || coming->worker != HD_NO_WORKER || coming->has_many_operands ||
            there == here)
            continue;
        if (!over->has_one_output) {
            prefetch(self, coming);
        } else if (!(destinations >> there & 1U) || coming->start < first_at[there]->start) {
            destinations |= UINT64_C(1) << there;
            first_at[there] = coming;
        }
    }
    for (; destinations; destinations &= destinations - 1)
        prefetch(self, first_at[source_among(destinations)]);
}

static void heft_finished(void *state, hd_sched_task *task, uint32_t worker)
{
    (void)worker;
    heft *self = state;
    job *over = job_of(task);
    pthread_mutex_lock(&self->lock);
    if (over->was_probe && crew_duration(&self->crews, over->crew, task) != HD_NO_ESTIMATE)
        self->agenda.changes += self->agenda.count; /* the plan was made without that estimate */
    relieve(self, over, time_now(self));
    agenda_remove(&self->agenda, &over->entry);
    if (has_choice(self))
        send_outputs_ahead(self, over);
    pthread_mutex_unlock(&self->lock);
}

static void heft_cancelled(void *state, hd_sched_task *task)
{
    heft *self = state;
    job *unrun = job_of(task);
    pthread_mutex_lock(&self->lock);
    if (unrun->worker != HD_NO_WORKER)
        relieve(self, unrun, time_now(self));
    agenda_remove(&self->agenda, &unrun->entry);
    pthread_mutex_unlock(&self->lock);
}

static const hd_scheduler_table table = {
    .size = sizeof table,
    .flags = HD_SCHEDULER_ESTIMATES | HD_SCHEDULER_LOOKS_AHEAD,
    .open = heft_open,
    .close = heft_close,
    .ready = heft_ready,
    .next = heft_next,
    .submitted = heft_submitted,
    .finished = heft_finished,
    .cancelled = heft_cancelled,
    .task_storage = sizeof(job),
};

HD_PLUGIN(.kind = "scheduler", .name = "heft", .version = PACKAGE_VERSION,
          .summary = "plans for the earliest finish, with transfers and prefetch", .table = &table);
