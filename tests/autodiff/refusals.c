/* What a tape refuses, and that it keeps the first cause. */
#include "numbers.h"

static hd_tape *tape;

#define REAL(...) hd_constant(tape, ZEROS(HD_F32, __VA_ARGS__))
#define COMPLEX(...) hd_constant(tape, ZEROS(HD_C64, __VA_ARGS__))
#define LEARNT(...) hd_parameter(tape, ZEROS(HD_F32, __VA_ARGS__), INTO(ZEROS(HD_F32, __VA_ARGS__)))

#define assert_tape_refused(...)                                         \
    do {                                                                 \
        assert_refused(hd_tape_status(tape), "refusals.c", __VA_ARGS__); \
        hd_tape_reset(tape);                                             \
    } while (0)
#define assert_no_result(operation, ...)  \
    do {                                  \
        assert_null(operation);           \
        assert_tape_refused(__VA_ARGS__); \
    } while (0)
#define assert_no_pass(output, seed, ...)                              \
    do {                                                               \
        assert_int_equal(hd_backward(tape, output, seed), HD_INVALID); \
        assert_tape_refused(__VA_ARGS__);                              \
    } while (0)

static int open_with_tape(void **state)
{
    int status = stage_open(state);
    tape = new_tape();
    return status;
}

static int close_with_tape(void **state)
{
    hd_tape_free(tape);
    return stage_close(state);
}

static void tapes_and_nulls(void **state)
{
    (void)state;
    hd_tape *other = NULL;
    assert_refused(hd_tape_create(NULL, &other), "hd_tape_create", "hd_via is NULL");
    assert_refused(hd_tape_create(&via, NULL), "place for the tape");
    assert_refused(hd_tape_create(&(hd_via){.ops = via.ops}, &other), "HD_VIA");
    assert_refused(hd_tape_status(NULL), "tape is NULL");
    assert_refused(hd_backward(NULL, REAL(1), NO_SEED), "tape is NULL");
    assert_null(hd_constant(NULL, ZEROS(HD_F32, 1)));
    assert_null(hd_ad_softmax(NULL));
    assert_contains(hd_value(NULL).flaw, "NULL");
    assert_int_equal(hd_tape_memory(NULL), 0);
    hd_variable_release(NULL);
    hd_tape_reset(NULL);
    hd_tape_free(NULL);

    assert_no_result(PLUS(NULL, REAL(1)), "hd_ad_binary", "NULL");
    assert_no_pass(NULL, NO_SEED, "hd_backward", "NULL");
    other = new_tape();
    assert_no_result(PLUS(REAL(1), hd_constant(other, ZEROS(HD_F32, 1))), "another tape");
    assert_no_pass(hd_constant(other, ZEROS(HD_F32, 1)), NO_SEED, "another tape");
    assert_ok(hd_tape_status(other));
    hd_tape_free(other);
}

static void the_first_cause_is_kept_and_no_gradient_is_touched(void **state)
{
    (void)state;
    hd_tensor gradient = FLOATS(1, 2);
    hd_variable *x = hd_parameter(tape, FLOATS(3, 4), INTO(gradient));
    hd_variable *sound = hd_ad_softmax(x);
    assert_null(hd_ad_softmax(hd_ad_slice(x, 0, 1, 2)));
    assert_null(hd_ad_rms_norm(x, NULL, 0));
    assert_null(hd_ad_transpose(x, 0, 5));
    assert_no_pass(sound, NO_SEED, "hd_ad_slice", "past the end");
    assert_floats(gradient, 1, 2);
    assert_non_null(REAL(1));
}

static void leaves_and_seeds(void **state)
{
    (void)state;
    hd_tensor pair = ZEROS(HD_F32, 2);
    hd_tensor repeated = ZEROS(HD_F32, 2);
    repeated.strides[0] = 0;
    assert_no_result(hd_constant(tape, NO_SEED), "hd_constant", "absent");
    assert_no_result(hd_constant(tape, hd_tensor_slice(pair, 0, 1, 2)), "past the end");
    assert_no_result(hd_parameter(tape, pair, INTO(ZEROS(HD_F32, 3))), "the gradient is [3]");
    assert_no_result(hd_parameter(tape, pair, INTO(ZEROS(HD_C64, 2))), "must be f32, not c64");
    assert_no_result(hd_parameter(tape, pair, INTO(pair)), "overlaps the value");
    assert_no_result(hd_parameter(tape, pair, INTO(repeated)), "strides overlap");
    assert_no_result(hd_parameter(tape, ZEROS(HD_I32, 2), INTO(pair)), "i32");
    assert_no_result(hd_ad_watch(COMPLEX(2), INTO(pair)), "hd_ad_watch", "must be c64");
    assert_no_pass(LEARNT(3), pair, "the seed is [2]");
    assert_no_pass(LEARNT(2), ZEROS(HD_C64, 2), "the seed must be f32");
}

static void gradients_may_overlap_only_if_they_add(void **state)
{
    (void)state;
    hd_tensor all = ZEROS(HD_F32, 2, 2);
    hd_tensor row = hd_tensor_select(all, 0, 1);
    hd_tensor columns[] = {hd_tensor_select(all, 1, 0), hd_tensor_select(all, 1, 1)};
    hd_parameter(tape, FLOATS(1, 2), INTO(columns[0]));
    hd_parameter(tape, FLOATS(1), INTO(hd_tensor_slice(columns[1], 0, 0, 1)));
    assert_no_pass(hd_parameter(tape, FLOATS(3, 4), ONTO(row)), NO_SEED, "do not both add");

    hd_variable *x = hd_parameter(tape, FLOATS(1, 2), INTO(columns[0]));
    assert_ok(
        hd_backward(tape, TIMES(x, hd_parameter(tape, FLOATS(3, 4), INTO(columns[1]))), NO_SEED));
    assert_floats(all, 3, 1, 4, 2);
    hd_tape_reset(tape);
    x = hd_parameter(tape, FLOATS(1, 2), ONTO(row));
    assert_ok(hd_backward(tape, TIMES(x, hd_parameter(tape, FLOATS(3, 4), ONTO(row))), NO_SEED));
    assert_floats(row, 8, 8);
}

static void no_gradient_may_overlap_what_the_pass_reads(void **state)
{
    (void)state;
    hd_tensor all = FLOATS(1, 2, 3, 4);
    hd_tensor middle = hd_tensor_slice(all, 0, 1, 2);
    hd_variable *x = hd_parameter(tape, FLOATS(1, 2), INTO(middle));
    hd_variable *y = PLUS(hd_ad_affine(hd_ad_affine(x, 2, 0), 3, 0), hd_ad_affine(x, 5, 0));
    assert_no_pass(y, middle, "hd_parameter", "the hd_backward on line", "reads");

    for (size_t first = 0; first < 3; first++) {
        hd_constant(tape, hd_tensor_slice(all, 0, first, 2));
        hd_constant(tape, hd_tensor_slice(all, 0, 0, 1));
        assert_no_pass(hd_parameter(tape, FLOATS(1, 2), ONTO(middle)), NO_SEED, "the hd_constant");
    }
    assert_floats(all, 1, 2, 3, 4);

    hd_tensor pairs = hd_tensor_reshape(all, HD_SHAPE(2, 2));
    x = hd_parameter(tape, FLOATS(5, 6), INTO(hd_tensor_select(pairs, 1, 1)));
    hd_tensor between = hd_tensor_select(pairs, 1, 0);
    assert_ok(hd_backward(tape, TIMES(x, hd_constant(tape, between)), between));
    assert_floats(all, 1, 1, 3, 9);
}

static void shapes_types_and_functions(void **state)
{
    (void)state;
    assert_no_result(hd_ad_reshape(REAL(2, 3), HD_SHAPE(5)), "another number of elements");
    assert_no_result(hd_ad_reshape(REAL(1), HD_SHAPE(1, 1, 1, 1, 1)), "HD_MAX_RANK");
    assert_no_result(hd_ad_transpose(REAL(2), 0, 1), "axis");
    assert_no_result(PLUS(REAL(2, 3), REAL(2)), "do not broadcast", "3 and 2");
    assert_no_result(PLUS(REAL(2), hd_constant(tape, ZEROS(HD_F64, 2))), "f64");
    assert_no_result(hd_ad_unary(HD_AFFINE, REAL(2)), "hd_ad_affine");
    assert_no_result(hd_ad_unary(HD_ADD, REAL(2)), "x alone");
    assert_no_result(hd_ad_unary((hd_function)0, REAL(2)), "function");
    assert_no_result(hd_ad_binary(HD_EXP, REAL(2), REAL(2)), "two values");
    assert_no_result(hd_ad_unary(HD_GELU, COMPLEX(2)), "complex");
    assert_no_result(hd_ad_binary(HD_MAXIMUM, REAL(2), COMPLEX(2)), "complex");
    assert_no_result(hd_ad_complex(REAL(2), COMPLEX(2)), "must be real");
    assert_no_result(hd_ad_softmax(COMPLEX(2)), "must be f32, not c64");
    assert_no_result(hd_ad_fold(HD_MAX, REAL(2), 0), "HD_SUM or HD_MEAN");
    assert_no_result(hd_ad_fold(HD_SUM, REAL(2), 1), "no axis 1");
    assert_no_result(hd_ad_matmul(REAL(2), REAL(2, 2)), "ranks 1 and 2");
    assert_no_result(hd_ad_matmul(REAL(2, 3), COMPLEX(2, 3)), "2 by 3");
    assert_no_result(hd_ad_matmul(REAL(2, 1, 1), REAL(3, 1, 1)), "do not broadcast");
    assert_no_result(hd_ad_linear(REAL(2, 3), REAL(4, 2)), "the weights is [4, 2]");
    assert_no_result(hd_ad_conv2d(REAL(3, 3), REAL(1, 1, 2, 2), NULL, NULL), "rank 4");
    assert_no_result(hd_ad_conv2d(REAL(1, 1, 2, 2), REAL(1, 1, 3, 3), NULL, NULL), "conv2d");
    assert_no_result(hd_ad_gather(REAL(2, 3), FLOATS(1)), "must be i32");
    assert_no_result(hd_ad_cross_entropy(REAL(2, 3), INDICES(1)), "targets");
    assert_no_result(hd_ad_rms_norm(REAL(2, 3), REAL(2), 0), "the gain is [2]");
    assert_no_result(hd_ad_rope(REAL(1, 1, 2), NO_SEED, (hd_positions){0}, 0), "frequencies");
}

static hd_variable *leak(hd_variable *x, void *place)
{
    return hd_ad_softmax(*(hd_variable **)place = hd_ad_softmax(x));
}

static void values_that_were_given_up(void **state)
{
    (void)state;
    hd_variable *x = hd_ad_softmax(LEARNT(2));
    hd_variable_release(x);
    hd_variable_release(x);
    assert_contains(hd_value(x).flaw, "given up");
    assert_no_result(hd_ad_softmax(x), "result of hd_ad_softmax", "given up");

    assert_non_null(hd_ad_recompute(leak, LEARNT(2), &x));
    assert_no_result(hd_ad_softmax(x), "given up");

    hd_tensor stale = hd_value(hd_ad_softmax(REAL(2)));
    hd_tape_reset(tape);
    assert_no_result(hd_constant(tape, stale), "given up");

    for (int is_pass = 0; is_pass < 2; is_pass++) {
        x = hd_ad_softmax(LEARNT(2));
        hd_variable *y = hd_ad_softmax(x);
        assert_ok(hd_backward(tape, y, NO_SEED));
        assert_contains(hd_value(x).flaw, "given up");
        assert_floats(hd_value(y), 0.5F, 0.5F);
        if (is_pass)
            assert_no_pass(y, NO_SEED, "hd_tape_reset");
        else
            assert_no_result(hd_ad_softmax(y), "hd_tape_reset");
    }
}

static hd_variable *nothing(hd_variable *x, void *unused)
{
    (void)x;
    (void)unused;
    return NULL;
}

static hd_variable *longer_each_time(hd_variable *x, void *length)
{
    return hd_ad_slice(x, 0, 0, ++*(size_t *)length);
}

static hd_variable *running_backward(hd_variable *x, void *unused)
{
    (void)unused;
    return hd_backward(tape, x, NO_SEED) ? NULL : x;
}

static hd_variable *times_weights(hd_variable *x, void *weights)
{
    return TIMES(x, *(hd_variable **)weights);
}

static void parts(void **state)
{
    (void)state;
    size_t length = 0;
    assert_no_result(hd_ad_recompute(NULL, LEARNT(2), NULL), "part is NULL");
    assert_no_result(hd_ad_recompute(nothing, LEARNT(2), NULL), "returned NULL");
    assert_no_result(hd_ad_recompute(running_backward, LEARNT(2), NULL),
                     "within a recomputed part");
    assert_no_pass(hd_ad_recompute(longer_each_time, LEARNT(2), &length), NO_SEED,
                   "second result is [2]");

    hd_variable *x = LEARNT(2);
    hd_variable *weights = NULL;
    for (int layer = 0; layer < 2; layer++) {
        weights = LEARNT(2);
        x = hd_ad_recompute(times_weights, x, &weights);
    }
    assert_no_pass(x, NO_SEED, "hd_parameter", "has its context changed?");
}

static hd_status copying(const hd_custom_call *call)
{
    return hd_convert(call->via, &(hd_rows_desc){call->inputs[0], call->result});
}

static hd_status objecting(const hd_custom_call *call)
{
    hd_tensor scratch;
    assert_refused(hd_tape_scratch(call->tape, HD_Q4_0, HD_SHAPE(32), &scratch), "quantised");
    assert_refused(hd_tape_scratch(call->tape, HD_F32, HD_SHAPE(1), NULL), "NULL");
    assert_refused(hd_tape_scratch(call->tape, HD_F32, HD_SHAPE(SIZE_MAX, 2), &scratch),
                   "overflows");
    return hd_set_error(HD_INVALID, "not today");
}

static hd_status using_the_tape(const hd_custom_call *call)
{
    return hd_constant(call->tape, call->inputs[0]) ? HD_OK : HD_INVALID;
}

#define CUSTOM(forward, backward, ...)                                                    \
    hd_ad_custom(tape, &(hd_custom_desc){"mine", forward, backward, HD_INPUTS(LEARNT(2)), \
                                         .shape = {2}, __VA_ARGS__})

static void operations_of_the_program(void **state)
{
    (void)state;
    hd_tensor scratch;
    assert_refused(hd_tape_scratch(tape, HD_F32, HD_SHAPE(1), &scratch), "callbacks");
    assert_no_result(hd_ad_custom(tape, NULL), "descriptor is NULL");
    assert_no_result(CUSTOM(copying, NULL, .rank = 1), "`backward`");
    assert_no_result(CUSTOM(copying, copying, .rank = 5), "HD_MAX_RANK");
    assert_no_result(CUSTOM(copying, copying, .type = HD_I32), "f32 or c64");
    assert_no_result(CUSTOM(copying, copying, .flags = 4), "flags 0x4");
    assert_no_result(CUSTOM(copying, copying, .context_size = 1), "`context` is NULL");
    assert_no_result(CUSTOM(copying, copying, .rank = 0), "forward function of mine", "shape of y");
    assert_no_result(CUSTOM(using_the_tape, copying, .rank = 1), "cannot use the tape");
    assert_no_pass(CUSTOM(copying, objecting, .rank = 1), NO_SEED, "backward function of mine",
                   "not today");

    struct {
        hd_custom_desc known;
        uint64_t later;
    } grown = {.known = {.forward = copying, copying, HD_INPUTS(REAL(2)), .rank = 1, .shape = {2}}};
    assert_non_null(hd_ad_custom_sized(sizeof grown, __FILE__, 1, tape, &grown.known));
    grown.later = 1;
    assert_no_result(hd_ad_custom_sized(sizeof grown, __FILE__, 1, tape, &grown.known), "a field");
}

static hd_status declining(const hd_via *how, hd_tensor gradient, void *unused)
{
    (void)unused;
    return hd_map(how, &(hd_map_desc){HD_ADD, .x = gradient, .y = gradient});
}

static void takers(void **state)
{
    (void)state;
    assert_no_result(hd_parameter_taken(tape, FLOATS(1), NULL, NULL), "taker is NULL");
    assert_no_result(hd_parameter_taken(tape, INDICES(1), declining, NULL), "i32");
    assert_no_pass(hd_parameter_taken(tape, FLOATS(1), declining, NULL), NO_SEED,
                   "the taker of hd_parameter_taken", "`other`");

    hd_tensor tied = ZEROS(HD_F32, 2, 2);
    hd_variable *first = hd_parameter_taken(tape, tied, declining, NULL);
    hd_variable *second =
        hd_parameter_taken(tape, hd_tensor_transpose(tied, 0, 1), declining, NULL);
    assert_no_pass(hd_ad_matmul(first, second), NO_SEED, "its taker may change a value");
    hd_constant(tape, hd_tensor_select(tied, 0, 1));
    assert_no_pass(hd_parameter_taken(tape, tied, declining, NULL), NO_SEED, "the hd_constant");
}

#define WITH_TAPE(test) cmocka_unit_test_setup_teardown(test, open_with_tape, close_with_tape)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TAPE(tapes_and_nulls),
        WITH_TAPE(the_first_cause_is_kept_and_no_gradient_is_touched),
        WITH_TAPE(leaves_and_seeds),
        WITH_TAPE(gradients_may_overlap_only_if_they_add),
        WITH_TAPE(no_gradient_may_overlap_what_the_pass_reads),
        WITH_TAPE(shapes_types_and_functions),
        WITH_TAPE(values_that_were_given_up),
        WITH_TAPE(parts),
        WITH_TAPE(takers),
        WITH_TAPE(operations_of_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
