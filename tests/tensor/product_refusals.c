/* What GEMM's gradients, attention within sequences and convolution refuse. */
#include "model.h"

#include <heddle-plugin/product-operators.h>

static void assert_still_zero(hd_tensor tensor)
{
    g_autofree double *values = values_of(tensor);
    for (size_t i = 0; i < count_of(&tensor); i++)
        assert_true(values[i] == 0);
}

static void gemm_gradients_must_fit(void **state)
{
    (void)state;
    hd_tensor a = DENSE(2, 2), b = DENSE(2, 2), dc = DENSE(2, 2), da = F(2, 2);
    hd_tensor halves = ZEROS(HD_F16, 2, 2);
    assert_refused(CALL(gemm_backward, a, b, .dc = F(2, 3)), "b is 2 by 2 and dc is 2 by 3");
    assert_refused(CALL(gemm_backward, F(3, 2, 2), b, .dc = dc), "and dc the most");
    assert_refused(CALL(gemm_backward, halves, halves, .dc = dc), "does not take f16");
    assert_refused(CALL(gemm_backward, a, b, dc, .db.to = F(1, 2, 2)), "db is [1, 2, 2]");
    assert_refused(CALL(gemm_backward, a, b, dc, .da.to = halves), "da must be f32");
    assert_refused(CALL(gemm_backward, a, b, dc, .da.to = dc), "da is written, and overlaps dc");
    assert_refused(CALL(gemm_backward, a, b, dc, {da, 0}, {da, 0}, 1), "db overlaps da");
    assert_refused(
        CALL(gemm_backward, a, b, dc, {da, 0}, {hd_tensor_select(F(2, 2, 2), 2, 0), 0}, 1),
        "db needs dense rows or dense columns");
    assert_still_zero(da);
}

static void attention_must_fit(void **state)
{
    (void)state;
    hd_tensor q = F(2, 3, 4, 4), y = F(2, 3, 4, 4), keys = F(2, 5, 2, 4), odd = F(2, 5, 3, 4);
    hd_tensor flat = F(1, 1, 1, 0);
    assert_ok(CALL(attend, q, keys, keys, .y = y));
    assert_refused(CALL(attend, q, keys, keys, y, .flags = HD_CAUSAL), "hd.attend, submitted at ",
                   "the keys is [2, 5, 2, 4], and must be [2, 3, 2, 4]");
    assert_refused(CALL(attend, q, keys, odd, .y = y), "the values is [2, 5, 3, 4]");
    assert_refused(CALL(attend, q, odd, odd, .y = y), "3 heads cannot serve q's 4");
    assert_refused(CALL(attend, F(3, 4, 4), keys, keys, .y = y), "q must have rank 4");
    assert_refused(CALL(attend, q, keys, keys, .y = q), "y is written, and overlaps q");
    assert_refused(CALL(attend, q, keys, keys, .y = odd), "y is [2, 5, 3, 4]");
    assert_refused(CALL(attend, flat, flat, flat, .y = flat), "head size is 0");
    assert_refused(CALL(attend, hd_tensor_transpose(q, 2, 3), keys, keys, .y = y),
                   "q needs dense heads");
    assert_refused(CALL(attend_backward, q, keys, keys, y, .flags = HD_ADDS_TO(0)), "the flags");
    assert_refused(CALL(attend_backward, q, keys, keys, .dy = keys), "dy is [2, 5, 2, 4]");
    assert_refused(CALL(attend_backward, q, keys, keys, y, .dkeys.to = odd),
                   "dkeys is [2, 5, 3, 4]");
    hd_gradient whole = {F(2, 5, 2, 4), 0};
    assert_refused(CALL(attend_backward, q, keys, keys, y, .dkeys = whole, .dvalues = whole),
                   "dvalues overlaps dkeys");
}

static void convolutions_must_fit(void **state)
{
    (void)state;
    hd_tensor x = DENSE(2, 4, 5, 5), weights = DENSE(6, 4, 3, 3), y = F(2, 6, 3, 3);
    assert_ok(CALL(conv2d, x, weights, .y = y));
    assert_refused(CALL(conv2d, x, weights, .y = y, .geometry.stride = {1, 2}),
                   "y is [2, 6, 3, 3], and must be [2, 6, 3, 2]");
    assert_refused(CALL(conv2d, x, weights, .y = y, .geometry.groups = 2),
                   "the weights is [6, 4, 3, 3], and must be [6, 2, 3, 3]");
    assert_refused(CALL(conv2d, x, weights, .y = y, .geometry.groups = 4),
                   "4 channels and 6 filters do not make 4 equal groups");
    assert_refused(CALL(conv2d, x, weights, .y = y, .geometry.groups = (1ULL << 32) + 1),
                   "groups must number");
    assert_refused(CALL(conv2d, x, weights, .y = y, .geometry.dilation = {3, 1}),
                   "kernel's height is 7, and the padded image's only 5");
    assert_refused(CALL(conv2d, x, weights, .y = y, .geometry.padding = {0, 1U << 31}),
                   "padded image's width is above");
    assert_refused(CALL(conv2d, x, F(6, 4, 3, 0), .y = y), "are 0, 1 and 1");
    assert_refused(CALL(conv2d, x, weights, F(5), .y = y), "the bias is [5]");
    assert_refused(CALL(conv2d, hd_tensor_transpose(x, 2, 3), weights, .y = y),
                   "x needs each channel to be dense");
    hd_tensor dx = F(2, 4, 5, 5);
    assert_refused(CALL(conv2d_backward, x, weights, y, .dbias.to = F(4)), "dbias is [4]");
    assert_refused(CALL(conv2d_backward, x, weights, y, .dx.to = dx,
                        .dweights.to = hd_tensor_transpose(F(6, 4, 3, 3), 2, 3)),
                   "dweights needs each filter to be dense");
    assert_still_zero(dx);
}

static hd_region box(size_t planes, size_t rows, size_t columns)
{
    hd_region region;
    assert_ok(hd_tensor_region(F(planes, rows, columns), &region));
    return region;
}

#define IN(...) hd_read(box(__VA_ARGS__))
#define OUT(...) hd_write(box(__VA_ARGS__))

static void single_tasks_must_fit(void **state)
{
    (void)state;
    hd_attend_args heads = {sizeof heads, HD_F32, .head_size = 2};
    hd_use q = IN(2, 3, 8), keys = IN(2, 5, 4), o = OUT(2, 3, 8), none = OUT(1, 1, 0);
    assert_ok(RUN(HD_OP_ATTEND, heads, q, keys, keys, o));
    assert_refused(RUN(HD_OP_ATTEND, heads, q, IN(2, 5, 3), keys, o), "K has 3 columns");
    assert_refused(RUN(HD_OP_ATTEND, heads, q, IN(2, 5, 6), keys, o), "K's 3 heads cannot serve");
    assert_refused(RUN(HD_OP_ATTEND, heads, q, IN(1, 5, 4), keys, o), "K must be 2 planes");
    assert_refused(RUN(HD_OP_ATTEND, heads, q, keys, q, o), "V must be 2 planes of 5 by 4");
    assert_refused(RUN(HD_OP_ATTEND, heads, q, keys, keys, OUT(2, 3, 4)), "O must be");
    assert_refused(RUN(HD_OP_ATTEND_BACKWARD, heads, q, keys, keys, q, none, none, o),
                   "dV must be");
    heads.flags = HD_CAUSAL;
    assert_refused(RUN(HD_OP_ATTEND, heads, q, keys, keys, o), "K must have Q's 3 tokens, not 5");
    heads.head_size = 0;
    assert_refused(RUN(HD_OP_ATTEND, heads, q, keys, keys, o), "head size is 0");

    hd_conv2d_args layer = {sizeof layer,     HD_F32,           .image = {3, 4},
                            .kernel = {2, 2}, .stride = {1, 1}, .dilation = {1, 1},
                            .groups = 1};
    hd_use x = IN(2, 3, 12), w = IN(1, 5, 12), bias = IN(1, 1, 5), dy = IN(2, 5, 6);
    hd_use y = OUT(2, 5, 6);
    assert_ok(RUN(HD_OP_CONV2D, layer, x, w, bias, y));
    assert_refused(RUN(HD_OP_CONV2D, layer, IN(2, 3, 11), w, bias, y), "X must be");
    assert_refused(RUN(HD_OP_CONV2D, layer, x, IN(1, 5, 8), bias, y), "W must be 5 by 12");
    assert_refused(RUN(HD_OP_CONV2D, layer, x, w, IN(1, 1, 4), y), "the bias must be 1 by 5");
    assert_refused(RUN(HD_OP_CONV2D, layer, x, w, bias, OUT(2, 5, 7)), "Y must be");
    assert_refused(RUN(HD_OP_CONV2D_BACKWARD, layer, x, w, dy, y, none, none), "dX must be");
    assert_refused(RUN(HD_OP_CONV2D_BACKWARD, layer, x, w, dy, none, OUT(1, 5, 8), none),
                   "dW must be");
    layer.stride[0] = 0;
    assert_refused(RUN(HD_OP_CONV2D, layer, x, w, bias, y), "along the height", "are 2, 0 and 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STAGE(gemm_gradients_must_fit),
        ON_STAGE(attention_must_fit),
        ON_STAGE(convolutions_must_fit),
        ON_STAGE(single_tasks_must_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
