/* The backward pass as tasks: what waits for what, what is elided, and how failure flows. */
#include "numbers.h"
#include "support/latch.h"

#include <heddle/graph.h>
#include <heddle/scope.h>

#include <math.h>

#define SUM(x) hd_ad_fold(HD_SUM, x, HD_ALL_AXES)

/* An identity, whose reverse task first raises one latch and waits for another. */
typedef struct checkpoint {
    latch *raised, *awaited;
    unsigned count;
    bool fails;
    hd_buffer *gate;
} checkpoint;

static hd_status pass_back(const hd_call *call)
{
    const checkpoint *self = call->args;
    if (self->raised)
        latch_raise(self->raised);
    if (self->awaited)
        latch_await(self->awaited, self->count);
    for (size_t i = 0; i < call->operands[0].width / sizeof(float); i++)
        ((float *)call->operands[1].data)[i] += ((const float *)call->operands[0].data)[i];
    return self->fails ? hd_fail("it broke") : HD_OK;
}

static hd_status checkpoint_forward(const hd_custom_call *call)
{
    return hd_convert(call->via, &(hd_rows_desc){call->inputs[0], call->result});
}

static hd_status checkpoint_backward(const hd_custom_call *call)
{
    const checkpoint *self = call->context;
    hd_region from;
    hd_region to;
    hd_region gate = hd_whole(self->gate);
    assert_null(call->inputs[0].buffer);
    assert_null(call->result.buffer);
    assert_true(call->dinputs[0].adds);
    assert_ok(hd_tensor_region(call->dresult, &from));
    assert_ok(hd_tensor_region(call->dinputs[0].to, &to));
    return try_submit(call->runtime, make_waiting_kernel(runtime, "pass_back", pass_back),
                      HD_USES(hd_read(from), hd_commute(to)), HD_ARGS(self),
                      .gate = self->gate ? &gate : NULL, .record = call->via->record);
}

#define CHECKPOINT(tape, x, ...) checkpoint_on(tape, x, (checkpoint){__VA_ARGS__})
static hd_variable *checkpoint_on(hd_tape *tape, hd_variable *x, checkpoint how)
{
    return hd_ad_custom(tape, &(hd_custom_desc){.forward = checkpoint_forward,
                                                checkpoint_backward,
                                                HD_INPUTS(x),
                                                .rank = 1,
                                                .shape = {hd_value(x).shape[0]},
                                                .context = &how,
                                                .context_size = sizeof how,
                                                .flags = HD_FORGETS_INPUTS | HD_FORGETS_RESULT});
}

static void branches_run_together(void **state)
{
    (void)state;
    latch met = LATCH;
    hd_tape *tape = new_tape();
    hd_tensor gradient = ZEROS(HD_F32, 2);
    hd_variable *x = hd_parameter(tape, FLOATS(1, 2), INTO(gradient));
    hd_variable *left = CHECKPOINT(tape, hd_ad_affine(x, 3, 0), &met, &met, .count = 2);
    hd_variable *right = CHECKPOINT(tape, TIMES(x, x), &met, &met, .count = 2);
    assert_ok(hd_backward(tape, PLUS(left, right), NO_SEED));
    hd_tape_free(tape);
    assert_floats(gradient, 5, 7);
}

static void a_gradient_is_final_before_the_pass_ends(void **state)
{
    (void)state;
    latch lifted = LATCH;
    hd_tape *tape = new_tape();
    hd_tensor early = ZEROS(HD_F32, 2);
    hd_tensor late = ZEROS(HD_F32, 2);
    hd_variable *first = hd_parameter(tape, FLOATS(1, 2), INTO(late));
    hd_variable *last = hd_parameter(tape, FLOATS(3, 4), INTO(early));
    hd_variable *loss = SUM(TIMES(CHECKPOINT(tape, first, .awaited = &lifted, .count = 1), last));
    assert_ok(hd_backward(tape, loss, NO_SEED));
    assert_floats(early, 1, 2);
    assert_floats(hd_value(loss), 11);
    hd_tape_free(tape);
    latch_raise(&lifted);
    assert_floats(late, 3, 4);
}

static void contributions_commute(void **state)
{
    (void)state;
    latch other_added = LATCH;
    hd_tape *tape = new_tape();
    hd_tensor gradient = FLOATS(10, 20);
    hd_variable *x = hd_parameter(tape, FLOATS(1, 2), ONTO(gradient));
    hd_variable *submitted_last = CHECKPOINT(tape, x, .raised = &other_added);
    hd_variable *held_up =
        CHECKPOINT(tape, hd_ad_affine(x, 3, 0), .awaited = &other_added, .count = 1);
    assert_ok(hd_backward(tape, PLUS(submitted_last, held_up), NO_SEED));
    hd_tape_free(tape);
    assert_floats(gradient, 14, 24);
}

static hd_status must_not_run(const hd_custom_call *call)
{
    (void)call;
    fail_msg("a branch without a gradient ran backward");
    return HD_FAILED;
}

typedef struct inner_parameter {
    hd_tape *tape;
    hd_tensor value, gradient;
} inner_parameter;

static hd_variable *times_parameter(hd_variable *x, void *context)
{
    const inner_parameter *inner = context;
    return TIMES(x, hd_parameter(inner->tape, inner->value, INTO(inner->gradient)));
}

enum {
    VALUE,
    REACHED,
    REACHED_IN_PART,
    KEPT,
    UNUSED,
    DETACHED,
    DEAD_END,
    WATCHED,
    STRIDED,
    IN_PART,
    STEPPED,
    TENSORS
};

static void submit_branches(const hd_via *how, const hd_tensor *tensors)
{
    hd_tape *tape = NULL;
    assert_ok(hd_tape_create(how, &tape));
    hd_tensor value = tensors[VALUE];
    hd_variable *x = hd_parameter(tape, value, INTO(tensors[REACHED]));
    hd_parameter(tape, value, ONTO(tensors[KEPT]));
    hd_parameter(tape, value, INTO(tensors[UNUSED]));
    hd_parameter(tape, value, INTO(tensors[STRIDED]));
    hd_variable *end = hd_parameter(tape, value, INTO(tensors[DEAD_END]));
    hd_ad_custom(tape, &(hd_custom_desc){.forward = checkpoint_forward,
                                         must_not_run,
                                         HD_INPUTS(end, hd_ad_watch(x, INTO(tensors[WATCHED]))),
                                         .rank = 1,
                                         .shape = {2}});
    inner_parameter inner[] = {{tape, value, tensors[IN_PART]},
                               {tape, value, tensors[REACHED_IN_PART]}};
    hd_ad_recompute(times_parameter, x, &inner[0]);
    hd_variable *y = TIMES(x, hd_ad_detach(hd_parameter(tape, value, INTO(tensors[DETACHED]))));
    assert_ok(hd_backward(tape, hd_ad_recompute(times_parameter, y, &inner[1]), NO_SEED));
    hd_tape_free(tape);
    assert_ok(hd_map(how, &(hd_map_desc){HD_AFFINE, tensors[UNUSED], .y = tensors[STEPPED]}));
}

static void check_branches(bool is_recorded)
{
    hd_tensor tensors[TENSORS];
    hd_buffer *buffers[TENSORS];
    for (size_t i = 0; i < TENSORS; i++) {
        tensors[i] = i == STRIDED ? hd_tensor_select(ZEROS(HD_F32, 2, 2), 1, 0) : FLOATS(2, 3);
        buffers[i] = tensors[i].buffer;
    }
    hd_via how = via;
    if (is_recorded)
        assert_ok(hd_graph_begin(
            runtime, &(hd_graph_desc){.buffers = buffers, .buffer_count = TENSORS}, &how.record));
    submit_branches(&how, tensors);
    if (is_recorded) {
        assert_ok(hd_graph_end(how.record));
        assert_ok(hd_replay(runtime,
                            &(hd_replay_desc){how.record, buffers, .buffer_count = TENSORS}, NULL));
    }
    assert_ok(hd_wait_all(runtime, HD_FOREVER));
    assert_floats(tensors[REACHED], 4, 9);
    assert_floats(tensors[REACHED_IN_PART], 4, 9);
    assert_floats(tensors[KEPT], 2, 3);
    for (size_t i = UNUSED; i < TENSORS; i++)
        assert_int_equal(status_of(tensors[i]), HD_ELIDED);
}

static void what_no_gradient_reaches_is_elided(void **state)
{
    (void)state;
    check_branches(false);
    check_branches(true);
}

static void an_optimiser_skips_an_elided_gradient_until_there_is_one(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_adamw_desc step = {FLOATS(1, 2),
                          ZEROS(HD_F32, 2),
                          ZEROS(HD_F32, 2),
                          ZEROS(HD_F32, 2),
                          .controls = FLOATS(0.5F, 1, 1),
                          0.9,
                          0.99,
                          1e-8,
                          0.5};
    for (int is_used = 0; is_used < 2; is_used++) {
        assert_floats(step.weights, 1, 2);
        hd_tape_reset(tape);
        hd_variable *x = hd_parameter(tape, step.weights, INTO(step.gradient));
        assert_ok(hd_backward(tape, is_used ? x : hd_ad_detach(x), NO_SEED));
        assert_ok(hd_adamw(&via, &step));
    }
    hd_tape_free(tape);
    assert_floats(step.weights, 0.25F, 1);
}

static void a_gated_contribution_counts_as_zero(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor gradient = ZEROS(HD_F32, 2);
    for (int is_open = 0; is_open < 2; is_open++) {
        hd_tape_reset(tape);
        hd_variable *x = hd_parameter(tape, FLOATS(1, 2), INTO(gradient));
        hd_variable *plain = hd_ad_affine(x, 3, 0);
        hd_variable *gated = CHECKPOINT(tape, x, .gate = FLOATS((float)is_open).buffer);
        assert_ok(hd_backward(tape, PLUS(plain, gated), NO_SEED));
        assert_floats(gradient, 3.0F + (float)is_open, 3.0F + (float)is_open);
    }
    hd_tape_free(tape);
}

static void a_failed_task_spoils_only_what_depends_on_it(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor values[] = {NOISE(HD_F32, 2048), NOISE(HD_F32, 2048)};
    hd_tensor gradients[] = {zeros_like(values[0]), zeros_like(values[1])};
    for (int fails = 1; fails >= 0; fails--) {
        hd_tape_reset(tape);
        /* Its reverse work comes later, and gets the buffers that the failure spoiled. */
        hd_variable *sound = hd_parameter(tape, values[0], INTO(gradients[0]));
        for (int i = 0; i < 4; i++)
            sound = hd_ad_affine(sound, -1, 0);
        hd_variable *other = hd_ad_affine(hd_parameter(tape, values[1], INTO(gradients[1])), 1, 0);
        other = CHECKPOINT(tape, other, .fails = fails);
        assert_ok(hd_backward(tape, TIMES(sound, other), NO_SEED));
        assert_same_bits(gradients[0], values[1]);
        if (fails) {
            assert_error(status_of(gradients[1]), HD_FAILED, "pass_back", "it broke");
            assert_error(hd_wait_all(runtime, HD_FOREVER), HD_FAILED, "it broke");
        }
    }
    hd_tape_free(tape);
    assert_same_bits(gradients[1], values[0]);
}

static void a_failure_names_the_operations_line(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor gradient = ZEROS(HD_F32, 3, 2);
    hd_variable *table = hd_parameter(tape, NOISE(HD_F32, 3, 2), INTO(gradient));
    int line = __LINE__ + 1;
    hd_variable *rows = hd_ad_gather(table, INDICES(1, 7));
    assert_ok(hd_backward(tape, TIMES(rows, rows), NO_SEED));
    hd_tape_free(tape);
    assert_error(status_of(gradient), HD_FAILED, "hd.gather", "dataflow.c");
    assert_int_equal(hd_last_error()->line, line);
    assert_int_equal(hd_wait_all(runtime, HD_FOREVER), HD_FAILED);
}

static void tasks_keep_to_the_vias_scope_and_place(void **state)
{
    (void)state;
    hd_via how = via;
    hd_tape *tape = NULL;
    hd_tensor gradient = ZEROS(HD_C64, 1);
    hd_tensor value = NOISE(HD_C64, 1);
    char family[] = "none";
    how.where = &(hd_where){.family = family};
    assert_ok(hd_tape_create(&how, &tape));
    strcpy(family, "cpu");
    assert_null(hd_ad_conjugate(hd_constant(tape, value)));
    assert_refused(hd_tape_status(tape), "none");
    hd_tape_free(tape);

    assert_ok(hd_scope_create(runtime, "step", &how.scope));
    assert_ok(hd_scope_cancel(how.scope));
    assert_ok(hd_tape_create(&how, &tape));
    assert_ok(
        hd_backward(tape, hd_ad_conjugate(hd_parameter(tape, value, INTO(gradient))), NO_SEED));
    hd_tape_free(tape);
    hd_scope_close(how.scope);
    assert_int_equal(status_of(gradient), HD_CANCELLED);
    assert_int_equal(hd_wait_all(runtime, HD_FOREVER), HD_CANCELLED);
}

static hd_status differentiate_square(const hd_call *call)
{
    const hd_tensor *tensors = call->args;
    hd_tape *tape = NULL;
    hd_status status = hd_tape_create(&via, &tape);
    hd_variable *x = hd_parameter(tape, tensors[0], INTO(tensors[1]));
    status = status ? status : hd_backward(tape, SUM(TIMES(x, x)), NO_SEED);
    hd_tape_free(tape);
    return status;
}

static void a_task_may_use_a_tape(void **state)
{
    (void)state;
    hd_tensor tensors[] = {FLOATS(1, 2), ZEROS(HD_F32, 2)};
    submit(runtime, make_kernel(runtime, "differentiate", differentiate_square),
           HD_USES(hd_read(tensors[0].buffer), hd_write(tensors[1].buffer)), HD_ARGS(&tensors));
    assert_floats(tensors[1], 2, 4);
}

/* For L = |z|^2 the derivative by the conjugate is z, and the gradient twice that. */
static void complex_gradients_follow_the_stated_convention(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor value = from_floats(HD_C64, 3, (const float[]){3, -4, 0, 0, 3e30F, 4e30F});
    hd_tensor gradient = zeros_like(value);
    hd_variable *z = hd_ad_slice(hd_parameter(tape, value, INTO(gradient)), 0, 0, 2);
    assert_ok(hd_backward(tape, TIMES(z, hd_ad_conjugate(z)), NO_SEED));
    assert_floats(gradient, 6, -8, 0, 0, 0, 0);

    hd_tape_reset(tape);
    z = hd_parameter(tape, value, INTO(gradient));
    assert_floats(hd_value(hd_ad_unary(HD_SQRT, z)), 2, -1, 0, 0, 2e15F, 1e15F);
    hd_variable *huge = hd_ad_slice(z, 0, 2, 1);
    assert_floats(hd_value(hd_ad_binary(HD_DIVIDE, huge, hd_ad_conjugate(huge))), -0.28F, 0.96F);
    hd_variable *size = hd_ad_unary(HD_ABS, z);
    assert_ok(hd_backward(tape, size, NO_SEED));
    assert_floats(hd_value(size), 5, 0, 5e30F);
    assert_floats(gradient, 0.6F, -0.8F, 0, 0, 0.6F, 0.8F);
    hd_tape_free(tape);
}

static void weights_of_other_types_have_f32_gradients(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor half = ZEROS(HD_BF16, 1, 32);
    hd_tensor frozen = ZEROS(HD_Q8_0, 2, 32);
    hd_tensor source = ZEROS(HD_F32, 2, 32);
    hd_tensor gradient = ZEROS(HD_F32, 1, 32);
    set_all(source, 127);
    assert_ok(hd_convert(&via, &(hd_rows_desc){source, frozen}));
    assert_ok(hd_convert(&via, &(hd_rows_desc){hd_tensor_slice(source, 0, 0, 1), half}));
    hd_variable *table = hd_constant(tape, frozen);
    hd_variable *x =
        PLUS(hd_parameter(tape, half, INTO(gradient)), hd_ad_gather(table, INDICES(1)));
    hd_variable *y = hd_ad_linear(x, table);
    assert_ok(hd_backward(tape, y, NO_SEED));
    assert_floats(hd_value(y), 32 * 254 * 127, 32 * 254 * 127);
    assert_floats(hd_tensor_slice(gradient, 1, 30, 2), 254, 254);
    hd_tape_free(tape);
}

/* With little memory, the tape's own kernels cut their work too. */
static void large_values_are_cut_for_a_small_device(void **state)
{
    (void)state;
    hd_tape *tape = new_tape();
    hd_tensor value = NOISE(HD_C64, 100001);
    hd_tensor gradient = zeros_like(value);
    hd_variable *z = hd_parameter(tape, value, INTO(gradient));
    assert_ok(hd_backward(tape, hd_ad_affine(TIMES(z, hd_ad_conjugate(z)), 0.5F, 0), NO_SEED));
    hd_tape_free(tape);
    assert_same_bits(gradient, value);
}

#define CPUS "devices = ({ plugin = \"cpu\"; workers = 2; });"
#define FIFO CPUS "scheduler = \"fifo\";"
#define ASCEND "devices = ({ plugin = \"ascend-sim\"; memory_limit = \"1 MiB\"; });"

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STAGE(branches_run_together),
        ON_STAGE_WITH(branches_run_together, FIFO),
        ON_STAGE(a_gradient_is_final_before_the_pass_ends),
        ON_STAGE(contributions_commute),
        ON_STAGE(what_no_gradient_reaches_is_elided),
        ON_STAGE_WITH(what_no_gradient_reaches_is_elided, "scheduler = \"debug\";"),
        ON_STAGE_WITH(what_no_gradient_reaches_is_elided, ASCEND),
        ON_STAGE(an_optimiser_skips_an_elided_gradient_until_there_is_one),
        ON_STAGE(a_gated_contribution_counts_as_zero),
        ON_STAGE(a_failed_task_spoils_only_what_depends_on_it),
        ON_STAGE(a_failure_names_the_operations_line),
        ON_STAGE(tasks_keep_to_the_vias_scope_and_place),
        ON_STAGE(a_task_may_use_a_tape),
        ON_STAGE(complex_gradients_follow_the_stated_convention),
        ON_STAGE(weights_of_other_types_have_f32_gradients),
        ON_STAGE_WITH(large_values_are_cut_for_a_small_device, ASCEND),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
