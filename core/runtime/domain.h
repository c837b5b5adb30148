/* The submitting side of one serial order of tasks: their slots, and the scratch that inference
 * needs. Everything here is used under the domain's lock. The top domain's lock comes before any
 * other domain's. */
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

typedef enum domain_kind {
    DOMAIN_TOP,
    DOMAIN_NEST, /* the children of one run of a kernel; see nest.h */
    DOMAIN_EVENTS,
    DOMAIN_RECORDING, /* its tasks never run */
    DOMAIN_INSTANCE   /* it only gives a replay's nodes their ancestry */
} domain_kind;

/* Which tasks to wait for; all zero for all. */
typedef struct task_filter {
    const hd_buffer *buffer;
    const hd_scope *scope;
} task_filter;

struct domain {
    spinlock lock;
    bool no_quick_path;
    domain_kind kind;
    hd_runtime *runtime;
    struct agent *agent; /* who links its tasks */
    uint64_t last_id, last_reserved_id;
    _Atomic uint64_t submitted;      /* others may read it */
    _Atomic uint64_t bare_submitted; /* those of them that need no worker */
    uint64_t stamp;                  /* counts attempts to submit */
    uint64_t check_at;        /* the count at which to look for tasks to sweep, and at the window */
    uint64_t window_size;     /* above the configured one while it has had to grow */
    ARRAY(task *) free_slots; /* this and `live` have room for every slot */
    ARRAY(task *) live;       /* not yet swept, in submission order */

    ARRAY(touch) touches;
    ARRAY(edge) edges;
    ARRAY(uint32_t) carved; /* uses that needed a search */
    ARRAY(grouping) groupings;
    ARRAY(hd_use) own_uses; /* with the gate, and with views for buffers */
    cell_list cells;

    task *postponed_drops; /* pinned, and joined by `next_parked` */

    group *open_groups;
    group *lone_groups; /* to be closed before anything else is submitted */

    struct owners *owners; /* of the top domain, once bytes have an owning rank */

    hd_buffer *buffers; /* under the runtime's buffer lock */
    hd_scope *scopes;

    /* Of a nest or an instance, while it is in use. */
    task *parent;
    uint64_t parent_id;
    uint32_t parent_block;
    spoil *spoiled_inputs;    /* of an instance */
    ARRAY(hd_buffer *) views; /* of a nest; those past `views_in_use` are spare */
    uint32_t views_in_use;
    domain *next_nest, *next_spare;

    ARRAY(task *) chunks;
    failure *unreported;
    void (*listen)(void *, uint64_t, const hd_error *); /* see hd_set_failure_listener */
    void *listener;
    bool had_trouble; /* so a nest's views may hold spoils */
    uint32_t acquires_held;
    unsigned waiting_for_all;
    bool has_orphans; /* buffers whose drop there was no memory to submit */

    OWN_LINES spinlock group_lock; /* among workers: see group.h */
    _Atomic uint32_t outstanding;  /* a nest's unfinished children, and its kernel */
};

void domain_init(domain *self, hd_runtime *runtime, domain_kind kind, struct agent *linker);

/* Ids are unique in the runtime; each domain reserves them in blocks, so that they rise within it.
 */
void domain_reserve_ids(domain *self);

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

/* Sweeps if that is due. It never waits. */
void domain_look_after(domain *self);

/* A pin keeps a slot, and the task's outcome, past the sweep. */
static inline void task_pin(task *pinned)
{
    pinned->ledger.pins++;
}
void task_unpin(domain *self, task *pinned);

/* The domain of a handle's task, which needs no lock. */
hd_status domain_of_handle(hd_runtime *runtime, hd_task handle, domain **found);
/* Under that domain's lock: the task, or NULL if it has been swept; see past.h. */
static inline task *task_of_handle(hd_task handle)
{
    return ref_is_live((task_ref){handle.slot, handle.id}) ? handle.slot : NULL;
}

/* Whether a task that has not been swept, or a group that is open, uses the buffer. */
bool domain_uses(const domain *self, const hd_buffer *buffer);

/* The newest unfinished task with an id below `before` that passes the filter. */
task *domain_last_unfinished(const domain *self, uint64_t before, task_filter filter);

void domain_free(domain *self);

#endif
