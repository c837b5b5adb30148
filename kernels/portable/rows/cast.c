#include "portable/family.h"

#include "portable/rows/cast.hdk"
#include "portable/rows/cast_f64.hdk"

TEXT(portable_cast_text, PART("rows/cast"));
TEXT(portable_cast_f64_text, PART("rows/cast") PART("rows/cast_f64"));

SAME_ARGS(cast_args, hd_cast_args);
SAME_FIELD(cast_args, hd_cast_args, result_type);

static uint32_t cast_groups(const hd_call *call)
{
    const hd_cast_args *args = call->args;
    return item_groups(call, &call->operands[0], args->type, THREADS);
}

const portable_kernel portable_cast = {portable_cast_text, "cast", cast, cast_groups};
const portable_kernel portable_cast_f64 = {portable_cast_f64_text, "cast_f64", cast_f64,
                                           cast_groups};
