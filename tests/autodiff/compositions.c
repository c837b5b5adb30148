/* Random models against central differences. Their values are large enough for the tape to reuse
 * its buffers, so one that it gave up too soon, or wrote while it was shared, shows here. */
#include "cases.h"

#include <math.h>

#define SIDE 32
#define PARAMETERS 3
#define MOST_LIVE 6
#define STEP (1.0F / 1024)

/* The values that later operations may take. Each is SIDE by SIDE. */
typedef struct stock {
    hd_variable *live[MOST_LIVE];
    size_t count;
} stock;

/* A part to recompute, which must draw the same numbers each time. */
typedef struct episode {
    stock before;
    uint32_t seed;
    unsigned depth;
} episode;

static GPtrArray *episodes;

static size_t pick(GRand *dice, size_t bound)
{
    return (size_t)g_rand_int_range(dice, 0, (gint32)bound);
}

static hd_variable *shaped(hd_variable *x, size_t heads)
{
    return heads ? hd_ad_reshape(x, HD_SHAPE(1, SIDE, heads, SIDE / heads))
                 : hd_ad_reshape(x, HD_SHAPE(SIDE, SIDE));
}

/* Smooth, and below 1 in size, so that a chain of products stays tame. */
static hd_variable *squashed(hd_variable *z)
{
    return hd_ad_binary(HD_DIVIDE, z, hd_ad_affine(TIMES(z, hd_ad_conjugate(z)), 1, 1));
}

static hd_variable *run_episode(hd_variable *x, void *context);

static hd_variable *recomputed(GRand *dice, const stock *from, hd_variable *x, unsigned depth)
{
    episode *part = g_new(episode, 1);
    *part = (episode){*from, g_rand_int(dice), depth + 1};
    g_ptr_array_add(episodes, part);
    return hd_ad_recompute(run_episode, x, part);
}

static hd_variable *any_operation(GRand *dice, const stock *from, unsigned depth)
{
    hd_variable *x = from->live[from->count - 1 - pick(dice, 2)];
    hd_variable *y = from->live[pick(dice, from->count)];
    size_t place = pick(dice, SIDE);
    switch (pick(dice, depth < 2 ? 16 : 14)) {
    case 0:
    case 1:
        return PLUS(x, y);
    case 2:
        return hd_ad_binary(HD_SUBTRACT, x, hd_ad_affine(y, 0.5F, 0.1F));
    case 3:
        return TIMES(x, squashed(y));
    case 4:
        return hd_ad_transpose(x, 0, 1);
    case 5:
        return PLUS(hd_ad_slice(y, place % 2, place, 1), x);
    case 6:
        return hd_ad_affine(hd_ad_matmul(x, squashed(y)), 0.25F, 0);
    case 7:
        return PLUS(x, hd_ad_fold(HD_MEAN, y, place % 2));
    case 8:
        return hd_ad_complex(hd_ad_real(x), hd_ad_unary(HD_TANH, hd_ad_real(y)));
    case 9:
        return hd_ad_layer_norm(hd_ad_real(x), NULL, NULL, 0.5);
    case 10:
        return PLUS(hd_ad_softmax(hd_ad_real(x)), y);
    case 11:
        x = shaped(hd_ad_real(x), 4);
        return shaped(hd_ad_attend(shaped(hd_ad_real(squashed(y)), 4), x, x, 0, HD_CAUSAL), 0);
    case 12:
        y = hd_ad_real(squashed(y));
        return product_plus(y, hd_ad_real(x), y, 0.5F);
    case 13:
        return hd_ad_swiglu(hd_ad_real(squashed(y)), hd_ad_real(x));
    default:
        return recomputed(dice, from, x, depth);
    }
}

/* It releases values as it goes, except those that it was given. */
static hd_variable *any_model(stock values, uint32_t seed, unsigned length, unsigned depth)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    size_t given = values.count;
    for (unsigned i = 0; i < length; i++) {
        hd_variable *made = any_operation(dice, &values, depth);
        assert_ok(hd_tape_status(props.tape));
        if (values.count == MOST_LIVE) {
            size_t gone = pick(dice, MOST_LIVE - 1);
            if (gone >= given)
                hd_variable_release(values.live[gone]);
            given -= gone < given;
            memmove(&values.live[gone], &values.live[gone + 1],
                    (--values.count - gone) * sizeof(hd_variable *));
        }
        values.live[values.count++] = made;
    }
    return PLUS(values.live[values.count - 1], values.live[pick(dice, values.count)]);
}

static hd_variable *run_episode(hd_variable *x, void *context)
{
    const episode *self = context;
    return PLUS(any_model(self->before, self->seed, 3, self->depth), x);
}

/* An absent gradient makes a constant. */
static hd_variable *submit_loss(uint32_t seed, const hd_tensor *values, const hd_tensor *gradients)
{
    hd_tape_reset(props.tape);
    stock leaves = {.count = PARAMETERS};
    for (size_t i = 0; i < PARAMETERS; i++)
        leaves.live[i] = hd_parameter(props.tape, values[i], ONTO(gradients[i]));
    return hd_ad_real(any_model(leaves, seed, 12, 0));
}

static double slope_along(uint32_t seed, const hd_tensor *values, size_t moved, hd_tensor direction,
                          hd_tensor weights)
{
    g_autofree float *start = floats_of(values[moved]);
    g_autofree float *floats = floats_of(values[moved]);
    g_autofree float *way = floats_of(direction);
    double slope = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        for (size_t i = 0, count = float_count(&direction); i < count; i++)
            floats[i] = start[i] + (float)sign * STEP * way[i];
        set_floats(values[moved], floats);
        hd_variable *result = submit_loss(seed, values, (const hd_tensor[PARAMETERS]){{0}});
        slope += sign * dot(hd_value(result), weights) / (2 * STEP);
    }
    set_floats(values[moved], start);
    return slope;
}

static void check_model(uint32_t seed)
{
    hd_tensor values[PARAMETERS];
    hd_tensor gradients[PARAMETERS];
    for (size_t i = 0; i < PARAMETERS; i++) {
        values[i] = NOISE(i == 0 && seed % 2 ? HD_C64 : HD_F32, SIDE, SIDE);
        gradients[i] = zeros_like(values[i]);
    }
    hd_tensor weights = NOISE(HD_F32, SIDE, SIDE);
    assert_ok(hd_backward(props.tape, submit_loss(seed, values, gradients), weights));
    for (size_t i = 0; i < PARAMETERS; i++) {
        hd_tensor direction = NOISE(values[i].type, SIDE, SIDE);
        double found = dot(gradients[i], direction);
        double wanted = slope_along(seed, values, i, direction, weights);
        /* The slope in a random direction is about as large as the gradient is long. */
        if (!(fabs(found - wanted) <= 0.005 * sqrt(dot(gradients[i], gradients[i])) + 0.1))
            fail_msg("model %u: the slope of parameter %zu is %g, but differences give %g", seed, i,
                     found, wanted);
    }
}

static void random_models_match(void **state)
{
    (void)state;
    static uint32_t seed;
    episodes = g_ptr_array_new_with_free_func(g_free);
    props.tape = new_tape();
    for (unsigned i = 0; i < rounds_of(20); i++)
        check_model(seed++);
    hd_tape_free(props.tape);
    g_ptr_array_unref(episodes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STAGE(random_models_match),
        ON_STAGE_WITH(random_models_match,
                      "scheduler = { plugin = \"debug\"; order = \"random\"; };"),
        ON_STAGE_WITH(random_models_match,
                      "scheduler = { plugin = \"debug\"; order = \"reverse\"; };"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
