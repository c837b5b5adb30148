/* The standard operators that are made of matrix products: attention within whole sequences, and
 * convolution, with their gradients. The rules are in operators.h, and those for gradients in
 * gradient-operators.h. All operands are f32. */
#ifndef HEDDLE_PLUGIN_PRODUCT_OPERATORS_H
#define HEDDLE_PLUGIN_PRODUCT_OPERATORS_H

#include <heddle-plugin/gradient-operators.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For each token and head, the mean of the values that it sees, weighted by the softmax of their
 * scores, which are scale q.k. A plane is a sequence, and a row a token with its heads side by
 * side.
 *
 * A token sees all the rows of its plane of K or, with HD_CAUSAL, those up to its own; K then has
 * as many rows as Q. If it sees nothing, its result is zero. Each of K's heads serves an equal run
 * of Q's. A number that is not finite may spoil all that its sequence and head of K take part in.
 *
 * Operands: Q; K and V, alike, with Q's planes; O, like Q. */
#define HD_OP_ATTEND "hd.attend"
/* Operands: Q; K; V; dO, like Q; the gradients dQ, dK and dV. */
#define HD_OP_ATTEND_BACKWARD "hd.attend_backward"
typedef struct hd_attend_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags; /* HD_CAUSAL, and those of the gradients */
    uint32_t reserved;
    uint32_t head_size;
    float scale;
} hd_attend_args;

/* Cross-correlation. A plane of X or Y is an image, and a row is one channel's pixels, line after
 * line. A row of W is a filter: its weights for each channel of its group, each line after line.
 * The channels and the filters each fall into `groups` equal runs.
 *
 * Along either axis, pixel i of the result takes weight j times pixel i stride + j dilation -
 * padding, which is zero outside the image.
 *
 * Operands: X; W, of one plane; optional bias, 1 by the filters; Y, with a row for each filter. */
#define HD_OP_CONV2D "hd.conv2d"
/* Operands: X; W; dY; the gradients dX, dW and dbias. */
#define HD_OP_CONV2D_BACKWARD "hd.conv2d_backward"
/* Each pair is down, then across. With its padding, a side of the image is at least that of the
 * dilated kernel, and at most INT32_MAX. */
typedef struct hd_conv2d_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags; /* those of the gradients */
    uint32_t reserved;
    uint32_t image[2], padding[2];
    uint32_t kernel[2], stride[2], dilation[2], groups; /* from 1 to INT32_MAX */
} hd_conv2d_args;

/* The result's pixels along axis 0 or 1. */
static inline size_t hd_conv2d_result_side(const hd_conv2d_args *args, size_t axis)
{
    size_t reach = (size_t)(args->kernel[axis] - 1) * args->dilation[axis] + 1;
    return (args->image[axis] + (size_t)2 * args->padding[axis] - reach) / args->stride[axis] + 1;
}

#ifdef __cplusplus
}
#endif
#endif
