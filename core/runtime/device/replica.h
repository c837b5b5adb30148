/* Where a buffer's bytes are. A buffer gets a residence when a device first uses it; until then
 * they are all on the host. Everything here is used under the runtime's memory lock, which is never
 * held during a copy. */
#ifndef HEDDLE_RUNTIME_REPLICA_H
#define HEDDLE_RUNTIME_REPLICA_H

#include "buffer.h"
#include "queued.h"

/* A set of memories has this bit, and one for each queued device with its own. */
#define HOST_SPACE 1U

/* Room on a device for a box of a buffer. The replicas of one buffer on one device are disjoint, so
 * operands that overlap share one. */
typedef struct replica {
    struct residence *owner;
    queued *on;
    box shape; /* simplified */
    hd_place place;
    allocation *memory; /* NULL if it is the program's own, or imported */
    uint32_t pins;
    bool leaving; /* it is being written back, and is then evicted */
    GList on_device, in_residence;
} replica;

/* Bytes that some thread is copying, which nobody else may copy or overwrite meanwhile. */
typedef struct transit {
    box shape;
    struct transit *next;
} transit;

typedef struct residence {
    hd_buffer *buffer;
    tracker current; /* a byte's colour is the set of memories that have its latest value */
    transit *transits;
    replica *wrapped;    /* the program's own memory on a device */
    bool used_untracked; /* so bytes may be claimed under a running task */
    bool retiring;
    GQueue replicas;
    GList in_runtime;
    struct {
        tracker map; /* a byte's history names its replica */
        uint32_t count;
    } on[]; /* by the number of the queued device */
} residence;

void memory_lock(hd_runtime *runtime);
void memory_unlock(hd_runtime *runtime);
/* Sleeps until a transit or a pin has gone. */
void memory_await(hd_runtime *runtime);
void memory_tell(hd_runtime *runtime);

/* Makes it if need be; NULL, with the error set, if memory is short. */
residence *residence_of(hd_buffer *real);
/* It has no replicas left. */
void residence_free(residence *self);

/* No replica overlaps the shape. Without `memory`, set its `place`. NULL as above. */
replica *replica_add(residence *owner, queued *on, const box *shape, allocation *memory);
/* It is not pinned. Whatever is current only there is lost. */
void replica_remove(replica *self);
/* One of those that overlap the box, or NULL; `*whole` is cleared if memory is short. */
replica *replica_within(residence *owner, const queued *on, const box *shape, bool *whole);

/* A pin is held if only the program can end it. */
void replica_pin(replica *self, bool held);
void replica_unpin(replica *self, bool held);

#endif
