/* What survives a device's death, and what does not. */
#include "site.h"

#include <support/capture.h>

#define CAUSE "board0 was lost", "fell off the bus"

/* The board dies under a task that adds one, and `followers` more. Only the first has begun. */
static void die_under_a_chain(const site *on, hd_use use, unsigned followers, hd_graph *graph)
{
    static barrier stuck;
    stuck = (barrier)BARRIER;
    static detour to_board;
    hd_task start = detour_prepare(&to_board, on, graph);
    for (unsigned i = 0; i <= followers; i++)
        submit(on->runtime, STEP(on, .add = 1, .stops_at = i ? NULL : &stuck), HD_USES(use),
               HD_AFTER(start), .record = graph);
    if (graph) {
        assert_ok(hd_graph_end(graph));
        replay(&on->rig, .graph = graph, HD_BUFFERS(use.region.buffer));
    }
    detour_begin(&to_board, on);
    latch_await(&stuck.entered, 1);
    g_usleep(5000); /* for the others to follow */
    on->board->dying = true;
    latch_raise(&stuck.lifted);
    detour_end(&to_board);
}

static void a_chain_in_flight_starts_again_on_another_device(void **state)
{
    for (int replayed = 0; replayed < 2; replayed++) {
        site on = site_open(*state, ONE_CPU BOARD(""));
        hd_buffer *data = make_filled(&on, 16, 5);
        hd_graph *graph = replayed ? begin_graph(&on.rig, HD_BUFFERS(data)) : NULL;
        die_under_a_chain(&on, hd_readwrite(data), 20, graph);
        assert_bytes(&on, data, 26);
        if (graph) {
            replay(&on.rig, .graph = graph, HD_BUFFERS(data));
            assert_bytes(&on, data, 47);
        }
        hd_graph_drop(graph);
        site_close(&on);
    }
}

static void commuting_and_reducing_tasks_count_once(void **state)
{
    static const char *const sites[] = {"copy", "launch", "launch-later"};
    for (unsigned i = 0; i < 2 * G_N_ELEMENTS(sites); i++) {
        site on = site_open(*state, ONE_CPU BOARD("fail = \"%s\"; die = true;"), sites[i / 2]);
        barrier busy = BARRIER;
        submit(on.runtime, STEP(&on, .stops_at = &busy), ON_HOST);
        latch_await(&busy.entered, 1);
        for (int k = 0; k < 10; k++)
            submit(on.runtime, .kernel = on.rig.increment,
                   HD_USES(i % 2 ? hd_commute(on.rig.counter)
                                 : hd_reduce(on.rig.counter, on.rig.sum)));
        await_count(&on.board->faults, 1);
        latch_raise(&busy.lifted);
        assert_int_equal(read_number(on.runtime, on.rig.counter), 10);
        site_close(&on);
    }
}

static void only_bytes_with_no_other_copy_are_lost(void **state)
{
    site on = site_open(*state, CPU BOARD("") MUTE_BOARD(""));
    uint8_t memory[100] = {0};
    hd_buffer *data = make_wrapped(on.runtime, memory, sizeof memory);
    hd_region seen = hd_range(data, 0, 30), shared = hd_range(data, 30, 30);
    hd_region lost = hd_range(data, 60, 30), healed = hd_range(data, 90, 10);
    submit(on.runtime, SET(&on, 3), HD_USES(hd_write(data)), ON_BOARD);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(shared)), ON_OTHER);
    assert_bytes(&on, seen, 3);
    site_wait(&on);
    on.board->dying = true;

    hd_access access;
    assert_error(hd_acquire(on.runtime, hd_read(lost), NULL, &access), HD_DEVICE_LOST, CAUSE,
                 "no other copy");
    submit(on.runtime, .kernel = on.rig.nothing, HD_USES(hd_read(lost)), ON_OTHER);
    site_wait_for_error(&on, HD_DEVICE_LOST, CAUSE, "nothing", "no other copy");
    submit(on.runtime, .kernel = on.rig.nothing, .gate = &lost, ON_HOST);
    site_wait_for_error(&on, HD_DEVICE_LOST, CAUSE);
    submit(on.runtime, SET(&on, 0), HD_USES(hd_write(healed), hd_read(seen), hd_read(shared)),
           ON_OTHER);
    site_wait(&on);
    assert_error(hd_buffer_unwrap(data), HD_DEVICE_LOST, CAUSE);
    assert_true(memory_is_all(memory, 30, 3) && memory_is_all(memory + 30, 30, 4) &&
                memory_is_all(memory + 90, 10, 7));
    site_close(&on);
}

static void a_dead_device_takes_no_more_work(void **state)
{
    site on = site_open(*state, CPU BOARD("fail = \"launch\"; die = true;"));
    capture errors = capture_begin();
    for (int i = 0; i < 3; i++)
        (void)!try_submit(on.runtime, .kernel = on.rig.nothing, ON_BOARD);
    hd_status status = hd_wait_all(on.runtime, HD_FOREVER);
    g_autofree char *warning = capture_end(&errors);
    assert_error(status, HD_DEVICE_LOST, CAUSE, "loss.c");
    assert_contains(warning, CAUSE);
    assert_ptr_equal(strchr(warning, '\n'), strrchr(warning, '\n'));

    hd_access access;
    assert_error(hd_acquire(on.runtime, hd_readwrite(on.rig.counter), "board0", &access),
                 HD_DEVICE_LOST, CAUSE);
    rig_increment(&on.rig, 200);
    assert_int_equal(read_number(on.runtime, on.rig.counter), 200);
    assert_int_equal(on.board->launches, 1);
    site_close(&on);
}

static void when_every_device_is_dead_tasks_fail_and_nothing_hangs(void **state)
{
    site on = site_open(*state, BOARD("") MUTE_BOARD(""));
    hd_buffer *safe = make_filled(&on, 16, 5);
    on.board->dying = on.other->dying = true;
    hd_graph *chain = record_chain(&on.rig, 5);
    submit(on.runtime, .kernel = on.rig.nothing, HD_USES(hd_read(safe)));
    replay(&on.rig, .graph = chain, HD_BUFFERS(on.rig.counter));
    rig_increment(&on.rig, 5);
    hd_graph_drop(chain);
    site_wait_for_error(&on, HD_DEVICE_LOST, "fell off the bus");
    assert_bytes(&on, safe, 5);
    site_close(&on);
}

/* It may have changed the only copy, so running the task again could count twice. */
static void a_task_on_a_dying_unified_device_is_not_run_again(void **state)
{
    for (int replayed = 0; replayed < 2; replayed++) {
        site on = site_open(*state, ONE_CPU BOARD("unified = true;"));
        hd_buffer *data = make_filled(&on, 16, 5);
        hd_graph *graph = replayed ? begin_graph(&on.rig, HD_BUFFERS(data)) : NULL;
        die_under_a_chain(&on, hd_readwrite(data), 20, graph);
        site_wait_for_error(&on, HD_DEVICE_LOST, CAUSE);
        submit(on.runtime, SET(&on, 1), HD_USES(hd_write(data)));
        if (graph)
            replay(&on.rig, .graph = graph, HD_BUFFERS(data));
        assert_bytes(&on, data, graph ? 22 : 1);
        hd_graph_drop(graph);
        site_close(&on);
    }
}

static void closing_tells_of_wrapped_memory_that_was_lost(void **state)
{
    for (int variant = 0; variant < 3; variant++) {
        site on = site_open(*state, CPU BOARD(""));
        uint8_t memory[16] = {0};
        hd_buffer *data = NULL;
        hd_buffer_desc desc = {.size = 16, .memory = memory, .name = "results"};
        desc.space = variant == 1 ? "board0" : NULL;
        assert_ok(hd_buffer_create(on.runtime, &desc, &data));
        submit(on.runtime, SET(&on, 1), HD_USES(hd_write(data)),
               HD_ON_FAMILY(desc.space ? "cpu" : "board"));
        site_wait(&on);
        on.board->dying = true;
        if (variant == 2)
            hd_buffer_drop(data);
        assert_error(hd_close(on.runtime), HD_DEVICE_LOST, CAUSE, "results");
    }
}

/* The first board passes on what it has no room for now, and must get back what the other cannot
 * run at all. */
static void wait_for_room_beside(const char *other, bool kills_it)
{
    site on = site_open(WS, ONE_CPU BOARD("memory_limit = 2048;") "%s", other);
    if (kills_it) {
        on.other->dying = true;
        submit(on.runtime, ADD(&on, 0), ON_OTHER);
        site_wait_for_error(&on, HD_DEVICE_LOST, "board1");
    }
    hd_buffer *held = make_filled(&on, 2 * KIB, 0);
    hd_access access = acquire_in(&on, "board0", hd_read(held));
    hd_buffer *buffers[40];
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++) {
        buffers[i] = make_filled(&on, KIB, 1);
        hd_task task = submit(on.runtime, ADD(&on, 2), HD_USES(hd_readwrite(buffers[i])),
                              HD_ON_FAMILY("board"));
        assert_error(hd_wait(on.runtime, task, HD_FOREVER), HD_STALLED, "room on board0");
    }
    release(&on, &access);
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        assert_bytes(&on, buffers[i], 3);
    site_close(&on);
}

static void a_task_waits_for_room_if_the_other_device_is_of_no_use(void **state)
{
    (void)state;
    wait_for_room_beside(BOARD(""), true);
    wait_for_room_beside(BOARD("memory_limit = 512;"), false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_waits_for_room_if_the_other_device_is_of_no_use),
        UNDER_PARALLEL_SCHEDULERS(a_chain_in_flight_starts_again_on_another_device),
        UNDER_PARALLEL_SCHEDULERS(commuting_and_reducing_tasks_count_once),
        UNDER_EVERY_SCHEDULER(only_bytes_with_no_other_copy_are_lost),
        UNDER_EVERY_SCHEDULER(a_dead_device_takes_no_more_work),
        UNDER_EVERY_SCHEDULER(when_every_device_is_dead_tasks_fail_and_nothing_hangs),
        UNDER_PARALLEL_SCHEDULERS(a_task_on_a_dying_unified_device_is_not_run_again),
        UNDER_EVERY_SCHEDULER(closing_tells_of_wrapped_memory_that_was_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
