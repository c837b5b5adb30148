#include "parts.h"

#include <inttypes.h>

#define GARBAGE 0xA5

static void spoil(const world *self, sim_task *task)
{
    task->is_spoiled = self->plot.spoils_tasks;
    if (task->is_spoiled)
        memset(&task->shared, GARBAGE, sizeof task->shared);
}

void require_untouched(const sim_task *task)
{
    for (size_t i = 0; task->is_spoiled && i < sizeof task->shared; i++)
        require(((const unsigned char *)&task->shared)[i] == GARBAGE,
                "it wrote to task %" PRIu64 " when that was no longer valid", task->facts.id);
}

static void make_valid(const world *self, sim_task *task)
{
    require_untouched(task);
    task->is_spoiled = false;
    task->shared.id = task->facts.id;
    task->shared.devices = task->facts.devices;
    task->shared.worker = task->facts.worker;
    task->shared.priority = task->facts.priority;
    if (self->storage)
        task->shared.own.pointer =
            self->storage + (size_t)(task - self->tasks) * self->storage_pitch;
}

static void announce(world *self, sim_task *task, uint32_t caller)
{
    task->state = READY;
    hd_sched_task facts = task->facts;
    uint32_t whom;
    UNLOCKED(self, whom = IN_SLOT("ready", self->table.ready(self->state, &task->shared, caller)));
    if (whom == HD_WAKE_ANY) {
        rouse_one_for(self, &facts);
    } else if (whom != HD_WAKE_NONE) {
        require(whom < self->sched.worker_count,
                "\"ready\" asked to wake worker %u, which does not exist", whom);
        rouse(self, whom);
    } else if (self->table.flush && none_is_above(self, DROWSY)) {
        rouse_one_for(self, NULL);
    }
}

void task_take(world *self, uint32_t worker, const hd_sched_task *given)
{
    sim_task *task = task_at(self, given);
    const hd_sched_task *facts = &task->facts;
    require(task->state != UNREADY, "\"next\" returned task %" PRIu64 ", which was not ready",
            facts->id);
    require(task->state == READY, "\"next\" returned task %" PRIu64 " twice", facts->id);
    require(hd_may_run(&self->sched, facts, worker),
            "\"next\" gave task %" PRIu64 " to worker %u, which may not run it", facts->id, worker);
    require(given->id == facts->id && given->devices == facts->devices &&
                given->worker == facts->worker && given->priority == facts->priority,
            "it changed a field of task %" PRIu64 " other than link and own", facts->id);
    task->state = TAKEN;
    if (!self->table.finished)
        spoil(self, task);
    self->workers[worker].running = task;
    self->workers[worker].state = AWAKE;
    self->taken++;
    self->history = (self->history * 1000003 + facts->id) * 1000003 + worker;
}

void task_announce_anew(world *self, sim_task *task, uint32_t worker)
{
    uint64_t others = task->facts.devices & ~(UINT64_C(1) << self->workers[worker].info.device);
    if (others && task->facts.worker == HD_NO_WORKER && world_chance(self, 50))
        task->facts.devices = others;
    task->returns = false;
    if (task->is_spoiled)
        make_valid(self, task);
    task->shared.devices = task->facts.devices;
    announce(self, task, worker);
}

void task_finish(world *self, sim_task *task, uint32_t worker)
{
    self->runs[task->kernel][self->workers[worker].info.device]++;
    if (self->table.finished) {
        UNLOCKED(self,
                 IN_SLOT("finished", self->table.finished(self->state, &task->shared, worker)));
        spoil(self, task);
    }
    task->state = OVER;
    self->over++;
    for (sim_task *next = task->first_successor; next; next = next->next_sibling)
        announce(self, next, worker);
}

static hd_sched_task invent_task(world *self)
{
    static const int32_t priorities[] = {INT32_MIN, -1000, -1, 1, 2, 1000, INT32_MAX};
    uint64_t all = UINT64_MAX >> (64 - self->plot.devices);
    hd_sched_task task = {.id = self->submitted + 1, .devices = all, .worker = HD_NO_WORKER};
    if (world_chance(self, self->plot.urgent))
        task.priority = priorities[world_pick(self, G_N_ELEMENTS(priorities))];
    if (world_chance(self, self->plot.restricted)) {
        uint32_t worker = world_pick(self, self->sched.worker_count);
        task.devices = UINT64_C(1) << self->workers[worker].info.device;
        if (world_chance(self, 40))
            task.worker = worker;
        else if (world_chance(self, 50))
            task.devices |= UINT64_C(1) << world_pick(self, self->plot.devices);
    }
    return task;
}

static sim_task *pick_predecessor(world *self, sim_task *task)
{
    size_t earlier = (size_t)(task - self->tasks);
    if (!earlier || !(self->plot.is_chain || world_chance(self, self->plot.dependent)))
        return NULL;
    sim_task *chosen = task - 1 - (self->plot.is_chain ? 0 : world_pick(self, MIN(earlier, 8)));
    return chosen->state == OVER ? NULL : chosen;
}

void task_submit(world *self)
{
    sim_task *task = &self->tasks[self->submitted];
    task->facts = invent_task(self);
    task->kernel = self->submitted % KERNELS;
    task->returns = world_chance(self, self->plot.returning);
    self->submitted++;
    spoil(self, task);
    make_valid(self, task);
    if (self->table.submitted)
        UNLOCKED(self, IN_SLOT("submitted", self->table.submitted(self->state, &task->shared)));
    sim_task *predecessor = pick_predecessor(self, task);
    if (world_chance(self, self->plot.cancelled)) {
        if (self->table.cancelled)
            UNLOCKED(self, IN_SLOT("cancelled", self->table.cancelled(self->state, &task->shared)));
        spoil(self, task);
        task->state = OVER;
        self->over++;
    } else if (predecessor) {
        task->next_sibling = predecessor->first_successor;
        predecessor->first_successor = task;
    } else {
        announce(self, task, HD_NO_WORKER);
    }
}
