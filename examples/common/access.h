/* The host's way to dense tensors. Each function waits for the tasks that it must follow. */
#ifndef EXAMPLES_ACCESS_H
#define EXAMPLES_ACCESS_H

#include <heddle/tensor.h>

/* Returns from the caller if the call fails. */
#define TRY(call)                  \
    do {                           \
        hd_status status = (call); \
        if (status != HD_OK)       \
            return status;         \
    } while (0)

static inline size_t tensor_size(hd_tensor dense)
{
    return dense.shape[0] * dense.strides[0];
}

static inline hd_status tensor_acquire(hd_runtime *runtime, hd_tensor dense, hd_mode mode,
                                       hd_access *access)
{
    hd_region bytes = hd_range(dense.buffer, dense.offset, tensor_size(dense));
    return hd_acquire(runtime, hd_use_of(bytes, mode, NULL), NULL, access);
}

static inline hd_status tensor_write(hd_runtime *runtime, hd_tensor dense, const void *values)
{
    hd_access access;
    hd_status status = tensor_acquire(runtime, dense, HD_WRITE, &access);
    if (status != HD_OK)
        return status;
    memcpy(access.operand.data, values, tensor_size(dense));
    return hd_release(runtime, &access);
}

static inline hd_status tensor_read(hd_runtime *runtime, hd_tensor dense, void *values)
{
    hd_access access;
    hd_status status = tensor_acquire(runtime, dense, HD_READ, &access);
    if (status != HD_OK)
        return status;
    memcpy(values, access.operand.data, tensor_size(dense));
    return hd_release(runtime, &access);
}

#endif
