/* Infers edges from what tasks use, in serial order. As in the runtime, each family has histories
 * of its own, and counts as one task outside. */
#ifndef HEDDLE_CLI_LAB_READ_HAZARDS_H
#define HEDDLE_CLI_LAB_READ_HAZARDS_H

#include "builder.h"

typedef struct hazards hazards;

hazards *hazards_new(builder *target);
void hazards_free(hazards *self);

/* Each is for the accesses from `first_access` to the top of the builder's stack. */

/* Adds the tasks that they must follow to `found`. It may add joins to the dag. */
void hazards_find(hazards *self, size_t first_access, index_list *found);
/* They were those of a task that began at `begin`, and whose family ends with `end`. */
void hazards_note(hazards *self, size_t first_access, uint32_t end, uint64_t begin);

/* Around the children of `parent`. Leaving withdraws the parent's uses of what they used. */
void hazards_enter(hazards *self);
void hazards_leave(hazards *self, uint32_t parent);

/* Chains the members of each commute group in the order in which they ran. */
void hazards_chain_groups(hazards *self, edge_list *edges);

#endif
