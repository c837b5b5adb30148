/* The core's side of the scheduler interface, seen from a double. */
#include <support/capture.h>
#include <support/rig.h>

#define DOUBLE(options) "{ plugin = \"double\"; " options " }"

static void run_a_chain(const char *scheduler, unsigned length)
{
    static const char *const options[] = {"", "spin = \"0 s\";", "window = 4;"};
    for (unsigned workers = 1; workers <= 3; workers++) {
        for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
            rig on = rig_open(scheduler, workers, options[i]);
            rig_increment(&on, length);
            assert_int_equal(read_number(on.runtime, on.counter), length);
            rig_close(&on);
        }
    }
}

static void a_batching_scheduler_is_flushed(void **state)
{
    (void)state;
    run_a_chain(DOUBLE("batch = 8;"), 100);
}

static void one_that_wakes_nobody_is_flushed_before_a_stall_is_declared(void **state)
{
    (void)state;
    run_a_chain(DOUBLE("batch = 8; wakes = false;"), 100);
    rig on = rig_open(DOUBLE("batch = 8; wakes = false;"), 2, "");
    rig_increment(&on, 100);
    assert_ok(hd_wait_all(on.runtime, 100000 * MILLISECOND));
    rig_close(&on);
}

static void one_that_waits_for_its_alarm_is_not_stalled(void **state)
{
    (void)state;
    run_a_chain(DOUBLE("delay = \"1 ms\";"), 6);
}

static void a_dropped_task_fails_the_wait(void **state)
{
    (void)state;
    rig on = rig_open(DOUBLE("drop = \"nothing\";"), 2, "");
    hd_task lost = submit(on.runtime, .kernel = on.nothing, HD_USES(hd_write(on.counter)));
    hd_task behind = submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(on.counter)));
    hd_task apart = submit(on.runtime, .kernel = on.increment);
    assert_ok(hd_wait(on.runtime, apart, HD_FOREVER));
    assert_error(hd_wait(on.runtime, lost, HD_FOREVER), HD_STALLED, "scheduler \"double\"",
                 "task 1 (nothing", "protocol.c");
    assert_error(hd_wait(on.runtime, behind, 100000 * MILLISECOND), HD_STALLED,
                 "wait for task 2 (increment", "can never end: task 1 (nothing",
                 "scheduler \"double\" withholds");
    assert_contains(hd_last_error()->detail, "digraph", "t0 -> t2;", "t2 -> t1;", "is ready");
    assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_STALLED, "task 1 (nothing");
    assert_error(hd_close(on.runtime), HD_STALLED, "task 1 (nothing");
}

static void a_dropped_commute_task_fails_the_wait_for_its_peer(void **state)
{
    (void)state;
    rig on = rig_open(DOUBLE("drop = \"nothing\";"), 1, "");
    submit(on.runtime, .kernel = on.nothing, HD_USES(hd_commute(on.counter)));
    hd_task peer = submit(on.runtime, .kernel = on.increment, HD_USES(hd_commute(on.counter)));
    assert_error(hd_wait(on.runtime, peer, HD_FOREVER), HD_STALLED, "scheduler \"double\"",
                 "wait for task 2 (increment", "can never end: task 1 (nothing");
    assert_contains(hd_last_error()->detail, "its turn at a commute region");
    assert_error(hd_close(on.runtime), HD_STALLED, "scheduler \"double\"");
}

static void release_at_once(void *runtime, hd_status status, const hd_access *access)
{
    if (!status)
        (void)hd_release(runtime, access);
}

/* Seven that are handed out, with the fold and the callback, and three that never are. */
static void submit_one_of_each(const rig *on)
{
    hd_runtime *runtime = on->runtime;
    hd_buffer *zero = make_zeroed(runtime, 8);
    hd_region closed = hd_whole(zero);
    hd_access held = acquire(runtime, hd_readwrite(on->counter));
    hd_task unwanted = submit(runtime, .kernel = on->nothing, HD_AFTER(held.task));
    assert_ok(hd_cancel(runtime, unwanted));
    submit(runtime, .kernel = on->nothing, .gate = &closed);
    hd_task failed = submit(runtime, .kernel = on->failing);
    submit(runtime, .kernel = on->nothing, HD_AFTER(failed));
    submit(runtime, .kernel = on->nothing, .blocks = 5);
    submit(runtime, .kernel = on->increment, HD_USES(hd_commute(on->counter)));
    submit(runtime, .kernel = on->increment, HD_USES(hd_commute(on->counter)), HD_ON_WORKER(1));
    submit(runtime, .kernel = on->increment, HD_USES(hd_reduce(on->counter, on->sum)));
    assert_ok(hd_acquire_async(runtime, hd_read(on->counter), NULL, release_at_once, runtime));
    hd_buffer_drop(zero);
    assert_ok(hd_release(runtime, &held));
}

static void every_task_goes_through_its_stages_once(void **state)
{
    (void)state;
    rig on = rig_open(DOUBLE("tally = true;"), 3, "window = 32;");
    capture warnings = capture_begin();
    for (int round = 0; round < 100; round++)
        submit_one_of_each(&on);
    uint64_t total = read_number(on.runtime, on.counter);
    hd_status status = hd_close(on.runtime);
    g_autofree char *text = capture_end(&warnings);
    assert_int_equal(total, 300);
    assert_int_equal(status, HD_CANCELLED);
    assert_contains(text, "1000 submitted, 700 ready, 700 finished, 300 cancelled");
    assert_null(strstr(text, "breach"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batching_scheduler_is_flushed),
        cmocka_unit_test(one_that_wakes_nobody_is_flushed_before_a_stall_is_declared),
        cmocka_unit_test(one_that_waits_for_its_alarm_is_not_stalled),
        cmocka_unit_test(a_dropped_task_fails_the_wait),
        cmocka_unit_test(a_dropped_commute_task_fails_the_wait_for_its_peer),
        cmocka_unit_test(every_task_goes_through_its_stages_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
