#include "estate.h"

#include "error.h"

#define SPARE_CUSTODIES 64

static size_t custody_size(size_t copy_count)
{
    return sizeof(custody) + copy_count * sizeof(uint32_t);
}

static hd_status out_of_memory(void)
{
    return error_no_memory("the owners of a region");
}

estate *estate_new(size_t size, uint64_t serial)
{
    estate *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (estate){.collect_at = SPARE_CUSTODIES, .serial = serial};
    tracker_init(&self->map, size, false);
    return self;
}

void estate_free(estate *self)
{
    if (!self)
        return;
    tracker_free(&self->map);
    hashtable_free_all(&self->custodies, free);
    free(self);
}

/* `wanted` stays the caller's. */
static hd_status assign(estate *self, parcel *one, const custody *wanted)
{
    size_t size = custody_size(wanted->copy_count);
    size_t copies_size = wanted->copy_count * sizeof *wanted->copies;
    uint64_t key = hash_bytes(wanted->copies, copies_size) + wanted->owner;
    custody *known = hashtable_find(&self->custodies, key);
    while (known && (known->owner != wanted->owner || known->copy_count != wanted->copy_count ||
                     memcmp(known->copies, wanted->copies, copies_size) != 0))
        known = hashtable_find_another(&known->listed);
    if (!known && (known = malloc(size))) {
        memcpy(known, wanted, size);
        hashtable_add(&self->custodies, &known->listed, key);
    }
    if (!known)
        return out_of_memory();
    one->custody = known;
    return HD_OK;
}

hd_status estate_give(estate *self, parcel *one, uint32_t owner)
{
    return assign(self, one, &(custody){.owner = owner});
}

bool custody_includes(const custody *self, uint32_t rank)
{
    uint32_t i = 0;
    while (i < self->copy_count && self->copies[i] < rank)
        i++;
    return self->owner == rank || (i < self->copy_count && self->copies[i] == rank);
}

hd_status estate_share(estate *self, parcel *one, uint32_t rank)
{
    const custody *before = one->custody;
    if (custody_includes(before, rank))
        return HD_OK;
    custody *after = malloc(custody_size(before->copy_count + 1));
    if (!after)
        return out_of_memory();
    memcpy(after, before, custody_size(before->copy_count));
    uint32_t place = after->copy_count++;
    for (; place && after->copies[place - 1] > rank; place--)
        after->copies[place] = after->copies[place - 1];
    after->copies[place] = rank;
    hd_status status = assign(self, one, after);
    free(after);
    return status;
}

static bool mark_used(history *found, const box *piece, void *unused)
{
    (void)piece;
    (void)unused;
    if (found->custody)
        ((custody *)found->custody)->is_used = true;
    return true;
}

/* Among many ranks, a long program could come by ever new sets of them. */
static void collect_custodies(estate *self)
{
    if (self->custodies.count <= self->collect_at)
        return;
    tracker_visit_all(&self->map, mark_used, NULL);
    for (custody *one = hashtable_after(&self->custodies, NULL), *next; one; one = next) {
        next = hashtable_after(&self->custodies, &one->listed);
        if (one->is_used) {
            one->is_used = false;
        } else {
            hashtable_remove(&self->custodies, &one->listed);
            free(one);
        }
    }
    self->collect_at = SPARE_CUSTODIES + 2 * (self->map.map ? self->map.map->count : 1);
}

static hd_status act_on(history *found, const box *shape, parcel_action act, void *context)
{
    parcel one = {*shape, found->custody, found->colour};
    hd_status status = act(&one, context);
    found->custody = one.custody;
    found->colour = one.version;
    return status;
}

/* Cells that are all alike make one parcel, and so one transfer. */
static hd_status act_on_cells(estate *self, const box *shape, const cell_list *cells,
                              parcel_action act, void *context)
{
    history *first = &cells->items[0]->history;
    bool alike = true;
    for (uint32_t i = 1; alike && i < cells->count; i++)
        alike = history_same(first, &cells->items[i]->history);
    hd_status status = alike ? act_on(first, shape, act, context) : HD_OK;
    for (uint32_t i = alike; i < cells->count && !status; i++) {
        box piece = cell_box(self->map.map, cells->items[i]);
        if (alike)
            cells->items[i]->history = *first;
        else
            status = act_on(&cells->items[i]->history, &piece, act, context);
    }
    return status;
}

hd_status estate_each(estate *self, const box *shape, parcel_action act, void *context)
{
    if (box_is_empty(shape))
        return HD_OK;
    box simple = box_simplified(*shape);
    if (!self)
        return act(&(parcel){.shape = simple}, context);
    collect_custodies(self);
    history *known = tracker_lookup(&self->map, &simple);
    if (known)
        return act_on(known, &simple, act, context);

    cell_list cells = {0};
    bool reshaped = false;
    tracker_prepare(&self->map, &simple, &reshaped);
    hd_status status = tracker_carve(&self->map, &simple, &cells, &reshaped)
                           ? act_on_cells(self, &simple, &cells, act, context)
                           : out_of_memory();
    tracker_tidy(&self->map, &simple, &cells);
    free(cells.items);
    return status;
}

typedef struct peek {
    const box *shape;
    parcel_action act;
    void *context;
    hd_status status;
} peek;

static bool peek_at(history *found, const box *piece, void *context)
{
    peek *self = context;
    if (boxes_overlap(piece, self->shape))
        self->status = self->act(&(parcel){*piece, found->custody, found->colour}, self->context);
    return self->status == HD_OK;
}

hd_status estate_peek(estate *self, const box *shape, parcel_action act, void *context)
{
    if (box_is_empty(shape))
        return HD_OK;
    box simple = box_simplified(*shape);
    history *known = tracker_lookup(&self->map, &simple);
    if (known)
        return act(&(parcel){simple, known->custody, known->colour}, context);
    peek looking = {&simple, act, context, HD_OK};
    tracker_visit_all(&self->map, peek_at, &looking);
    return looking.status;
}
