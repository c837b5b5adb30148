/* Reverse-mode differentiation, as dataflow.
 *
 * An operation on variables submits its forward tasks at once, and leaves its reverse work on the
 * tape, waiting for a gradient. hd_backward seeds one and releases that work as ordinary tasks.
 * Nothing here waits for a task.
 *
 * Errors: an operation that is refused returns NULL, and so does any that is given NULL. The tape
 * keeps the first cause, which hd_tape_status and hd_backward return; so a model needs one check.
 *
 * Threads: one at a time may use a tape. Ownership: variables belong to their tape. */
#ifndef HEDDLE_AUTODIFF_H
#define HEDDLE_AUTODIFF_H

#include <heddle/training.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hd_tape hd_tape;
typedef struct hd_variable hd_variable;

/* `via` is copied. With `via->record` everything is recorded, and what the tape makes is scratch of
 * that graph. */
HD_EXPORT HD_MUST_CHECK hd_status hd_tape_create(const hd_via *via, hd_tape **tape);
HD_EXPORT HD_MUST_CHECK hd_status hd_tape_status(const hd_tape *tape);
/* Without waiting. Before hd_close, and before the hd_graph_end of a recording. NULL is ignored. */
HD_EXPORT void hd_tape_free(hd_tape *tape);

/* Leaves. Their buffers stay the caller's, and must be neither dropped nor changed until the
 * backward pass is submitted. */

HD_EXPORT hd_variable *hd_constant(hd_tape *tape, hd_tensor value);
/* If no gradient reaches it, one that `adds` is left alone, and any other is elided. */
HD_EXPORT hd_variable *hd_parameter(hd_tape *tape, hd_tensor value, hd_gradient gradient);

/* Submit what reads it before hd_backward, which gives up each value once it is no longer needed.
 */
HD_EXPORT hd_tensor hd_value(const hd_variable *variable);

/* Submits the reverse work, once for each tape. An absent seed means ones. */
HD_EXPORT HD_MUST_CHECK hd_status hd_backward(hd_tape *tape, hd_variable *output, hd_tensor seed);

/* Operations. Shapes are those of the operators in tensor.h and training.h. */

HD_EXPORT hd_variable *hd_ad_reshape(hd_variable *x, uint32_t rank, const size_t *shape);
HD_EXPORT hd_variable *hd_ad_transpose(hd_variable *x, uint32_t axis, uint32_t other);
HD_EXPORT hd_variable *hd_ad_slice(hd_variable *x, uint32_t axis, size_t first, size_t count);
/* The same value, through which no gradient passes. */
HD_EXPORT hd_variable *hd_ad_detach(hd_variable *x);

HD_EXPORT hd_variable *hd_ad_unary(hd_function function, hd_variable *x);
HD_EXPORT hd_variable *hd_ad_affine(hd_variable *x, float alpha, float beta);
HD_EXPORT hd_variable *hd_ad_binary(hd_function function, hd_variable *x, hd_variable *other);
/* HD_SUM or HD_MEAN, along one axis, which is left out, or over all to a shape of [1]. */
#define HD_ALL_AXES UINT32_MAX
HD_EXPORT hd_variable *hd_ad_fold(hd_function function, hd_variable *x, uint32_t axis);

HD_EXPORT hd_variable *hd_ad_matmul(hd_variable *a, hd_variable *b);
/* x weights', for x of [..., k] and weights of [n, k]. */
HD_EXPORT hd_variable *hd_ad_linear(hd_variable *x, hd_variable *weights);
HD_EXPORT hd_variable *hd_ad_conv2d(hd_variable *x, hd_variable *weights,
                                    const hd_conv2d_geometry *geometry);
HD_EXPORT hd_variable *hd_ad_gather(hd_variable *table, hd_tensor indices);
HD_EXPORT hd_variable *hd_ad_rms_norm(hd_variable *x, hd_variable *gain, double epsilon);
HD_EXPORT hd_variable *hd_ad_layer_norm(hd_variable *x, hd_variable *gain, hd_variable *bias,
                                        double epsilon);
HD_EXPORT hd_variable *hd_ad_rope(hd_variable *x, hd_tensor frequencies, hd_positions at,
                                  uint64_t flags);
HD_EXPORT hd_variable *hd_ad_attend(hd_variable *q, hd_variable *keys, hd_variable *values,
                                    float scale, uint32_t flags);
HD_EXPORT hd_variable *hd_ad_swiglu(hd_variable *gate, hd_variable *x);
HD_EXPORT hd_variable *hd_ad_softmax(hd_variable *x);
HD_EXPORT hd_variable *hd_ad_cross_entropy(hd_variable *logits, hd_tensor targets);

/* Recomputation. Runs `part` now and keeps none of its values but the result; the backward pass
 * runs it again. It may use the tape's leaves besides `x`. `context` must last until then. */
typedef hd_variable *(*hd_model_part)(hd_variable *x, void *context);
HD_EXPORT hd_variable *hd_ad_recompute(hd_model_part part, hd_variable *x, void *context);

#ifdef __cplusplus
}
#endif
#endif
