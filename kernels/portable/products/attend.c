#include "portable/family.h"

#include "portable/linalg/f32.hdk"
#include "portable/tile.hdk"

#include "portable/linalg/views.hdk"

#include "portable/products/attend.hdk"

TEXT(portable_attend_text,
     PART("linalg/f32") PART("tile") PART("linalg/views") PART("products/attend"));

SAME_ARGS(attend_args, hd_attend_args);
SAME_FIELD(attend_args, hd_attend_args, head_size);
SAME_FIELD(attend_args, hd_attend_args, scale);

/* In all the sequences. */
static size_t heads_of(const hd_call *call, const hd_operand *operand)
{
    const hd_attend_args *args = call->args;
    return operand->planes * (operand->width / sizeof(float) / args->head_size);
}

static uint32_t attend_groups(const hd_call *call)
{
    const hd_operand *q = &call->operands[0];
    return groups_for(call, heads_of(call, q) * parts(q->rows, TILE));
}

static uint32_t attend_backward_groups(const hd_call *call)
{
    return groups_for(call, heads_of(call, &call->operands[1]));
}

const portable_kernel portable_attend = {portable_attend_text, "attend", attend, attend_groups};
const portable_kernel portable_attend_backward = {portable_attend_text, "attend_backward",
                                                  attend_backward, attend_backward_groups};
