#include "domain.h"

#include "error.h"
#include "group.h"
#include "scheduling/outlook.h"
#include "scope.h"
#include "spoil.h"
#include "window.h"

#include <heddle/tools.h>

#include <inttypes.h>

#define TOP_ID_BLOCK 4096
#define INNER_ID_BLOCK 32
#define INNER_SWEEP_BATCH 64
/* A larger payload is not kept for the slot's next task. */
#define KEPT_SPILL 2048

void domain_init(domain *self, hd_runtime *runtime, domain_kind kind, agent *linker)
{
    self->runtime = runtime;
    self->kind = kind;
    self->agent = linker;
}

void domain_reserve_ids(domain *self)
{
    if (self->kind == DOMAIN_RECORDING) { /* a task's id is its place, counted from 1 */
        self->last_reserved_id = UINT64_MAX;
        return;
    }
    /* Which spare nest a kernel gets is a matter of timing, and so would be its leftover ids. */
    uint64_t count = self->kind == DOMAIN_TOP      ? TOP_ID_BLOCK
                     : self->runtime->reproducible ? 1
                                                   : INNER_ID_BLOCK;
    self->last_id = atomic_fetch_add(&self->runtime->ids_reserved, count);
    self->last_reserved_id = self->last_id + count;
}

/* Most nests have only a few children. */
static size_t chunk_slots(uint32_t index)
{
    return index < 4 ? (size_t)4 << index : 64;
}

bool domain_add_slots(domain *self)
{
    size_t added = chunk_slots(self->chunks.count);
    size_t most = (self->chunks.count + 1) * added;
    if (!array_reserve(&self->free_slots, most) ||
        !array_reserve(&self->live, most - self->live.count))
        return false;
    task *chunk = allocate_apart(added * slot_size(self->runtime));
    if (!chunk || !array_push(&self->chunks, chunk)) {
        free(chunk);
        return false;
    }
    outlooks_attach(self->runtime, chunk, added);
    for (size_t i = added; i-- > 0;) {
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

/* A task that is skipped for an old failure must not hide a new one. */
static void note_unreported(domain *self, failure *cause)
{
    bool old = load_relaxed(&cause->reported);
    if (self->unreported && load_relaxed(&self->unreported->reported) != old) {
        if (old)
            return;
        failure_clear(&self->unreported);
    }
    failure_keep_earliest(&self->unreported, cause);
}

hd_status hd_set_failure_listener(hd_runtime *runtime, hd_failure_listener listen, void *context)
{
    hd_status status = runtime_check(runtime);
    if (status)
        return status;
    spin_lock(&runtime->domain.lock);
    runtime->domain.listen = listen;
    runtime->domain.listener = context;
    spin_unlock(&runtime->domain.lock);
    return HD_OK;
}

static void announce(const domain *self, const task *failed, failure *cause)
{
    if (cause->announced)
        return;
    if (cause != &failure_unrecorded)
        cause->announced = true;
    /* A sweep may meet a task that was skipped for the cause before the one that it arose in. */
    uint64_t origin = cause->depth > 1 ? cause->path[1] : failed->ledger.id;
    self->listen(self->listener, origin, &cause->error);
}

/* Later failures among its children or nodes show only in what they spoiled. */
static void announce_causes(const domain *self, const task *failed)
{
    announce(self, failed, failed->outcome.failure);
    for (const spoil *one = failed->outcome.spoils; one; one = one->next) {
        if (!failure_is_elision(one->cause))
            announce(self, failed, one->cause);
    }
}

static COLD void sweep_trouble(domain *self, task *troubled, struct past_failure **failures)
{
    self->had_trouble = true;
    spoil_histories(troubled);
    /* A join only passes on what its members spoiled, which one of them may have collected. */
    bool joins = (troubled->traits & TRAIT_CLOSES) && (troubled->traits & TRAIT_BARE);
    if (!troubled->outcome.failure || joins)
        return;
    note_unreported(self, troubled->outcome.failure);
    if (self->listen)
        announce_causes(self, troubled);
    if (troubled->ledger.chores & CHORE_SCOPE)
        scope_note_failure(troubled->ledger.scope, troubled->outcome.failure);
    if (troubled->ledger.named)
        past_gather(self->runtime, troubled, failures);
}

/* It may yet look at their slots, which this sweep could otherwise recycle. */
static void pin_predecessors(task *survivor)
{
    survivor->ledger.chores |= CHORE_UNPIN;
    const edge *edges = task_edges(survivor);
    for (uint32_t i = 0, count = survivor->edge_count; i < count; i++)
        task_pin(untag(edges[i]));
}

/* A task whose buffer or scope is to go is added to `afterwards`, pinned. */
static void do_chores(domain *self, task *finished, task **afterwards)
{
    uint8_t chores = finished->ledger.chores;
    finished->ledger.chores = 0;
    if (chores & CHORE_UNPIN) {
        const edge *edges = task_edges(finished);
        for (uint32_t i = 0, count = finished->edge_count; i < count; i++)
            unpin(self, untag(edges[i]));
    }
    if (likely(chores == CHORE_UNPIN))
        return;
    if (chores & CHORE_CANCELLED)
        atomic_fetch_sub(&self->runtime->cancelling, 1);
    if (chores & CHORE_BACKTRACE)
        free(g_steal_pointer(&finished->ledger.backtrace));
    if (chores & CHORE_AFTERWARDS) {
        task_pin(finished);
        finished->next_parked = *afterwards;
        *afterwards = finished;
    }
}

static bool is_named_by_a_releaser(const domain *self, const hd_buffer *buffer)
{
    for (uint32_t i = 0; i < self->live.count; i++) {
        const task *one = self->live.items[i];
        for (uint32_t u = 0; (task_signals(one) & SIGNAL_RELEASED_EARLY) && u < one->use_count;
             u++) {
            if (task_uses(one)[u].buffer == buffer)
                return true;
        }
    }
    return false;
}

/* Oldest first, so a scope outlasts the drops of its scratch. A task that released a buffer early
 * may outlive its drop. */
static void do_afterwards(domain *self, task *list, bool any_releases)
{
    while (list) {
        task *one = list;
        list = one->next_parked;
        if (any_releases && (one->traits & TRAIT_DROPS) &&
            is_named_by_a_releaser(self, task_uses(one)->buffer)) {
            one->next_parked = self->postponed_drops;
            self->postponed_drops = one;
            continue;
        }
        if (one->traits & TRAIT_DROPS)
            buffer_destroy(task_uses(one)->buffer);
        else
            scope_swept(task_released_scope(one));
        unpin(self, one);
    }
}

/* Newest first: a task that is seen to be done is then swept together with all its predecessors,
 * so a dropped buffer can go at the end, and no swept writer hides an unswept earlier one. */
void domain_sweep(domain *self)
{
    uint64_t begin = self->kind == DOMAIN_TOP ? profile_begin(self->agent, HD_PROFILE_PHASE) : 0;
    task **live = self->live.items;
    uint32_t count = self->live.count;
    uint32_t kept_from = count;
    task *afterwards = NULL;
    struct past_failure *failures = NULL;
    uintptr_t survivors_states = 0;
    for (uint32_t i = count; i-- > 0;) {
        if (i >= 16)
            __builtin_prefetch(live[i - 16]);
        task *one = live[i];
        uintptr_t state = load_acquire(&one->parked);
        if (!(state & TASK_DONE)) {
            if (!(one->ledger.chores & CHORE_UNPIN))
                pin_predecessors(one);
            live[--kept_from] = one;
            survivors_states |= state;
            continue;
        }
        if (unlikely(state & TASK_TROUBLED))
            sweep_trouble(self, one, &failures);
        one->ledger.id = 0;
        if (one->ledger.chores)
            do_chores(self, one, &afterwards);
        unpin(self, one);
    }
    self->live.count = count - kept_from;
    if (kept_from)
        memmove(live, live + kept_from, self->live.count * sizeof(task *));

    if (unlikely(failures))
        past_remember(self->runtime, failures);
    bool any_releases = survivors_states & TASK_RELEASING;
    do_afterwards(self, g_steal_pointer(&self->postponed_drops), any_releases);
    do_afterwards(self, afterwards, any_releases);
    if (unlikely(self->has_orphans))
        buffers_destroy_orphans(self);
    if (begin)
        profile_phase(self->agent, HD_PHASE_RECLAIM, begin, kept_from);
}

void domain_look_after(domain *self)
{
    uint64_t submitted = load_relaxed(&self->submitted);
    if (submitted < self->check_at)
        return;
    if (self->kind == DOMAIN_TOP) {
        window_check(self->runtime);
        return;
    }
    domain_sweep(self);
    self->check_at = submitted + MAX(self->live.count, INNER_SWEEP_BATCH);
}

hd_status domain_of_handle(hd_runtime *runtime, hd_task handle, domain **found)
{
    if (!handle.id)
        return error_set(HD_INVALID, "the task handle is empty");
    if (!handle.slot)
        return error_set(HD_INVALID,
                         "the handle of a recorded task serves only in `after`, in its graph");
    *found = ((const task *)handle.slot)->ledger.domain;
    if ((*found)->runtime != runtime)
        return error_set(HD_INVALID, "task %" PRIu64 " is of another runtime", handle.id);
    return HD_OK;
}

static bool passes(const task *one, task_filter filter)
{
    if (filter.scope)
        return (one->ledger.chores & CHORE_SCOPE) && one->ledger.scope == filter.scope;
    const use *uses = task_uses(one);
    for (uint32_t i = 0; i < one->use_count; i++) {
        if (uses[i].buffer == filter.buffer)
            return true;
    }
    return !filter.buffer;
}

bool domain_uses(const domain *self, const hd_buffer *buffer)
{
    for (uint32_t i = 0; i < self->live.count; i++) {
        if (passes(self->live.items[i], (task_filter){.buffer = buffer}))
            return true;
    }
    return groups_are_open_on(self, buffer);
}

task *domain_last_unfinished(const domain *self, uint64_t before, task_filter filter)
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
        if (!task_is_done(one) && passes(one, filter))
            return one;
    }
    return NULL;
}

void domain_free(domain *self)
{
    groups_free(self);
    scopes_free(self);
    buffers_free(self);
    for (uint32_t i = 0; i < self->views.count; i++)
        buffer_delete(self->views.items[i]);
    free(self->views.items);
    for (uint32_t i = 0; i < self->chunks.count; i++) {
        task *chunk = self->chunks.items[i];
        for (size_t slot = 0; slot < chunk_slots(i); slot++) {
            outcome_clear(&chunk[slot].outcome);
            outlook_free(&chunk[slot]);
            free(chunk[slot].ledger.spill);
            free(chunk[slot].ledger.backtrace);
        }
        free(chunk);
    }
    failure_drop(self->unreported);
    free(self->free_slots.items);
    free(self->live.items);
    free(self->touches.items);
    free(self->edges.items);
    free(self->carved.items);
    free(self->groupings.items);
    free(self->own_uses.items);
    free(self->cells.items);
    free(self->owners);
    free(self->chunks.items);
}
