/* The program's own dealings with a device's memory. Any address serves a board as a handle. */
#include "site.h"

static hd_status try_wrap(const site *on, void *memory, size_t size, const char *space,
                          hd_buffer **buffer)
{
    hd_buffer_desc desc = {.size = size, .memory = memory, .name = "theirs", .space = space};
    return hd_buffer_create(on->runtime, &desc, buffer);
}

static hd_buffer *wrap_in(const site *on, const char *space, void *memory, size_t size)
{
    hd_buffer *buffer = NULL;
    assert_ok(try_wrap(on, memory, size, space, &buffer));
    return buffer;
}

static void wrapped_device_memory_is_used_in_place_and_outside_the_limit(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 10;"));
    uint8_t memory[1000];
    hd_buffer *data = wrap_in(&on, "board0", memset(memory, 5, sizeof memory), sizeof memory);
    for (int i = 0; i < 3; i++)
        submit(on.runtime, ADD(&on, 0), ON_BOARD,
               HD_USES(hd_readwrite(data), hd_read(make_filled(&on, 10, 1))));
    assert_moved(&on, on.board, 30, 0);
    assert_ok(hd_buffer_unwrap(data));
    assert_moved(&on, on.board, 0, 0);
    assert_true(memory_is_all(memory, sizeof memory, 8));
    site_close(&on);
}

/* The host changes 30 bytes of 100, and the other board 20. */
static hd_buffer *wrap_and_change(const site *on, const char *space, uint8_t *memory)
{
    hd_buffer *data = wrap_in(on, space, memset(memory, 1, 100), 100);
    submit(on->runtime, ADD(on, 1), HD_USES(hd_readwrite(hd_range(data, 0, 30))), ON_HOST);
    submit(on->runtime, ADD(on, 1), HD_USES(hd_readwrite(hd_range(data, 30, 20))), ON_OTHER);
    return data;
}

static void assert_changed(const uint8_t *memory)
{
    assert_true(memory_is_all(memory, 50, 2) && memory_is_all(memory + 50, 50, 1));
}

static void unwrap_drop_and_close_write_back(void **state)
{
    for (int on_board = 0; on_board < 2; on_board++) {
        const char *space = on_board ? "board0" : "host";
        site on = site_open(*state, CPU BOARD("") MUTE_BOARD(""));
        uint8_t memory[100];
        assert_ok(hd_buffer_unwrap(wrap_and_change(&on, space, memory)));
        assert_changed(memory);
        assert_moved(&on, on.board, on_board ? 50 : 0, on_board ? 50 : 0);
        assert_moved(&on, on.other, 20, 20);
        for (int i = 0; i < 20; i++) {
            hd_buffer_drop(wrap_and_change(&on, space, memory));
            site_wait(&on);
            assert_changed(memory);
        }
        wrap_and_change(&on, space, memory);
        site_close(&on);
        assert_changed(memory);
    }
}

static void dropped_memory_can_be_wrapped_again_once_its_tasks_are_over(void **state)
{
    site on = site_open(*state, CPU BOARD("") MUTE_BOARD(""));
    uint8_t memory[2][16] = {0};
    for (int i = 0; i < 200; i++) {
        hd_buffer *data = wrap_in(&on, i % 2 ? "board0" : NULL, memory[i % 2], 16);
        hd_task task = submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_OTHER);
        hd_buffer_drop(data);
        assert_ok(hd_wait(on.runtime, task, HD_FOREVER));
        assert_ok(hd_buffer_unwrap(wrap_in(&on, i % 2 ? "board0" : NULL, memory[i % 2], 16)));
        assert_true(memory_is_all(memory[i % 2], 16, (uint8_t)(i / 2 + 1)));
    }
    site_close(&on);
}

static void wrapping_twice_or_nowhere_is_refused(void **state)
{
    site on = site_open(*state, CPU BOARD("") MUTE_BOARD("unified = true;"));
    uint8_t memory[200] = {0};
    hd_buffer *first = wrap_in(&on, "board0", memory + 50, 100), *second = NULL;
    assert_refused(try_wrap(&on, memory + 50, 100, "board0", &second), "theirs", "already wraps");
    assert_refused(try_wrap(&on, memory, 51, "board0", &second), "already wraps");
    assert_refused(try_wrap(&on, memory + 149, 10, "board0", &second), "already wraps");
    assert_refused(try_wrap(&on, memory, 10, "board1", &second), "board1 works on host memory");
    assert_refused(try_wrap(&on, NULL, 10, "board0", &second), "`memory`");
    static const char *const wrong[] = {"board2", "board", "cpu0", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        hd_access access;
        assert_refused(try_wrap(&on, memory, 10, wrong[i], &second), "no memory space", wrong[i],
                       "\"host\", \"board0\", \"board1\"");
        assert_refused(hd_acquire(on.runtime, hd_read(first), wrong[i], &access),
                       "no memory space");
        assert_refused(hd_try_acquire(on.runtime, hd_read(first), wrong[i], &access), "no memory");
    }
    assert_null(second);
    wrap_in(&on, "board0", memory, 50);
    wrap_in(&on, "board0", memory + 150, 50);
    assert_ok(hd_buffer_unwrap(first));
    wrap_in(&on, "board0", memory + 50, 100);
    site_close(&on);
}

static void an_acquire_on_a_device_is_ordered_and_coherent(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *data = make_filled(&on, 100, 1);
    hd_region part = hd_range(data, 20, 30);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_HOST);
    hd_access access = acquire_in(&on, "board0", hd_readwrite(part));
    assert_ptr_equal(access.operand.data, (char *)access.place.handle + access.place.offset);
    assert_true(operand_is_all(&access.operand, 2));
    hd_task later = submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_HOST);
    assert_int_equal(hd_wait(on.runtime, later, 0), HD_BUSY);
    memset(access.operand.data, 10, 30);
    release(&on, &access);
    assert_refused(hd_release(on.runtime, &access), "");
    assert_bytes(&on, part, 11);
    assert_bytes(&on, hd_range(data, 50, 50), 3);
    assert_moved(&on, on.board, 30, 30);

    access = acquire_in(&on, "board0", hd_write(data));
    memset(access.operand.data, 20, 100);
    release(&on, &access);
    assert_bytes(&on, data, 20);
    assert_moved(&on, on.board, 0, 100);
    acquire_in(&on, "board0", hd_read(data));
    site_close(&on);
}

static void acquired_bytes_are_not_evicted(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 200;"));
    hd_buffer *kept = make_filled(&on, 100, 7), *large = make_filled(&on, 150, 0);
    hd_access access = acquire_in(&on, "board0", hd_read(kept));
    for (int i = 0; i < 5; i++) {
        hd_buffer *passing = make_filled(&on, 100, 1);
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(passing)), ON_BOARD);
        assert_bytes(&on, passing, 2);
    }
    hd_task task = submit(on.runtime, .kernel = on.rig.nothing, HD_USES(hd_read(large)), ON_BOARD);
    assert_error(hd_wait(on.runtime, task, HD_FOREVER), HD_STALLED, "room on board0",
                 "own acquire");
    assert_contains(hd_last_error()->detail, "waiting for room");
    assert_true(operand_is_all(&access.operand, 7));
    release(&on, &access);
    assert_ok(hd_wait(on.runtime, task, HD_FOREVER));
    site_close(&on);
}

static void a_task_that_waits_for_an_acquires_room_can_be_cancelled_or_outlive_it(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 200;"));
    hd_buffer *kept = make_filled(&on, 100, 7), *large = make_filled(&on, 150, 0);
    hd_access access = acquire_in(&on, "board0", hd_read(kept)), second;
    hd_task task = submit(on.runtime, .kernel = on.rig.nothing, HD_USES(hd_read(large)), ON_BOARD);
    assert_error(hd_wait(on.runtime, task, HD_FOREVER), HD_STALLED, "room on board0");
    assert_error(hd_acquire(on.runtime, hd_read(large), "board0", &second), HD_NO_MEMORY, "150",
                 "acquired");
    assert_ok(hd_cancel(on.runtime, task));
    assert_int_equal(hd_wait(on.runtime, task, HD_FOREVER), HD_CANCELLED);
    release(&on, &access);
    site_wait_for_error(&on, HD_CANCELLED, "cancelled");

    trace last = {0};
    acquire_in(&on, "board0", hd_read(kept));
    submit(on.runtime, STEP(&on, .trace = &last), HD_USES(hd_readwrite(large)), ON_BOARD);
    site_close(&on); /* which releases it */
    assert_int_equal(last.runs, 1);
}

static void an_acquire_that_is_too_large_fails_and_spoils_nothing(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 99;"));
    hd_buffer *data = make_filled(&on, 100, 7);
    hd_access access;
    assert_error(hd_acquire(on.runtime, hd_readwrite(data), "board0", &access), HD_NO_MEMORY,
                 "100 bytes", "board0", "99");
    assert_error(hd_try_acquire(on.runtime, hd_read(data), "board0", &access), HD_NO_MEMORY, "99");
    assert_bytes(&on, data, 7);
    site_close(&on);
}

static void a_try_waits_neither_for_a_task_nor_for_its_room(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 100;"));
    barrier stuck = BARRIER;
    hd_buffer *used = make_filled(&on, 100, 1), *wanted = make_filled(&on, 100, 7);
    submit(on.runtime, STEP(&on, .add = 1, .stops_at = &stuck), HD_USES(hd_readwrite(used)),
           ON_BOARD);
    latch_await(&stuck.entered, 1);
    hd_access access;
    assert_int_equal(hd_try_acquire(on.runtime, hd_read(used), "board0", &access), HD_BUSY);
    assert_error(hd_try_acquire(on.runtime, hd_read(wanted), "board0", &access), HD_BUSY, "room");
    assert_error(hd_try_acquire(on.runtime, hd_write(wanted), "board0", &access), HD_BUSY, "room");
    latch_raise(&stuck.lifted);
    access = acquire_in(&on, "board0", hd_read(wanted));
    assert_true(operand_is_all(&access.operand, 7));
    release(&on, &access);
    site_wait(&on);
    assert_ok(hd_try_acquire(on.runtime, hd_read(used), "board0", &access));
    assert_true(operand_is_all(&access.operand, 2));
    site_close(&on);
}

static void double_and_release(void *runtime, hd_status status, const hd_access *access)
{
    if (status || !access->place.handle)
        return;
    memset(access->operand.data, 2 * *(uint8_t *)access->operand.data, access->operand.width);
    hd_release(runtime, access);
}

static void a_callback_gets_its_turn_and_its_room(void **state)
{
    static const char *const devices[] = {ONE_CPU BOARD("memory_limit = 100;"),
                                          BOARD("memory_limit = 100;")};
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++) {
        site on = site_open(*state, "%s", devices[i]);
        hd_buffer *data[] = {make_filled(&on, 100, 0), make_filled(&on, 100, 0)};
        for (int k = 0; k < 10; k++) {
            submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data[k % 2])));
            assert_ok(hd_acquire_async(on.runtime, hd_readwrite(data[k % 2]), "board0",
                                       double_and_release, on.runtime));
        }
        assert_bytes(&on, data[0], 62);
        assert_bytes(&on, data[1], 62);
        site_close(&on);
    }
}

static void native_objects_are_found_by_name(void **state)
{
    site on = site_open(*state, CPU BOARD("") MUTE_BOARD(""));
    assert_true(on.board && on.other && on.board != on.other);
    static const char *const misses[][3] = {{"board0", "context", "no native object \"context\""},
                                            {"cpu0", "board", "cpu0 has no native object"},
                                            {"board2", "board", "no device \"board2\""},
                                            {NULL, "board", "no device"},
                                            {"board0", NULL, "NULL"}};
    for (size_t i = 0; i < G_N_ELEMENTS(misses); i++) {
        assert_null(hd_device_native(on.runtime, misses[i][0], misses[i][1]));
        assert_refused(hd_last_error()->code, misses[i][2]);
    }
    assert_null(hd_device_native(NULL, "board0", "board"));
    site_close(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(wrapped_device_memory_is_used_in_place_and_outside_the_limit),
        UNDER_EVERY_SCHEDULER(unwrap_drop_and_close_write_back),
        UNDER_EVERY_SCHEDULER(dropped_memory_can_be_wrapped_again_once_its_tasks_are_over),
        UNDER(wrapping_twice_or_nowhere_is_refused, "ws"),
        UNDER_EVERY_SCHEDULER(an_acquire_on_a_device_is_ordered_and_coherent),
        UNDER_EVERY_SCHEDULER(acquired_bytes_are_not_evicted),
        UNDER_EVERY_SCHEDULER(
            a_task_that_waits_for_an_acquires_room_can_be_cancelled_or_outlive_it),
        UNDER_EVERY_SCHEDULER(an_acquire_that_is_too_large_fails_and_spoils_nothing),
        UNDER_EVERY_SCHEDULER(a_callback_gets_its_turn_and_its_room),
        UNDER(native_objects_are_found_by_name, "ws"),
        UNDER_PARALLEL_SCHEDULERS(a_try_waits_neither_for_a_task_nor_for_its_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
