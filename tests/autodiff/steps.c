/* Whole steps of a deep model: their memory, and their bits when recomputed or replayed. */
#include "numbers.h"

#include <heddle/graph.h>

#include <math.h>

#define LAYERS 8
#define TOKENS 64
#define WIDTH 32
#define WORDS 16
#define VALUE_BYTES (sizeof(float) * TOKENS * WIDTH)
#define DETERMINISTIC \
    "devices = ({ plugin = \"cpu\"; workers = 3; }); runtime = { deterministic = true; };"

enum {
    WEIGHTS,
    GRADIENTS,
    FIRST_MOMENTS,
    SECOND_MOMENTS,
    CONTROLS,
    WORDS_IN,
    LOSS,
    TENSORS
};

/* The weights have a plane for each layer, whose first rows are also the embedding. */
typedef struct model {
    hd_tensor tensors[TENSORS];
    hd_buffer *buffers[TENSORS];
} model;

static model model_make(void)
{
    model self;
    draw_from(7);
    self.tensors[WEIGHTS] = NOISE(HD_F32, LAYERS, WIDTH, WIDTH);
    for (size_t i = GRADIENTS; i <= SECOND_MOMENTS; i++)
        self.tensors[i] = zeros_like(self.tensors[WEIGHTS]);
    self.tensors[CONTROLS] = ZEROS(HD_F32, 3);
    int32_t words[TOKENS];
    for (size_t i = 0; i < TOKENS; i++)
        words[i] = (int32_t)(i * i % WORDS);
    self.tensors[WORDS_IN] = from_indices(TOKENS, words);
    self.tensors[LOSS] = ZEROS(HD_F32, 1);
    for (size_t i = 0; i < TENSORS; i++)
        self.buffers[i] = self.tensors[i].buffer;
    return self;
}

static hd_variable *layer(hd_variable *x, void *weights)
{
    hd_variable *y = hd_ad_rms_norm(hd_ad_linear(x, weights), NULL, 1e-5);
    y = hd_ad_reshape(y, HD_SHAPE(2, TOKENS / 2, 4, WIDTH / 4));
    y = hd_ad_reshape(hd_ad_attend(y, y, y, 0, HD_CAUSAL), HD_SHAPE(TOKENS, WIDTH));
    return PLUS(x, hd_ad_swiglu(hd_ad_unary(HD_GELU, y), hd_ad_softmax(y)));
}

static void submit_step(const model *self, const hd_via *how, hd_tape *tape, bool recomputes)
{
    const hd_tensor *tensors = self->tensors;
    hd_variable *weights[LAYERS];
    for (size_t i = 0; i < LAYERS; i++)
        weights[i] = hd_parameter(tape, hd_tensor_select(tensors[WEIGHTS], 0, i),
                                  INTO(hd_tensor_select(tensors[GRADIENTS], 0, i)));
    hd_variable *table = hd_ad_slice(weights[0], 0, 0, WORDS);
    hd_variable *x = hd_ad_gather(table, tensors[WORDS_IN]);
    for (size_t i = 0; i < LAYERS; i++)
        x = recomputes ? hd_ad_recompute(layer, x, weights[i]) : layer(x, weights[i]);
    hd_variable *logits = hd_ad_affine(hd_ad_linear(x, table), 1.0F / WIDTH, 0);
    hd_variable *loss =
        hd_ad_fold(HD_MEAN, hd_ad_cross_entropy(logits, tensors[WORDS_IN]), HD_ALL_AXES);
    assert_ok(hd_backward(tape, loss, NO_SEED));
    assert_ok(hd_convert(how, &(hd_rows_desc){hd_value(loss), tensors[LOSS]}));
    assert_ok(hd_adamw(how, &(hd_adamw_desc){tensors[WEIGHTS], tensors[GRADIENTS],
                                             tensors[FIRST_MOMENTS], tensors[SECOND_MOMENTS],
                                             .controls = tensors[CONTROLS], 0.9, 0.99, 1e-8, 0}));
}

/* Three steps. Returns the tape's memory. */
static size_t train(const model *self, bool recomputes, bool replays)
{
    hd_via how = via;
    hd_tape *tape = NULL;
    if (replays)
        assert_ok(hd_graph_begin(
            runtime, &(hd_graph_desc){.buffers = self->buffers, .buffer_count = TENSORS},
            &how.record));
    assert_ok(hd_tape_create(&how, &tape));
    size_t memory = 0;
    if (replays) {
        submit_step(self, &how, tape, recomputes);
        memory = hd_tape_memory(tape);
        hd_tape_free(g_steal_pointer(&tape));
        assert_ok(hd_graph_end(how.record));
    }
    float loss = HUGE_VALF;
    for (int step = 1; step <= 3; step++) {
        set_floats(self->tensors[CONTROLS], (const float[]){0.01F, (float)step, 1});
        if (replays) {
            assert_ok(hd_replay(
                runtime, &(hd_replay_desc){how.record, self->buffers, .buffer_count = TENSORS},
                NULL));
        } else {
            hd_tape_reset(tape);
            submit_step(self, &how, tape, recomputes);
            assert_true(step == 1 || hd_tape_memory(tape) == memory);
            memory = hd_tape_memory(tape);
        }
        g_autofree float *now = floats_of(self->tensors[LOSS]);
        assert_true(*now < loss);
        loss = *now;
    }
    hd_tape_free(tape);
    hd_graph_drop(how.record);
    return memory;
}

static void recomputing_and_replaying_give_the_same_bits(void **state)
{
    (void)state;
    model eager = model_make();
    size_t memory = train(&eager, false, false);
    for (unsigned way = 1; way < 4; way++) {
        model other = model_make();
        size_t other_memory = train(&other, way & 1, way & 2);
        assert_same_bits(other.tensors[GRADIENTS], eager.tensors[GRADIENTS]);
        assert_same_bits(other.tensors[WEIGHTS], eager.tensors[WEIGHTS]);
        if (way & 1)
            assert_in_range(other_memory, LAYERS * VALUE_BYTES, memory / 3);
        else
            assert_int_equal(other_memory, memory);
    }
}

typedef struct descent {
    hd_tape *tape;
    hd_tensor weights;
    unsigned calls;
} descent;

static hd_status descend(const hd_via *how, hd_tensor gradient, void *context)
{
    descent *self = context;
    self->calls++;
    return hd_map(how, &(hd_map_desc){HD_SUBTRACT, self->weights, gradient, .y = self->weights});
}

static hd_variable *descending_layer(hd_variable *x, void *context)
{
    descent *self = context;
    hd_variable *weights = hd_parameter_taken(self->tape, self->weights, descend, self);
    return hd_ad_rms_norm(hd_ad_linear(x, weights), NULL, 1e-5);
}

static void a_taker_steps_within_the_pass_and_frees_its_gradient(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor input = NOISE(HD_F32, 1, WIDTH);
    model plain = model_make();
    hd_tensor weights = plain.tensors[WEIGHTS];
    hd_variable *x = hd_constant(tape, input);
    for (size_t i = 0; i < LAYERS; i++) {
        hd_gradient into = INTO(hd_tensor_select(plain.tensors[GRADIENTS], 0, i));
        x = hd_ad_linear(x, hd_parameter(tape, hd_tensor_select(weights, 0, i), into));
        x = hd_ad_rms_norm(x, NULL, 1e-5);
    }
    assert_ok(hd_backward(tape, x, NO_SEED));
    assert_ok(descend(&via, plain.tensors[GRADIENTS], &(descent){.weights = weights}));
    hd_tape_free(tape);

    tape = new_tape();
    model taken = model_make();
    descent layers[LAYERS];
    descent unused = {.weights = input};
    hd_parameter_taken(tape, input, descend, &unused);
    x = hd_constant(tape, input);
    for (size_t i = 0; i < LAYERS; i++) {
        layers[i] = (descent){tape, hd_tensor_select(taken.tensors[WEIGHTS], 0, i), 0};
        x = i % 2 ? hd_ad_recompute(descending_layer, x, &layers[i])
                  : descending_layer(x, &layers[i]);
    }
    assert_ok(hd_backward(tape, x, NO_SEED));
    assert_same_bits(taken.tensors[WEIGHTS], weights);
    for (size_t i = 0; i < LAYERS; i++)
        assert_int_equal(layers[i].calls, 1);
    assert_int_equal(unused.calls, 0);
    /* One gradient, and the small values. */
    assert_true(hd_tape_memory(tape) < 3 * sizeof(float) * WIDTH * WIDTH);
    hd_tape_free(tape);
}

static size_t values_in_chain(hd_function function, size_t length, bool needs_gradient)
{
    hd_tape *tape = new_tape();
    hd_tensor value = NOISE(HD_F32, TOKENS, WIDTH);
    hd_variable *start =
        hd_parameter(tape, value, INTO(needs_gradient ? zeros_like(value) : NO_SEED));
    hd_variable *x = hd_ad_affine(start, 1, 0);
    for (size_t i = 0; i < length; i++) {
        hd_variable *view = hd_ad_reshape(x, HD_SHAPE(TOKENS, WIDTH));
        hd_variable_release(x);
        x = hd_ad_binary(function, view, start);
        hd_variable_release(view);
    }
    assert_ok(hd_backward(tape, x, value));
    size_t memory = hd_tape_memory(tape);
    hd_tape_free(tape);
    return memory / VALUE_BYTES;
}

static void only_what_the_reverse_work_reads_is_kept(void **state)
{
    (void)state;
    assert_int_equal(values_in_chain(HD_ADD, 20, true), 2);
    assert_int_equal(values_in_chain(HD_MULTIPLY, 20, false), 2);
    /* Its values, and the first gradient; the rest take the values' places. */
    assert_int_equal(values_in_chain(HD_MULTIPLY, 20, true), 22);
}

static void layers_take_slices_and_overwrite_gradients(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor value = NOISE(HD_F32, TOKENS, 2 * WIDTH);
    hd_variable *x = hd_parameter(tape, value, INTO(zeros_like(value)));
    x = hd_ad_swiglu(hd_ad_slice(x, 1, 0, WIDTH), hd_ad_slice(x, 1, WIDTH, WIDTH));
    assert_ok(hd_backward(tape, hd_ad_rms_norm(x, NULL, 0), NO_SEED));
    /* Two values, and one gradient for both. */
    assert_int_equal(hd_tape_memory(tape), 3 * VALUE_BYTES);
    hd_tape_free(tape);
}

static void a_reset_tape_keeps_only_the_buffers_that_it_still_uses(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor value = NOISE(HD_F32, TOKENS, WIDTH);
    hd_buffer *before = NULL;
    for (size_t step = 0; step < 40; step++) {
        hd_tape_reset(tape);
        size_t rows = TOKENS - step / 2;
        hd_variable *x = hd_constant(tape, hd_tensor_slice(value, 0, 0, rows));
        hd_buffer *now = hd_value(TIMES(x, PLUS(x, x))).buffer;
        assert_in_range(hd_tape_memory(tape), 2 * rows * WIDTH * sizeof(float), 3 * VALUE_BYTES);
        assert_true(step % 2 == 0 || now == before);
        before = now;
    }
    hd_tape_reset(tape);
    hd_tape_reset(tape);
    assert_int_equal(hd_tape_memory(tape), 0);
    hd_tape_free(tape);
}

/* Half the sum of y y, by seeding y with itself; and y as a constant that outlives its variable. */
static void a_value_of_the_tape_may_come_back_as_a_tensor(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor value = NOISE(HD_F32, TOKENS, WIDTH);
    hd_tensor gradient = zeros_like(value);
    hd_variable *x = hd_parameter(tape, value, INTO(gradient));
    hd_variable *copy = hd_ad_affine(x, 1, 0);
    hd_variable *constant = hd_constant(tape, hd_value(copy));
    hd_variable_release(copy);
    hd_variable *y = hd_ad_affine(hd_ad_affine(hd_ad_affine(x, 2, 0), -0.25F, 0), 2, 0);
    assert_same_bits(hd_value(constant), value);
    assert_ok(hd_backward(tape, y, hd_value(y)));
    assert_same_bits(gradient, value);
    assert_true(dot(hd_value(y), value) == -dot(value, value));
    hd_tape_free(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STAGE_WITH(recomputing_and_replaying_give_the_same_bits, DETERMINISTIC),
        ON_STAGE(a_taker_steps_within_the_pass_and_frees_its_gradient),
        ON_STAGE(only_what_the_reverse_work_reads_is_kept),
        ON_STAGE(layers_take_slices_and_overwrite_gradients),
        ON_STAGE(a_reset_tape_keeps_only_the_buffers_that_it_still_uses),
        ON_STAGE(a_value_of_the_tape_may_come_back_as_a_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
