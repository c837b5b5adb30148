/* What the operators for training refuse, on tensors and as single tasks, and what fails them. */
#include "model.h"

#include <math.h>

#define RMS(...) hd_rms_norm_backward(&via, &(hd_norm_backward_desc){__VA_ARGS__})
#define LAYER(...) hd_layer_norm_backward(&via, &(hd_norm_backward_desc){__VA_ARGS__})
#define I(...) ZEROS(HD_I32, __VA_ARGS__)

static void rows_must_fit(void **state)
{
    (void)state;
    hd_tensor x = F(2, 3), dy = F(2, 3), across = hd_tensor_transpose(F(3, 2), 0, 1);
    assert_refused(RMS(x, .dy = F(3, 3)), "hd.norm_backward, submitted at ",
                   "gradient_refusals.c:", "dy is [3, 3], and must be [2, 3]");
    assert_refused(RMS(x, F(2), .dy = dy), "the gain is [2], and must be [3]");
    assert_refused(RMS(x, .dy = dy, .dgain.to = F(1, 3)), "dgain is [1, 3], and must be [3]");
    assert_refused(RMS(x, .dy = dy, .dbias.to = F(3)), "RMSNorm has no bias");
    assert_refused(LAYER(x, .dy = dy, .dx.to = across), "dX needs a last axis that is dense");
    assert_refused(LAYER(x, .dy = dy, .dbias.to = F(3), .epsilon = -1), "epsilon is -1");
    assert_refused(LAYER(x, .dy = dy, .dx.to = ZEROS(HD_F64, 2, 3)), "dx must be f32, not f64");
    assert_refused(CALL(softmax_backward, x, across, .dx.to = dy), "dY needs a last axis");
    assert_refused(CALL(softmax_backward, x, .dx.to = dy), "dy cannot be used: it is absent");
    assert_refused(CALL(swiglu_backward, F(3), x, .dy = dy), "the gate is [3], and must be [2, 3]");
    assert_refused(CALL(rope_backward, F(2), F(1, 1, 3), .dx.to = F(1, 1, 3)),
                   "2 frequencies turn more");
    assert_refused(CALL(rope_backward, F(1), F(1, 1, 3), .dx.to = F(1, 1, 3), .flags = HD_INVERSE),
                   "does not take the flags 0x200");
}

static void gradients_overlap_only_as_allowed(void **state)
{
    (void)state;
    hd_tensor x = F(4), dy = F(4), both = F(5);
    hd_tensor front = hd_tensor_slice(both, 0, 0, 4), back = hd_tensor_slice(both, 0, 1, 4);
    assert_ok(CALL(swiglu_backward, x, x, dy, .dgate.to = dy));
    assert_refused(CALL(swiglu_backward, x, x, dy, .dgate = {dy, true}),
                   "dgate is written, and overlaps dy");
    assert_refused(CALL(swiglu_backward, x, x, dy, .dx.to = dy), "dx is written, and overlaps dy");
    assert_refused(CALL(swiglu_backward, x, x, dy, .dgate.to = x), "overlaps the gate");
    assert_refused(CALL(swiglu_backward, x, x, front, .dgate.to = back), "overlaps dy");
    assert_refused(CALL(swiglu_backward, x, x, dy, {front, true}, {front, false}),
                   "dx overlaps dgate, and is not the same tensor with `adds`");
    assert_refused(CALL(swiglu_backward, x, x, dy, {front, true}, {back, true}),
                   "dx overlaps dgate");
    assert_refused(CALL(map_backward, HD_MULTIPLY, dy, x, dy, .dx.to = dy), "overlaps x");
}

static void functions_must_have_what_they_need(void **state)
{
    (void)state;
    hd_tensor x = F(2, 3), dy = F(2, 3), dx = F(2, 3);
    uint64_t first = next_task_number();
    assert_refused(CALL(map_backward, HD_SUM, x, .dy = dy), "128 is not one of its functions");
    assert_refused(CALL(map_backward, HD_GELU, .dy = dy, .dx.to = dx),
                   "x cannot be used: it is absent");
    assert_refused(CALL(map_backward, HD_GELU, x, .dy = dy, .dother.to = dx), "no second operand");
    assert_refused(CALL(map_backward, HD_GELU, x, .dy = dy, .alpha = 1),
                   "only HD_AFFINE has alpha");
    assert_refused(CALL(map_backward, HD_DIVIDE, .other = x, dy, .dx.to = dx, .dother.to = F(2, 3)),
                   "x cannot be used");
    assert_refused(CALL(map_backward, HD_ADD, .dy = dy, .dx.to = dx, .dother.to = F(2)),
                   "dother is [2], and must broadcast to [2, 3]");
    assert_refused(CALL(map_backward, HD_ADD, .dy = dy, .dx.to = dx, .dother.to = ZEROS(HD_F64, 3)),
                   "dother must be f32");
    assert_refused(CALL(map_backward, HD_MULTIPLY, x, F(3), dy, .dx.to = dx, .dother.to = F(1)),
                   "dother is [1], and must be [3]");
    assert_int_equal(tasks_since(first), 0);
}

static void indices_must_fit(void **state)
{
    (void)state;
    hd_tensor x = F(2, 3);
    assert_refused(CALL(cross_entropy, x, F(2), F(2)), "the targets must be i32, not f32");
    assert_refused(CALL(cross_entropy, x, I(3), F(2)), "the targets is [3], and must be [2]");
    assert_refused(CALL(cross_entropy, x, I(2), F(1)), "the losses is [1], and must be [2]");
    assert_refused(CALL(cross_entropy, hd_tensor_transpose(x, 0, 1), I(3), F(3)),
                   "needs dense rows");
    assert_refused(CALL(cross_entropy_backward, x, I(2), F(3), .dlogits.to = x),
                   "must broadcast to [2]");
    assert_refused(CALL(gather_backward, I(3), x, .dtable.to = F(5, 3)), "the indices is [3]");
    assert_refused(CALL(gather_backward, I(2), x, .dtable.to = F(5, 4)),
                   "dtable is [5, 4], and must be [5, 3]");
}

static void adamw_must_be_sound(void **state)
{
    (void)state;
    const hd_adamw_desc sound = {F(4), F(4), F(4),           F(4), .controls = F(3),
                                 0.9,  0.99, .epsilon = 1e-8};
#define REFUSED_WITH(field, value, ...)                     \
    do {                                                    \
        hd_adamw_desc desc = sound;                         \
        desc.field = value;                                 \
        assert_refused(hd_adamw(&via, &desc), __VA_ARGS__); \
    } while (0)
    REFUSED_WITH(beta1, 1, "beta1 is 1, and must be 0 or more and below 1");
    REFUSED_WITH(beta2, -0.5, "beta2 is -0.5");
    REFUSED_WITH(epsilon, NAN, "epsilon is");
    REFUSED_WITH(weight_decay, -1, "the weight decay is -1");
    REFUSED_WITH(controls, F(2), "the controls is [2], and must be [3]");
    REFUSED_WITH(gradient, F(5), "the gradient is [5], and must be [4]");
    REFUSED_WITH(second_moment, sound.first_moment,
                 "the second moment is written, and overlaps the first");
    REFUSED_WITH(rounded, ZEROS(HD_I8, 4), "does not take i8");
    assert_ok(hd_adamw(&via, &sound));
    assert_error(hd_wait_all(runtime, HD_FOREVER), HD_FAILED,
                 "the step's number is 0, and must be 1 or more");
}

static void a_bad_index_fails_the_task(void **state)
{
    (void)state;
    hd_tensor indices = I(2);
    set_indices(indices, (const int32_t[]){0, 3});
    assert_ok(CALL(cross_entropy, F(2, 3), indices, F(2)));
    assert_error(hd_wait_all(runtime, HD_FOREVER), HD_FAILED, "hd.cross_entropy", "3 logits");
    assert_ok(CALL(gather_backward, indices, F(2, 4), .dtable.to = F(3, 4)));
    assert_error(hd_wait_all(runtime, HD_FOREVER), HD_FAILED, "hd.gather_backward", "3 rows");
}

static hd_region box(size_t rows, size_t columns)
{
    hd_region region;
    assert_ok(hd_tensor_region(F(rows, columns), &region));
    return region;
}

#define IN(rows, columns) hd_read(box(rows, columns))
#define OUT(rows, columns) hd_write(box(rows, columns))

static void single_tasks_are_checked(void **state)
{
    (void)state;
    hd_region dy = box(2, 3);
    hd_plain_args plain = {sizeof plain, HD_F32, .flags = HD_ADDS_TO(0)};
    assert_refused(RUN(HD_OP_SOFTMAX_BACKWARD, plain, IN(2, 3), IN(2, 3), OUT(2, 3)),
                   "dX is added to, so it needs hd_readwrite");
    assert_refused(RUN(HD_OP_SOFTMAX_BACKWARD, plain, IN(2, 3), hd_read(dy), hd_commute(dy)),
                   "overlaps dY");
    plain.flags = HD_ADDS_TO(1);
    assert_refused(RUN(HD_OP_SOFTMAX_BACKWARD, plain, IN(2, 3), IN(2, 3), OUT(2, 3)),
                   "the flags 0x20000");

    hd_norm_args norm = {sizeof norm, HD_F32, .flags = HD_CENTRED};
    assert_ok(RUN(HD_OP_NORM_BACKWARD, norm, IN(2, 3), IN(1, 0), IN(2, 3), OUT(1, 0), OUT(5, 3),
                  OUT(5, 3)));
    assert_refused(RUN(HD_OP_NORM_BACKWARD, norm, IN(2, 3), IN(1, 0), IN(2, 3), OUT(1, 0),
                       OUT(5, 3), OUT(4, 3)),
                   "dBias must be 5 by 3, not 4 by 3");
    assert_refused(RUN(HD_OP_NORM_BACKWARD, norm, IN(2, 3), IN(1, 0), IN(2, 3), OUT(1, 0),
                       OUT(0, 3), OUT(1, 0)),
                   "dGain must be 1 by 3, not 0 by 3");

    hd_map_backward_args map = {sizeof map, HD_F32, .function = HD_MULTIPLY};
    assert_refused(RUN(HD_OP_MAP_BACKWARD, map, IN(2, 3), IN(1, 0), IN(2, 3), OUT(2, 3)),
                   "its function needs B");
    assert_refused(RUN(HD_OP_MAP_BACKWARD, map, IN(1, 0), IN(2, 1), IN(2, 3), OUT(1, 2)),
                   "D must be 1 by 3, not 1 by 2");
    assert_refused(RUN(HD_OP_MAP_BACKWARD, map, IN(1, 0), IN(2, 3),
                       hd_read(hd_range(dy.buffer, 0, 12)), hd_write(hd_range(dy.buffer, 0, 12))),
                   "D must be 2 by 3");

    hd_rope_args rope = {sizeof rope, HD_F32, HD_INVERSE | HD_ACCUMULATE, .head_size = 3};
    assert_refused(RUN(HD_OP_ROPE, rope, IN(2, 3), IN(1, 1), IN(1, 0), OUT(2, 3)),
                   "it accumulates");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STAGE(rows_must_fit),
        ON_STAGE(gradients_overlap_only_as_allowed),
        ON_STAGE(functions_must_have_what_they_need),
        ON_STAGE(indices_must_fit),
        ON_STAGE(adamw_must_be_sound),
        ON_STAGE(a_bad_index_fails_the_task),
        ON_STAGE(single_tasks_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
