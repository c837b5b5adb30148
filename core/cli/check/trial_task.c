#include "trial_task.h"

hd_status run_as_task(const trial *one, hd_runtime *runtime, trial_submitter *submitter,
                      void *context)
{
    hd_buffer *buffers[TRIAL_MOST_OPERANDS] = {0};
    hd_use uses[TRIAL_MOST_OPERANDS];
    hd_status status = HD_OK;
    for (size_t i = 0; i < one->operand_count && status == HD_OK; i++) {
        const trial_operand *each = &one->operands[i];
        const hd_operand *box = &one->extents[i];
        if (each->owner == each)
            status = hd_buffer_wrap(runtime, each->memory, each->size, &buffers[i]);
        uses[i] = hd_use_of(hd_box3(buffers[each->owner - one->operands], each->offset, box->width,
                                    box->rows, box->pitch, box->planes, box->plane_pitch),
                            each->mode, NULL);
    }
    hd_task_desc desc = {.uses = uses,
                         .use_count = one->operand_count,
                         .args = one->args,
                         .args_size = one->args_size};
    if (status == HD_OK)
        status = submitter(one, &desc, context);
    if (status == HD_OK)
        status = hd_wait_all(runtime, HD_FOREVER);
    for (size_t i = 0; i < one->operand_count; i++) {
        hd_status unwrapped = buffers[i] ? hd_buffer_unwrap(buffers[i]) : HD_OK;
        status = status ? status : unwrapped;
    }
    return status;
}
