/* simd.h for AArch64. */
#ifndef HEDDLE_KERNELS_CPU_SIMD_NEON_H
#define HEDDLE_KERNELS_CPU_SIMD_NEON_H

#define LANES 4
#define REGISTERS 32

typedef float32x4_t vfloat;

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

#endif
