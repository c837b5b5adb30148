/* What a task can ask for on the host works on a device too. */
#include "site.h"

#include <heddle/scope.h>

static hd_status count_in_scratch(const hd_call *call)
{
    require((uintptr_t)call->scratch % 64 == 0 && call->scratch_size == 100);
    require(call->block_count == 5);
    memset(call->scratch, 1, call->scratch_size);
    ((uint8_t *)call->operands[0].data)[call->block] += (uint8_t)(call->block + 1);
    ((uintptr_t *)context_of(call))[call->block] = (uintptr_t)call->scratch;
    return HD_OK;
}

static void each_block_runs_once_with_scratch_of_its_own(void **state)
{
    static const char *const devices[] = {BOARD(""), BOARD("unified = true;")};
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++) {
        site on = site_open(*state, "%s", devices[i]);
        hd_buffer *counts = make_filled(&on, 5, 0);
        uintptr_t scratch[5];
        submit(on.runtime, SCRIPT(&on.rig, count_in_scratch, scratch),
               HD_USES(hd_readwrite(counts)), .blocks = 5, .scratch_size = 100);
        for (uint8_t block = 0; block < 5; block++) {
            assert_bytes(&on, hd_range(counts, block, 1), block + 1);
            assert_true(!block || scratch[block] >= scratch[block - 1] + 100);
        }
        assert_int_equal(on.board->launches, 1);
        site_close(&on);
    }
}

static hd_status expect_an_empty_operand(const hd_call *call)
{
    require(call->operand_count == 1 && !call->operands[0].width && !call->places[0].handle);
    return HD_OK;
}

static void an_empty_operand_takes_no_room(void **state)
{
    site on = site_open(*state, BOARD(""));
    submit(on.runtime, SCRIPT(&on.rig, expect_an_empty_operand, NULL),
           HD_USES(hd_readwrite(hd_range(on.rig.counter, 4, 0))));
    assert_moved(&on, on.board, 0, 0);
    assert_int_equal(on.board->allocations, 0);
    site_close(&on);
}

static void a_gate_that_a_device_wrote_decides(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *flags = make_filled(&on, 100, 9), *data = make_filled(&on, 16, 0);
    hd_buffer *left_out = make_filled(&on, 16, 0);
    hd_region gate = hd_range(flags, 10, 4);
    for (uint8_t i = 0; i < 10; i++) {
        submit(on.runtime, SET(&on, i % 2), HD_USES(hd_write(flags)), ON_BOARD);
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), .gate = &gate, ON_BOARD);
        submit(on.runtime, ADD(&on, 10), HD_USES(hd_readwrite(data)), ON_BOARD);
    }
    assert_moved(&on, on.board, 16, 40);
    submit(on.runtime, SET(&on, 0), HD_USES(hd_write(flags)), ON_BOARD);
    submit(on.runtime, SET(&on, 1), HD_USES(hd_write(left_out)), .gate = &gate, ON_BOARD);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data), hd_read(left_out)), ON_BOARD);
    assert_bytes(&on, data, 105);
    site_close(&on);
}

static const char *const mixes[] = {
    CPU BOARD("queues = 2;") MUTE_BOARD(""),
    BOARD("memory_limit = 8;") MUTE_BOARD("unified = true;"),
    BOARD("queues = 4;"),
};

/* Every worker in turn increments the counter, between two writers on the board. */
static void assert_adds_up(const char *scheduler, hd_mode mode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(mixes); i++) {
        site on = site_open(scheduler, "%s", mixes[i]);
        hd_use shared =
            hd_use_of(hd_whole(on.rig.counter), mode, mode == HD_REDUCE ? on.rig.sum : NULL);
        hd_use alone = hd_readwrite(on.rig.counter);
        submit(on.runtime, .kernel = on.rig.increment, HD_USES(alone), ON_BOARD);
        for (uint32_t k = 0; k < 60; k++)
            submit(on.runtime, .kernel = on.rig.increment, HD_USES(shared),
                   HD_ON_WORKER(k % (uint32_t)hd_worker_count(on.runtime)));
        submit(on.runtime, .kernel = on.rig.increment, HD_USES(alone), ON_BOARD);
        assert_int_equal(read_number(on.runtime, on.rig.counter), 62);
        assert_in_range(on.board->launches, 17, 62);
        site_close(&on);
    }
}

static void devices_take_turns_at_a_commute_region(void **state)
{
    assert_adds_up(*state, HD_COMMUTE);
}

static void devices_reduce_together(void **state)
{
    assert_adds_up(*state, HD_REDUCE);
}

static void scope_scratch_lives_and_dies_on_the_device(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *total = make_filled(&on, 100, 0);
    for (int round = 0; round < 10; round++) {
        hd_scope *scope;
        assert_ok(hd_scope_create(on.runtime, "round", &scope));
        for (int i = 0; i < 3; i++) {
            hd_buffer *scratch;
            assert_ok(hd_scope_scratch(scope, 100, &scratch));
            submit(on.runtime, SET(&on, 2), HD_USES(hd_write(scratch)), .scope = scope, ON_BOARD);
            submit(on.runtime, ADD(&on, 0), HD_USES(hd_readwrite(total), hd_read(scratch)),
                   .scope = scope, ON_BOARD);
            if (i == 0)
                hd_buffer_drop(scratch);
        }
        hd_scope_close(scope);
        assert_moved(&on, on.board, round ? 0 : 100, 0);
    }
    assert_bytes(&on, total, 60);
    assert_in_range(on.board->most_in_use, 200, 400);
    site_close(&on);
}

/* Were it still there, evicting it would write into memory that is freed, or another's. */
static void released_scratch_is_never_written_back(void **state)
{
    site on = site_open(*state, CPU BOARD("memory_limit = 100;"));
    hd_buffer *crowd = make_filled(&on, 100, 0), *scratch;
    hd_scope *scope;
    assert_ok(hd_scope_create(on.runtime, NULL, &scope));
    assert_ok(hd_scope_scratch(scope, 100, &scratch));
    submit(on.runtime, SET(&on, 2), HD_USES(hd_write(scratch)), .scope = scope, ON_BOARD);
    hd_scope_close(scope);
    site_wait(&on);
    submit(on.runtime, SET(&on, 1), HD_USES(hd_write(crowd)), ON_BOARD);
    assert_moved(&on, on.board, 0, 0);
    site_close(&on);
}

static void graph_scratch_stays_on_the_device(void **state)
{
    site on = site_open(*state, CPU BOARD("queues = 2;"));
    hd_buffer *data[] = {make_filled(&on, 100, 1), make_filled(&on, 100, 2)};
    hd_graph *graph = begin_graph(&on.rig, HD_BUFFERS(data[0]));
    for (int i = 0; i < 2; i++) {
        hd_buffer *scratch = make_graph_scratch(graph, 100);
        submit(on.runtime, SET(&on, 1), HD_USES(hd_write(scratch), hd_read(data[0])), ON_BOARD,
               .record = graph);
        submit(on.runtime, SET(&on, 1), HD_USES(hd_write(data[0]), hd_read(scratch)), ON_BOARD,
               .record = graph);
        hd_buffer_drop(scratch);
    }
    assert_ok(hd_graph_end(graph));
    for (int i = 0; i < 20; i++)
        replay(&on.rig, .graph = graph, HD_BUFFERS(data[i % 2]));
    hd_graph_drop(graph);
    assert_moved(&on, on.board, 200, 0);
    assert_bytes(&on, data[0], 41);
    assert_bytes(&on, data[1], 42);
    site_close(&on);
}

static hd_status delegate(const hd_call *call)
{
    const site *on = context_of(call);
    require_child(call, NULL, ADD(on, 1), HD_USES(hd_readwrite(hd_call_region(call, 0))), ON_BOARD);
    return HD_OK;
}

static void a_parent_that_delegates_brings_nothing_home(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_kernel *parent =
        kernel_with(&on, .name = "parent", .cpu = script_run, .flags = HD_KERNEL_DELEGATES);
    hd_buffer *data = make_filled(&on, 100, 0);
    for (int i = 0; i < 10; i++)
        submit(on.runtime, .kernel = parent, HD_ARGS(&(script_args){delegate, &on.rig, &on}),
               HD_USES(hd_readwrite(data)));
    assert_moved(&on, on.board, 100, 0);
    assert_bytes(&on, data, 10);
    site_close(&on);
}

static hd_status wait_for_a_child(const hd_call *call, int way)
{
    const site *on = context_of(call);
    hd_use all = hd_readwrite(hd_call_region(call, 0));
    hd_scope *scope = NULL;
    hd_task child;
    hd_access access;
    size_t index;
    if (way == 0)
        require_ok(hd_scope_create(on->runtime, NULL, &scope));
    require_child(call, &child, ADD(on, 1), HD_USES(all), .scope = scope, ON_BOARD);
    if (way == 0)
        require_ok(hd_scope_wait(scope, HD_FOREVER));
    else if (way == 1)
        require_ok(hd_wait(on->runtime, child, HD_FOREVER));
    else if (way == 2)
        require_ok(hd_wait_any(on->runtime, &child, 1, HD_FOREVER, &index));
    else if (way == 3)
        require_ok(hd_wait_all(on->runtime, HD_FOREVER));
    else
        require_ok(hd_acquire(on->runtime, all, NULL, &access) ?: hd_release(on->runtime, &access));
    hd_scope_close(scope);
    return HD_OK;
}

static hd_status alternate_with_children(const hd_call *call)
{
    const hd_operand *data = call->operands;
    for (int way = 0; way < 5; way++) {
        memset(data->data, 10 * way, data->width);
        require_ok(wait_for_a_child(call, way));
        require(operand_is_all(data, (uint8_t)(10 * way + 1)));
    }
    memset(data->data, 99, data->width);
    return HD_OK;
}

static void a_parent_has_its_data_back_after_any_wait(void **state)
{
    site on = site_open(*state, ONE_CPU BOARD(""));
    hd_buffer *data = make_filled(&on, 100, 0);
    submit(on.runtime, WAITING_SCRIPT(&on.rig, alternate_with_children, &on),
           HD_USES(hd_readwrite(data)));
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_BOARD);
    assert_bytes(&on, data, 100);
    site_close(&on);
}

static hd_status change_what_a_child_read(const hd_call *call)
{
    const site *on = context_of(call);
    for (int i = 1; i <= 3; i++) {
        memset(call->operands[1].data, i, call->operands[1].width);
        require_child(
            call, NULL, ADD(on, 0), ON_BOARD,
            HD_USES(hd_readwrite(hd_call_region(call, 0)), hd_read(hd_call_region(call, 1))));
        require_ok(hd_wait_all(on->runtime, HD_FOREVER));
    }
    return HD_OK;
}

static hd_status lend_own_memory(const hd_call *call)
{
    const site *on = context_of(call);
    uint8_t local[16] = {0};
    hd_buffer *wrapped;
    require_ok(hd_buffer_wrap(on->runtime, local, sizeof local, &wrapped));
    require_child(call, NULL, SET(on, 4), HD_USES(hd_write(wrapped)), ON_BOARD);
    require_ok(hd_buffer_unwrap(wrapped));
    require(memory_is_all(local, sizeof local, 4));
    return HD_OK;
}

static void a_parent_feeds_its_children(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *total = make_filled(&on, 16, 0), *input = make_unwritten(on.runtime, NULL, 16);
    submit(on.runtime, WAITING_SCRIPT(&on.rig, change_what_a_child_read, &on),
           HD_USES(hd_readwrite(total), hd_write(input)));
    submit(on.runtime, WAITING_SCRIPT(&on.rig, lend_own_memory, &on));
    assert_bytes(&on, total, 6);
    site_close(&on);
}

static void devices_alone_run_all_but_the_hosts_kernels(void **state)
{
    site on = site_open(*state, BOARD("") MUTE_BOARD("memory_limit = 8;"));
    hd_graph *chain = record_chain(&on.rig, 10);
    for (int i = 0; i < 5; i++) {
        rig_increment(&on.rig, 10);
        replay(&on.rig, .graph = chain, HD_BUFFERS(on.rig.counter));
    }
    hd_graph_drop(chain);
    assert_int_equal(read_number(on.runtime, on.rig.counter), 100);
    assert_int_equal(on.board->launches + on.other->launches, 100);
    assert_refused(try_submit(on.runtime, WAITING_SCRIPT(&on.rig, delegate, &on)),
                   "no device can run it", "board0", "board1", "only on a host device");
    assert_int_equal(hd_worker_count(on.runtime), 2);
    assert_string_equal(hd_worker(on.runtime, 1)->engine, "driver");
    assert_int_equal(hd_worker(on.runtime, 1)->memory_size, 8);
    site_close(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(each_block_runs_once_with_scratch_of_its_own),
        UNDER(an_empty_operand_takes_no_room, "ws"),
        UNDER_EVERY_SCHEDULER(a_gate_that_a_device_wrote_decides),
        UNDER_EVERY_SCHEDULER(devices_take_turns_at_a_commute_region),
        UNDER_EVERY_SCHEDULER(devices_reduce_together),
        UNDER_EVERY_SCHEDULER(scope_scratch_lives_and_dies_on_the_device),
        UNDER_EVERY_SCHEDULER(released_scratch_is_never_written_back),
        UNDER_EVERY_SCHEDULER(graph_scratch_stays_on_the_device),
        UNDER_EVERY_SCHEDULER(a_parent_that_delegates_brings_nothing_home),
        UNDER_EVERY_SCHEDULER(a_parent_has_its_data_back_after_any_wait),
        UNDER_EVERY_SCHEDULER(a_parent_feeds_its_children),
        UNDER_EVERY_SCHEDULER(devices_alone_run_all_but_the_hosts_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
