/* The gradients of SwiGLU, and of the functions of one or two operands. */
#include "functions.h"
#include "rows.h"

#define RUN 512 /* terms that are worked out at once */

hd_status ISA(swiglu_backward)(const hd_call *call)
{
    const hd_operand *given = call->operands;
    const bool adds[] = {adds_to(call, 0), adds_to(call, 1)};
    stretch at = first_elements(call, given[0].width / sizeof(float), true);
    for (; at.count; at = next_stretch(at)) {
        const float *gate = stretch_in(&given[0], at, sizeof(float));
        const float *x = stretch_in(&given[1], at, sizeof(float));
        const float *dy = stretch_in(&given[2], at, sizeof(float));
        float *dgate = given[3].width ? stretch_in(&given[3], at, sizeof(float)) : NULL;
        float *dx = given[4].width ? stretch_in(&given[4], at, sizeof(float)) : NULL;
        EACH_VECTOR(i, lanes, at.count, {
            vfloat g = vf_load_some(gate + i, lanes, 0);
            vfloat d = vf_load_some(dy + i, lanes, 0);
            curve open = vf_sigmoid(g);
            vfloat slope = vf_fma(g, open.slope, open.value) * vf_load_some(x + i, lanes, 0);
            if (dgate)
                vf_put_product(dgate + i, d, slope, lanes, adds[0]);
            if (dx)
                vf_put_product(dx + i, d, g * open.value, lanes, adds[1]);
        });
    }
    return HD_OK;
}

/* The share of dy that goes to `own`, if the larger of the two is chosen. */
INLINE vfloat if_larger(vfloat own, vfloat other, vfloat dy)
{
    return vf_select(own > other, dy, vf_select(own == other, dy * 0.5F, vf_zero()));
}

INLINE vfloat silu_slope(vfloat x)
{
    curve open = vf_sigmoid(x);
    return vf_fma(x, open.slope, open.value);
}

#define TERM(function, first, second)                                 \
    case function:                                                    \
        EACH_VECTOR(i, lanes, count, {                                \
            vfloat a = vf_load_some(from[0] + i, lanes, 1);           \
            vfloat b = vf_load_some(from[1] + i, lanes, 1);           \
            vfloat dy = vf_load_some(from[2] + i, lanes, 0) * factor; \
            (void)a, (void)b;                                         \
            vf_put_product(to + i, first, second, lanes, adds);       \
        });                                                           \
        break
#define SECOND 0x100

static void put_terms(const hd_map_backward_args *args, float *to, const float *const given[3],
                      size_t count, bool adds)
{
    const float *from[] = {given[0], given[1], given[2]};
    const vfloat one = vf_splat(1);
    float factor = args->factor;
    switch (args->function + (args->flags & HD_OF_SECOND ? SECOND : 0)) {
    default:
        TERM(HD_AFFINE, dy, one);
        TERM(HD_ABS, vf_select(a > 0, dy, vf_select(a < 0, -dy, vf_zero())), one);
        TERM(HD_SQRT, dy / vf_sqrt(a), one / 2);
        TERM(HD_EXP, dy, vf_exp(a));
        TERM(HD_LOG, dy / a, one);
        TERM(HD_TANH, dy, 4 * vf_sigmoid(a + a).slope);
        TERM(HD_SIGMOID, dy, vf_sigmoid(a).slope);
        TERM(HD_RELU, vf_select(a > 0, dy, vf_zero()), one);
        TERM(HD_SILU, dy, silu_slope(a));
        TERM(HD_GELU, dy, vf_gelu_slope(a));
        TERM(HD_GELU_TANH, dy, vf_gelu_tanh_slope(a));
        TERM(HD_SUBTRACT + SECOND, dy, -one);
        TERM(HD_MULTIPLY, dy, b);
        TERM(HD_MULTIPLY + SECOND, dy, a);
        TERM(HD_DIVIDE, dy / b, one);
        TERM(HD_DIVIDE + SECOND, -dy / b, a / b);
        TERM(HD_MAXIMUM, if_larger(a, b, dy), one);
        TERM(HD_MAXIMUM + SECOND, if_larger(b, a, dy), one);
        TERM(HD_MINIMUM, if_larger(b, a, dy), one);
        TERM(HD_MINIMUM + SECOND, if_larger(a, b, dy), one);
    }
}

typedef struct extents {
    size_t planes, rows, columns;
} extents;

typedef struct terms {
    const hd_map_backward_args *args;
    hd_operand
        inputs[3];     /* with a pitch of 0 where one serves for all; dY for any that is absent */
    extents all, kept; /* of the terms, and of D */
} terms;

static extents extents_of(const hd_operand *one)
{
    return (extents){one->planes, one->rows, one->width / sizeof(float)};
}

static terms terms_of(const hd_call *call)
{
    terms self = {call->args, .kept = extents_of(&call->operands[3])};
    self.all = self.kept;
    for (size_t i = 0; i < 3; i++) {
        hd_operand *one = &self.inputs[i];
        *one = call->operands[call->operands[i].width ? i : 2];
        one->pitch = one->rows == 1 ? 0 : one->pitch;
        one->plane_pitch = one->planes == 1 ? 0 : one->plane_pitch;
        extents own = extents_of(one);
        self.all = (extents){self.all.planes == 1 ? own.planes : self.all.planes,
                             self.all.rows == 1 ? own.rows : self.all.rows,
                             self.all.columns == 1 ? own.columns : self.all.columns};
    }
    return self;
}

/* Up to RUN terms of one row, from `at` on. */
static void put_run(const terms *self, extents at, size_t count, float *to, bool adds)
{
    _Alignas(vfloat) float repeated[3][RUN];
    const float *from[3];
    for (size_t i = 0; i < 3; i++) {
        const hd_operand *one = &self->inputs[i];
        const float *row = (const float *)((const char *)one->data + at.planes * one->plane_pitch +
                                           at.rows * one->pitch);
        bool repeats = one->width == sizeof(float);
        for (size_t j = 0; repeats && j < count; j += LANES)
            vf_store(repeated[i] + j, vf_splat(*row));
        from[i] = repeats ? repeated[i] : row + at.columns;
    }
    put_terms(self->args, to, from, count, adds);
}

/* Up to RUN of D's elements, each the sum of its terms. */
static void sum_run(const terms *self, extents at, size_t count, float *to, bool adds)
{
    bool across = self->kept.columns != self->all.columns;
    size_t planes = self->kept.planes == 1 ? self->all.planes : 1;
    size_t rows = self->kept.rows == 1 ? self->all.rows : 1;
    size_t length = across ? self->all.columns : count;
    _Alignas(vfloat) float some[RUN];
    total sums[RUN / LANES];
    size_t used = (smaller(length, RUN) + LANES - 1) / LANES;
    memset(sums, 0, used * sizeof *sums);
    for (size_t row = 0; row < planes * rows; row++) {
        for (size_t done = 0; done < length; done += RUN) {
            size_t run = smaller(length - done, RUN);
            put_run(self,
                    (extents){at.planes + row / rows, at.rows + row % rows, at.columns + done}, run,
                    some, false);
            EACH_VECTOR(i, lanes, run,
                        total_add(&sums[i / LANES], vf_load_some(some + i, lanes, 0)));
        }
    }
    if (!across) {
        EACH_VECTOR(i, lanes, count,
                    vf_put_some(to + i, vf_narrow(sums[i / LANES].lower, sums[i / LANES].upper),
                                lanes, adds));
        return;
    }
    double sum = adds ? *to : 0;
    for (size_t i = 0; i < used; i++)
        sum += total_of(sums[i]);
    *to = (float)sum;
}

hd_status ISA(map_backward)(const hd_call *call)
{
    const hd_operand *d = &call->operands[3];
    terms self = terms_of(call);
    bool adds = adds_to(call, 0);
    bool sums = memcmp(&self.all, &self.kept, sizeof self.all) != 0;
    stretch at = first_stretch(call, row_count(d), self.kept.columns, LANES);
    for (; at.count; at = next_stretch(at)) {
        float *to = stretch_in(d, at, sizeof(float));
        if (!call->operands[2].width) {
            memset(to, 0, adds ? 0 : at.count * sizeof(float));
            continue;
        }
        for (size_t done = 0; done < at.count; done += RUN)
            (sums ? sum_run
                  : put_run)(&self, (extents){at.row / d->rows, at.row % d->rows, at.column + done},
                             smaller(at.count - done, RUN), to + done, adds);
    }
    return HD_OK;
}
