/* Where data lie, and how they move, on a machine with several memories. */
#ifndef HEDDLE_CLI_LAB_SIM_MEMORIES_H
#define HEDDLE_CLI_LAB_SIM_MEMORIES_H

#include "world.h"

/* The urgency of a transfer that a task waits for. Those of prefetches are greater. */
#define NEEDED 0

/* Of one datum. Each mask has a bit for each memory. */
typedef struct copies {
    uint64_t valid;
    uint64_t coming;
    uint64_t resident;       /* takes room there; kept only for memories that can fill */
    uint32_t first_transfer; /* or 0 */
} copies;

/* A datum's place among those that a memory could evict: the resident ones that nothing pins. */
typedef struct tenancy {
    uint32_t older, newer, pins;
} tenancy;

/* A memory that is too small for all the data. */
typedef struct room {
    uint64_t free;
    uint64_t leaving;   /* bytes that are being written back */
    tenancy *tenancies; /* for each datum, and one more that closes the ring */
    job_queue line;
} room;

typedef struct memories {
    copies *copies;
    uint64_t can_fill; /* the memories that have a room */
    uint64_t to_serve; /* those whose lines may be able to move */
    room rooms[HD_MAX_MEMORIES];
    struct traffic *traffic;
} memories;

/* memories.c */

void memories_open(world *self);
void memories_close(world *self);
/* Finds room for a job's operands and fetches them, with job_has_operand for each, and for the
 * room. */
void memories_admit(world *self, job *work);
/* The job has ended: what it wrote is now only in its memory. */
void memories_release(world *self, const job *work);
/* What a task with no worker writes is the program's doing, so it is then in the program's memory.
 */
void memories_pass_join(world *self, uint32_t index);
void memories_prefetch(world *self, uint32_t index, uint32_t memory, uint64_t needed_at);
/* Called last at each moment, when all that wants room or a link is known. */
void memories_move(world *self);

/* A pinned copy keeps its room. One that was written back is the next to go. */
void pin(world *self, uint32_t datum, uint32_t memory);
void unpin(world *self, uint32_t datum, uint32_t memory, bool was_written_back);

/* transfers.c */

void traffic_open(world *self);
void traffic_close(world *self);
/* Brings a datum to a memory that has room for it but no valid copy, or hastens it if it is on its
 * way. `waiting` may be NULL. */
void fetch(world *self, uint32_t datum, uint32_t memory, uint64_t urgency, job *waiting);
/* Copies a datum from its only holder to the program's memory. */
void write_back(world *self, uint32_t datum);
/* The datum has been overwritten. */
void cancel_transfers(world *self, uint32_t datum);
void start_transfers(world *self);
void link_is_free(world *self, uint32_t index);
void transfer_arrives(world *self, uint32_t index);

#endif
