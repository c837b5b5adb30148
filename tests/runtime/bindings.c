/* What a binding for another language needs: interrupts, and handles that a collector ends. */
#include <heddle/tools.h>
#include <support/script.h>

static bool interrupt_at_second_check(void *checks)
{
    return ++*(unsigned *)checks % 2 == 0;
}

static void every_wait_can_be_interrupted(void **state)
{
    rig on = rig_open(*state, 2, "window = 8;");
    unsigned checks = 0;
    assert_refused(hd_set_interrupt_check(on.runtime, interrupt_at_second_check, &checks, 0),
                   "period");
    assert_ok(hd_set_interrupt_check(on.runtime, interrupt_at_second_check, &checks, MILLISECOND));
    blockade busy;
    hd_access access;
    blockade_begin(&busy, &on);
    checks = 0;
    assert_error(hd_wait(on.runtime, busy.task, HD_FOREVER), HD_INTERRUPTED, "(signal");
    assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_INTERRUPTED, "(signal");
    assert_error(hd_buffer_unwrap(on.counter), HD_INTERRUPTED, "(signal");
    assert_error(hd_acquire(on.runtime, hd_readwrite(on.counter), NULL, &access), HD_INTERRUPTED,
                 "was interrupted");
    assert_int_equal(checks, 8);
    rig_increment(&on, 20); /* past the window */
    assert_true(checks > 8);
    assert_ok(hd_set_interrupt_check(on.runtime, NULL, NULL, 0));
    blockade_lift(&busy);
    assert_int_equal(read_number(on.runtime, on.counter), 20);
    rig_close(&on);
}

static bool never(void *unused)
{
    (void)unused;
    return false;
}

static hd_status refuse_thread(const hd_call *call)
{
    bool same = pthread_equal(*(const pthread_t *)call->args, pthread_self());
    return same ? hd_fail("it ran on the program's thread") : HD_OK;
}

static void a_thread_that_may_be_interrupted_runs_no_task(void **state)
{
    rig on = rig_open(*state, 1, "window = 8;");
    assert_ok(hd_set_interrupt_check(on.runtime, never, NULL, MILLISECOND));
    hd_kernel *picky = make_kernel(on.runtime, "picky", refuse_thread);
    pthread_t own = pthread_self();
    for (unsigned i = 0; i < 200; i++)
        submit(on.runtime, .kernel = picky, HD_ARGS(&own));
    rig_close(&on);
}

static void a_waiting_kernel_does_not_hold_up_a_new_check(void **state)
{
    rig on = rig_open(*state, 2, "");
    beacon mail = make_beacon(&on, "mail");
    submit(on.runtime, WAITING_SCRIPT(&on, wait_for_beacon, &mail));
    await_dump(&on, "it needs event");
    hd_status status = hd_set_interrupt_check(on.runtime, never, NULL, MILLISECOND);
    beacon_signal(&mail, &on);
    rig_close(&on);
    assert_int_equal(status, HD_OK);
}

static void cancelling_all_spares_later_tasks(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_access held = acquire(on.runtime, hd_read(on.counter));
    hd_task first = submit(on.runtime, .kernel = on.nothing, HD_USES(hd_write(on.counter)));
    hd_task second = submit(on.runtime, .kernel = on.nothing, HD_USES(hd_write(on.counter)));
    assert_ok(hd_cancel_all(on.runtime));
    hd_task later = submit(on.runtime, .kernel = on.nothing, HD_USES(hd_write(on.counter)));
    assert_ok(hd_release(on.runtime, &held));
    assert_error(hd_wait(on.runtime, first, HD_FOREVER), HD_CANCELLED, "task 2");
    assert_error(hd_wait(on.runtime, second, HD_FOREVER), HD_CANCELLED, "task 3");
    assert_ok(hd_wait(on.runtime, later, HD_FOREVER));
    rig_wait_for_error(&on, HD_CANCELLED, "task 2");
    rig_close(&on);
}

static void release_at_once(void *runtime, hd_status status, const hd_access *access)
{
    if (status == HD_OK)
        (void)hd_release(runtime, access);
}

static void cancelling_all_spares_an_acquire_with_a_callback(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_access held = acquire(on.runtime, hd_read(on.counter));
    assert_ok(
        hd_acquire_async(on.runtime, hd_readwrite(on.counter), NULL, release_at_once, on.runtime));
    assert_ok(hd_cancel_all(on.runtime));
    assert_ok(hd_release(on.runtime, &held));
    assert_int_equal(read_number(on.runtime, on.counter), 0);
    rig_close(&on);
}

static void count_call(void *calls)
{
    ++*(unsigned *)calls;
}

static hd_status wrap_counted(hd_runtime *runtime, void *number, void *calls, hd_buffer **buffer)
{
    hd_buffer_desc desc = {sizeof(uint64_t), number, .on_unused = count_call, .context = calls};
    return hd_buffer_create(runtime, &desc, buffer);
}

static void unused_memory_is_reported_once(void **state)
{
    rig on = rig_open(*state, 2, "");
    uint64_t number = 0;
    unsigned calls = 0;
    hd_buffer *buffer, *refused;
    assert_ok(wrap_counted(on.runtime, &number, &calls, &buffer));
    assert_refused(wrap_counted(on.runtime, &number, &calls, &refused), "already wraps");
    hd_access held = acquire(on.runtime, hd_read(buffer));
    hd_buffer_drop(buffer);
    assert_int_equal(calls, 0);
    assert_ok(hd_release(on.runtime, &held));
    rig_wait(&on);
    assert_int_equal(calls, 1);

    assert_ok(wrap_counted(on.runtime, &number, &calls, &buffer));
    assert_ok(hd_buffer_unwrap(buffer));
    assert_int_equal(calls, 2);
    assert_ok(wrap_counted(on.runtime, &number, &calls, &buffer));
    rig_close(&on);
    assert_int_equal(calls, 3);
}

static void a_detached_buffer_is_refused_until_it_is_dropped(void **state)
{
    rig on = rig_open(*state, 2, "");
    uint64_t number = 0;
    unsigned calls = 0;
    hd_buffer *buffer;
    assert_ok(wrap_counted(on.runtime, &number, &calls, &buffer));
    submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(buffer)));
    assert_ok(hd_buffer_detach(buffer));
    assert_int_equal(number, 1);
    assert_refused(try_submit(on.runtime, .kernel = on.nothing, HD_USES(hd_read(buffer))),
                   "detached");
    assert_refused(hd_buffer_detach(buffer), "detached");
    hd_buffer *again = make_wrapped(on.runtime, &number, sizeof number);
    assert_int_equal(calls, 0);
    hd_buffer_drop(buffer);
    rig_wait(&on);
    assert_int_equal(calls, 1);
    assert_refused(hd_buffer_wrap(on.runtime, &number, sizeof number, &buffer), "already wraps");
    assert_ok(hd_buffer_unwrap(again));
    rig_close(&on);
}

typedef struct latecomer {
    const rig *on;
    blockade *busy;
    hd_status submitted;
} latecomer;

/* It does what another thread might, at a moment when the first is sure to be waiting. */
static bool submit_meanwhile(void *context)
{
    latecomer *self = context;
    const rig *on = self->on;
    if (!self->busy)
        return false;
    self->submitted =
        try_submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)));
    blockade_lift(g_steal_pointer(&self->busy));
    return false;
}

static void no_task_slips_in_while_a_detach_waits(void **state)
{
    rig on = rig_open(*state, 2, "");
    blockade busy;
    blockade_begin(&busy, &on);
    latecomer late = {&on, &busy, HD_OK};
    assert_ok(hd_set_interrupt_check(on.runtime, submit_meanwhile, &late, MILLISECOND));
    assert_ok(hd_buffer_detach(on.counter));
    rig_close(&on);
    assert_int_equal(late.submitted, HD_INVALID);
}

static void disposable_memory_is_written_back_only_by_an_unwrap(void **state)
{
    (void)state;
    rig on = rig_around(open_configured("devices = \"ascend-sim\";"));
    uint64_t numbers[2] = {0};
    hd_buffer *buffers[2];
    hd_buffer_desc desc = {sizeof *numbers, .flags = HD_BUFFER_DISPOSABLE};
    assert_refused(hd_buffer_create(on.runtime, &desc, buffers), "wrapped host memory");
    for (size_t i = 0; i < 2; i++) {
        desc.memory = &numbers[i];
        assert_ok(hd_buffer_create(on.runtime, &desc, &buffers[i]));
        submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(buffers[i])));
    }
    hd_buffer_drop(buffers[0]);
    assert_ok(hd_buffer_unwrap(buffers[1]));
    rig_close(&on);
    assert_int_equal(numbers[0], 0);
    assert_int_equal(numbers[1], 1);
}

static hd_status give_up(const hd_call *call)
{
    (void)call;
    return hd_fail("it gave up");
}

typedef struct heard {
    uint64_t count, tasks, causes; /* the last two are sums of ids */
} heard;

static void hear(void *context, uint64_t task, const hd_error *cause)
{
    heard *self = context;
    *self = (heard){self->count + 1, self->tasks + task, self->causes + cause->task};
}

static void a_listener_hears_of_each_cause_once(void **state)
{
    rig on = rig_open(*state, 2, "");
    heard all = {0};
    assert_ok(hd_set_failure_listener(on.runtime, hear, &all));
    hd_task first = submit(on.runtime, SCRIPT(&on, give_up, NULL), HD_USES(hd_write(on.counter)));
    rig_increment(&on, 3); /* these are skipped */
    hd_task second = submit(on.runtime, SCRIPT(&on, give_up, NULL));
    assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_FAILED, "gave up");
    assert_int_equal(all.causes, first.id + second.id);
    assert_int_equal(all.tasks, first.id + second.id);
    assert_ok(hd_set_failure_listener(on.runtime, NULL, NULL));
    submit(on.runtime, SCRIPT(&on, give_up, NULL));
    assert_error(hd_close(on.runtime), HD_FAILED, "gave up");
    assert_int_equal(all.count, 2);
}

static hd_status fail_a_child_on_each_operand(const hd_call *call)
{
    for (size_t i = 0; i < call->operand_count; i++) {
        require_child(call, NULL, SCRIPT(rig_of(call), give_up, NULL),
                      HD_USES(hd_write(hd_call_region(call, i))));
    }
    return HD_OK;
}

static void a_listener_hears_of_each_child_that_spoiled_an_output(void **state)
{
    rig on = rig_open(*state, 2, "");
    heard all = {0};
    hd_buffer *pair = NULL;
    assert_ok(hd_buffer_create(on.runtime, &(hd_buffer_desc){.size = 16}, &pair));
    assert_ok(hd_set_failure_listener(on.runtime, hear, &all));
    hd_task parent =
        submit(on.runtime, SCRIPT(&on, fail_a_child_on_each_operand, NULL),
               HD_USES(hd_write(hd_range(pair, 0, 8)), hd_write(hd_range(pair, 8, 8))));
    assert_error(hd_close(on.runtime), HD_FAILED, "gave up");
    assert_int_equal(all.count, 2);
    assert_int_equal(all.tasks, 2 * parent.id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(every_wait_can_be_interrupted),
        UNDER_EVERY_SCHEDULER(a_thread_that_may_be_interrupted_runs_no_task),
        UNDER_EVERY_SCHEDULER(a_waiting_kernel_does_not_hold_up_a_new_check),
        UNDER_EVERY_SCHEDULER(cancelling_all_spares_later_tasks),
        UNDER_EVERY_SCHEDULER(cancelling_all_spares_an_acquire_with_a_callback),
        UNDER_EVERY_SCHEDULER(unused_memory_is_reported_once),
        UNDER_EVERY_SCHEDULER(a_detached_buffer_is_refused_until_it_is_dropped),
        UNDER_EVERY_SCHEDULER(no_task_slips_in_while_a_detach_waits),
        UNDER_EVERY_SCHEDULER(a_listener_hears_of_each_cause_once),
        UNDER_EVERY_SCHEDULER(a_listener_hears_of_each_child_that_spoiled_an_output),
        cmocka_unit_test(disposable_memory_is_written_back_only_by_an_unwrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
