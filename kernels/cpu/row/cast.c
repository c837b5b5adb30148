/* Conversions, a run at a time by way of f32. */
#include "rows.h"

#define RUN 1024
#define GROUP 32

/* Converts each `x`. A loop of a fixed length is one that the compiler vectorises. */
#define DEFINE_CONVERSION(name, from_type, to_type, result)                      \
    static void name(void *restrict to, const void *restrict from, size_t count) \
    {                                                                            \
        size_t i = 0;                                                            \
        for (; i + GROUP <= count; i += GROUP)                                   \
            for (size_t j = 0; j < GROUP; j++) {                                 \
                from_type x = ((const from_type *)from + i)[j];                  \
                ((to_type *)to + i)[j] = (to_type)(result);                      \
            }                                                                    \
        for (; i < count; i++) {                                                 \
            from_type x = ((const from_type *)from)[i];                          \
            ((to_type *)to)[i] = (to_type)(result);                              \
        }                                                                        \
    }

DEFINE_CONVERSION(f64_to_f32, double, float, x)
DEFINE_CONVERSION(f32_to_f64, float, double, x)
DEFINE_CONVERSION(i8_to_f32, int8_t, float, x)
DEFINE_CONVERSION(i32_to_f32, int32_t, float, x)
DEFINE_CONVERSION(i32_to_f64, int32_t, double, x)
DEFINE_CONVERSION(i32_to_i8, int32_t, int8_t, x<INT8_MIN ? INT8_MIN : x> INT8_MAX ? INT8_MAX : x)

static void f32_to_i32(void *to, const void *from, size_t count)
{
    EACH_VECTOR(i, lanes, count, {
        vfloat x = vf_load_some((const float *)from + i, lanes, 0);
        vfloat size = vf_magnitude(x);
        vint negative = x < 0;
        vfloat rounded = vf_select(size < 0x1p23F, (size + 0x1p23F) - 0x1p23F, size);
        vint whole = __builtin_convertvector((vfloat)((vint)rounded & (size < 0x1p31F)), vint);
        whole = ((whole ^ negative) - negative) | ((size >= 0x1p31F) & (negative ^ INT32_MAX));
        memcpy((int32_t *)to + i, &whole, lanes * sizeof(int32_t));
    });
}

static void f32_to_i8(void *to, const void *from, size_t count)
{
    int32_t whole[RUN];
    f32_to_i32(whole, from, count);
    i32_to_i8(to, whole, count);
}

static inline int32_t nearest_i32(double x)
{
    double within = x > INT32_MIN ? (x < INT32_MAX ? x : INT32_MAX) : INT32_MIN;
    return isnan(x) ? 0 : (int32_t)((within + 0x1.8p52) - 0x1.8p52);
}

DEFINE_CONVERSION(f64_to_i32, double, int32_t, nearest_i32(x))

static void to_floats(uint32_t type, float *to, const void *from, size_t count)
{
    if (type == HD_F64)
        f64_to_f32(to, from, count);
    else if (type == HD_I32)
        i32_to_f32(to, from, count);
    else if (type == HD_I8)
        i8_to_f32(to, from, count);
    else
        widen_floats(type, to, from, count);
}

static void from_floats(uint32_t type, void *to, const float *from, size_t count)
{
    if (type == HD_F64)
        f32_to_f64(to, from, count);
    else if (type == HD_I32)
        f32_to_i32(to, from, count);
    else if (type == HD_I8)
        f32_to_i8(to, from, count);
    else
        narrow_floats(type, to, from, count);
}

/* At most RUN elements. */
static void convert(const hd_cast_args *args, void *to, const void *from, size_t count)
{
    _Alignas(vfloat) float floats[RUN];
    if (args->type == args->result_type) {
        memcpy(to, from, count * hd_type_size(args->type));
    } else if (args->type == HD_F64 && args->result_type == HD_I32) {
        f64_to_i32(to, from, count);
    } else if (args->type == HD_I32 && args->result_type == HD_F64) {
        i32_to_f64(to, from, count);
    } else if (args->result_type == HD_F32) {
        to_floats(args->type, to, from, count);
    } else if (args->type == HD_F32) {
        from_floats(args->result_type, to, from, count);
    } else {
        to_floats(args->type, floats, from, count);
        from_floats(args->result_type, to, floats, count);
    }
}

hd_status ISA(cast)(const hd_call *call)
{
    const hd_cast_args *args = call->args;
    const hd_operand *given = call->operands;
    size_t from_size = hd_type_size(args->type);
    size_t to_size = hd_type_size(args->result_type);
    stretch at = first_elements(call, hd_row_length(args->type, given[0].width), true);
    for (; at.count; at = next_stretch(at)) {
        const char *from = stretch_in(&given[0], at, from_size);
        char *to = stretch_in(&given[1], at, to_size);
        for (size_t i = 0; i < at.count; i += RUN)
            convert(args, to + i * to_size, from + i * from_size, smaller(at.count - i, RUN));
    }
    return HD_OK;
}
