#include "estate.h"

#include "error.h"

#define SPARE_CUSTODIES 64

static size_t custody_size(size_t copy_count)
{
    return sizeof(custody) + copy_count * sizeof(uint32_t);
}

static guint custody_hash(const void *key)
{
    const custody *self = key;
    guint hash = self->owner;
    for (uint32_t i = 0; i < self->copy_count; i++)
        hash = hash * 1000003U + self->copies[i] + 1;
    return hash;
}

static gboolean custody_equal(const void *first, const void *second)
{
    const custody *a = first;
    const custody *b = second;
    return a->copy_count == b->copy_count && memcmp(a, b, custody_size(a->copy_count)) == 0;
}

static GHashTable *custodies_new(void)
{
    return g_hash_table_new_full(custody_hash, custody_equal, g_free, NULL);
}

estate *estate_new(size_t size, uint64_t serial)
{
    estate *self = g_new(estate, 1);
    *self = (estate){.custodies = custodies_new(), .collect_at = SPARE_CUSTODIES, .serial = serial};
    tracker_init(&self->map, size, false);
    return self;
}

void estate_free(estate *self)
{
    if (!self)
        return;
    tracker_free(&self->map);
    g_hash_table_destroy(self->custodies);
    g_free(self);
}

static const custody *intern(estate *self, const custody *wanted)
{
    custody *known = g_hash_table_lookup(self->custodies, wanted);
    if (!known) {
        known = g_memdup2(wanted, custody_size(wanted->copy_count));
        g_hash_table_add(self->custodies, known);
    }
    return known;
}

const custody *estate_sole(estate *self, uint32_t owner)
{
    return intern(self, &(custody){.owner = owner});
}

bool custody_includes(const custody *self, uint32_t rank)
{
    uint32_t i = 0;
    while (i < self->copy_count && self->copies[i] < rank)
        i++;
    return self->owner == rank || (i < self->copy_count && self->copies[i] == rank);
}

const custody *estate_share(estate *self, const custody *before, uint32_t rank)
{
    if (custody_includes(before, rank))
        return before;
    custody *after = g_malloc(custody_size(before->copy_count + 1));
    memcpy(after, before, custody_size(before->copy_count));
    uint32_t place = after->copy_count++;
    for (; place && after->copies[place - 1] > rank; place--)
        after->copies[place] = after->copies[place - 1];
    after->copies[place] = rank;
    const custody *known = intern(self, after);
    g_free(after);
    return known;
}

static bool keep_custody(history *found, const box *piece, void *tables)
{
    (void)piece;
    GHashTable **old_and_new = tables;
    if (found->custody && g_hash_table_steal(old_and_new[0], found->custody))
        g_hash_table_add(old_and_new[1], (void *)found->custody);
    return true;
}

/* Among many ranks, a long program could come by ever new sets of them. */
static void collect_custodies(estate *self)
{
    if (g_hash_table_size(self->custodies) <= self->collect_at)
        return;
    GHashTable *old_and_new[] = {self->custodies, custodies_new()};
    tracker_visit_all(&self->map, keep_custody, (void *)old_and_new);
    g_hash_table_destroy(old_and_new[0]);
    self->custodies = old_and_new[1];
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
                           : error_no_memory("the owners of a region");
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
