/* A rank's state, and the steps that change it. */
#ifndef EXAMPLES_TRAIN_TRAINER_H
#define EXAMPLES_TRAIN_TRAINER_H

#include "corpus.h"
#include "model.h"

#include <heddle/graph.h>

typedef enum held {
    TOKENS, /* and their targets */
    PLACES,
    FREQUENCIES,
    CONTROLS,
    LOSS,
    /* These are as long as the model. */
    GRADIENTS, /* to be summed over ranks; free between steps, and takes no memory until used */
    WEIGHTS,
    FIRST_MOMENT,
    SECOND_MOMENT,
    /* DiLoCo's, and the same on all ranks. */
    OUTER_WEIGHTS,
    OUTER_MOMENTUM,
    HELD_COUNT
} held;

static inline size_t held_count(const recipe *plan)
{
    return plan->local_steps ? HELD_COUNT : OUTER_WEIGHTS;
}

typedef struct method {
    bool is_eager;
    bool recomputes;
} method;

typedef struct trainer {
    hd_runtime *runtime;
    hd_ops *ops;
    hd_where where;
    const model *network;
    method how;
    share part;
    hd_tensor tensors[HELD_COUNT];
    hd_buffer *buffers[HELD_COUNT];
    size_t held_count;
    hd_graph *step; /* NULL if eager */
    hd_tape *tape;  /* kept if eager, since it holds the activations' buffers */
} trainer;

/* About the most memory that a rank needs. */
double trainer_bytes(const model *network, method how, share part);

/* It starts from the first weights, and keeps to `device` unless that is NULL. Free it even if this
 * fails. */
HD_MUST_CHECK hd_status trainer_create(trainer *self, hd_runtime *runtime, hd_ops *ops,
                                       const char *device, const model *network, method how);
void trainer_free(trainer *self);

/* Takes a step, from 1, and waits for it. The ranks' losses add up to that of the batch. */
HD_MUST_CHECK hd_status trainer_step(trainer *self, const corpus *data, size_t step, float *loss);
/* DiLoCo's outer step, after which all ranks have the same weights. It does not wait. */
HD_MUST_CHECK hd_status trainer_outer_step(trainer *self);

#endif
