/* Tasks that go on without a thread: suspended, or with their completion deferred. */
#include <support/script.h>

#define CROWD 1000

typedef struct crowd {
    beacon mail;
    latch suspended;
    pthread_mutex_t lock;
    GHashTable *threads;
} crowd;

static hd_status join_the_crowd(const hd_call *call)
{
    crowd *self = context_of(call);
    pthread_mutex_lock(&self->lock);
    g_hash_table_add(self->threads, g_thread_self());
    pthread_mutex_unlock(&self->lock);
    latch_raise(&self->suspended);
    return suspend_until_beacon(call);
}

static void far_more_tasks_suspend_than_there_are_threads(void **state)
{
    const rig *on = *state;
    g_autofree uint64_t *numbers = g_new0(uint64_t, CROWD);
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    hd_buffer *buffer = make_wrapped(on->runtime, numbers, 8 * CROWD);
    crowd all = {make_beacon(on, NULL), LATCH, PTHREAD_MUTEX_INITIALIZER, threads};
    for (size_t i = 0; i < CROWD; i++)
        submit(on->runtime, SCRIPT(on, join_the_crowd, &all),
               HD_USES(hd_readwrite(hd_range(buffer, 8 * i, 8))));
    latch_await(&all.suspended, CROWD);
    assert_error(hd_wait_all(on->runtime, 0), HD_BUSY, "has not finished");
    beacon_signal(&all.mail, on);
    assert_ok(hd_buffer_unwrap(buffer));
    assert_in_range(g_hash_table_size(threads), 1, hd_worker_count(on->runtime) + 1);
    for (size_t i = 0; i < CROWD; i++)
        assert_int_equal(numbers[i], 1);
}

#define RELAYS 100

/* Each time, a child ends the event, perhaps before the task has suspended. */
static hd_status relay(const hd_call *call, hd_status outcome, void *context)
{
    const rig *on = rig_of(call);
    beacon *next = context;
    require_ok(outcome);
    if (next == (beacon *)context_of(call) + RELAYS)
        return HD_OK;
    require_ok(hd_event_create(on->runtime, NULL, &next->event, &next->signaller));
    require_child(call, NULL, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)));
    require_child(call, NULL, SCRIPT(on, signal_beacon, next));
    return hd_suspend(call, next->event, relay, next + 1);
}

static hd_status start_relay(const hd_call *call)
{
    return relay(call, HD_OK, context_of(call));
}

static void a_task_suspends_again_and_again_and_keeps_its_children(void **state)
{
    const rig *on = *state;
    beacon beacons[RELAYS];
    submit(on->runtime, SCRIPT(on, start_relay, beacons), HD_USES(hd_readwrite(on->counter)));
    assert_int_equal(read_number(on->runtime, on->counter), RELAYS);
}

static void a_suspended_task_keeps_its_regions(void **state)
{
    const rig *on = *state;
    static const hd_mode modes[] = {HD_READWRITE, HD_COMMUTE};
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        beacon mail = make_beacon(on, NULL);
        hd_use use = hd_use_of(hd_whole(on->counter), modes[i], NULL);
        submit(on->runtime, SCRIPT(on, suspend_until_beacon, &mail), HD_USES(use));
        await_dump(on, "is suspended");
        hd_task peer = submit(on->runtime, .kernel = on->increment, HD_USES(use));
        assert_error(hd_wait(on->runtime, peer, 2 * MILLISECOND), HD_TIMEOUT, "(increment");
        beacon_signal(&mail, on);
        assert_int_equal(read_number(on->runtime, on->counter), 2 * (i + 1));
    }
}

static void a_task_that_reduces_may_suspend(void **state)
{
    const rig *on = *state;
    beacon mail = make_beacon(on, NULL);
    for (int i = 0; i < 10; i++)
        submit(on->runtime, SCRIPT(on, suspend_until_beacon, &mail),
               HD_USES(hd_reduce(on->counter, on->sum)));
    submit(on->runtime, SCRIPT(on, signal_beacon, &mail));
    assert_int_equal(read_number(on->runtime, on->counter), 10);
}

typedef struct witness {
    beacon mail;
    hd_status kernel_result, outcome;
    unsigned resumed;
    char detail[32];
} witness;

static hd_status bear_witness(const hd_call *call, hd_status outcome, void *context)
{
    witness *self = context;
    (void)call;
    self->resumed++;
    self->outcome = outcome;
    g_strlcpy(self->detail, hd_last_error()->detail, sizeof self->detail);
    return outcome == HD_CANCELLED ? outcome : HD_OK;
}

static hd_status suspend_as_witness(const hd_call *call)
{
    witness *self = context_of(call);
    require_ok(hd_suspend(call, self->mail.event, bear_witness, self));
    require_refused(hd_suspend(call, self->mail.event, bear_witness, self), "already");
    return self->kernel_result;
}

static void a_resumed_task_may_recover_from_the_events_failure(void **state)
{
    const rig *on = *state;
    witness seen = {.mail = make_beacon(on, NULL)};
    submit(on->runtime, SCRIPT(on, suspend_as_witness, &seen));
    await_dump(on, "is suspended");
    assert_ok(hd_signal(on->runtime, &seen.mail.signaller, HD_IO, "no carrier"));
    rig_wait(on);
    assert_int_equal(seen.resumed, 1);
    assert_int_equal(seen.outcome, HD_IO);
    assert_string_equal(seen.detail, "no carrier");
}

static void a_task_cancelled_while_suspended_resumes_once(void **state)
{
    const rig *on = *state;
    witness seen = {.mail = make_beacon(on, NULL)};
    hd_task task = submit(on->runtime, SCRIPT(on, suspend_as_witness, &seen));
    await_dump(on, "is suspended");
    assert_ok(hd_cancel(on->runtime, task));
    rig_wait_for_error(on, HD_CANCELLED, "(script", "was cancelled");
    beacon_signal(&seen.mail, on);
    rig_wait(on);
    assert_int_equal(seen.resumed, 1);
    assert_int_equal(seen.outcome, HD_CANCELLED);
}

static void a_kernel_that_fails_is_not_resumed(void **state)
{
    const rig *on = *state;
    witness seen = {.mail = make_beacon(on, NULL), .kernel_result = HD_FAILED};
    submit(on->runtime, SCRIPT(on, suspend_as_witness, &seen));
    rig_wait_for_error(on, HD_FAILED, "(script");
    beacon_signal(&seen.mail, on);
    rig_wait(on);
    assert_int_equal(seen.resumed, 0);
}

static hd_status misuse_as_a_reducing_block(const hd_call *call)
{
    witness *self = context_of(call);
    hd_signaller signaller;
    hd_task child;
    hd_call copy = *call;
    require_child(call, &child, .kernel = rig_of(call)->nothing);
    require_refused(hd_suspend(call, self->mail.event, bear_witness, self), "several blocks");
    require_refused(hd_suspend(call, self->mail.event, NULL, self), "a function");
    require_refused(hd_suspend(call, child, bear_witness, self), "not an event's");
    require_refused(hd_suspend(&copy, self->mail.event, bear_witness, self), "its own call");
    require_refused(hd_defer(call, NULL), "NULL");
    require_refused(hd_defer(call, &signaller), "reduces");
    return HD_OK;
}

static void misuse_is_refused(void **state)
{
    const rig *on = *state;
    witness seen = {.mail = make_beacon(on, NULL)};
    submit(on->runtime, SCRIPT(on, misuse_as_a_reducing_block, &seen), .blocks = 2,
           HD_USES(hd_reduce(on->counter, on->sum)));
    rig_wait(on);
    beacon_signal(&seen.mail, on);
}

typedef struct handover {
    latch made;
    hd_signaller signallers[3]; /* by block */
    uint64_t *number;
} handover;

static hd_status hand_over(const hd_call *call)
{
    handover *self = context_of(call);
    require_ok(hd_defer(call, &self->signallers[call->block]));
    if (call->block == 0)
        self->number = number_at(call, 0);
    latch_raise(&self->made);
    return HD_OK;
}

static hd_task defer(const rig *on, handover *self, uint32_t blocks)
{
    *self = (handover){.made = LATCH};
    hd_task task = submit(on->runtime, SCRIPT(on, hand_over, self), HD_USES(hd_write(on->counter)),
                          .blocks = blocks);
    latch_await(&self->made, blocks);
    return task;
}

static void a_deferred_task_ends_with_its_last_signal(void **state)
{
    const rig *on = *state;
    for (uint32_t blocks = 1; blocks <= 3; blocks++) {
        handover job;
        hd_task task = defer(on, &job, blocks);
        rig_increment(on, 1);
        assert_ok(hd_wait(on->runtime, submit(on->runtime, .kernel = on->nothing), HD_FOREVER));
        for (uint32_t block = 0; block < blocks; block++) {
            assert_error(hd_wait(on->runtime, task, 0), HD_BUSY, "(script");
            *job.number = 40 + block;
            assert_ok(hd_signal(on->runtime, &job.signallers[block], HD_OK, NULL));
        }
        assert_int_equal(read_number(on->runtime, on->counter), 40 + blocks);
    }
}

static void a_deferred_task_fails_with_its_event(void **state)
{
    const rig *on = *state;
    handover job;
    hd_task task = defer(on, &job, 1);
    rig_increment(on, 1);
    assert_ok(hd_signal(on->runtime, &job.signallers[0], HD_IO, "the disk is gone"));
    rig_wait_for_error(on, HD_IO, "(script", "the disk is gone");
    assert_int_equal(hd_last_error()->task, task.id);

    defer(on, &job, 1);
    hd_signaller_drop(on->runtime, &job.signallers[0]);
    rig_wait_for_error(on, HD_FAILED, "(script", "last signaller was dropped");
    assert_error(hd_buffer_unwrap(on->counter), HD_FAILED, "last signaller was dropped");
}

/* Another thread may still be writing for it. */
static void cancelling_does_not_end_a_deferred_task(void **state)
{
    const rig *on = *state;
    handover job;
    hd_task task = defer(on, &job, 1);
    assert_ok(hd_cancel(on->runtime, task));
    assert_error(hd_wait(on->runtime, task, 2 * MILLISECOND), HD_TIMEOUT, "(script");
    assert_ok(hd_signal(on->runtime, &job.signallers[0], HD_CANCELLED, NULL));
    rig_wait_for_error(on, HD_CANCELLED, "(script");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE_WITH(far_more_tasks_suspend_than_there_are_threads, "window = 64;"),
        EVERYWHERE(a_task_suspends_again_and_again_and_keeps_its_children),
        EVERYWHERE(a_suspended_task_keeps_its_regions),
        EVERYWHERE(a_task_that_reduces_may_suspend),
        EVERYWHERE(a_resumed_task_may_recover_from_the_events_failure),
        EVERYWHERE(a_task_cancelled_while_suspended_resumes_once),
        EVERYWHERE(a_kernel_that_fails_is_not_resumed),
        ONCE(misuse_is_refused),
        EVERYWHERE(a_deferred_task_ends_with_its_last_signal),
        EVERYWHERE(a_deferred_task_fails_with_its_event),
        EVERYWHERE(cancelling_does_not_end_a_deferred_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
