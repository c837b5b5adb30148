/* A handle needs no clean-up, so only the latest failures are kept for handles to report. */
#include <support/script.h>

#define KEPT 8
#define KEEPING(test) ON_RIG(test, "ws", 2, "kept_failures = " G_STRINGIFY(KEPT) ";")

/* One at a time, so that they all have the same slot. */
static hd_task run_alone(const rig *on, hd_kernel *kernel)
{
    hd_task task = submit(on->runtime, .kernel = kernel);
    assert_int_equal(hd_wait_all(on->runtime, HD_FOREVER),
                     kernel == on->failing ? HD_FAILED : HD_OK);
    return task;
}

static void fail_times(const rig *on, unsigned count)
{
    while (count--)
        run_alone(on, on->failing);
}

static void the_oldest_failure_is_forgotten_and_says_so(void **state)
{
    const rig *on = *state;
    hd_task oldest = run_alone(on, on->failing);
    hd_task second = run_alone(on, on->failing);
    fail_times(on, KEPT - 2);
    assert_error(hd_wait(on->runtime, oldest, 0), HD_FAILED, "it broke");
    fail_times(on, 1);
    assert_error(hd_wait(on->runtime, oldest, 0), HD_UNAVAILABLE, "is forgotten",
                 "runtime.kept_failures");
    assert_int_equal(hd_last_error()->task, oldest.id);
    assert_error(hd_wait(on->runtime, second, 0), HD_FAILED, "it broke");

    submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)),
           HD_AFTER(oldest));
    rig_wait_for_error(on, HD_UNAVAILABLE, "is forgotten");
}

static void a_success_is_known_for_as_long_as_a_failure(void **state)
{
    const rig *on = *state;
    hd_task before_any_failure = run_alone(on, on->nothing);
    fail_times(on, 3 * KEPT);
    hd_task among_failures = run_alone(on, on->nothing);
    fail_times(on, KEPT);
    assert_ok(hd_wait(on->runtime, among_failures, 0));
    fail_times(on, 1);
    assert_error(hd_wait(on->runtime, among_failures, 0), HD_UNAVAILABLE, "is forgotten");
    assert_ok(hd_wait(on->runtime, before_any_failure, 0));
}

static void age_counts_from_the_end(void **state)
{
    const rig *on = *state;
    beacon good = make_beacon(on, "good");
    beacon bad = make_beacon(on, "bad");
    for (int i = 0; i < 200; i++) {
        beacon dropped = make_beacon(on, NULL);
        hd_signaller_drop(on->runtime, &dropped.signaller);
    }
    beacon_signal(&good, on);
    assert_ok(hd_signal(on->runtime, &bad.signaller, HD_FAILED, "at last"));
    for (int i = 0; i < 200; i++) { /* which has both swept */
        beacon other = make_beacon(on, NULL);
        beacon_signal(&other, on);
    }
    assert_ok(hd_wait(on->runtime, good.event, 0));
    assert_error(hd_wait(on->runtime, bad.event, 0), HD_FAILED, "at last");
}

/* The access keeps them all back, so that they are swept together. */
static void earlier_failures_do_not_displace_a_later_one(void **state)
{
    const rig *on = *state;
    hd_access held = acquire(on->runtime, hd_read(on->counter));
    hd_task last;
    for (int i = 0; i < 3 * KEPT; i++)
        last = submit(on->runtime, .kernel = on->failing, HD_USES(hd_write(on->counter)));
    assert_ok(hd_release(on->runtime, &held));
    rig_wait_for_error(on, HD_FAILED, "it broke");
    fail_times(on, KEPT - 1);
    assert_error(hd_wait(on->runtime, last, 0), HD_FAILED, "it broke");
    fail_times(on, 1);
    assert_error(hd_wait(on->runtime, last, 0), HD_UNAVAILABLE, "is forgotten");
}

static void a_failure_without_a_handle_displaces_none(void **state)
{
    const rig *on = *state;
    hd_task kept = run_alone(on, on->failing);
    for (int i = 0; i < 3 * KEPT; i++)
        assert_ok(try_submit(on->runtime, .kernel = on->failing));
    submit(on->runtime, .kernel = on->failing, HD_USES(hd_write(on->counter)));
    hd_access access;
    for (int i = 0; i < 3 * KEPT; i++)
        assert_error(hd_acquire(on->runtime, hd_read(on->counter), NULL, &access), HD_FAILED,
                     "it broke");
    rig_wait_for_error(on, HD_FAILED, "it broke");
    assert_error(hd_wait(on->runtime, kept, 0), HD_FAILED, "it broke");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        KEEPING(the_oldest_failure_is_forgotten_and_says_so),
        KEEPING(a_success_is_known_for_as_long_as_a_failure),
        KEEPING(age_counts_from_the_end),
        KEEPING(earlier_failures_do_not_displace_a_later_one),
        KEEPING(a_failure_without_a_handle_displaces_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
