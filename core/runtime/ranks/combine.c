#include "combine.h"

#include <heddle-plugin/portable-host.h>
#include <heddle-plugin/tensor-operators.h>
#include <string.h>

#define VECTOR 16
/* Bytes of an accumulator. */
#define BLOCK 1024
/* The hardware does not prefetch across pages. */
#define AHEAD 4096
#define LINE 64

const char *combine_type_name(uint32_t type)
{
    return hd_type_describe(type).block == 1 ? hd_type_describe(type).name : NULL;
}

const char *combine_function_name(uint32_t function)
{
    static const char *const names[] = {"sum", "mean", "maximum", "minimum"};
    return function >= HD_SUM && function <= HD_MIN ? names[function - HD_SUM] : NULL;
}

/* out = a op b, for one block, and then divided unless the divisor is 1. A NaN always wins. */
typedef void fold_function(uint32_t function, void *out, const void *a, const void *b,
                           uint32_t divisor);

#define DEFINE_FOLD(name, real, integer)                                                           \
    static void name(uint32_t function, void *out, const void *a, const void *b, uint32_t divisor) \
    {                                                                                              \
        typedef real values __attribute__((vector_size(VECTOR), aligned(1), may_alias));           \
        typedef integer mask __attribute__((vector_size(VECTOR)));                                 \
        values *to = out;                                                                          \
        const values *x = a;                                                                       \
        const values *y = b;                                                                       \
        if (function == HD_SUM || function == HD_MEAN) {                                           \
            for (size_t i = 0; i < BLOCK / VECTOR; i++)                                            \
                to[i] = x[i] + y[i];                                                               \
        } else {                                                                                   \
            for (size_t i = 0; i < BLOCK / VECTOR; i++) {                                          \
                mask wins = (mask)(function == HD_MIN ? y[i] < x[i] : y[i] > x[i]) |               \
                            ~(mask)(y[i] <= y[i]);                                                 \
                to[i] = (values)((wins & (mask)y[i]) | (~wins & (mask)x[i]));                      \
            }                                                                                      \
        }                                                                                          \
        for (size_t i = 0; divisor > 1 && i < BLOCK / VECTOR; i++)                                 \
            to[i] /= (real)divisor;                                                                \
    }

DEFINE_FOLD(fold_f32, float, int32_t)
DEFINE_FOLD(fold_f64, double, int64_t)

/* The other types are reduced as doubles, which is exact for integers. */
typedef union element {
    int8_t i8;
    int32_t i32;
    uint16_t half;
} element;

static double widen(uint32_t type, element stored)
{
    if (type == HD_F16 || type == HD_BF16)
        return type == HD_F16 ? hd_f16_to_float(stored.half) : hd_bf16_to_float(stored.half);
    return type == HD_I32 ? stored.i32 : stored.i8;
}

static element narrow(uint32_t type, double value)
{
    if (type == HD_F16 || type == HD_BF16)
        return (element){.half = type == HD_F16 ? hd_float_to_f16((float)value)
                                                : hd_float_to_bf16((float)value)};
    return type == HD_I32 ? (element){.i32 = (int32_t)(int64_t)value}
                          : (element){.i8 = (int8_t)(int64_t)value};
}

static bool is_native(uint32_t type)
{
    return type == HD_F32 || type == HD_F64;
}

/* A whole block with these bytes, in `spare` if need be. */
static const void *load(uint32_t type, const unsigned char *from, size_t bytes, double *spare)
{
    if (is_native(type) && bytes == BLOCK)
        return from;
    memset(spare, 0, BLOCK);
    if (is_native(type))
        return memcpy(spare, from, bytes);
    for (size_t i = 0, size = hd_type_size(type); i * size < bytes; i++) {
        element stored = {0};
        memcpy(&stored, from + i * size, size);
        spare[i] = widen(type, stored);
    }
    return spare;
}

static void store(uint32_t type, unsigned char *to, size_t bytes, const double *block)
{
    if (is_native(type)) {
        memcpy(to, block, bytes);
        return;
    }
    for (size_t i = 0, size = hd_type_size(type); i * size < bytes; i++) {
        element stored = narrow(type, block[i]);
        memcpy(to + i * size, &stored, size);
    }
}

void combine(uint32_t type, uint32_t function, const unsigned char *const *inputs, uint32_t count,
             unsigned char *out, size_t bytes)
{
    fold_function *fold = type == HD_F32 ? fold_f32 : fold_f64;
    size_t step = is_native(type) ? BLOCK : BLOCK / sizeof(double) * hd_type_size(type);
    _Alignas(VECTOR) double total[BLOCK / sizeof(double)];
    _Alignas(VECTOR) double spare[BLOCK / sizeof(double)];
    for (size_t at = 0; at < bytes; at += step) {
        size_t length = bytes - at < step ? bytes - at : step;
        bool is_direct = is_native(type) && length == BLOCK;
        for (uint32_t i = 0; i < count && at + AHEAD + BLOCK <= bytes; i++) {
            for (size_t line = 0; line < BLOCK; line += LINE)
                __builtin_prefetch(inputs[i] + at + AHEAD + line);
        }
        const void *so_far = load(type, inputs[0] + at, length, total);
        for (uint32_t i = 1; i < count; i++, so_far = total) {
            bool is_last = i + 1 == count;
            fold(function, is_last && is_direct ? (void *)(out + at) : total, so_far,
                 load(type, inputs[i] + at, length, spare),
                 is_last && function == HD_MEAN ? count : 1);
        }
        if (!is_direct)
            store(type, out + at, length, total);
    }
}
