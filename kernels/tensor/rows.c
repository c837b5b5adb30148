/* The operators on rows and elements, for tensors of any rank. */
#include "walk.h"

/* From x, the first operand, to y, the last. */
static hd_status walk_rows(job *self, const hd_tensor *x, const hd_tensor *y)
{
    size_t last = self->task.op->operand_count - 1;
    walk plan = {{elements_of(0, HD_READ, x), elements_of(last, HD_WRITE, y)},
                 2,
                 .levels = 1 << ROWS | 1 << PLANES,
                 .submit = job_submit};
    if (job_expect(self, "y", y, x, false))
        return HD_INVALID;
    if (!x->rank || !tensor_is_dense(x, x->rank - 1) || !tensor_is_dense(y, y->rank - 1))
        return job_refuse(self, "x and y need a last axis that is dense");
    plan.axes = (1U << (x->rank - 1)) - 1;
    plan.tensors[0].inner.width = hd_row_size(x->type, x->shape[x->rank - 1]);
    plan.tensors[1].inner.width = hd_row_size(y->type, y->shape[y->rank - 1]);
    return walk_run(self, &plan);
}

/* The second operand may be NULL. */
static hd_status walk_elements(job *self, const hd_tensor *x, const hd_tensor *second,
                               const hd_tensor *y)
{
    walk plan = {{elements_of(0, HD_READ, x)}, 1, ANY, ANY, job_submit};
    if (second) {
        hd_tensor wide = tensor_widen(*second, x->rank);
        plan.tensors[plan.count++] = elements_of(1, HD_READ, &wide);
        plan.tensors[1].broadcasts = self->task.op == &binary_operator;
    }
    plan.tensors[plan.count] = elements_of(plan.count, HD_WRITE, y);
    plan.count++;
    return job_expect(self, "y", y, x, false) ? HD_INVALID : walk_run(self, &plan);
}

static hd_status layer_norm(job *self, const hd_norm_desc *desc)
{
    if (JOB_CHECK(self, {"x", &desc->x, HD_F32, ANY, OPERAND_INPUT},
                  {"the gain", &desc->gain, HD_F32, 1, OPERAND_OPTIONAL},
                  {"the bias", &desc->bias, HD_F32, 1, OPERAND_OPTIONAL},
                  {"y", &desc->y, HD_F32, ANY, OPERAND_IN_PLACE}))
        return HD_INVALID;
    hd_tensor row = {.rank = 1, .shape = {desc->x.rank ? desc->x.shape[desc->x.rank - 1] : 1}};
    self->task.args.norm = (hd_norm_args){.type = HD_F32, .epsilon = (float)desc->epsilon};
    self->uses[0].region.buffer = desc->x.buffer;
    if (job_expect(self, "the gain", &desc->gain, &row, false) ||
        job_expect(self, "the bias", &desc->bias, &row, false) ||
        job_use(self, 1, HD_READ, desc->gain) || job_use(self, 2, HD_READ, desc->bias))
        return HD_INVALID;
    return walk_rows(self, &desc->x, &desc->y);
}
DEFINE_OPERATOR(layer_norm, hd_norm_desc, layer_norm_operator)

static hd_status rms_norm(job *self, const hd_norm_desc *desc)
{
    return tensor_is_absent(&desc->bias) ? layer_norm(self, desc)
                                         : job_refuse(self, "it has no bias");
}
DEFINE_OPERATOR(rms_norm, hd_norm_desc, rms_norm_operator)

static hd_status softmax(job *self, const hd_rows_desc *desc)
{
    if (JOB_CHECK(self, {"x", &desc->x, HD_F32, ANY, OPERAND_INPUT},
                  {"y", &desc->y, HD_F32, ANY, OPERAND_IN_PLACE}))
        return HD_INVALID;
    self->task.args.head.type = HD_F32;
    return walk_rows(self, &desc->x, &desc->y);
}
DEFINE_OPERATOR(softmax, hd_rows_desc, softmax_operator)

static hd_status convert_each(job *self, const hd_tensor *x, const hd_tensor *y)
{
    self->task.op = &cast_operator;
    bool from_plain = type_is_among(x->type, PLAIN_TYPES);
    if (from_plain && type_is_among(y->type, PLAIN_TYPES)) {
        self->task.args.cast = (hd_cast_args){.type = x->type, .result_type = y->type};
        return walk_elements(self, x, NULL, y);
    }
    if (x->type == y->type) {
        /* Blocks are copied as bytes. */
        self->task.args.cast = (hd_cast_args){.type = HD_I8, .result_type = HD_I8};
    } else if (x->type == HD_F32 || y->type == HD_F32) {
        self->task.op = from_plain ? &quantise_operator : &dequantise_operator;
        self->task.args.head.type = from_plain ? y->type : x->type;
    } else {
        return job_refuse(self, "%s becomes %s only by way of f32", hd_type_describe(x->type).name,
                          hd_type_describe(y->type).name);
    }
    return walk_rows(self, x, y);
}

/* No box repeats an element. So along an axis where x does, y gets it once and then doubles. */
static hd_status convert_repeats(job *self, hd_tensor x, hd_tensor y, uint32_t axis)
{
    while (axis < x.rank && (x.strides[axis] || x.shape[axis] == 1))
        axis++;
    if (axis == x.rank || tensor_grain(&x, axis) > 1 || tensor_grain(&y, axis) > 1)
        return convert_each(self, &x, &y);
    hd_status status = convert_repeats(self, hd_tensor_slice(x, axis, 0, 1),
                                       hd_tensor_slice(y, axis, 0, 1), axis + 1);
    for (size_t done = 1, count; done < y.shape[axis] && status == HD_OK; done += count) {
        count = done < y.shape[axis] - done ? done : y.shape[axis] - done;
        hd_tensor from = hd_tensor_slice(y, axis, 0, count);
        hd_tensor to = hd_tensor_slice(y, axis, done, count);
        status = convert_each(self, &from, &to);
    }
    return status;
}

static hd_status convert(job *self, const hd_rows_desc *desc)
{
    const hd_tensor *x = &desc->x;
    const hd_tensor *y = &desc->y;
    if (JOB_CHECK(self, {"x", x, ANY, ANY, OPERAND_INPUT}, {"y", y, ANY, ANY, OPERAND_IN_PLACE}) ||
        job_expect(self, "y", y, x, false))
        return HD_INVALID;
    if (tensors_coincide(x, y))
        return HD_OK;
    return tensor_is_empty(y) ? convert_each(self, x, y) : convert_repeats(self, *x, *y, 0);
}
DEFINE_OPERATOR(convert, hd_rows_desc, cast_operator)

static hd_status swiglu(job *self, const hd_swiglu_desc *desc)
{
    if (JOB_CHECK(self, {"the gate", &desc->gate, HD_F32, ANY, OPERAND_INPUT},
                  {"x", &desc->x, HD_F32, ANY, OPERAND_INPUT},
                  {"y", &desc->y, HD_F32, ANY, OPERAND_IN_PLACE}) ||
        job_expect(self, "the gate", &desc->gate, &desc->x, false))
        return HD_INVALID;
    self->task.args.head.type = HD_F32;
    return walk_elements(self, &desc->gate, &desc->x, &desc->y);
}
DEFINE_OPERATOR(swiglu, hd_swiglu_desc, swiglu_operator)

static hd_status map(job *self, const hd_map_desc *desc)
{
    bool is_binary = desc->function >= HD_ADD && desc->function < HD_SUM;
    self->task.op = is_binary ? &binary_operator : &unary_operator;
    if (desc->function >= HD_SUM && desc->function <= HD_ARGMAX)
        return job_refuse(
            self, "its function is for hd_fold; to compare pairs, use HD_MAXIMUM or HD_MINIMUM");
    if (!is_binary && !tensor_is_absent(&desc->other))
        return job_refuse(self, "its function takes x alone, and no `other`");
    if (JOB_CHECK(
            self, {"x", &desc->x, HD_F32, ANY, OPERAND_INPUT},
            {"`other`", &desc->other, HD_F32, ANY, is_binary ? OPERAND_INPUT : OPERAND_OPTIONAL},
            {"y", &desc->y, HD_F32, ANY, OPERAND_IN_PLACE}) ||
        job_expect(self, "`other`", &desc->other, &desc->x, true))
        return HD_INVALID;
    self->task.args.function = (hd_function_args){.type = HD_F32,
                                                  .function = saturated(desc->function),
                                                  .alpha = desc->alpha,
                                                  .beta = desc->beta};
    return walk_elements(self, &desc->x, is_binary ? &desc->other : NULL, &desc->y);
}
DEFINE_OPERATOR(map, hd_map_desc, unary_operator)

static hd_status fold(job *self, const hd_fold_desc *desc)
{
    const hd_tensor *x = &desc->x;
    hd_tensor y = desc->y;
    uint32_t axis = desc->axis;
    if (JOB_CHECK(self, {"x", x, HD_F32, ANY, OPERAND_INPUT},
                  {"y", &y, desc->function == HD_ARGMAX ? HD_I32 : HD_F32, ANY, OPERAND_RESULT}))
        return HD_INVALID;
    if (desc->function >= HD_AFFINE && desc->function <= HD_MINIMUM)
        return job_refuse(self,
                          "its function is for hd_map; to find an extreme, use HD_MAX or HD_MIN");
    if (axis >= x->rank)
        return job_refuse(self, "x has rank %u, and so no axis %u", x->rank, axis);
    hd_tensor kept = *x;
    kept.shape[axis] = 1;
    if (y.rank + 1 == x->rank) {
        y = tensor_widen(y, x->rank);
        for (uint32_t at = 0; at < axis; at++)
            y = hd_tensor_transpose(y, at, at + 1);
    }
    if (job_expect(self, "y", &y, &kept, false))
        return HD_INVALID;

    bool along_rows = tensor_is_dense(x, axis);
    if (!along_rows && !x->strides[axis])
        return job_refuse(self, "x has a stride of 0 on axis %u; hd_convert can copy it", axis);
    walk plan = {{elements_of(0, HD_READ, x), elements_of(1, HD_WRITE, &y)},
                 2,
                 ~(1U << axis),
                 1U << (along_rows ? ROWS : COLUMNS) | 1U << PLANES,
                 job_submit};
    hd_region *inner = &plan.tensors[0].inner;
    if (along_rows)
        *inner =
            hd_range(x->buffer, x->shape[axis] ? x->offset : 0, x->shape[axis] * sizeof(float));
    else
        *inner = hd_box(x->buffer, x->offset, sizeof(float), x->shape[axis], x->strides[axis]);
    self->task.args.function = (hd_function_args){
        .type = HD_F32, .flags = along_rows ? 0 : HD_DOWN_COLUMNS, .function = desc->function};
    return walk_run(self, &plan);
}
DEFINE_OPERATOR(fold, hd_fold_desc, reduce_operator)
