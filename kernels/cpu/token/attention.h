/* What attention's two methods share. Both go through the keys a tile at a time, and keep for each
 * query its largest score so far, its sum of weights and its weighted sum of values.
 *
 * A query is one head of one token. The queries of a cache head are numbered through the tokens.
 * Tiles start at multiples of KEYS, so a query's result does not depend on which others go with it.
 */
#ifndef HEDDLE_KERNELS_CPU_TOKEN_ATTENTION_H
#define HEDDLE_KERNELS_CPU_TOKEN_ATTENTION_H

#include "../simd/carver.h"
#include "../simd/weights.h"
#include "tokens.h"

#include <float.h>
#include <math.h>

#define LINE 64 /* bytes */
#define KEYS 64
/* A product of panels sums STEP rows at once. NEON needs a register for each row's factor. */
#define STEP (LANES == 16 ? 8 : 4)
#define PANEL_VECTORS (LANES == 4 ? 4 : 3)
#define PANEL (PANEL_VECTORS * LANES) /* queries */
#define MOST_QUERIES 192              /* in a piece; whole panels */

typedef struct attention {
    const hd_call *call;
    const hd_attention_args *args;
    const hd_operand *queries, *tokens, *results;
    const float *slopes; /* or NULL */
    cache cache;
    size_t group;  /* query heads to a cache head */
    size_t padded; /* the head size, in whole vectors of any set */
} attention;

/* Queries of one cache head, whose tokens follow each other in one sequence. */
typedef struct piece {
    span queries;
    size_t cache_head;
    size_t row;   /* of some token of these or before them, with no break between */
    token start;  /* that token */
    bool goes_on; /* this block does the next cache head next */
} piece;

typedef struct query {
    const float *from;
    float *result;
    float slope;
    int64_t position;
} query;

static inline query query_of(const attention *self, const piece *work, size_t number)
{
    size_t row = number / self->group;
    size_t head = work->cache_head * self->group + number % self->group;
    size_t column = head * self->cache.head_size;
    return (query){(const float *)operand_row(self->queries, row) + column,
                   (float *)operand_row(self->results, row) + column,
                   self->slopes ? self->slopes[head] * LOG2_E : 0,
                   work->start.position + (int64_t)(row - work->row)};
}

/* Neither end falls as the position rises. */
static inline span positions_seen(const hd_attention_args *args, int64_t position)
{
    size_t at = (size_t)position;
    span seen = {0, args->flags & HD_CAUSAL ? at + 1 : args->length};
    if (args->window) {
        seen.end = smaller(seen.end, at + args->window);
        seen.begin = smaller(seen.end, at < args->window ? 0 : at + 1 - args->window);
    }
    return seen;
}

/* The part of a tile from `begin` on. It is empty if that is `end`. */
static inline span tile_from(size_t begin, size_t end)
{
    return (span){begin, smaller(end, (begin / KEYS + 1) * KEYS)};
}

/* `offsets` are the differences between two positions, either way round. */
INLINE vfloat with_alibi(vfloat scores, vfloat slopes, vuint offsets)
{
    return vf_fma(vf_magnitude(__builtin_convertvector((vint)offsets, vfloat)), -slopes, scores);
}

/* For fewer than PANEL queries of one token. Its vectors lie along a head. */
hd_status ISA(attend_singly)(const attention *self, const piece *work);
size_t ISA(singly_scratch)(const attention *self);

/* For up to MOST_QUERIES. Its vectors lie across queries. */
hd_status ISA(attend_in_panels)(const attention *self, const piece *work);
size_t ISA(panels_scratch)(const attention *self);

#endif
