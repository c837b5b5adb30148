/* Rotary position embedding. A token's sines and cosines serve all its heads. */
#include "tokens.h"

#include "../simd/adding.h"

#include <math.h>

#define PAIRS 128 /* that have their angles worked out at once */
/* Below this, quarter_turns is exact to 2^-40. */
#define LARGEST_ANGLE 0x1p40F

/* The angle in quarter turns, as a whole number from -2 to 2 and a rest from -1/2 to 1/2. */
INLINE vdouble quarter_turns(vdouble angle, vdouble *whole)
{
    /* 2 / pi in two parts. The first has 29 bits, so its product with a float is exact. */
    vdouble coarse = angle * 0x1.45f306dp-1;
    vdouble fine = angle * 0x1.9391054a7f09dp-30;
    vdouble nearest = (coarse + fine + 0x1.8p52) - 0x1.8p52;
    *whole = nearest - ((nearest + 0x1.8p54) - 0x1.8p54);
    return (coarse - nearest) + fine;
}

INLINE void store_sine_and_cosine(vfloat angle, float *sines, float *cosines)
{
    vdouble lower;
    vdouble upper;
    vfloat r = vf_narrow(quarter_turns(vf_widen(angle, false), &lower),
                         quarter_turns(vf_widen(angle, true), &upper));
    vuint quarter = (vuint)(vf_narrow(lower, upper) + ROUNDER);
    vfloat sine = r * POLYNOMIAL(r * r, -0.00460150233F, 0.0796799809F, -0.64596343F, 1.57079637F);
    vfloat cosine = POLYNOMIAL(r * r, 0.0009039914F, -0.0208602753F, 0.253669232F, -1.23370051F, 1);
    vint odd = (quarter & 1) != 0;
    vf_store(sines, (vfloat)((vuint)vf_select(odd, cosine, sine) ^ quarter >> 1 << 31));
    vf_store(cosines, (vfloat)((vuint)vf_select(odd, sine, cosine) ^ (quarter + 1) >> 1 << 31));
}

static void find_angles(float position, const float *frequencies, size_t count, float *sines,
                        float *cosines)
{
    vfloat largest = vf_zero();
    EACH_VECTOR(i, lanes, count, {
        vfloat angle = vf_load_some(frequencies + i, lanes, 0) * position;
        largest = vf_max(largest, vf_magnitude(angle));
        store_sine_and_cosine(angle, sines + i, cosines + i);
    });
    if (vf_largest(largest) < LARGEST_ANGLE)
        return;
    for (size_t i = 0; i < count; i++) {
        sines[i] = sinf(frequencies[i] * position);
        cosines[i] = cosf(frequencies[i] * position);
    }
}

/* The same columns of each head of a token. */
typedef struct heads {
    const float *from;
    float *to;
    size_t size, width; /* of a head, and of all */
    bool adds;
} heads;

INLINE void turn_halves(heads all, size_t apart, vfloat sine, vfloat cosine, size_t count)
{
    for (size_t at = 0; at < all.width; at += all.size) {
        vfloat a = vf_load_some(all.from + at, count, 0);
        vfloat b = vf_load_some(all.from + at + apart, count, 0);
        vf_put_some(all.to + at, vf_fma(b, -sine, a * cosine), count, all.adds);
        vf_put_some(all.to + at + apart, vf_fma(a, sine, b * cosine), count, all.adds);
    }
}

INLINE void turn_neighbours(heads all, vfloat sine, vfloat cosine, size_t count)
{
    vfloat signed_sine = (vfloat)((vulong)sine ^ 0x80000000U);
    for (size_t at = 0; at < all.width; at += all.size) {
        vfloat x = vf_load_some(all.from + at, count, 0);
        vf_put_some(all.to + at, vf_fma(vf_swap_pairs(x), signed_sine, x * cosine), count,
                    all.adds);
    }
}

INLINE heads from_column(heads all, size_t column)
{
    return (heads){all.from + column, all.to + column, all.size, all.width, all.adds};
}

static void turn(heads all, bool halves, float position, const float *frequencies, size_t pairs)
{
    _Alignas(vfloat) float sines[PAIRS];
    _Alignas(vfloat) float cosines[PAIRS];
    for (size_t first = 0; first < pairs; first += PAIRS) {
        size_t count = smaller(PAIRS, pairs - first);
        find_angles(position, frequencies + first, count, sines, cosines);
        if (halves)
            EACH_VECTOR(i, lanes, count,
                        turn_halves(from_column(all, first + i), pairs, vf_load(sines + i),
                                    vf_load(cosines + i), lanes));
        else
            EACH_VECTOR(i, lanes, 2 * count,
                        turn_neighbours(from_column(all, 2 * first + i),
                                        vf_load_doubled(sines + i / 2),
                                        vf_load_doubled(cosines + i / 2), lanes));
    }
}

hd_status ISA(rope)(const hd_call *call)
{
    const hd_rope_args *args = call->args;
    const hd_operand *given = call->operands;
    size_t pairs = given[1].width / sizeof(float);
    size_t kept = args->head_size - 2 * pairs;
    span rows = block_span(call, given[0].width ? given[0].rows : 0, 1);
    for (size_t row = rows.begin; row < rows.end; row++) {
        token one = token_at(&given[2], args->position, row);
        hd_status status = ISA(check_position)(call, one, row);
        if (status != HD_OK)
            return status;
        heads all = {operand_row(&given[0], row), operand_row(&given[3], row), args->head_size,
                     given[0].width / sizeof(float), args->flags & HD_ACCUMULATE};
        float position = (float)(args->flags & HD_INVERSE ? -one.position : one.position);
        turn(all, args->flags & HD_HALVES, position, given[1].data, pairs);
        for (size_t at = 2 * pairs; kept && at < all.width; at += all.size)
            EACH_VECTOR(i, lanes, kept,
                        vf_put_some(all.to + at + i, vf_load_some(all.from + at + i, lanes, 0),
                                    lanes, all.adds));
    }
    return HD_OK;
}
