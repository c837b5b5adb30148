/* The operations of neural networks that work on rows and tokens. */
#include "tape.h"

/* Its result is f32, with the shape of its first input. */
static hd_variable *layer(const site *at, const operation *op, uint32_t packed_axes,
                          hd_variable *const *inputs, size_t count)
{
    hd_tensor like = inputs[0]->value.tensor;
    like.type = HD_F32;
    return operate_on_rows(at, op, packed_axes, inputs, count, &like);
}

static hd_status gather_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_gather, hd_gather_desc, .table = input_of(self, 0),
                  .indices = input_of(self, 1), .y = self->value.tensor);
}

static hd_status gather_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_gather_backward, hd_gather_backward_desc,
                  .indices = input_of(self, 1), .dy = self->gradient.tensor, .dtable = to[0]);
}

hd_variable *hd_ad_gather_at(const char *file, int line, hd_variable *table, hd_tensor indices)
{
    site at = SITE("hd_ad_gather");
    if (!site_begin(&at, VARIABLES(table)))
        return NULL;
    const hd_tensor *rows = &table->value.tensor;
    if (JOB_CHECK(JOB_AT(&at), {"the table", rows, ANY, 2, OPERAND_INPUT},
                  {"the indices", &indices, HD_I32, 1, OPERAND_INPUT}))
        return site_fail(&at, HD_INVALID);
    hd_tensor like = {.type = HD_F32, .rank = 2, .shape = {indices.shape[0], rows->shape[1]}};
    /* hd_gather takes every weight type, so a table is not converted for a few of its rows. */
    hd_region unused;
    if (!tensor_as_box(*rows, &unused))
        table = as_dense(&at, table);
    hd_variable *chosen = as_dense(&at, variable_given(&at, "the indices", indices));
    operation op = {gather_forward, gather_backward, .keeps = KEEPS_LATER_INPUTS};
    return site_end(&at, operate(&at, &op, VARIABLES(table, chosen), &like));
}

static hd_status norm_forward(hd_variable *self)
{
    hd_norm_desc desc = {input_of(self, 0), input_of(self, 1), input_of(self, 2),
                         self->value.tensor, self->op.norm.epsilon};
    return (self->op.norm.centres ? hd_layer_norm_sized : hd_rms_norm_sized)(
        sizeof desc, self->at.file, self->at.line, &self->at.tape->via, &desc);
}

static hd_status norm_backward(hd_variable *self, const hd_gradient *to)
{
    hd_norm_backward_desc desc = {
        input_of(self, 0),    input_of(self, 1), self->gradient.tensor, to[0], to[1], to[2],
        self->op.norm.epsilon};
    return (self->op.norm.centres ? hd_layer_norm_backward_sized : hd_rms_norm_backward_sized)(
        sizeof desc, self->at.file, self->at.line, &self->at.tape->via, &desc);
}

static hd_variable *norm(site at, bool centres, hd_variable *x, hd_variable *gain,
                         hd_variable *bias, double epsilon)
{
    if (!site_begin(&at, VARIABLES(x, gain ? gain : x, bias ? bias : x)))
        return NULL;
    operation op = {norm_forward, norm_backward, KEEPS_INPUTS, .overwrites = true,
                    .norm = {epsilon, centres}};
    return layer(&at, &op, 1, VARIABLES(x, gain, bias));
}

hd_variable *hd_ad_rms_norm_at(const char *file, int line, hd_variable *x, hd_variable *gain,
                               double epsilon)
{
    return norm((site)SITE("hd_ad_rms_norm"), false, x, gain, NULL, epsilon);
}

hd_variable *hd_ad_layer_norm_at(const char *file, int line, hd_variable *x, hd_variable *gain,
                                 hd_variable *bias, double epsilon)
{
    return norm((site)SITE("hd_ad_layer_norm"), true, x, gain, bias, epsilon);
}

static hd_positions positions_of(const hd_variable *self)
{
    hd_positions at = self->op.rope.at;
    at.tokens = input_of(self, 2);
    return at;
}

static hd_status rope_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_rope, hd_rope_desc, .x = input_of(self, 0),
                  .frequencies = input_of(self, 1), .y = self->value.tensor,
                  .at = positions_of(self), .flags = self->op.rope.flags);
}

static hd_status rope_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_rope_backward, hd_rope_backward_desc,
                  .frequencies = input_of(self, 1), .dy = self->gradient.tensor, .dx = to[0],
                  .at = positions_of(self), .flags = self->op.rope.flags);
}

hd_variable *hd_ad_rope_at(const char *file, int line, hd_variable *x, hd_tensor frequencies,
                           hd_positions at, uint64_t flags)
{
    site call = SITE("hd_ad_rope");
    if (!site_begin(&call, VARIABLES(x)))
        return NULL;
    hd_variable *turns = variable_given(&call, "the frequencies", frequencies);
    hd_variable *tokens =
        tensor_is_absent(&at.tokens) ? NULL : variable_given(&call, "the tokens", at.tokens);
    operation op = {rope_forward, rope_backward, KEEPS_LATER_INPUTS, .overwrites = true,
                    .rope = {at, flags}};
    return layer(&call, &op, 2, VARIABLES(x, turns, tokens));
}

static hd_status attend_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_attend, hd_attend_desc, .q = input_of(self, 0),
                  .keys = input_of(self, 1), .values = input_of(self, 2), .y = self->value.tensor,
                  .scale = self->op.attend.scale, .flags = self->op.attend.flags);
}

static hd_status attend_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_attend_backward, hd_attend_backward_desc, .q = input_of(self, 0),
                  .keys = input_of(self, 1), .values = input_of(self, 2),
                  .dy = self->gradient.tensor, .dq = to[0], .dkeys = to[1], .dvalues = to[2],
                  .scale = self->op.attend.scale, .flags = self->op.attend.flags);
}

hd_variable *hd_ad_attend_at(const char *file, int line, hd_variable *q, hd_variable *keys,
                             hd_variable *values, float scale, uint32_t flags)
{
    site at = SITE("hd_ad_attend");
    if (!site_begin(&at, VARIABLES(q, keys, values)))
        return NULL;
    operation op = {attend_forward, attend_backward, KEEPS_INPUTS, .attend = {scale, flags}};
    return layer(&at, &op, 1, VARIABLES(q, keys, values));
}

static hd_status swiglu_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_swiglu, hd_swiglu_desc, .gate = input_of(self, 0),
                  .x = input_of(self, 1), .y = self->value.tensor);
}

static hd_status swiglu_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_swiglu_backward, hd_swiglu_backward_desc, .gate = input_of(self, 0),
                  .x = input_of(self, 1), .dy = self->gradient.tensor, .dgate = to[0], .dx = to[1]);
}

hd_variable *hd_ad_swiglu_at(const char *file, int line, hd_variable *gate, hd_variable *x)
{
    site at = SITE("hd_ad_swiglu");
    operation op = {swiglu_forward, swiglu_backward, KEEPS_INPUTS, .overwrites = true};
    return site_begin(&at, VARIABLES(gate, x)) ? layer(&at, &op, 1, VARIABLES(gate, x)) : NULL;
}

static hd_status softmax_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_softmax, hd_rows_desc, .x = input_of(self, 0),
                  .y = self->value.tensor);
}

static hd_status softmax_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_softmax_backward, hd_softmax_backward_desc, .y = self->value.tensor,
                  .dy = self->gradient.tensor, .dx = to[0]);
}

hd_variable *hd_ad_softmax_at(const char *file, int line, hd_variable *x)
{
    site at = SITE("hd_ad_softmax");
    operation op = {softmax_forward, softmax_backward, KEEPS_RESULT, .overwrites = true};
    return site_begin(&at, VARIABLES(x)) ? layer(&at, &op, 1, VARIABLES(x)) : NULL;
}

static hd_status cross_entropy_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_cross_entropy, hd_cross_entropy_desc, .logits = input_of(self, 0),
                  .targets = input_of(self, 1), .losses = self->value.tensor);
}

static hd_status cross_entropy_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_cross_entropy_backward, hd_cross_entropy_backward_desc,
                  .logits = input_of(self, 0), .targets = input_of(self, 1),
                  .dlosses = self->gradient.tensor, .dlogits = to[0]);
}

hd_variable *hd_ad_cross_entropy_at(const char *file, int line, hd_variable *logits,
                                    hd_tensor targets)
{
    site at = SITE("hd_ad_cross_entropy");
    if (!site_begin(&at, VARIABLES(logits)))
        return NULL;
    const hd_tensor *rows = &logits->value.tensor;
    hd_tensor like = {.type = HD_F32, .rank = 1, .shape = {rows->rank ? rows->shape[0] : 1}};
    operation op = {cross_entropy_forward, cross_entropy_backward, .keeps = KEEPS_INPUTS};
    return operate_on_rows(&at, &op, 1,
                           VARIABLES(logits, variable_given(&at, "the targets", targets)), &like);
}
