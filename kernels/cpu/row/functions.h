/* Functions of each lane, accurate relative to their result, also near zero and in the tails. So
 * are the slopes, except where they cross zero. */
#ifndef HEDDLE_KERNELS_CPU_ROW_FUNCTIONS_H
#define HEDDLE_KERNELS_CPU_ROW_FUNCTIONS_H

#include "../simd/simd.h"

#include <float.h>
#include <math.h>

INLINE vfloat vf_log(vfloat x)
{
    /* x is 2^n (1 + r), with 1 + r from the root of a half to that of two. */
    const uint32_t root_of_half = 0x3f3504f3;
    vint subnormal = x < FLT_MIN;
    vuint bits = (vuint)vf_select(subnormal, x * 0x1p23F, x) - root_of_half;
    vfloat n = __builtin_convertvector(((vint)bits >> 23) - (subnormal & 23), vfloat);
    vfloat r = (vfloat)((bits & 0x7fffff) + root_of_half) - 1;
    vfloat p = POLYNOMIAL(r, 0.0873482972F, -0.143075168F, 0.149179757F, -0.165705085F,
                          0.199620724F, -0.250017554F, 0.333339512F, -0.499999911F);
    vfloat result = vf_fma(n, vf_splat(0.693147182F), vf_fma(p, r * r, r));
    result = vf_select(x < INFINITY, result, x);
    result = vf_select(x == 0, vf_splat(-INFINITY), result);
    return vf_select(x < 0, vf_splat(NAN), result);
}

INLINE vfloat vf_tanh(vfloat x)
{
    vfloat size = vf_magnitude(x);
    vfloat square = x * x;
    vfloat p = POLYNOMIAL(square, -0.00570498779F, 0.020639088F, -0.0537397154F, 0.133314416F,
                          -0.333332807F);
    vfloat result =
        vf_select(size < 0.625F, vf_fma(p * square, size, size), 1 - 2 / (vf_exp(size + size) + 1));
    return (vfloat)((vint)result | ((vint)x & INT32_MIN));
}

typedef struct curve {
    vfloat value, slope;
} curve;

INLINE curve vf_sigmoid(vfloat x)
{
    vfloat power = vf_exp(-vf_magnitude(x));
    vfloat upper = 1 / (1 + power);
    vfloat lower = power * upper;
    return (curve){vf_select(x < 0, lower, upper), lower * upper};
}

/* The standard normal distribution. */
INLINE curve vf_normal(vfloat x)
{
    /* Its tail is exp(-x x / 2) times a smooth function of t. */
    vfloat size = vf_min(vf_splat(14), vf_magnitude(x));
    vfloat t = 4 / (size + 4);
    vfloat smooth =
        t * POLYNOMIAL(t, 0.0257233866F, -0.152808875F, 0.296121001F, -0.205782443F, 0.201757893F,
                       0.0329279937F, 0.103746682F, 0.0985168442F, 0.0997974798F);
    vfloat half = size * -0.5F;
    vfloat exponent = half * size;
    vfloat lost = vf_fma(half, size, -exponent);
    vfloat power = vf_exp(exponent);
    vfloat tail = power * vf_fma(smooth, lost, smooth);
    return (curve){vf_select(x < 0, tail, 1 - tail), power * 0.39894228F};
}

INLINE vfloat vf_gelu(vfloat x)
{
    return x * vf_normal(x).value;
}

INLINE vfloat vf_gelu_slope(vfloat x)
{
    curve normal = vf_normal(x);
    return vf_fma(x, normal.slope, normal.value);
}

/* (1 + tanh u) / 2 is the sigmoid of 2 u, which does not cancel. */
INLINE vfloat vf_gelu_tanh(vfloat x)
{
    return x / (1 + vf_exp(x * POLYNOMIAL(x * x, -0.0713548163F, -1.59576912F)));
}

INLINE vfloat vf_gelu_tanh_slope(vfloat x)
{
    /* Beyond this it is straight, and a cube could overflow. */
    vfloat near = vf_max(vf_splat(-14), vf_min(vf_splat(14), x));
    curve open = vf_sigmoid(near * POLYNOMIAL(near * near, 0.0713548163F, 1.59576912F));
    return vf_fma(open.slope, near * POLYNOMIAL(near * near, 0.214064449F, 1.59576912F),
                  open.value);
}

#endif
