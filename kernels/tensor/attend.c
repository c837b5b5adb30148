/* Attention within whole sequences, and its gradients, on tensors. */
#include "gradient.h"
#include "walk.h"

#include <math.h>

enum {
    SEQUENCES,
    TOKENS,
    HEADS,
    ELEMENTS
};

typedef struct party {
    const char *name;
    const hd_tensor *tensor; /* may be absent */
    size_t operand;
    hd_mode mode;
} party;

static hd_status check_shapes(const job *self, const hd_tensor *q, const hd_tensor *keys,
                              const hd_tensor *values, uint32_t flags)
{
    hd_tensor like = *q;
    like.shape[HEADS] = keys->shape[HEADS];
    like.shape[TOKENS] = flags & HD_CAUSAL ? q->shape[TOKENS] : keys->shape[TOKENS];
    if (job_expect(self, "the keys", keys, &like, false) ||
        job_expect(self, "the values", values, &like, false))
        return HD_INVALID;
    if (like.shape[HEADS] ? q->shape[HEADS] % like.shape[HEADS] : q->shape[HEADS])
        return job_refuse(self, "the keys' %zu heads cannot serve q's %zu equally",
                          like.shape[HEADS], q->shape[HEADS]);
    if (flags & ~HD_CAUSAL)
        return job_refuse(self, "it does not take the flags 0x%x", flags & ~HD_CAUSAL);
    return q->shape[ELEMENTS] ? HD_OK : job_refuse(self, "its head size is 0");
}

/* The first sequence's first head or, if they are `together`, all its heads. */
static bool tokens_as_box(hd_tensor tensor, bool together, hd_region *region)
{
    size_t heads = together || !tensor.shape[HEADS] ? tensor.shape[HEADS] : 1;
    size_t size = tensor.shape[ELEMENTS];
    if (!tensor_is_dense(&tensor, ELEMENTS) ||
        (heads > 1 && tensor.strides[HEADS] != size * sizeof(float) && !tensor_is_empty(&tensor)))
        return false;
    return tensor_as_box((hd_tensor){tensor.buffer,
                                     tensor.offset,
                                     HD_F32,
                                     2,
                                     {tensor.shape[TOKENS], heads * size},
                                     {tensor.strides[TOKENS], sizeof(float)},
                                     NULL},
                         region);
}

/* Where each box of tokens starts, by sequence, head of the keys, and head among those it serves.
 */
static hd_tensor starts_of(const hd_tensor *tensor, bool together, size_t shared_heads)
{
    size_t served = together || !tensor->shape[HEADS] ? 1 : tensor->shape[HEADS] / shared_heads;
    size_t step = tensor_is_empty(tensor) ? 0 : tensor->strides[HEADS];
    return (hd_tensor){
        .rank = 3,
        .shape = {tensor->shape[SEQUENCES], together ? 1 : shared_heads, served},
        .strides = {tensor_is_empty(tensor) ? 0 : tensor->strides[SEQUENCES], served * step, step}};
}

/* The keys come first, and q last. A task takes whole tokens if every tensor has its heads side by
 * side, and otherwise a plane for each head. */
static hd_status walk_heads(job *self, const party *parties, size_t count, float scale,
                            uint32_t flags)
{
    size_t head_size = parties[0].tensor->shape[ELEMENTS];
    self->task.args.attend =
        (hd_attend_args){.type = HD_F32,
                         .flags = flags,
                         .head_size = saturated(head_size),
                         .scale = scale != 0 ? scale : 1 / sqrtf((float)head_size)};
    walk plan = {.axes = ANY,
                 .levels = 1 << PLANES,
                 .submit = self->task.op == &attend_operator ? job_submit : job_submit_gradients};
    hd_region unused;
    bool together = true;
    for (const party *one = parties; one < parties + count; one++)
        together &= tensor_is_absent(one->tensor) || tokens_as_box(*one->tensor, true, &unused);
    for (const party *one = parties; one < parties + count; one++) {
        if (tensor_is_absent(one->tensor))
            continue;
        walked *next = &plan.tensors[plan.count++];
        *next =
            (walked){one->operand, one->mode,
                     .tensor = starts_of(one->tensor, together, parties[0].tensor->shape[HEADS])};
        if (!tokens_as_box(*one->tensor, together, &next->inner))
            return job_refuse(self,
                              "%s needs dense heads, and tokens that do not overlap; hd_convert "
                              "can copy it",
                              one->name);
    }
    return walk_run(self, &plan);
}

static hd_status attend(job *self, const hd_attend_desc *desc)
{
    if (JOB_CHECK(self, {"q", &desc->q, HD_F32, 4, OPERAND_INPUT},
                  {"the keys", &desc->keys, HD_F32, 4, OPERAND_INPUT},
                  {"the values", &desc->values, HD_F32, 4, OPERAND_INPUT},
                  {"y", &desc->y, HD_F32, 4, OPERAND_RESULT}) ||
        check_shapes(self, &desc->q, &desc->keys, &desc->values, desc->flags) ||
        job_expect(self, "y", &desc->y, &desc->q, false))
        return HD_INVALID;
    const party parties[] = {{"the keys", &desc->keys, 1, HD_READ},
                             {"the values", &desc->values, 2, HD_READ},
                             {"y", &desc->y, 3, HD_WRITE},
                             {"q", &desc->q, 0, HD_READ}};
    return walk_heads(self, parties, 4, desc->scale, desc->flags);
}
DEFINE_OPERATOR(attend, hd_attend_desc, attend_operator)

static hd_status attend_backward(job *self, const hd_attend_backward_desc *desc)
{
    if (JOB_CHECK_GRADIENTS(self,
                            INPUTS({"q", &desc->q, HD_F32, 4, OPERAND_INPUT},
                                   {"the keys", &desc->keys, HD_F32, 4, OPERAND_INPUT},
                                   {"the values", &desc->values, HD_F32, 4, OPERAND_INPUT},
                                   {"dy", &desc->dy, HD_F32, 4, OPERAND_INPUT}),
                            {"dq", &desc->dq, &desc->q, NULL},
                            {"dkeys", &desc->dkeys, &desc->keys, NULL},
                            {"dvalues", &desc->dvalues, &desc->values, NULL}) ||
        check_shapes(self, &desc->q, &desc->keys, &desc->values, desc->flags) ||
        job_expect(self, "dy", &desc->dy, &desc->q, false))
        return HD_INVALID;
    const party parties[] = {{"the keys", &desc->keys, 1, HD_READ},
                             {"the values", &desc->values, 2, HD_READ},
                             {"dy", &desc->dy, 3, HD_READ},
                             {"dq", &desc->dq.to, 4, gradient_mode(&desc->dq)},
                             {"dkeys", &desc->dkeys.to, 5, gradient_mode(&desc->dkeys)},
                             {"dvalues", &desc->dvalues.to, 6, gradient_mode(&desc->dvalues)},
                             {"q", &desc->q, 0, HD_READ}};
    return walk_heads(self, parties, 7, desc->scale, desc->flags);
}
DEFINE_OPERATOR(attend_backward, hd_attend_backward_desc, attend_backward_operator)
