#include "domain.h"

#include "error.h"
#include "group.h"
#include "runtime.h"
#include "spoil.h"

#include <inttypes.h>

#define CHUNK_SLOTS 64
/* A larger payload is not kept for the slot's next task. */
#define KEPT_SPILL 2048

bool domain_add_slots(domain *self)
{
    size_t slots = (self->chunks.count + 1) * (size_t)CHUNK_SLOTS;
    if (!array_reserve(&self->free_slots, slots) ||
        !array_reserve(&self->live, slots - self->live.count))
        return false;
    task *chunk = allocate_apart(CHUNK_SLOTS * sizeof(task));
    if (!chunk || !array_push(&self->chunks, chunk)) {
        free(chunk);
        return false;
    }
    for (size_t i = CHUNK_SLOTS; i-- > 0;) {
        chunk[i].ledger.domain = self;
        self->free_slots.items[self->free_slots.count++] = &chunk[i];
    }
    return true;
}

static COLD void clear_slot(task *slot)
{
    outcome_clear(&slot->outcome);
    if (slot->ledger.spill_size > KEPT_SPILL) {
        free(slot->ledger.spill);
        slot->ledger.spill = NULL;
        slot->ledger.spill_size = 0;
    }
}

ALWAYS_INLINE void unpin(domain *self, task *slot)
{
    if (--slot->ledger.pins)
        return;
    if (unlikely((load_relaxed(&slot->parked) & TASK_TROUBLED) ||
                 slot->ledger.spill_size > KEPT_SPILL))
        clear_slot(slot);
    self->free_slots.items[self->free_slots.count++] = slot;
}

void task_unpin(domain *self, task *pinned)
{
    unpin(self, pinned);
}

/* How many past failures have an id below this one. */
static uint32_t past_failures_before(const domain *self, uint64_t id)
{
    uint32_t low = 0;
    for (uint32_t high = self->past_failures.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (self->past_failures.items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void remember_failure(domain *self, const task *failed)
{
    failure *cause = failed->outcome.failure;
    if (!array_reserve(&self->past_failures, 1)) {
        failure_keep_earliest(&self->unattributed, cause);
        return;
    }
    uint32_t place = past_failures_before(self, failed->sched.id);
    past_failure *items = self->past_failures.items;
    memmove(&items[place + 1], &items[place],
            (self->past_failures.count++ - place) * sizeof *items);
    items[place] = (past_failure){failed->sched.id, failure_share(cause)};
}

static COLD void sweep_trouble(domain *self, task *troubled)
{
    spoil_histories(troubled);
    if (!troubled->outcome.failure)
        return;
    failure_keep_earliest(&self->unreported, troubled->outcome.failure);
    if (troubled->ledger.named)
        remember_failure(self, troubled);
}

/* It may yet look at their slots, which this sweep could otherwise recycle. */
static void pin_predecessors(task *survivor)
{
    survivor->ledger.pinning = true;
    const edge *edges = task_edges(survivor);
    for (uint32_t i = 0, count = survivor->edge_count; i < count; i++)
        task_pin(untag(edges[i]));
}

static void unpin_predecessors(domain *self, task *finished)
{
    finished->ledger.pinning = false;
    const edge *edges = task_edges(finished);
    for (uint32_t i = 0, count = finished->edge_count; i < count; i++)
        unpin(self, untag(edges[i]));
}

/* Newest first: a task that is seen to be done is then swept together with all its predecessors,
 * so a dropped buffer can go at the end, and no swept writer hides an unswept earlier one. */
void domain_sweep(domain *self)
{
    agent *outside = &self->runtime->outside;
    uint64_t begin = profile_begin(outside, HD_PROFILE_PHASE);
    task **live = self->live.items;
    uint32_t count = self->live.count;
    uint32_t kept_from = count;
    task *drops = NULL;
    for (uint32_t i = count; i-- > 0;) {
        if (i >= 16)
            __builtin_prefetch(live[i - 16]);
        task *one = live[i];
        uintptr_t state = load_acquire(&one->parked);
        if (!(state & TASK_DONE)) {
            if (!one->ledger.pinning)
                pin_predecessors(one);
            live[--kept_from] = one;
            continue;
        }
        if (unlikely(state & TASK_TROUBLED))
            sweep_trouble(self, one);
        if (unlikely(one->traits & TRAIT_DROPS)) {
            task_pin(one);
            one->next_parked = drops;
            drops = one;
        }
        one->ledger.id = 0;
        if (one->ledger.pinning)
            unpin_predecessors(self, one);
        unpin(self, one);
    }
    self->live.count = count - kept_from;
    if (kept_from)
        memmove(live, live + kept_from, self->live.count * sizeof(task *));

    while (drops) {
        task *drop = drops;
        drops = drop->next_parked;
        buffer_destroy(task_uses(drop)->buffer);
        unpin(self, drop);
    }
    profile_phase(outside, HD_PHASE_RECLAIM, begin, kept_from);
}

hd_status domain_resolve(domain *self, hd_task handle, task **live, failure **cause)
{
    *live = NULL;
    *cause = NULL;
    task *slot = handle.slot;
    if (!slot || !handle.id)
        return error_set(HD_INVALID, "the task handle is empty");
    if (slot->ledger.domain != self || handle.id > load_relaxed(&self->last_id))
        return error_set(HD_INVALID, "task %" PRIu64 " is of another runtime", handle.id);
    if (slot->ledger.id == handle.id) {
        *live = slot;
        return HD_OK;
    }
    uint32_t place = past_failures_before(self, handle.id);
    bool listed =
        place < self->past_failures.count && self->past_failures.items[place].id == handle.id;
    *cause = listed ? self->past_failures.items[place].cause : self->unattributed;
    return HD_OK;
}

static bool uses_buffer(const task *one, const hd_buffer *buffer)
{
    const use *uses = task_uses(one);
    for (uint32_t i = 0; i < one->use_count; i++) {
        if (uses[i].buffer == buffer)
            return true;
    }
    return false;
}

task *domain_last_unfinished(const domain *self, uint64_t before, const hd_buffer *buffer)
{
    uint32_t end = 0;
    for (uint32_t high = self->live.count; end < high;) {
        uint32_t middle = end + (high - end) / 2;
        if (self->live.items[middle]->ledger.id < before)
            end = middle + 1;
        else
            high = middle;
    }
    while (end-- > 0) {
        task *one = self->live.items[end];
        if (!task_is_done(one) && (!buffer || uses_buffer(one, buffer)))
            return one;
    }
    return NULL;
}

void domain_free(domain *self)
{
    groups_free(self);
    for (uint32_t i = 0; i < self->chunks.count; i++) {
        task *chunk = self->chunks.items[i];
        for (size_t slot = 0; slot < CHUNK_SLOTS; slot++) {
            outcome_clear(&chunk[slot].outcome);
            free(chunk[slot].ledger.spill);
        }
        free(chunk);
    }
    for (uint32_t i = 0; i < self->past_failures.count; i++)
        failure_drop(self->past_failures.items[i].cause);
    failure_drop(self->unreported);
    failure_drop(self->unattributed);
    free(self->free_slots.items);
    free(self->live.items);
    free(self->touches.items);
    free(self->edges.items);
    free(self->carved.items);
    free(self->groupings.items);
    free(self->gated_uses.items);
    free(self->cells.items);
    free(self->chunks.items);
    free(self->past_failures.items);
}
