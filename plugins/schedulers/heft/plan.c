#include "heft.h"
#include "ranked.h"
#include "timetable.h"
#include "whereabouts.h"

#include <stdlib.h>

#define FEW_OPERANDS 32
#define LOOKAHEAD 8
#define CACHED_SLOTS 32768

/* What the task being placed would have to bring to one memory. */
typedef struct haul {
    uint64_t arrival, occupancy;
} haul;

typedef struct planner {
    const crews *crews;
    uint64_t memories; /* that crews work on */
    timetable *timetables;
    uint64_t *free_at; /* for all of them */
    whereabouts data;
    uint64_t now;
    /* When each memory's link would be through with what the plan has given it, if it never had to
     * wait. Tasks are not placed in the order of time, so that is all that can be told. */
    uint64_t link_free_at[HD_MAX_MEMORIES];
    haul hauls[HD_MAX_MEMORIES];
} planner;

planner *planner_create(const crews *all)
{
    planner *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->crews = all;
    self->timetables = calloc(all->count, sizeof *self->timetables);
    self->free_at = calloc(all->host->worker_count, sizeof *self->free_at);
    if (!self->timetables || !self->free_at) {
        planner_free(self);
        return NULL;
    }
    for (uint32_t i = 0; i < all->count; i++)
        self->memories |= UINT64_C(1) << all->all[i].memory;
    return self;
}

void planner_free(planner *self)
{
    if (!self)
        return;
    whereabouts_free(&self->data);
    free(self->timetables);
    free(self->free_at);
    free(self);
}

static bool has_several_memories(const planner *self)
{
    return self->memories & (self->memories - 1);
}

/* One pair of memories stands for all, in ranks. */
static uint64_t typical_transfer(const planner *self, const hd_sched_task *task, size_t operand)
{
    const hd_sched_host *host = self->crews->host;
    hd_sched_transfer cost = host->transfer(host, task, operand, source_among(self->memories),
                                            63 - (uint32_t)__builtin_clzll(self->memories));
    return time_sum(cost.occupancy, cost.delay);
}

/* A large plan's table outgrows the cache, so a task's data are asked for before its turn. */
static void prefetch_data(const planner *self, const hd_sched_task *task)
{
    const hd_sched_host *host = self->crews->host;
    if (self->data.capacity <= CACHED_SLOTS)
        return;
    hd_sched_operand used;
    for (size_t i = 0; i < FEW_OPERANDS && host->operand(host, task, i, &used); i++)
        whereabouts_prefetch(&self->data, used.datum);
}

/* Later tasks are ranked already. */
static void rank(planner *self, job *one)
{
    const hd_sched_host *host = self->crews->host;
    const hd_sched_task *task = one->entry.task;
    uint64_t ahead = highest_successor_rank(host, task);
    size_t count = 0, outputs = 0;
    hd_sched_operand used;
    for (; has_several_memories(self) && host->operand(host, task, count, &used); count++) {
        if (!mode_writes(used.mode))
            continue;
        expectation *output = whereabouts_of(&self->data, used.datum);
        ahead = time_max(ahead, output->time);
        output->time = 0;
        outputs++;
    }
    one->entry.rank = time_sum(ahead, mean_duration(self->crews, task));
    one->has_many_operands = count > FEW_OPERANDS;
    one->has_one_output = outputs == 1;
    for (size_t i = 0; i < count && host->operand(host, task, i, &used); i++) {
        if (!mode_reads(used.mode))
            continue;
        expectation *input = whereabouts_of(&self->data, used.datum);
        input->time =
            time_max(input->time, time_sum(one->entry.rank, typical_transfer(self, task, i)));
    }
}

static const expectation *meet_input(planner *self, const hd_sched_task *task, size_t operand,
                                     uint64_t datum)
{
    const hd_sched_host *host = self->crews->host;
    expectation *input = whereabouts_of(&self->data, datum);
    if (!input->holders) {
        input->holders = host->holders(host, task, operand);
        input->time = self->now;
    }
    return input;
}

static void reckon_hauls(planner *self, const hd_sched_task *task)
{
    const hd_sched_host *host = self->crews->host;
    for (uint64_t left = self->memories; left; left &= left - 1)
        self->hauls[source_among(left)] = (haul){0};
    hd_sched_operand used;
    for (size_t i = 0; has_several_memories(self) && host->operand(host, task, i, &used); i++) {
        const expectation *input =
            mode_reads(used.mode) ? meet_input(self, task, i, used.datum) : NULL;
        if (!input || !input->holders)
            continue;
        for (uint64_t left = self->memories & ~input->holders; left; left &= left - 1) {
            uint32_t memory = source_among(left);
            haul *to = &self->hauls[memory];
            hd_sched_transfer cost =
                host->transfer(host, task, i, source_among(input->holders), memory);
            uint64_t sent =
                time_max(input->time, time_sum(self->link_free_at[memory], to->occupancy));
            to->arrival =
                time_max(to->arrival, time_sum(time_sum(sent, cost.occupancy), cost.delay));
            to->occupancy = time_sum(to->occupancy, cost.occupancy);
        }
    }
}

static void expect_end(planner *self, const job *one, uint64_t end)
{
    const hd_sched_host *host = self->crews->host;
    const hd_sched_task *task = one->entry.task;
    successors each;
    successors_begin(&each, host, task);
    for (job *later; (later = (job *)successors_next(&each));)
        later->start = time_max(later->start, end);
    uint64_t here = UINT64_C(1) << self->crews->all[one->crew].memory;
    hd_sched_operand used;
    for (size_t i = 0; has_several_memories(self) && host->operand(host, task, i, &used); i++) {
        expectation *touched = whereabouts_of(&self->data, used.datum);
        if (mode_writes(used.mode))
            *touched = (expectation){used.datum, here, end};
        else if (touched->holders && mode_reads(used.mode))
            touched->holders |= here;
    }
}

/* Time on a link counts even if this task need not wait for it, since others may. */
static void place(planner *self, job *one, uint64_t willing)
{
    const hd_sched_task *task = one->entry.task;
    reckon_hauls(self, task);
    opening best = {0};
    uint64_t best_cost = UINT64_MAX;
    one->is_planned = one->lacks_estimate = false;
    for (uint32_t i = 0; i < self->crews->count; i++) {
        const crew *members = &self->crews->all[i];
        if (!crew_may_run(self->crews, i, task) || !(willing >> members->device & 1U))
            continue;
        uint64_t duration = time_max(crew_duration(self->crews, i, task), 1);
        one->lacks_estimate |= duration == HD_NO_ESTIMATE;
        if (duration == HD_NO_ESTIMATE)
            continue;
        haul needed = self->hauls[members->memory];
        opening found =
            timetable_find(&self->timetables[i], time_max(one->start, needed.arrival), duration);
        uint64_t cost = time_sum(time_sum(found.start, duration), needed.occupancy);
        if (!one->is_planned || cost < best_cost) {
            best = found;
            best_cost = cost;
            one->is_planned = true;
            one->crew = i;
            one->duration = duration;
        }
    }
    if (!one->is_planned)
        return;
    uint32_t memory = self->crews->all[one->crew].memory;
    self->link_free_at[memory] =
        time_sum(self->link_free_at[memory], self->hauls[memory].occupancy);
    timetable *chosen = &self->timetables[one->crew];
    timetable_book(chosen, best, one->duration);
    for (uint32_t helpers = crew_width(self->crews, one->crew, task) - 1; helpers; helpers--)
        timetable_book(chosen, timetable_find(chosen, best.start, one->duration), one->duration);
    one->start = best.start;
    expect_end(self, one, time_sum(one->start, one->duration));
}

static void open_timetables(planner *self, const post *posts)
{
    uint64_t *free_at = self->free_at;
    for (uint32_t i = 0; i < self->crews->count; i++) {
        const crew *members = &self->crews->all[i];
        self->timetables[i] = (timetable){.free_at = free_at, .size = members->size};
        for (uint32_t k = 0; k < members->size; k++)
            *free_at++ = 0;
        for (uint32_t k = 0; k < members->size; k++)
            timetable_occupy(&self->timetables[i],
                             time_max(post_free_at(&posts[members->workers[k]], self->now), 1));
        self->link_free_at[members->memory] = self->now;
    }
}

/* From the last to the first. Tasks that follow each other here lie far apart in memory. */
static void place_all(heft *self, const ranked *order, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        if (i >= LOOKAHEAD) {
            __builtin_prefetch(order[i - LOOKAHEAD].job);
            __builtin_prefetch(&order[i - LOOKAHEAD].job->start);
            __builtin_prefetch(order[i - LOOKAHEAD / 2].job->entry.task);
            prefetch_data(self->planner, order[i - 2].job->entry.task);
        }
        place(self->planner, order[i].job, willing_devices(self, order[i].job->entry.task));
    }
}

void plan(heft *self, uint64_t now)
{
    planner *tables = self->planner;
    ranked *order = self->crews.count > 1 ? malloc(2 * self->agenda.count * sizeof *order) : NULL;
    size_t count = 0;
    tables->now = now;
    whereabouts_clear(&tables->data);
    for (entry *one = self->agenda.last; one; one = one->earlier) {
        job *unstarted = (job *)one;
        if (unstarted->worker != HD_NO_WORKER)
            continue;
        if (one->earlier)
            prefetch_data(tables, one->earlier->task);
        rank(tables, unstarted);
        if (order && !unstarted->is_probe) {
            unstarted->start = now;
            order[count++] = (ranked){one->rank, unstarted};
        }
    }
    self->agenda.changes = 0;
    if (!order)
        return;
    open_timetables(tables, self->posts);
    for (entry *one = self->agenda.first; count < self->agenda.count && one; one = one->later) {
        const job *started = (const job *)one;
        if (started->worker != HD_NO_WORKER)
            expect_end(tables, started, post_free_at(&self->posts[started->worker], now));
    }
    place_all(self, sort_by_rank(order, order + count, count), count);
    free(order);
}
