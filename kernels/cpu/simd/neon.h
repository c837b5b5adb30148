/* simd.h for AArch64. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_NEON_H
#define HEDDLE_KERNELS_CPU_SIMD_NEON_H

#define LANES 4
#define REGISTERS 32

typedef float32x4_t vfloat;
typedef float64x2_t vdouble;

INLINE vfloat vf_splat(float x)
{
    return vdupq_n_f32(x);
}

INLINE vfloat vf_load(const float *from)
{
    return vld1q_f32(from);
}

INLINE void vf_store(float *to, vfloat x)
{
    vst1q_f32(to, x);
}

INLINE vfloat vf_load_f16(const uint16_t *from)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

INLINE vfloat vf_load_bf16(const uint16_t *from)
{
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(from), 16));
}

INLINE void vf_store_f16(uint16_t *to, vfloat x)
{
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

INLINE vfloat vf_fma(vfloat a, vfloat b, vfloat c)
{
    return vfmaq_f32(c, a, b);
}

INLINE vfloat vf_max(vfloat a, vfloat b)
{
    return vmaxq_f32(a, b);
}

INLINE vfloat vf_min(vfloat a, vfloat b)
{
    return vminq_f32(a, b);
}

INLINE vfloat vf_sqrt(vfloat x)
{
    return vsqrtq_f32(x);
}

INLINE float vf_sum(vfloat x)
{
    return vaddvq_f32(x);
}

INLINE float vf_largest(vfloat x)
{
    return vmaxvq_f32(x);
}

INLINE float f16_to_float(uint16_t bits)
{
    return vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(bits))), 0);
}

INLINE vfloat vf_load_part(const float *from, size_t count, float rest)
{
    return (vfloat){count > 0 ? from[0] : rest, count > 1 ? from[1] : rest,
                    count > 2 ? from[2] : rest, count > 3 ? from[3] : rest};
}

INLINE void vf_store_part(float *to, vfloat x, size_t count)
{
    for (size_t i = 0; i < LANES; i++)
        if (i < count)
            to[i] = x[i];
}

INLINE void vf_store_upper_halves(uint16_t *to, vfloat x)
{
    vst1_u16(to, vshrn_n_u32(vreinterpretq_u32_f32(x), 16));
}

INLINE void vf_store_four_sums(float *to, const vfloat x[4])
{
    vst1q_f32(to, vpaddq_f32(vpaddq_f32(x[0], x[1]), vpaddq_f32(x[2], x[3])));
}

INLINE vfloat vf_swap_pairs(vfloat x)
{
    return vrev64q_f32(x);
}

INLINE vfloat vf_load_doubled(const float *from)
{
    return vcombine_f32(vld1_dup_f32(from), vld1_dup_f32(from + 1));
}

INLINE vdouble vf_widen(vfloat x, bool upper)
{
    return upper ? vcvt_high_f64_f32(x) : vcvt_f64_f32(vget_low_f32(x));
}

INLINE vfloat vf_narrow(vdouble lower, vdouble upper)
{
    return vcvt_high_f32_f64(vcvt_f32_f64(lower), upper);
}

#endif
