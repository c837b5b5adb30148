/* A device keeps a box of a buffer packed: its rows lie side by side. */
#ifndef HEDDLE_RUNTIME_LAYOUT_H
#define HEDDLE_RUNTIME_LAYOUT_H

#include "box.h"

/* Where `inner` lies among the packed bytes of `outer`, which is simplified. False if it sticks
 * out, or would have no regular pitches there. Neither is empty. */
bool layout_within(const box *outer, const box *inner, box *packed);

/* The same for an operand, whose elements must also stay as well aligned as on the host. */
bool layout_of_operand(const box *outer, const box *inner, box *packed);

/* A small simplified box that holds both of these, which are simplified. */
box layout_hull(const box *a, const box *b, size_t buffer_size);

/* A range in which every operand within the box has a layout. */
box layout_flattened(const box *shape);

#endif
