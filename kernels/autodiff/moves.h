/* The tasks that differentiation needs besides the standard operators. Tensors are f32 or c64. */
#ifndef HEDDLE_KERNELS_AUTODIFF_MOVES_H
#define HEDDLE_KERNELS_AUTODIFF_MOVES_H

#include "tape.h"

size_t tensor_count(const hd_tensor *tensor);
/* Whether it lies as hd_tensor_of would lay it out. */
bool tensor_is_packed(const hd_tensor *tensor);
/* The same, except that there may be gaps outside that many of its last axes. */
bool tensor_is_nested(const hd_tensor *tensor, uint32_t packed_axes);
/* The floats of a packed tensor, in another shape. */
hd_tensor tensor_as_floats(hd_tensor tensor, uint32_t rank, const size_t *extents);

/* Copies or adds, with any strides. A copy also converts. */
hd_status move_into(const site *at, hd_tensor from, hd_gradient to);
/* Sets each element of a packed tensor to a real number. */
hd_status move_fill(const site *at, hd_tensor tensor, float value);
/* Leaves a packed tensor unwritten, as an elided task does. */
hd_status move_elide(const site *at, hd_tensor tensor);

/* Element by element, on packed tensors of one shape. Without `dy`, the result is function(a, b);
 * with it, the gradient of a or b. What is not read may be absent. A real result is the real part.
 */
typedef struct complex_move {
    uint32_t function;
    float alpha, beta;
    hd_tensor a, b, dy;
    bool is_of_b;
    hd_gradient result;
} complex_move;
hd_status move_complex(const site *at, const complex_move *move);

#endif
