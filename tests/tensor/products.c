/* GEMM's gradients, attention within sequences and convolution, on tensors of many layouts. Results
 * are held to formulas in double, and gradients to finite differences of those. */
#include "model.h"

#include <heddle/graph.h>
#include <math.h>

#define ROUNDS 40

static double product(const model *self, const size_t at[4])
{
    double sum = 0;
    for (size_t k = 0; k < self->inputs[0].shape[self->inputs[0].rank - 1]; k++)
        sum +=
            input_at(self, 0, at[0], at[1], at[2], k) * input_at(self, 1, at[0], at[1], k, at[3]);
    return self->factor * sum;
}

static hd_tensor matrices(uint32_t rank, const size_t *shape)
{
    return draw(2) ? dense_noise(rank, shape) : scattered(rank, shape, rank - 2);
}

static void gemm_gradients_are_summed_over_planes(void **state)
{
    (void)state;
    for (int round = 0; round < 4 * ROUNDS; round++) {
        size_t shape[] = {some_extent(3), some_extent(3), some_extent(4), some_extent(4)};
        size_t k = some_extent(4);
        model one = {.dy = matrices(4, shape), .formula = product, .factor = -0.5F};
        for (size_t i = 0; i < 2; i++) {
            size_t own[] = {draw(2) ? shape[0] : 1, draw(2) ? shape[1] : 1, i ? k : shape[2],
                            i ? shape[3] : k};
            uint32_t rank = 2 + (uint32_t)draw(3);
            one.inputs[i] = matrices(rank, own + 4 - rank);
            one.gradients[i] = some_gradient(matrices(rank, own + 4 - rank));
        }
        begin(&one);
        assert_ok(CALL(gemm_backward, one.inputs[0], one.inputs[1], one.dy, one.gradients[0],
                       one.gradients[1], one.factor));
        assert_gradients_and_end(&one);
    }
}

static hd_tensor as(hd_type type, hd_tensor from)
{
    hd_rows_desc cast = {from, zeros(type, from.rank, from.shape)};
    assert_ok(hd_convert(&via, &cast));
    return cast.y;
}

static void a_square_in_f64_has_one_gradient(void **state)
{
    (void)state;
    hd_tensor x = DENSE(2, 3, 3);
    model one = {{x, x}, DENSE(2, 3, 3), .formula = product, .factor = 2};
    hd_tensor wide = as(HD_F64, x);
    hd_tensor dx = as(HD_F64, DENSE(2, 3, 3));
    begin(&one);
    assert_ok(CALL(gemm_backward, wide, wide, as(HD_F64, one.dy), {dx, 0}, {dx, 1}, 2));
    one.gradients[0].to = as(HD_F32, dx);
    assert_gradients_and_end(&one);
}

static double attention(const model *self, const size_t at[4])
{
    const size_t *q = self->inputs[0].shape;
    const size_t *keys = self->inputs[1].shape;
    size_t head = at[2] / (q[2] / keys[2]);
    double sum = 0;
    double total = 0;
    for (size_t key = 0; key < (self->flags ? at[1] + 1 : keys[1]); key++) {
        double score = 0;
        for (size_t i = 0; i < q[3]; i++)
            score +=
                input_at(self, 0, at[0], at[1], at[2], i) * input_at(self, 1, at[0], key, head, i);
        double weight = exp(score * (self->factor != 0 ? self->factor : 1 / sqrt((double)q[3])));
        sum += weight * input_at(self, 2, at[0], key, head, at[3]);
        total += weight;
    }
    return total > 0 ? sum / total : 0;
}

static hd_status attend_both_ways(const hd_via *how, const model *one, hd_tensor y)
{
    const hd_tensor *in = one->inputs;
    const hd_gradient *out = one->gradients;
    hd_status status =
        hd_attend(how, &(hd_attend_desc){in[0], in[1], in[2], y, one->factor, one->flags});
    return status ? status
                  : hd_attend_backward(how, &(hd_attend_backward_desc){in[0], in[1], in[2], one->dy,
                                                                       out[0], out[1], out[2],
                                                                       one->factor, one->flags});
}

static void try_attention(model *one, hd_tensor y)
{
    one->formula = attention;
    begin(one);
    assert_ok(attend_both_ways(&via, one, y));
    assert_result(one, y);
    assert_gradients_and_end(one);
}

static hd_tensor heads(bool is_dense, const size_t shape[4])
{
    return is_dense ? dense_noise(4, shape) : scattered(4, shape, 3);
}

static void attention_takes_any_order_of_axes(void **state)
{
    (void)state;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        model one = {.factor = draw(2) ? 0 : 0.125F, .flags = draw(2) ? HD_CAUSAL : 0};
        size_t keys[] = {some_extent(3), some_extent(4), some_extent(2), 1 + draw(4)};
        size_t q[] = {keys[0], one.flags ? keys[1] : some_extent(4), keys[2] * some_extent(3),
                      keys[3]};
        bool is_dense = round % 3 == 0;
        for (size_t i = 0; i < 3; i++) {
            one.inputs[i] = heads(is_dense, i ? keys : q);
            one.gradients[i] = some_gradient(heads(is_dense, i ? keys : q));
        }
        one.dy = heads(is_dense, q);
        try_attention(&one, heads(is_dense, q));
    }
}

static void a_tensor_attends_to_itself(void **state)
{
    (void)state;
    for (int round = 0; round < 4; round++) {
        const size_t shape[] = {2, 5, 2, 3};
        hd_tensor x = heads(round % 2, shape);
        hd_tensor dx = heads(round % 2, shape);
        model one = {
            {x, x, x}, heads(true, shape), {{dx, round / 2}, {dx, 1}, {dx, 1}}, .factor = 0.0625F};
        try_attention(&one, heads(true, shape));
    }
}

static void a_fused_projection_is_replayed(void **state)
{
    (void)state;
    hd_tensor fused = DENSE(2, 37, 4, 4);
    hd_tensor dfused = DENSE(2, 37, 4, 4);
    hd_tensor y = F(2, 37, 2, 4);
    model one = {.dy = DENSE(2, 37, 2, 4), .formula = attention, 0.125F, HD_CAUSAL};
    for (size_t i = 0; i < 3; i++) {
        one.inputs[i] = hd_tensor_slice(fused, 2, i ? i + 1 : 0, i ? 1 : 2);
        one.gradients[i] = (hd_gradient){hd_tensor_slice(dfused, 2, i ? i + 1 : 0, i ? 1 : 2), i};
    }
    hd_graph_desc boundary = {"step",
                              HD_BUFFERS(fused.buffer, dfused.buffer, y.buffer, one.dy.buffer)};
    hd_via recording = via;
    assert_ok(hd_graph_begin(runtime, &boundary, &recording.record));
    assert_ok(attend_both_ways(&recording, &one, y));
    assert_ok(hd_graph_end(recording.record));
    for (int round = 0; round < 2; round++) {
        begin(&one);
        assert_ok(hd_replay(runtime,
                            &(hd_replay_desc){recording.record, .buffers = boundary.buffers,
                                              .buffer_count = boundary.buffer_count},
                            NULL));
        assert_result(&one, y);
        assert_gradients_and_end(&one);
    }
    hd_graph_drop(recording.record);
}

static double convolution(const model *self, const size_t at[4])
{
    const size_t *x = self->inputs[0].shape;
    const size_t *weights = self->inputs[1].shape;
    const hd_conv2d_geometry *by = &self->geometry;
    size_t first = at[1] / (weights[0] / by->groups) * weights[1];
    double sum = self->inputs[2].buffer ? self->values[2][at[1]] : 0;
    for (size_t channel = 0; channel < weights[1]; channel++)
        for (size_t i = 0; i < weights[2]; i++)
            for (size_t j = 0; j < weights[3]; j++) {
                size_t down = at[2] * by->stride[0] + i * by->dilation[0] - by->padding[0];
                size_t across = at[3] * by->stride[1] + j * by->dilation[1] - by->padding[1];
                if (down < x[2] && across < x[3])
                    sum += input_at(self, 0, at[0], first + channel, down, across) *
                           input_at(self, 1, at[1], channel, i, j);
            }
    return sum;
}

/* Some of the channels of more, and perhaps with the images inside the channels. */
static hd_tensor images(const size_t shape[4])
{
    bool is_turned = draw(3) == 0;
    hd_tensor all =
        is_turned ? hd_tensor_transpose(DENSE(shape[1] + 1, shape[0], shape[2], shape[3]), 0, 1)
                  : DENSE(shape[0], shape[1] + draw(2), shape[2], shape[3]);
    return hd_tensor_slice(all, 1, all.shape[1] - shape[1], shape[1]);
}

static void convolutions_take_any_geometry(void **state)
{
    (void)state;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        model one = {.formula = convolution, .geometry.groups = 1 + draw(2)};
        hd_conv2d_geometry *by = &one.geometry;
        size_t weights[4] = {by->groups * some_extent(3), some_extent(2)};
        size_t x[4] = {some_extent(3), by->groups * weights[1]};
        size_t y[4] = {x[0], weights[0]};
        for (size_t axis = 0; axis < 2; axis++) {
            by->stride[axis] = 1 + (uint32_t)draw(3);
            by->dilation[axis] = 1 + (uint32_t)draw(2);
            by->padding[axis] = (uint32_t)draw(3);
            weights[2 + axis] = 1 + draw(3);
            size_t spare = draw(4);
            x[2 + axis] = (weights[2 + axis] - 1) * by->dilation[axis] + 1 + spare;
            y[2 + axis] = (spare + (size_t)2 * by->padding[axis]) / by->stride[axis] + 1;
        }
        hd_tensor *in = one.inputs;
        hd_gradient *out = one.gradients;
        in[0] = images(x), out[0] = some_gradient(images(x));
        in[1] = dense_noise(4, weights), out[1] = some_gradient(dense_noise(4, weights));
        if (draw(3))
            in[2] = DENSE(weights[0]), out[2] = some_gradient(DENSE(weights[0]));
        one.dy = images(y);
        hd_tensor result = images(y);
        begin(&one);
        assert_ok(CALL(conv2d, in[0], in[1], in[2], result, *by));
        assert_ok(CALL(conv2d_backward, in[0], in[1], one.dy, out[0], out[1], out[2], *by));
        assert_result(&one, result);
        assert_gradients_and_end(&one);
    }
}

static int open_with_references(void **state)
{
    int failed = stage_open(state);
    hd_ops_free(via.ops);
    return failed || hd_ops_create_for(runtime, "reference", &via.ops);
}

/* Its tasks are cut small. */
#define SMALL_DEVICE "devices = ({ plugin = \"ascend-sim\"; memory_limit = \"16 KiB\"; });"
#define WITH_REFERENCES(test)                                                   \
    {                                                                           \
#test " with references", test, open_with_references, stage_close, NULL \
    }
#define IN_16_KIB(test)                                                 \
    {                                                                   \
#test " in 16 KiB", test, stage_open, stage_close, SMALL_DEVICE \
    }
#define ALL_WAYS(test) ON_STAGE(test), WITH_REFERENCES(test), IN_16_KIB(test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STAGE(gemm_gradients_are_summed_over_planes),
        IN_16_KIB(gemm_gradients_are_summed_over_planes),
        ON_STAGE(a_square_in_f64_has_one_gradient),
        ALL_WAYS(attention_takes_any_order_of_axes),
        ALL_WAYS(a_tensor_attends_to_itself),
        ALL_WAYS(a_fused_projection_is_replayed),
        ALL_WAYS(convolutions_take_any_geometry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
