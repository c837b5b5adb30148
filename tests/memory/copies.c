/* Only stale bytes move, and they move while the device computes. */
#include "site.h"

static void bytes_that_are_read_again_stay_put(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *input = make_filled(&on, 1000, 2), *total = make_filled(&on, 300, 1);
    for (int i = 0; i < 10; i++)
        submit(on.runtime, ADD(&on, 0), HD_USES(hd_readwrite(total), hd_read(input)), ON_BOARD);
    assert_moved(&on, on.board, 1300, 0);
    assert_bytes(&on, input, 2);
    assert_moved(&on, on.board, 0, 0);
    assert_bytes(&on, total, 21);
    assert_bytes(&on, total, 21);
    assert_moved(&on, on.board, 0, 300);
    submit(on.runtime, SET(&on, 0), HD_USES(hd_write(input), hd_read(total)), ON_BOARD);
    assert_moved(&on, on.board, 0, 0);
    site_close(&on);
}

static void bytes_that_are_overwritten_or_dropped_never_move(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *data = make_filled(&on, 1000, 2);
    submit(on.runtime, SET(&on, 3), HD_USES(hd_write(data)), ON_BOARD);
    submit(on.runtime, SET(&on, 4), HD_USES(hd_write(data)), ON_HOST);
    assert_bytes(&on, data, 4);
    submit(on.runtime, SET(&on, 5), HD_USES(hd_write(data)), ON_BOARD);
    hd_buffer_drop(data);
    assert_moved(&on, on.board, 0, 0);
    site_close(&on);
}

static void a_partial_update_moves_only_that_part(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *data = make_filled(&on, 1000, 1);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_BOARD);
    assert_moved(&on, on.board, 1000, 0);
    submit(on.runtime, ADD(&on, 10), HD_USES(hd_readwrite(hd_range(data, 100, 7))), ON_HOST);
    submit(on.runtime, SET(&on, 50), HD_USES(hd_write(hd_range(data, 500, 33))), ON_HOST);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_BOARD);
    assert_moved(&on, on.board, 40, 7);
    assert_bytes(&on, hd_range(data, 0, 100), 3);
    assert_bytes(&on, hd_range(data, 100, 7), 13);
    assert_bytes(&on, hd_range(data, 107, 393), 3);
    assert_bytes(&on, hd_range(data, 500, 33), 51);
    assert_bytes(&on, hd_range(data, 533, 467), 3);
    assert_moved(&on, on.board, 0, 1000);
    site_close(&on);
}

static void a_box_moves_in_one_strided_copy_for_each_plane(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *flat = make_filled(&on, 4096, 1), *deep = make_filled(&on, 4096, 1);
    hd_region tile = hd_box(flat, 136, 16, 10, 64), brick = hd_box3(deep, 8, 8, 4, 32, 3, 512);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(tile)), ON_BOARD);
    submit(on.runtime, ADD(&on, 2), HD_USES(hd_readwrite(brick)), ON_BOARD);
    assert_moved(&on, on.board, 160 + 96, 0);
    assert_int_equal(on.board->copies[HD_QUEUE_IN], 1 + 3);
    assert_bytes(&on, tile, 2);
    assert_bytes(&on, brick, 3);
    assert_bytes(&on, hd_box(flat, 24, 40, 64, 64), 1);
    assert_bytes(&on, hd_box(deep, 16, 16, 128, 32), 1);
    assert_moved(&on, on.board, 0, 160 + 96);
    site_close(&on);
}

/* Each board has half the columns of a grid, and reads the nearest column of the other half. */
static void two_devices_exchange_only_a_halo(void **state)
{
    enum {
        SIDE = 32,
        HALF = SIDE / 2
    };
    site on = site_open(*state, BOARD("") MUTE_BOARD(""));
    hd_buffer *grid = make_filled(&on, (size_t)SIDE * SIDE, 1);
    hd_region left = hd_box(grid, 0, HALF, SIDE, SIDE),
              right = hd_box(grid, HALF, HALF, SIDE, SIDE);
    uint8_t in_left = 1, in_right = 1;
    for (int sweep = 0; sweep < 4; sweep++) {
        submit(on.runtime, ADD(&on, 0), ON_BOARD,
               HD_USES(hd_readwrite(left), hd_read(hd_box(grid, HALF, 1, SIDE, SIDE))));
        submit(on.runtime, ADD(&on, 0), ON_OTHER,
               HD_USES(hd_readwrite(right), hd_read(hd_box(grid, HALF - 1, 1, SIDE, SIDE))));
        in_left += in_right;
        in_right += in_left;
        uint64_t own = sweep ? 0 : HALF * SIDE;
        assert_moved(&on, on.board, own + SIDE, SIDE);
        assert_moved(&on, on.other, own + SIDE, sweep ? SIDE : 0);
    }
    assert_bytes(&on, left, in_left);
    assert_bytes(&on, right, in_right);
    site_close(&on);
}

static void many_readers_share_one_copy(void **state)
{
    site on = site_open(*state, CPU BOARD("") MUTE_BOARD(""));
    hd_buffer *data = make_unwritten(on.runtime, "data", 4000);
    for (uint8_t round = 1; round <= 20; round++) {
        submit(on.runtime, SET(&on, round), HD_USES(hd_write(data)), ON_BOARD);
        for (int i = 0; i < 4; i++) {
            submit(on.runtime, .kernel = on.rig.nothing, HD_USES(hd_read(data)), ON_HOST);
            submit(on.runtime, .kernel = on.rig.nothing, HD_USES(hd_read(data)), ON_OTHER);
        }
        assert_bytes(&on, data, round);
        assert_moved(&on, on.board, 0, 4000);
        assert_moved(&on, on.other, 4000, 0);
    }
    site_close(&on);
}

static hd_status note_place(const hd_call *call)
{
    hd_access *seen = context_of(call);
    *seen = (hd_access){.operand = call->operands[0], .place = call->places[0]};
    return HD_OK;
}

static void unified_memory_is_used_in_place(void **state)
{
    uint8_t memory[200] = {0};
    site on = site_open(*state, CPU BOARD("unified = true; memory_limit = 64;")
                                    MUTE_BOARD("unified = true;"));
    hd_buffer *data = make_wrapped(on.runtime, memory, sizeof memory);
    hd_access bare, imported;
    for (int i = 0; i < 5; i++) {
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_BOARD);
        submit(on.runtime, ADD(&on, 2), HD_USES(hd_readwrite(data)), ON_HOST);
        submit(on.runtime, ADD(&on, 3), HD_USES(hd_readwrite(data)), ON_OTHER);
    }
    hd_use part = hd_read(hd_range(data, 40, 8));
    submit(on.runtime, SCRIPT(&on.rig, note_place, &bare), HD_USES(part), ON_BOARD);
    submit(on.runtime, SCRIPT(&on.rig, note_place, &imported), HD_USES(part), ON_OTHER);
    assert_moved(&on, on.board, 0, 0);
    assert_true(memory_is_all(memory, sizeof memory, 30));
    assert_ptr_equal(bare.operand.data, memory + 40);
    assert_ptr_equal(imported.operand.data, memory + 40);
    assert_ptr_not_equal(imported.place.handle, memory);
    assert_int_equal(imported.place.offset, BOARD_IMPORT_OFFSET + 40);
    assert_int_equal(on.other->imports, 1);
    assert_int_equal(on.board->allocations + on.other->allocations, 0);
    site_close(&on);
}

static void a_unified_device_sees_what_another_device_wrote(void **state)
{
    site on = site_open(*state, BOARD("") MUTE_BOARD("unified = true;"));
    hd_buffer *data = make_unwritten(on.runtime, "data", 100);
    submit(on.runtime, SET(&on, 1), HD_USES(hd_write(data)), ON_OTHER);
    for (int i = 0; i < 3; i++) {
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_BOARD);
        submit(on.runtime, ADD(&on, 10), HD_USES(hd_readwrite(data)), ON_OTHER);
    }
    assert_bytes(&on, data, 34);
    assert_moved(&on, on.board, 300, 300);
    site_close(&on);
}

static struct {
    barrier computing;
    unsigned copies;
    bool overlapped;
} race;

/* The second copy waits for the first kernel, which waits for that copy. */
static void meet_the_kernel(void)
{
    if (++race.copies != 2)
        return;
    for (int i = 0; i < 10000 && !latch_count(&race.computing.entered); i++)
        g_usleep(1000);
    race.overlapped = latch_count(&race.computing.entered) == 1;
    latch_raise(&race.computing.lifted);
}

static void assert_overlap(const char *scheduler, bool dependent)
{
    site on = site_open(scheduler, CPU BOARD(""));
    race = (__typeof__(race)){.computing = BARRIER};
    on.board->before_copy_in = meet_the_kernel;
    hd_buffer *results[] = {make_unwritten(on.runtime, NULL, 8),
                            make_unwritten(on.runtime, NULL, 8)};
    hd_buffer *inputs[] = {make_filled(&on, 8, 1), make_filled(&on, 8, 2)};
    hd_access start = acquire(on.runtime, hd_read(on.rig.counter));
    for (int i = 0; i < 2; i++)
        submit(on.runtime, STEP(&on, .from_zero = true, .stops_at = &race.computing), ON_BOARD,
               HD_USES(hd_write(results[dependent ? 0 : i]), hd_read(inputs[i])),
               HD_AFTER(start.task));
    g_usleep(5000); /* for both to be taken in */
    release(&on, &start);
    assert_bytes(&on, results[dependent ? 0 : 1], 2);
    site_close(&on);
    assert_true(race.overlapped);
}

static void inputs_arrive_while_another_task_runs(void **state)
{
    assert_overlap(*state, false);
}

static void inputs_arrive_while_a_predecessor_runs(void **state)
{
    assert_overlap(*state, true);
}

static void a_result_leaves_while_the_device_computes(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    barrier busy = BARRIER;
    hd_buffer *data = make_filled(&on, 200, 1);
    hd_region done = hd_range(data, 0, 100), pending = hd_range(data, 100, 100);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(done)), ON_BOARD);
    submit(on.runtime, STEP(&on, .stops_at = &busy), HD_USES(hd_readwrite(pending), hd_read(done)),
           ON_BOARD);
    latch_await(&busy.entered, 1);
    assert_bytes(&on, done, 2);
    latch_raise(&busy.lifted);
    assert_bytes(&on, pending, 3);
    site_close(&on);
}

static void unwritten_bytes_are_refused_as_on_the_host(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *blank = make_unwritten(on.runtime, "blank", 100);
    submit(on.runtime, SET(&on, 1), HD_USES(hd_write(hd_range(blank, 0, 50))), ON_BOARD);
    hd_use uses[] = {hd_read(blank), hd_readwrite(blank), hd_commute(blank)};
    for (size_t i = 0; i < G_N_ELEMENTS(uses); i++) {
        hd_task_desc desc = {.kernel = on.step, HD_USES(uses[i])};
        g_autofree char *on_host = NULL;
        for (int k = 0; k < 2; k++) {
            desc.where = &(hd_where){.family = k ? "board" : "cpu"};
            assert_refused(hd_submit(on.runtime, &desc, NULL), "step", "blank");
            if (!on_host)
                on_host = g_strdup(hd_last_error()->message);
        }
        assert_string_equal(hd_last_error()->message, on_host);
    }
    hd_access access;
    assert_refused(hd_acquire(on.runtime, hd_read(blank), "board0", &access), "blank");
    assert_moved(&on, on.board, 0, 0);
    assert_int_equal(on.board->launches, 1);
    site_close(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(bytes_that_are_read_again_stay_put),
        UNDER_EVERY_SCHEDULER(bytes_that_are_overwritten_or_dropped_never_move),
        UNDER_EVERY_SCHEDULER(a_partial_update_moves_only_that_part),
        UNDER_EVERY_SCHEDULER(a_box_moves_in_one_strided_copy_for_each_plane),
        UNDER_EVERY_SCHEDULER(two_devices_exchange_only_a_halo),
        UNDER_EVERY_SCHEDULER(many_readers_share_one_copy),
        UNDER_EVERY_SCHEDULER(unified_memory_is_used_in_place),
        UNDER_EVERY_SCHEDULER(a_unified_device_sees_what_another_device_wrote),
        UNDER_PARALLEL_SCHEDULERS(inputs_arrive_while_another_task_runs),
        UNDER(inputs_arrive_while_a_predecessor_runs, "ws"),
        UNDER_PARALLEL_SCHEDULERS(a_result_leaves_while_the_device_computes),
        UNDER(unwritten_bytes_are_refused_as_on_the_host, "ws"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
