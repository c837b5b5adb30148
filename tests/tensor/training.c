/* AdamW, and what a training step asks of the operators together: that they can be recorded, take
 * few tasks, and give the same bits for any number of workers. */
#include "model.h"

#include <heddle/graph.h>
#include <math.h>

static void set_controls(hd_tensor controls, float rate, float number, float factor)
{
    hd_access access = acquire(runtime, hd_write(controls.buffer));
    memcpy(access.operand.data, (const float[]){rate, number, factor}, 3 * sizeof(float));
    assert_ok(hd_release(runtime, &access));
}

static void assert_same_bits(const double *expected, hd_tensor tensor)
{
    g_autofree double *got = values_of(tensor);
    assert_memory_equal(got, expected, count_of(&tensor) * sizeof(double));
}

static void assert_copy_is_rounded(const hd_adamw_desc *desc, dims size)
{
    hd_tensor rounded = zeros(desc->rounded.type, size.rank, size.shape);
    hd_tensor widened = zeros(HD_F32, size.rank, size.shape);
    assert_ok(hd_convert(&via, &(hd_rows_desc){desc->weights, rounded}));
    assert_ok(hd_convert(&via, &(hd_rows_desc){rounded, widened}));
    g_autofree double *expected = values_of(widened);
    assert_ok(hd_convert(&via, &(hd_rows_desc){desc->rounded, widened}));
    assert_same_bits(expected, widened);
}

/* As in Loshchilov and Hutter's algorithm, with the decay scaled by the learning rate. */
static void follow_adamw(dims size, uint32_t copy_type)
{
    hd_adamw_desc desc = {scattered(size.rank, size.shape, size.rank),
                          .first_moment = zeros(HD_F32, size.rank, size.shape),
                          .second_moment = zeros(HD_F32, size.rank, size.shape),
                          .controls = F(3),
                          .beta1 = 0.9,
                          .beta2 = 0.999,
                          .epsilon = 0.01,
                          .weight_decay = 0.2};
    if (copy_type)
        desc.rounded = zeros(copy_type, size.rank, size.shape);
    size_t count = count_of(&desc.weights);
    g_autofree double *w = values_of(desc.weights);
    g_autofree double *m = g_new0(double, count + 1);
    g_autofree double *v = g_new0(double, count + 1);
    for (int step = 1; step <= 4; step++) {
        double rate = 0.5 / step;
        desc.gradient = scattered(size.rank, size.shape, size.rank);
        set_controls(desc.controls, (float)rate, (float)step, 0.25F);
        assert_ok(hd_adamw(&via, &desc));
        g_autofree double *g = values_of(desc.gradient);
        g_autofree double *got = values_of(desc.weights);
        for (size_t i = 0; i < count; i++) {
            m[i] = 0.9 * m[i] + 0.1 * g[i] / 4;
            v[i] = 0.999 * v[i] + 0.001 * g[i] * g[i] / 16;
            w[i] -=
                rate * (m[i] / (1 - pow(0.9, step)) / (sqrt(v[i] / (1 - pow(0.999, step))) + 0.01) +
                        0.2 * w[i]);
            assert_true(fabs(got[i] - w[i]) <= 2e-6);
        }
    }
    if (copy_type)
        assert_copy_is_rounded(&desc, size);
}

static void adamw_follows_its_formula(void **state)
{
    (void)state;
    const uint32_t copy_types[] = {0, HD_F16, HD_BF16};
    for (size_t round = 0; round < 12; round++)
        follow_adamw(round < 3 ? (dims){2, {3, 700}} : draw_dims(0), copy_types[round % 3]);
}

static void the_reference_of_adamw_follows_it_too(void **state)
{
    hd_ops_free(via.ops);
    assert_ok(hd_ops_create_for(runtime, "reference", &via.ops));
    adamw_follows_its_formula(state);
}

/* Arithmetic on subnormal numbers is many times slower. */
static void idle_moments_do_not_stay_subnormal(void **state)
{
    (void)state;
    if (g_str_equal(hd_ops_isa(via.ops), "blas") || g_str_equal(hd_ops_isa(via.ops), "portable"))
        skip();
    hd_adamw_desc desc = {F(5), F(5), F(5), F(5), .controls = F(3), 0.9, 0.9, .epsilon = 1e-8};
    set_controls(desc.controls, 0.125F, 1000, 1);
    assert_ok(CALL(map, HD_AFFINE, desc.gradient, .y = desc.first_moment, .beta = 0x1p-126F));
    assert_ok(CALL(map, HD_AFFINE, desc.gradient, .y = desc.second_moment, .beta = 0x1p-126F));
    assert_ok(hd_adamw(&via, &desc));
    assert_same_bits((const double[5]){0}, desc.first_moment);
    assert_same_bits((const double[5]){0}, desc.second_moment);
}

static void the_gradient_of_a_sum_takes_one_task(void **state)
{
    (void)state;
    hd_tensor one = F(1);
    assert_ok(CALL(map, HD_AFFINE, one, .y = one, .beta = 3));
    hd_tensor dy = {one.buffer, 0, HD_F32, 4, .shape = {6, 7, 8, 9}};
    g_autofree double *seed = values_of(dy);
    hd_tensor dx = F(6, 7, 8, 9), dbias = F(9);
    uint64_t first = next_task_number();
    assert_ok(CALL(map_backward, HD_ADD, .dy = dy, .dx.to = dx, .dother.to = dbias));
    assert_int_equal(tasks_since(first), 2);
    assert_same_bits(seed, dx);
    g_autofree double *sums = values_of(dbias);
    assert_true(sums[8] == 6 * 7 * 8 * 3);
}

enum {
    TOKENS = 330,
    WIDTH = 70
};

/* A model with every operator, whose parameters are the table, with the gain and a bias as two more
 * rows. Its activations are side by side in `work`. */
typedef struct trainer {
    hd_tensor parameters, gradient, moments, controls, tokens, frequencies, work;
} trainer;

static trainer make_trainer(void)
{
    trainer made = {DENSE(WIDTH + 2, WIDTH), F(WIDTH + 2, WIDTH),
                    F(2, WIDTH + 2, WIDTH),  F(3),
                    ZEROS(HD_I32, TOKENS),   DENSE(3),
                    F(5, TOKENS, WIDTH)};
    int32_t tokens[TOKENS];
    for (size_t i = 0; i < TOKENS; i++)
        tokens[i] = (int32_t)draw(WIDTH);
    set_indices(made.tokens, tokens);
    return made;
}

static void submit_step(const hd_via *how, const trainer *self)
{
    hd_tensor at[5];
    for (size_t i = 0; i < 5; i++)
        at[i] = hd_tensor_select(self->work, 0, i);
    hd_tensor d = at[4];
    hd_tensor heads = hd_tensor_reshape(d, HD_SHAPE(TOKENS, 7, 10));
    hd_tensor gain = hd_tensor_select(self->parameters, 0, WIDTH);
    hd_tensor bias = hd_tensor_select(self->parameters, 0, WIDTH + 1);
    hd_gradient dtable = {hd_tensor_slice(self->gradient, 0, 0, WIDTH), false};
    hd_gradient dgain = {hd_tensor_select(self->gradient, 0, WIDTH), false};
    hd_gradient dbias = {hd_tensor_select(self->gradient, 0, WIDTH + 1), false};
    hd_tensor table = hd_tensor_slice(self->parameters, 0, 0, WIDTH);
    assert_ok(hd_gather(how, &(hd_gather_desc){table, self->tokens, at[0]}));
    assert_ok(hd_layer_norm(how, &(hd_norm_desc){at[0], gain, bias, at[1], 1e-5}));
    assert_ok(hd_softmax(how, &(hd_rows_desc){at[1], at[2]}));
    assert_ok(hd_swiglu(how, &(hd_swiglu_desc){at[2], at[1], at[3]}));
    assert_ok(hd_map(how, &(hd_map_desc){HD_MULTIPLY, at[3], gain, .y = d}));
    assert_ok(hd_rope(how, &(hd_rope_desc){heads, self->frequencies, .y = heads}));

    assert_ok(hd_cross_entropy_backward(
        how, &(hd_cross_entropy_backward_desc){
                 d, self->tokens, hd_tensor_slice(self->controls, 0, 2, 1), {d, false}}));
    assert_ok(
        hd_rope_backward(how, &(hd_rope_backward_desc){self->frequencies, heads, .dx.to = heads}));
    assert_ok(hd_map_backward(
        how, &(hd_map_backward_desc){HD_MULTIPLY, at[3], gain, d, {d, false}, .dother = dgain}));
    assert_ok(hd_swiglu_backward(
        how, &(hd_swiglu_backward_desc){at[2], at[1], d, {d, false}, {at[3], false}}));
    assert_ok(hd_softmax_backward(how, &(hd_softmax_backward_desc){at[2], d, {at[3], true}}));
    dgain.adds = true;
    assert_ok(hd_layer_norm_backward(
        how, &(hd_norm_backward_desc){at[0], gain, at[3], {d, false}, dgain, dbias, 1e-5}));
    assert_ok(hd_gather_backward(how, &(hd_gather_backward_desc){self->tokens, d, dtable}));
    assert_ok(hd_adamw(how, &(hd_adamw_desc){self->parameters, self->gradient,
                                             hd_tensor_select(self->moments, 0, 0),
                                             hd_tensor_select(self->moments, 0, 1),
                                             .controls = self->controls, 0.9, 0.99, 1e-8, 0.1}));
}

/* The parameters after three steps. */
static double *train(const char *scheduler, unsigned workers, bool replays)
{
    g_autofree char *configuration = g_strdup_printf(
        "scheduler = \"%s\"; devices = ({ plugin = \"cpu\"; workers = %u; });", scheduler, workers);
    assert_ok(stage_open((void **)&configuration));
    trainer self = make_trainer();
    g_autofree double *before = values_of(self.parameters);
    hd_graph_desc boundary = {"step",
                              HD_BUFFERS(self.parameters.buffer, self.gradient.buffer,
                                         self.moments.buffer, self.controls.buffer,
                                         self.tokens.buffer, self.frequencies.buffer,
                                         self.work.buffer),
                              0};
    hd_via recording = via;
    assert_ok(hd_graph_begin(runtime, &boundary, &recording.record));
    submit_step(&recording, &self);
    assert_ok(hd_graph_end(recording.record));
    for (int step = 1; step <= 3; step++) {
        set_controls(self.controls, 0.01F, (float)step, 0.5F);
        if (replays)
            assert_ok(hd_replay(runtime,
                                &(hd_replay_desc){recording.record, boundary.buffers,
                                                  .buffer_count = boundary.buffer_count},
                                NULL));
        else
            submit_step(&via, &self);
    }
    double *after = values_of(self.parameters);
    for (size_t i = WIDTH * WIDTH; i < count_of(&self.parameters); i++)
        assert_true(isfinite(after[i]) && after[i] != before[i]);
    hd_graph_drop(recording.record);
    assert_ok(stage_close(NULL));
    return after;
}

static void steps_agree_bit_for_bit(void **state)
{
    (void)state;
    g_autofree double *alone = train("debug", 1, false);
    for (unsigned way = 0; way < 4; way++) {
        g_autofree double *shared = train("ws", 2 + way / 2, way % 2);
        assert_memory_equal(shared, alone, (WIDTH + 2) * WIDTH * sizeof(double));
    }
}

/* The first sum waits for its dy, so the second can only end if they commute. */
static void gradients_that_add_commute(void **state)
{
    (void)state;
    hd_tensor late = DENSE(4), early = DENSE(4), sum = F(4), seen = F(4);
    hd_access held = acquire(runtime, hd_readwrite(late.buffer));
    assert_ok(CALL(map_backward, HD_AFFINE, .dy = late, .dx = {sum, true}, .alpha = 1));
    assert_ok(CALL(swiglu_backward, early, early, early, {sum, true}, {seen, false}));
    g_free(values_of(seen));
    assert_ok(hd_release(runtime, &held));
    assert_ok(hd_wait_all(runtime, HD_FOREVER));
}

int main(void)
{
    hd_ops_stop_blas_threads();
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(adamw_follows_its_formula),
        ON_STAGE(the_reference_of_adamw_follows_it_too),
        ON_STAGE(idle_moments_do_not_stay_subnormal),
        ON_STAGE(the_gradient_of_a_sum_takes_one_task),
        cmocka_unit_test(steps_agree_bit_for_bit),
        ON_STAGE(gradients_that_add_commute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
