/* What a failure, a cancellation or an elision tells the program. */
#include <support/rig.h>

#include <sched.h>

static void assert_is_the_failure(hd_status status, hd_task task)
{
    assert_error(status, HD_FAILED, "(failing, submitted at caller.c:42) failed on cpu0: it broke");
    const hd_error *error = hd_last_error();
    assert_int_equal(error->task, task.id);
    assert_string_equal(error->kernel, "failing");
    assert_string_equal(error->file, "caller.c");
    assert_int_equal(error->line, 42);
    assert_string_equal(error->device, "cpu0");
    assert_string_equal(error->detail, "it broke");
}

static void every_waiter_gets_the_details(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_access access;
    hd_task failed =
        submit_at(on.runtime, &(hd_task_desc){.kernel = on.failing, HD_USES(hd_write(on.counter))},
                  "caller.c", 42);
    hd_task reader = submit(on.runtime, .kernel = on.nothing, HD_USES(hd_read(on.counter)));
    assert_is_the_failure(hd_wait(on.runtime, reader, HD_FOREVER), failed);
    assert_is_the_failure(hd_wait(on.runtime, failed, 0), failed);
    assert_is_the_failure(hd_acquire(on.runtime, hd_read(on.counter), NULL, &access), failed);
    assert_is_the_failure(hd_wait_all(on.runtime, HD_FOREVER), failed);
    rig_wait(&on);

    /* Its slot has served many other tasks by now. */
    for (int i = 0; i < 3000; i++)
        submit(on.runtime, .kernel = on.nothing);
    hd_task follower = submit(on.runtime, .kernel = on.nothing, HD_AFTER(failed));
    assert_is_the_failure(hd_wait(on.runtime, failed, 0), failed);
    assert_is_the_failure(hd_wait(on.runtime, follower, HD_FOREVER), failed);
    assert_is_the_failure(hd_buffer_unwrap(on.counter), failed);
    assert_is_the_failure(hd_close(on.runtime), failed);
}

static void the_cause_is_the_earliest_in_serial_order_not_in_time(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_buffer *other = make_zeroed(on.runtime, 8);
    hd_access held = acquire(on.runtime, hd_read(on.counter));
    hd_task first = submit(on.runtime, .kernel = on.failing, HD_USES(hd_write(on.counter)));
    hd_task second = submit(on.runtime, .kernel = on.failing, HD_USES(hd_write(other)));
    hd_task both =
        submit(on.runtime, .kernel = on.nothing, HD_USES(hd_read(other), hd_read(on.counter)));
    assert_error(hd_wait(on.runtime, second, HD_FOREVER), HD_FAILED, "it broke");
    assert_ok(hd_release(on.runtime, &held));
    assert_error(hd_wait(on.runtime, both, HD_FOREVER), HD_FAILED, "it broke");
    assert_int_equal(hd_last_error()->task, first.id);
    assert_error(hd_close(on.runtime), HD_FAILED, "it broke");
    assert_int_equal(hd_last_error()->task, first.id);
}

static void a_write_heals_exactly_what_it_covers(void **state)
{
    for (int swept = 0; swept < 2; swept++) {
        rig on = rig_open(*state, 2, "");
        hd_buffer *b = make_zeroed(on.runtime, 200);
        g_autoptr(GString) ran = g_string_new(NULL);
        submit(on.runtime, .kernel = on.failing, HD_USES(hd_write(hd_range(b, 0, 100))));
        if (swept)
            assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_FAILED, "it broke");
        submit(on.runtime, .kernel = on.nothing, HD_USES(hd_write(hd_range(b, 0, 50))));
        const hd_region reads[] = {hd_range(b, 0, 50), hd_range(b, 50, 1), hd_range(b, 99, 1),
                                   hd_range(b, 100, 100), hd_whole(b)};
        for (size_t i = 0; i < G_N_ELEMENTS(reads); i++)
            submit(on.runtime, .kernel = on.note, HD_USES(hd_read(reads[i]), hd_write(on.counter)),
                   NOTE(ran, 'a' + i));
        assert_error(hd_close(on.runtime), HD_FAILED, "it broke");
        assert_string_equal(ran->str, "ad");
    }
}

static hd_status return_code(const hd_call *call)
{
    return *(const hd_status *)call->args;
}

/* Codes that describe a wait or an elision would mislead as the outcome of a task. */
static void a_bare_code_fails_the_task(void **state)
{
    (void)state;
    static const hd_status codes[][2] = {{HD_FAILED, HD_FAILED},  {HD_IO, HD_IO},
                                         {HD_BUSY, HD_FAILED},    {99, 99},
                                         {HD_TIMEOUT, HD_FAILED}, {HD_INTERRUPTED, HD_FAILED},
                                         {HD_STALLED, HD_FAILED}, {HD_ELIDED, HD_FAILED}};
    rig on = rig_plain(1);
    hd_kernel *kernel = make_kernel(on.runtime, "terse", return_code);
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        submit(on.runtime, .kernel = kernel, HD_ARGS(&codes[i][0]));
        assert_error(hd_wait_all(on.runtime, HD_FOREVER), codes[i][1], "(terse", "gave no reason",
                     hd_status_name(codes[i][0]));
    }
    rig_close(&on);
}

static void a_failing_reducer_spoils_the_region(void **state)
{
    for (int in_combine = 0; in_combine < 2; in_combine++) {
        rig on = rig_open(*state, 2, "");
        hd_reducer *broken;
        hd_access access;
        assert_ok(hd_reducer_create(on.runtime, in_combine ? on.nothing : on.failing,
                                    in_combine ? on.failing : on.nothing, &broken));
        for (int i = 0; i < 5; i++)
            submit(on.runtime, .kernel = on.nothing, HD_USES(hd_reduce(on.counter, broken)));
        assert_error(hd_acquire(on.runtime, hd_read(hd_range(on.counter, 7, 1)), NULL, &access),
                     HD_FAILED, "it broke", "failures.c");
        assert_error(hd_close(on.runtime), HD_FAILED, "it broke");
    }
}

static void scratch_that_cannot_be_had_fails_the_task(void **state)
{
    (void)state;
    rig on = rig_plain(1);
    submit(on.runtime, .kernel = on.nothing, .scratch_size = SIZE_MAX);
    assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_NO_MEMORY, "(nothing", "bytes of scratch");
    submit(on.runtime, .kernel = on.nothing, .scratch_size = 100);
    rig_close(&on);
}

static void a_task_that_has_not_started_is_cancelled(void **state)
{
    rig on = rig_open(*state, 1, "");
    g_autoptr(GString) ran = g_string_new(NULL);
    blockade busy;
    blockade_begin(&busy, &on);
    hd_task ready = submit(on.runtime, .kernel = on.note, NOTE(ran, 'r'));
    hd_task waiting = submit(on.runtime, .kernel = on.note, HD_AFTER(busy.task), NOTE(ran, 'w'));
    hd_task follower = submit(on.runtime, .kernel = on.note, HD_AFTER(waiting), NOTE(ran, 'f'));
    hd_task spared = submit(on.runtime, .kernel = on.note, NOTE(ran, 's'));
    assert_ok(hd_cancel(on.runtime, waiting));
    assert_ok(hd_cancel(on.runtime, ready));
    blockade_lift(&busy);
    assert_error(hd_wait(on.runtime, follower, HD_FOREVER), HD_CANCELLED, "was cancelled");
    assert_int_equal(hd_last_error()->task, waiting.id);
    assert_ok(hd_wait(on.runtime, spared, HD_FOREVER));
    assert_ok(hd_cancel(on.runtime, spared));
    assert_ok(hd_wait(on.runtime, spared, 0));
    assert_error(hd_close(on.runtime), HD_CANCELLED, "was cancelled");
    assert_int_equal(hd_last_error()->task, ready.id);
    assert_string_equal(ran->str, "s");
}

static hd_status run_until_cancelled(const hd_call *call)
{
    const signal_args *args = call->args;
    latch_raise(args->raised);
    while (!hd_cancel_requested(call))
        sched_yield();
    return HD_CANCELLED;
}

static void a_running_task_sees_the_request(void **state)
{
    rig on = rig_open(*state, 1, "");
    hd_kernel *kernel = make_kernel(on.runtime, "endless", run_until_cancelled);
    latch started = LATCH;
    hd_task task = submit(on.runtime, .kernel = kernel, .blocks = 9, SIGNAL(&started, NULL, 0));
    latch_await(&started, 1);
    assert_ok(hd_cancel(on.runtime, task));
    assert_error(hd_close(on.runtime), HD_CANCELLED, "(endless", "was cancelled");
    assert_int_equal(latch_count(&started), 1);
}

static void an_elided_task_spoils_only_what_it_would_have_written(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_buffer *output = make_unwritten(on.runtime, "output", 8);
    hd_region closed = hd_whole(make_zeroed(on.runtime, 3));
    g_autoptr(GString) ran = g_string_new(NULL);
    hd_access access;
    rig_increment(&on, 1);
    hd_task gated = submit(on.runtime, .kernel = on.note, .gate = &closed, NOTE(ran, 'g'),
                           HD_USES(hd_write(output), hd_readwrite(on.counter)));
    hd_task reader =
        submit(on.runtime, .kernel = on.note, HD_USES(hd_read(output)), NOTE(ran, 'r'));
    submit(on.runtime, .kernel = on.note, HD_AFTER(gated, reader), NOTE(ran, 'f'));
    assert_ok(hd_wait(on.runtime, gated, HD_FOREVER));
    assert_error(hd_acquire(on.runtime, hd_read(output), NULL, &access), HD_ELIDED, "was elided");
    assert_int_equal(hd_last_error()->task, gated.id);
    assert_int_equal(read_number(on.runtime, on.counter), 1);
    rig_close(&on);
    assert_string_equal(ran->str, "f");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(every_waiter_gets_the_details),
        UNDER_EVERY_SCHEDULER(the_cause_is_the_earliest_in_serial_order_not_in_time),
        UNDER_EVERY_SCHEDULER(a_write_heals_exactly_what_it_covers),
        cmocka_unit_test(a_bare_code_fails_the_task),
        UNDER_EVERY_SCHEDULER(a_failing_reducer_spoils_the_region),
        cmocka_unit_test(scratch_that_cannot_be_had_fails_the_task),
        UNDER_EVERY_SCHEDULER(a_task_that_has_not_started_is_cancelled),
        UNDER_EVERY_SCHEDULER(a_running_task_sees_the_request),
        UNDER_EVERY_SCHEDULER(an_elided_task_spoils_only_what_it_would_have_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
