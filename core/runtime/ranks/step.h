/* One call of the program that all ranks make, and the transfers that it comes to. */
#ifndef HEDDLE_RUNTIME_RANKS_STEP_H
#define HEDDLE_RUNTIME_RANKS_STEP_H

#include "estate.h"
#include "owners.h"
#include "ranks.h"

#include <heddle/owners.h>

/* Made by the first hd_own among several ranks. */
typedef struct owners {
    uint32_t last_version;
    uint64_t estates_made;
} owners;

typedef struct step {
    domain *top;
    ranks *ranks;
    const char *file;
    int line;
    uint32_t rank; /* where the task runs, or whom the call names; may be HD_EVERY_RANK */
    size_t deciding_use, deciding_byte; /* of a task: the first owned byte that it writes */

    /* The use in hand. */
    hd_buffer *buffer;
    box shape;
    hd_mode mode;
    size_t index;
    uint32_t version; /* for what it writes */
    bool keeps_some;  /* of what is to be forgotten */
} step;

/* Whether inference would accept the region at the top, in this scope. */
bool region_is_sound(const domain *top, const hd_region *region, const hd_scope *scope);

/* The action gets the step as its context. */
hd_status step_each(step *self, const hd_region *region, parcel_action act);
/* The same for a call that this rank may make alone; see estate_peek. */
hd_status step_peek(step *self, const hd_region *region, parcel_action act);

/* Each transfer carries the signature of the program so far: in its upper half a count of the facts
 * noted, which may wrap around, and in its lower half their hash. */
static inline void step_note(step *self, uint64_t fact)
{
    uint64_t before = self->ranks->signature;
    self->ranks->signature = ((before >> 32) + 1) << 32 | cell_hash(cell_hash(before) + fact) >> 32;
}

static inline bool signature_is_past(uint64_t ours, uint64_t theirs)
{
    return (uint32_t)((ours >> 32) - (theirs >> 32)) <= INT32_MAX;
}

void step_note_region(step *self, const hd_region *region);
uint32_t step_new_version(step *self);

/* What this rank's own tasks will have made of bytes that have no owner. */
enum {
    SOME_WRITTEN = 1,
    SOME_UNWRITTEN = 2
};
unsigned step_survey(const step *self, const box *shape);

/* Submits this rank's half, if it has one. `to` may be HD_EVERY_RANK. With no `shape` it carries
 * only the outcome of `*handle`, which on a receiving rank becomes the receive. */
hd_status step_transfer(step *self, const box *shape, uint32_t from, uint32_t to, hd_task *handle);

/* Parcel actions: refuses bytes that cannot be read; gives the step's rank a copy. */
hd_status step_check_read(parcel *one, void *context);
hd_status step_fetch(parcel *one, void *context);

/* For a step that failed halfway, on this rank alone: later transfers will fail too. */
hd_status step_end(step *self, hd_status status);

#endif
