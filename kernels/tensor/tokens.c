/* The gather and the operators on tokens, for tensors. Each is one task. */
#include "gradient.h"

#include <inttypes.h>
#include <math.h>

/* [m, heads, head size] as m rows. */
static hd_status use_heads(job *self, size_t operand, hd_mode mode, const hd_tensor *tensor)
{
    hd_tensor rows =
        hd_tensor_reshape(*tensor, HD_SHAPE(tensor->shape[0], tensor->shape[1] * tensor->shape[2]));
    if (rows.flaw)
        return job_refuse(self, "%s needs each token's heads side by side",
                          self->task.op->operands[operand].name);
    return job_use(self, operand, mode, rows);
}

/* As one plane if it can be, and otherwise as a plane for each head. */
static hd_status use_cache(job *self, size_t operand, hd_mode mode, const hd_kv_cache *cache)
{
    hd_region unused;
    hd_tensor by_head[] = {hd_tensor_transpose(cache->keys, 0, 1),
                           hd_tensor_transpose(cache->values, 0, 1)};
    bool has_planes = tensor_as_box(by_head[0], &unused) && tensor_as_box(by_head[1], &unused);
    for (size_t i = 0; i < 2; i++)
        if (has_planes ? job_use(self, operand + i, mode, by_head[i])
                       : use_heads(self, operand + i, mode, i ? &cache->values : &cache->keys))
            return HD_INVALID;
    return HD_OK;
}

/* Sets the operand `tokens`, and binds the position if it is to be. */
static hd_status use_positions(job *self, size_t operand, const hd_positions *at)
{
    if (at->is_bound && !self->via.record)
        return job_refuse(self, "its position is bound, but it is not being recorded");
    if (at->is_bound)
        self->binding =
            (hd_binding){self->task.op->bindable_offset, at->scalars_offset, sizeof at->position};
    return job_use(self, operand, HD_READ, at->tokens);
}

/* The tensors have been checked. `flags` are the operator's, besides those of `desc`. */
static hd_status turn(job *self, const hd_rope_desc *desc, uint32_t flags, hd_mode mode)
{
    if (desc->flags & ~(uint64_t)HD_HALVES)
        return job_refuse(self, "it does not take the flags 0x%" PRIx64,
                          desc->flags & ~(uint64_t)HD_HALVES);
    if (use_heads(self, 0, HD_READ, &desc->x) || job_use(self, 1, HD_READ, desc->frequencies) ||
        use_positions(self, 2, &desc->at) || use_heads(self, 3, mode, &desc->y))
        return HD_INVALID;
    self->task.args.rope = (hd_rope_args){.type = HD_F32,
                                          .flags = (uint32_t)desc->flags | flags,
                                          .position = desc->at.position,
                                          .head_size = saturated(desc->x.shape[2])};
    return job_submit(self);
}

static hd_status rope(job *self, const hd_rope_desc *desc)
{
    if (JOB_CHECK(self, {"x", &desc->x, HD_F32, 3, OPERAND_INPUT},
                  {"the frequencies", &desc->frequencies, HD_F32, 1, OPERAND_INPUT},
                  {"the tokens", &desc->at.tokens, HD_I32, 2, OPERAND_OPTIONAL},
                  {"y", &desc->y, HD_F32, 3, OPERAND_IN_PLACE}) ||
        job_expect(self, "y", &desc->y, &desc->x, false))
        return HD_INVALID;
    return turn(self, desc, 0, HD_WRITE);
}
DEFINE_OPERATOR(rope, hd_rope_desc, rope_operator)

static hd_status rope_backward(job *self, const hd_rope_backward_desc *desc)
{
    const hd_gradient *dx = &desc->dx;
    if (JOB_CHECK_GRADIENTS(
            self,
            INPUTS({"dy", &desc->dy, HD_F32, 3, OPERAND_INPUT},
                   {"the frequencies", &desc->frequencies, HD_F32, 1, OPERAND_INPUT},
                   {"the tokens", &desc->at.tokens, HD_I32, 2, OPERAND_OPTIONAL}),
            {"dx", dx, &desc->dy, &desc->dy}))
        return HD_INVALID;
    if (!gradient_is_wanted(dx))
        return HD_OK;
    hd_rope_desc back = {desc->dy, desc->frequencies, dx->to, desc->at, desc->flags};
    return turn(self, &back, HD_INVERSE | (dx->adds ? HD_ACCUMULATE : 0), gradient_mode(dx));
}
DEFINE_OPERATOR(rope_backward, hd_rope_backward_desc, rope_operator)

/* Whether the cache suits heads of this size. */
static hd_status check_cache(const job *self, const hd_kv_cache *cache, size_t head_size)
{
    hd_tensor like = cache->keys;
    like.shape[2] = head_size;
    return job_expect(self, "the cache's keys", &cache->keys, &like, false)
               ? HD_INVALID
               : job_expect(self, "the cache's values", &cache->values, &like, false);
}

static hd_status store_kv(job *self, const hd_store_kv_desc *desc)
{
    const hd_kv_cache *cache = &desc->cache;
    hd_tensor stored = cache->keys;
    stored.shape[0] = desc->keys.shape[0];
    if (JOB_CHECK(self, {"the keys", &desc->keys, HD_F32, 3, OPERAND_INPUT},
                  {"the values", &desc->values, HD_F32, 3, OPERAND_INPUT},
                  {"the tokens", &desc->at.tokens, HD_I32, 2, OPERAND_OPTIONAL},
                  {"the pages", &cache->pages, HD_I32, 2, OPERAND_OPTIONAL},
                  {"the cache's keys", &cache->keys, ANY, 3, OPERAND_UPDATED},
                  {"the cache's values", &cache->values, cache->keys.type, 3, OPERAND_UPDATED}) ||
        job_expect(self, "the values", &desc->values, &desc->keys, false) ||
        check_cache(self, cache, desc->keys.shape[2]) ||
        job_expect(self, "the keys", &desc->keys, &stored, false) ||
        use_heads(self, 0, HD_READ, &desc->keys) || use_heads(self, 1, HD_READ, &desc->values) ||
        use_positions(self, 2, &desc->at) || job_use(self, 3, HD_READ, cache->pages) ||
        use_cache(self, 4, HD_READWRITE, cache))
        return HD_INVALID;
    self->task.args.store_kv = (hd_store_kv_args){.type = cache->keys.type,
                                                  .position = desc->at.position,
                                                  .head_size = saturated(desc->keys.shape[2]),
                                                  .page_size = saturated(cache->page_size)};
    return job_submit(self);
}
DEFINE_OPERATOR(store_kv, hd_store_kv_desc, store_kv_operator)

static hd_status attention(job *self, const hd_attention_desc *desc)
{
    const hd_kv_cache *cache = &desc->cache;
    size_t head_size = desc->q.shape[2];
    if (JOB_CHECK(self, {"q", &desc->q, HD_F32, 3, OPERAND_INPUT},
                  {"the cache's keys", &cache->keys, ANY, 3, OPERAND_INPUT},
                  {"the cache's values", &cache->values, cache->keys.type, 3, OPERAND_INPUT},
                  {"the tokens", &desc->at.tokens, HD_I32, 2, OPERAND_OPTIONAL},
                  {"the pages", &cache->pages, HD_I32, 2, OPERAND_OPTIONAL},
                  {"the slopes", &desc->slopes, HD_F32, 1, OPERAND_OPTIONAL},
                  {"y", &desc->y, HD_F32, 3, OPERAND_RESULT}) ||
        job_expect(self, "y", &desc->y, &desc->q, false) || check_cache(self, cache, head_size) ||
        use_heads(self, 0, HD_READ, &desc->q) || use_cache(self, 1, HD_READ, cache) ||
        use_positions(self, 3, &desc->at) || job_use(self, 4, HD_READ, cache->pages) ||
        job_use(self, 5, HD_READ, desc->slopes) || use_heads(self, 6, HD_WRITE, &desc->y))
        return HD_INVALID;
    bool lacks_length = !desc->length && !(desc->flags & HD_CAUSAL);
    if (lacks_length && !tensor_is_absent(&cache->pages))
        return job_refuse(self, "with pages it needs HD_CAUSAL or a length");
    self->task.args.attention =
        (hd_attention_args){.type = cache->keys.type,
                            .flags = desc->flags,
                            .position = desc->at.position,
                            .head_size = saturated(head_size),
                            .page_size = saturated(cache->page_size),
                            .length = lacks_length ? saturated(cache->keys.shape[0]) : desc->length,
                            .window = desc->window,
                            .scale = desc->scale != 0 ? desc->scale : 1 / sqrtf((float)head_size)};
    return job_submit(self);
}
DEFINE_OPERATOR(attention, hd_attention_desc, attention_operator)

static hd_status gather(job *self, const hd_gather_desc *desc)
{
    const hd_tensor *indices = &desc->indices;
    if (JOB_CHECK(self, {"the table", &desc->table, ANY, 2, OPERAND_INPUT},
                  {"the indices", indices, HD_I32, 1, OPERAND_INPUT},
                  {"y", &desc->y, HD_F32, 2, OPERAND_RESULT}) ||
        job_use(self, 0, HD_READ, desc->table) ||
        job_use(self, 1, HD_READ, hd_tensor_reshape(*indices, HD_SHAPE(indices->shape[0], 1))) ||
        job_use(self, 2, HD_WRITE, desc->y))
        return HD_INVALID;
    self->task.args.head.type = desc->table.type;
    return job_submit(self);
}
DEFINE_OPERATOR(gather, hd_gather_desc, gather_operator)
