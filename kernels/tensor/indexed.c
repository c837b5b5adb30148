/* Cross-entropy and the gradient of the gather, for tensors. */
#include "gradient.h"
#include "walk.h"

/* A vector as rows of one element. */
static hd_tensor as_column(hd_tensor vector)
{
    return hd_tensor_reshape(vector, HD_SHAPE(vector.shape[0], 1));
}

/* A plan over the rows of the logits, which starts with the targets. */
static hd_status plan_rows(job *self, const hd_tensor *logits, const hd_tensor *targets, walk *plan)
{
    if (job_expect(self, "the targets", targets,
                   &(hd_tensor){.rank = 1, .shape = {logits->shape[0]}}, false) ||
        job_use(self, 0, HD_READ, *logits))
        return HD_INVALID;
    self->task.args.head.type = HD_F32;
    *plan = (walk){.axes = 1, .levels = 1 << ROWS, .submit = job_submit};
    walk_add(plan, 0, HD_READ, logits)->inner =
        hd_range(logits->buffer, self->uses[0].region.offset, self->uses[0].region.width);
    walk_add(plan, 1, HD_READ, targets);
    return HD_OK;
}

static hd_status cross_entropy(job *self, const hd_cross_entropy_desc *desc)
{
    walk plan;
    if (JOB_CHECK(self, {"the logits", &desc->logits, HD_F32, 2, OPERAND_INPUT},
                  {"the targets", &desc->targets, HD_I32, 1, OPERAND_INPUT},
                  {"the losses", &desc->losses, HD_F32, 1, OPERAND_RESULT}) ||
        plan_rows(self, &desc->logits, &desc->targets, &plan) ||
        job_expect(self, "the losses", &desc->losses, &desc->targets, false))
        return HD_INVALID;
    walk_add(&plan, 2, HD_WRITE, &desc->losses);
    return walk_run(self, &plan);
}
DEFINE_OPERATOR(cross_entropy, hd_cross_entropy_desc, cross_entropy_operator)

static hd_status cross_entropy_backward(job *self, const hd_cross_entropy_backward_desc *desc)
{
    const hd_gradient *dlogits = &desc->dlogits;
    walk plan;
    if (JOB_CHECK_GRADIENTS(self,
                            INPUTS({"the logits", &desc->logits, HD_F32, 2, OPERAND_INPUT},
                                   {"the targets", &desc->targets, HD_I32, 1, OPERAND_INPUT},
                                   {"dlosses", &desc->dlosses, HD_F32, 1, OPERAND_INPUT}),
                            {"dlogits", dlogits, &desc->logits, &desc->logits}) ||
        plan_rows(self, &desc->logits, &desc->targets, &plan) ||
        job_expect(self, "dlosses", &desc->dlosses, &desc->targets, true) ||
        job_use(self, 3, gradient_mode(dlogits), dlogits->to))
        return HD_INVALID;
    if (!gradient_is_wanted(dlogits))
        return HD_OK;
    plan.submit = job_submit_gradients;
    walk_add(&plan, 2, HD_READ, &desc->dlosses)->broadcasts = true;
    walk_add(&plan, 3, gradient_mode(dlogits), &dlogits->to)->inner.width =
        self->uses[3].region.width;
    return walk_run(self, &plan);
}
DEFINE_OPERATOR(cross_entropy_backward, hd_cross_entropy_backward_desc,
                cross_entropy_backward_operator)

static hd_status gather_backward(job *self, const hd_gather_backward_desc *desc)
{
    const hd_gradient *dtable = &desc->dtable;
    hd_tensor table = {.rank = 2, .shape = {dtable->to.shape[0], desc->dy.shape[1]}};
    if (JOB_CHECK_GRADIENTS(self,
                            INPUTS({"the indices", &desc->indices, HD_I32, 1, OPERAND_INPUT},
                                   {"dy", &desc->dy, HD_F32, 2, OPERAND_INPUT}),
                            {"dtable", dtable, &table, NULL}) ||
        job_expect(self, "the indices", &desc->indices,
                   &(hd_tensor){.rank = 1, .shape = {desc->dy.shape[0]}}, false) ||
        job_use(self, 0, HD_READ, as_column(desc->indices)) ||
        job_use(self, 1, HD_READ, desc->dy) || job_use(self, 2, gradient_mode(dtable), dtable->to))
        return HD_INVALID;
    self->task.args.head.type = HD_F32;
    return job_submit_gradients(self);
}
DEFINE_OPERATOR(gather_backward, hd_gather_backward_desc, gather_backward_operator)
