#include "coherence.h"

#include "error.h"
#include "layout.h"
#include "runtime.h"

/* Bytes, and the memories that have them. */
typedef struct piece {
    box shape;
    uint32_t holders;
} piece;

typedef ARRAY(piece) piece_list;
typedef ARRAY(move) move_list;

static hd_runtime *runtime_of(const residence *self)
{
    return self->buffer->runtime;
}

static hd_status out_of_memory(void)
{
    return error_no_memory("tracking a buffer's copies");
}

static bool is_in_transit(const residence *self, const box *shape)
{
    const transit *one = self->transits;
    while (one && !boxes_overlap(&one->shape, shape))
        one = one->next;
    return one != NULL;
}

static void end_transit(residence *self, const transit *ended)
{
    transit **link = &self->transits;
    while (*link != ended)
        link = &(*link)->next;
    *link = ended->next;
    memory_tell(runtime_of(self));
}

typedef struct brush {
    uint32_t kept, added;
    uint32_t needed; /* bytes that lack this are left alone */
} brush;

static uint32_t brushed(const brush *with, uint32_t colour)
{
    return with->needed & ~colour ? colour : (colour & with->kept) | with->added;
}

static bool recolour(history *found, const box *bytes, void *context)
{
    (void)bytes;
    found->colour = brushed(context, found->colour);
    return true;
}

static hd_status paint(residence *self, const box *shape, brush with)
{
    box simple = box_simplified(*shape);
    history *known = tracker_lookup(&self->current, &simple);
    if (known) {
        recolour(known, &simple, &with);
        return HD_OK;
    }
    const history *all = &self->current.whole;
    if (!self->current.map && brushed(&with, all->colour) == all->colour)
        return HD_OK;
    bool reshaped = false;
    tracker_prepare(&self->current, &simple, &reshaped);
    if (!tracker_visit(&self->current, &simple, recolour, &with))
        return out_of_memory();
    cell_list cells = {0};
    tracker_tidy(&self->current, &simple, &cells);
    free(cells.items);
    return HD_OK;
}

hd_status coherence_claim(residence *self, const box *shape, uint32_t space, uint32_t mode)
{
    while (is_in_transit(self, shape))
        memory_await(runtime_of(self));
    /* Nothing keeps writers away from an untracked use, so some bytes may have left again. */
    return paint(self, shape, (brush){.added = space, .needed = mode == HD_UNTRACKED ? space : 0});
}

hd_status coherence_promise(residence *self, const box *shape, uint32_t space)
{
    return paint(self, shape, (brush){.kept = UINT32_MAX, .added = space});
}

/* Finds the bytes that are missing from one memory, and are in one of some others. */
typedef struct survey {
    uint32_t missing_from, held_by;
    piece_list found;
    bool all_alike;
} survey;

static bool note_if_stale(history *found, const box *bytes, void *context)
{
    survey *self = context;
    bool stale = !(found->colour & self->missing_from) &&
                 (self->held_by == UINT32_MAX || (found->colour & self->held_by));
    self->all_alike &=
        stale && (!self->found.count || self->found.items[0].holders == found->colour);
    return !stale || array_push(&self->found, (piece){*bytes, found->colour});
}

/* Afterwards nobody else is copying what it found. */
static hd_status find_stale(residence *self, const box *shape, survey *result)
{
    for (;; memory_await(runtime_of(self))) {
        result->found.count = 0;
        result->all_alike = true;
        if (!(self->current.map ? tracker_visit(&self->current, shape, note_if_stale, result)
                                : note_if_stale(&self->current.whole, shape, result)))
            return out_of_memory();
        if (!result->found.count || !is_in_transit(self, shape))
            break;
    }
    if (result->found.count && result->all_alike) { /* one copy will do */
        result->found.items[0].shape = box_simplified(*shape);
        result->found.count = 1;
    }
    return HD_OK;
}

/* The moves between the host and one device. */
typedef struct itinerary {
    unsigned char *host;
    move_list moves;
} itinerary;

static bool add_moves(itinerary *self, replica *other, const box *bytes, const box *packed)
{
    for (size_t plane = 0; plane < bytes->planes; plane++) {
        hd_copy copy = {
            .host = self->host + bytes->offset + plane * bytes->plane_pitch,
            .host_pitch = bytes->pitch,
            .place = {other->place.handle, packed->offset + plane * packed->plane_pitch},
            .pitch = packed->pitch,
            .width = bytes->width,
            .rows = bytes->rows};
        if (!array_push(&self->moves, (move){copy, other}))
            return false;
    }
    return true;
}

/* A cell of the map of replicas always has a layout in its own. */
static bool add_cell(history *found, const box *bytes, void *context)
{
    box packed;
    return found->replica && layout_within(&found->replica->shape, bytes, &packed) &&
           add_moves(context, found->replica, bytes, &packed);
}

static bool add_piece(itinerary *self, residence *owner, const queued *on, const box *bytes)
{
    bool whole = true;
    box packed;
    replica *first = replica_within(owner, on, bytes, &whole);
    if (first && layout_within(&first->shape, bytes, &packed))
        return add_moves(self, first, bytes, &packed);
    return whole && tracker_visit(&owner->on[on->number].map, bytes, add_cell, self);
}

/* Copies the pieces that this device holds, or is to get, and takes them off the list. The caller
 * has a transit for them. */
static hd_status carry(residence *self, queued *on, uint32_t queue, piece_list *pieces)
{
    uint32_t from = queue == HD_QUEUE_IN ? HOST_SPACE : on->space;
    itinerary trip = {.host = buffer_data(self->buffer)};
    hd_status status = trip.host ? HD_OK : HD_NO_MEMORY;
    for (uint32_t i = 0; !status && i < pieces->count; i++) {
        if ((pieces->items[i].holders & from) &&
            !add_piece(&trip, self, on, &pieces->items[i].shape))
            status = out_of_memory();
    }
    if (!status && trip.moves.count) {
        for (uint32_t i = 0; i < trip.moves.count; i++)
            replica_pin(trip.moves.items[i].replica, false);
        memory_unlock(on->runtime);
        status = queued_copy(on, queue, trip.moves.items, trip.moves.count);
        memory_lock(on->runtime);
        for (uint32_t i = 0; i < trip.moves.count; i++)
            replica_unpin(trip.moves.items[i].replica, false);
    }
    free(trip.moves.items);
    uint32_t to = queue == HD_QUEUE_IN ? on->space : HOST_SPACE;
    for (uint32_t i = pieces->count; !status && i-- > 0;) {
        if (!(pieces->items[i].holders & from))
            continue;
        status = paint(self, &pieces->items[i].shape, (brush){.kept = UINT32_MAX, .added = to});
        pieces->items[i] = pieces->items[--pieces->count];
    }
    return status;
}

static hd_status report_lost(const residence *self, const piece *lost)
{
    const hd_runtime *runtime = runtime_of(self);
    for (uint32_t i = 0; i < runtime->queued_count; i++) {
        if (runtime->queued[i]->space & lost->holders)
            queued_report_loss(runtime->queued[i]);
    }
    AUTO_WORDS char *bytes = buffer_describe(self->buffer, &lost->shape);
    return error_prefix("%s had no other copy", bytes);
}

/* From whichever of these devices has them. */
static hd_status carry_home(residence *self, const box *shape, uint32_t devices)
{
    hd_runtime *runtime = runtime_of(self);
    survey stale = {.missing_from = HOST_SPACE, .held_by = devices};
    hd_status status = find_stale(self, shape, &stale);
    if (!status && stale.found.count) {
        transit mine = {*shape, self->transits};
        self->transits = &mine;
        for (uint32_t i = 0; i < runtime->queued_count && !status; i++) {
            queued *source = runtime->queued[i];
            if ((source->space & devices & ~HOST_SPACE) && !queued_is_lost(source))
                status = carry(self, source, HD_QUEUE_OUT, &stale.found);
            if (status == HD_DEVICE_LOST)
                status = HD_OK; /* another may have them too */
        }
        end_transit(self, &mine);
        if (!status && stale.found.count)
            status = report_lost(self, &stale.found.items[0]);
    }
    free(stale.found.items);
    return status;
}

/* A replica that holds all of the piece, on a device that `on` may copy from; or NULL. */
static replica *find_on_peer(residence *self, const piece *wanted, const queued *on, box *packed)
{
    const hd_runtime *runtime = runtime_of(self);
    for (uint32_t i = 0; i < runtime->queued_count && !(wanted->holders & HOST_SPACE); i++) {
        const queued *peer = runtime->queued[i];
        bool whole = true;
        bool suits = (peer->space & wanted->holders) &&
                     peer->device->plugin == on->device->plugin && !queued_is_lost(peer);
        replica *found = suits ? replica_within(self, peer, &wanted->shape, &whole) : NULL;
        if (found && !found->leaving && layout_within(&found->shape, &wanted->shape, packed))
            return found;
    }
    return NULL;
}

/* True if the piece has arrived. The caller has a transit for it, and a pin on `into`. */
static bool carry_from_peer(residence *self, const piece *wanted, replica *into)
{
    box from, to;
    replica *source = find_on_peer(self, wanted, into->on, &from);
    if (!source || !layout_within(&into->shape, &wanted->shape, &to))
        return false;
    move_list moves = {0};
    bool whole = true;
    for (size_t plane = 0; whole && plane < to.planes; plane++) {
        hd_copy copy = {
            .place = {into->place.handle, to.offset + plane * to.plane_pitch},
            .pitch = to.pitch,
            .peer = source->on->device->index_in_plugin,
            .peer_place = {source->place.handle, from.offset + plane * from.plane_pitch},
            .host_pitch = from.pitch,
            .width = to.width,
            .rows = to.rows};
        whole = array_push(&moves, (move){copy, into});
    }
    replica_pin(source, false);
    memory_unlock(runtime_of(self));
    whole = whole && queued_copy(into->on, HD_QUEUE_IN, moves.items, moves.count) == HD_OK;
    memory_lock(runtime_of(self));
    replica_unpin(source, false);
    free(moves.items);
    return whole && paint(self, &wanted->shape,
                          (brush){.kept = UINT32_MAX, .added = into->on->space}) == HD_OK;
}

/* Takes what has arrived off the list. */
static void bring_from_peers(residence *self, const box *shape, replica *into, piece_list *pieces)
{
    transit mine = {*shape, self->transits};
    self->transits = &mine;
    for (uint32_t i = pieces->count; i-- > 0;) {
        if (carry_from_peer(self, &pieces->items[i], into))
            pieces->items[i] = pieces->items[--pieces->count];
    }
    end_transit(self, &mine);
}

/* Other bytes go from one device to another by way of the host. */
static hd_status bring_through_host(residence *self, piece_list *pieces)
{
    hd_status status = HD_OK;
    for (uint32_t i = 0; i < pieces->count && (!status || status == HD_DEVICE_LOST); i++) {
        hd_status result = pieces->items[i].holders & HOST_SPACE
                               ? HD_OK
                               : carry_home(self, &pieces->items[i].shape, UINT32_MAX);
        status = result ? result : status;
    }
    return status;
}

static hd_status carry_in(residence *self, const box *shape, replica *into)
{
    queued *on = into->on;
    survey stale = {.missing_from = on->space, .held_by = UINT32_MAX};
    hd_status status = find_stale(self, shape, &stale);
    if (stale.found.count && !status && on->table->copy_from_peer)
        bring_from_peers(self, shape, into, &stale.found);
    if (stale.found.count && !status) {
        hd_status fetched = bring_through_host(self, &stale.found);
        held_error error = fetched ? error_take() : (held_error){0};
        status = find_stale(self, shape, &stale);
        transit mine = {*shape, self->transits};
        self->transits = &mine;
        if (!status)
            status = carry(self, on, HD_QUEUE_IN, &stale.found);
        end_transit(self, &mine);
        if (fetched) {
            error_restore(error);
            status = fetched;
        }
    }
    free(stale.found.items);
    return status;
}

hd_status coherence_fetch(residence *self, const box *shape, replica *into)
{
    return into ? carry_in(self, shape, into) : carry_home(self, shape, UINT32_MAX);
}

hd_status coherence_evict(replica *victim)
{
    residence *owner = victim->owner;
    queued *on = victim->on;
    victim->leaving = true;
    replica_pin(victim, false);
    hd_status status = carry_home(owner, &victim->shape, on->space);
    /* Others may have begun to copy from it meanwhile. */
    while (!status && victim->pins > 1)
        memory_await(on->runtime);
    if (!status)
        status = paint(owner, &victim->shape, (brush){.kept = ~on->space});
    replica_unpin(victim, false);
    victim->leaving = false;
    if (!status)
        replica_remove(victim);
    return status;
}

static bool add_holders(history *found, const box *bytes, void *holders)
{
    (void)bytes;
    *(uint32_t *)holders |= found->colour;
    return true;
}

uint32_t coherence_holders(hd_buffer *real, const box *shape)
{
    if (!load_acquire(&real->residence) || box_is_empty(shape))
        return HOST_SPACE;
    box simple = box_simplified(*shape);
    memory_lock(real->runtime);
    tracker *current = &load_relaxed(&real->residence)->current;
    const history *known = current->map ? tracker_lookup(current, &simple) : &current->whole;
    uint32_t holders = known ? known->colour : 0;
    if (!known && !tracker_visit(current, &simple, add_holders, &holders))
        holders = HOST_SPACE;
    memory_unlock(real->runtime);
    return holders;
}

hd_status coherence_bring_home(hd_buffer *real, const box *shape, uint32_t mode)
{
    memory_lock(real->runtime);
    residence *self = load_relaxed(&real->residence);
    self->used_untracked |= mode == HD_UNTRACKED;
    hd_status status = mode == HD_WRITE ? HD_OK : coherence_fetch(self, shape, NULL);
    if (!status && mode != HD_READ)
        status = coherence_claim(self, shape, HOST_SPACE, mode);
    memory_unlock(real->runtime);
    return status;
}
