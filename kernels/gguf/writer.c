/* The header of a new file. */
#include "reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION 3
#define MOST_BYTES ((size_t)PTRDIFF_MAX / 4)

/* Without `bytes` it only measures. A size above MOST_BYTES stands for any that is too large. */
typedef struct pen {
    unsigned char *bytes;
    size_t size, data_size;
} pen;

static size_t bounded_sum(size_t total, size_t count, size_t each)
{
    bool fits = total <= MOST_BYTES && (!each || count <= (MOST_BYTES - total) / each);
    return fits ? total + count * each : MOST_BYTES + 1;
}

static size_t padded(size_t size)
{
    return (size + HD_GGUF_ALIGNMENT - 1) / HD_GGUF_ALIGNMENT * HD_GGUF_ALIGNMENT;
}

static void put(pen *out, const void *values, size_t count, size_t each)
{
    if (out->bytes && count)
        memcpy(out->bytes + out->size, values, count * each);
    out->size = bounded_sum(out->size, count, each);
}

static void put_u32(pen *out, uint32_t number)
{
    put(out, &number, 1, sizeof number);
}

static void put_u64(pen *out, uint64_t number)
{
    put(out, &number, 1, sizeof number);
}

static void put_string(pen *out, const char *data, size_t size)
{
    put_u64(out, size);
    put(out, data, size, 1);
}

static hd_status put_key(pen *out, const hd_gguf_new_key *one)
{
    size_t count = one->is_array ? one->count : 1;
    size_t each = gguf_coding_size(one->coding);
    if (!one->key)
        return hd_set_error(HD_INVALID, "a key has no name");
    if (!each || one->coding == GGUF_ARRAY_CODING)
        return hd_set_error(HD_INVALID, "the key '%s' has the unknown coding %" PRIu64, one->key,
                            one->coding);
    if (count && !one->values)
        return hd_set_error(HD_INVALID, "the key '%s' has no value", one->key);
    if (strcmp(one->key, "general.alignment") == 0)
        return hd_set_error(HD_INVALID, "the key '%s' cannot be set; it is %d", one->key,
                            HD_GGUF_ALIGNMENT);
    put_string(out, one->key, strlen(one->key));
    if (one->is_array)
        put_u32(out, GGUF_ARRAY_CODING);
    put_u32(out, (uint32_t)one->coding);
    if (one->is_array)
        put_u64(out, count);
    if (one->coding != HD_GGUF_AS_STRING) {
        put(out, one->values, count, each);
        return HD_OK;
    }
    for (const hd_gguf_string *text = one->values; count; count--, text++) {
        if (text->size && !text->data)
            return hd_set_error(HD_INVALID, "the key '%s' has a string that is NULL", one->key);
        put_string(out, text->data, text->size);
    }
    return HD_OK;
}

static hd_status put_tensor(pen *out, const hd_gguf_new_tensor *one)
{
    uint32_t type = gguf_type_number(one->type);
    hd_type_info info = hd_type_describe(one->type);
    if (!one->name)
        return hd_set_error(HD_INVALID, "a tensor has no name");
    if (type == GGUF_NO_TYPE || !info.block)
        return hd_set_error(HD_INVALID, "the tensor '%s' has type %u, which GGUF cannot hold",
                            one->name, one->type);
    if (one->rank < 1 || one->rank > HD_GGUF_MAX_RANK)
        return hd_set_error(HD_INVALID, "the tensor '%s' has %u dimensions, not 1 to %d", one->name,
                            one->rank, HD_GGUF_MAX_RANK);
    put_string(out, one->name, strlen(one->name));
    put_u32(out, one->rank);
    size_t elements = 1;
    for (uint32_t axis = one->rank; axis--;) {
        put_u64(out, one->shape[axis]);
        elements = bounded_sum(0, elements, one->shape[axis]);
    }
    put_u32(out, type);
    put_u64(out, out->data_size);
    out->data_size = padded(bounded_sum(out->data_size, elements / info.block, info.size));
    if (elements > MOST_BYTES || out->data_size > MOST_BYTES)
        return hd_set_error(HD_INVALID, "the tensor '%s' is too large for a file", one->name);
    return HD_OK;
}

static hd_status put_header(pen *out, const hd_gguf_new_key *keys, size_t key_count,
                            const hd_gguf_new_tensor *tensors, size_t tensor_count)
{
    put(out, "GGUF", 4, 1);
    put_u32(out, FORMAT_VERSION);
    put_u64(out, tensor_count);
    put_u64(out, key_count);
    hd_status status = HD_OK;
    for (size_t i = 0; i < key_count && status == HD_OK; i++)
        status = put_key(out, &keys[i]);
    for (size_t i = 0; i < tensor_count && status == HD_OK; i++)
        status = put_tensor(out, &tensors[i]);
    out->size = padded(out->size);
    return status;
}

hd_status hd_gguf_make_header(const hd_gguf_new_key *keys, size_t key_count,
                              const hd_gguf_new_tensor *tensors, size_t tensor_count, void **header,
                              size_t *size)
{
    if (!header || !size || (key_count && !keys) || (tensor_count && !tensors))
        return hd_set_error(HD_INVALID, "a list, or the place for the header or its size, is NULL");
    pen trial = {0};
    hd_status status = put_header(&trial, keys, key_count, tensors, tensor_count);
    if (status != HD_OK)
        return status;
    pen out = {.bytes = trial.size <= MOST_BYTES ? calloc(trial.size, 1) : NULL};
    if (!out.bytes)
        return hd_set_error(HD_NO_MEMORY, "out of memory for the header of a GGUF file");
    status = put_header(&out, keys, key_count, tensors, tensor_count);
    /* The reader is the judge of names and shapes. It looks at nothing past the header. */
    hd_gguf *file = NULL;
    if (status == HD_OK)
        status = hd_gguf_parse(out.bytes, out.size + out.data_size, &file);
    hd_gguf_close(file);
    if (status != HD_OK) {
        free(out.bytes);
        return status;
    }
    *header = out.bytes;
    *size = out.size;
    return HD_OK;
}
