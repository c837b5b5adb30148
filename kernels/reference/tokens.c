/* RoPE, the KV cache and attention. */
#include "reference.h"

#include <stdlib.h>

typedef struct token {
    int64_t sequence, position;
} token;

static hd_status find_token(const hd_call *call, size_t table, uint32_t position, size_t row,
                            token *found)
{
    matrix tokens = operand(call, table, HD_I32);
    *found = (token){0, position + (int64_t)row};
    if (tokens.columns)
        *found = (token){(int64_t)matrix_at(&tokens, 0, row, 0),
                         position + (int64_t)matrix_at(&tokens, 0, row, 1)};
    if (found->position < 0 || found->position > INT32_MAX)
        return call->fail("token %zu is at position %lld", row, (long long)found->position);
    return HD_OK;
}

typedef struct cache {
    matrix keys, values, pages;
    size_t head_size, heads;
    int64_t page_size;
} cache;

static cache cache_of(const hd_call *call, size_t keys, size_t pages, uint32_t head_size,
                      uint32_t page_size)
{
    uint32_t type = ((const hd_plain_args *)call->args)->type;
    matrix k = operand(call, keys, type);
    return (cache){k,         operand(call, keys + 1, type),    operand(call, pages, HD_I32),
                   head_size, k.planes * k.columns / head_size, page_size};
}

/* A head's plane is its number, which a cache of one plane ignores. */
static size_t first_column(const cache *of, size_t head)
{
    return of->keys.planes == 1 ? head * of->head_size : 0;
}

static hd_status find_slot(const hd_call *call, const cache *in, token at, size_t *slot)
{
    int64_t found = at.sequence == 0 ? at.position : -1;
    if (in->page_size) {
        size_t page = (size_t)(at.position / in->page_size);
        found = -1;
        if ((size_t)at.sequence < in->pages.rows && page < in->pages.columns)
            found = (int64_t)matrix_at(&in->pages, 0, (size_t)at.sequence, page) * in->page_size +
                    at.position % in->page_size;
    }
    *slot = (size_t)found;
    if (*slot >= in->keys.rows)
        return call->fail("position %lld of sequence %lld has no slot in the cache",
                          (long long)at.position, (long long)at.sequence);
    return HD_OK;
}

hd_status reference_rope(const hd_call *call)
{
    const hd_rope_args *args = call->args;
    matrix x = operand(call, 0, HD_F32);
    matrix frequencies = operand(call, 1, HD_F32);
    matrix y = operand(call, 3, HD_F32);
    size_t pairs = frequencies.columns;
    double direction = args->flags & HD_INVERSE ? -1 : 1;
    bool adds = args->flags & HD_ACCUMULATE;
    for (size_t row = 0; row < x.rows; row++) {
        token at;
        hd_status status = find_token(call, 2, args->position, row, &at);
        if (status != HD_OK)
            return status;
        for (size_t head = 0; head < x.columns; head += args->head_size) {
            for (size_t i = 0; i < pairs; i++) {
                double angle =
                    direction * ((float)at.position * (float)matrix_at(&frequencies, 0, 0, i));
                size_t first = head + (args->flags & HD_HALVES ? i : 2 * i);
                size_t second = first + (args->flags & HD_HALVES ? pairs : 1);
                double a = matrix_at(&x, 0, row, first);
                double b = matrix_at(&x, 0, row, second);
                matrix_put_or_add(adds, &y, 0, row, first, a * cos(angle) - b * sin(angle));
                matrix_put_or_add(adds, &y, 0, row, second, a * sin(angle) + b * cos(angle));
            }
            for (size_t i = head + 2 * pairs; i < head + args->head_size; i++)
                matrix_put_or_add(adds, &y, 0, row, i, matrix_at(&x, 0, row, i));
        }
    }
    return HD_OK;
}

hd_status reference_store_kv(const hd_call *call)
{
    const hd_store_kv_args *args = call->args;
    matrix keys = operand(call, 0, HD_F32);
    matrix values = operand(call, 1, HD_F32);
    cache kept = cache_of(call, 4, 3, args->head_size, args->page_size);
    for (size_t row = 0; row < keys.rows; row++) {
        token at;
        size_t slot = 0;
        hd_status status = find_token(call, 2, args->position, row, &at);
        if (status != HD_OK || (status = find_slot(call, &kept, at, &slot)) != HD_OK)
            return status;
        for (size_t i = 0; i < keys.columns; i++) {
            size_t head = i / kept.head_size;
            size_t column = first_column(&kept, head) + i % kept.head_size;
            matrix_put(&kept.keys, head, slot, column, matrix_at(&keys, 0, row, i));
            matrix_put(&kept.values, head, slot, column, matrix_at(&values, 0, row, i));
        }
    }
    return HD_OK;
}

/* One head of one token. The first pass finds the highest score, and the second sums. */
static hd_status attend(const hd_call *call, const cache *kept, token at, size_t row, size_t head)
{
    const hd_attention_args *args = call->args;
    matrix q = operand(call, 0, HD_F32);
    matrix slopes = operand(call, 5, HD_F32);
    matrix o = operand(call, 6, HD_F32);
    size_t size = args->head_size;
    size_t shared = head * size * kept->heads / q.columns;
    size_t column = first_column(kept, shared);
    int64_t end = args->flags & HD_CAUSAL ? at.position + 1 : args->length;
    int64_t begin =
        args->window && at.position >= args->window ? at.position - args->window + 1 : 0;
    if (args->window && end > at.position + args->window)
        end = at.position + args->window;

    double highest = -INFINITY;
    double total = 0;
    double sums[HD_MAX_HEAD_SIZE] = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t j = begin; j < end; j++) {
            size_t slot = 0;
            hd_status status = find_slot(call, kept, (token){at.sequence, j}, &slot);
            if (status != HD_OK)
                return status;
            double score = 0;
            for (size_t i = 0; i < size; i++)
                score += matrix_at(&q, 0, row, head * size + i) *
                         matrix_at(&kept->keys, shared, slot, column + i);
            score =
                args->scale * score - element_or(&slopes, head, 0) * (double)llabs(at.position - j);
            if (pass == 0) {
                highest = fmax(highest, score);
                continue;
            }
            double weight = exp(score - highest);
            total += weight;
            for (size_t i = 0; i < size; i++)
                sums[i] += weight * matrix_at(&kept->values, shared, slot, column + i);
        }
    }
    for (size_t i = 0; i < size; i++)
        matrix_put(&o, 0, row, head * size + i, begin < end ? sums[i] / total : 0);
    return HD_OK;
}

hd_status reference_attention(const hd_call *call)
{
    const hd_attention_args *args = call->args;
    matrix q = operand(call, 0, HD_F32);
    cache kept = cache_of(call, 1, 4, args->head_size, args->page_size);
    hd_status status = HD_OK;
    for (size_t row = 0; row < q.rows && status == HD_OK; row++) {
        token at;
        status = find_token(call, 3, args->position, row, &at);
        for (size_t head = 0; head * args->head_size < q.columns && status == HD_OK; head++)
            status = attend(call, &kept, at, row, head);
    }
    return status;
}
