/* New tasks that are not linked yet: a ring that one thread at a time adds to and any takes from.
 *
 * The submitter publishes to the runtime's, and so never touches a line that workers are writing. A
 * worker moves a batch from there to its own, and works through it in order; by then most tasks'
 * predecessors are done, and they run without ever being parked or queued. */
#ifndef HEDDLE_RUNTIME_INTAKE_H
#define HEDDLE_RUNTIME_INTAKE_H

#include "task.h"

#define INTAKE_CAPACITY 2048
#define INTAKE_BATCH 64

typedef struct intake {
    OWN_LINES uint64_t written; /* the producer's copies of the two counts */
    uint64_t known_claimed;
    OWN_LINES _Atomic uint64_t published;
    OWN_LINES _Atomic uint64_t claimed;
    OWN_LINES _Atomic(task *) ring[INTAKE_CAPACITY];
} intake;

/* False if the ring is full. */
static inline bool intake_publish(intake *self, task *added)
{
    uint64_t written = self->written;
    if (unlikely(written - self->known_claimed == INTAKE_CAPACITY)) {
        self->known_claimed = load_acquire(&self->claimed);
        if (written - self->known_claimed == INTAKE_CAPACITY)
            return false;
    }
    self->written = written + 1;
    store_relaxed(&self->ring[written % INTAKE_CAPACITY], added);
    store_release(&self->published, written + 1);
    return true;
}

static inline bool intake_is_empty(intake *self)
{
    return load_acquire(&self->claimed) == load_acquire(&self->published);
}

/* Moves a batch of the oldest tasks to an empty intake of the caller's, and returns how many. */
static inline uint64_t intake_move(intake *from, intake *to)
{
    uint64_t first = load_acquire(&from->claimed);
    uint64_t count;
    do {
        count = load_acquire(&from->published) - first;
        if (count == 0)
            return 0;
        if (count > INTAKE_BATCH)
            count = INTAKE_BATCH;
        for (uint64_t i = 0; i < count; i++)
            store_relaxed(&to->ring[(to->written + i) % INTAKE_CAPACITY],
                          load_relaxed(&from->ring[(first + i) % INTAKE_CAPACITY]));
    } while (!atomic_compare_exchange_weak(&from->claimed, &first, first + count));
    to->written += count;
    atomic_store(&to->published, to->written);
    return count;
}

ALWAYS_INLINE void intake_prefetch(intake *self, uint64_t index, bool long_task)
{
    if (index >= self->written)
        return;
    const task *coming = load_relaxed(&self->ring[index % INTAKE_CAPACITY]);
    task_prefetch(coming);
    if (long_task) {
        __builtin_prefetch((const char *)coming + 4 * CACHE_LINE);
        __builtin_prefetch((const char *)coming + 5 * CACHE_LINE);
    }
}

#define INTAKE_LOOKAHEAD 4

/* For the producer of a worker's own intake: the oldest task, or NULL. */
static inline task *intake_take_own(intake *self)
{
    uint64_t first = load_relaxed(&self->claimed);
    do {
        if (first == self->written)
            return NULL;
    } while (unlikely(!atomic_compare_exchange_weak(&self->claimed, &first, first + 1)));
    task *taken = load_relaxed(&self->ring[first % INTAKE_CAPACITY]);
    intake_prefetch(self, first + INTAKE_LOOKAHEAD, taken->traits & TRAIT_LONG);
    return taken;
}

#endif
