/* The operators that training adds to those of tensor.h, whose conventions hold here. All tensors
 * are f32 unless said otherwise. autodiff.h calls these for you.
 *
 * A backward operator takes what the forward one took, and `dy`, the gradient of its result. */
#ifndef HEDDLE_TRAINING_H
#define HEDDLE_TRAINING_H

#include <heddle-plugin/gradient-operators.h>
#include <heddle/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where a gradient goes; it has the shape of what it belongs to. If `to` is absent, it is not
 * computed. If `adds` is set, it is added to what is there, as an HD_COMMUTE use. It never changes.
 */
typedef struct hd_gradient {
    hd_tensor to;
    uint64_t adds;
} hd_gradient;

/* Of c = alpha a b. The gradient of an operand that served several planes is their sum.
 * The tensors are all f32 or all f64, and lie as in hd_gemm. */
typedef struct hd_gemm_backward_desc {
    hd_tensor a, b, dc;
    hd_gradient da, db;
    double alpha;
} hd_gemm_backward_desc;
HD_OPERATOR_(hd_gemm_backward, hd_gemm_backward_desc);
#define hd_gemm_backward(...) HD_APPLY_(hd_gemm_backward, hd_gemm_backward_desc, __VA_ARGS__)

/* Attention within whole sequences, with no cache. q and y are [sequences, tokens, heads, head
 * size]; keys and values may have fewer heads and, without HD_CAUSAL, another number of tokens.
 * The last axis is dense. `scale` and `flags` are as in hd_attention_desc. */
typedef struct hd_attend_desc {
    hd_tensor q, keys, values, y;
    float scale;
    uint32_t flags;
} hd_attend_desc;
HD_OPERATOR_(hd_attend, hd_attend_desc);
#define hd_attend(...) HD_APPLY_(hd_attend, hd_attend_desc, __VA_ARGS__)

typedef struct hd_attend_backward_desc {
    hd_tensor q, keys, values, dy;
    hd_gradient dq, dkeys, dvalues;
    float scale;
    uint32_t flags;
} hd_attend_backward_desc;
HD_OPERATOR_(hd_attend_backward, hd_attend_backward_desc);
#define hd_attend_backward(...) HD_APPLY_(hd_attend_backward, hd_attend_backward_desc, __VA_ARGS__)

/* Down, then across. Zero means 1, except in the padding. It never changes. */
typedef struct hd_conv2d_geometry {
    uint32_t stride[2], padding[2], dilation[2];
    uint64_t groups;
} hd_conv2d_geometry;

/* Cross-correlation. x is [images, channels, height, width], the weights [filters, channels of a
 * group, height, width], the optional bias [filters], and y [images, filters, height, width].
 * Each channel of an image is dense, as is each filter. */
typedef struct hd_conv2d_desc {
    hd_tensor x, weights, bias, y;
    hd_conv2d_geometry geometry;
} hd_conv2d_desc;
HD_OPERATOR_(hd_conv2d, hd_conv2d_desc);
#define hd_conv2d(...) HD_APPLY_(hd_conv2d, hd_conv2d_desc, __VA_ARGS__)

typedef struct hd_conv2d_backward_desc {
    hd_tensor x, weights, dy;
    hd_gradient dx, dweights, dbias;
    hd_conv2d_geometry geometry;
} hd_conv2d_backward_desc;
HD_OPERATOR_(hd_conv2d_backward, hd_conv2d_backward_desc);
#define hd_conv2d_backward(...) HD_APPLY_(hd_conv2d_backward, hd_conv2d_backward_desc, __VA_ARGS__)

/* Row by row and element by element. heddle-plugin/gradient-operators.h says what each computes.
 *
 * Unless it adds, the first gradient may be the very same tensor as dy, or dlogits as the logits.
 * One that adds may be the very same as an earlier gradient of the call, as for x times x. Any
 * other overlap is refused. */

typedef struct hd_norm_backward_desc {
    hd_tensor x, gain, dy;
    hd_gradient dx, dgain, dbias;
    double epsilon;
} hd_norm_backward_desc;
HD_OPERATOR_(hd_rms_norm_backward, hd_norm_backward_desc);
#define hd_rms_norm_backward(...) \
    HD_APPLY_(hd_rms_norm_backward, hd_norm_backward_desc, __VA_ARGS__)
HD_OPERATOR_(hd_layer_norm_backward, hd_norm_backward_desc);
#define hd_layer_norm_backward(...) \
    HD_APPLY_(hd_layer_norm_backward, hd_norm_backward_desc, __VA_ARGS__)

typedef struct hd_rope_backward_desc {
    hd_tensor frequencies, dy;
    hd_gradient dx;
    hd_positions at;
    uint64_t flags;
} hd_rope_backward_desc;
HD_OPERATOR_(hd_rope_backward, hd_rope_backward_desc);
#define hd_rope_backward(...) HD_APPLY_(hd_rope_backward, hd_rope_backward_desc, __VA_ARGS__)

typedef struct hd_swiglu_backward_desc {
    hd_tensor gate, x, dy;
    hd_gradient dgate, dx;
} hd_swiglu_backward_desc;
HD_OPERATOR_(hd_swiglu_backward, hd_swiglu_backward_desc);
#define hd_swiglu_backward(...) HD_APPLY_(hd_swiglu_backward, hd_swiglu_backward_desc, __VA_ARGS__)

/* Of any function of hd_map, with its broadcasting. HD_AFFINE needs no x, so it also copies, scales
 * or accumulates a gradient; HD_ADD and HD_SUBTRACT need neither x nor `other`, and then dother is
 * the sum of dy over the axes along which it broadcasts. Strides of 0 in dy cost nothing. */
typedef struct hd_map_backward_desc {
    uint64_t function;
    hd_tensor x, other, dy;
    hd_gradient dx, dother;
    float alpha, beta;
} hd_map_backward_desc;
HD_OPERATOR_(hd_map_backward, hd_map_backward_desc);
#define hd_map_backward(...) HD_APPLY_(hd_map_backward, hd_map_backward_desc, __VA_ARGS__)

/* It takes the forward result, not its input. */
typedef struct hd_softmax_backward_desc {
    hd_tensor y, dy;
    hd_gradient dx;
} hd_softmax_backward_desc;
HD_OPERATOR_(hd_softmax_backward, hd_softmax_backward_desc);
#define hd_softmax_backward(...) \
    HD_APPLY_(hd_softmax_backward, hd_softmax_backward_desc, __VA_ARGS__)

/* losses[r] = -log softmax(logits[r])[targets[r]], or 0 if that target is negative. The logits are
 * [m, n], the targets i32 [m], and the losses [m]. */
typedef struct hd_cross_entropy_desc {
    hd_tensor logits, targets, losses;
} hd_cross_entropy_desc;
HD_OPERATOR_(hd_cross_entropy, hd_cross_entropy_desc);
#define hd_cross_entropy(...) HD_APPLY_(hd_cross_entropy, hd_cross_entropy_desc, __VA_ARGS__)

/* dlosses is [m], or [1] to serve for all. */
typedef struct hd_cross_entropy_backward_desc {
    hd_tensor logits, targets, dlosses;
    hd_gradient dlogits;
} hd_cross_entropy_backward_desc;
HD_OPERATOR_(hd_cross_entropy_backward, hd_cross_entropy_backward_desc);
#define hd_cross_entropy_backward(...) \
    HD_APPLY_(hd_cross_entropy_backward, hd_cross_entropy_backward_desc, __VA_ARGS__)

/* Of an embedding. Rows with the same index are summed in their order. */
typedef struct hd_gather_backward_desc {
    hd_tensor indices, dy;
    hd_gradient dtable;
} hd_gather_backward_desc;
HD_OPERATOR_(hd_gather_backward, hd_gather_backward_desc);
#define hd_gather_backward(...) HD_APPLY_(hd_gather_backward, hd_gather_backward_desc, __VA_ARGS__)

/* One step of AdamW, in one pass. `weights`, the master copy, and both moments are updated in
 * place; `rounded`, if given, is f16 or bf16 and gets the new weights. What changes from step to
 * step is data, so that a recorded step needs no bindings: `controls` is [3], and holds the
 * learning rate, the step's number from 1, and a factor for the gradient. A number below 1 fails
 * the task. */
typedef struct hd_adamw_desc {
    hd_tensor weights, gradient, first_moment, second_moment, rounded, controls;
    double beta1, beta2, epsilon, weight_decay;
} hd_adamw_desc;
HD_OPERATOR_(hd_adamw, hd_adamw_desc);
#define hd_adamw(...) HD_APPLY_(hd_adamw, hd_adamw_desc, __VA_ARGS__)

#ifdef __cplusplus
}
#endif
#endif
