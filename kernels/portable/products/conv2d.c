#include "portable/family.h"

#include "portable/linalg/f32.hdk"
#include "portable/tile.hdk"

#include "portable/products/conv2d.hdk"

TEXT(portable_conv2d_text, PART("linalg/f32") PART("tile") PART("products/conv2d"));

SAME_ARGS(conv2d_args, hd_conv2d_args);
SAME_FIELD(conv2d_args, hd_conv2d_args, image);
SAME_FIELD(conv2d_args, hd_conv2d_args, padding);
SAME_FIELD(conv2d_args, hd_conv2d_args, stride);
SAME_FIELD(conv2d_args, hd_conv2d_args, dilation);
SAME_FIELD(conv2d_args, hd_conv2d_args, groups);

/* Of a result whose rows fall into the convolution's groups. */
static size_t tiles_of(const hd_call *call, const hd_operand *result)
{
    size_t groups = ((const hd_conv2d_args *)call->args)->groups;
    return result->planes * groups * parts(result->rows / groups, TILE) *
           parts(result->width / sizeof(float), TILE);
}

static uint32_t conv2d_groups(const hd_call *call)
{
    return groups_for(call, tiles_of(call, result_of(call)));
}

static uint32_t conv2d_backward_groups(const hd_call *call)
{
    return groups_for(call,
                      tiles_of(call, &call->operands[3]) + tiles_of(call, &call->operands[4]));
}

const portable_kernel portable_conv2d = {portable_conv2d_text, "conv2d", conv2d, conv2d_groups};
const portable_kernel portable_conv2d_backward = {portable_conv2d_text, "conv2d_backward",
                                                  conv2d_backward, conv2d_backward_groups};
