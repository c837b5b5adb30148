/* Covers tensors of any strides with as few tasks as their boxes allow. */
#ifndef HEDDLE_KERNELS_TENSOR_WALK_H
#define HEDDLE_KERNELS_TENSOR_WALK_H

#include "job.h"

#define MOST_WALKED 7

/* The dimensions of a box. */
enum {
    COLUMNS,
    ROWS,
    PLANES,
    LEVELS
};

typedef struct walked {
    size_t operand;
    hd_mode mode;
    hd_tensor tensor;
    bool
        broadcasts; /* whether the operator lets one of its columns, rows or planes serve for all */
    hd_region inner; /* what the levels that are not free cover, at the tensor's start */
} walked;

/* The tensors have one rank. The last has the full extent on each axis that is walked, and the
 * others have that or 1. One that is written and has 1 gets a sum: if its mode is HD_WRITE, that is
 * HD_READWRITE for each piece after the first that reaches the same elements. */
typedef struct walk {
    walked tensors[MOST_WALKED];
    size_t count;
    uint32_t axes;   /* a bit for each that is walked */
    uint32_t levels; /* a bit for each that is free to take one of those */
    hd_status (*submit)(job *self);
} walk;

/* One element, as `inner`. */
hd_region first_element(const hd_tensor *tensor);

/* A tensor that is walked element by element, and does not broadcast. */
static inline walked elements_of(size_t operand, hd_mode mode, const hd_tensor *tensor)
{
    return (walked){operand, mode, *tensor, false, first_element(tensor)};
}

static inline walked *walk_add(walk *plan, size_t operand, hd_mode mode, const hd_tensor *tensor)
{
    plan->tensors[plan->count] = elements_of(operand, mode, tensor);
    return &plan->tensors[plan->count++];
}

/* Sets the job's uses to each piece in turn, and submits it. */
hd_status walk_run(job *self, const walk *plan);

#endif
