/* The standard operators for training that go row by row or element by element. The rules are in
 * operators.h and tensor-operators.h.
 *
 * A backward operator takes dY, the gradient of the forward one's result. Its own results, the
 * gradients, come last. Each is optional, and is not computed if it is absent. Where the first may
 * be "in place" of an input, that is only if it is not added to. RoPE's backward operator is
 * HD_OP_ROPE with HD_INVERSE. */
#ifndef HEDDLE_PLUGIN_GRADIENT_OPERATORS_H
#define HEDDLE_PLUGIN_GRADIENT_OPERATORS_H

#include <heddle-plugin/tensor-operators.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Flags. An operator's gradient of this number, from 0 to 3, is added to what its operand holds.
 * Otherwise what that held has no effect. */
#define HD_ADDS_TO(gradient) (0x10000U << (gradient))
#define HD_CENTRED 1024U
#define HD_OF_SECOND 2048U

/* Of HD_OP_RMS_NORM or, with HD_CENTRED, HD_OP_LAYER_NORM. It takes hd_norm_args.
 *
 * The gradients of the gain and the bias are sums over X's m rows, counted on through its planes.
 * So that blocks can share them, they come in p parts, to be summed: row j covers X's rows from
 * j c up to (j + 1) c, where c is m / p rounded up. A part that covers no rows is zero.
 *
 * Operands: X, of any number of planes; optional gain, one row; dY, like X; dX, like X, perhaps in
 * place of dY; dGain and dBias, each p by X's columns, for any p from 1. */
#define HD_OP_NORM_BACKWARD "hd.norm_backward"

/* Each row of dX is y (dy - sum(y dy)). It takes hd_plain_args.
 *
 * Operands: Y, the softmax, of any number of planes; dY, like Y; dX, like Y, perhaps in place of
 * dY. */
#define HD_OP_SOFTMAX_BACKWARD "hd.softmax_backward"

/* It takes hd_plain_args.
 *
 * Operands, all alike and of any number of planes: G; X; dY; dG, perhaps in place of dY; dX. */
#define HD_OP_SWIGLU_BACKWARD "hd.swiglu_backward"

/* One gradient of HD_OP_UNARY or HD_OP_BINARY. Its terms are factor dY times the derivative of the
 * function by A or, with HD_OF_SECOND, by B. That of HD_AFFINE counts as 1. At zero, those of
 * HD_ABS and HD_RELU are 0. In a tie, those of HD_MAXIMUM and HD_MINIMUM are 1/2.
 *
 * The operands that are present have the same number of planes, or else one; likewise of rows and
 * of columns. An input's one serves for all, and D's one gets the sum of all. If dY is absent,
 * there are no terms, and D is zero.
 *
 * Operands: A and B, each absent unless hd_derivative_needs it; optional dY; D, perhaps in place of
 * a dY that has all the terms' shape. */
#define HD_OP_MAP_BACKWARD "hd.map_backward"
typedef struct hd_map_backward_args {
    uint32_t size;
    uint32_t type;
    uint32_t flags; /* HD_OF_SECOND, HD_ADDS_TO(0) */
    uint32_t reserved;
    uint32_t function; /* an hd_function; decline one that you do not know */
    float factor;
} hd_map_backward_args;

/* Whether the derivative depends on A, or else on B. */
static inline bool hd_derivative_needs(uint32_t function, bool of_second, bool a)
{
    if (function == HD_AFFINE || function == HD_ADD || function == HD_SUBTRACT)
        return false;
    if (function == HD_MULTIPLY)
        return a == of_second;
    if (function == HD_DIVIDE)
        return !a || of_second;
    return a || function > HD_ADD;
}

/* Each loss is log(sum(exp(x))) - x[target], without overflow. An x may be minus infinity, if some
 * other is finite. A row whose target is negative has a loss of 0, whatever it holds. It takes
 * hd_plain_args.
 *
 * Operands: the logits X, m by n; the targets, i32, m by 1; the losses, m by 1. */
#define HD_OP_CROSS_ENTROPY "hd.cross_entropy"
/* Each row of dX is dy times softmax(x), less dy at the target; or 0 if the target is negative. It
 * takes hd_plain_args.
 *
 * Operands: X; the targets; dY, m by 1, or 1 by 1 to serve for all; dX, like X, perhaps in place of
 * X. */
#define HD_OP_CROSS_ENTROPY_BACKWARD "hd.cross_entropy_backward"

/* Row i of dTable is the sum of the rows r of dY with indices[r] = i. The order of that sum may
 * depend on nothing but the operands. It takes hd_plain_args.
 *
 * Operands: the indices, i32, m by 1; dY, m by k; dTable, n by k. */
#define HD_OP_GATHER_BACKWARD "hd.gather_backward"

/* A step of AdamW. The controls are the learning rate r, the step's number t, and a factor f. With
 * g = f G, element by element:
 *
 *     M = (1 - first_rate) M + first_rate g
 *     V = (1 - second_rate) V + second_rate g g
 *     W = (1 - r weight_decay) W - r (M / c1) / (sqrt(V / c2) + epsilon)
 *
 * c1 is 1 - (1 - first_rate)^t, and c2 is likewise. t is rounded down, and counts as an index that
 * is out of range unless it is 1 or more. A moment below 2^-126 in size may become zero. The copy
 * is the new W, rounded to nearest even.
 *
 * Operands, alike and of any number of planes but for the controls: G; the controls, 1 by 3; W; M;
 * V; the optional copy. */
#define HD_OP_ADAMW "hd.adamw"
typedef struct hd_adamw_args {
    uint32_t size;
    uint32_t type; /* of the copy: f32, f16 or bf16 */
    uint32_t flags;
    uint32_t reserved;
    /* 1 - beta1 and 1 - beta2, of which an f32 keeps more digits; above 0, and at most 1. */
    float first_rate, second_rate;
    float epsilon, weight_decay;
} hd_adamw_args;

#ifdef __cplusplus
}
#endif
#endif
