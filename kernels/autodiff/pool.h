/* A tape's buffers. One that is given back goes out again at once, and the runtime orders the tasks
 * of its next life after those of its last. So the order of submission fixes the peak of memory,
 * and no scheduler can raise it by running ahead, with a recomputation, say. */
#ifndef HEDDLE_KERNELS_AUTODIFF_POOL_H
#define HEDDLE_KERNELS_AUTODIFF_POOL_H

#include <heddle/graph.h>
#include <heddle/tensor.h>

#include <glib.h>

typedef struct block block;

/* A tensor, with a share in its buffer. The block is NULL if that is the program's. */
typedef struct share {
    hd_tensor tensor;
    block *block;
} share;

typedef struct pool {
    hd_runtime *runtime;
    hd_graph *record;
    GQueue used;  /* by this step, in the order of first use */
    GQueue spare; /* those of them that are free again */
    GQueue left;  /* by the step before, in its order */
    GHashTable *by_buffer;
    size_t bytes;
} pool;

void pool_init(pool *self, hd_runtime *runtime, hd_graph *record);
/* Ends every share. */
void pool_next_step(pool *self);
void pool_clear(pool *self);

/* A dense, uninitialised tensor with the type and shape of `like`. */
hd_status pool_take(pool *self, const hd_tensor *like, share *taken);
/* Whether the tensor lies in a buffer of the pool's in which nobody has a share. */
bool pool_is_free(const pool *self, const hd_tensor *tensor);
/* A new share in any other tensor. */
share pool_share(pool *self, hd_tensor tensor);
/* The tensor stays, as a description. Giving back twice does nothing. */
void pool_give_back(pool *self, share *given);

/* Whether writing it would change no other tensor. */
bool share_is_sole(const share *self);

#endif
