#include "heft.h"

/* An idle worker is not woken more often than this to look at another crew's tasks. */
#define SOONEST_LOOK_NS 100000
/* A probe that another crew could run is taken from its own only if that saves this much. */
#define PROBE_IS_STUCK_NS 100000000
#define TASKS_UNTIL_FORGIVEN 1000

static uint64_t finished_count(const heft *self)
{
    return self->agenda.added - self->agenda.count;
}

static uint64_t kind_of(const hd_sched_host *host, const hd_sched_task *task)
{
    uint64_t kind = guess_duration(host, task);
    for (const char *letter = host->kernel_name(host, task); *letter; letter++)
        kind = kind * 31 + (unsigned char)*letter;
    return kind;
}

void note_refusal(heft *self, const hd_sched_task *task, uint32_t device)
{
    uint64_t kind = kind_of(self->crews.host, task);
    refusal *slot = &self->refusals[kind % REFUSAL_SLOTS];
    *slot = (refusal){kind, (slot->kind == kind ? slot->devices : 0) | UINT64_C(1) << device,
                      finished_count(self) + TASKS_UNTIL_FORGIVEN};
    self->has_refusals = true;
}

uint64_t willing_devices(const heft *self, const hd_sched_task *task)
{
    if (!self->has_refusals || task->worker != HD_NO_WORKER)
        return UINT64_MAX;
    uint64_t kind = kind_of(self->crews.host, task);
    const refusal *slot = &self->refusals[kind % REFUSAL_SLOTS];
    return slot->kind == kind && finished_count(self) < slot->until &&
                   (task->devices & ~slot->devices)
               ? ~slot->devices
               : UINT64_MAX;
}

uint64_t duration_on(const heft *self, uint32_t crew_index, const hd_sched_task *task)
{
    uint64_t time = crew_duration(&self->crews, crew_index, task);
    return time == HD_NO_ESTIMATE ? mean_duration(&self->crews, task) : time_max(time, 1);
}

uint64_t fetch_time(const hd_sched_host *host, const hd_sched_task *task, uint32_t memory)
{
    uint64_t occupancy = 0, delay = 0;
    hd_sched_operand used;
    for (size_t i = 0; host->operand(host, task, i, &used); i++) {
        uint64_t holders = mode_reads(used.mode) ? host->holders(host, task, i) : 0;
        if (!holders || (holders >> memory & 1U))
            continue;
        hd_sched_transfer cost = host->transfer(host, task, i, source_among(holders), memory);
        occupancy = time_sum(occupancy, cost.occupancy);
        delay = time_max(delay, cost.delay);
    }
    return time_sum(occupancy, delay);
}

static uint64_t crew_free_at(const heft *self, uint32_t index, uint64_t now)
{
    const crew *members = &self->crews.all[index];
    uint64_t soonest = UINT64_MAX;
    for (uint32_t i = 0; i < members->size && soonest > now; i++) {
        uint64_t time = post_free_at(&self->posts[members->workers[i]], now);
        soonest = time < soonest ? time : soonest;
    }
    return soonest;
}

static bool suits(const heft *self, uint32_t index, const hd_sched_task *task, uint64_t willing)
{
    return crew_may_run(&self->crews, index, task) &&
           (willing >> self->crews.all[index].device & 1U);
}

/* One probe at a time bounds what a slow device can cost. */
static uint32_t crew_to_probe(const heft *self, const hd_sched_task *task, uint64_t willing)
{
    for (uint32_t i = 0; i < self->crews.count; i++) {
        if (!self->stations[i].probes && suits(self, i, task, willing) &&
            crew_duration(&self->crews, i, task) == HD_NO_ESTIMATE)
            return i;
    }
    return NO_CREW;
}

static void place_alone(const heft *self, job *due, uint64_t willing, uint64_t now)
{
    const hd_sched_task *task = due->entry.task;
    uint64_t best_end = UINT64_MAX;
    bool best_is_known = false;
    due->crew = NO_CREW;
    for (uint32_t i = 0; i < self->crews.count; i++) {
        if (!suits(self, i, task, willing))
            continue;
        const crew *members = &self->crews.all[i];
        bool is_known = crew_duration(&self->crews, i, task) != HD_NO_ESTIMATE;
        uint64_t duration = duration_on(self, i, task);
        uint64_t start = time_sum(
            time_sum(crew_free_at(self, i, now), self->stations[i].backlog / members->size),
            fetch_time(self->crews.host, task, members->memory));
        if (due->crew == NO_CREW || is_known > best_is_known ||
            (is_known == best_is_known && time_sum(start, duration) < best_end)) {
            best_end = time_sum(start, duration);
            best_is_known = is_known;
            due->crew = i;
            due->start = start;
            due->duration = duration;
        }
    }
}

void choose_crew(heft *self, job *due, uint64_t now)
{
    const hd_sched_task *task = due->entry.task;
    uint64_t willing = willing_devices(self, task);
    uint32_t unknown =
        due->lacks_estimate || !due->is_planned ? crew_to_probe(self, task, willing) : NO_CREW;
    if (unknown != NO_CREW) {
        self->stations[unknown].probes++;
        due->is_probe = true;
        due->crew = unknown;
        due->start = 0;
        due->duration = duration_on(self, unknown, task);
    } else if (!due->is_planned || !suits(self, due->crew, task, willing)) {
        place_alone(self, due, willing, now);
    }
}

/* A task that is on time moves only if it would end sooner. One that is late, or that no plan has
 * placed, also moves if it would end before its crew has got through the rest. */
static uint64_t end_to_beat(const heft *self, uint32_t index, uint64_t now)
{
    const station *victim = &self->stations[index];
    const job *first = (const job *)victim->ready;
    uint64_t start = crew_free_at(self, index, now);
    bool is_late = !first->is_planned || start > time_sum(first->start, first->duration);
    uint64_t rest = is_late ? (victim->backlog - first->duration) / self->crews.all[index].size : 0;
    return time_sum(time_sum(start, first->duration), rest);
}

uint32_t choose_victim(const heft *self, uint32_t worker, uint64_t now, uint64_t *again)
{
    const hd_sched_host *host = self->crews.host;
    uint32_t own = self->crews.of_worker[worker];
    uint32_t best = NO_CREW;
    uint64_t best_gain = 0;
    for (uint32_t i = 0; i < self->crews.count; i++) {
        const job *first = (const job *)self->stations[i].ready;
        const hd_sched_task *task = first ? first->entry.task : NULL;
        if (!task || !suits(self, own, task, willing_devices(self, task)))
            continue;
        bool is_unknown = crew_duration(&self->crews, own, task) == HD_NO_ESTIMATE;
        uint64_t theirs = end_to_beat(self, i, now);
        uint64_t ours =
            time_sum(post_free_at(&self->posts[worker], now), duration_on(self, own, task));
        if (ours < theirs)
            ours = time_sum(ours, fetch_time(host, task, self->crews.all[own].memory));
        if (first->is_probe && !is_unknown)
            ours = time_sum(ours, PROBE_IS_STUCK_NS);
        if (ours < theirs) {
            best = theirs - ours > best_gain ? i : best;
            best_gain = time_max(best_gain, theirs - ours);
        } else {
            /* By then the crew has either moved on, or is so late that this is worth it. */
            uint64_t time = time_sum(time_max(ours, theirs), SOONEST_LOOK_NS);
            *again = time < *again ? time : *again;
        }
    }
    return best;
}
