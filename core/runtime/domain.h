/* The submitting side: one serial order of tasks, their slots, and the scratch that inference
 * needs. Everything here is used under the domain's lock, which workers do not take. */
#ifndef HEDDLE_RUNTIME_DOMAIN_H
#define HEDDLE_RUNTIME_DOMAIN_H

#include "buffer.h"

/* One history that the task being submitted touches. */
typedef struct touch {
    history *history;
    uint32_t mode;
    uint32_t use;
} touch;

/* How a commute or reduce use of the task being submitted will be ordered. */
typedef struct grouping {
    group *group;
    uint32_t mode;
    bool alone; /* it shares its group with no other task */
} grouping;

typedef struct past_failure {
    uint64_t id;
    failure *cause;
} past_failure;

typedef struct domain {
    spinlock lock;
    hd_runtime *runtime;
    _Atomic uint64_t last_id; /* others may read it */
    uint64_t stamp;           /* counts attempts to submit */
    uint64_t check_at;        /* the id at which to look at the window again */
    uint64_t window_size;     /* above the configured one while it has had to grow */
    ARRAY(task *) free_slots; /* this and `live` have room for every slot */
    ARRAY(task *) live;       /* not yet swept, in submission order */

    ARRAY(touch) touches;
    ARRAY(edge) edges;
    ARRAY(uint32_t) carved; /* uses that needed a search */
    ARRAY(grouping) groupings;
    ARRAY(hd_use) gated_uses;
    cell_list cells;

    group *open_groups;
    group *lone_groups; /* to be closed before anything else is submitted */

    ARRAY(task *) chunks;
    ARRAY(past_failure) past_failures; /* of swept tasks that have handles, by id */
    failure *unreported;
    failure *unattributed; /* stands for any that `past_failures` had no room for */

    OWN_LINES spinlock group_lock; /* among workers: see group.h */
} domain;

bool domain_add_slots(domain *self);

/* The slot that the next task will get, or NULL if memory is short. */
static inline task *domain_next_slot(domain *self)
{
    if (unlikely(!self->free_slots.count) && !domain_add_slots(self))
        return NULL;
    return self->free_slots.items[self->free_slots.count - 1];
}

/* Recycles finished tasks. What a failed one spoiled passes to the histories of those bytes. */
void domain_sweep(domain *self);

/* A pin keeps a slot, and the task's outcome, past the sweep. */
static inline void task_pin(task *pinned)
{
    pinned->ledger.pins++;
}
void task_unpin(domain *self, task *pinned);

/* Finds a handle's task: `*live` if it has not been swept, otherwise `*cause` if it failed. */
hd_status domain_resolve(domain *self, hd_task handle, task **live, failure **cause);

/* The newest unfinished task with an id below `before`, that uses `buffer` unless that is NULL. */
task *domain_last_unfinished(const domain *self, uint64_t before, const hd_buffer *buffer);

void domain_free(domain *self);

#endif
