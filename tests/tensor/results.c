/* Operators on strided tensors reach the right elements, however they are cut into tasks. The
 * kernels' own arithmetic is tested in tests/operators. */
#include "stage.h"

#include <heddle/graph.h>

#include <math.h>

#define ROUNDS 150

static double *broadcast_values(hd_tensor tensor, dims full)
{
    hd_tensor wide = {tensor.buffer, tensor.offset, tensor.type, .rank = full.rank};
    for (uint32_t axis = 0, lead = full.rank - tensor.rank; axis < full.rank; axis++) {
        wide.shape[axis] = full.shape[axis];
        wide.strides[axis] =
            axis < lead || tensor.shape[axis - lead] == 1 ? 0 : tensor.strides[axis - lead];
    }
    return values_of(wide);
}

static hd_tensor whole_buffer(hd_tensor tensor)
{
    return hd_tensor_of(tensor.buffer, 0, tensor.type,
                        HD_SHAPE(hd_buffer_size(tensor.buffer) / sizeof(float)));
}

/* `before` is the whole of y's buffer, whose other elements must not have changed. */
static void assert_elements(hd_tensor y, const double *expected, double *before, double tolerance)
{
    hd_tensor whole = whole_buffer(y);
    g_autofree double *after = values_of(whole);
    for (size_t i = 0; i < count_of(&y); i++)
        before[offset_of(&y, i) / sizeof(float)] = expected[i];
    for (size_t i = 0; i < count_of(&whole); i++)
        if (!(fabs(after[i] - before[i]) <= tolerance))
            fail_msg("element %zu of the buffer is %g, not %g", i, after[i], before[i]);
    g_free(before);
}

static void assert_same(hd_tensor a, hd_tensor b, double tolerance)
{
    g_autofree double *expected = values_of(b);
    assert_int_equal(count_of(&a), count_of(&b));
    assert_elements(a, expected, values_of(whole_buffer(a)), tolerance);
}

static void elements_are_mapped_with_broadcasting(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        dims full = draw_dims(0);
        dims less = narrowed(full, full.rank);
        hd_tensor x = scattered(full.rank, full.shape, full.rank);
        hd_tensor other = scattered(less.rank, less.shape, less.rank);
        hd_tensor y = round % 3 ? scattered(full.rank, full.shape, full.rank) : x;
        g_autofree double *expected = values_of(x);
        g_autofree double *taken = broadcast_values(other, full);
        double *before = values_of(whole_buffer(y));
        assert_ok(hd_map(&via, &(hd_map_desc){HD_SUBTRACT, .x = x, .other = other, .y = y}));
        assert_ok(hd_map(&via, &(hd_map_desc){HD_AFFINE, .x = y, .y = y, .alpha = 2, .beta = 1}));
        for (size_t i = 0; i < count_of(&y); i++)
            expected[i] = 2 * (expected[i] - taken[i]) + 1;
        assert_elements(y, expected, before, 0);
    }
}

static void any_axis_is_folded(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        dims full = draw_dims(1);
        uint32_t axis = (uint32_t)draw(full.rank);
        hd_tensor x = scattered(full.rank, full.shape, full.rank);
        full.shape[axis] = 1;
        hd_tensor y = scattered(full.rank, full.shape, full.rank);
        double *expected = g_new0(double, count_of(&y) + 1);
        for (size_t step = 0; step < x.shape[axis] && count_of(&y); step++) {
            g_autofree double *terms = values_of(hd_tensor_select(x, axis, step));
            for (size_t i = 0; i < count_of(&y); i++)
                expected[i] += terms[i];
        }
        double *before = values_of(whole_buffer(y));
        assert_ok(hd_fold(
            &via, &(hd_fold_desc){HD_SUM, axis, x, round % 2 ? y : hd_tensor_select(y, axis, 0)}));
        assert_elements(y, expected, before, 0);
        g_free(expected);
    }
}

static void rows_are_normalised(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        dims full = draw_dims(1);
        size_t width = full.shape[full.rank - 1];
        hd_norm_desc norm = {scattered(full.rank, full.shape, full.rank - 1), DENSE(width),
                             .epsilon = 1, .y = scattered(full.rank, full.shape, full.rank - 1)};
        g_autofree double *expected = values_of(norm.x);
        g_autofree double *gain = values_of(norm.gain);
        double *before = values_of(whole_buffer(norm.y));
        assert_ok(hd_rms_norm(&via, &norm));
        for (double *row = expected; row < expected + count_of(&norm.x); row += width) {
            double squares = 0;
            for (size_t i = 0; i < width; i++)
                squares += row[i] * row[i];
            for (size_t i = 0; i < width; i++)
                row[i] *= gain[i] / sqrt(squares / (double)width + 1);
        }
        assert_elements(norm.y, expected, before, 1e-5);
    }
}

static void products_take_batches_and_transposes(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        dims of_c = draw_dims(2);
        uint32_t batch = of_c.rank - 2;
        size_t m = of_c.shape[batch] += round % 5 ? 0 : 40;
        size_t n = of_c.shape[batch + 1] += round % 10 ? 0 : 40;
        size_t k = draw(12);
        dims of_a = of_c;
        dims of_b = of_c;
        of_a.shape[batch + 1] = of_b.shape[batch] = k;
        dims less_a = narrowed(of_a, batch);
        dims less_b = narrowed(of_b, batch);
        hd_gemm_desc product = {scattered(less_a.rank, less_a.shape, less_a.rank - 2),
                                scattered(less_b.rank, less_b.shape, less_b.rank - 2),
                                scattered(of_c.rank, of_c.shape, batch), 2, (double)draw(2)};
        g_autofree double *a = broadcast_values(product.a, of_a);
        g_autofree double *b = broadcast_values(product.b, of_b);
        g_autofree double *expected = values_of(product.c);
        double *before = values_of(whole_buffer(product.c));
        assert_ok(hd_gemm(&via, &product));
        for (size_t i = 0; m && n && i < count_of(&product.c); i++) {
            expected[i] *= product.beta;
            for (size_t term = 0; term < k; term++)
                expected[i] += 2 * a[i / n * k + term] * b[(i / n / m * k + term) * n + i % n];
        }
        assert_elements(product.c, expected, before, 0);
    }
}

static hd_tensor converted(hd_tensor x, hd_type type)
{
    hd_tensor y = zeros(type, x.rank, x.shape);
    assert_ok(hd_convert(&via, &(hd_rows_desc){x, y}));
    return y;
}

static void conversions_go_there_and_back(void **state)
{
    (void)state;
    hd_tensor x = scattered(HD_SHAPE(3, 9, 256), 2);
    const hd_type types[] = {HD_F64, HD_F16, HD_BF16, HD_I8, HD_I32, HD_Q8_0, HD_Q6_K};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        hd_tensor copy = converted(converted(x, types[i]), types[i]);
        assert_same(converted(copy, HD_F32), x, types[i] > HD_I32 ? 0.15 : 0);
    }
}

static void a_repeated_tensor_fills_the_result(void **state)
{
    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        dims full = draw_dims(1);
        hd_tensor x = scattered(full.rank, full.shape, full.rank);
        hd_tensor y = scattered(full.rank, full.shape, full.rank);
        for (uint32_t axis = 0; axis < full.rank; axis++)
            x.strides[axis] *= draw(2);
        g_autofree double *expected = values_of(x);
        double *before = values_of(whole_buffer(y));
        assert_ok(hd_convert(&via, &(hd_rows_desc){x, y}));
        assert_elements(y, expected, before, 0);
    }
}

static void a_fill_takes_few_tasks(void **state)
{
    (void)state;
    hd_tensor one = DENSE(1);
    hd_tensor x = {one.buffer, 0, HD_F32, 2, .shape = {512, 512}};
    hd_tensor y = ZEROS(HD_F16, 512, 512);
    uint64_t first = next_task_number();
    assert_ok(hd_convert(&via, &(hd_rows_desc){x, y}));
    assert_in_range(next_task_number() - first, 2, 30);
    assert_same(converted(y, HD_F32), x, 0);
}

static void a_fused_linear_layer_equals_its_steps(void **state)
{
    (void)state;
    hd_linear_desc layer = {DENSE(37, 24),  DENSE(700, 24),
                            DENSE(700, 24), DENSE(24),
                            DENSE(700),     hd_tensor_slice(DENSE(37, 710), 1, 3, 700),
                            0.5F,           HD_ACCUMULATE};
    hd_tensor normed = ZEROS(HD_F32, 37, 24);
    hd_tensor up = ZEROS(HD_F32, 37, 700);
    hd_tensor gate = ZEROS(HD_F32, 37, 700);
    assert_ok(hd_rms_norm(&via, &(hd_norm_desc){layer.x, layer.gain, .y = normed, .epsilon = 0.5}));
    assert_ok(
        hd_gemm(&via, &(hd_gemm_desc){normed, hd_tensor_transpose(layer.weights, 0, 1), up, 1, 0}));
    assert_ok(
        hd_gemm(&via, &(hd_gemm_desc){normed, hd_tensor_transpose(layer.gate, 0, 1), gate, 1, 0}));
    assert_ok(hd_map(&via, &(hd_map_desc){HD_ADD, .x = up, .other = layer.bias, .y = up}));
    assert_ok(hd_swiglu(&via, &(hd_swiglu_desc){gate, up, up}));
    assert_ok(hd_map(&via, &(hd_map_desc){HD_ADD, .x = up, .other = layer.y, .y = up}));
    assert_ok(hd_linear(&via, &layer));
    assert_same(layer.y, up, 0.01);
}

static void attention_equals_its_steps(void **state)
{
    (void)state;
    hd_attention_desc whole = {DENSE(3, 2, 4), ZEROS(HD_F32, 3, 2, 4),
                               .cache = {DENSE(5, 2, 4), .values = DENSE(5, 2, 4)}};
    hd_tensor scores = ZEROS(HD_F32, 2, 3, 5);
    hd_tensor y = ZEROS(HD_F32, 3, 2, 4);
    hd_tensor keys = hd_tensor_transpose(hd_tensor_transpose(whole.cache.keys, 0, 1), 1, 2);
    assert_ok(
        hd_gemm(&via, &(hd_gemm_desc){hd_tensor_transpose(whole.q, 0, 1), keys, scores, 0.5, 0}));
    assert_ok(hd_softmax(&via, &(hd_rows_desc){scores, scores}));
    assert_ok(hd_gemm(&via, &(hd_gemm_desc){scores, hd_tensor_transpose(whole.cache.values, 0, 1),
                                            hd_tensor_transpose(y, 0, 1), 1, 0}));
    assert_ok(hd_attention(&via, &whole));
    assert_same(whole.y, y, 1e-4);
}

typedef struct layer {
    hd_tensor table, frequencies, ids, x, y;
    hd_kv_cache cache;
} layer;

static void attend(const hd_via *how, const layer *self, hd_positions at)
{
    hd_tensor heads = hd_tensor_reshape(self->x, HD_SHAPE(self->x.shape[0], 2, 4));
    assert_ok(hd_gather(how, &(hd_gather_desc){self->table, self->ids, self->x}));
    assert_ok(hd_rope(how, &(hd_rope_desc){heads, self->frequencies, heads, at, HD_HALVES}));
    assert_ok(hd_store_kv(how, &(hd_store_kv_desc){heads, heads, self->cache, at}));
    assert_ok(hd_attention(
        how, &(hd_attention_desc){heads, self->y, self->cache, at, .flags = HD_CAUSAL}));
}

static void replays_over_pages_equal_one_batch(void **state)
{
    (void)state;
    const int32_t ids[] = {3, 0, 6, 3, 1};
    layer batch = {DENSE(7, 8),
                   DENSE(2),
                   ZEROS(HD_I32, 5),
                   ZEROS(HD_F32, 5, 8),
                   ZEROS(HD_F32, 5, 2, 4),
                   {ZEROS(HD_F32, 5, 2, 4), .values = ZEROS(HD_F32, 5, 2, 4)}};
    set_indices(batch.ids, ids);
    attend(&via, &batch, (hd_positions){0});

    layer step = {batch.table,
                  batch.frequencies,
                  ZEROS(HD_I32, 1),
                  ZEROS(HD_F32, 1, 8),
                  ZEROS(HD_F32, 1, 2, 4),
                  {hd_tensor_transpose(ZEROS(HD_F32, 2, 6, 4), 0, 1),
                   hd_tensor_transpose(ZEROS(HD_F32, 2, 6, 4), 0, 1), ZEROS(HD_I32, 1, 3), 2}};
    set_indices(step.cache.pages, (const int32_t[]){2, 0, 1});
    uint32_t scalars[2] = {0};
    hd_graph_desc boundary = {"step",
                              HD_BUFFERS(step.table.buffer, step.frequencies.buffer,
                                         step.ids.buffer, step.x.buffer, step.y.buffer,
                                         step.cache.keys.buffer, step.cache.values.buffer,
                                         step.cache.pages.buffer),
                              sizeof scalars};
    hd_via recording = via;
    assert_ok(hd_graph_begin(runtime, &boundary, &recording.record));
    attend(&recording, &step,
           (hd_positions){.is_bound = true, .scalars_offset = sizeof scalars[0]});
    assert_ok(hd_graph_end(recording.record));
    for (; scalars[1] < G_N_ELEMENTS(ids); scalars[1]++) {
        set_indices(step.ids, &ids[scalars[1]]);
        assert_ok(hd_replay(runtime,
                            &(hd_replay_desc){recording.record, boundary.buffers,
                                              boundary.buffer_count, HD_SCALARS(&scalars)},
                            NULL));
        assert_same(step.y, hd_tensor_slice(batch.y, 0, scalars[1], 1), 1e-4);
    }
    hd_graph_drop(recording.record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(elements_are_mapped_with_broadcasting),
        BOTH_WAYS(any_axis_is_folded),
        BOTH_WAYS(rows_are_normalised),
        BOTH_WAYS(products_take_batches_and_transposes),
        BOTH_WAYS(conversions_go_there_and_back),
        BOTH_WAYS(a_repeated_tensor_fills_the_result),
        ON_STAGE(a_fill_takes_few_tasks),
        BOTH_WAYS(a_fused_linear_layer_equals_its_steps),
        BOTH_WAYS(attention_equals_its_steps),
        BOTH_WAYS(replays_over_pages_equal_one_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
