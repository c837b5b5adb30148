/* New tasks on their way from the submitter to the workers, who link them in batches. The submitter
 * then never touches a line that workers are writing. */
#ifndef HEDDLE_RUNTIME_INTAKE_H
#define HEDDLE_RUNTIME_INTAKE_H

#include "task.h"

#define INTAKE_CAPACITY 2048
#define INTAKE_BATCH 64

typedef struct intake {
    OWN_LINES uint64_t written; /* the submitter's copies of the two counts */
    uint64_t known_claimed;
    OWN_LINES _Atomic uint64_t published;
    OWN_LINES _Atomic uint64_t claimed;
    OWN_LINES _Atomic(task *) ring[INTAKE_CAPACITY];
} intake;

/* Under the domain's lock. False if the ring is full. */
static inline bool intake_publish(intake *self, task *added)
{
    if (unlikely(self->written - self->known_claimed == INTAKE_CAPACITY)) {
        self->known_claimed = load_acquire(&self->claimed);
        if (self->written - self->known_claimed == INTAKE_CAPACITY)
            return false;
    }
    store_relaxed(&self->ring[self->written % INTAKE_CAPACITY], added);
    store_release(&self->published, ++self->written);
    return true;
}

static inline bool intake_is_empty(intake *self)
{
    return load_acquire(&self->claimed) == load_acquire(&self->published);
}

/* Takes the oldest tasks, and returns how many. */
static inline size_t intake_claim(intake *self, task *batch[INTAKE_BATCH])
{
    uint64_t first = load_acquire(&self->claimed);
    for (;;) {
        uint64_t count = load_acquire(&self->published) - first;
        if (count == 0)
            return 0;
        if (count > INTAKE_BATCH)
            count = INTAKE_BATCH;
        for (uint64_t i = 0; i < count; i++)
            batch[i] = load_relaxed(&self->ring[(first + i) % INTAKE_CAPACITY]);
        if (atomic_compare_exchange_weak(&self->claimed, &first, first + count))
            return count;
    }
}

#endif
