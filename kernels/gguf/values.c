/* Metadata values. Each is checked once, when the file is opened, and then decoded on demand. */
#include "reader.h"

#include <string.h>

#define DEEPEST_ARRAY 8

enum {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    F32,
    BOOL,
    STRING,
    ARRAY,
    U64,
    I64,
    F64,
    CODING_COUNT
};

static const struct {
    hd_gguf_kind kind;
    uint32_t size; /* without what a string or an array holds */
} codings[CODING_COUNT] = {
    [U8] = {HD_GGUF_INTEGER, 1},   [I8] = {HD_GGUF_INTEGER, 1},  [U16] = {HD_GGUF_INTEGER, 2},
    [I16] = {HD_GGUF_INTEGER, 2},  [U32] = {HD_GGUF_INTEGER, 4}, [I32] = {HD_GGUF_INTEGER, 4},
    [U64] = {HD_GGUF_INTEGER, 8},  [I64] = {HD_GGUF_INTEGER, 8}, [F32] = {HD_GGUF_REAL, 4},
    [F64] = {HD_GGUF_REAL, 8},     [BOOL] = {HD_GGUF_BOOL, 1},   [STRING] = {HD_GGUF_STRING, 8},
    [ARRAY] = {HD_GGUF_ARRAY, 12},
};

size_t gguf_coding_size(uint64_t coding)
{
    return coding < CODING_COUNT ? codings[coding].size : 0;
}

static bool has_fixed_size(uint32_t coding)
{
    return coding != STRING && coding != ARRAY;
}

static uint32_t read_coding(gguf_cursor *in)
{
    uint32_t coding = gguf_take_u32(in);
    if (coding < CODING_COUNT)
        return coding;
    gguf_refuse(in, in->at - sizeof coding, "%u is not a type of value", coding);
    return U8;
}

static void check_values(gguf_cursor *in, uint32_t coding, size_t count, unsigned depth)
{
    if (has_fixed_size(coding)) {
        gguf_take(in, count * codings[coding].size);
        return;
    }
    for (size_t i = 0; i < count && in->status == HD_OK; i++) {
        if (coding == STRING) {
            gguf_take(in, gguf_take_count(in, 1, "bytes of a string"));
        } else if (depth == DEEPEST_ARRAY) {
            gguf_refuse(in, in->at, "arrays are nested more than %d deep", DEEPEST_ARRAY);
        } else {
            uint32_t inner = read_coding(in);
            check_values(in, inner, gguf_take_count(in, codings[inner].size, "elements"),
                         depth + 1);
        }
    }
}

static uint64_t load(const unsigned char *at, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, at, size);
    return bits;
}

static hd_gguf_value decode(uint32_t coding, const unsigned char *at)
{
    hd_gguf_value value = {.kind = codings[coding].kind};
    size_t size = codings[coding].size;
    if (coding == ARRAY) {
        uint32_t inner = (uint32_t)load(at, 4);
        value.as.array = (hd_gguf_array){codings[inner].kind, inner, load(at + 4, 8), at + size};
    } else if (coding == STRING) {
        value.as.string = (hd_gguf_string){(const char *)at + size, load(at, size)};
    } else if (coding == F32) {
        float real;
        memcpy(&real, at, sizeof real);
        value.as.real = real;
    } else if (coding == F64) {
        memcpy(&value.as.real, at, sizeof value.as.real);
    } else if (coding == BOOL) {
        value.as.integer = *at != 0;
    } else {
        bool is_signed = coding == I8 || coding == I16 || coding == I32;
        uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
        value.as.integer = (int64_t)((load(at, size) ^ sign) - sign);
        value.is_large = coding == U64 && value.as.integer < 0;
    }
    return value;
}

void gguf_read_value(gguf_cursor *in, hd_gguf_value *value)
{
    uint32_t coding = read_coding(in);
    size_t start = in->at;
    check_values(in, coding, 1, 0);
    if (in->status == HD_OK)
        *value = decode(coding, in->bytes + start);
}

static const void *end_of(hd_gguf_array array)
{
    if (array.count && has_fixed_size(array.coding))
        return (const char *)array.next + array.count * codings[array.coding].size;
    for (hd_gguf_value dropped; hd_gguf_next(&array, &dropped);)
        ;
    return array.next;
}

bool hd_gguf_next(hd_gguf_array *array, hd_gguf_value *element)
{
    if (!array->count)
        return false;
    array->count--;
    *element = decode(array->coding, array->next);
    if (array->coding == ARRAY) {
        array->next = end_of(element->as.array);
    } else if (array->coding == STRING) {
        array->next = element->as.string.data + element->as.string.size;
    } else {
        array->next = (const char *)array->next + codings[array->coding].size;
    }
    return true;
}

bool hd_gguf_string_is(hd_gguf_string string, const char *text)
{
    return string.size == strlen(text) &&
           (!string.size || memcmp(string.data, text, string.size) == 0);
}
