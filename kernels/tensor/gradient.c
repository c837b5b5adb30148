#include "gradient.h"

static hd_status check_against_inputs(const job *self, const named_gradient *one,
                                      const named_tensor *inputs, size_t count)
{
    const hd_tensor *to = &one->gradient->to;
    for (const named_tensor *input = inputs; input < inputs + count; input++) {
        bool in_place = input->tensor == one->replaces && !one->gradient->adds &&
                        tensors_coincide(to, input->tensor);
        if (!in_place && tensors_overlap(to, input->tensor))
            return job_refuse(self, "%s is written, and overlaps %s", one->name, input->name);
    }
    return HD_OK;
}

hd_status job_check_gradients(const job *self, const named_tensor *inputs, size_t input_count,
                              const named_gradient *gradients, size_t count)
{
    if (job_check(self, inputs, input_count))
        return HD_INVALID;
    for (const named_gradient *one = gradients; one < gradients + count; one++) {
        const hd_tensor *to = &one->gradient->to;
        if (!gradient_is_wanted(one->gradient))
            continue;
        uint32_t type = one->like->type == HD_F64 ? HD_F64 : HD_F32;
        if (JOB_CHECK(self, {one->name, to, type, ANY, OPERAND_RESULT}) ||
            job_expect(self, one->name, to, one->like, false) ||
            check_against_inputs(self, one, inputs, input_count))
            return HD_INVALID;
        for (const named_gradient *other = gradients; other < one; other++) {
            if (!tensors_overlap(to, &other->gradient->to))
                continue;
            if (!one->gradient->adds || !tensors_coincide(to, &other->gradient->to))
                return job_refuse(self, "%s overlaps %s, and is not the same tensor with `adds`",
                                  one->name, other->name);
        }
    }
    return HD_OK;
}

/* With only the gradients whose operands have a bit in `chosen`. */
static hd_status submit_chosen(job self, uint32_t chosen)
{
    const operator_desc *op = self.task.op;
    hd_buffer *written = self.uses[__builtin_ctz(chosen)].region.buffer;
    for (size_t i = 0, number = 0; i < op->operand_count; i++) {
        if (op->operands[i].role != OPERAND_GRADIENT)
            continue;
        if (!(chosen >> i & 1))
            self.uses[i] = hd_use_of(hd_range(written, 0, 0), HD_WRITE, NULL);
        if (self.uses[i].mode != HD_WRITE)
            self.task.args.head.flags |= HD_ADDS_TO(number);
        number++;
    }
    return job_submit(&self);
}

hd_status job_submit_gradients(job *self)
{
    const operator_desc *op = self->task.op;
    uint32_t wanted = 0;
    bool shared = false;
    for (size_t i = 0; i < op->operand_count; i++) {
        const hd_region *region = &self->uses[i].region;
        if (op->operands[i].role != OPERAND_GRADIENT || !region->width || !region->rows ||
            !region->planes)
            continue;
        /* They have been checked, so two that start together are the same. */
        for (size_t other = 0; other < i; other++)
            shared |= wanted >> other & 1 && self->uses[other].region.buffer == region->buffer &&
                      self->uses[other].region.offset == region->offset;
        wanted |= 1U << i;
    }
    hd_status status = HD_OK;
    for (uint32_t chosen = 0; wanted && status == HD_OK; wanted &= ~chosen) {
        chosen = shared ? 1U << __builtin_ctz(wanted) : wanted;
        status = submit_chosen(*self, chosen);
    }
    return status;
}
