/* integers.h for AArch64, with or without the dot product instructions. */
#ifndef HEDDLE_KERNELS_CPU_LINEAR_NEON_H
#define HEDDLE_KERNELS_CPU_LINEAR_NEON_H

#define BYTE_ZERO 0

INLINE void load_words(const uint8_t *const *rows, size_t offset, vuint *words)
{
    uint32x4_t in[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        in[i] = (uint32x4_t)vld1q_u8(rows[i] + offset);
    uint64x2_t even[] = {(uint64x2_t)vtrn1q_u32(in[0], in[1]),
                         (uint64x2_t)vtrn1q_u32(in[2], in[3])};
    uint64x2_t odd[] = {(uint64x2_t)vtrn2q_u32(in[0], in[1]), (uint64x2_t)vtrn2q_u32(in[2], in[3])};
    words[0] = (vuint)vtrn1q_u64(even[0], even[1]);
    words[1] = (vuint)vtrn1q_u64(odd[0], odd[1]);
    words[2] = (vuint)vtrn2q_u64(even[0], even[1]);
    words[3] = (vuint)vtrn2q_u64(odd[0], odd[1]);
}

INLINE vfloat low_f16(vuint words)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32((uint32x4_t)words)));
}

INLINE vfloat load_f16s(const uint8_t *const *rows, size_t offset)
{
    uint16x4_t halves = {0};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        halves[i] = *(const uint16_t *)(rows[i] + offset);
    return vcvt_f32_f16(vreinterpret_f16_u16(halves));
}

INLINE vuint repeat_byte(vuint words, uint32_t i)
{
    vuint first = (vuint){0, 4, 8, 12};
    return (vuint)vqtbl1q_u8((uint8x16_t)words, (uint8x16_t)EACH_BYTE(first + i));
}

INLINE vuint least_bytes(vuint a, vuint b)
{
    return (vuint)vminq_u8((uint8x16_t)a, (uint8x16_t)b);
}

INLINE void store_low_bytes(int8_t *to, vuint words)
{
    uint8x16_t packed = vqtbl1q_u8((uint8x16_t)words, (uint8x16_t)vdupq_n_u32(0x0c080400));
    memcpy(to, &packed, 4);
}

#ifdef SIMD_NEON_DOT
INLINE vint add_products(vint sum, const vuint *q, const int8_t *x, int count, int bits)
{
    (void)bits;
    int32x4_t total = (int32x4_t)sum;
    UNROLLED
    for (int i = 0; i < count; i += 4) {
        int8x16_t sixteen = vld1q_s8(x + 4 * i);
        total = vdotq_laneq_s32(total, (int8x16_t)q[i], sixteen, 0);
        total = vdotq_laneq_s32(total, (int8x16_t)q[i + 1], sixteen, 1);
        total = vdotq_laneq_s32(total, (int8x16_t)q[i + 2], sixteen, 2);
        total = vdotq_laneq_s32(total, (int8x16_t)q[i + 3], sixteen, 3);
    }
    return (vint)total;
}
#else
/* Sums of 16 bits are widened only as often as the weights' bits demand. */
INLINE vint add_products(vint sum, const vuint *q, const int8_t *x, int count, int bits)
{
    int fitting = bits == 8 ? 2 : 256 >> bits;
    int16x8_t narrow[2] = {0};
    int32x4_t wide[2] = {0};
    UNROLLED
    for (int i = 0; i < count; i++) {
        int8x16_t four = (int8x16_t)vdupq_n_s32(word_at(x + 4 * i));
        narrow[0] = vmlal_s8(narrow[0], vget_low_s8((int8x16_t)q[i]), vget_low_s8(four));
        narrow[1] = vmlal_high_s8(narrow[1], (int8x16_t)q[i], four);
        if ((i + 1) % fitting == 0 || i + 1 == count) {
            wide[0] = vpadalq_s16(wide[0], narrow[0]);
            wide[1] = vpadalq_s16(wide[1], narrow[1]);
            narrow[0] = narrow[1] = vdupq_n_s16(0);
        }
    }
    return sum + (vint)vpaddq_s32(wide[0], wide[1]);
}
#endif

#endif
