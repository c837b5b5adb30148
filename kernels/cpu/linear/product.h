/* The product of a few rows of weights with a tile of tokens. Each row has a lane of its own, so
 * its sums do not depend on which rows it is grouped with. */
#ifndef HEDDLE_KERNELS_CPU_LINEAR_PRODUCT_H
#define HEDDLE_KERNELS_CPU_LINEAR_PRODUCT_H

#include "../simd/sizes.h"
#include "integers.h"

#define CACHE_LINE 64
#define RUN 32
#define MOST_TOKENS 96 /* in a tile */
#define MOST_VECTORS 2
#define PANEL_DEPTH 256

/* RUN activations, rounded for one type of weights. A tile has each token's first run, then each
 * one's second, and so on. */
typedef struct rounded_run {
    int8_t q[RUN];
    float scale; /* NaN if an activation is not finite */
    union {
        float sum;         /* of the activations, for weights that have a minimum */
        int32_t starts[2]; /* for the others: what cancels their zero, for each of their scales */
    };
} rounded_run;

/* From one token to the next in a tile of floats, which is padded with zeros. The extra line keeps
 * the tokens out of each other's cache sets. */
static inline size_t float_pitch(size_t k)
{
    return round_up(k, CACHE_LINE / sizeof(uint16_t)) + CACHE_LINE / sizeof(float);
}

typedef struct product {
    const uint8_t *rows[MOST_VECTORS * LANES];
    size_t ahead; /* bytes from each weight to one that is worth prefetching */
    size_t k;
    size_t tokens;
    const void *tile;
    vfloat *panel; /* room for PANEL_DEPTH by MOST_VECTORS */
} product;

/* Sets sums[v MOST_TOKENS + t] for vector v of the rows and token t. */
typedef void product_function(const product *job, vfloat *sums);

typedef struct weight_format {
    product_function *few;  /* one vector of rows, for a few tokens */
    product_function *many; /* `vectors` of them */
    uint32_t vectors;
    uint32_t scales; /* in a run; 0 unless the type is quantised */
    bool has_minimum;
    int zero; /* the number that stands for a weight of zero */
} weight_format;

const weight_format *ISA(quantised_format)(uint32_t type);
const weight_format *ISA(float_format)(uint32_t type);

/* A token's activations are x factor gain. The gain may be NULL. */
typedef struct token {
    const float *x, *gain;
    float factor;
    size_t k;
} token;

float ISA(norm_factor)(const float *x, size_t k, float epsilon);
void ISA(round_token)(const token *from, const weight_format *format, rounded_run *to, size_t step);
void ISA(copy_token)(const token *from, float *to);

/* The address may lie outside the operand, where a pointer may not. */
INLINE void prefetch(const void *start, size_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)start + offset)); // NOLINT(*-no-int-to-ptr)
}

INLINE void prefetch_rows(const uint8_t *const *rows, size_t offset)
{
    UNROLLED
    for (int i = 0; i < LANES; i++)
        prefetch(rows[i], offset);
}

#endif
