/* Finds room on a device for all that a task or an acquire needs, or for none of it. */
#ifndef HEDDLE_RUNTIME_RESERVE_H
#define HEDDLE_RUNTIME_RESERVE_H

#include "replica.h"

/* As a mode: the region needs a place, but no bytes move. */
#define STAKE_ROOM_ONLY 0

/* One region, and where the device has it. */
typedef struct stake {
    hd_buffer *buffer; /* never a view */
    box shape;
    uint32_t mode;
    replica *replica; /* pinned; NULL if the region is empty, or needs none */
    box packed;       /* the region, within the replica */
} stake;

typedef struct reservation {
    queued *on;
    stake *stakes;
    size_t count;
    size_t extra_size; /* for scratch and workspace */
    allocation *extra;
    bool held; /* by the program */
    bool evicts_nothing;
} reservation;

/* These take the memory lock. */

/* Reserves it all, and brings what is read. HD_BUSY, unless it may wait, if there will be room only
 * when other work ends. HD_STALLED if a task must wait for the program to release an acquire.
 * HD_NO_MEMORY if there will be none. After a failure nothing is reserved. */
hd_status reservation_open(reservation *self, bool may_wait, bool follows_queued);
/* What it writes is about to be written on the device. */
hd_status reservation_promise(const reservation *self);
/* Each gives the room up: after that has been written, or with nothing changed. */
hd_status reservation_commit(reservation *self);
void reservation_cancel(reservation *self);

/* What a kernel or the program sees of a stake. */
void stake_describe(const stake *self, const queued *on, hd_operand *operand, hd_place *place);

#endif
