/* The cache's slots, and storing to them. */
#include "tokens.h"

#include <inttypes.h>

hd_status ISA(check_position)(const hd_call *call, token one, size_t row)
{
    if (one.position < 0 || one.position > INT32_MAX)
        return call->fail("token %zu is at position %" PRId64 ", which is not from 0 to %d", row,
                          one.position, INT32_MAX);
    return HD_OK;
}

hd_status ISA(check_token)(const hd_call *call, const cache *self, token one, size_t row)
{
    size_t sequences = self->page_size ? self->pages->rows : 1;
    if ((size_t)one.sequence >= sequences)
        return call->fail("token %zu is of sequence %d, but the number of sequences is %zu", row,
                          one.sequence, sequences);
    return ISA(check_position)(call, one, row);
}

hd_status ISA(find_slots)(const hd_call *call, const cache *self, int32_t sequence, span positions,
                          span *slots)
{
    size_t size = self->page_size;
    size_t slot_count = self->keys->rows;
    size_t room = size ? self->pages->width / sizeof(int32_t) * size : slot_count;
    if (positions.end > room)
        return call->fail("position %zu of sequence %d is past the %zu that the %s",
                          positions.end - 1, sequence, room, size ? "pages hold" : "cache holds");
    *slots = positions;
    if (!size)
        return HD_OK;
    size_t at = positions.begin;
    int32_t page = ((const int32_t *)operand_row(self->pages, (size_t)sequence))[at / size];
    size_t count = smaller(positions.end - at, size - at % size);
    slots->begin = (size_t)page * size + at % size;
    slots->end = slots->begin + count;
    if (page < 0 || slots->end > slot_count)
        return call->fail(
            "position %zu of sequence %d lies in page %d, outside the cache's %zu slots",
            at + count - 1, sequence, page, slot_count);
    return HD_OK;
}

static hd_status store_kv(const hd_call *call)
{
    const hd_store_kv_args *args = call->args;
    const hd_operand *given = call->operands;
    cache to = {&given[3], &given[4], &given[5], args->page_size, args->type, args->head_size};
    size_t heads = cache_heads(&to);
    span rows = block_span(call, given[0].rows, 1);
    for (size_t row = rows.begin; row < rows.end && heads; row++) {
        token one = token_at(&given[2], args->position, row);
        span position = {(size_t)one.position, (size_t)one.position + 1};
        span slot = {0};
        hd_status status = ISA(check_token)(call, &to, one, row);
        if (status != HD_OK ||
            (status = ISA(find_slots)(call, &to, one.sequence, position, &slot)) != HD_OK)
            return status;
        for (size_t side = 0; side < 2; side++) {
            const float *from = operand_row(&given[side], row);
            for (size_t head = 0; head < heads; head++)
                narrow_floats(to.type,
                              slot_row(cache_head(&to, &given[4 + side], head), slot.begin),
                              from + head * to.head_size, to.head_size);
        }
    }
    return HD_OK;
}

/* Only the first operand's size says how much work there is, and a token is not divided. */
static uint32_t token_blocks(const hd_call *call, uint32_t workers)
{
    const hd_operand *first = &call->operands[0];
    return blocks_for(smaller(first->rows, first->rows * first->width / BLOCK_BYTES), workers);
}

const cpu_kernel ISA(token_kernels)[] = {
    {HD_OP_ROPE, .run = ISA(rope), .blocks = token_blocks},
    {HD_OP_STORE_KV, .run = store_kv, .blocks = token_blocks},
    {HD_OP_ATTENTION, .run = ISA(attention), .scratch_size = ISA(attention_scratch),
     .blocks = ISA(attention_blocks)},
    {0},
};
