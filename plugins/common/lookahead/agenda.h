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
    uint64_t rank; /* the time from its start to the end of all that is known to follow */
    hd_sched_task *task;
    struct entry *earlier, *later;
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

static inline uint64_t highest_successor_rank(const hd_sched_host *host, const hd_sched_task *task)
{
    uint64_t highest = 0;
    const hd_sched_task *later;
    for (size_t i = 0; (later = host->successor(host, task, i)); i++)
        highest = time_max(highest, entry_of(later)->rank);
    return highest;
}

#endif
