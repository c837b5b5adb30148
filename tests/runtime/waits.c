/* Waits that try, time out, can never end, or go on for long. */
#include <support/capture.h>
#include <support/rig.h>

#define AGES (100000 * MILLISECOND)

static void a_try_and_a_timed_wait_leave_the_work_going(void **state)
{
    rig on = rig_open(*state, 2, "");
    blockade busy;
    assert_ok(hd_wait_all(on.runtime, 0));
    blockade_begin(&busy, &on);
    rig_increment(&on, 3);
    assert_error(hd_wait(on.runtime, busy.task, 0), HD_BUSY, "(signal", "has not finished");
    assert_error(hd_wait_all(on.runtime, 0), HD_BUSY, "has not finished");
    gint64 began_us = g_get_monotonic_time();
    assert_error(hd_wait(on.runtime, busy.task, 10 * MILLISECOND), HD_TIMEOUT, "(signal",
                 "in time");
    assert_true(g_get_monotonic_time() - began_us >= 9999);
    assert_error(hd_wait_all(on.runtime, 1), HD_TIMEOUT, "in time");
    blockade_lift(&busy);
    assert_ok(hd_wait(on.runtime, busy.task, HD_FOREVER - 1));
    assert_ok(hd_wait_all(on.runtime, AGES));
    assert_ok(hd_wait(on.runtime, busy.task, 0));
    assert_int_equal(read_number(on.runtime, on.counter), 3);
    rig_close(&on);
}

/* If it ran the task, it could not come back before the task ends. */
static void a_timed_wait_runs_no_task(void **state)
{
    rig on = rig_open(*state, 1, "");
    latch timed_out = LATCH;
    submit(on.runtime, .kernel = on.signal, SIGNAL(NULL, &timed_out, 1));
    assert_error(hd_wait_all(on.runtime, MILLISECOND), HD_TIMEOUT, "(signal");
    latch_raise(&timed_out);
    rig_close(&on);
}

static void a_wait_that_times_out_keeps_the_failure_for_the_next(void **state)
{
    rig on = rig_open(*state, 2, "");
    blockade busy;
    hd_task failed = submit(on.runtime, .kernel = on.failing);
    assert_error(hd_wait(on.runtime, failed, HD_FOREVER), HD_FAILED, "it broke");
    blockade_begin(&busy, &on);
    assert_error(hd_wait_all(on.runtime, MILLISECOND), HD_TIMEOUT, "(signal");
    blockade_lift(&busy);
    assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_FAILED, "it broke");
    rig_close(&on);
}

static void a_wait_behind_the_callers_own_acquire_fails(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_access held = acquire(on.runtime, hd_readwrite(on.counter));
    rig_increment(&on, 2);
    hd_task last = submit(on.runtime, .kernel = on.nothing, HD_USES(hd_read(on.counter)));
    assert_error(hd_wait(on.runtime, held.task, HD_FOREVER), HD_STALLED, "own acquire");
    assert_error(hd_wait(on.runtime, last, HD_FOREVER), HD_STALLED, "wait for task 4 (nothing",
                 "needs task 1 (acquire", "own acquire");
    assert_error(hd_wait(on.runtime, last, AGES), HD_STALLED, "own acquire");
    assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_STALLED, "own acquire");
    assert_error(hd_buffer_unwrap(on.counter), HD_STALLED, "own acquire");
    assert_int_equal(hd_last_error()->task, 0);
    assert_ok(hd_release(on.runtime, &held));
    assert_int_equal(read_number(on.runtime, on.counter), 2);
    rig_close(&on);
}

static void an_acquire_that_stalled_holds_and_spoils_nothing(void **state)
{
    static const hd_mode modes[] = {HD_READ, HD_READWRITE};
    rig on = rig_open(*state, 2, "");
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        hd_access held = acquire(on.runtime, hd_readwrite(on.counter)), second;
        assert_error(
            hd_acquire(on.runtime, hd_use_of(hd_whole(on.counter), modes[i], NULL), NULL, &second),
            HD_STALLED, "own acquire");
        rig_increment(&on, 1);
        assert_ok(hd_release(on.runtime, &held));
        assert_int_equal(read_number(on.runtime, on.counter), i + 1);
    }
    rig_close(&on);
}

static void a_write_acquire_behind_the_callers_own_leaves_no_trace(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_buffer *fresh = make_unwritten(on.runtime, "fresh", 16);
    hd_region half = hd_range(fresh, 0, 8);
    hd_access held = acquire(on.runtime, hd_write(half)), second;
    *(uint64_t *)held.operand.data = 6;
    assert_error(hd_acquire(on.runtime, hd_write(fresh), NULL, &second), HD_STALLED,
                 "task 1 (acquire)", "own acquire");
    assert_contains(hd_last_error()->detail, "digraph", "t0 -> t1;");
    assert_ok(hd_release(on.runtime, &held));
    assert_refused(try_submit(on.runtime, .kernel = on.nothing, HD_USES(hd_read(fresh))),
                   "bytes 8 to 15", "no earlier task writes");
    assert_int_equal(submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(half))).id, 2);
    assert_int_equal(read_number(on.runtime, fresh), 7);
    assert_ok(hd_buffer_unwrap(fresh));
    rig_close(&on);
}

typedef struct visitor {
    const rig *on;
    hd_access access;
    hd_status status;
} visitor;

static void *acquire_and_leave(void *argument)
{
    visitor *self = argument;
    self->status = hd_acquire(self->on->runtime, hd_write(self->on->counter), NULL, &self->access);
    return NULL;
}

static void *wait_briefly(void *argument)
{
    visitor *self = argument;
    self->status = hd_wait_all(self->on->runtime, 20 * MILLISECOND);
    return NULL;
}

static hd_status visit(visitor *self, void *(*body)(void *))
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, body, self), 0);
    pthread_join(thread, NULL);
    return self->status;
}

/* The second thread is likely to get the first one's stack and pthread_t. */
static void a_new_thread_does_not_own_an_old_ones_acquire(void **state)
{
    rig on = rig_open(*state, 2, "");
    visitor other = {.on = &on};
    assert_int_equal(visit(&other, acquire_and_leave), HD_OK);
    assert_int_equal(visit(&other, wait_briefly), HD_TIMEOUT);
    assert_ok(hd_release(on.runtime, &other.access));
    rig_close(&on);
}

static void an_old_failure_does_not_hide_a_new_one(void **state)
{
    rig on = rig_open(*state, 2, "");
    submit(on.runtime, .kernel = on.failing, HD_USES(hd_write(on.counter)));
    rig_wait_for_error(&on, HD_FAILED, "task 1 (failing");
    rig_increment(&on, 1);
    submit(on.runtime, .kernel = on.failing);
    rig_wait_for_error(&on, HD_FAILED, "task 3 (failing");
    rig_increment(&on, 1);
    rig_wait_for_error(&on, HD_FAILED, "task 1 (failing");
    rig_close(&on);
}

typedef struct holder {
    const rig *on;
    latch holding;
    const capture *warnings; /* it lets go once something has been reported */
    hd_status status;
} holder;

static void await_report(const capture *warnings)
{
    capture_await(warnings, "no task has finished");
}

static void *hold_until_reported(void *argument)
{
    holder *self = argument;
    hd_access access;
    self->status = hd_acquire(self->on->runtime, hd_write(self->on->counter), NULL, &access);
    latch_raise(&self->holding);
    await_report(self->warnings);
    if (!self->status)
        self->status = hd_release(self->on->runtime, &access);
    return NULL;
}

static void another_threads_acquire_is_reported_and_waited_for(void **state)
{
    rig on = rig_open(*state, 2, "stall_timeout = \"10 ms\";");
    capture warnings = capture_begin();
    holder other = {&on, LATCH, &warnings, HD_OK};
    pthread_t thread;
    pthread_create(&thread, NULL, hold_until_reported, &other);
    latch_await(&other.holding, 1);
    rig_increment(&on, 1);
    hd_status status = hd_wait_all(on.runtime, HD_FOREVER);
    pthread_join(thread, NULL);
    g_autofree char *text = capture_end(&warnings);
    assert_ok(status);
    assert_ok(other.status);
    assert_contains(text, "for 0.01 s", "waiting for task 2 (increment",
                    "task 1 (acquire) has not been released");
    rig_close(&on);
}

static hd_status block_until_reported(const hd_call *call)
{
    await_report(call->args);
    return HD_OK;
}

/* One worker: the first task blocks on something of its own, and the second is ready behind it. */
static void a_long_silence_is_reported_not_failed(void **state)
{
    rig on = rig_open(*state, 1, "stall_timeout = \"50 ms\";");
    hd_kernel *stuck = make_kernel(on.runtime, "stuck", block_until_reported);
    capture warnings = capture_begin();
    submit(on.runtime, .kernel = stuck, HD_ARGS(&warnings));
    submit(on.runtime, .kernel = on.nothing);
    hd_status status = hd_wait_all(on.runtime, AGES);
    g_autofree char *text = capture_end(&warnings);
    assert_ok(status);
    assert_contains(text, "task 1 (stuck, submitted at", "waits.c", ") is running on worker 0",
                    "task 2 (nothing", ") is ready, with no free worker");
    rig_close(&on);
}

/* In reverse order nothing runs before the wait, so the waiter borrows the only worker. */
static void a_silence_is_reported_when_the_waiter_itself_is_stuck(void **state)
{
    (void)state;
    rig on = rig_open("{ plugin = \"debug\"; order = \"reverse\"; patience = \"1000 s\"; }", 1,
                      "stall_timeout = \"50 ms\";");
    hd_kernel *stuck = make_kernel(on.runtime, "stuck", block_until_reported);
    capture warnings = capture_begin();
    submit(on.runtime, .kernel = stuck, HD_ARGS(&warnings));
    g_usleep(10000);
    hd_status status = hd_wait_all(on.runtime, HD_FOREVER);
    g_autofree char *text = capture_end(&warnings);
    assert_ok(status);
    assert_contains(text, "the program is waiting for task 1 (stuck", ") is running on worker 0");
    rig_close(&on);
}

static void a_stall_timeout_of_zero_reports_nothing(void **state)
{
    rig on = rig_open(*state, 1, "stall_timeout = \"0 s\";");
    blockade busy;
    blockade_begin(&busy, &on);
    capture warnings = capture_begin();
    hd_status status = hd_wait_all(on.runtime, 20 * MILLISECOND);
    g_autofree char *text = capture_end(&warnings);
    blockade_lift(&busy);
    assert_int_equal(status, HD_TIMEOUT);
    assert_string_equal(text, "");
    rig_close(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(a_try_and_a_timed_wait_leave_the_work_going),
        UNDER_EVERY_SCHEDULER(a_timed_wait_runs_no_task),
        UNDER_EVERY_SCHEDULER(a_wait_that_times_out_keeps_the_failure_for_the_next),
        UNDER_EVERY_SCHEDULER(a_wait_behind_the_callers_own_acquire_fails),
        UNDER_EVERY_SCHEDULER(an_acquire_that_stalled_holds_and_spoils_nothing),
        UNDER_EVERY_SCHEDULER(a_write_acquire_behind_the_callers_own_leaves_no_trace),
        UNDER_EVERY_SCHEDULER(a_new_thread_does_not_own_an_old_ones_acquire),
        UNDER_EVERY_SCHEDULER(an_old_failure_does_not_hide_a_new_one),
        UNDER_EVERY_SCHEDULER(another_threads_acquire_is_reported_and_waited_for),
        UNDER(a_stall_timeout_of_zero_reports_nothing, "ws"),
        UNDER_EVERY_SCHEDULER(a_long_silence_is_reported_not_failed),
        cmocka_unit_test(a_silence_is_reported_when_the_waiter_itself_is_stuck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
