/* Bytes and integers in vectors, where each 32-bit lane belongs to one row of weights. The header
 * of each instruction set defines:
 *
 * load_words(rows, offset, words): lane l of words[i] becomes the four bytes at
 *     rows[l] + offset + 4 i, for i < 4.
 * low_f16(words): the f16 in each lane's lower half.
 * load_f16s(rows, offset): the f16 at rows[l] + offset. It may read 16 bytes from there.
 * repeat_byte(words, i): each lane's byte i, four times.
 * least_bytes(a, b): the unsigned minimum of each pair of bytes.
 * store_low_bytes(to, words): one byte from each lane.
 * add_products(sum, q, x, count, bits): adds to each lane the products of the bytes of its `count`
 *     words in q with as many of x, which lie from -127 to 127. Those of q are unsigned numbers of
 *     `bits` bits; with eight, they are signed ones plus BYTE_ZERO. `count` is 4 or 8. */
#ifndef HEDDLE_KERNELS_CPU_LINEAR_INTEGERS_H
#define HEDDLE_KERNELS_CPU_LINEAR_INTEGERS_H

#include "../simd/simd.h"

#define EACH_BYTE(value) (0x01010101U * (value))

INLINE int32_t word_at(const int8_t *bytes)
{
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

#if defined(SIMD_AVX512)
#include "avx512.h"
#elif defined(SIMD_AVX2)
#include "avx2.h"
#elif defined(SIMD_NEON)
#include "neon.h"
#endif

INLINE vfloat to_floats(vint numbers)
{
    return __builtin_convertvector(numbers, vfloat);
}

#endif
