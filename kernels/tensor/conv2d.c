/* Convolution and its gradients, on tensors. */
#include "gradient.h"
#include "walk.h"

static uint32_t or_one(uint64_t value)
{
    return value ? saturated(value) : 1;
}

/* Sets the arguments, if the shapes fit. */
static hd_status check_layer(job *self, const hd_tensor *x, const hd_tensor *weights,
                             const char *result_name, const hd_tensor *result,
                             const hd_conv2d_geometry *geometry)
{
    hd_conv2d_args *args = &self->task.args.conv2d;
    *args = (hd_conv2d_args){.type = HD_F32, .groups = or_one(geometry->groups)};
    for (size_t axis = 0; axis < 2; axis++) {
        args->image[axis] = saturated(x->shape[2 + axis]);
        args->kernel[axis] = saturated(weights->shape[2 + axis]);
        args->padding[axis] = geometry->padding[axis];
        args->stride[axis] = or_one(geometry->stride[axis]);
        args->dilation[axis] = or_one(geometry->dilation[axis]);
    }
    if (request_check_geometry(&self->task, x->shape[1], weights->shape[0]))
        return HD_INVALID;
    hd_tensor filters = *weights;
    filters.shape[1] = x->shape[1] / args->groups;
    hd_tensor like = {.rank = 4,
                      .shape = {x->shape[0], weights->shape[0], hd_conv2d_result_side(args, 0),
                                hd_conv2d_result_side(args, 1)}};
    return job_expect(self, "the weights", weights, &filters, false)
               ? HD_INVALID
               : job_expect(self, result_name, result, &like, false);
}

/* Adds a tensor to a walk over the images, as a matrix whose rows are all its axes from `joined`
 * on. An earlier axis than that of the rows is the images; without one, it serves for them all. */
static hd_status add_walked(const job *self, walk *plan, const char *name, size_t operand,
                            hd_mode mode, const hd_tensor *tensor, uint32_t joined)
{
    if (tensor_is_absent(tensor))
        return HD_OK;
    size_t sides[] = {joined > 1 ? tensor->shape[0] : 1, joined ? tensor->shape[joined - 1] : 1, 1};
    for (uint32_t axis = joined; axis < tensor->rank; axis++)
        sides[2] *= tensor->shape[axis];
    hd_tensor flat = hd_tensor_reshape(*tensor, 3, sides);
    walked *one = &plan->tensors[plan->count++];
    *one = (walked){operand, mode, flat, .broadcasts = joined < 2};
    flat.shape[0] = flat.shape[0] != 0;
    if (flat.flaw || !tensor_as_box(flat, &one->inner))
        return job_refuse(self, "%s needs %s; hd_convert can copy it", name,
                          joined > 1 ? "each channel to be dense, and apart from the others"
                          : joined   ? "each filter to be dense, and apart from the others"
                                     : "to be dense");
    return HD_OK;
}

/* The last tensor is y or dy. Even if that is empty, gradients must be set to zero. */
static hd_status walk_images(job *self, walk *plan)
{
    plan->axes = 1;
    plan->levels = 1 << PLANES;
    hd_tensor *last = &plan->tensors[plan->count - 1].tensor;
    size_t stride = tensor_is_empty(last) ? 0 : last->strides[0];
    *last =
        (hd_tensor){.rank = 1, .shape = {last->shape[0] ? last->shape[0] : 1}, .strides = {stride}};
    return walk_run(self, plan);
}

static hd_status conv2d(job *self, const hd_conv2d_desc *desc)
{
    walk plan = {.submit = job_submit};
    self->uses[2] = hd_use_of(hd_range(desc->x.buffer, 0, 0), HD_READ, NULL);
    if (JOB_CHECK(self, {"x", &desc->x, HD_F32, 4, OPERAND_INPUT},
                  {"the weights", &desc->weights, HD_F32, 4, OPERAND_INPUT},
                  {"the bias", &desc->bias, HD_F32, 1, OPERAND_OPTIONAL},
                  {"y", &desc->y, HD_F32, 4, OPERAND_RESULT}) ||
        check_layer(self, &desc->x, &desc->weights, "y", &desc->y, &desc->geometry) ||
        job_expect(self, "the bias", &desc->bias,
                   &(hd_tensor){.rank = 1, .shape = {desc->weights.shape[0]}}, false) ||
        add_walked(self, &plan, "x", 0, HD_READ, &desc->x, 2) ||
        add_walked(self, &plan, "the weights", 1, HD_READ, &desc->weights, 1) ||
        add_walked(self, &plan, "the bias", 2, HD_READ, &desc->bias, 0) ||
        add_walked(self, &plan, "y", 3, HD_WRITE, &desc->y, 2))
        return HD_INVALID;
    return walk_images(self, &plan);
}
DEFINE_OPERATOR(conv2d, hd_conv2d_desc, conv2d_operator)

static hd_status add_inputs(const job *self, walk *plan, const hd_conv2d_backward_desc *desc)
{
    if (add_walked(self, plan, "x", 0, HD_READ, &desc->x, 2) ||
        add_walked(self, plan, "the weights", 1, HD_READ, &desc->weights, 1))
        return HD_INVALID;
    return add_walked(self, plan, "dy", 2, HD_READ, &desc->dy, 2);
}

/* dx has tasks of its own, so that the layers before need not wait for the weights' gradient. */
static hd_status conv2d_backward(job *self, const hd_conv2d_backward_desc *desc)
{
    walk of_x = {.submit = job_submit_gradients};
    walk of_weights = of_x;
    hd_tensor bias = {.type = HD_F32, .rank = 1, .shape = {desc->weights.shape[0]}};
    if (JOB_CHECK_GRADIENTS(self,
                            INPUTS({"x", &desc->x, HD_F32, 4, OPERAND_INPUT},
                                   {"the weights", &desc->weights, HD_F32, 4, OPERAND_INPUT},
                                   {"dy", &desc->dy, HD_F32, 4, OPERAND_INPUT}),
                            {"dx", &desc->dx, &desc->x, NULL},
                            {"dweights", &desc->dweights, &desc->weights, NULL},
                            {"dbias", &desc->dbias, &bias, NULL}) ||
        check_layer(self, &desc->x, &desc->weights, "dy", &desc->dy, &desc->geometry) ||
        add_walked(self, &of_x, "dx", 3, gradient_mode(&desc->dx), &desc->dx.to, 2) ||
        add_walked(self, &of_weights, "dweights", 4, gradient_mode(&desc->dweights),
                   &desc->dweights.to, 1) ||
        add_walked(self, &of_weights, "dbias", 5, gradient_mode(&desc->dbias), &desc->dbias.to,
                   0) ||
        add_inputs(self, &of_x, desc) || add_inputs(self, &of_weights, desc))
        return HD_INVALID;
    job second = *self;
    hd_status status = walk_images(self, &of_x);
    return status == HD_OK ? walk_images(&second, &of_weights) : status;
}
DEFINE_OPERATOR(conv2d_backward, hd_conv2d_backward_desc, conv2d_backward_operator)
