/* Who owns each byte of a buffer, and who else has a copy. Every rank keeps the same map, cut in
 * the same places, so that senders and receivers agree on the pieces without a word. */
#ifndef HEDDLE_RUNTIME_RANKS_ESTATE_H
#define HEDDLE_RUNTIME_RANKS_ESTATE_H

#include "tracker.h"

#include <glib.h>

/* Constant, and within an estate equal only to itself. */
typedef struct custody {
    hash_link listed;
    bool is_used; /* scratch for collecting the others */
    uint32_t owner;
    uint32_t copy_count;
    uint32_t copies[]; /* ranks, rising */
} custody;

/* Bytes that are alike. */
typedef struct parcel {
    box shape;
    const custody *custody; /* NULL if they have no owner */
    /* Names the use that wrote them last, so that no transfer mixes sound bytes with spoiled ones.
     * Zero if they are unwritten, or have no owner. */
    uint32_t version;
} parcel;

typedef struct estate {
    tracker map;
    hashtable custodies;
    size_t collect_at;
    uint64_t serial; /* the same on every rank */
} estate;

/* NULL if memory is short. */
estate *estate_new(size_t size, uint64_t serial);
void estate_free(estate *self);

/* These change a parcel's custody, unless memory is short: the owner alone has the bytes, or one
 * more rank has them. */
hd_status estate_give(estate *self, parcel *one, uint32_t owner);
hd_status estate_share(estate *self, parcel *one, uint32_t rank);
bool custody_includes(const custody *self, uint32_t rank);

/* Calls `act` for the parcels of a valid box until it fails, and keeps the changes that it makes to
 * them. A NULL estate has no owners. Every rank must make the same calls. */
typedef hd_status (*parcel_action)(parcel *one, void *context);
hd_status estate_each(estate *self, const box *shape, parcel_action act, void *context);
/* For one rank alone, so it cuts and changes nothing. Parcels may reach beyond the box. */
hd_status estate_peek(estate *self, const box *shape, parcel_action act, void *context);

#endif
