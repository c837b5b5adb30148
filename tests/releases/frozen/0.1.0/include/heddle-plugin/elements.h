/* The element types of the standard operators.
 *
 * A quantised type stores a row as a whole number of blocks, laid out as in GGUF files. Numbers are
 * little-endian, and `d` and `m` are f16. No struct here ever changes. Functions take a type as a
 * uint32_t, which also holds those of a later version. */
#ifndef HEDDLE_PLUGIN_ELEMENTS_H
#define HEDDLE_PLUGIN_ELEMENTS_H

#include <heddle-plugin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The list grows. */
typedef enum hd_type {
    HD_F64 = 1,
    HD_F32 = 2,
    HD_F16 = 3,
    HD_BF16 = 4,
    HD_I8 = 5,
    HD_I32 = 6,
    HD_Q4_0 = 7,
    HD_Q4_1 = 8,
    HD_Q5_0 = 9,
    HD_Q5_1 = 10,
    HD_Q8_0 = 11,
    HD_Q4_K = 12,
    HD_Q5_K = 13,
    HD_Q6_K = 14,
    HD_C64 = 15 /* a real and then an imaginary f32, as C's float complex */
} hd_type;

/* Blocks of 32 elements. Element i has its low four bits in low[i % 16], in the upper half of that
 * byte if i >= 16, and its fifth in bit i % 8 of high[i / 8]. */

typedef struct hd_q4_0 { /* d (q - 8) */
    uint16_t d;
    uint8_t low[16];
} hd_q4_0;

typedef struct hd_q4_1 { /* d q + m */
    uint16_t d, m;
    uint8_t low[16];
} hd_q4_1;

typedef struct hd_q5_0 { /* d (q - 16) */
    uint16_t d;
    uint8_t high[4], low[16];
} hd_q5_0;

typedef struct hd_q5_1 { /* d q + m */
    uint16_t d, m;
    uint8_t high[4], low[16];
} hd_q5_1;

typedef struct hd_q8_0 { /* d q */
    uint16_t d;
    int8_t q[32];
} hd_q8_0;

/* Blocks of 8 runs of 32 elements. Element i of run j is d s q - m z. It has its low four bits in
 * low[32 (j / 2) + i], in the upper half if j is odd, and its fifth in bit j of high[i].
 *
 * s and z have six bits. For j < 4 they are the low bits of scales[j] and scales[j + 4]. Otherwise
 * their low four bits are the lower and the upper half of scales[j + 4], and their top two are
 * those of scales[j - 4] and scales[j]. */

typedef struct hd_q4_k {
    uint16_t d, m;
    uint8_t scales[12], low[128];
} hd_q4_k;

typedef struct hd_q5_k {
    uint16_t d, m;
    uint8_t scales[12], high[32], low[128];
} hd_q5_k;

/* Element e = 128 h + 32 j + i, with j < 4 and i < 32, is d scales[e / 16] (q - 32). It has its low
 * four bits in low[64 h + 32 (j % 2) + i], in the upper half if j >= 2, and its top two at bit 2 j
 * of high[32 h + i]. */
typedef struct hd_q6_k {
    uint8_t low[128], high[64];
    int8_t scales[16];
    uint16_t d;
} hd_q6_k;

typedef struct hd_type_info {
    const char *name; /* such as "f32" or "q4_k" */
    size_t size;      /* of a block, in bytes */
    size_t block;     /* elements in a block; 1 unless the type is quantised */
    size_t alignment; /* of an operand's start and pitches */
} hd_type_info;

/* All zero for a type that this header does not know. */
static inline hd_type_info hd_type_describe(uint32_t type)
{
    static const hd_type_info known[] = {
        {NULL, 0, 0, 0},
        {"f64", 8, 1, 8},
        {"f32", 4, 1, 4},
        {"f16", 2, 1, 2},
        {"bf16", 2, 1, 2},
        {"i8", 1, 1, 1},
        {"i32", 4, 1, 4},
        {"q4_0", sizeof(hd_q4_0), 32, 2},
        {"q4_1", sizeof(hd_q4_1), 32, 2},
        {"q5_0", sizeof(hd_q5_0), 32, 2},
        {"q5_1", sizeof(hd_q5_1), 32, 2},
        {"q8_0", sizeof(hd_q8_0), 32, 2},
        {"q4_k", sizeof(hd_q4_k), 256, 2},
        {"q5_k", sizeof(hd_q5_k), 256, 2},
        {"q6_k", sizeof(hd_q6_k), 256, 2},
        {"c64", 8, 1, 4},
    };
    return known[type < sizeof known / sizeof known[0] ? type : 0];
}

/* Of an element, or of a quantised type's block; 0 for an unknown type. */
static inline size_t hd_type_size(uint32_t type)
{
    return hd_type_describe(type).size;
}

/* The bytes of a row of `count` elements, which are whole blocks. */
static inline size_t hd_row_size(uint32_t type, size_t count)
{
    hd_type_info info = hd_type_describe(type);
    return info.block ? count / info.block * info.size : 0;
}

/* The elements in a row of `width` bytes. */
static inline size_t hd_row_length(uint32_t type, size_t width)
{
    hd_type_info info = hd_type_describe(type);
    return info.size ? width / info.size * info.block : 0;
}

/* A factor, in the type that an operator computes in: `f64` for HD_F64, `i32` for the integer
 * types, and otherwise `f32`. So a device without f64 never has to read a double. */
typedef union hd_scalar {
    double f64;
    float f32;
    int32_t i32;
} hd_scalar;

/* For an integer type, `value` must fit an int32_t. */
static inline hd_scalar hd_scalar_of(uint32_t type, double value)
{
    hd_scalar scalar = {0};
    if (type == HD_F64)
        scalar.f64 = value;
    else if (type == HD_I8 || type == HD_I32)
        scalar.i32 = (int32_t)value;
    else
        scalar.f32 = (float)value;
    return scalar;
}

static inline double hd_scalar_value(uint32_t type, hd_scalar scalar)
{
    if (type == HD_I8 || type == HD_I32)
        return scalar.i32;
    return type == HD_F64 ? scalar.f64 : (double)scalar.f32;
}

#ifdef __cplusplus
}
#endif
#endif
