/* Folding an axis and repeating along one. Each is the other's reverse. */
#include "axes.h"

#include "moves.h"

static operation along(const hd_tensor *large, uint32_t first_axis, uint32_t axis_count)
{
    operation op = {.axis = {HD_SUM, 1, 1, large->type == HD_C64 ? 2 : 1}};
    for (uint32_t axis = 0; axis < large->rank; axis++) {
        size_t *part = axis < first_axis                ? &op.axis.outer
                       : axis < first_axis + axis_count ? &op.axis.count
                                                        : &op.axis.inner;
        *part *= large->shape[axis];
    }
    return op;
}

static hd_tensor as_large(const hd_variable *self, hd_tensor tensor)
{
    return tensor_as_floats(
        tensor, HD_SHAPE(self->op.axis.outer, self->op.axis.count, self->op.axis.inner));
}

static hd_tensor as_small(const hd_variable *self, hd_tensor tensor)
{
    return tensor_as_floats(tensor, HD_SHAPE(self->op.axis.outer, 1, self->op.axis.inner));
}

static hd_status repeat_into(const hd_variable *self, hd_tensor small, hd_gradient large)
{
    hd_tensor repeated = as_small(self, small);
    repeated.shape[1] = self->op.axis.count;
    repeated.strides[1] = 0;
    return SUBMIT(&self->at, hd_map_backward, hd_map_backward_desc, .function = HD_AFFINE,
                  .dy = repeated, .dx = {as_large(self, large.to), large.adds},
                  .alpha = self->op.axis.function == HD_MEAN ? 1 / (float)self->op.axis.count : 1);
}

static hd_status repeat_forward(hd_variable *self)
{
    return repeat_into(self, input_of(self, 0), (hd_gradient){self->value.tensor, false});
}

static hd_status repeat_backward(hd_variable *self, const hd_gradient *to)
{
    return SUBMIT(&self->at, hd_map_backward, hd_map_backward_desc, .function = HD_ADD,
                  .dy = as_large(self, self->gradient.tensor),
                  .dother = {as_small(self, to->to), to->adds});
}

static hd_status fold_forward(hd_variable *self)
{
    return SUBMIT(&self->at, hd_fold, hd_fold_desc, .function = self->op.axis.function, .axis = 1,
                  .x = as_large(self, input_of(self, 0)), .y = as_small(self, self->value.tensor));
}

static hd_status fold_backward(hd_variable *self, const hd_gradient *to)
{
    return repeat_into(self, self->gradient.tensor, *to);
}

hd_variable *hd_ad_fold_at(const char *file, int line, hd_function function, hd_variable *x,
                           uint32_t axis)
{
    site at = SITE("hd_ad_fold");
    if (!site_begin(&at, VARIABLES(x)) || !(x = as_operand(&at, x)))
        return NULL;
    hd_tensor like = x->value.tensor;
    if (function != HD_SUM && function != HD_MEAN)
        return site_fail(&at, refuse(&at, "its function must be HD_SUM or HD_MEAN"));
    if (axis != HD_ALL_AXES && axis >= like.rank)
        return site_fail(&at, refuse(&at, "x has rank %u, and so no axis %u", like.rank, axis));
    operation op = axis == HD_ALL_AXES ? along(&like, 0, like.rank) : along(&like, axis, 1);
    op.forward = fold_forward;
    op.backward = fold_backward;
    op.axis.function = function;
    if (axis == HD_ALL_AXES)
        like = (hd_tensor){.type = like.type, .rank = 1, .shape = {1}};
    else
        memmove(&like.shape[axis], &like.shape[axis + 1], (--like.rank - axis) * sizeof(size_t));
    return site_end(&at, operate(&at, &op, VARIABLES(as_dense(&at, x)), &like));
}

hd_status broadcast_shape(const site *at, const hd_tensor *a, const hd_tensor *b, uint32_t spared,
                          hd_tensor *result)
{
    hd_tensor wide = tensor_widen(*b, a->rank);
    *result = tensor_widen(*a, b->rank);
    for (uint32_t axis = 0; axis + spared < result->rank; axis++) {
        if (result->shape[axis] == 1)
            result->shape[axis] = wide.shape[axis];
        else if (wide.shape[axis] != 1 && wide.shape[axis] != result->shape[axis])
            return refuse(at,
                          "its inputs do not broadcast: they have extents of %zu and %zu on "
                          "axis %u of the result",
                          result->shape[axis], wide.shape[axis], axis);
    }
    return HD_OK;
}

hd_variable *as_broadcast(const site *at, hd_variable *x, const hd_tensor *like)
{
    if (x && x->value.tensor.rank < like->rank)
        x = as_shape(at, x, like->rank, tensor_widen(x->value.tensor, like->rank).shape);
    for (uint32_t axis = like->rank; x && axis--;) {
        hd_tensor wider = x->value.tensor;
        if (wider.shape[axis] == like->shape[axis])
            continue;
        wider.shape[axis] = like->shape[axis];
        operation op = along(&wider, axis, 1);
        op.forward = repeat_forward;
        op.backward = repeat_backward;
        x = operate(at, &op, VARIABLES(as_dense(at, x)), &wider);
    }
    return x;
}
