/* New tensors, and views of them. */
#include "layout.h"

#define NO_SUCH_AXIS "it is a view along an axis that its tensor lacks"
#define CUTS_A_BLOCK "it is a view that breaks up the blocks of a quantised row"

static hd_tensor flawed(const char *flaw)
{
    return (hd_tensor){.flaw = flaw};
}

static const char *flaw_along(const hd_tensor *tensor, uint32_t axis)
{
    const char *flaw = tensor_flaw(tensor);
    return flaw || axis < tensor->rank ? flaw : NO_SUCH_AXIS;
}

/* Without a buffer yet. */
static hd_tensor dense(uint32_t type, uint32_t rank, const size_t *shape, size_t *size)
{
    if (rank > HD_MAX_RANK || (rank && !shape))
        return flawed("its rank is above HD_MAX_RANK, or its shape is NULL");
    hd_tensor tensor = {.type = type, .rank = rank};
    *size = hd_type_size(type);
    if (!*size)
        return flawed("its type is unknown");
    if ((rank ? shape[rank - 1] : 1) % hd_type_describe(type).block)
        return flawed("its rows are not whole blocks of its type");
    for (uint32_t axis = rank; axis--;) {
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = *size;
        if (__builtin_mul_overflow(*size, tensor_steps(&tensor, axis), size))
            return flawed("its size overflows");
    }
    return tensor;
}

hd_tensor hd_tensor_of(hd_buffer *buffer, size_t offset, uint32_t type, uint32_t rank,
                       const size_t *shape)
{
    size_t size = 0;
    hd_tensor tensor = dense(type, rank, shape, &size);
    tensor.buffer = buffer;
    tensor.offset = offset;
    tensor.flaw = tensor_flaw(&tensor);
    return tensor;
}

hd_status hd_tensor_create(hd_runtime *runtime, uint32_t type, uint32_t rank, const size_t *shape,
                           hd_tensor *tensor)
{
    size_t size = 0;
    hd_tensor made = dense(type, rank, shape, &size);
    if (made.flaw || !tensor)
        return hd_set_error(HD_INVALID, "cannot create a tensor: %s",
                            tensor ? made.flaw : "the place for it is NULL");
    hd_buffer_desc desc = {.size = size ? size : 1, .flags = HD_BUFFER_ZEROED};
    hd_status status = hd_buffer_create(runtime, &desc, &made.buffer);
    if (status == HD_OK)
        *tensor = made;
    return status;
}

hd_tensor hd_tensor_slice(hd_tensor tensor, uint32_t axis, size_t first, size_t count)
{
    const char *flaw = flaw_along(&tensor, axis);
    if (flaw)
        return flawed(flaw);
    if (first > tensor.shape[axis] || count > tensor.shape[axis] - first)
        return flawed("it is a slice past the end of its tensor");
    if (first % tensor_grain(&tensor, axis) || count % tensor_grain(&tensor, axis))
        return flawed(CUTS_A_BLOCK);
    tensor.offset += first / tensor_grain(&tensor, axis) * tensor.strides[axis];
    tensor.shape[axis] = count;
    return tensor;
}

hd_tensor hd_tensor_select(hd_tensor tensor, uint32_t axis, size_t index)
{
    tensor = hd_tensor_slice(tensor, axis, index, 1);
    if (tensor.flaw)
        return tensor;
    for (tensor.rank--; axis < tensor.rank; axis++) {
        tensor.shape[axis] = tensor.shape[axis + 1];
        tensor.strides[axis] = tensor.strides[axis + 1];
    }
    tensor.shape[axis] = tensor.strides[axis] = 0;
    return tensor;
}

hd_tensor hd_tensor_transpose(hd_tensor tensor, uint32_t axis, uint32_t other)
{
    const char *flaw = flaw_along(&tensor, axis > other ? axis : other);
    if (flaw || tensor_grain(&tensor, axis) != tensor_grain(&tensor, other))
        return flawed(flaw ? flaw : CUTS_A_BLOCK);
    hd_tensor view = tensor;
    view.shape[axis] = tensor.shape[other];
    view.shape[other] = tensor.shape[axis];
    view.strides[axis] = tensor.strides[other];
    view.strides[other] = tensor.strides[axis];
    return view;
}

hd_tensor hd_tensor_reshape(hd_tensor tensor, uint32_t rank, const size_t *shape)
{
    size_t size = 0;
    hd_tensor view = dense(tensor.type, rank, shape, &size);
    const char *flaw = tensor_flaw(&tensor);
    if (flaw || view.flaw)
        return flawed(flaw ? flaw : view.flaw);
    size_t old_size = hd_type_size(tensor.type);
    for (uint32_t axis = 0; axis < tensor.rank; axis++)
        old_size *= tensor_steps(&tensor, axis);
    if (size != old_size)
        return flawed("it is reshaped to another number of elements");
    view.buffer = tensor.buffer;
    view.offset = tensor.offset;

    /* From the inside out, each new axis is cut from a run of old ones that are evenly spaced. */
    size_t run = 1;
    size_t stride = 0;
    for (uint32_t axis = rank, old = tensor.rank; size && axis--;) {
        size_t steps = tensor_steps(&view, axis);
        while (run % steps) {
            size_t more = tensor_steps(&tensor, --old);
            if (run == 1)
                stride = tensor.strides[old];
            else if (more > 1 && tensor.strides[old] != run * stride)
                return flawed("it is reshaped across a gap between its elements");
            run *= more;
        }
        view.strides[axis] = steps > 1 ? stride : view.strides[axis];
        stride *= steps;
        run /= steps;
    }
    return view;
}
