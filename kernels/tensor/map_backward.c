/* The gradients of hd_map, and with them sums over broadcast axes. */
#include "gradient.h"
#include "walk.h"

enum {
    A,
    B,
    DY,
    D
};

static bool varies(const walk *plan, uint32_t axis)
{
    for (const walked *one = plan->tensors; one < plan->tensors + plan->count; one++)
        if (one->tensor.shape[axis] > 1 && one->tensor.strides[axis])
            return true;
    return false;
}

/* No box repeats an element, so a sum of equal terms must become a product. */
static void fold_repeats(walk *plan, const hd_tensor *dy, float *factor)
{
    for (uint32_t axis = 0; axis < dy->rank; axis++) {
        if (varies(plan, axis))
            continue;
        *factor *= (float)dy->shape[axis];
        for (size_t i = 0; i < plan->count; i++)
            plan->tensors[i].tensor.shape[axis] = 1;
    }
}

/* The walk follows its last tensor, which must have every extent, and had better not repeat. */
static void choose_lead(walk *plan, const hd_tensor *dy)
{
    walked *last = &plan->tensors[plan->count - 1];
    walked *lead = last - 1; /* dy */
    for (walked *one = plan->tensors; one <= last; one++) {
        bool is_whole = memcmp(one->tensor.shape, dy->shape, dy->rank * sizeof(size_t)) == 0;
        if (is_whole && !tensor_repeats(&one->tensor))
            lead = one;
    }
    walked held = *last;
    *last = *lead;
    *lead = held;
}

/* The tensors have been checked, and `into` broadcasts to dy. */
static hd_status differentiate(const job *from, hd_map_backward_args args,
                               const hd_map_backward_desc *of, hd_tensor into, hd_mode mode)
{
    const hd_tensor *dy = &of->dy;
    bool has_terms = !tensor_is_empty(dy);
    if (tensor_is_absent(&into) || (!has_terms && mode != HD_WRITE))
        return HD_OK;
    job self = job_like(from, &map_backward_operator);
    const hd_tensor *given[] = {&of->x, &of->other, dy, &into};
    walk plan = {.axes = ANY, .levels = ANY, .submit = job_submit_gradients};
    for (size_t i = A; i <= D; i++) {
        bool is_needed = i == DY || hd_derivative_needs(args.function, args.flags, i == A);
        self.uses[i] = hd_use_of(hd_range(into.buffer, 0, 0), HD_READ, NULL);
        if (i != D && !(has_terms && is_needed))
            continue;
        hd_tensor wide = tensor_widen(*given[i], dy->rank);
        walk_add(&plan, i, i == D ? mode : HD_READ, &wide)->broadcasts = true;
    }
    if (has_terms) {
        choose_lead(&plan, dy);
        fold_repeats(&plan, dy, &args.factor);
    }
    self.task.args.map_backward = args;
    return walk_run(&self, &plan);
}

hd_status job_sum_into(const job *from, hd_tensor terms, hd_tensor into, hd_mode mode)
{
    hd_map_backward_args args = {.type = HD_F32, .function = HD_AFFINE, .factor = 1};
    return differentiate(from, args, &(hd_map_backward_desc){.dy = terms}, into, mode);
}

static operand_role role_of(const hd_map_backward_desc *desc, bool is_x)
{
    uint32_t function = (uint32_t)desc->function;
    bool is_needed =
        (gradient_is_wanted(&desc->dx) && hd_derivative_needs(function, false, is_x)) ||
        (gradient_is_wanted(&desc->dother) && hd_derivative_needs(function, true, is_x));
    return is_needed ? OPERAND_INPUT : OPERAND_OPTIONAL;
}

static hd_status check(const job *self, const hd_map_backward_desc *desc)
{
    bool has_other = !tensor_is_absent(&desc->other);
    const hd_tensor *like_other = has_other ? &desc->other : &desc->dother.to;
    hd_tensor of_f32 = *like_other;
    of_f32.type = HD_F32;
    if (request_check_derivative(&self->task, saturated(desc->function),
                                 !tensor_is_absent(like_other)))
        return HD_INVALID;
    if (desc->function != HD_AFFINE && (desc->alpha != 0 || desc->beta != 0))
        return job_refuse(self, "only HD_AFFINE has alpha and beta");
    if (JOB_CHECK_GRADIENTS(self,
                            INPUTS({"x", &desc->x, HD_F32, ANY, role_of(desc, true)},
                                   {"`other`", &desc->other, HD_F32, ANY, role_of(desc, false)},
                                   {"dy", &desc->dy, HD_F32, ANY, OPERAND_INPUT}),
                            {"dx", &desc->dx, &desc->dy, &desc->dy},
                            {"dother", &desc->dother, &of_f32, NULL}) ||
        job_expect(self, "x", &desc->x, &desc->dy, false))
        return HD_INVALID;
    return job_expect(self, has_other ? "`other`" : "dother", like_other, &desc->dy, true);
}

static hd_status map_backward(job *self, const hd_map_backward_desc *desc)
{
    if (check(self, desc))
        return HD_INVALID;
    hd_map_backward_args args = {.type = HD_F32,
                                 .function = (uint32_t)desc->function,
                                 .factor = desc->function == HD_AFFINE ? desc->alpha : 1};
    /* A dx that replaces dy must come last. */
    bool second = tensors_coincide(&desc->dx.to, &desc->dy);
    hd_status status = HD_OK;
    for (int turn = 0; turn < 2 && status == HD_OK; turn++, second = !second) {
        const hd_gradient *wanted = second ? &desc->dother : &desc->dx;
        args.flags = second ? HD_OF_SECOND : 0;
        status = differentiate(self, args, desc, wanted->to, gradient_mode(wanted));
    }
    return status;
}
DEFINE_OPERATOR(map_backward, hd_map_backward_desc, map_backward_operator)
