/* The tasks that a scheduler looks ahead at, in the order of their submission, which puts each
 * after its predecessors. Nothing here allocates or locks. */
#ifndef HEDDLE_LOOKAHEAD_AGENDA_H
#define HEDDLE_LOOKAHEAD_AGENDA_H

#include <heddle-plugin/scheduler.h>

/* The start of a task's storage. */
typedef struct entry {
    struct entry *child, *sibling; /* see heap.h */
    uint64_t urgency;
    uint64_t place; /* in that order, from 1 */
    int32_t priority;
    bool is_listed;
    hd_sched_task *task;
    struct entry *earlier, *later;
    /* The time from its start to the end of all that is known to follow. It is last, so that it
     * shares a cache line with what a scheduler adds. */
    uint64_t rank;
} entry;

typedef struct agenda {
    entry *first, *last;
    uint64_t count, added;
    uint64_t changes; /* since the ranks were made */
} agenda;

static inline entry *entry_of(const hd_sched_task *task)
{
    return task->own.pointer;
}

static inline void agenda_add(agenda *self, hd_sched_task *task)
{
    entry *added = entry_of(task);
    added->task = task;
    added->place = ++self->added;
    added->is_listed = true;
    added->earlier = self->last;
    *(self->last ? &self->last->later : &self->first) = added;
    self->last = added;
    self->count++;
    self->changes++;
}

/* Does nothing the second time. */
static inline void agenda_remove(agenda *self, entry *gone)
{
    if (!gone->is_listed)
        return;
    gone->is_listed = false;
    *(gone->earlier ? &gone->earlier->later : &self->first) = gone->later;
    *(gone->later ? &gone->later->earlier : &self->last) = gone->earlier;
    self->count--;
}

/* Ranking reads the whole agenda, so it waits until one part in `parts` is new. Each task is then
 * read about that many times, however long the agenda is. */
static inline bool agenda_is_stale(const agenda *self, uint64_t parts)
{
    return self->changes && self->changes * parts >= self->count;
}

static inline uint64_t time_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t time_sum(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* Goes through a task's successors. In a large graph each is two cache misses, so it asks for a
 * batch at a time, whose misses overlap. */
#define SUCCESSOR_BATCH 16
typedef struct successors {
    const hd_sched_host *host;
    const hd_sched_task *task;
    size_t asked;
    uint32_t count, given;
    entry *batch[SUCCESSOR_BATCH];
} successors;

static inline void successors_fetch(successors *self)
{
    const hd_sched_task *tasks[SUCCESSOR_BATCH];
    uint32_t count = 0;
    while (count < SUCCESSOR_BATCH &&
           (tasks[count] = self->host->successor(self->host, self->task, self->asked + count)))
        __builtin_prefetch(tasks[count++]);
    for (uint32_t i = 0; i < count; i++) {
        self->batch[i] = entry_of(tasks[i]);
        __builtin_prefetch(&self->batch[i]->rank);
    }
    self->asked += count;
    self->count = count;
    self->given = 0;
}

static inline void successors_begin(successors *self, const hd_sched_host *host,
                                    const hd_sched_task *task)
{
    self->host = host;
    self->task = task;
    self->asked = 0;
    successors_fetch(self);
}

/* NULL past the last. */
static inline entry *successors_next(successors *self)
{
    if (self->given == SUCCESSOR_BATCH)
        successors_fetch(self);
    return self->given < self->count ? self->batch[self->given++] : NULL;
}

static inline uint64_t highest_successor_rank(const hd_sched_host *host, const hd_sched_task *task)
{
    uint64_t highest = 0;
    successors each;
    successors_begin(&each, host, task);
    for (const entry *later; (later = successors_next(&each));)
        highest = time_max(highest, later->rank);
    return highest;
}

#endif
