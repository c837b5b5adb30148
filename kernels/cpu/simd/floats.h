/* Rows of f32, f16 or bf16, as vectors of floats. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_FLOATS_H
#define HEDDLE_KERNELS_CPU_SIMD_FLOATS_H

#include "simd.h"

/* Calls an inline function whose first parameter is the type, with that as a constant. */
#define WITH_FLOAT_TYPE(type, function, ...)              \
    ((type) == HD_F16    ? function(HD_F16, __VA_ARGS__)  \
     : (type) == HD_BF16 ? function(HD_BF16, __VA_ARGS__) \
                         : function(HD_F32, __VA_ARGS__))

INLINE size_t float_size(uint32_t type)
{
    return type == HD_F32 ? sizeof(float) : sizeof(uint16_t);
}

INLINE vfloat vf_load_typed(uint32_t type, const void *row, size_t column)
{
    if (type == HD_F32)
        return vf_load((const float *)row + column);
    const uint16_t *from = (const uint16_t *)row + column;
    return type == HD_F16 ? vf_load_f16(from) : vf_load_bf16(from);
}

/* Rounds to nearest even. */
INLINE void vf_store_typed(uint32_t type, void *row, size_t column, vfloat x)
{
    if (type == HD_F32) {
        vf_store((float *)row + column, x);
    } else if (type == HD_F16) {
        vf_store_f16((uint16_t *)row + column, x);
    } else {
        vuint bits = (vuint)x;
        vfloat rounded = (vfloat)(bits + 0x7fff + (bits >> 16 & 1));
        vint is_nan = (vint)vf_magnitude(x) > 0x7f800000;
        vf_store_upper_halves((uint16_t *)row + column,
                              vf_select(is_nan, (vfloat)(bits | 0x400000), rounded));
    }
}

INLINE void widen_typed(uint32_t type, float *to, const void *from, size_t count)
{
    size_t i = 0;
#pragma GCC unroll 4
    for (; i + LANES <= count; i += LANES)
        vf_store(to + i, vf_load_typed(type, from, i));
    if (i < count) {
        float last[LANES] = {0};
        memcpy(last, (const char *)from + i * float_size(type), (count - i) * float_size(type));
        vf_store_part(to + i, vf_load_typed(type, last, 0), count - i);
    }
}

INLINE void narrow_typed(uint32_t type, void *to, const float *from, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vf_store_typed(type, to, i, vf_load(from + i));
    if (i < count) {
        float last[LANES];
        vf_store_typed(type, last, 0, vf_load_part(from + i, count - i, 0));
        memcpy((char *)to + i * float_size(type), last, (count - i) * float_size(type));
    }
}

static inline void widen_floats(uint32_t type, float *to, const void *from, size_t count)
{
    WITH_FLOAT_TYPE(type, widen_typed, to, from, count);
}

static inline void narrow_floats(uint32_t type, void *to, const float *from, size_t count)
{
    WITH_FLOAT_TYPE(type, narrow_typed, to, from, count);
}

#endif
