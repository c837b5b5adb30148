/* Dependent tasks follow each other on a queue, and the host rests meanwhile. */
#include "site.h"

#include <support/capture.h>

#include <stdlib.h>

/* A task on the board that adds one, and is stuck once this returns. */
static hd_task begin_stuck(const site *on, barrier *stuck, hd_buffer *data, bool fails)
{
    hd_task task = submit(on->runtime, STEP(on, .add = 1, .stops_at = stuck, .fails = fails),
                          HD_USES(hd_readwrite(data)), ON_BOARD);
    latch_await(&stuck->entered, 1);
    return task;
}

static hd_task add_ones(const site *on, hd_buffer *data, unsigned count, hd_graph *graph)
{
    hd_task last = {0};
    while (count--)
        last =
            submit(on->runtime, ADD(on, 1), HD_USES(hd_readwrite(data)), ON_BOARD, .record = graph);
    return last;
}

static void a_chain_is_queued_before_its_head_ends(void **state)
{
    site on = site_open(*state, CPU BOARD("queues = 3;"));
    barrier head = BARRIER;
    hd_buffer *data = make_filled(&on, 16, 0);
    begin_stuck(&on, &head, data, false);
    add_ones(&on, data, 999, NULL);
    await_count(&on.board->deepest, 100);
    latch_raise(&head.lifted);
    assert_moved(&on, on.board, 16, 0);
    assert_bytes(&on, data, 1000 % 256);
    assert_int_equal(on.board->launches, 1000);
    site_close(&on);
}

static void a_replay_is_queued_before_its_head_ends(void **state)
{
    site on = site_open(*state, CPU BOARD("queues = 3;"));
    barrier head = BARRIER;
    hd_buffer *data = make_filled(&on, 16, 0);
    hd_graph *graph = begin_graph(&on.rig, HD_BUFFERS(data));
    submit(on.runtime, STEP(&on, .stops_at = &head), HD_USES(hd_readwrite(data)), ON_BOARD,
           .record = graph);
    add_ones(&on, data, 400, graph);
    assert_ok(hd_graph_end(graph));
    for (int i = 0; i < 3; i++)
        replay(&on.rig, .graph = graph, HD_BUFFERS(data));
    hd_graph_drop(graph);
    await_count(&on.board->deepest, 100);
    latch_raise(&head.lifted);
    assert_moved(&on, on.board, 16, 0);
    assert_bytes(&on, data, 1200 % 256);
    site_close(&on);
}

static void without_the_schedulers_leave_nothing_is_queued_early(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *data = make_filled(&on, 16, 0);
    hd_graph *graph = begin_graph(&on.rig, HD_BUFFERS(data));
    add_ones(&on, data, 50, graph);
    assert_ok(hd_graph_end(graph));
    add_ones(&on, data, 50, NULL);
    replay(&on.rig, .graph = graph, HD_BUFFERS(data));
    hd_graph_drop(graph);
    assert_bytes(&on, data, 100);
    assert_int_equal(on.board->deepest, 1);
    site_close(&on);
}

static void a_task_that_joins_two_queues_waits_for_both(void **state)
{
    site on = site_open(*state, CPU BOARD("queues = 2;"));
    barrier left = BARRIER, right = BARRIER;
    hd_buffer *a = make_filled(&on, 16, 10), *b = make_filled(&on, 16, 20);
    hd_task first = begin_stuck(&on, &left, a, false);
    begin_stuck(&on, &right, b, false);
    hd_task join = submit(on.runtime, ADD(&on, 0), HD_USES(hd_readwrite(a), hd_read(b)), ON_BOARD);
    latch_raise(&left.lifted);
    assert_ok(hd_wait(on.runtime, first, HD_FOREVER));
    assert_int_equal(hd_wait(on.runtime, join, 10 * MILLISECOND), HD_TIMEOUT);
    latch_raise(&right.lifted);
    assert_bytes(&on, a, 32);
    site_close(&on);
}

static void the_middle_of_a_chain_can_be_waited_for(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    barrier head = BARRIER, tail = BARRIER;
    hd_buffer *data = make_filled(&on, 16, 0);
    begin_stuck(&on, &head, data, false);
    hd_task middle = add_ones(&on, data, 5, NULL);
    submit(on.runtime, STEP(&on, .stops_at = &tail), HD_USES(hd_readwrite(data)), ON_BOARD);
    latch_raise(&head.lifted);
    assert_ok(hd_wait(on.runtime, middle, HD_FOREVER));
    latch_raise(&tail.lifted);
    assert_bytes(&on, data, 6);
    site_close(&on);
}

static bool chains(const char *scheduler)
{
    return g_str_equal(scheduler, WS);
}

static void a_failure_in_a_chain_flows_with_the_data(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    barrier head = BARRIER;
    hd_buffer *data = make_filled(&on, 100, 0), *copy = make_filled(&on, 100, 0);
    hd_buffer *healed_copy = make_filled(&on, 50, 0);
    hd_region front = hd_range(data, 0, 50);
    hd_task culprit = begin_stuck(&on, &head, data, true);
    hd_task skipped[] = {
        submit(on.runtime, STEP(&on, .fails = true), HD_USES(hd_readwrite(data)), ON_BOARD),
        submit(on.runtime, SET(&on, 0), HD_USES(hd_write(copy), hd_read(data)), ON_BOARD),
        submit(on.runtime, .kernel = on.rig.nothing, HD_AFTER(culprit), ON_BOARD),
        submit(on.runtime, .kernel = on.rig.failing, HD_USES(hd_read(data)), ON_BOARD)};
    submit(on.runtime, SET(&on, 7), HD_USES(hd_write(front)), ON_BOARD);
    submit(on.runtime, SET(&on, 1), HD_USES(hd_write(healed_copy), hd_read(front)), ON_BOARD);
    await_count(&on.board->launches, chains(*state) ? 7 : 1);
    latch_raise(&head.lifted);
    for (size_t i = 0; i < G_N_ELEMENTS(skipped); i++) {
        assert_error(hd_wait(on.runtime, skipped[i], HD_FOREVER), HD_FAILED, "it tripped");
        assert_int_equal(hd_last_error()->task, culprit.id);
        assert_string_equal(hd_last_error()->device, "board0");
    }
    site_wait_for_error(&on, HD_FAILED, "step", "queues.c", "it tripped");
    assert_bytes(&on, healed_copy, 8);
    hd_access access;
    assert_error(hd_acquire(on.runtime, hd_read(copy), NULL, &access), HD_FAILED, "it tripped");
    assert_error(hd_acquire(on.runtime, hd_read(hd_range(data, 50, 1)), "board0", &access),
                 HD_FAILED, "it tripped");
    site_wait_for_error(&on, HD_FAILED, "it tripped");
    site_close(&on);
}

static void a_failure_in_a_replay_spares_the_next(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    hd_buffer *data = make_filled(&on, 16, 0), *apart = make_filled(&on, 16, 0);
    hd_graph *graph = begin_graph(&on.rig, HD_BUFFERS(data, apart), .scalars_size = sizeof(bool));
    hd_task first =
        submit(on.runtime, SET(&on, 1), HD_USES(hd_write(data)), ON_BOARD, .record = graph);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_BOARD, .record = graph,
           HD_BINDINGS({offsetof(step_args, fails), 0, sizeof(bool)}));
    add_ones(&on, data, 5, graph);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(apart)), HD_AFTER(first), ON_BOARD,
           .record = graph);
    assert_ok(hd_graph_end(graph));
    for (uint8_t round = 1; round <= 10; round++) {
        bool fails = round % 2;
        replay(&on.rig, .graph = graph, HD_BUFFERS(data, apart), HD_SCALARS(&fails));
        assert_bytes(&on, apart, round);
        if (fails)
            site_wait_for_error(&on, HD_FAILED, "it tripped");
        else
            assert_bytes(&on, data, 7);
    }
    hd_graph_drop(graph);
    site_close(&on);
}

static void a_cancelled_task_takes_the_rest_of_its_chain_with_it(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    barrier head = BARRIER;
    trace cancelled_one = {0}, next_one = {0};
    hd_buffer *data = make_filled(&on, 16, 0), *early = make_filled(&on, 16, 0);
    hd_access start = acquire(on.runtime, hd_read(data));
    submit(on.runtime, STEP(&on, .add = 1, .stops_at = &head), HD_USES(hd_readwrite(data)),
           ON_BOARD);
    submit(on.runtime, SET(&on, 0), HD_USES(hd_write(early), hd_read(data)), ON_BOARD);
    hd_task cancelled = submit(on.runtime, STEP(&on, .trace = &cancelled_one),
                               HD_USES(hd_readwrite(data)), ON_BOARD);
    hd_task next =
        submit(on.runtime, STEP(&on, .trace = &next_one), HD_USES(hd_readwrite(data)), ON_BOARD);
    assert_ok(hd_cancel(on.runtime, cancelled));
    release(&on, &start);
    latch_await(&head.entered, 1);
    latch_raise(&head.lifted);
    assert_error(hd_wait(on.runtime, next, HD_FOREVER), HD_CANCELLED, "cancelled");
    assert_int_equal(hd_last_error()->task, cancelled.id);
    assert_int_equal(cancelled_one.runs + next_one.runs, 0);
    assert_bytes(&on, early, 1);
    site_wait_for_error(&on, HD_CANCELLED, "cancelled");
    site_close(&on);
}

/* What is on a queue has started, so it may yet succeed. */
static void cancelling_a_queued_task_leaves_a_consistent_outcome(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    barrier head = BARRIER;
    hd_buffer *data = make_filled(&on, 16, 0);
    begin_stuck(&on, &head, data, false);
    hd_task cancelled = add_ones(&on, data, 3, NULL), last = add_ones(&on, data, 3, NULL);
    await_count(&on.board->launches, 7);
    assert_ok(hd_cancel(on.runtime, cancelled));
    latch_raise(&head.lifted);
    hd_status outcome = hd_wait(on.runtime, cancelled, HD_FOREVER);
    assert_true(outcome == HD_OK || outcome == HD_CANCELLED);
    assert_int_equal(hd_wait(on.runtime, last, HD_FOREVER), outcome);
    assert_int_equal(hd_wait_all(on.runtime, HD_FOREVER), outcome);
    if (!outcome)
        assert_bytes(&on, data, 7);
    site_close(&on);
}

/* A slow machine only makes for fewer polls in a given time. */
static void a_pending_task_is_seldom_polled(void **state)
{
    site on = site_open(*state, CPU BOARD("") MUTE_BOARD(""));
    barrier stuck = BARRIER;
    hd_task task = submit(on.runtime, STEP(&on, .stops_at = &stuck), ON_BOARD);
    submit(on.runtime, STEP(&on, .stops_at = &stuck), ON_OTHER);
    latch_await(&stuck.entered, 2);
    g_usleep(80000);
    gint64 begin = g_get_monotonic_time();
    on.board->polls = on.other->polls = 0;
    assert_int_equal(hd_wait(on.runtime, task, 120 * MILLISECOND), HD_TIMEOUT);
    uint64_t polls[] = {on.board->polls, on.other->polls};
    gint64 most = 4 + (g_get_monotonic_time() - begin) / 4000;
    latch_raise(&stuck.lifted);
    site_wait(&on);
    assert_in_range(polls[0], 0, most);
    assert_in_range(polls[1], 0, most);

    on.board->polls = on.other->polls = 0;
    g_usleep(20000);
    assert_int_equal(on.board->polls + on.other->polls, 0);
    site_close(&on);
}

static void a_silent_device_is_reported_and_the_wait_goes_on(void **state)
{
    site on = site_open_with(*state, "stall_timeout = \"20 ms\";", CPU BOARD(""));
    barrier stuck = BARRIER;
    hd_buffer *data = make_filled(&on, 16, 0);
    hd_task task = begin_stuck(&on, &stuck, data, false);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_HOST);
    await_dump(&on.rig, "is first on a queue of board0");
    char *text = NULL;
    assert_ok(hd_dump(on.runtime, HD_DUMP_TEXT, &text));
    capture errors = capture_begin();
    hd_status waited = hd_wait_all(on.runtime, 200 * MILLISECOND);
    g_autofree char *report = capture_end(&errors);
    latch_raise(&stuck.lifted);
    assert_bytes(&on, data, 2);
    assert_int_equal(waited, HD_TIMEOUT);
    g_autofree char *name = g_strdup_printf("task %" G_GUINT64_FORMAT " (step", (guint64)task.id);
    assert_contains(text, name, "queue", "board0");
    assert_contains(report, "no task has finished", name, "queue", "board0");
    free(text);
    site_close(&on);
}

static void a_dump_finds_the_task_that_a_replay_is_stuck_at(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    barrier stuck = BARRIER;
    hd_graph *graph = begin_graph(&on.rig, .name = "plan");
    hd_task first = submit(on.runtime, .kernel = on.rig.nothing, ON_BOARD, .record = graph);
    submit(on.runtime, STEP(&on, .stops_at = &stuck), HD_AFTER(first), ON_BOARD, .record = graph);
    assert_ok(hd_graph_end(graph));
    replay(&on.rig, .graph = graph);
    hd_graph_drop(graph);
    await_dump(&on.rig, "(step) is first on a queue of board0");
    latch_raise(&stuck.lifted);
    site_wait(&on);
    await_dump(&on.rig, "no task is unfinished");
    site_close(&on);
}

typedef struct flood {
    const site *on;
    hd_buffer *data;
    _Atomic uint64_t submitted;
    hd_status outcome;
} flood;

static void *submit_and_wait(void *argument)
{
    flood *self = argument;
    for (; !self->outcome && self->submitted < 100; self->submitted++)
        self->outcome = try_submit(self->on->runtime, ADD(self->on, 1),
                                   HD_USES(hd_readwrite(self->data)), ON_BOARD);
    if (!self->outcome)
        self->outcome = hd_wait_all(self->on->runtime, HD_FOREVER);
    return NULL;
}

static void a_busy_device_is_no_stall_and_the_window_stays(void **state)
{
    static const char *const devices[] = {CPU BOARD(""), CPU MUTE_BOARD(""), BOARD("")};
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++) {
        site on = site_open_with(*state, "window = 8;", "%s", devices[i]);
        barrier stuck = BARRIER;
        flood more = {.on = &on, .data = make_filled(&on, 16, 0)};
        begin_stuck(&on, &stuck, more.data, false);
        pthread_t submitter;
        assert_int_equal(pthread_create(&submitter, NULL, submit_and_wait, &more), 0);
        await_count(&more.submitted, 7);
        g_usleep(40000);
        uint64_t submitted = more.submitted;
        latch_raise(&stuck.lifted);
        pthread_join(submitter, NULL);
        assert_in_range(submitted, 7, 8);
        assert_int_equal(more.outcome, HD_OK);
        assert_bytes(&on, more.data, 101);
        site_close(&on);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER(a_chain_is_queued_before_its_head_ends, "ws"),
        UNDER(a_replay_is_queued_before_its_head_ends, "ws"),
        UNDER(without_the_schedulers_leave_nothing_is_queued_early, "fifo"),
        UNDER(without_the_schedulers_leave_nothing_is_queued_early, "debug"),
        UNDER_PARALLEL_SCHEDULERS(a_task_that_joins_two_queues_waits_for_both),
        UNDER_PARALLEL_SCHEDULERS(the_middle_of_a_chain_can_be_waited_for),
        UNDER_PARALLEL_SCHEDULERS(a_failure_in_a_chain_flows_with_the_data),
        UNDER_EVERY_SCHEDULER(a_failure_in_a_replay_spares_the_next),
        UNDER_PARALLEL_SCHEDULERS(a_cancelled_task_takes_the_rest_of_its_chain_with_it),
        UNDER(cancelling_a_queued_task_leaves_a_consistent_outcome, "ws"),
        UNDER_PARALLEL_SCHEDULERS(a_pending_task_is_seldom_polled),
        UNDER_PARALLEL_SCHEDULERS(a_silent_device_is_reported_and_the_wait_goes_on),
        UNDER_PARALLEL_SCHEDULERS(a_dump_finds_the_task_that_a_replay_is_stuck_at),
        UNDER_PARALLEL_SCHEDULERS(a_busy_device_is_no_stall_and_the_window_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
