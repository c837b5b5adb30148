/* The life of a buffer, and the program's own access to it. */
#include <support/rig.h>

static void allocated_memory_is_aligned_and_zeroed(void **state)
{
    (void)state;
    rig on = rig_plain(1);
    static const char zeros[300];
    for (size_t size = 1; size <= sizeof zeros; size += 23) {
        hd_buffer *buffer = make_zeroed(on.runtime, size);
        hd_access access = acquire(on.runtime, hd_readwrite(buffer));
        assert_int_equal((uintptr_t)access.operand.data % 64, 0);
        assert_int_equal(access.operand.width, size);
        assert_memory_equal(access.operand.data, zeros, size);
        memset(access.operand.data, 0xFF, size);
        assert_ok(hd_release(on.runtime, &access));
        hd_buffer_drop(buffer);
    }
    rig_close(&on);
}

static void memory_is_allocated_only_on_first_use(void **state)
{
    (void)state;
    rig on = rig_plain(1);
    hd_buffer *vast = make_unwritten(on.runtime, "vast", PTRDIFF_MAX);
    assert_int_equal(hd_buffer_size(vast), PTRDIFF_MAX);
    hd_buffer_drop(vast);
    rig_close(&on);
}

static void memory_that_cannot_be_had_fails_its_first_user(void **state)
{
    (void)state;
    if (*SANITIZER)
        skip(); /* their allocators end a program that asks for so much */
    rig on = rig_plain(1);
    hd_buffer *vast = make_unwritten(on.runtime, "vast", PTRDIFF_MAX);
    hd_access access;
    assert_error(hd_acquire(on.runtime, hd_write(vast), NULL, &access), HD_NO_MEMORY, "\"vast\"");
    assert_error(hd_wait_all(on.runtime, HD_FOREVER), HD_NO_MEMORY, "\"vast\"");
    submit(on.runtime, .kernel = on.nothing, HD_USES(hd_write(vast)));
    assert_error(hd_close(on.runtime), HD_NO_MEMORY, "(nothing", "\"vast\"");
}

static hd_status add_number(const hd_call *call)
{
    *(uint64_t *)call->operands[1].data += *(const uint64_t *)call->operands[0].data;
    return HD_OK;
}

/* Freed memory would be handed to the next buffer, and overwritten. */
static void a_dropped_buffer_lasts_while_it_is_used(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_kernel *add = make_kernel(on.runtime, "add", add_number);
    hd_access held = acquire(on.runtime, hd_readwrite(on.counter));
    for (uint64_t i = 1; i <= 100; i++) {
        hd_buffer *term = make_unwritten(on.runtime, NULL, 8);
        hd_access access = acquire(on.runtime, hd_write(term));
        *(uint64_t *)access.operand.data = i;
        assert_ok(hd_release(on.runtime, &access));
        submit(on.runtime, .kernel = add,
               HD_USES(i % 2 ? hd_read(term) : hd_untracked(term), hd_readwrite(on.counter)));
        hd_buffer_drop(term);
    }
    assert_ok(hd_release(on.runtime, &held));
    assert_int_equal(read_number(on.runtime, on.counter), 5050);
    rig_close(&on);
}

/* Nothing orders such a task before the drop, yet it holds the buffer's handle. */
static void a_dropped_buffer_lasts_for_an_empty_region(void **state)
{
    rig on = rig_open(*state, 2, "");
    const hd_mode modes[] = {HD_READ, HD_WRITE, HD_READWRITE, HD_COMMUTE, HD_REDUCE, HD_UNTRACKED};
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        static uint64_t memory;
        hd_buffer *buffer = make_wrapped(on.runtime, &memory, sizeof memory), *again;
        hd_access held = acquire(on.runtime, hd_write(on.counter));
        submit(on.runtime, .kernel = on.nothing, HD_AFTER(held.task),
               HD_USES(hd_use_of(hd_range(buffer, 0, 0), modes[i], on.sum)));
        hd_buffer_drop(buffer);
        assert_refused(hd_buffer_wrap(on.runtime, &memory, sizeof memory, &again), "still use it");
        assert_ok(hd_release(on.runtime, &held));
        rig_wait(&on);
    }
    rig_close(&on);
}

static void unwrapping_waits_for_the_buffers_tasks_only(void **state)
{
    rig on = rig_open(*state, 2, "");
    uint64_t number = 10;
    hd_buffer *buffer = make_wrapped(on.runtime, &number, sizeof number);
    hd_access held = acquire(on.runtime, hd_write(on.counter));
    rig_increment(&on, 1);
    for (int i = 0; i < 50; i++)
        submit(on.runtime, .kernel = on.increment, HD_USES(hd_reduce(buffer, on.sum)));
    assert_ok(hd_buffer_unwrap(buffer));
    assert_int_equal(number, 60);
    assert_ok(hd_release(on.runtime, &held));
    rig_close(&on);
}

static void an_acquire_is_ordered_like_a_task(void **state)
{
    rig on = rig_open(*state, 2, "");
    hd_access second;
    rig_increment(&on, 5);
    hd_access first = acquire(on.runtime, hd_read(on.counter));
    assert_ok(hd_try_acquire(on.runtime, hd_read(on.counter), NULL, &second));
    hd_task writer = submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(on.counter)));
    assert_ok(hd_release(on.runtime, &first));
    assert_error(hd_wait(on.runtime, writer, 0), HD_BUSY, "(increment");
    assert_error(hd_try_acquire(on.runtime, hd_read(on.counter), NULL, &first), HD_BUSY,
                 "(increment", "in the way");
    assert_int_equal(*(uint64_t *)second.operand.data, 5);
    assert_ok(hd_release(on.runtime, &second));
    assert_int_equal(read_number(on.runtime, on.counter), 6);
    rig_close(&on);
}

typedef struct delivery {
    latch arrived;
    hd_status status;
    hd_access access;
    char *message;
} delivery;

static void deliver(void *context, hd_status status, const hd_access *access)
{
    delivery *self = context;
    self->status = status;
    if (access)
        self->access = *access;
    else
        self->message = g_strdup(hd_last_error()->message);
    latch_raise(&self->arrived);
}

static void a_callback_may_keep_its_access(void **state)
{
    rig on = rig_open(*state, 2, "");
    delivery got = {.arrived = LATCH};
    rig_increment(&on, 7);
    assert_ok(hd_acquire_async(on.runtime, hd_readwrite(on.counter), NULL, deliver, &got));
    rig_increment(&on, 1);
    latch_await(&got.arrived, 1);
    assert_int_equal(got.status, HD_OK);
    assert_error(hd_wait_all(on.runtime, MILLISECOND), HD_TIMEOUT, "(increment");
    *(uint64_t *)got.access.operand.data *= 10;
    assert_ok(hd_release(on.runtime, &got.access));
    assert_int_equal(read_number(on.runtime, on.counter), 71);
    rig_close(&on);
    assert_int_equal(latch_count(&got.arrived), 1);
}

static void a_callback_is_told_of_a_failure(void **state)
{
    rig on = rig_open(*state, 2, "");
    delivery got = {.arrived = LATCH};
    submit(on.runtime, .kernel = on.failing, HD_USES(hd_write(on.counter)));
    assert_ok(hd_acquire_async(on.runtime, hd_read(on.counter), NULL, deliver, &got));
    assert_error(hd_close(on.runtime), HD_FAILED, "it broke");
    assert_int_equal(latch_count(&got.arrived), 1);
    assert_int_equal(got.status, HD_FAILED);
    assert_contains(got.message, "it broke");
    g_free(got.message);
}

static void closing_releases_what_is_held(void **state)
{
    rig on = rig_open(*state, 2, "");
    uint64_t number = 0;
    hd_buffer *buffer = make_wrapped(on.runtime, &number, sizeof number);
    delivery got = {.arrived = LATCH};
    acquire(on.runtime, hd_read(on.counter));
    acquire(on.runtime, hd_write(buffer));
    for (int i = 0; i < 3; i++) {
        submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(buffer)));
        assert_ok(hd_acquire_async(on.runtime, hd_read(buffer), NULL, deliver, &got));
    }
    submit(on.runtime, .kernel = on.increment, HD_USES(hd_reduce(buffer, on.sum)));
    rig_close(&on);
    assert_int_equal(number, 4);
    assert_int_equal(latch_count(&got.arrived), 3);
}

static void dropped_memory_can_be_wrapped_again_once_its_task_is_over(void **state)
{
    rig on = rig_open(*state, 2, "");
    uint64_t number = 0;
    for (int round = 0; round < 2000; round++) {
        hd_buffer *buffer = make_wrapped(on.runtime, &number, sizeof number);
        hd_task task = submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(buffer)));
        hd_buffer_drop(buffer);
        while (hd_wait(on.runtime, task, round % 8 ? HD_FOREVER : 0) == HD_BUSY)
            g_thread_yield();
    }
    rig_close(&on);
    assert_int_equal(number, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocated_memory_is_aligned_and_zeroed),
        cmocka_unit_test(memory_is_allocated_only_on_first_use),
        cmocka_unit_test(memory_that_cannot_be_had_fails_its_first_user),
        UNDER_EVERY_SCHEDULER(a_dropped_buffer_lasts_while_it_is_used),
        UNDER_EVERY_SCHEDULER(a_dropped_buffer_lasts_for_an_empty_region),
        UNDER_EVERY_SCHEDULER(dropped_memory_can_be_wrapped_again_once_its_task_is_over),
        UNDER_EVERY_SCHEDULER(unwrapping_waits_for_the_buffers_tasks_only),
        UNDER_EVERY_SCHEDULER(an_acquire_is_ordered_like_a_task),
        UNDER_EVERY_SCHEDULER(a_callback_may_keep_its_access),
        UNDER_EVERY_SCHEDULER(a_callback_is_told_of_a_failure),
        UNDER_EVERY_SCHEDULER(closing_releases_what_is_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
