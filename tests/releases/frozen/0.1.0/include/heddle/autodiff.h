/* Reverse-mode differentiation, as dataflow.
 *
 * An operation on variables submits its forward tasks at once, and leaves its reverse work on the
 * tape, waiting for a gradient. hd_backward seeds one and releases that work as ordinary tasks.
 * Nothing here waits for a task.
 *
 * A value is real, of f32, or complex, of HD_C64. For a real loss L, the gradient of z = x + i y is
 * dL/dx + i dL/dy. That is twice the derivative of L with respect to the conjugate of z, as in
 * PyTorch, so a step against it descends. The gradient of a real value is real.
 *
 * Errors: an operation that is refused returns NULL, and so do all later ones. The tape keeps the
 * first cause, which hd_tape_status and hd_backward return; so a model needs one check. A task that
 * fails spoils the values and gradients that depend on it. Both name the operation's file and line.
 *
 * Threads: one at a time may use a tape. Ownership: variables belong to their tape, and last until
 * it is reset or freed. Macros: `name(...)` is `name_at(__FILE__, __LINE__, ...)`; the file may be
 * NULL, and otherwise must outlive the runtime. */
#ifndef HEDDLE_AUTODIFF_H
#define HEDDLE_AUTODIFF_H

#include <heddle/training.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HD_PLACE_ const char *file, int line
#define HD_HERE_ __FILE__, __LINE__

typedef struct hd_tape hd_tape;
typedef struct hd_variable hd_variable;

/* Tapes */

/* `via` is copied. With `via->record` everything is recorded, and what the tape makes is scratch of
 * that graph. */
HD_EXPORT HD_MUST_CHECK hd_status hd_tape_create(const hd_via *via, hd_tape **tape);
HD_EXPORT HD_MUST_CHECK hd_status hd_tape_status(const hd_tape *tape);
/* The bytes of the buffers that it has for values and gradients. It reuses them and frees none
 * within a step, so after hd_backward this is their peak. */
HD_EXPORT size_t hd_tape_memory(const hd_tape *tape);
/* Neither of these waits; both ignore NULL, and are not for callbacks. Call them before hd_close,
 * and before the hd_graph_end of a recording. A tape that is reset is like a new one, but keeps its
 * buffers for the next step. */
HD_EXPORT void hd_tape_reset(hd_tape *tape);
HD_EXPORT void hd_tape_free(hd_tape *tape);

/* Leaves. Their buffers stay the caller's, and must be neither dropped nor changed until the
 * backward pass is submitted; so must the tensors that operations take. A value of f16, bf16 or a
 * quantised type is converted to f32, and has an f32 gradient. */

HD_EXPORT hd_variable *hd_constant_at(HD_PLACE_, hd_tape *tape, hd_tensor value);
#define hd_constant(...) hd_constant_at(HD_HERE_, __VA_ARGS__)
/* If no gradient reaches it, one that `adds` is left alone, and any other is elided. If `to` is
 * absent, it is a constant. No gradient may overlap a leaf or the seed, and only gradients that all
 * add may overlap each other. */
HD_EXPORT hd_variable *hd_parameter_at(HD_PLACE_, hd_tape *tape, hd_tensor value,
                                       hd_gradient gradient);
#define hd_parameter(...) hd_parameter_at(HD_HERE_, __VA_ARGS__)

/* Submits tasks on a dense gradient, which is its own until it returns; they may change that, and
 * the parameter's value. It fails by `return hd_set_error(...)`, or with the status of a call. */
typedef hd_status (*hd_gradient_taker)(const hd_via *via, hd_tensor gradient, void *context);
/* A parameter whose gradient lies in the tape's memory. hd_backward calls `taker` once it has gone
 * back to this point, unless no gradient reached it, and then reuses that memory. So make it just
 * before its first use. hd_backward refuses it if an earlier leaf overlaps its value. `context`
 * must last. */
HD_EXPORT hd_variable *hd_parameter_taken_at(HD_PLACE_, hd_tape *tape, hd_tensor value,
                                             hd_gradient_taker taker, void *context);
#define hd_parameter_taken(...) hd_parameter_taken_at(HD_HERE_, __VA_ARGS__)

/* Values and gradients */

/* For reading. Submit what reads it before the value is given up; from then on this gives a tensor
 * with a flaw, as it does for NULL. */
HD_EXPORT hd_tensor hd_value(const hd_variable *variable);
/* Optional. Gives up the value, so that later ones can have its memory unless reverse work needs
 * it. No further operation may take the variable. NULL is ignored. */
HD_EXPORT void hd_variable_release(hd_variable *variable);

/* The same value as x. The gradient that passes through the result is also put in `gradient`, like
 * a parameter's. */
HD_EXPORT hd_variable *hd_ad_watch_at(HD_PLACE_, hd_variable *x, hd_gradient gradient);
#define hd_ad_watch(...) hd_ad_watch_at(HD_HERE_, __VA_ARGS__)

/* Submits the reverse work, and gives up every value but the output's. `seed` is the gradient of
 * the output. An absent one means ones: the loss is the sum of the output's real parts. After this
 * the tape takes no operation until it is reset. If it fails, the gradients are unspecified. */
HD_EXPORT HD_MUST_CHECK hd_status hd_backward_at(HD_PLACE_, hd_tape *tape, hd_variable *output,
                                                 hd_tensor seed);
#define hd_backward(...) hd_backward_at(HD_HERE_, __VA_ARGS__)

/* Operations on real or complex values. Shapes are those of the operators in tensor.h and
 * training.h, and any strides will do. Where one input is complex, the other may be real. */

/* Views copy nothing, except for a shape that strides cannot express. */
HD_EXPORT hd_variable *hd_ad_reshape_at(HD_PLACE_, hd_variable *x, uint32_t rank,
                                        const size_t *shape);
#define hd_ad_reshape(...) hd_ad_reshape_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_transpose_at(HD_PLACE_, hd_variable *x, uint32_t axis, uint32_t other);
#define hd_ad_transpose(...) hd_ad_transpose_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_slice_at(HD_PLACE_, hd_variable *x, uint32_t axis, size_t first,
                                      size_t count);
#define hd_ad_slice(...) hd_ad_slice_at(HD_HERE_, __VA_ARGS__)
/* The same value, through which no gradient passes. */
HD_EXPORT hd_variable *hd_ad_detach_at(HD_PLACE_, hd_variable *x);
#define hd_ad_detach(...) hd_ad_detach_at(HD_HERE_, __VA_ARGS__)

/* Any unary function but HD_AFFINE. Of a complex value: HD_ABS, which is real and has a gradient of
 * 0 at 0; HD_EXP; and the principal HD_LOG and HD_SQRT. */
HD_EXPORT hd_variable *hd_ad_unary_at(HD_PLACE_, hd_function function, hd_variable *x);
#define hd_ad_unary(...) hd_ad_unary_at(HD_HERE_, __VA_ARGS__)
/* alpha x + beta */
HD_EXPORT hd_variable *hd_ad_affine_at(HD_PLACE_, hd_variable *x, float alpha, float beta);
#define hd_ad_affine(...) hd_ad_affine_at(HD_HERE_, __VA_ARGS__)
/* Either may lack the other's first axes, or have an extent of 1 in any. Complex values have no
 * HD_MAXIMUM or HD_MINIMUM. */
HD_EXPORT hd_variable *hd_ad_binary_at(HD_PLACE_, hd_function function, hd_variable *x,
                                       hd_variable *other);
#define hd_ad_binary(...) hd_ad_binary_at(HD_HERE_, __VA_ARGS__)
/* HD_SUM or HD_MEAN, along one axis, which is left out, or over all to a shape of [1]. */
#define HD_ALL_AXES UINT32_MAX
HD_EXPORT hd_variable *hd_ad_fold_at(HD_PLACE_, hd_function function, hd_variable *x,
                                     uint32_t axis);
#define hd_ad_fold(...) hd_ad_fold_at(HD_HERE_, __VA_ARGS__)

/* Over the last two axes; the others broadcast. */
HD_EXPORT hd_variable *hd_ad_matmul_at(HD_PLACE_, hd_variable *a, hd_variable *b);
#define hd_ad_matmul(...) hd_ad_matmul_at(HD_HERE_, __VA_ARGS__)
/* x weights', for x of [..., k] and weights of [n, k]. Nothing is conjugated. */
HD_EXPORT hd_variable *hd_ad_linear_at(HD_PLACE_, hd_variable *x, hd_variable *weights);
#define hd_ad_linear(...) hd_ad_linear_at(HD_HERE_, __VA_ARGS__)

/* real + i imaginary, from two real values, which broadcast. */
HD_EXPORT hd_variable *hd_ad_complex_at(HD_PLACE_, hd_variable *real, hd_variable *imaginary);
#define hd_ad_complex(...) hd_ad_complex_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_real_at(HD_PLACE_, hd_variable *z);
#define hd_ad_real(...) hd_ad_real_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_imaginary_at(HD_PLACE_, hd_variable *z);
#define hd_ad_imaginary(...) hd_ad_imaginary_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_conjugate_at(HD_PLACE_, hd_variable *z);
#define hd_ad_conjugate(...) hd_ad_conjugate_at(HD_HERE_, __VA_ARGS__)

/* Operations on real values. A gain or a bias may be NULL, and so may the geometry. */

HD_EXPORT hd_variable *hd_ad_conv2d_at(HD_PLACE_, hd_variable *x, hd_variable *weights,
                                       hd_variable *bias, const hd_conv2d_geometry *geometry);
#define hd_ad_conv2d(...) hd_ad_conv2d_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_gather_at(HD_PLACE_, hd_variable *table, hd_tensor indices);
#define hd_ad_gather(...) hd_ad_gather_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_rms_norm_at(HD_PLACE_, hd_variable *x, hd_variable *gain,
                                         double epsilon);
#define hd_ad_rms_norm(...) hd_ad_rms_norm_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_layer_norm_at(HD_PLACE_, hd_variable *x, hd_variable *gain,
                                           hd_variable *bias, double epsilon);
#define hd_ad_layer_norm(...) hd_ad_layer_norm_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_rope_at(HD_PLACE_, hd_variable *x, hd_tensor frequencies,
                                     hd_positions at, uint64_t flags);
#define hd_ad_rope(...) hd_ad_rope_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_attend_at(HD_PLACE_, hd_variable *q, hd_variable *keys,
                                       hd_variable *values, float scale, uint32_t flags);
#define hd_ad_attend(...) hd_ad_attend_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_swiglu_at(HD_PLACE_, hd_variable *gate, hd_variable *x);
#define hd_ad_swiglu(...) hd_ad_swiglu_at(HD_HERE_, __VA_ARGS__)
HD_EXPORT hd_variable *hd_ad_softmax_at(HD_PLACE_, hd_variable *x);
#define hd_ad_softmax(...) hd_ad_softmax_at(HD_HERE_, __VA_ARGS__)
/* The loss of each row. */
HD_EXPORT hd_variable *hd_ad_cross_entropy_at(HD_PLACE_, hd_variable *logits, hd_tensor targets);
#define hd_ad_cross_entropy(...) hd_ad_cross_entropy_at(HD_HERE_, __VA_ARGS__)

/* Recomputation. Runs `part` now and keeps none of the values that it makes but the result; the
 * backward pass runs it again, and it must then do the same. It may use any earlier variable
 * besides `x`. `context` must last until then. */
typedef hd_variable *(*hd_model_part)(hd_variable *x, void *context);
HD_EXPORT hd_variable *hd_ad_recompute_at(HD_PLACE_, hd_model_part part, hd_variable *x,
                                          void *context);
#define hd_ad_recompute(...) hd_ad_recompute_at(HD_HERE_, __VA_ARGS__)

/* Operations of your own */

/* It is the tape's, may grow at the end, and lasts for one call. All its tensors are dense. */
typedef struct hd_custom_call {
    size_t size;
    hd_runtime *runtime;
    const hd_via *via; /* submit with its record, scope, place and priority */
    hd_tape *tape;     /* for hd_tape_scratch alone */
    void *context;     /* the tape's copy, the same in both directions */
    const hd_tensor *inputs;
    size_t input_count;
    hd_tensor result;
    /* Backwards only: the result's gradient, to read, and the inputs'. Each of those is absent if
     * it is not wanted, and otherwise `adds`. No two overlap. */
    hd_tensor dresult;
    const hd_gradient *dinputs;
} hd_custom_call;

/* Submits any tasks. It fails by `return hd_set_error(...)`, or with the status of a call. */
typedef hd_status (*hd_custom_function)(const hd_custom_call *call);

/* `backward` does not read them, so they need not be kept. It gets them with no buffer. */
#define HD_FORGETS_INPUTS 1U
#define HD_FORGETS_RESULT 2U

typedef struct hd_custom_desc {
    const char *name;            /* for errors; may be NULL */
    hd_custom_function forward;  /* writes all of the result */
    hd_custom_function backward; /* called once if a gradient reaches the result, or never */
    hd_variable *const *inputs;
    size_t input_count;
    uint32_t type; /* of the result: HD_F32, which 0 means, or HD_C64 */
    uint32_t rank;
    size_t shape[HD_MAX_RANK];
    const void *context; /* copied */
    size_t context_size;
    uint64_t flags;
} hd_custom_desc;

#define HD_INPUTS(...)                             \
    .inputs = (hd_variable *const[]){__VA_ARGS__}, \
    .input_count = HD_COUNT_(hd_variable *, __VA_ARGS__)

HD_EXPORT hd_variable *hd_ad_custom_sized(size_t desc_size, HD_PLACE_, hd_tape *tape,
                                          const hd_custom_desc *desc);
#define hd_ad_custom(...) hd_ad_custom_sized(sizeof(hd_custom_desc), HD_HERE_, __VA_ARGS__)

/* In one of those callbacks: a dense, uninitialised tensor for the tasks that it submits. */
HD_EXPORT HD_MUST_CHECK hd_status hd_tape_scratch(hd_tape *tape, uint32_t type, uint32_t rank,
                                                  const size_t *shape, hd_tensor *tensor);

#ifdef __cplusplus
}
#endif
#endif
