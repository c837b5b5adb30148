#include "layout.h"

/* How many alignments of two tensors the search for an overlap may try. */
#define MOST_TRIES 65536

/* The axes that have several steps, by falling stride. */
typedef struct lattice {
    uint32_t rank;
    int64_t steps[HD_MAX_RANK], strides[HD_MAX_RANK];
    int64_t spans[HD_MAX_RANK + 1]; /* the bytes that the axes from there on cover */
} lattice;

bool tensor_is_empty(const hd_tensor *tensor)
{
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (!tensor->shape[axis])
            return true;
    return false;
}

static bool lies_within_buffer(const hd_tensor *tensor)
{
    size_t size = hd_buffer_size(tensor->buffer);
    if (tensor_is_empty(tensor))
        return true;
    size_t end = 0;
    size_t count = 1;
    bool overflows = __builtin_add_overflow(tensor->offset, hd_type_size(tensor->type), &end);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        size_t reach = 0;
        overflows |=
            __builtin_mul_overflow(tensor_steps(tensor, axis) - 1, tensor->strides[axis], &reach);
        overflows |= __builtin_add_overflow(end, reach, &end);
        overflows |= __builtin_mul_overflow(count, tensor->shape[axis], &count);
    }
    return !overflows && end <= size && end <= INT64_MAX / 4 && count <= INT64_MAX / 8;
}

const char *tensor_flaw(const hd_tensor *tensor)
{
    hd_type_info type = hd_type_describe(tensor->type);
    if (tensor->flaw)
        return tensor->flaw;
    if (!tensor->buffer)
        return "it has no buffer";
    if (!type.size)
        return "its type is unknown";
    if (tensor->rank > HD_MAX_RANK)
        return "its rank is above HD_MAX_RANK";
    if ((tensor->rank ? tensor->shape[tensor->rank - 1] : 1) % type.block)
        return "its rows are not whole blocks of its type";
    size_t places = tensor->offset;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        places |= tensor->shape[axis] > 1 ? tensor->strides[axis] : 0;
    if (places % type.alignment)
        return "its offset or a stride is not aligned for its type";
    return lies_within_buffer(tensor) ? NULL : "it reaches past the end of its buffer";
}

bool tensor_is_dense(const hd_tensor *tensor, uint32_t axis)
{
    return tensor_steps(tensor, axis) <= 1 || tensor->strides[axis] == hd_type_size(tensor->type) ||
           tensor_is_empty(tensor);
}

hd_tensor tensor_widen(hd_tensor tensor, uint32_t rank)
{
    for (; tensor.rank < rank; tensor.rank++) {
        memmove(tensor.shape + 1, tensor.shape, tensor.rank * sizeof(size_t));
        memmove(tensor.strides + 1, tensor.strides, tensor.rank * sizeof(size_t));
        tensor.shape[0] = 1;
        tensor.strides[0] = 0;
    }
    return tensor;
}

static lattice lattice_of(const hd_tensor *tensor)
{
    lattice self = {0};
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor_steps(tensor, axis) <= 1)
            continue;
        uint32_t at = self.rank++;
        for (; at && self.strides[at - 1] < (int64_t)tensor->strides[axis]; at--) {
            self.steps[at] = self.steps[at - 1];
            self.strides[at] = self.strides[at - 1];
        }
        self.steps[at] = (int64_t)tensor_steps(tensor, axis);
        self.strides[at] = (int64_t)tensor->strides[axis];
    }
    self.spans[self.rank] = (int64_t)hd_type_size(tensor->type);
    for (uint32_t at = self.rank; at--;)
        self.spans[at] = self.spans[at + 1] + (self.steps[at] - 1) * self.strides[at];
    return self;
}

bool tensor_repeats(const hd_tensor *tensor)
{
    if (tensor_is_empty(tensor))
        return false;
    lattice self = lattice_of(tensor);
    for (uint32_t at = 0; at < self.rank; at++)
        if (self.strides[at] < self.spans[at + 1])
            return true;
    return false;
}

/* Whether a's axes from i on meet b's from j on, which start `lead` bytes later. It peels off the
 * largest stride, from both if they share it, and tries each shift by it that leaves them near. */
static bool lattices_meet(const lattice *a, uint32_t i, const lattice *b, uint32_t j, int64_t lead,
                          int *tries)
{
    if (lead >= a->spans[i] || -lead >= b->spans[j])
        return false;
    int64_t of_a = i < a->rank ? a->strides[i] : 0;
    int64_t of_b = j < b->rank ? b->strides[j] : 0;
    int64_t stride = of_a > of_b ? of_a : of_b;
    if (!stride)
        return true;
    int64_t last = of_a == stride ? a->steps[i++] - 1 : 0;
    int64_t first = of_b == stride ? 1 - b->steps[j++] : 0;
    int64_t nearest = (lead - a->spans[i]) / stride;
    for (int64_t shift = nearest > first ? nearest : first;
         shift <= last && shift * stride - lead < b->spans[j]; shift++)
        if (--*tries < 0 || lattices_meet(a, i, b, j, lead - shift * stride, tries))
            return true;
    return false;
}

bool tensors_overlap(const hd_tensor *a, const hd_tensor *b)
{
    if (a->buffer != b->buffer || tensor_is_empty(a) || tensor_is_empty(b))
        return false;
    lattice of_a = lattice_of(a);
    lattice of_b = lattice_of(b);
    int tries = MOST_TRIES;
    return lattices_meet(&of_a, 0, &of_b, 0, (int64_t)b->offset - (int64_t)a->offset, &tries);
}

bool tensors_coincide(const hd_tensor *a, const hd_tensor *b)
{
    hd_tensor x = tensor_widen(*a, HD_MAX_RANK);
    hd_tensor y = tensor_widen(*b, HD_MAX_RANK);
    for (uint32_t axis = 0; axis < HD_MAX_RANK; axis++)
        if (x.shape[axis] != y.shape[axis] ||
            (x.shape[axis] > 1 && x.strides[axis] != y.strides[axis]))
            return false;
    return x.buffer == y.buffer && x.offset == y.offset && x.type == y.type;
}
