/* A device's memory is pooled, and kept within its limits by evicting and writing back. */
#include "site.h"

static void allocations_are_reused(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    for (int i = 0; i < 100; i++) {
        hd_buffer *data = make_unwritten(on.runtime, NULL, 500);
        submit(on.runtime, SET(&on, 1), HD_USES(hd_write(data)), .scratch_size = 100, ON_BOARD);
        hd_buffer_drop(data);
        site_wait(&on);
    }
    assert_int_equal(on.board->launches, 100);
    assert_int_equal(on.board->allocations, 2);
    site_close(&on);
}

static void a_device_that_holds_one_task_gets_through_a_thousand(void **state)
{
    enum {
        SIZE = 64,
        TASKS = 1000,
        BUFFERS = 7
    };
    site on = site_open(*state, CPU BOARD("memory_limit = %d; queues = 2;"), 3 * SIZE);
    hd_buffer *buffers[BUFFERS];
    uint8_t values[BUFFERS];
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = make_filled(&on, SIZE, values[i] = (uint8_t)i);
    for (int i = 0; i < TASKS; i++) {
        int sum = i * 3 % BUFFERS, a = (sum + 1 + i % 2) % BUFFERS, b = (sum + 3 + i % 3) % BUFFERS;
        submit(on.runtime, SET(&on, 1), ON_BOARD,
               HD_USES(hd_write(buffers[sum]), hd_read(buffers[a]), hd_read(buffers[b])));
        values[sum] = (uint8_t)(1 + values[a] + values[b]);
    }
    for (int i = 0; i < BUFFERS; i++)
        assert_bytes(&on, buffers[i], values[i]);
    assert_in_range(on.board->copies[HD_QUEUE_IN], 1, 2 * TASKS);
    assert_in_range(on.board->copies[HD_QUEUE_OUT], 1, TASKS);
    assert_int_equal(on.board->most_in_use, 3 * SIZE);
    assert_int_equal(on.board->allocations, 3);
    site_close(&on);
}

static void one_byte_too_many_runs_elsewhere_or_fails_at_once(void **state)
{
    site on = site_open(*state, BOARD("memory_limit = 1000;") MUTE_BOARD(""));
    hd_buffer *a = make_filled(&on, 600, 1), *fits = make_filled(&on, 400, 2);
    hd_buffer *too_big = make_filled(&on, 401, 3);
    submit(on.runtime, ADD(&on, 0), HD_USES(hd_readwrite(a), hd_read(fits)), ON_BOARD);
    for (int i = 0; i < 20; i++)
        submit(on.runtime, ADD(&on, 0), HD_USES(hd_readwrite(a), hd_read(too_big)));
    assert_bytes(&on, a, 63);
    assert_int_equal(on.other->launches, 20);
    assert_moved(&on, on.board, 1000, 600);

    submit(on.runtime, ADD(&on, 0), HD_USES(hd_readwrite(a), hd_read(too_big)), ON_BOARD);
    site_wait_for_error(&on, HD_NO_MEMORY, "step", "1001 bytes", "board0", "1000");
    submit(on.runtime, .kernel = on.rig.nothing, .scratch_size = SIZE_MAX - 3, ON_BOARD);
    site_wait_for_error(&on, HD_NO_MEMORY, "board0", "1000");
    assert_moved(&on, on.board, 0, 0);
    site_close(&on);
}

static void a_task_that_is_too_large_for_all_fails(void **state)
{
    site on = site_open(*state, BOARD("memory_limit = 100;") MUTE_BOARD("memory_limit = 100;"));
    submit(on.runtime, ADD(&on, 0), HD_USES(hd_readwrite(make_filled(&on, 101, 0))));
    site_wait_for_error(&on, HD_NO_MEMORY, "101 bytes", "100");
    site_close(&on);
}

static void the_oldest_goes_and_only_changes_are_written_back(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 200;"));
    hd_buffer *clean = make_filled(&on, 100, 1), *dirty = make_filled(&on, 100, 2);
    hd_buffer *third = make_filled(&on, 100, 3);
    hd_use order[] = {hd_read(clean), hd_read(dirty), hd_write(hd_range(dirty, 10, 30)),
                      hd_read(third), hd_read(dirty), hd_read(clean),
                      hd_read(third)};
    static const uint64_t moved[][2] = {{100, 0}, {100, 0}, {0, 0},   {100, 0},
                                        {0, 0},   {100, 0}, {100, 30}};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        hd_task_desc desc = {SET(&on, 9), HD_USES(order[i]), ON_BOARD};
        desc.kernel = order[i].mode == HD_READ ? on.rig.nothing : on.step;
        assert_ok(hd_submit(on.runtime, &desc, NULL));
        assert_moved(&on, on.board, moved[i][0], moved[i][1]);
    }
    assert_bytes(&on, hd_range(dirty, 10, 30), 9);
    assert_bytes(&on, hd_range(dirty, 40, 60), 2);
    assert_moved(&on, on.board, 0, 0);
    site_close(&on);
}

/* Tiles of a matrix of 64 by 64 bytes, with the host at work among them. */
static void sweep_tiles(const site *on)
{
    hd_buffer *matrix = make_filled(on, 4096, 0);
    for (size_t i = 0; i < 48; i++) {
        hd_region tile = hd_box(matrix, i % 16 / 4 * 1024 + i % 4 * 16, 16, 16, 64);
        submit(on->runtime, ADD(on, 1), HD_USES(hd_readwrite(tile)), .scratch_size = i % 3 * 20,
               ON_BOARD);
        submit(on->runtime, ADD(on, 1), HD_USES(hd_readwrite(tile)),
               HD_ON_FAMILY(i % 5 ? "board" : "cpu"));
    }
    assert_bytes(on, matrix, 6);
}

static void the_limit_counts_alignment_and_padding(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 1100; alignment = 512; padding = 32;"));
    sweep_tiles(&on);
    assert_int_equal(on.board->most_in_use, 2 * (512 + 32));
    hd_buffer *odd = make_filled(&on, 1025, 0);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(odd)), ON_BOARD);
    site_wait_for_error(&on, HD_NO_MEMORY, "1568 bytes", "1100");
    site_close(&on);
}

static void no_allocation_passes_the_largest(void **state)
{
    site on = site_open(*state, CPU BOARD("largest = 256;"));
    sweep_tiles(&on);
    assert_in_range(on.board->most_in_use, 4096, on.board->allocations * 256);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(make_filled(&on, 257, 0))), ON_BOARD);
    site_wait_for_error(&on, HD_NO_MEMORY, "257 bytes in one piece", "256");
    site_close(&on);
}

static void a_device_with_less_than_it_claims_is_made_to_do(void **state)
{
    site on = site_open(*state, CPU BOARD("room = 700;"));
    sweep_tiles(&on);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(make_filled(&on, 701, 0))), ON_BOARD);
    site_wait_for_error(&on, HD_NO_MEMORY, "701", "another program has the rest");
    site_close(&on);
}

static void spare_memory_of_other_sizes_gives_way(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 1000;"));
    for (size_t size = 100; size <= 1000; size += 50) {
        hd_buffer *data = make_filled(&on, size, 1);
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_BOARD);
        assert_bytes(&on, data, 2);
        hd_buffer_drop(data);
    }
    assert_int_equal(on.board->most_in_use, 1000);
    site_close(&on);
}

/* The context is the row and column in operand 0 at which operand 1 starts. */
static hd_status write_one_and_read_the_other(const hd_call *call)
{
    const size_t *corner = context_of(call);
    const hd_operand *written = call->operands;
    ((uint8_t *)written->data)[corner[0] * written->pitch + corner[1]] = 77;
    require(*(uint8_t *)call->operands[1].data == 77);
    require(call->places[0].handle == call->places[1].handle);
    return HD_OK;
}

static void overlapping_operands_alias_in_tight_memory(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 800;"));
    hd_buffer *data = make_filled(&on, 4096, 1);
    struct {
        hd_region written, read;
        size_t corner[2];
    } cases[] = {
        {hd_range(data, 3000, 100), hd_range(data, 3060, 100), {0, 60}},
        {hd_box(data, 0, 16, 16, 64), hd_box(data, 520, 16, 16, 64), {8, 8}},
        {hd_box(data, 2048, 16, 4, 64), hd_range(data, 2116, 100), {1, 4}},
        {hd_box(data, 3500, 8, 4, 48), hd_box(data, 3550, 8, 4, 80), {1, 2}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        /* This leaves one of them on the board, changed, and in a shape of its own. */
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(cases[i].read)), ON_BOARD);
        submit(on.runtime, SCRIPT(&on.rig, write_one_and_read_the_other, cases[i].corner),
               HD_USES(hd_readwrite(cases[i].written), hd_read(cases[i].read)), ON_BOARD);
        site_wait(&on);
        assert_bytes(&on, hd_range(data, cases[i].read.offset, 1), 77);
        assert_bytes(&on, hd_range(data, cases[i].read.offset + 1, 7), 2);
        assert_bytes(&on, hd_range(data, cases[i].written.offset, 2), 1);
    }
    assert_in_range(on.board->most_in_use, 1, 800);
    site_close(&on);
}

static void a_replay_finds_operands_that_moved_or_were_evicted(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 300;") MUTE_BOARD(""));
    hd_buffer *total = make_filled(&on, 100, 0), *input = make_filled(&on, 100, 1);
    hd_buffer *crowd = make_filled(&on, 300, 0), *other_total = make_filled(&on, 100, 100);
    hd_graph *graph = begin_graph(&on.rig, HD_BUFFERS(total, input));
    hd_buffer *twice = make_graph_scratch(graph, 100);
    submit(on.runtime, SET(&on, 0), HD_USES(hd_write(twice), hd_read(input), hd_read(input)),
           ON_BOARD, .record = graph);
    submit(on.runtime, ADD(&on, 0), HD_USES(hd_readwrite(total), hd_read(twice)), ON_BOARD,
           .record = graph);
    assert_ok(hd_graph_end(graph));

    replay(&on.rig, .graph = graph, HD_BUFFERS(total, input));
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(crowd)), ON_BOARD);
    site_wait(&on);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(crowd)), ON_BOARD);
    site_wait(&on);
    replay(&on.rig, .graph = graph, HD_BUFFERS(total, input));
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(input)), ON_HOST);
    replay(&on.rig, .graph = graph, HD_BUFFERS(total, input));
    submit(on.runtime, ADD(&on, 10), HD_USES(hd_readwrite(total)), ON_OTHER);
    replay(&on.rig, .graph = graph, HD_BUFFERS(total, input));
    replay(&on.rig, .graph = graph, HD_BUFFERS(other_total, total));
    hd_graph_drop(graph);
    assert_bytes(&on, total, 2 + 2 + 4 + 10 + 4);
    assert_bytes(&on, other_total, 100 + 2 * 22);
    assert_bytes(&on, crowd, 2);
    assert_int_equal(on.board->most_in_use, 300);
    site_close(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(allocations_are_reused),
        UNDER_EVERY_SCHEDULER(a_device_that_holds_one_task_gets_through_a_thousand),
        UNDER(a_device_that_holds_one_task_gets_through_a_thousand, "heft"),
        UNDER(a_device_that_holds_one_task_gets_through_a_thousand, "scout"),
        UNDER_EVERY_SCHEDULER(one_byte_too_many_runs_elsewhere_or_fails_at_once),
        UNDER_EVERY_SCHEDULER(a_task_that_is_too_large_for_all_fails),
        UNDER_EVERY_SCHEDULER(the_oldest_goes_and_only_changes_are_written_back),
        UNDER_EVERY_SCHEDULER(the_limit_counts_alignment_and_padding),
        UNDER_EVERY_SCHEDULER(no_allocation_passes_the_largest),
        UNDER_EVERY_SCHEDULER(a_device_with_less_than_it_claims_is_made_to_do),
        UNDER_EVERY_SCHEDULER(spare_memory_of_other_sizes_gives_way),
        UNDER_EVERY_SCHEDULER(overlapping_operands_alias_in_tight_memory),
        UNDER_EVERY_SCHEDULER(a_replay_finds_operands_that_moved_or_were_evicted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
