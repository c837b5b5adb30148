#include "reserve.h"

#include "coherence.h"
#include "error.h"
#include "layout.h"
#include "runtime.h"

#include <inttypes.h>

/* The least that a stake needs: its own bytes, or with its leader a hull of those that overlap. */
typedef struct want {
    box shape;
    size_t leader;
} want;

static bool is_empty(const stake *one)
{
    return box_is_empty(&one->shape);
}

static residence *residence_behind(const stake *one)
{
    return load_acquire(&one->buffer->residence);
}

static bool merge_overlapping(const reservation *self, want *wants)
{
    bool merged = false;
    for (size_t i = 0; i < self->count; i++) {
        const hd_buffer *buffer = self->stakes[i].buffer;
        for (size_t k = i + 1; wants[i].leader == i && k < self->count; k++) {
            if (wants[k].leader != k || self->stakes[k].buffer != buffer ||
                !boxes_overlap(&wants[i].shape, &wants[k].shape))
                continue;
            wants[i].shape = layout_hull(&wants[i].shape, &wants[k].shape, buffer->size);
            for (size_t member = k; member < self->count; member++)
                wants[member].leader = wants[member].leader == k ? i : wants[member].leader;
            merged = true;
        }
    }
    return merged;
}

static bool flatten_awkward(const reservation *self, want *wants)
{
    bool flattened = false;
    for (size_t i = 0; i < self->count; i++) {
        box packed, *hull = &wants[wants[i].leader].shape;
        if (is_empty(&self->stakes[i]) || layout_of_operand(hull, &self->stakes[i].shape, &packed))
            continue;
        *hull = layout_flattened(hull);
        flattened = true;
    }
    return flattened;
}

static void plan_wants(const reservation *self, want *wants)
{
    for (size_t i = 0; i < self->count; i++) {
        const stake *one = &self->stakes[i];
        wants[i] = (want){is_empty(one) ? one->shape : box_simplified(one->shape), i};
    }
    while (merge_overlapping(self, wants) || flatten_awkward(self, wants))
        continue;
}

static bool is_wrapped_here(const reservation *self, const stake *one)
{
    const replica *wrapped = residence_behind(one)->wrapped;
    return wrapped && wrapped->on == self->on;
}

static hd_status check_total(const reservation *self, const want *wants, uint64_t *total)
{
    const queued *on = self->on;
    uint64_t largest = *total = self->extra_size ? pool_padded(on, self->extra_size) : 0;
    for (size_t i = 0; i < self->count && !queued_is_unified(on); i++) {
        if (wants[i].leader != i || is_empty(&self->stakes[i]) ||
            is_wrapped_here(self, &self->stakes[i]))
            continue;
        uint64_t size = pool_padded(on, box_bytes(&wants[i].shape));
        *total = add_saturating(*total, size);
        largest = MAX(largest, size);
    }
    if (*total > on->pool.capacity)
        return error_set(HD_NO_MEMORY, "it needs %" PRIu64 " bytes on %s, which has %" PRIu64,
                         *total, on->device->name, on->pool.capacity);
    if (largest > on->pool.largest)
        return error_set(HD_NO_MEMORY,
                         "it needs %" PRIu64 " bytes in one piece on %s, whose largest is %" PRIu64,
                         largest, on->device->name, on->pool.largest);
    return HD_OK;
}

static bool settle_in(const reservation *self, stake *one, replica *found)
{
    if (!found || found->leaving || !layout_of_operand(&found->shape, &one->shape, &one->packed))
        return false;
    one->replica = found;
    replica_pin(found, self->held);
    if (found->memory) {
        g_queue_unlink(&self->on->by_age, &found->on_device);
        g_queue_push_tail_link(&self->on->by_age, &found->on_device);
    }
    return true;
}

static void let_go(reservation *self)
{
    for (size_t i = 0; i < self->count; i++) {
        if (self->stakes[i].replica)
            replica_unpin(g_steal_pointer(&self->stakes[i].replica), self->held);
    }
    if (self->extra) {
        pool_give(self->on, g_steal_pointer(&self->extra));
        self->on->passing_pins--;
        memory_tell(self->on->runtime);
    }
}

/* Evicts one replica. Without any to evict, HD_NO_MEMORY and the error stay as they are. */
static hd_status make_room(const reservation *self)
{
    GList *link = self->evicts_nothing ? NULL : self->on->by_age.head;
    while (link && ((replica *)link->data)->pins)
        link = link->next;
    return link ? coherence_evict(link->data) : HD_NO_MEMORY;
}

static hd_status import(const reservation *self, residence *owner)
{
    queued *on = self->on;
    box all = box_of_range(0, owner->buffer->size);
    replica *added = replica_add(owner, on, &all, NULL);
    if (!added)
        return HD_NO_MEMORY;
    hd_place place;
    unsigned errors = *error_counter();
    hd_status status = on->table->import(on->state, on->device->index_in_plugin,
                                         load_acquire(&owner->buffer->data), all.width, &place);
    if (status) {
        replica_remove(added);
        return queued_failed(on, status, errors);
    }
    added->place = place;
    return HD_OK;
}

static hd_status add_replica(queued *on, residence *owner, const box *shape)
{
    allocation *memory;
    hd_status status = pool_take(on, box_bytes(shape), &memory);
    if (status || replica_add(owner, on, shape, memory))
        return status;
    pool_give(on, memory);
    return HD_NO_MEMORY;
}

/* With room to spare a buffer lives whole, so that whatever region comes next has a place. */
static hd_status add_for(const reservation *self, residence *owner, const box *shape,
                         uint64_t headroom)
{
    queued *on = self->on;
    if (queued_is_unified(on))
        return import(self, owner);
    box all = box_of_range(0, owner->buffer->size);
    hd_status status = HD_NO_MEMORY;
    if (!owner->on[on->number].count && box_bytes(shape) < all.width &&
        add_saturating(pool_padded(on, all.width), headroom) <= on->pool.capacity - on->pool.in_use)
        status = add_replica(on, owner, &all);
    if (status == HD_NO_MEMORY)
        status = add_replica(on, owner, shape);
    return status == HD_NO_MEMORY ? make_room(self) : status;
}

static bool is_evictable(const replica *one)
{
    return one->memory && !one->pins;
}

/* A frugal one evicts a replica that is larger than it needs. */
static hd_status place(const reservation *self, stake *one, const box *wanted, uint64_t headroom,
                       bool frugal)
{
    residence *owner = residence_behind(one);
    hd_status status = HD_OK;
    while (!status) {
        bool whole = true;
        replica *found = replica_within(owner, self->on, wanted, &whole);
        bool wasteful = frugal && found && is_evictable(found) &&
                        memcmp(&found->shape, wanted, sizeof *wanted) != 0;
        if (!whole)
            return error_no_memory("tracking a buffer's copies");
        if (!wasteful && settle_in(self, one, found))
            return HD_OK;
        if (!found)
            status = add_for(self, owner, wanted, frugal ? UINT64_MAX : headroom);
        else if (is_evictable(found) && !self->evicts_nothing)
            status = coherence_evict(found);
        else
            status = error_set(HD_NO_MEMORY, "on %s it needs bytes that are held in another shape",
                               self->on->device->name);
    }
    return status;
}

static bool needs_replica(const reservation *self, const stake *one)
{
    return !is_empty(one) && (!queued_is_unified(self->on) || self->on->table->import);
}

static hd_status take_extra(reservation *self)
{
    hd_status status = HD_OK;
    while (self->extra_size && !self->extra && !status) {
        status = pool_take(self->on, self->extra_size, &self->extra);
        if (status == HD_NO_MEMORY)
            status = make_room(self);
    }
    self->on->passing_pins += self->extra != NULL;
    return status;
}

/* The common case: everything has a place already. */
static bool find_all(reservation *self)
{
    bool whole = true;
    for (size_t i = 0; i < self->count && whole; i++) {
        stake *one = &self->stakes[i];
        whole = !needs_replica(self, one) ||
                settle_in(self, one,
                          replica_within(residence_behind(one), self->on, &one->shape, &whole));
    }
    return whole;
}

static hd_status place_all(reservation *self, const want *wants, uint64_t total, bool frugal)
{
    hd_status status = HD_OK;
    /* What is there already is pinned first, lest it be evicted for the rest. */
    for (size_t i = 0; i < self->count && !frugal; i++) {
        stake *one = &self->stakes[i];
        bool whole = true;
        if (needs_replica(self, one))
            settle_in(self, one,
                      replica_within(residence_behind(one), self->on, &one->shape, &whole));
    }
    for (size_t i = 0; i < self->count && !status; i++) {
        stake *one = &self->stakes[i];
        if (needs_replica(self, one) && !one->replica)
            status = place(self, one, &wants[wants[i].leader].shape, total, frugal);
    }
    if (status || (status = take_extra(self)))
        let_go(self);
    return status;
}

static hd_status explain_shortage(const reservation *self, uint64_t total)
{
    const queued *on = self->on;
    error_prefix("it needs %" PRIu64 " of the %" PRIu64 " bytes on %s%s", total, on->pool.capacity,
                 on->device->name, on->held_pins ? ", where the program has acquired some" : "");
    return on->held_pins && !self->held ? HD_STALLED : HD_NO_MEMORY;
}

static hd_status make_places(reservation *self, const want *wants, bool may_wait)
{
    queued *on = self->on;
    uint64_t total;
    hd_status status = check_total(self, wants, &total);
    for (bool frugal = false; !status;) {
        status = place_all(self, wants, total, frugal);
        if (status != HD_NO_MEMORY || self->evicts_nothing)
            return status;
        if (on->passing_pins && !may_wait)
            return HD_BUSY;
        if (on->passing_pins)
            memory_await(on->runtime);
        else if (frugal)
            return explain_shortage(self, total);
        else
            frugal = true;
        status = queued_is_lost(on) ? queued_report_loss(on) : HD_OK;
    }
    return status;
}

static hd_status reserve(reservation *self, bool may_wait)
{
    for (size_t i = 0; i < self->count; i++) {
        bool tracked = needs_replica(self, &self->stakes[i]) || self->on->runtime->checker;
        if (tracked && !residence_of(self->stakes[i].buffer))
            return HD_NO_MEMORY;
    }
    if (!self->extra_size && find_all(self))
        return HD_OK;
    let_go(self);
    want few[8] = {0};
    want *wants = self->count <= G_N_ELEMENTS(few) ? few : calloc(self->count, sizeof *wants);
    if (!wants)
        return error_no_memory("a task's operands");
    plan_wants(self, wants);
    hd_status status = make_places(self, wants, may_wait);
    if (wants != few)
        free(wants);
    return status;
}

static hd_status bring(const reservation *self, const stake *one, bool follows_queued)
{
    residence *owner = residence_behind(one);
    if (!owner || is_empty(one) || one->mode == STAKE_ROOM_ONLY)
        return HD_OK;
    /* A predecessor's promise may have been painted over, and only its end restores it. */
    if (follows_queued && owner->used_untracked)
        return HD_BUSY;
    owner->used_untracked |= one->mode == HD_UNTRACKED;
    bool unified = queued_is_unified(self->on);
    return one->mode == HD_WRITE
               ? HD_OK
               : coherence_fetch(owner, &one->shape, unified ? NULL : one->replica);
}

/* Nothing orders an untracked use, so its end is no time to claim. And host memory changes at once.
 */
static bool is_claimed_early(const reservation *self, const stake *one)
{
    return one->mode == HD_UNTRACKED || queued_is_unified(self->on);
}

static bool changes_bytes(const stake *one)
{
    return one->mode != HD_READ && one->mode != STAKE_ROOM_ONLY && !is_empty(one) &&
           residence_behind(one);
}

hd_status reservation_open(reservation *self, bool may_wait, bool follows_queued)
{
    queued *on = self->on;
    for (size_t i = 0; queued_is_unified(on) && i < self->count; i++) {
        if (!buffer_data(self->stakes[i].buffer))
            return HD_NO_MEMORY;
    }
    memory_lock(on->runtime);
    hd_status status = queued_is_lost(on) ? queued_report_loss(on) : reserve(self, may_wait);
    for (size_t i = 0; i < self->count && !status; i++)
        status = bring(self, &self->stakes[i], follows_queued);
    for (size_t i = 0; i < self->count && !status; i++) {
        const stake *one = &self->stakes[i];
        if (changes_bytes(one) && is_claimed_early(self, one))
            status = coherence_claim(residence_behind(one), &one->shape, on->space, one->mode);
    }
    if (status)
        let_go(self);
    memory_unlock(on->runtime);
    return status;
}

static bool is_claimed_late(const reservation *self, const stake *one)
{
    return changes_bytes(one) && !is_claimed_early(self, one);
}

/* What it also reads is there already. */
hd_status reservation_promise(const reservation *self)
{
    hd_status status = HD_OK;
    for (size_t i = 0; i < self->count && !status; i++) {
        const stake *one = &self->stakes[i];
        if (one->mode != HD_WRITE || !is_claimed_late(self, one))
            continue;
        memory_lock(self->on->runtime);
        status = coherence_promise(residence_behind(one), &one->shape, self->on->space);
        memory_unlock(self->on->runtime);
    }
    return status;
}

hd_status reservation_commit(reservation *self)
{
    hd_status status = HD_OK;
    memory_lock(self->on->runtime);
    for (size_t i = 0; i < self->count && !status; i++) {
        const stake *one = &self->stakes[i];
        if (is_claimed_late(self, one))
            status =
                coherence_claim(residence_behind(one), &one->shape, self->on->space, one->mode);
    }
    let_go(self);
    memory_unlock(self->on->runtime);
    return status;
}

void reservation_cancel(reservation *self)
{
    memory_lock(self->on->runtime);
    let_go(self);
    memory_unlock(self->on->runtime);
}

void stake_describe(const stake *self, const queued *on, hd_operand *operand, hd_place *place)
{
    const box *shape = self->replica ? &self->packed : &self->shape;
    unsigned char *host = queued_is_unified(on) ? load_acquire(&self->buffer->data) : NULL;
    *place = (hd_place){0};
    if (self->replica)
        *place =
            (hd_place){self->replica->place.handle, self->replica->place.offset + shape->offset};
    else if (!is_empty(self))
        *place = (hd_place){host, shape->offset};
    unsigned char *data = host ? host + shape->offset : NULL;
    if (!host && place->handle && (on->device->flags & HD_DEVICE_ADDRESSES))
        data = (unsigned char *)place->handle + place->offset;
    *operand = (hd_operand){data,         shape->width,  shape->rows,
                            shape->pitch, shape->planes, shape->plane_pitch};
}
