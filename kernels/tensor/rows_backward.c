/* The gradients of the norms, the softmax and SwiGLU, for tensors of any rank. */
#include "gradient.h"
#include "walk.h"

/* The rows of each partial sum of a norm's gradients. It is fixed, so that results do not depend on
 * the workers. */
#define PART_ROWS 16

enum {
    DX = 3,
    DGAIN,
    DBIAS
};

/* False if it is not wanted. */
static bool walk_gradient(job *self, walk *plan, size_t operand, const hd_gradient *gradient)
{
    self->uses[operand] = hd_use_of(hd_range(NULL, 0, 0), HD_WRITE, NULL);
    if (gradient_is_wanted(gradient))
        walk_add(plan, operand, gradient_mode(gradient), &gradient->to);
    return gradient_is_wanted(gradient);
}

/* Narrows a plan to whole rows. */
static hd_status keep_rows_whole(const job *self, walk *plan)
{
    for (walked *one = plan->tensors; one < plan->tensors + plan->count; one++) {
        uint32_t rank = one->tensor.rank;
        if (!rank || !tensor_is_dense(&one->tensor, rank - 1))
            return job_refuse(self, "%s needs a last axis that is dense",
                              self->task.op->operands[one->operand].name);
        one->inner.width = one->tensor.shape[rank - 1] * sizeof(float);
        plan->axes = (1U << (rank - 1)) - 1;
    }
    plan->levels = 1 << ROWS | 1 << PLANES;
    return HD_OK;
}

static hd_tensor row_of(const hd_use *use)
{
    return hd_tensor_of(use->region.buffer, use->region.offset, HD_F32,
                        HD_SHAPE(use->region.width / sizeof(float)));
}

/* One task leaves partial sums in a temporary, and others gather them. */
static hd_status submit_norm(job *self)
{
    const hd_region *x = &self->uses[0].region;
    size_t count = (self->uses[DGAIN].region.width != 0) + (self->uses[DBIAS].region.width != 0);
    size_t parts = (x->planes * x->rows + PART_ROWS - 1) / PART_ROWS;
    if (!count)
        return job_submit_gradients(self);
    hd_tensor all;
    hd_status status = job_temporary(self, HD_SHAPE(count, parts, x->width / sizeof(float)), &all);
    if (status != HD_OK)
        return status;
    job partial = *self;
    hd_tensor sums[] = {hd_tensor_select(all, 0, 0), hd_tensor_select(all, 0, count - 1)};
    for (size_t i = DGAIN; i <= DBIAS && status == HD_OK; i++)
        if (self->uses[i].region.width)
            status = job_use(&partial, i, HD_WRITE, sums[i - DGAIN]);
    status = status == HD_OK ? job_submit_gradients(&partial) : status;
    for (size_t i = DGAIN; i <= DBIAS && status == HD_OK; i++) {
        hd_use *use = &self->uses[i];
        if (use->region.width)
            status = job_sum_into(self, sums[i - DGAIN], row_of(use), use->mode);
    }
    hd_buffer_drop(all.buffer);
    return status;
}

static hd_status norm_backward(job *self, const hd_norm_backward_desc *desc, uint32_t flags)
{
    const hd_tensor *x = &desc->x;
    hd_tensor row = {.rank = 1, .shape = {x->shape[(x->rank - 1) % HD_MAX_RANK]}};
    self->task.args.norm =
        (hd_norm_args){.type = HD_F32, .flags = flags, .epsilon = (float)desc->epsilon};
    self->uses[0].region.buffer = x->buffer;
    if (JOB_CHECK_GRADIENTS(self,
                            INPUTS({"x", x, HD_F32, ANY, OPERAND_INPUT},
                                   {"the gain", &desc->gain, HD_F32, 1, OPERAND_OPTIONAL},
                                   {"dy", &desc->dy, HD_F32, ANY, OPERAND_INPUT}),
                            {"dx", &desc->dx, x, &desc->dy}, {"dgain", &desc->dgain, &row, NULL},
                            {"dbias", &desc->dbias, &row, NULL}) ||
        job_expect(self, "the gain", &desc->gain, &row, false) ||
        job_expect(self, "dy", &desc->dy, x, false) || job_use(self, 1, HD_READ, desc->gain))
        return HD_INVALID;

    walk plan = {.submit = submit_norm};
    walk_gradient(self, &plan, DX, &desc->dx);
    /* A sum is one row that serves for all, so the walk knows which piece is its first. */
    hd_gradient sums[] = {desc->dgain, desc->dbias};
    for (size_t i = 0; i < 2; i++) {
        hd_gradient wide = {tensor_widen(sums[i].to, gradient_is_wanted(&sums[i]) ? x->rank : 0),
                            sums[i].adds};
        if (walk_gradient(self, &plan, DGAIN + i, &wide))
            plan.tensors[plan.count - 1].broadcasts = true;
    }
    walk_add(&plan, 2, HD_READ, &desc->dy);
    walk_add(&plan, 0, HD_READ, x);
    hd_status status = keep_rows_whole(self, &plan);
    for (size_t i = 0; i < 2 && tensor_is_empty(x) && status == HD_OK; i++)
        status = job_sum_into(self, *x, sums[i].to, gradient_mode(&sums[i]));
    return status == HD_OK ? walk_run(self, &plan) : status;
}

static hd_status rms_norm_backward(job *self, const hd_norm_backward_desc *desc)
{
    return gradient_is_wanted(&desc->dbias) ? job_refuse(self, "RMSNorm has no bias")
                                            : norm_backward(self, desc, 0);
}
DEFINE_OPERATOR(rms_norm_backward, hd_norm_backward_desc, norm_backward_operator)

static hd_status layer_norm_backward(job *self, const hd_norm_backward_desc *desc)
{
    return norm_backward(self, desc, HD_CENTRED);
}
DEFINE_OPERATOR(layer_norm_backward, hd_norm_backward_desc, norm_backward_operator)

static hd_status softmax_backward(job *self, const hd_softmax_backward_desc *desc)
{
    if (JOB_CHECK_GRADIENTS(self,
                            INPUTS({"y", &desc->y, HD_F32, ANY, OPERAND_INPUT},
                                   {"dy", &desc->dy, HD_F32, ANY, OPERAND_INPUT}),
                            {"dx", &desc->dx, &desc->y, &desc->dy}) ||
        job_expect(self, "dy", &desc->dy, &desc->y, false))
        return HD_INVALID;
    self->task.args.head.type = HD_F32;
    walk plan = {.submit = job_submit_gradients};
    walk_gradient(self, &plan, 2, &desc->dx);
    walk_add(&plan, 1, HD_READ, &desc->dy);
    walk_add(&plan, 0, HD_READ, &desc->y);
    return keep_rows_whole(self, &plan) ? HD_INVALID : walk_run(self, &plan);
}
DEFINE_OPERATOR(softmax_backward, hd_softmax_backward_desc, softmax_backward_operator)

static hd_status swiglu_backward(job *self, const hd_swiglu_backward_desc *desc)
{
    const hd_tensor *x = &desc->x;
    if (JOB_CHECK_GRADIENTS(self,
                            INPUTS({"the gate", &desc->gate, HD_F32, ANY, OPERAND_INPUT},
                                   {"x", x, HD_F32, ANY, OPERAND_INPUT},
                                   {"dy", &desc->dy, HD_F32, ANY, OPERAND_INPUT}),
                            {"dgate", &desc->dgate, x, &desc->dy}, {"dx", &desc->dx, x, NULL}) ||
        job_expect(self, "the gate", &desc->gate, x, false) ||
        job_expect(self, "dy", &desc->dy, x, false))
        return HD_INVALID;
    self->task.args.head.type = HD_F32;
    walk plan = {.axes = ANY, .levels = ANY, .submit = job_submit_gradients};
    walk_gradient(self, &plan, 3, &desc->dgate);
    walk_gradient(self, &plan, 4, &desc->dx);
    walk_add(&plan, 2, HD_READ, &desc->dy);
    walk_add(&plan, 1, HD_READ, x);
    walk_add(&plan, 0, HD_READ, &desc->gate);
    return walk_run(self, &plan);
}
DEFINE_OPERATOR(swiglu_backward, hd_swiglu_backward_desc, swiglu_backward_operator)
