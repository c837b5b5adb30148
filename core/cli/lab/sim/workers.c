/* Workers: how they sleep, ask the scheduler for tasks, and run them. */
#include "memories.h"

/* A worker claims this share of its part of a task's remaining blocks at a time, and at least one.
 */
#define CLAIM_DIVISOR 4
/* So many calls of `next` in a row, and as many more for each worker, lead nowhere. */
#define MOST_VAIN_CALLS 1000000
#define VAIN_CALLS_EACH 64

/* Sleeping and waking */

static bool is_among(const sleepers *set, uint32_t index)
{
    return set->workers[index / 64] & BIT(index % 64);
}

static void fall_asleep(world *self, uint32_t index)
{
    const worker *one = &self->workers[index];
    sleepers *set = one->load ? &self->busy_with_room : &self->idle;
    set->workers[index / 64] |= BIT(index % 64);
    set->counts[one->device]++;
    set->devices |= BIT(one->device);
}

static void stop_sleeping(world *self, uint32_t index)
{
    sleepers *set = is_among(&self->idle, index) ? &self->idle : &self->busy_with_room;
    uint32_t device = self->workers[index].device;
    if (!is_among(set, index))
        return;
    set->workers[index / 64] &= ~BIT(index % 64);
    if (!--set->counts[device])
        set->devices &= ~BIT(device);
}

static uint32_t first_sleeper(const world *self, const sleepers *set, uint64_t devices)
{
    if (!(set->devices & devices))
        return HD_NO_WORKER;
    uint32_t from = self->machine->devices[__builtin_ctzll(set->devices & devices)].first_worker;
    uint32_t word = from / 64;
    uint64_t bits = set->workers[word] & ~(BIT(from % 64) - 1);
    while (!bits)
        bits = set->workers[++word];
    return word * 64 + (uint32_t)__builtin_ctzll(bits);
}

static uint32_t pick_sleeper(const world *self, uint64_t devices)
{
    uint32_t idle = first_sleeper(self, &self->idle, devices);
    return idle != HD_NO_WORKER ? idle : first_sleeper(self, &self->busy_with_room, devices);
}

/* A full worker asks anyway once it has room. */
void wake_worker(world *self, uint32_t index)
{
    worker *one = &self->workers[index];
    if (one->is_to_ask || one->load == one->depth)
        return;
    stop_sleeping(self, index);
    one->is_to_ask = true;
    size_t place = self->first_asker + self->asker_count++;
    self->askers[place - (place < self->host.worker_count ? 0 : self->host.worker_count)] = index;
}

void wake_for_task(world *self, uint32_t index, uint32_t whom)
{
    if (whom == HD_WAKE_NONE) {
        if (self->table.flush && self->flusher == HD_NO_WORKER)
            self->flusher = pick_sleeper(self, UINT64_MAX);
        return;
    }
    if (whom >= self->host.worker_count)
        whom = self->tasks[index].sched.worker;
    if (whom != HD_NO_WORKER) {
        wake_worker(self, whom);
        return;
    }
    if (self->call_count == self->call_capacity) {
        self->call_capacity = 2 * self->call_capacity + 64;
        self->calls = g_renew(uint32_t, self->calls, self->call_capacity);
    }
    self->calls[self->call_count++] = index;
}

/* Running */

static void enqueue(job_queue *queue, job *added)
{
    added->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = added;
    queue->last = added;
}

static void add_load(world *self, worker *one)
{
    one->load++;
    self->working_threads += one->depth == 1;
}

static uint64_t time_before_block(const job *work, uint64_t block)
{
    return work->duration / work->blocks * block +
           work->duration % work->blocks * block / work->blocks;
}

static void withdraw_offer(job_queue *offers, const job *work)
{
    job *before = NULL;
    for (job *each = offers->first; each != work; each = each->next)
        before = each;
    *(before ? &before->next : &offers->first) = work->next;
    if (offers->last == work)
        offers->last = before;
}

static void run_blocks(world *self, uint32_t index, job *work)
{
    worker *one = &self->workers[index];
    uint32_t first = work->next_block;
    uint64_t span = work->duration;
    if (work->blocks > 1) {
        uint32_t claims = CLAIM_DIVISOR * self->machine->devices[one->device].worker_count;
        work->next_block += MAX((work->blocks - first) / claims, 1);
        span = time_before_block(work, work->next_block) - time_before_block(work, first);
        if (work->next_block == work->blocks)
            withdraw_offer(&self->offers[one->device], work);
    } else {
        work->next_block = 1;
    }
    work->sharers++;
    one->running = work;
    self->outcome.busy[one->class] += span;
    schedule(self, self->now + span, EVENT_BLOCKS_END, index);
    if (self->plan.observer)
        observe_run(self->plan.observer, index, work->task, first == 0, self->now,
                    self->now + span);
}

static void help_if_idle(world *self, uint32_t index)
{
    worker *one = &self->workers[index];
    job *offered = self->offers[one->device].first;
    if (one->load || !offered)
        return;
    stop_sleeping(self, index);
    add_load(self, one);
    run_blocks(self, index, offered);
    wake_worker(self, index);
}

void start_if_possible(world *self, uint32_t index)
{
    worker *one = &self->workers[index];
    job *work = one->held.first;
    if (one->running || !work || work->missing)
        return;
    one->held.first = work->next;
    uint64_t waiting_since = MAX(one->free_since, work->taken_at);
    if (self->plan.observer && waiting_since < self->now)
        observe_fetch(self->plan.observer, index, work->task, waiting_since, self->now);
    if (work->blocks == 1) {
        run_blocks(self, index, work);
        return;
    }
    const machine_device *device = &self->machine->devices[one->device];
    enqueue(&self->offers[one->device], work);
    run_blocks(self, index, work);
    for (uint32_t i = 0; i < device->worker_count && work->next_block < work->blocks; i++)
        help_if_idle(self, device->first_worker + i);
}

void blocks_end(world *self, uint32_t index)
{
    worker *one = &self->workers[index];
    job *work = one->running;
    work->sharers--;
    if (work->next_block < work->blocks) {
        run_blocks(self, index, work);
        return;
    }
    one->running = NULL;
    one->free_since = self->now;
    one->load--;
    self->working_threads -= one->depth == 1;
    wake_worker(self, index);
    if (!work->sharers) {
        uint32_t ended = work->task;
        if (self->memories)
            memories_release(self, work);
        work->next = self->spare_jobs;
        self->spare_jobs = work;
        self->job_count--;
        finish_task(self, ended, index);
    }
    start_if_possible(self, index);
    help_if_idle(self, index);
}

/* Asking */

static bool shares_blocks(const world *self, const worker *one, const task *taken)
{
    return self->machine->devices[one->device].worker_count > 1 &&
           taken->sched.worker == HD_NO_WORKER && !(self->table.flags & HD_SCHEDULER_REPRODUCIBLE);
}

static void take(world *self, uint32_t index, uint32_t chosen)
{
    worker *one = &self->workers[index];
    const task_lists *successors = &self->problem->successors;
    __builtin_prefetch(successors->items + successors->first[chosen]);
    job *work = self->spare_jobs;
    self->spare_jobs = work->next;
    self->job_count++;
    self->tasks[chosen].state = TASK_TAKEN;
    self->outcome.tasks[one->class]++;
    *work = (job){.task = chosen,
                  .worker = index,
                  .memory = one->memory,
                  .missing = 1,
                  .blocks = shares_blocks(self, one, &self->tasks[chosen])
                                ? self->graph->tasks[chosen].blocks
                                : 1,
                  .duration = problem_durations(self->problem, chosen)[one->class],
                  .taken_at = self->now};
    enqueue(&one->held, work);
    add_load(self, one);
    if (self->memories)
        memories_admit(self, work);
    else
        job_has_operand(self, work);
}

/* The index of what `next` returned, or DAG_NONE after a fault. */
static uint32_t check_choice(world *self, uint32_t index, const hd_sched_task *chosen)
{
    uintptr_t offset = (uintptr_t)chosen - (uintptr_t)self->tasks;
    if (offset % sizeof(task) || offset / sizeof(task) >= self->submitted) {
        fault(self, "it gave worker %u a pointer that is no task", index);
        return DAG_NONE;
    }
    uint32_t number = (uint32_t)(offset / sizeof(task));
    const problem *given = self->problem;
    task_state state = self->tasks[number].state;
    uint32_t only = problem_worker(given, number);
    if (G_LIKELY(state == TASK_READY && (only == HD_NO_WORKER || only == index) &&
                 problem_durations(given, number)[self->workers[index].class] != DAG_NO_TIME))
        return number;
    g_autofree char *label = task_label(self->graph, number);
    if (state == TASK_READY)
        fault(self, "it gave %s to worker %u (%s), which may not run it", label, index,
              self->host.workers[index]->device_name);
    else
        fault(self, "it returned %s %s", label,
              state == TASK_WAITING ? "before it was ready" : "twice");
    return DAG_NONE;
}

/* True if the worker got a task. */
static bool ask(world *self, uint32_t index)
{
    stop_sleeping(self, index);
    note_call(self, SLOT_NEXT, DAG_NONE, index);
    const hd_sched_task *chosen = self->table.next(self->scheduler, index);
    if (!chosen) {
        if (!self->workers[index].is_to_ask)
            fall_asleep(self, index);
        self->flusher = index;
        self->vain_calls++;
        return false;
    }
    uint32_t number = check_choice(self, index, chosen);
    if (number == DAG_NONE)
        return false;
    self->vain_calls = 0;
    take(self, index, number);
    wake_worker(self, index);
    return true;
}

static void ask_next_in_line(world *self)
{
    uint32_t index = self->askers[self->first_asker];
    self->first_asker = self->first_asker + 1 < self->host.worker_count ? self->first_asker + 1 : 0;
    self->asker_count--;
    worker *one = &self->workers[index];
    one->is_to_ask = false;
    if (one->load < one->depth)
        ask(self, index);
}

/* Sleepers are woken for a task, one by one, until it is taken or one of them gets nothing. */
static bool answer_call(world *self, const task *wanted)
{
    uint32_t sleeper =
        wanted->state == TASK_READY ? pick_sleeper(self, wanted->sched.devices) : HD_NO_WORKER;
    return sleeper != HD_NO_WORKER && ask(self, sleeper);
}

static void flush(world *self)
{
    uint32_t last = self->flusher;
    note_call(self, SLOT_FLUSH, DAG_NONE, HD_NO_WORKER);
    self->table.flush(self->scheduler);
    if (self->workers[last].load < self->workers[last].depth && !self->workers[last].is_to_ask)
        ask(self, last);
    self->flusher = HD_NO_WORKER;
}

bool workers_ask_in_vain(const world *self)
{
    return self->vain_calls > MOST_VAIN_CALLS + VAIN_CALLS_EACH * self->host.worker_count;
}

/* A scheduler that polls by waking its workers must not keep the clock from going on. */
static bool workers_spin(const world *self)
{
    return self->vain_calls > VAIN_CALLS_EACH * self->host.worker_count;
}

/* One that has a task already asks after those that have none. */
static bool asker_goes_before_calls(const world *self)
{
    return self->asker_count && !workers_spin(self) &&
           (!self->idle.devices || !self->workers[self->askers[self->first_asker]].load);
}

void workers_ask(world *self)
{
    for (size_t answered = 0; !self->outcome.fault && !workers_ask_in_vain(self);) {
        bool may_go_on = !self->job_count || !workers_spin(self);
        if (answered < self->call_count && !asker_goes_before_calls(self))
            answered += !answer_call(self, &self->tasks[self->calls[answered]]);
        else if (may_go_on && self->asker_count)
            ask_next_in_line(self);
        else if (may_go_on && self->table.flush && self->flusher != HD_NO_WORKER &&
                 !self->working_threads)
            flush(self);
        else
            break;
    }
    self->call_count = 0;
}

void workers_open(world *self)
{
    size_t count = self->host.worker_count;
    self->workers = g_new(worker, count);
    self->askers = g_new(uint32_t, count);
    self->idle.workers = g_new0(uint64_t, count / 64 + 1);
    self->busy_with_room.workers = g_new0(uint64_t, count / 64 + 1);
    self->flusher = HD_NO_WORKER;
    size_t most_jobs = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = self->host.workers[i]->device;
        const machine_device *device = &self->machine->devices[number];
        self->workers[i] = (worker){.device = number,
                                    .class = device->class,
                                    .memory = device->memory,
                                    .depth = self->machine->classes[device->class].depth,
                                    .alarm = NEVER,
                                    .alarm_event = NEVER};
        most_jobs += self->workers[i].depth;
        fall_asleep(self, i);
    }
    self->spare_jobs = self->jobs = g_new0(job, most_jobs);
    for (size_t i = 1; i < most_jobs; i++)
        self->jobs[i - 1].next = &self->jobs[i];
}

void workers_close(world *self)
{
    g_free(self->workers);
    g_free(self->askers);
    g_free(self->idle.workers);
    g_free(self->busy_with_room.workers);
    g_free(self->calls);
    g_free(self->jobs);
}
