#include "job.h"

#include <heddle-plugin/plugin.h>
#include <heddle/graph.h>

#include <stdio.h>

#define SHAPE_TEXT_SIZE (HD_MAX_RANK * 22 + 3)

hd_status job_begin(job *self, const operator_desc *op, caller from, void *ours, size_t size)
{
    *self = (job){.task = {.op = op, .file = from.file, .line = from.line}};
    if (!from.via || !from.desc)
        return job_refuse(self, "the %s is NULL", from.via ? "descriptor" : "hd_via");
    if (!HD_HAS(hd_via, from.via, reserved))
        return job_refuse(self, "the hd_via's size is %zu; make it with HD_VIA", from.via->size);
    /* Descriptors grow in the same way as arguments do. */
    if (!hd_operator_args(&(hd_call){.args = from.via, .args_size = from.via->size}, &self->via,
                          sizeof self->via) ||
        !hd_operator_args(&(hd_call){.args = from.desc, .args_size = from.desc_size}, ours, size) ||
        self->via.reserved)
        return job_refuse(self, "it sets a field that Heddle %s does not have", hd_version());
    return self->via.ops ? HD_OK : job_refuse(self, "the hd_ops is NULL");
}

job job_like(const job *other, const operator_desc *op)
{
    return (job){.task = {.op = op, .file = other->task.file, .line = other->task.line},
                 .via = other->via};
}

hd_status job_temporary(const job *self, uint32_t rank, const size_t *extents, hd_tensor *made)
{
    size_t size = sizeof(float);
    for (uint32_t axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(size, extents[axis], &size))
            return job_refuse(self, "the size of an intermediate result overflows");
    hd_buffer *buffer = NULL;
    hd_buffer_desc desc = {.size = size ? size : 1, .name = self->task.op->name};
    hd_status status = self->via.record
                           ? hd_graph_scratch(self->via.record, desc.size, &buffer)
                           : hd_buffer_create(ops_runtime(self->via.ops), &desc, &buffer);
    if (status == HD_OK)
        *made = hd_tensor_of(buffer, 0, HD_F32, rank, extents);
    return status;
}

static hd_status check_one(const job *self, const named_tensor *one)
{
    const hd_tensor *tensor = one->tensor;
    const char *flaw = tensor_is_absent(tensor) ? "it is absent" : tensor_flaw(tensor);
    if (flaw)
        return job_refuse(self, "%s cannot be used: %s", one->name, flaw);
    if (one->type != ANY && tensor->type != one->type)
        return job_refuse(self, "%s must be %s, not %s", one->name,
                          hd_type_describe(one->type).name, hd_type_describe(tensor->type).name);
    if (one->rank != ANY && tensor->rank != one->rank)
        return job_refuse(self, "%s must have rank %u, not %u", one->name, one->rank, tensor->rank);
    return HD_OK;
}

hd_status job_check(const job *self, const named_tensor *tensors, size_t count)
{
    for (const named_tensor *one = tensors; one < tensors + count; one++) {
        if (role_is_optional(one->role) && tensor_is_absent(one->tensor))
            continue;
        if (check_one(self, one))
            return HD_INVALID;
        if (role_is_input(one->role))
            continue;
        if (tensor_repeats(one->tensor))
            return job_refuse(self, "%s is written, and its strides overlap", one->name);
        for (const named_tensor *other = tensors; other < one; other++) {
            bool in_place = one->role == OPERAND_IN_PLACE && other->role == OPERAND_INPUT &&
                            tensors_coincide(one->tensor, other->tensor);
            if (!in_place && tensors_overlap(one->tensor, other->tensor))
                return job_refuse(self, "%s is written, and overlaps %s", one->name, other->name);
        }
    }
    return HD_OK;
}

static const char *shape_text(const hd_tensor *tensor, char text[static SHAPE_TEXT_SIZE])
{
    char *end = text;
    *end = '\0';
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        end += sprintf(end, axis ? ", %zu" : "%zu", tensor->shape[axis]);
    return text;
}

hd_status job_expect(const job *self, const char *name, const hd_tensor *tensor,
                     const hd_tensor *like, bool broadcast)
{
    hd_tensor wide = tensor_widen(*tensor, broadcast ? like->rank : 0);
    bool fits = wide.rank == like->rank;
    for (uint32_t axis = 0; fits && axis < wide.rank; axis++)
        fits = wide.shape[axis] == like->shape[axis] || (broadcast && wide.shape[axis] == 1);
    if (fits || tensor_is_absent(tensor))
        return HD_OK;
    char is[SHAPE_TEXT_SIZE];
    char should[SHAPE_TEXT_SIZE];
    return job_refuse(self, "the shape of %s is [%s], and must %s [%s]", name,
                      shape_text(tensor, is), broadcast ? "broadcast to" : "be",
                      shape_text(like, should));
}

bool region_is_box(const hd_region *region)
{
    if (!region->width || !region->rows || !region->planes)
        return true;
    return (region->rows == 1 || region->pitch >= region->width) &&
           (region->planes == 1 ||
            region->plane_pitch >= (region->rows - 1) * region->pitch + region->width);
}

bool tensor_as_box(hd_tensor tensor, hd_region *region)
{
    tensor = tensor_widen(tensor, 3);
    if (tensor.rank > 3 || !tensor_is_dense(&tensor, 2))
        return false;
    bool empty = tensor_is_empty(&tensor);
    size_t width = hd_row_size(tensor.type, tensor.shape[2]);
    *region = hd_box3(tensor.buffer, empty ? 0 : tensor.offset, width, tensor.shape[1],
                      empty ? width : tensor.strides[1], tensor.shape[0],
                      empty ? width * tensor.shape[1] : tensor.strides[0]);
    return region_is_box(region);
}

hd_status job_use(job *self, size_t operand, hd_mode mode, hd_tensor tensor)
{
    hd_region region = hd_range(self->uses[0].region.buffer, 0, 0);
    if (!tensor_is_absent(&tensor) && !tensor_as_box(tensor, &region))
        return job_refuse(self, "%s needs dense rows that do not overlap; hd_convert can copy it",
                          self->task.op->operands[operand].name);
    self->uses[operand] = hd_use_of(region, mode, NULL);
    return HD_OK;
}

bool job_is_large(const job *self)
{
    size_t bytes = 0;
    for (size_t i = 0; i < self->task.op->operand_count; i++) {
        const hd_region *region = &self->uses[i].region;
        bytes += region->width * region->rows * region->planes;
    }
    return bytes > ops_task_bytes(self->via.ops);
}

hd_status job_submit(job *self)
{
    request wanted = {.op = self->task.op, .file = self->task.file, .line = self->task.line};
    self->task.args.head.size = (uint32_t)wanted.op->args_size;
    hd_task_desc desc = {.uses = self->uses,
                         .use_count = wanted.op->operand_count,
                         .args = &self->task.args,
                         .args_size = wanted.op->args_size,
                         .priority = self->via.priority,
                         .blocks = HD_BLOCKS_TO_SUIT,
                         .where = self->via.where,
                         .scope = self->via.scope,
                         .record = self->via.record,
                         .bindings = self->binding.size ? &self->binding : NULL,
                         .binding_count = self->binding.size != 0};
    return ops_submit(self->via.ops, &wanted, desc, NULL);
}
