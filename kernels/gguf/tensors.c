/* The list of tensors, and where their data lies. */
#include "reader.h"

#include <inttypes.h>
#include <stdlib.h>

/* By their numbers in a file. Those without an hd_type are here to be refused by name. */
static const struct {
    const char *name;
    uint32_t type;
} types[] = {
    {"F32", HD_F32},   {"F16", HD_F16},   {"Q4_0", HD_Q4_0}, {"Q4_1", HD_Q4_1}, {"Q4_2", 0},
    {"Q4_3", 0},       {"Q5_0", HD_Q5_0}, {"Q5_1", HD_Q5_1}, {"Q8_0", HD_Q8_0}, {"Q8_1", 0},
    {"Q2_K", 0},       {"Q3_K", 0},       {"Q4_K", HD_Q4_K}, {"Q5_K", HD_Q5_K}, {"Q6_K", HD_Q6_K},
    {"Q8_K", 0},       {"IQ2_XXS", 0},    {"IQ2_XS", 0},     {"IQ3_XXS", 0},    {"IQ1_S", 0},
    {"IQ4_NL", 0},     {"IQ3_S", 0},      {"IQ2_S", 0},      {"IQ4_XS", 0},     {"I8", HD_I8},
    {"I16", 0},        {"I32", HD_I32},   {"I64", 0},        {"F64", HD_F64},   {"IQ1_M", 0},
    {"BF16", HD_BF16}, {"Q4_0_4_4", 0},   {"Q4_0_4_8", 0},   {"Q4_0_8_8", 0},   {"TQ1_0", 0},
    {"TQ2_0", 0},      {"IQ4_NL_4_4", 0}, {"IQ4_NL_4_8", 0}, {"IQ4_NL_8_8", 0}, {"MXFP4", 0},
    {"NVFP4", 0},      {"Q1_0", 0},       {"Q2_0", 0},       {"F8_E4M3", 0},
};

uint32_t gguf_type_number(uint32_t type)
{
    for (uint32_t number = 0; type && number < sizeof types / sizeof types[0]; number++)
        if (types[number].type == type)
            return number;
    return GGUF_NO_TYPE;
}

static uint32_t read_type(gguf_cursor *in)
{
    size_t byte = in->at;
    uint32_t number = gguf_take_u32(in);
    if (number >= sizeof types / sizeof types[0])
        gguf_refuse(in, byte, "its type, number %u, is unknown", number);
    else if (!types[number].type)
        gguf_refuse(
            in, byte,
            "its type, %s, is not supported; these are: F64, F32, F16, BF16, I8, I32, Q4_0, "
            "Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K, Q6_K",
            types[number].name);
    else
        return types[number].type;
    return 0;
}

/* Returns the number of elements. Even those of an empty tensor's other axes must be few enough to
 * count in bytes, so that no stride overflows. */
static size_t read_shape(gguf_cursor *in, hd_gguf_tensor *tensor)
{
    size_t byte = in->at;
    uint32_t rank = gguf_take_u32(in);
    if (rank > HD_GGUF_MAX_RANK) {
        gguf_refuse(in, byte, "it has %u dimensions, and the most is %d", rank, HD_GGUF_MAX_RANK);
        return 0;
    }
    tensor->rank = rank ? rank : 1;
    tensor->shape[0] = 1;
    size_t room = PTRDIFF_MAX / sizeof(double);
    size_t elements = 1;
    for (uint32_t axis = rank; axis--;) {
        uint64_t extent = gguf_take_u64(in);
        if (extent > room)
            gguf_refuse(in, in->at - sizeof extent, "its shape overflows at an extent of %" PRIu64,
                        extent);
        room /= extent ? extent : 1;
        elements *= extent;
        tensor->shape[axis] = extent;
    }
    return elements;
}

/* Leaves `offset` counting from the start of the data. */
static void read_tensor(gguf_cursor *in, gguf_entry *entry, size_t alignment)
{
    hd_gguf_tensor *tensor = &entry->tensor;
    *tensor = (hd_gguf_tensor){.name = entry->name};
    size_t elements = read_shape(in, tensor);
    tensor->type = read_type(in);
    uint64_t offset = gguf_take_u64(in);
    hd_type_info info = hd_type_describe(tensor->type);
    if (in->status != HD_OK || !info.block)
        return;
    size_t row = tensor->shape[tensor->rank - 1];
    if (row % info.block)
        gguf_refuse(in, entry->byte, "its rows of %zu elements are not whole %s blocks of %zu", row,
                    info.name, info.block);
    if (offset % alignment)
        gguf_refuse(in, in->at - sizeof offset,
                    "its offset, %" PRIu64 ", is not a multiple of the alignment, %zu", offset,
                    alignment);
    if (offset > PTRDIFF_MAX / 2)
        gguf_refuse(in, in->at - sizeof offset,
                    "its offset, %" PRIu64 ", is past the end of the file", offset);
    tensor->offset = offset;
    tensor->size = hd_row_size(tensor->type, elements);
}

static void place_tensor(gguf_cursor *in, gguf_entry *entry, size_t data_start)
{
    hd_gguf_tensor *tensor = &entry->tensor;
    tensor->offset += data_start;
    in->name = entry->name;
    if (tensor->offset > in->size || tensor->size > in->size - tensor->offset)
        gguf_refuse(in, tensor->offset,
                    "the file is truncated or damaged: the tensor's %zu bytes go past the end, at "
                    "byte %zu",
                    tensor->size, in->size);
    else
        tensor->data = in->bytes + tensor->offset;
}

static int compare_offsets(const void *first, const void *second)
{
    size_t one = (*(const gguf_entry *const *)first)->tensor.offset;
    size_t other = (*(const gguf_entry *const *)second)->tensor.offset;
    return (one > other) - (one < other);
}

static void refuse_overlaps(const gguf_table *tensors, gguf_cursor *in)
{
    const gguf_entry **by_offset;
    if (!gguf_table_sort(tensors, in, compare_offsets, &by_offset))
        return;
    const hd_gguf_tensor *before = NULL;
    for (size_t i = 0; i < tensors->count; i++) {
        const hd_gguf_tensor *tensor = &by_offset[i]->tensor;
        if (!tensor->size)
            continue;
        in->name = tensor->name;
        if (before && tensor->offset < before->offset + before->size)
            gguf_refuse(in, tensor->offset, "its data overlaps that of '%.100s'", before->name);
        before = tensor;
    }
    free(by_offset);
}

void gguf_read_tensors(hd_gguf *file, gguf_cursor *in, size_t count, size_t alignment)
{
    gguf_table *tensors = &file->tensors;
    for (gguf_entry *entry; tensors->count < count && (entry = gguf_table_add(tensors, in));)
        read_tensor(in, entry, alignment);
    gguf_table_finish(tensors, in);
    size_t data_start = (in->at + alignment - 1) / alignment * alignment;
    for (size_t i = 0; i < tensors->count && in->status == HD_OK; i++)
        place_tensor(in, &tensors->entries[i], data_start);
    refuse_overlaps(tensors, in);
}

size_t hd_gguf_tensor_count(const hd_gguf *file)
{
    return file ? file->tensors.count : 0;
}

const hd_gguf_tensor *hd_gguf_tensor_at(const hd_gguf *file, size_t index)
{
    return index < hd_gguf_tensor_count(file) ? &file->tensors.entries[index].tensor : NULL;
}

const hd_gguf_tensor *hd_gguf_find_tensor(const hd_gguf *file, const char *name)
{
    const gguf_entry *entry = file ? gguf_table_find(&file->tensors, name) : NULL;
    if (!entry)
        hd_set_error(HD_INVALID, "the tensor '%s' is missing", name ? name : "");
    return entry ? &entry->tensor : NULL;
}
