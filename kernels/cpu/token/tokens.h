/* Where tokens are, in their sequences and in a cache. */
#ifndef HEDDLE_KERNELS_CPU_TOKEN_TOKENS_H
#define HEDDLE_KERNELS_CPU_TOKEN_TOKENS_H

#include "../simd/floats.h"
#include "../simd/sizes.h"

typedef struct token {
    int32_t sequence;
    int64_t position;
} token;

/* `table` is the optional operand. */
static inline token token_at(const hd_operand *table, uint32_t position, size_t row)
{
    if (!table->width)
        return (token){0, (int64_t)position + (int64_t)row};
    const int32_t *entry = operand_row(table, row);
    return (token){entry[0], (int64_t)position + entry[1]};
}

typedef struct cache {
    const hd_operand *pages, *keys, *values;
    uint32_t page_size; /* 0 without pages */
    uint32_t type;
    size_t head_size;
} cache;

static inline size_t cache_heads(const cache *self)
{
    size_t planes = self->keys->planes;
    return planes == 1 ? self->keys->width / float_size(self->type) / self->head_size : planes;
}

/* One head's keys or values, a row for each slot. */
typedef struct head_rows {
    char *first;
    size_t pitch;
} head_rows;

static inline head_rows cache_head(const cache *self, const hd_operand *side, size_t head)
{
    size_t step = side->planes == 1 ? self->head_size * float_size(self->type) : side->plane_pitch;
    return (head_rows){(char *)side->data + head * step, side->pitch};
}

static inline char *slot_row(head_rows head, size_t slot)
{
    return head.first + slot * head.pitch;
}

/* These three fail the call if an index is out of range. */
hd_status ISA(check_position)(const hd_call *call, token one, size_t row);
hd_status ISA(check_token)(const hd_call *call, const cache *self, token one, size_t row);
/* The slots of as many of the first positions as lie in one page. check_token must have passed the
 * sequence. */
hd_status ISA(find_slots)(const hd_call *call, const cache *self, int32_t sequence, span positions,
                          span *slots);

hd_status ISA(rope)(const hd_call *call);
hd_status ISA(attention)(const hd_call *call);
size_t ISA(attention_scratch)(const hd_call *call);
uint32_t ISA(attention_blocks)(const hd_call *call, uint32_t workers);

#endif
