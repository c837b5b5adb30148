/* Where a tensor's elements lie. */
#ifndef HEDDLE_KERNELS_TENSOR_LAYOUT_H
#define HEDDLE_KERNELS_TENSOR_LAYOUT_H

#include <heddle/tensor.h>

/* NULL, or why the tensor cannot be used. The rest of this header needs a tensor without a flaw. */
const char *tensor_flaw(const hd_tensor *tensor);

static inline bool tensor_is_absent(const hd_tensor *tensor)
{
    return !tensor->buffer && !tensor->type && !tensor->flaw;
}

/* The elements in one step along the axis: a block's along a quantised row. */
static inline size_t tensor_grain(const hd_tensor *tensor, uint32_t axis)
{
    size_t block = hd_type_describe(tensor->type).block;
    return axis + 1 == tensor->rank && block ? block : 1;
}

static inline size_t tensor_steps(const hd_tensor *tensor, uint32_t axis)
{
    return tensor->shape[axis] / tensor_grain(tensor, axis);
}

bool tensor_is_empty(const hd_tensor *tensor);
/* Whether its elements along the axis touch each other. */
bool tensor_is_dense(const hd_tensor *tensor, uint32_t axis);
/* With axes of extent 1 in front, up to this rank. */
hd_tensor tensor_widen(hd_tensor tensor, uint32_t rank);

/* Whether it names some byte twice, or its axes interleave so that it might. */
bool tensor_repeats(const hd_tensor *tensor);
/* Whether they share a byte. Strides that are too unlike to tell quickly count as sharing. */
bool tensors_overlap(const hd_tensor *a, const hd_tensor *b);
/* Whether each element of one is the same of the other. */
bool tensors_coincide(const hd_tensor *a, const hd_tensor *b);

#endif
