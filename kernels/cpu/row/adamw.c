/* The optimiser's step. */
#include "rows.h"

#include <float.h>

#define RUN 1024 /* weights that are rounded while they are still in the cache */

typedef struct step {
    float factor, first_rate, second_rate, epsilon;
    float kept;           /* of a weight */
    float size, unbiased; /* r / c1, and 1 / sqrt(c2) */
} step;

/* A moment that gets no gradient would end among the subnormal numbers, which are slow, and stay.
 */
INLINE vfloat flushed(vfloat moment)
{
    return vf_select(vf_magnitude(moment) < FLT_MIN, vf_zero(), moment);
}

static void update(step by, const float *gradient, float *w, float *m, float *v, size_t count)
{
    EACH_VECTOR(i, lanes, count, {
        vfloat g = vf_load_some(gradient + i, lanes, 1) * by.factor;
        vfloat first = flushed(
            vf_fma(vf_load_some(m + i, lanes, 0), vf_splat(1 - by.first_rate), g * by.first_rate));
        vfloat second = flushed(vf_fma(vf_load_some(v + i, lanes, 0), vf_splat(1 - by.second_rate),
                                       g * by.second_rate * g));
        vfloat spread = vf_fma(vf_sqrt(second), vf_splat(by.unbiased), vf_splat(by.epsilon));
        vfloat weight =
            vf_fma(first / spread, vf_splat(-by.size), vf_load_some(w + i, lanes, 0) * by.kept);
        vf_store_some(m + i, first, lanes);
        vf_store_some(v + i, second, lanes);
        vf_store_some(w + i, weight, lanes);
    });
}

static double correction(float rate, float number)
{
    return 1 - pow(1.0 - rate, floorf(number));
}

hd_status ISA(adamw)(const hd_call *call)
{
    const hd_adamw_args *args = call->args;
    const hd_operand *given = call->operands;
    const float *controls = given[1].data;
    if (!(controls[1] >= 1))
        return call->fail("the step's number is %g, and must be 1 or more", controls[1]);
    step by = {controls[2],
               args->first_rate,
               args->second_rate,
               args->epsilon,
               (float)(1 - (double)controls[0] * args->weight_decay),
               (float)(controls[0] / correction(args->first_rate, controls[1])),
               (float)(1 / sqrt(correction(args->second_rate, controls[1])))};
    size_t copy_size = float_size(args->type);
    stretch at = first_elements(call, given[0].width / sizeof(float), true);
    for (; at.count; at = next_stretch(at)) {
        const float *gradient = stretch_in(&given[0], at, sizeof(float));
        float *w = stretch_in(&given[2], at, sizeof(float));
        float *m = stretch_in(&given[3], at, sizeof(float));
        float *v = stretch_in(&given[4], at, sizeof(float));
        for (size_t i = 0; i < at.count; i += RUN) {
            size_t count = smaller(at.count - i, RUN);
            update(by, gradient + i, w + i, m + i, v + i, count);
            if (given[5].width)
                narrow_floats(args->type,
                              (char *)stretch_in(&given[5], at, copy_size) + i * copy_size, w + i,
                              count);
        }
    }
    return HD_OK;
}
