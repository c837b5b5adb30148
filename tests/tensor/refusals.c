/* What the operators on tensors refuse. */
#include "stage.h"

#include <heddle/graph.h>

#define F(...) ZEROS(HD_F32, __VA_ARGS__)
#define CALL(name, type, ...) hd_##name(&via, &(hd_##type##_desc){__VA_ARGS__})
#define GEMM(a, b, c) CALL(gemm, gemm, a, b, c, 1, 0)

static void a_call_must_be_sound(void **state)
{
    (void)state;
    hd_rows_desc rows = {F(2), F(2)};
    assert_refused(hd_softmax(NULL, &rows), "hd.softmax, submitted at ",
                   "refusals.c:", "hd_via is NULL");
    assert_refused(hd_softmax(&via, NULL), "descriptor is NULL");
    assert_refused(hd_softmax(&(hd_via){.ops = via.ops}, &rows), "make it with HD_VIA");
    assert_refused(hd_softmax(&(hd_via)HD_VIA(.ops = NULL), &rows), "hd_ops is NULL");
    assert_refused(hd_softmax(&(hd_via)HD_VIA(via.ops, HD_ON_DEVICE("cpu7")), &rows), "cpu7");
    struct {
        hd_rows_desc known;
        uint64_t added;
    } newer = {rows, 0};
    assert_ok(hd_softmax_sized(sizeof newer, NULL, 0, &via, &newer.known));
    newer.added = 1;
    assert_refused(hd_softmax_sized(sizeof newer, NULL, 0, &via, &newer.known), "sets a field");
}

static void tensors_must_be_sound(void **state)
{
    (void)state;
    hd_tensor wild = F(2, 2);
    assert_refused(CALL(softmax, rows, .x = F(2)), "y cannot be used: it is absent");
    assert_refused(CALL(softmax, rows, hd_tensor_slice(F(2), 0, 1, 2), F(2)),
                   "x cannot be used: it is a slice past");
    assert_refused(CALL(softmax, rows, ZEROS(HD_F16, 2), F(2)), "x must be f32, not f16");
    assert_refused(CALL(softmax, rows, F(2, 3), F(3, 2)), "y is [3, 2], and must be [2, 3]");
    assert_refused(CALL(softmax, rows, hd_tensor_transpose(F(2, 2), 0, 1), F(2, 2)),
                   "last axis that is dense");
    wild.strides[0] = 0;
    assert_ok(CALL(softmax, rows, wild, F(2, 2)));
    assert_refused(CALL(softmax, rows, F(2, 2), wild), "y is written, and its strides overlap");
    assert_ok(CALL(fold, fold, HD_SUM, 1, wild, F(2)));
    assert_refused(CALL(fold, fold, HD_SUM, 0, wild, F(2)), "x has a stride of 0 on axis 0");
    wild.strides[0] = SIZE_MAX - 3;
    assert_refused(CALL(softmax, rows, wild, F(2, 2)), "past the end of its buffer");
}

static void products_must_fit(void **state)
{
    (void)state;
    hd_tensor square = F(2, 2);
    hd_tensor bytes = ZEROS(HD_I8, 2, 2);
    assert_refused(GEMM(F(2, 3), F(4, 5), F(2, 5)), "a is 2 by 3, b is 4 by 5 and c is 2 by 5");
    assert_refused(GEMM(F(3, 2, 2), square, F(4, 2, 2)),
                   "a is [3, 2, 2], and must broadcast to [4, 2, 2]");
    assert_refused(GEMM(F(2), square, F(2, 2)), "ranks 1, 2 and 2");
    assert_refused(GEMM(square, square, square), "c is written, and overlaps a");
    assert_refused(GEMM(bytes, bytes, square), "c must be i32, not f32");
    assert_refused(GEMM(ZEROS(HD_Q8_0, 2, 32), square, square), "does not take q8_0");
    assert_refused(GEMM(square, hd_tensor_select(F(2, 2, 2), 2, 0), F(2, 2)),
                   "b needs dense rows or dense columns");
    assert_refused(CALL(gemm, gemm, bytes, bytes, ZEROS(HD_I32, 2, 2), 0.5, 0),
                   "i32 numbers, not 0.5");

    hd_tensor weights = ZEROS(HD_Q4_0, 3, 32);
    assert_ok(CALL(linear, linear, F(32), weights, .y = F(3)));
    assert_refused(CALL(linear, linear, F(64), weights, .y = F(3)), "[3, 32], and must be [3, 64]");
    assert_refused(CALL(linear, linear, F(32), weights, F(3, 32), .y = F(3)),
                   "the gate must be q4_0");
    assert_refused(CALL(linear, linear, F(32), weights, .bias = F(0), .y = F(3)),
                   "the bias is [0]");
    assert_refused(CALL(linear, linear, F(2), bytes, .y = F(2)), "does not take i8");
    assert_refused(CALL(linear, linear, F(32), weights, .y = F(3), .flags = HD_CAUSAL),
                   "the flags 0x40");
}

static void functions_must_suit(void **state)
{
    (void)state;
    hd_tensor x = F(2, 3);
    assert_refused(CALL(map, map, HD_ADD, .x = x, .y = x), "`other` cannot be used");
    assert_refused(CALL(map, map, HD_ADD, .x = x, .other = F(2), .y = x),
                   "must broadcast to [2, 3]");
    assert_refused(CALL(map, map, HD_ADD, .x = x, .other = hd_tensor_select(x, 0, 0), .y = x),
                   "overlaps `other`");
    assert_refused(CALL(map, map, HD_GELU, .x = x, .other = x, .y = x), "takes x alone");
    assert_refused(CALL(map, map, HD_GELU, .x = x, .y = x, .alpha = 2), "only HD_AFFINE");
    assert_refused(CALL(map, map, HD_SUM, .x = x, .y = x), "is for hd_fold");
    assert_refused(CALL(map, map, HD_MAX, .x = x, .other = x, .y = x), "use HD_MAXIMUM");
    assert_refused(CALL(map, map, 0, .x = x, .y = x), "0 is not one of its functions");
    assert_refused(CALL(fold, fold, HD_MAXIMUM, 1, x, F(2)), "use HD_MAX or");
    assert_refused(CALL(rms_norm, norm, x, .y = x, .epsilon = -1), "epsilon is -1");
    assert_refused(CALL(linear, linear, x, F(4, 3), .y = F(2, 4), .epsilon = -1), "epsilon is -1");
    assert_refused(CALL(fold, fold, HD_SUM, 2, x, F(2)), "no axis 2");
    assert_refused(CALL(fold, fold, HD_SUM, 0, x, F(2)), "y is [1, 2], and must be [1, 3]");
    assert_refused(CALL(fold, fold, HD_ARGMAX, 1, x, F(2)), "y must be i32");
    assert_refused(CALL(fold, fold, HD_MEAN, 1, F(2, 0), F(2)), "only HD_SUM");
    assert_refused(CALL(rms_norm, norm, x, .bias = F(3), .y = x), "it has no bias");
    assert_refused(CALL(layer_norm, norm, x, .bias = F(2), .y = x),
                   "the bias is [2], and must be [3]");
    assert_refused(CALL(convert, rows, ZEROS(HD_F16, 32), ZEROS(HD_Q8_0, 32)),
                   "only by way of f32");
}

static void heads_and_caches_must_fit(void **state)
{
    (void)state;
    hd_tensor q = F(1, 4, 8);
    hd_tensor y = F(1, 4, 8);
    hd_kv_cache cache = {F(6, 2, 8), .values = F(6, 2, 8)};
    hd_kv_cache other = {F(6, 3, 8), .values = F(6, 3, 8)};
    assert_ok(CALL(attention, attention, q, y, .cache = cache));
    assert_refused(CALL(attention, attention, q, y, .cache = other), "3 heads cannot serve Q's 4");
    assert_refused(CALL(attention, attention, F(1, 4, 4), F(1, 4, 4), .cache = cache),
                   "must be [6, 2, 4]");
    assert_refused(CALL(attention, attention, q, y, cache, .slopes = F(2)),
                   "the slopes must be 1 by 4");
    assert_refused(CALL(attention, attention, q, y, cache, .flags = HD_CAUSAL, .length = 2),
                   "length must be 0");
    assert_refused(CALL(attention, attention, q, y, cache, .at.tokens = ZEROS(HD_I32, 2, 2)),
                   "the tokens must be 1 by 2");
    assert_refused(CALL(attention, attention, q, y, cache, .at.is_bound = true),
                   "not being recorded");
    assert_refused(
        CALL(attention, attention, hd_tensor_slice(F(1, 4, 9), 2, 0, 8), y, .cache = cache),
        "side by side");
    other = (hd_kv_cache){F(1, 1, 257), .values = F(1, 1, 257)};
    assert_refused(CALL(attention, attention, F(1, 1, 257), F(1, 1, 257), .cache = other),
                   "the most is 256");
    assert_refused(CALL(store_kv, store_kv, q, q, .cache = cache),
                   "of the keys is [1, 4, 8], and must be [1, 2, 8]");
    cache.pages = ZEROS(HD_I32, 1, 3);
    assert_refused(CALL(attention, attention, q, y, .cache = cache), "HD_CAUSAL or a length");
    assert_refused(CALL(attention, attention, q, y, cache, .length = 2),
                   "both pages and a page size");
    assert_refused(CALL(rope, rope, q, F(5), .y = q), "5 frequencies turn more than a head of 8");
    assert_refused(CALL(gather, gather, F(3, 4), ZEROS(HD_I32, 2), F(2, 5)),
                   "Y must be 2 by 4, not 2 by 5");
}

/* The checks would not hold for a replay that changed the head size. */
static void only_the_position_can_be_rebound(void **state)
{
    (void)state;
    hd_buffer *x = F(8).buffer;
    hd_rope_args args = {sizeof args, HD_F32, .head_size = 8};
    hd_binding binding = {offsetof(hd_rope_args, position), 0, 4};
    hd_use none = hd_read(hd_range(x, 0, 0));
    hd_task_desc task = {HD_USES(hd_read(x), none, none, hd_write(x)), HD_ARGS(&args),
                         .bindings = &binding, .binding_count = 1};
    assert_ok(
        hd_graph_begin(runtime, &(hd_graph_desc){HD_BUFFERS(x), .scalars_size = 8}, &task.record));
    assert_ok(hd_ops_submit(via.ops, HD_OP_ROPE, &task, NULL));
    binding.size = 8;
    assert_refused(hd_ops_submit(via.ops, HD_OP_ROPE, &task, NULL),
                   "cannot rebind the 8 bytes at 16");
    binding = (hd_binding){offsetof(hd_rope_args, type), 0, 4};
    assert_refused(hd_ops_submit(via.ops, HD_OP_ROPE, &task, NULL),
                   "cannot rebind the 4 bytes at 4");
    hd_graph_drop(task.record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STAGE(a_call_must_be_sound),      ON_STAGE(tensors_must_be_sound),
        ON_STAGE(products_must_fit),         ON_STAGE(functions_must_suit),
        ON_STAGE(heads_and_caches_must_fit), ON_STAGE(only_the_position_can_be_rebound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
