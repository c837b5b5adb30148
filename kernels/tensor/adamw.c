/* The optimiser's step, for tensors of any rank and layout. */
#include "walk.h"

#include <heddle/training.h>

static hd_status adamw(job *self, const hd_adamw_desc *desc)
{
    enum {
        G,
        CONTROLS,
        W,
        M,
        V,
        COPY
    };
    const hd_tensor *weights = &desc->weights;
    bool has_copy = !tensor_is_absent(&desc->rounded);
    const named_tensor all[] = {
        {"the gradient", &desc->gradient, HD_F32, ANY, OPERAND_INPUT},
        {"the controls", &desc->controls, HD_F32, 1, OPERAND_INPUT},
        {"the weights", weights, HD_F32, ANY, OPERAND_UPDATED},
        {"the first moment", &desc->first_moment, HD_F32, ANY, OPERAND_UPDATED},
        {"the second moment", &desc->second_moment, HD_F32, ANY, OPERAND_UPDATED},
        {"the rounded copy", &desc->rounded, ANY, ANY, OPERAND_OPTIONAL_RESULT}};
    self->task.args.adamw = (hd_adamw_args){.type = has_copy ? desc->rounded.type : HD_F32,
                                            .first_rate = (float)(1 - desc->beta1),
                                            .second_rate = (float)(1 - desc->beta2),
                                            .epsilon = (float)desc->epsilon,
                                            .weight_decay = (float)desc->weight_decay};
    if (job_check(self, all, COPY + 1) ||
        request_check_type(&self->task, self->task.args.head.type, adamw_operator.types) ||
        job_use(self, CONTROLS, HD_READ, desc->controls))
        return HD_INVALID;
    self->uses[COPY] = hd_use_of(hd_range(weights->buffer, 0, 0), HD_WRITE, NULL);
    walk plan = {.axes = ANY, .levels = ANY, .submit = job_submit};
    for (size_t i = G; i < (has_copy ? COPY + 1 : COPY); i++) {
        const hd_tensor *like = i == CONTROLS ? &(hd_tensor){.rank = 1, .shape = {3}} : weights;
        if (job_expect(self, all[i].name, all[i].tensor, like, false))
            return HD_INVALID;
        if (i != CONTROLS)
            walk_add(&plan, i,
                     i == G      ? HD_READ
                     : i == COPY ? HD_WRITE
                                 : HD_READWRITE,
                     all[i].tensor);
    }
    return walk_run(self, &plan);
}
DEFINE_OPERATOR(adamw, hd_adamw_desc, adamw_operator)
