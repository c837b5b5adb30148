/* Views name the elements that they should, and overlaps between them are found exactly. */
#include "stage.h"

#define assert_flaw(tensor, words) assert_contains((tensor).flaw ? (tensor).flaw : "none", words)

static void views_pick_their_elements(void **state)
{
    (void)state;
    hd_tensor all = ZEROS(HD_F32, 2, 3, 4);
    hd_tensor part =
        hd_tensor_transpose(hd_tensor_slice(hd_tensor_select(all, 0, 1), 1, 1, 2), 0, 1);
    const size_t expected[] = {13, 17, 21, 14, 18, 22};
    assert_int_equal(count_of(&part), 6);
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(offset_of(&part, i), expected[i] * sizeof(float));

    hd_tensor blocks = hd_tensor_slice(ZEROS(HD_Q4_0, 3, 96), 1, 32, 64);
    hd_region region;
    assert_ok(hd_tensor_region(blocks, &region));
    assert_memory_equal(&region, (hd_region[]){hd_box(blocks.buffer, 18, 36, 3, 54)},
                        sizeof region);
    assert_int_equal(hd_tensor_reshape(blocks, HD_SHAPE(3, 2, 32)).strides[1], 18);
}

static void a_region_holds_just_the_elements(void **state)
{
    (void)state;
    hd_tensor all = ZEROS(HD_F32, 4, 4, 4, 4);
    hd_region region;
    assert_ok(hd_tensor_region(hd_tensor_transpose(hd_tensor_slice(all, 2, 1, 2), 0, 3), &region));
    assert_memory_equal(&region, (hd_region[]){hd_box(all.buffer, 16, 32, 16, 64)}, sizeof region);
    for (uint32_t axis = 1; axis < 4; axis++)
        all = hd_tensor_slice(all, axis, 0, 2);
    assert_refused(hd_tensor_region(all, &region), "not one box");
}

static void a_reshape_keeps_the_order_or_is_flawed(void **state)
{
    (void)state;
    static const size_t shapes[][HD_MAX_RANK] = {{24, 1, 1, 1}, {2, 3, 4, 1}, {6, 1, 2, 2},
                                                 {2, 2, 2, 3},  {1, 4, 6, 1}, {3, 8, 1, 1},
                                                 {1, 2, 12, 1}};
    size_t kept = 0;
    for (size_t round = 0; round < 500; round++) {
        hd_tensor from = scattered(4, shapes[draw(G_N_ELEMENTS(shapes))], 4);
        const size_t *shape = shapes[draw(G_N_ELEMENTS(shapes))];
        /* The only strides that could serve. */
        hd_tensor guess = from;
        for (size_t axis = 4, step = 1; axis--; step *= shape[axis]) {
            guess.shape[axis] = shape[axis];
            guess.strides[axis] = offset_of(&from, step % 24) - from.offset;
        }
        hd_tensor view = hd_tensor_reshape(from, 4, shape);
        bool same = true;
        for (size_t i = 0; i < 24; i++)
            same &= offset_of(view.flaw ? &guess : &view, i) == offset_of(&from, i);
        assert_true(same == !view.flaw);
        kept += same;
    }
    assert_in_range(kept, 100, 400);
}

static void a_wrong_view_says_why(void **state)
{
    (void)state;
    hd_tensor all = ZEROS(HD_F32, 2, 3);
    hd_tensor blocks = ZEROS(HD_Q8_0, 2, 64);
    assert_flaw(hd_tensor_slice(all, 1, 2, 2), "past the end");
    assert_flaw(hd_tensor_slice(all, 1, 1, SIZE_MAX), "past the end");
    assert_flaw(hd_tensor_transpose(hd_tensor_select(all, 0, 2), 0, 0), "past the end");
    assert_flaw(hd_tensor_transpose(all, 0, 2), "an axis that its tensor lacks");
    assert_flaw(hd_tensor_reshape(all, HD_SHAPE(7)), "another number of elements");
    assert_flaw(hd_tensor_reshape(all, HD_SHAPE(1, 1, 1, 2, 3)), "rank is above");
    assert_flaw(hd_tensor_slice(blocks, 1, 16, 32), "breaks up the blocks");
    assert_flaw(hd_tensor_transpose(blocks, 0, 1), "breaks up the blocks");
    assert_flaw(hd_tensor_reshape(blocks, HD_SHAPE(8, 16)), "not whole blocks");
    assert_flaw(hd_tensor_of(all.buffer, 4, HD_F32, HD_SHAPE(6)), "past the end of its buffer");
    assert_flaw(hd_tensor_of(all.buffer, 2, HD_F32, HD_SHAPE(1)), "not aligned");
    assert_flaw(hd_tensor_of(NULL, 0, HD_F32, HD_SHAPE(1)), "no buffer");
    assert_flaw(hd_tensor_of(all.buffer, 0, 99, HD_SHAPE(1)), "type is unknown");
    assert_refused(hd_tensor_create(runtime, HD_F32, HD_SHAPE(SIZE_MAX / 2, 4), &all), "overflows");
}

static hd_tensor somewhere_in(hd_buffer *buffer, const size_t *shape)
{
    hd_tensor tensor = scattered(3, shape, 3);
    tensor.buffer = buffer;
    tensor.offset = draw(40) * sizeof(float);
    return tensor;
}

static void a_result_is_refused_exactly_if_it_overlaps(void **state)
{
    (void)state;
    hd_buffer *buffer = ZEROS(HD_F32, 1024).buffer;
    size_t refused = 0;
    for (size_t round = 0; round < 1000; round++) {
        const size_t shape[] = {1 + draw(3), 1 + draw(3), 2 + draw(2)};
        hd_tensor x = somewhere_in(buffer, shape);
        hd_tensor y = somewhere_in(buffer, shape);
        size_t shared = 0;
        size_t in_place = 0;
        for (size_t i = 0; i < count_of(&x); i++) {
            in_place += offset_of(&x, i) == offset_of(&y, i);
            for (size_t j = 0; j < count_of(&y); j++)
                shared += offset_of(&x, i) == offset_of(&y, j);
        }
        hd_status status = hd_map(&via, &(hd_map_desc){HD_ABS, .x = x, .y = y});
        if (shared && in_place < count_of(&x))
            assert_refused(status, "y is written, and overlaps x");
        else
            assert_ok(status);
        refused += status != HD_OK;
    }
    assert_in_range(refused, 200, 800);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STAGE(views_pick_their_elements),
        ON_STAGE(a_region_holds_just_the_elements),
        ON_STAGE(a_reshape_keeps_the_order_or_is_flawed),
        ON_STAGE(a_wrong_view_says_why),
        ON_STAGE(a_result_is_refused_exactly_if_it_overlaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
