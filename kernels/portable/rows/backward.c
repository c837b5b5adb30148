#include "portable/family.h"

#include "portable/rows/functions.hdk"

#include "portable/rows/combine.hdk"
#include "portable/rows/elements_backward.hdk"
#include "portable/rows/rows_backward.hdk"

TEXT(portable_elements_backward_text, PART("rows/functions") PART("rows/elements_backward"));
TEXT(portable_rows_backward_text,
     PART("rows/functions") PART("rows/combine") PART("rows/rows_backward"));

SAME_ARGS(map_backward_args, hd_map_backward_args);
SAME_FIELD(map_backward_args, hd_map_backward_args, function);
SAME_FIELD(map_backward_args, hd_map_backward_args, factor);
SAME_ARGS(adamw_args, hd_adamw_args);
SAME_FIELD(adamw_args, hd_adamw_args, first_rate);
SAME_FIELD(adamw_args, hd_adamw_args, second_rate);
SAME_FIELD(adamw_args, hd_adamw_args, epsilon);
SAME_FIELD(adamw_args, hd_adamw_args, weight_decay);

static uint32_t by_elements(const hd_call *call)
{
    return item_groups(call, &call->operands[0], HD_F32, THREADS);
}

static uint32_t by_rows(const hd_call *call)
{
    return groups_for(call, all_rows(&call->operands[0]));
}

static uint32_t by_parts(const hd_call *call)
{
    const hd_operand *sums = &call->operands[call->operands[4].width ? 4 : 5];
    return sums->width ? groups_for(call, sums->rows) : by_rows(call);
}

static uint32_t by_teams(const hd_call *call)
{
    const hd_operand *d = result_of(call);
    size_t bytes = all_rows(d) * d->width;
    size_t terms = 1;
    for (const hd_operand *one = call->operands; bytes && one < d; one++)
        terms =
            all_rows(one) * one->width / bytes > terms ? all_rows(one) * one->width / bytes : terms;
    return item_groups(call, d, HD_F32, THREADS / team_size((uint32_t)terms));
}

static uint32_t by_classes(const hd_call *call)
{
    return groups_for(call, parts(CLASSES * result_of(call)->width / sizeof(float), THREADS));
}

#define KERNEL(family, name, groups) \
    const portable_kernel portable_##name = {portable_##family##_backward_text, #name, name, groups}

KERNEL(rows, norm_backward, by_parts);
KERNEL(rows, softmax_backward, by_rows);
KERNEL(rows, cross_entropy, by_rows);
KERNEL(rows, cross_entropy_backward, by_rows);
KERNEL(elements, map_backward, by_teams);
KERNEL(elements, swiglu_backward, by_elements);
KERNEL(elements, gather_backward, by_classes);
KERNEL(elements, adamw, by_elements);
