/* Events, their signallers, and the kernels and threads that block on them. */
#include <support/script.h>

static void an_event_ends_once_with_its_signallers_words(void **state)
{
    const rig *on = *state;
    beacon mail = make_beacon(on, "mail");
    hd_signaller copy;
    assert_ok(hd_signaller_copy(on->runtime, &mail.signaller, &copy));
    assert_error(hd_wait(on->runtime, mail.event, 0), HD_BUSY, "(mail)");
    assert_error(hd_wait(on->runtime, mail.event, MILLISECOND), HD_TIMEOUT, "(mail)");
    rig_wait(on);
    assert_ok(hd_signal(on->runtime, &copy, HD_IO, "the line is down"));
    beacon_signal(&mail, on);
    assert_refused(hd_signal(on->runtime, &copy, HD_OK, NULL), "used up");
    /* Both before and after its slot has been recycled. */
    for (int round = 0; round < 200; round++) {
        assert_error(hd_wait(on->runtime, mail.event, 0), HD_IO, "(mail) failed",
                     "the line is down");
        assert_string_equal(hd_last_error()->detail, "the line is down");
        beacon other = make_beacon(on, NULL);
        beacon_signal(&other, on);
        assert_ok(hd_wait(on->runtime, other.event, HD_FOREVER));
    }
}

static void dropping_the_last_signaller_fails_the_event(void **state)
{
    const rig *on = *state;
    beacon mail = make_beacon(on, "mail");
    hd_signaller copy;
    hd_task waiting = submit(on->runtime, WAITING_SCRIPT(on, wait_for_beacon, &mail));
    assert_ok(hd_signaller_copy(on->runtime, &mail.signaller, &copy));
    hd_signaller_drop(on->runtime, &mail.signaller);
    hd_signaller_drop(on->runtime, &mail.signaller);
    assert_error(hd_wait(on->runtime, mail.event, 0), HD_BUSY, "(mail)");
    hd_signaller_drop(on->runtime, &copy);
    assert_error(hd_wait(on->runtime, mail.event, 0), HD_FAILED, "last signaller was dropped");
    rig_wait_for_error(on, HD_FAILED, "(waiting script", "(mail)", "last signaller was dropped");
    assert_int_equal(hd_last_error()->task, waiting.id);
}

static void a_late_signaller_cannot_end_another_event(void **state)
{
    const rig *on = *state;
    beacon old = make_beacon(on, NULL), fresh[200];
    hd_signaller late[2];
    for (int i = 0; i < 2; i++)
        assert_ok(hd_signaller_copy(on->runtime, &old.signaller, &late[i]));
    beacon_signal(&old, on);
    for (size_t i = 0; i < G_N_ELEMENTS(fresh); i++)
        fresh[i] = make_beacon(on, NULL);
    assert_ok(hd_signal(on->runtime, &late[0], HD_FAILED, NULL));
    hd_signaller_drop(on->runtime, &late[1]);
    assert_ok(hd_wait(on->runtime, old.event, 0));
    for (size_t i = 0; i < G_N_ELEMENTS(fresh); i++) {
        assert_error(hd_wait(on->runtime, fresh[i].event, 0), HD_BUSY, "event");
        beacon_signal(&fresh[i], on);
    }
}

static void misuse_is_refused(void **state)
{
    const rig *on = *state;
    beacon mail = make_beacon(on, NULL);
    hd_signaller forged = {submit(on->runtime, .kernel = on->nothing)}, empty = {0};
    size_t index;
    assert_refused(hd_event_create(on->runtime, NULL, NULL, &empty), "NULL");
    assert_refused(hd_signal(on->runtime, &forged, HD_OK, NULL), "not an event's");
    assert_refused(hd_signaller_copy(on->runtime, &empty, &forged), "empty");
    assert_refused(hd_signaller_copy(on->runtime, &mail.signaller, NULL), "NULL");
    assert_refused(hd_cancel(on->runtime, mail.event), "cannot be cancelled");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_AFTER(mail.event)),
                   "hd_suspend");
    assert_refused(hd_wait_any(on->runtime, &mail.event, 0, 0, &index), "at least one");
    assert_refused(hd_wait_each(on->runtime, NULL, 1, 0), "NULL");
    assert_refused(hd_defer(NULL, &empty), "a task's kernel");
    beacon_signal(&mail, on);
}

/* For a kernel and for the program alike. */
static hd_status wait_in_every_way(const rig *on)
{
    hd_runtime *runtime = on->runtime;
    beacon all[3];
    hd_task events[3];
    size_t index;
    for (size_t i = 0; i < 3; i++) {
        require_ok(hd_event_create(runtime, NULL, &events[i], &all[i].signaller));
        all[i].event = events[i];
    }
    require_error(hd_wait_any(runtime, events, 3, 0, &index), HD_BUSY, "nor have the others");
    require_error(hd_wait_any(runtime, events, 3, MILLISECOND, &index), HD_TIMEOUT, "in time");
    require(index == 3);
    require_ok(try_submit(runtime, SCRIPT(on, signal_beacon, &all[2])));
    require_ok(hd_wait_any(runtime, events, 3, HD_FOREVER, &index));
    require(index == 2);

    require_ok(hd_signal(runtime, &all[1].signaller, HD_FAILED, "the second"));
    require_error(hd_wait_any(runtime, events, 3, 0, &index), HD_FAILED, "the second");
    require(index == 1);
    require_error(hd_wait_each(runtime, events, 3, 0), HD_BUSY, "has not finished");
    require_error(hd_wait_each(runtime, events, 3, MILLISECOND), HD_TIMEOUT, "in time");
    require_ok(try_submit(runtime, SCRIPT(on, signal_beacon, &all[0])));
    require_error(hd_wait_each(runtime, events, 3, HD_FOREVER - 1), HD_FAILED, "the second");
    return hd_wait_all(runtime, HD_FOREVER);
}

static hd_status wait_in_every_way_as_a_kernel(const hd_call *call)
{
    return wait_in_every_way(rig_of(call));
}

static void waits_come_as_any_each_try_and_timed(void **state)
{
    const rig *on = *state;
    assert_ok(wait_in_every_way(on));
    submit(on->runtime, WAITING_SCRIPT(on, wait_in_every_way_as_a_kernel, NULL));
    rig_wait(on);
}

static void a_task_may_await_an_event_that_a_later_one_signals(void **state)
{
    const rig *on = *state;
    for (unsigned round = 1; round <= 20; round++) {
        beacon mail = make_beacon(on, NULL);
        submit(on->runtime, WAITING_SCRIPT(on, wait_for_beacon, &mail),
               HD_USES(hd_readwrite(on->counter)));
        submit(on->runtime, SCRIPT(on, signal_beacon, &mail));
        rig_wait(on);
        assert_int_equal(read_number(on->runtime, on->counter), round);
    }
}

/* Were the blocked child run on its parent's stack, the parent could never signal. */
static hd_status signal_after_waiting_for_another_child(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_task quick;
    require_child(call, NULL, WAITING_SCRIPT(on, wait_for_beacon, context_of(call)));
    require_child(call, &quick, .kernel = on->nothing);
    require_child(call, NULL, WAITING_SCRIPT(on, wait_for_beacon, context_of(call)));
    require_ok(hd_wait(on->runtime, quick, HD_FOREVER));
    return signal_beacon(call);
}

static void a_parent_is_not_trapped_under_a_blocked_child(void **state)
{
    const rig *on = *state;
    for (int round = 0; round < 20; round++) {
        beacon mail = make_beacon(on, NULL);
        submit(on->runtime, WAITING_SCRIPT(on, signal_after_waiting_for_another_child, &mail));
        rig_wait(on);
    }
}

/* The program signals only once its waits, and the window, have let it go. */
static void the_program_is_not_trapped_under_a_blocked_kernel(void **state)
{
    const rig *on = *state;
    hd_buffer *behind = make_zeroed(on->runtime, 8);
    for (unsigned round = 1; round <= 10; round++) {
        beacon mail = make_beacon(on, NULL);
        submit(on->runtime, WAITING_SCRIPT(on, wait_for_beacon, &mail),
               HD_USES(hd_readwrite(behind)));
        submit(on->runtime, WAITING_SCRIPT(on, wait_for_beacon, &mail), .blocks = 3);
        assert_ok(hd_wait(on->runtime, submit(on->runtime, .kernel = on->nothing), HD_FOREVER));
        for (int i = 0; i < 10; i++) {
            submit(on->runtime, WAITING_SCRIPT(on, wait_for_beacon, &mail));
            submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(behind)));
            rig_increment(on, 2);
        }
        assert_int_equal(read_number(on->runtime, on->counter), 20 * round);
        beacon_signal(&mail, on);
        rig_wait(on);
        assert_int_equal(read_number(on->runtime, behind), 11 * round);
    }
}

#define VOLLEYS 300

typedef struct rally {
    beacon there[VOLLEYS], back[VOLLEYS];
} rally;

static hd_status return_each_volley(const hd_call *call)
{
    rally *self = context_of(call);
    for (size_t i = 0; i < VOLLEYS; i++) {
        require_ok(hd_wait(hd_call_runtime(call), self->there[i].event, HD_FOREVER));
        require_ok(hd_signal(hd_call_runtime(call), &self->back[i].signaller, HD_OK, NULL));
    }
    return HD_OK;
}

static void no_signal_is_lost_between_a_thread_and_a_kernel(void **state)
{
    const rig *on = *state;
    g_autofree rally *all = g_new(rally, 1);
    for (size_t i = 0; i < VOLLEYS; i++) {
        all->there[i] = make_beacon(on, NULL);
        all->back[i] = make_beacon(on, NULL);
    }
    submit(on->runtime, WAITING_SCRIPT(on, return_each_volley, all));
    for (size_t i = 0; i < VOLLEYS; i++) {
        beacon_signal(&all->there[i], on);
        assert_ok(hd_wait(on->runtime, all->back[i].event, HD_FOREVER));
    }
    rig_wait(on);
}

static hd_status pass_out_a_signaller_and_wait(const hd_call *call)
{
    hd_runtime *runtime = hd_call_runtime(call);
    hd_task event;
    hd_status status = hd_event_create(runtime, NULL, &event, call->operands[0].data);
    if (status || (status = hd_release_early(call, 0)))
        return status;
    return hd_wait(runtime, event, HD_FOREVER);
}

static hd_status signal_what_the_child_passes_out(const hd_call *call)
{
    hd_runtime *runtime = hd_call_runtime(call);
    hd_region mailbox = hd_call_region(call, 0);
    hd_access access;
    hd_status status =
        try_submit(runtime, .kernel = *(hd_kernel *const *)call->args, HD_USES(hd_write(mailbox)));
    if (status || (status = hd_acquire(runtime, hd_readwrite(mailbox), NULL, &access)) ||
        (status = hd_signal(runtime, access.operand.data, HD_OK, NULL)))
        return status;
    return hd_release(runtime, &access);
}

static void nor_under_one_that_makes_the_event_itself(void **state)
{
    const rig *on = *state;
    hd_kernel *child = make_waiting_kernel(on->runtime, "child", pass_out_a_signaller_and_wait);
    submit(on->runtime,
           .kernel = make_waiting_kernel(on->runtime, "parent", signal_what_the_child_passes_out),
           HD_USES(hd_write(make_zeroed(on->runtime, sizeof(hd_signaller)))), .args = &child,
           .args_size = sizeof(hd_kernel *));
    rig_wait(on);
}

static hd_status wait_an_hour_for_beacon(const hd_call *call)
{
    return hd_wait(hd_call_runtime(call), ((const beacon *)context_of(call))->event,
                   3600000 * MILLISECOND);
}

static void the_window_grows_behind_a_timed_wait_too(void **state)
{
    const rig *on = *state;
    beacon mail = make_beacon(on, "mail");
    submit(on->runtime, WAITING_SCRIPT(on, wait_an_hour_for_beacon, &mail),
           HD_USES(hd_readwrite(on->counter)));
    rig_increment(on, 100);
    beacon_signal(&mail, on);
    assert_int_equal(read_number(on->runtime, on->counter), 100);
}

typedef struct two_runtimes {
    const rig *first, *second;
} two_runtimes;

static hd_status increment_in_the_first(const hd_call *call)
{
    const rig *first = ((const two_runtimes *)context_of(call))->first;
    return try_submit(first->runtime, .kernel = first->increment,
                      HD_USES(hd_readwrite(first->counter)));
}

static hd_status wait_on_the_second(const hd_call *call)
{
    two_runtimes *both = context_of(call);
    require_ok(
        try_submit(both->second->runtime, SCRIPT(both->second, increment_in_the_first, both)));
    return hd_wait_all(both->second->runtime, HD_FOREVER);
}

static void another_runtimes_task_is_no_child_of_the_kernel_that_waits_for_it(void **state)
{
    const rig *on = *state;
    rig second = rig_plain(1);
    two_runtimes both = {on, &second};
    for (int round = 0; round < 20; round++) {
        submit(on->runtime, SCRIPT(on, wait_on_the_second, &both));
        rig_wait(on);
    }
    assert_int_equal(read_number(on->runtime, on->counter), 20);
    rig_close(&second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ONCE(an_event_ends_once_with_its_signallers_words),
        EVERYWHERE(dropping_the_last_signaller_fails_the_event),
        ONCE(a_late_signaller_cannot_end_another_event),
        ONCE(misuse_is_refused),
        EVERYWHERE(waits_come_as_any_each_try_and_timed),
        EVERYWHERE(a_task_may_await_an_event_that_a_later_one_signals),
        EVERYWHERE(a_parent_is_not_trapped_under_a_blocked_child),
        EVERYWHERE(nor_under_one_that_makes_the_event_itself),
        EVERYWHERE_WITH(the_window_grows_behind_a_timed_wait_too, "window = 4;"),
        ONCE(another_runtimes_task_is_no_child_of_the_kernel_that_waits_for_it),
        EVERYWHERE_WITH(the_program_is_not_trapped_under_a_blocked_kernel, "window = 4;"),
        /* A worker for each processor, so that the program takes one's place. */
        ON_RIG(the_program_is_not_trapped_under_a_blocked_kernel, "ws", 0, "window = 4;"),
        EVERYWHERE_WITH(no_signal_is_lost_between_a_thread_and_a_kernel,
                        "spin = \"0 s\"; stall_timeout = \"0 s\";"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
