#include "cases.h"

#define MINUS(a, b) hd_ad_binary(HD_SUBTRACT, a, b)
#define OVER(a, b) hd_ad_binary(HD_DIVIDE, a, b)
#define SUM(a) hd_ad_fold(HD_SUM, a, HD_ALL_AXES)
#define SQUASH(a) hd_ad_unary(HD_TANH, a)
#define TURN(a) hd_ad_transpose(a, 0, 1)
#define RESHAPE(a, ...) hd_ad_reshape(a, HD_SHAPE(__VA_ARGS__))

case_props props;

void props_make(void)
{
    props.indices = INDICES(3, 0, 3, 1);
    props.targets = INDICES(4, -1, 0, 2);
    props.tokens = hd_tensor_reshape(INDICES(0, 5, 0, 2, 1, 0, 1, 7), HD_SHAPE(4, 2));
    props.frequencies = FLOATS(1, 0.25F);
}

static hd_variable *of_own_views(hd_variable *x)
{
    hd_variable *column = hd_ad_slice(x, 1, 2, 1);
    hd_variable *row = hd_ad_slice(RESHAPE(x, 16), 0, 6, 4);
    return PLUS(PLUS(TIMES(TURN(x), column), row), PLUS(x, TURN(x)));
}

/* The sums share one gradient among values that get more of their own, before and after. */
static hd_variable *fan_out(hd_variable *x, hd_variable *y)
{
    hd_variable *early = TIMES(x, y);
    hd_variable *sum = PLUS(PLUS(x, y), PLUS(early, x));
    return PLUS(PLUS(sum, hd_ad_unary(HD_EXP, y)), sum);
}

/* Each gets a gradient that it may overwrite, and a result that has none yet. */
static hd_variable *with_itself(hd_variable *x)
{
    x = TIMES(x, x);
    x = hd_ad_swiglu(x, x);
    return SQUASH(hd_ad_layer_norm(x, x, x, 1));
}

/* Rows with gaps between them, which these take without a copy. */
static hd_variable *layers_on_slices(hd_variable *x, hd_variable *gain)
{
    hd_variable *left = hd_ad_slice(hd_ad_slice(x, 1, 0, 2), 2, 0, 4);
    hd_variable *right = hd_ad_slice(hd_ad_slice(x, 1, 1, 2), 2, 5, 4);
    hd_variable *flat = RESHAPE(x, 4, 27);
    hd_variable *heads = RESHAPE(hd_ad_slice(flat, 1, 3, 8), 4, 2, 4);
    hd_variable *y = PLUS(hd_ad_layer_norm(left, gain, gain, 1e-2), hd_ad_softmax(right));
    y = PLUS(y, hd_ad_rope(heads, props.frequencies, (hd_positions){0}, 0));
    hd_variable *seen = hd_ad_attend(RESHAPE(heads, 2, 2, 2, 4), RESHAPE(left, 2, 2, 2, 4),
                                     RESHAPE(right, 2, 2, 2, 4), 0, HD_CAUSAL);
    y = PLUS(y, RESHAPE(seen, 4, 2, 4));
    return PLUS(y, hd_ad_cross_entropy(hd_ad_slice(flat, 1, 20, 5), props.targets));
}

static hd_variable *language_model(hd_variable *table, hd_variable *gain, hd_variable *mixer,
                                   hd_variable *feeder)
{
    hd_variable *x = hd_ad_gather(table, props.indices);
    hd_variable *mixed = hd_ad_affine(hd_ad_linear(hd_ad_rms_norm(x, gain, 1e-2), mixer), 0.25F, 0);
    hd_variable *heads[3];
    for (size_t i = 0; i < 3; i++) {
        heads[i] = RESHAPE(hd_ad_slice(mixed, 1, 8 * i, 8), 4, 2, 4);
        if (i < 2)
            heads[i] = hd_ad_rope(heads[i], props.frequencies, (hd_positions){0}, 0);
        heads[i] = RESHAPE(heads[i], 1, 4, 2, 4);
    }
    x = PLUS(x, RESHAPE(hd_ad_attend(heads[0], heads[1], heads[2], 0, HD_CAUSAL), 4, 8));
    hd_variable *fed = hd_ad_affine(hd_ad_linear(x, feeder), 0.125F, 0);
    x = PLUS(x, hd_ad_swiglu(hd_ad_slice(fed, 1, 0, 8), hd_ad_slice(fed, 1, 4, 8)));
    hd_variable *logits = hd_ad_affine(hd_ad_linear(x, table), 0.25F, 0);
    return hd_ad_fold(HD_MEAN, hd_ad_cross_entropy(logits, props.targets), HD_ALL_AXES);
}

static hd_variable *inner_part(hd_variable *x, void *weights)
{
    return SQUASH(hd_ad_matmul(x, weights));
}

static hd_variable *nested_part(hd_variable *x, void *weights)
{
    return TURN(TIMES(TURN(x), TURN(hd_ad_recompute(inner_part, inner_part(x, weights), weights))));
}

static hd_status product_plus_forward(const hd_custom_call *call)
{
    const hd_tensor *x = call->inputs;
    hd_tensor scaled;
    if (hd_tape_scratch(call->tape, HD_F32, x[2].rank, x[2].shape, &scaled) ||
        hd_map(call->via, &(hd_map_desc){HD_AFFINE, x[2], .y = scaled,
                                         .alpha = *(const float *)call->context}) ||
        hd_map(call->via, &(hd_map_desc){HD_MULTIPLY, x[0], x[1], .y = call->result}) ||
        hd_map(call->via, &(hd_map_desc){HD_ADD, call->result, scaled, .y = call->result}))
        return hd_last_error()->code;
    return HD_OK;
}

static hd_status product_plus_backward(const hd_custom_call *call)
{
    const hd_gradient *dx = call->dinputs;
    hd_status status = hd_map_backward(
        call->via, &(hd_map_backward_desc){HD_MULTIPLY, call->inputs[0], call->inputs[1],
                                           call->dresult, dx[0], .dother = dx[1]});
    return status ? status
                  : hd_map_backward(call->via, &(hd_map_backward_desc){
                                                   HD_AFFINE, .dy = call->dresult, .dx = dx[2],
                                                   .alpha = *(const float *)call->context});
}

hd_variable *product_plus(hd_variable *a, hd_variable *b, hd_variable *c, float factor)
{
    hd_tensor like = hd_value(a);
    hd_custom_desc desc = {"product_plus",
                           product_plus_forward,
                           product_plus_backward,
                           HD_INPUTS(a, b, c),
                           .rank = like.rank,
                           .context = &factor,
                           .context_size = sizeof factor,
                           .flags = HD_FORGETS_RESULT};
    memcpy(desc.shape, like.shape, sizeof desc.shape);
    return hd_ad_custom(props.tape, &desc);
}

static hd_status swap_into(const hd_via *how, hd_tensor from, hd_gradient to)
{
    from = hd_tensor_of(from.buffer, from.offset, HD_F32, HD_SHAPE(from.shape[0], 2));
    to.to = hd_tensor_of(to.to.buffer, to.to.offset, HD_F32, from.rank, from.shape);
    for (size_t part = 0; part < 2; part++) {
        hd_map_backward_desc desc = {HD_AFFINE, .dy = hd_tensor_select(from, 1, part),
                                     .dx = {hd_tensor_select(to.to, 1, 1 - part), to.adds},
                                     .alpha = 1};
        assert_ok(hd_map_backward(how, &desc));
    }
    return HD_OK;
}

static hd_status swap_forward(const hd_custom_call *call)
{
    return swap_into(call->via, call->inputs[0], INTO(call->result));
}

static hd_status swap_backward(const hd_custom_call *call)
{
    return swap_into(call->via, call->dresult, call->dinputs[0]);
}

static hd_variable *swap_parts(hd_variable *z)
{
    hd_custom_desc desc = {"swap_parts",
                           swap_forward,
                           swap_backward,
                           HD_INPUTS(z),
                           .type = HD_C64,
                           .rank = 1,
                           .shape = {hd_value(z).shape[0]}};
    return hd_ad_custom(props.tape, &desc);
}

#define a inputs[0]
#define b inputs[1]
#define c inputs[2]
#define d inputs[3]
#define CASE(name, model, ...)                                   \
    static hd_variable *model_##name(hd_variable *const *inputs) \
    {                                                            \
        return model;                                            \
    }
#include "cases.def"
#undef CASE

#define KIND(type, is_positive, ...)                       \
    {                                                      \
        type, is_positive, HD_COUNT_(size_t, __VA_ARGS__), \
        {                                                  \
            __VA_ARGS__                                    \
        }                                                  \
    }
#define R(...) KIND(HD_F32, false, __VA_ARGS__)
#define P(...) KIND(HD_F32, true, __VA_ARGS__)
#define Z(...) KIND(HD_C64, false, __VA_ARGS__)
#define CASE(name, model, ...) {#name, model_##name, {__VA_ARGS__}},
const model_case cases[] = {
#include "cases.def"
};
const size_t case_count = G_N_ELEMENTS(cases);

hd_tensor case_value(const case_data *data)
{
    hd_tape_reset(props.tape);
    hd_variable *inputs[MOST_INPUTS] = {0};
    for (size_t i = 0; i < data->count; i++)
        inputs[i] = hd_constant(props.tape, data->inputs[i]);
    hd_variable *result = data->of->model(inputs);
    assert_ok(hd_tape_status(props.tape));
    return hd_value(result);
}

case_data case_data_make(const model_case *of)
{
    case_data data = {.of = of};
    draw_from(g_str_hash(of->name));
    for (; data.count < MOST_INPUTS && of->inputs[data.count].type; data.count++) {
        const input_kind *kind = &of->inputs[data.count];
        data.inputs[data.count] = zeros(kind->type, kind->rank, kind->shape);
        /* No two inputs have a value in common, where a maximum would have a kink. */
        set_noise(data.inputs[data.count], kind->is_positive, (float)data.count / 32);
    }
    hd_tensor value = case_value(&data);
    data.seed = noise(value.type, value.rank, value.shape);
    return data;
}
