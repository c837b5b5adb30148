/* The course of a simulation: the program that submits, the tasks' dependencies, and the clock. */
#include "../../child.h"
#include "memories.h"

#define STORAGE_ALIGNMENT 16

void fault(world *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!self->outcome.fault)
        self->outcome.fault = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

/* Dependencies */

/* One that has operands is the program's own use of them, and waits until they are in its memory.
 */
static void start_join(world *self, uint32_t index)
{
    const dag_task *join = &self->graph->tasks[index];
    if (!self->memories || join->first_use == join[1].first_use) {
        g_array_append_val(self->ended_joins, index);
        return;
    }
    job *gathering = g_new(job, 1);
    *gathering = (job){.task = index, .worker = HD_NO_WORKER, .missing = 1};
    self->job_count++;
    memories_admit(self, gathering);
}

void job_has_operand(world *self, job *waiting)
{
    if (--waiting->missing)
        return;
    if (waiting->worker != HD_NO_WORKER) {
        start_if_possible(self, waiting->worker);
        return;
    }
    g_array_append_val(self->ended_joins, waiting->task);
    self->job_count--;
    g_free(waiting);
}

static void release(world *self, uint32_t index, uint32_t by)
{
    task *due = &self->tasks[index];
    __builtin_prefetch(due, 1);
    __builtin_prefetch(&self->problem->successors.first[index]);
    __builtin_prefetch(problem_durations(self->problem, index));
    if (!self->graph->tasks[index].blocks) {
        start_join(self, index);
        return;
    }
    due->state = TASK_READY;
    note_call(self, SLOT_READY, index, by);
    wake_for_task(self, index, self->table.ready(self->scheduler, &due->sched, by));
}

static void count_finished(world *self, uint32_t index)
{
    self->tasks[index].state = TASK_FINISHED;
    self->finished++;
    self->outcome.makespan = self->now;
    self->vain_calls = 0;
    self->plan.whereabouts->progress++;
}

static void release_successors(world *self, uint32_t index, uint32_t by)
{
    const task_lists *lists = &self->problem->successors;
    for (uint32_t edge = lists->first[index]; edge < lists->first[index + 1]; edge++)
        if (!--self->obstacles[lists->items[edge]])
            release(self, lists->items[edge], by);
}

static void pass_joins(world *self, uint32_t by)
{
    if (!self->ended_joins->len)
        return;
    for (guint i = 0; i < self->ended_joins->len; i++) {
        uint32_t join = g_array_index(self->ended_joins, uint32_t, i);
        if (self->memories)
            memories_pass_join(self, join);
        count_finished(self, join);
        release_successors(self, join, by);
    }
    g_array_set_size(self->ended_joins, 0);
}

void finish_task(world *self, uint32_t index, uint32_t by)
{
    count_finished(self, index);
    if (self->table.finished) {
        note_call(self, SLOT_FINISHED, index, by);
        self->table.finished(self->scheduler, &self->tasks[index].sched, by);
    }
    release_successors(self, index, by);
    pass_joins(self, by);
}

/* The program */

static size_t storage_stride(const world *self)
{
    return (self->table.task_storage + STORAGE_ALIGNMENT - 1) & ~(size_t)(STORAGE_ALIGNMENT - 1);
}

static void make_tasks(world *self)
{
    const problem *given = self->problem;
    uint32_t count = self->graph->task_count;
    size_t stride = storage_stride(self);
    self->tasks = large_array(count, sizeof(task));
    self->obstacles = large_array(count, sizeof(uint32_t));
    self->storage = large_array(count, stride);
    for (uint32_t i = 0; i < count; i++) {
        const dag_task *original = &self->graph->tasks[i];
        self->tasks[i] = (task){.sched = {.own.pointer = stride ? self->storage + i * stride : NULL,
                                          .id = (uint64_t)i + 1,
                                          .devices = problem_devices(given, i),
                                          .worker = problem_worker(given, i),
                                          .priority = original->priority}};
        self->obstacles[i] = original[1].first_predecessor - original->first_predecessor + 1;
    }
}

static void submit(world *self, uint32_t count)
{
    uint32_t first = self->submitted;
    self->is_submitting = true;
    if (self->plan.observer)
        observe_submissions(self->plan.observer, count, self->now);
    for (uint32_t i = first; i < first + count; i++) {
        hd_sched_task *sched = &self->tasks[i].sched;
        self->submitted++;
        self->plan.whereabouts->progress++;
        if (self->table.submitted && self->graph->tasks[i].blocks) {
            note_call(self, SLOT_SUBMITTED, i, HD_NO_WORKER);
            self->table.submitted(self->scheduler, sched);
        }
    }
    for (uint32_t i = first; i < first + count; i++) {
        self->plan.whereabouts->progress++;
        if (!--self->obstacles[i])
            release(self, i, HD_NO_WORKER);
        pass_joins(self, HD_NO_WORKER);
    }
    self->is_submitting = false;
    for (uint32_t i = 0;
         self->table.flags & HD_SCHEDULER_REPRODUCIBLE && i < self->host.worker_count; i++)
        wake_worker(self, i);
}

/* As in the runtime, a full window holds the program until a quarter of it is left, or until there
 * is room and a worker has nothing to do. True if it submitted. */
static bool submit_if_let_go(world *self)
{
    uint32_t left = self->graph->task_count - self->submitted;
    uint32_t window = self->plan.window ? self->plan.window : UINT32_MAX;
    uint32_t in_flight = self->submitted - self->finished;
    bool is_wanted = self->idle.devices && !(self->table.flags & HD_SCHEDULER_REPRODUCIBLE);
    if (!left || in_flight >= window || (in_flight > window / 4 && !is_wanted))
        return false;
    submit(self, MIN(left, window - in_flight));
    return true;
}

/* The clock */

static void ring_alarm(world *self, uint32_t index)
{
    worker *sleeper = &self->workers[index];
    if (sleeper->alarm_event != self->now)
        return;
    uint64_t asked = sleeper->alarm;
    sleeper->alarm = sleeper->alarm_event = NEVER;
    if (asked > self->now)
        self->host.wake_at(&self->host, index, asked);
    else
        wake_worker(self, index);
}

/* All that happens at one moment does so before any worker asks. */
static void advance(world *self)
{
    uint64_t then = self->events.entries[0].key;
    /* Alarms may well ring often while work goes on. */
    if (then > self->now && self->job_count)
        self->vain_calls = 0;
    self->now = then;
    if (then >= END_OF_TIME)
        fault(self, "the run passes the 146 years that can be simulated");
    while (self->events.count && self->events.entries[0].key == then && !self->outcome.fault) {
        uint32_t event = heap_pop(&self->events).subject;
        uint32_t subject = event >> EVENT_KIND_BITS;
        switch ((event_kind)(event & (BIT(EVENT_KIND_BITS) - 1))) {
        case EVENT_BLOCKS_END:
            blocks_end(self, subject);
            break;
        case EVENT_LINK_FREE:
            link_is_free(self, subject);
            break;
        case EVENT_ARRIVAL:
            transfer_arrives(self, subject);
            pass_joins(self, HD_NO_WORKER);
            break;
        case EVENT_ALARM:
            ring_alarm(self, subject);
            break;
        }
    }
}

/* Of the first task in that state; or NULL. */
static char *label_of_first(const world *self, task_state state, uint32_t *count)
{
    char *label = NULL;
    *count = 0;
    for (uint32_t i = 0; i < self->submitted; i++)
        if (self->tasks[i].state == state && !(*count)++)
            label = task_label(self->graph, i);
    return label;
}

/* One more round of asking tells a lost task from a forgotten wake-up. */
static void explain_stall(world *self)
{
    uint32_t held;
    g_autofree char *label = label_of_first(self, TASK_READY, &held);
    g_autofree char *others = held > 1 ? g_strdup_printf(" and %u more", held - 1) : g_strdup("");
    if (workers_ask_in_vain(self)) {
        fault(self, "it wakes workers or sets alarms for ever%s%s%s",
              label ? ", and never returns " : "", label ? label : "", others);
        return;
    }
    for (uint32_t i = 0; i < self->host.worker_count; i++)
        wake_worker(self, i);
    workers_ask(self);
    uint32_t taken;
    g_autofree char *found = label_of_first(self, TASK_TAKEN, &taken);
    if (found)
        fault(self, "it woke no worker for %s, which it held while all slept", found);
    else
        fault(self, "it lost %s%s: ready, but never returned from `next`", label, others);
}

static void run(world *self)
{
    submit_if_let_go(self);
    while (self->finished < self->graph->task_count && !self->outcome.fault) {
        workers_ask(self);
        if (submit_if_let_go(self))
            continue;
        if (self->memories)
            memories_move(self);
        if (self->events.count && !workers_ask_in_vain(self))
            advance(self);
        else if (!self->outcome.fault)
            explain_stall(self);
    }
}

static void open_and_run(world *self)
{
    child_stage("opening");
    if (self->table.open(self->plan.host, &self->host, &self->scheduler) != HD_OK) {
        fault(self, "it did not open: %s", hd_last_error()->message);
        return;
    }
    child_stage("scheduling");
    run(self);
    if (self->outcome.fault)
        return;
    note_call(self, SLOT_NONE, DAG_NONE, HD_NO_WORKER);
    child_stage("closing");
    self->table.close(self->scheduler);
}

static void tell_of_end(const world *self)
{
    if (self->finished == self->graph->task_count)
        observe_end(self->plan.observer, self->outcome.makespan);
    for (uint32_t i = 0; i < self->graph->task_count; i++)
        if (!self->tasks || self->tasks[i].state != TASK_FINISHED)
            observe_unfinished(self->plan.observer, i);
}

outcome simulate(const simulation *plan)
{
    const GArray *workers = plan->problem->machine->workers;
    g_autofree const hd_worker_info **infos = g_new(const hd_worker_info *, workers->len);
    for (guint i = 0; i < workers->len; i++)
        infos[i] = &g_array_index(workers, hd_worker_info, i);
    g_autoptr(GArray) ended_joins = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    world self = {.host = host_services(),
                  .plan = *plan,
                  .problem = plan->problem,
                  .graph = plan->problem->graph,
                  .machine = plan->problem->machine,
                  .ended_joins = ended_joins};
    self.host.worker_count = workers->len;
    self.host.workers = infos;
    self.host.seed = plan->seed;
    copy_sized(&self.table, sizeof self.table, plan->scheduler->table);
    if (self.table.task_storage > HD_MAX_TASK_STORAGE) {
        fault(&self, "its task_storage is %zu bytes, and may be at most %d",
              self.table.task_storage, HD_MAX_TASK_STORAGE);
        if (plan->observer)
            tell_of_end(&self);
        return self.outcome;
    }
    make_tasks(&self);
    workers_open(&self);
    if (self.machine->memory_count > 1)
        memories_open(&self);
    open_and_run(&self);
    if (plan->observer)
        tell_of_end(&self);
    if (self.memories)
        memories_close(&self);
    workers_close(&self);
    g_free(self.events.entries);
    g_free(self.storage);
    g_free(self.obstacles);
    g_free(self.tasks);
    return self.outcome;
}
