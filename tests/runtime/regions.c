/* Overlap stays exact as a buffer is cut into many pieces, re-pitched and compacted. A held acquire
 * and a try make the probe: the try is busy exactly if the two conflict. */
#include <support/rig.h>

#define CELL sizeof(uint64_t)

static hd_status probe(const rig *on, hd_use use)
{
    hd_access access;
    hd_status status = hd_try_acquire(on->runtime, use, NULL, &access);
    return status ? status : hd_release(on->runtime, &access);
}

/* Of a square matrix of `side` by `side` tiles, each two rows of one number. */
static hd_region tile(hd_buffer *matrix, size_t side, size_t index)
{
    return hd_box(matrix, (index / side * 2 * side + index % side) * CELL, CELL, 2, side * CELL);
}

static void thousands_of_tiles_are_independent(void **state)
{
    (void)state;
    const size_t side = 70, count = side * side;
    rig on = rig_plain(2);
    hd_buffer *matrix = make_zeroed(on.runtime, 2 * count * CELL);
    g_autofree hd_access *held = g_new(hd_access, count);
    /* The stride is coprime to the count, so the tiles are cut in a scattered order. */
    for (size_t i = 0; i < count; i++) {
        size_t index = i * 1103 % count;
        if (index % 3 == 0)
            held[index] = acquire(on.runtime, hd_write(tile(matrix, side, index)));
    }
    for (size_t i = 0; i < count; i++)
        assert_int_equal(probe(&on, hd_read(tile(matrix, side, i))), i % 3 ? HD_OK : HD_BUSY);
    for (size_t i = 0; i < count; i += 3) {
        if (i % 300 == 0 || i + 3 >= count)
            assert_int_equal(probe(&on, hd_read(matrix)), HD_BUSY);
        assert_ok(hd_release(on.runtime, &held[i]));
    }
    assert_ok(probe(&on, hd_write(matrix)));
    rig_close(&on);
}

static hd_status double_all(const hd_call *call)
{
    uint64_t *numbers = call->operands[0].data;
    for (size_t i = 0; i < call->operands[0].width / CELL; i++)
        numbers[i] *= 2;
    return HD_OK;
}

static void tiles_and_the_whole_take_turns(void **state)
{
    const size_t side = 50, count = side * side;
    rig on = rig_open(*state, 3, "");
    hd_kernel *twice = make_kernel(on.runtime, "double all", double_all);
    g_autofree uint64_t *numbers = g_new0(uint64_t, 2 * count);
    hd_buffer *matrix = make_wrapped(on.runtime, numbers, 2 * count * CELL);
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < count; i++)
            submit(on.runtime, .kernel = on.increment,
                   HD_USES(hd_readwrite(tile(matrix, side, i))));
        submit(on.runtime, .kernel = twice, HD_USES(hd_readwrite(matrix)));
    }
    assert_ok(hd_buffer_unwrap(matrix));
    for (size_t i = 0; i < 2 * count; i++)
        assert_int_equal(numbers[i], i / side % 2 ? 0 : 14);
    rig_close(&on);
}

static bool box_has(hd_region box, size_t offset)
{
    size_t within = offset - box.offset;
    return offset >= box.offset && within / box.pitch < box.rows && within % box.pitch < box.width;
}

/* Between the boxes the buffer is sometimes alike throughout, and so free to take a new pitch. */
static void a_buffer_stays_exact_as_the_pitch_changes(void **state)
{
    (void)state;
    static const size_t pitches[] = {16, 24, 7, 16, 100, 33, 24};
    const size_t size = 700;
    rig on = rig_plain(1);
    hd_buffer *buffer = make_zeroed(on.runtime, size);
    hd_access last = acquire(on.runtime, hd_write(hd_range(buffer, size - 1, 1)));
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(pitches); i++) {
        bool holds_last = i < G_N_ELEMENTS(pitches);
        hd_region box = hd_box(buffer, 5 + i, 6, 6, pitches[i % G_N_ELEMENTS(pitches)]);
        hd_access held = acquire(on.runtime, hd_write(box));
        for (size_t at = 0; at < size; at++)
            assert_int_equal(probe(&on, hd_read(hd_range(buffer, at, 1))),
                             box_has(box, at) || (holds_last && at == size - 1) ? HD_BUSY : HD_OK);
        assert_ok(hd_release(on.runtime, &held));
        if (i + 1 == G_N_ELEMENTS(pitches))
            assert_ok(hd_release(on.runtime, &last));
        if (!holds_last)
            rig_wait(&on);
    }
    rig_close(&on);
}

/* Among 40,000 finished pieces lie a held one, a spoiled one, an unwritten one and an open sum. */
static void compaction_keeps_what_still_matters(hd_region (*piece)(hd_buffer *, size_t, size_t))
{
    enum {
        SIDE = 200,
        HELD = 1000,
        READ = 1500,
        SPOILED = 2000,
        UNWRITTEN = 3000,
        SUMMED = 4000
    };
    rig on = rig_plain(2);
    hd_buffer *buffer = make_unwritten(on.runtime, "pieces", 2 * CELL * SIDE * SIDE);
    hd_access held = acquire(on.runtime, hd_write(piece(buffer, SIDE, HELD)));
    hd_access sum = acquire(on.runtime, hd_write(piece(buffer, SIDE, SUMMED)));
    uint64_t *total = sum.operand.data;
    *total = 5;
    assert_ok(hd_release(on.runtime, &sum));
    submit(on.runtime, .kernel = on.increment,
           HD_USES(hd_reduce(piece(buffer, SIDE, SUMMED), on.sum)));
    submit(on.runtime, .kernel = on.failing, HD_USES(hd_write(piece(buffer, SIDE, SPOILED))));
    submit(on.runtime, .kernel = on.nothing, HD_USES(hd_write(piece(buffer, SIDE, READ))));
    hd_access read = acquire(on.runtime, hd_read(piece(buffer, SIDE, READ)));
    hd_task last = {0};
    for (size_t i = 0; i < SIDE * SIDE; i++) {
        if (i != HELD && i != READ && i != SPOILED && i != UNWRITTEN && i != SUMMED)
            last = submit(on.runtime, .kernel = on.nothing, HD_AFTER(last),
                          HD_USES(hd_write(piece(buffer, SIDE, i))));
    }
    assert_ok(hd_wait(on.runtime, last, HD_FOREVER));

    assert_error(probe(&on, hd_read(piece(buffer, SIDE, HELD))), HD_BUSY, "in the way");
    assert_error(probe(&on, hd_write(piece(buffer, SIDE, READ))), HD_BUSY, "in the way");
    assert_refused(probe(&on, hd_read(piece(buffer, SIDE, UNWRITTEN))), "no earlier task writes");
    assert_error(hd_acquire(on.runtime, hd_read(piece(buffer, SIDE, SPOILED)), NULL, &sum),
                 HD_FAILED, "it broke");
    sum = acquire(on.runtime, hd_read(piece(buffer, SIDE, SUMMED)));
    assert_int_equal(*(uint64_t *)sum.operand.data, 6);
    static const size_t special[] = {HELD, READ, SPOILED, UNWRITTEN, SUMMED};
    static const ptrdiff_t neighbours[] = {-1, 1, -SIDE, SIDE};
    for (size_t i = 0; i < G_N_ELEMENTS(special); i++) {
        for (size_t n = 0; n < G_N_ELEMENTS(neighbours); n++)
            assert_ok(probe(&on, hd_readwrite(piece(buffer, SIDE, special[i] + neighbours[n]))));
    }
    assert_ok(hd_release(on.runtime, &held));
    assert_ok(hd_release(on.runtime, &read));
    assert_error(hd_close(on.runtime), HD_FAILED, "it broke");
}

static hd_region slice(hd_buffer *buffer, size_t side, size_t index)
{
    (void)side;
    return hd_range(buffer, index * 2 * CELL, 2 * CELL);
}

static void compacting_tiles_keeps_what_still_matters(void **state)
{
    (void)state;
    compaction_keeps_what_still_matters(tile);
}

static void compacting_ranges_keeps_what_still_matters(void **state)
{
    (void)state;
    compaction_keeps_what_still_matters(slice);
}

static void a_task_may_have_the_most_uses(void **state)
{
    (void)state;
    rig on = rig_plain(2);
    g_autofree uint64_t *numbers = g_new0(uint64_t, HD_MAX_USES);
    g_autofree hd_use *uses = g_new(hd_use, HD_MAX_USES);
    hd_buffer *buffer = make_wrapped(on.runtime, numbers, HD_MAX_USES * CELL);
    hd_region open = hd_whole(on.counter);
    rig_increment(&on, 1);
    for (size_t i = 0; i < HD_MAX_USES; i++) {
        uses[i] = hd_readwrite(hd_range(buffer, i * CELL, CELL));
        submit(on.runtime, .kernel = on.increment, HD_USES(uses[i]));
    }
    submit(on.runtime, .kernel = on.increment, .uses = uses, .use_count = HD_MAX_USES,
           .gate = &open);
    assert_ok(hd_buffer_unwrap(buffer));
    for (size_t i = 0; i < HD_MAX_USES; i++)
        assert_int_equal(numbers[i], 2);
    rig_close(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thousands_of_tiles_are_independent),
        UNDER_EVERY_SCHEDULER(tiles_and_the_whole_take_turns),
        cmocka_unit_test(a_buffer_stays_exact_as_the_pitch_changes),
        cmocka_unit_test(compacting_tiles_keeps_what_still_matters),
        cmocka_unit_test(compacting_ranges_keeps_what_still_matters),
        cmocka_unit_test(a_task_may_have_the_most_uses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
