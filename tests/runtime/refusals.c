/* Bad calls are refused with their cause and place, and change nothing. */
#include <support/script.h>

static int set_up(void **state)
{
    rig on = rig_plain(2);
    *state = g_memdup2(&on, sizeof on);
    return 0;
}

/* Whatever was refused, the runtime still works and has no failure to report. */
static int tear_down(void **state)
{
    g_autofree rig *on = *state;
    uint64_t before = read_number(on->runtime, on->counter);
    rig_increment(on, 1);
    assert_int_equal(read_number(on->runtime, on->counter), before + 1);
    rig_close(on);
    return 0;
}

static hd_status try_use(const rig *on, hd_use use)
{
    return try_submit(on->runtime, .kernel = on->nothing, HD_USES(use));
}

static void a_refusal_names_the_submission(void **state)
{
    const rig *on = *state;
    hd_task untouched = {.id = 77};
    hd_task_desc desc = {.kernel = on->increment,
                         HD_USES(hd_read(on->counter), hd_read(hd_range(on->counter, 4, 5)))};
    assert_refused(hd_submit_sized(on->runtime, sizeof desc, "caller.c", 12, &desc, &untouched),
                   "task (increment, submitted at caller.c:12) was refused", "use 1",
                   "bytes 4 to 8", "has 8 bytes", "out of bounds");
    const hd_error *error = hd_last_error();
    assert_string_equal(error->kernel, "increment");
    assert_string_equal(error->file, "caller.c");
    assert_int_equal(error->line, 12);
    assert_int_equal(error->task, 0);
    assert_int_equal(untouched.id, 77);
}

static void regions_must_lie_in_their_buffer(void **state)
{
    const rig *on = *state;
    hd_buffer *b = make_unwritten(on->runtime, "hundred", 100);
    const size_t half = SIZE_MAX / 2 + 1;
    const hd_region outside[] = {
        hd_range(b, 0, 101),
        hd_range(b, 1, 100),
        hd_range(b, 100, 1),
        hd_range(b, 101, 0),
        hd_range(b, SIZE_MAX, 2),
        hd_range(b, 2, SIZE_MAX - 1),
        hd_range(b, 0, HD_WHOLE),
        hd_box(b, 1, 10, 10, 10),
        hd_box(b, 0, 1, 2, 100),
        hd_box(b, 0, 1, 3, half),
        hd_box(b, 0, 2, half + 50, 2),
        hd_box(b, 0, half + 50, 2, half + 50),
        hd_box3(b, 0, 5, 2, 10, 2, 86),
        hd_box3(b, 0, 1, 1, 0, 3, half),
        hd_box3(b, 0, 4, 1, 0, half / 2 + 25, 4),
    };
    /* Both before and after the buffer has been cut into pieces. */
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < G_N_ELEMENTS(outside); i++) {
            hd_access access;
            assert_refused(try_use(on, hd_write(outside[i])), "\"hundred\"", "out of bounds");
            assert_refused(try_use(on, hd_untracked(outside[i])), "out of bounds");
            assert_refused(hd_acquire(on->runtime, hd_write(outside[i]), NULL, &access),
                           "acquire was refused", "out of bounds");
        }
        assert_ok(try_use(on, hd_write(hd_range(b, 100, 0))));
        assert_ok(try_use(on, hd_write(hd_box(b, 0, 1, 2, 99))));
        assert_ok(try_use(on, hd_write(hd_box3(b, 0, 5, 2, 10, 2, 85))));
    }
}

static void rows_and_planes_may_not_overlap(void **state)
{
    const rig *on = *state;
    hd_buffer *b = make_zeroed(on->runtime, 100);
    assert_refused(try_use(on, hd_read(hd_box(b, 0, 8, 2, 7))), "2 rows (pitch 7)", "rows overlap");
    assert_refused(try_use(on, hd_read(hd_box(b, 0, 8, 2, 0))), "rows overlap");
    assert_refused(try_use(on, hd_read(hd_box3(b, 0, 4, 2, 8, 2, 11))), "planes overlap");
    assert_ok(try_use(on, hd_read(hd_box3(b, 0, 4, 2, 8, 2, 12))));
    assert_ok(try_use(on, hd_read(hd_box3(b, 0, 8, 1, 3, 1, 1))));
}

static void unwritten_bytes_may_not_be_read(void **state)
{
    const rig *on = *state;
    hd_buffer *b = make_unwritten(on->runtime, "fresh", 16);
    hd_region all = hd_whole(b);
    hd_access access;
    const hd_use readers[] = {hd_read(b), hd_readwrite(b), hd_commute(b), hd_reduce(b, on->sum)};
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
        assert_refused(try_use(on, readers[i]), "task (nothing",
                       "bytes 0 to 15 of buffer \"fresh\"", "no earlier task writes");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, .gate = &all), "\"fresh\"");
    assert_refused(hd_acquire(on->runtime, hd_read(b), NULL, &access), "\"fresh\"");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_USES(hd_write(b), hd_read(b))),
                   "use 1 reads");

    assert_ok(try_use(on, hd_write(hd_range(b, 0, 15))));
    assert_refused(try_use(on, hd_read(b)), "bytes 15 to 15");
    assert_ok(try_use(on, hd_read(hd_range(b, 0, 15))));
}

static void a_task_must_be_well_formed(void **state)
{
    const rig *on = *state;
    hd_runtime *runtime = on->runtime;
    hd_kernel *kernel = on->nothing;
    hd_use use = hd_read(on->counter);
    hd_region box = hd_box(on->counter, 0, 1, 2, 4);
    assert_refused(try_submit(NULL, .kernel = kernel), "runtime is NULL");
    assert_refused(hd_submit(runtime, NULL, NULL), "hd_task_desc is NULL");
    assert_refused(try_submit(runtime, .kernel = NULL), "no kernel", "refusals.c");
    assert_refused(try_submit(runtime, .kernel = kernel, .use_count = 1), "`uses`");
    assert_refused(try_submit(runtime, .kernel = kernel, .args_size = 1), "`args`");
    assert_refused(try_submit(runtime, .kernel = kernel, .after_count = 1), "`after` is NULL");
    assert_refused(
        try_submit(runtime, .kernel = kernel, .uses = &use, .use_count = HD_MAX_USES + 1),
        "4097 uses", "4096");
    assert_refused(try_submit(runtime, .kernel = kernel, .args = &use, .args_size = SIZE_MAX),
                   "bytes of arguments");
    assert_refused(try_submit(runtime, .kernel = kernel, .gate = &box), "gate must be a range");
    assert_refused(try_use(on, hd_read(hd_whole(NULL))), "use 0 has no buffer");
    assert_refused(try_use(on, hd_use_of(use.region, 0, NULL)), "mode 0");
    assert_refused(try_use(on, hd_use_of(use.region, 7, NULL)), "mode 7");
    assert_refused(try_use(on, hd_reduce(on->counter, NULL)), "no reducer");
}

static void a_restriction_must_match_a_worker(void **state)
{
    const rig *on = *state;
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_ON_FAMILY("cuda")),
                   "family \"cuda\"", "there is cpu0");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_ON_DEVICE("cpu1")),
                   "device \"cpu1\"");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_ON_WORKER(2)), "worker 2",
                   "workers 0 to 1");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_ON_WORKER(HD_NO_WORKER)),
                   "nothing matches");
    assert_ok(try_submit(on->runtime, .kernel = on->nothing, HD_ON_FAMILY("cpu")));
}

static void things_of_another_runtime_are_refused(void **state)
{
    const rig *on = *state;
    rig other = rig_plain(1);
    hd_task foreign = submit(other.runtime, .kernel = other.nothing);
    hd_access held = acquire(other.runtime, hd_read(other.counter));
    hd_reducer *reducer;
    rig_increment(on, 3);
    assert_refused(try_use(on, hd_read(other.counter)), "another runtime's buffer");
    assert_refused(try_use(on, hd_reduce(on->counter, other.sum)), "no reducer of this runtime");
    assert_refused(try_submit(on->runtime, .kernel = other.nothing),
                   "kernel is of another runtime");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_AFTER({0}, foreign)),
                   "after[1]", "another runtime");
    assert_refused(hd_wait(on->runtime, foreign, HD_FOREVER), "another runtime");
    assert_refused(hd_cancel(on->runtime, foreign), "another runtime");
    assert_refused(hd_release(on->runtime, &held), "another runtime");
    assert_refused(hd_reducer_create(on->runtime, on->nothing, other.nothing, &reducer),
                   "of its runtime");
    rig_close(&other);
}

static hd_status try_buffer(const rig *on, hd_buffer_desc desc)
{
    hd_buffer *buffer;
    return hd_buffer_create(on->runtime, &desc, &buffer);
}

static void buffers_and_kernels_must_be_well_formed(void **state)
{
    const rig *on = *state;
    hd_buffer *buffer;
    hd_kernel *kernel;
    hd_reducer *reducer;
    assert_refused(try_buffer(on, (hd_buffer_desc){.size = 0}), "may not be zero");
    assert_refused(try_buffer(on, (hd_buffer_desc){.size = SIZE_MAX}), "address space");
    assert_refused(try_buffer(on, (hd_buffer_desc){.size = 1, .flags = 6}), "flags 0x6");
    assert_refused(
        try_buffer(on, (hd_buffer_desc){.size = 1, .memory = &buffer, .flags = HD_BUFFER_ZEROED}),
        "not wrapped");
    assert_refused(hd_buffer_create(on->runtime, &(hd_buffer_desc){.size = 1}, NULL), "NULL");
    assert_refused(hd_buffer_wrap(on->runtime, NULL, 8, &buffer), "memory to wrap is NULL");
    assert_refused(hd_buffer_unwrap(NULL), "NULL");
    assert_refused(hd_kernel_create(on->runtime, &(hd_kernel_desc){0}, &kernel), "needs a name");
    assert_refused(hd_kernel_create(on->runtime, &(hd_kernel_desc){.name = "bare"}, &kernel),
                   "\"bare\" has no implementation");
    assert_refused(hd_reducer_create(on->runtime, on->nothing, NULL, &reducer), "combine");
}

static void memory_may_not_be_wrapped_twice(void **state)
{
    const rig *on = *state;
    static char memory[30];
    hd_buffer *first, *second;
    assert_ok(hd_buffer_create(
        on->runtime, &(hd_buffer_desc){.size = 10, .memory = memory + 10, .name = "middle"},
        &first));
    static const size_t clashes[][2] = {{10, 10}, {0, 11}, {19, 11}, {12, 1}, {0, 30}};
    for (size_t i = 0; i < G_N_ELEMENTS(clashes); i++)
        assert_refused(hd_buffer_wrap(on->runtime, memory + clashes[i][0], clashes[i][1], &second),
                       "buffer \"middle\" already wraps 10 bytes");
    make_wrapped(on->runtime, memory, 10);
    make_wrapped(on->runtime, memory + 20, 10);
    assert_ok(hd_buffer_unwrap(first));

    first = make_wrapped(on->runtime, memory + 10, 10);
    hd_access held = acquire(on->runtime, hd_read(first));
    hd_buffer_drop(first);
    assert_refused(hd_buffer_wrap(on->runtime, memory + 10, 10, &second), "still use it");
    assert_ok(hd_release(on->runtime, &held));
    assert_ok(hd_buffer_wrap(on->runtime, memory + 10, 10, &second));
}

static void acquires_and_handles_must_be_well_formed(void **state)
{
    const rig *on = *state;
    hd_runtime *runtime = on->runtime;
    hd_access access;
    assert_refused(hd_acquire(runtime, hd_commute(on->counter), NULL, &access), "read, write or");
    assert_refused(hd_acquire(runtime, hd_read(on->counter), "cuda0", &access), "\"cuda0\"",
                   "host");
    assert_refused(hd_try_acquire(runtime, hd_read(on->counter), NULL, NULL), "an access");
    assert_refused(hd_acquire_async(runtime, hd_read(on->counter), NULL, NULL, NULL), "callback");
    assert_refused(hd_release(runtime, NULL), "NULL");
    assert_refused(hd_wait(runtime, (hd_task){0}, HD_FOREVER), "empty");
    assert_refused(hd_cancel(runtime, (hd_task){0}), "empty");

    assert_ok(hd_acquire(runtime, hd_read(on->counter), "host", &access));
    assert_ok(hd_release(runtime, &access));
    assert_refused(hd_release(runtime, &access), "released already");
    rig_wait(on);
    hd_access successor = acquire(runtime, hd_read(on->counter));
    assert_refused(hd_release(runtime, &access), "released already");
    assert_ok(hd_release(runtime, &successor));
    access.task = submit(runtime, .kernel = on->nothing);
    assert_refused(hd_release(runtime, &access), "not held");
}

static hd_status block_or_close(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_runtime *runtime = on->runtime;
    hd_access access;
    hd_task child;
    size_t index;
    hd_use use = hd_read(on->counter);
    require_ok(hd_submit(runtime, &(hd_task_desc){.kernel = on->nothing}, &child));
    require_refused(hd_wait_all(runtime, HD_FOREVER), "\"script\" may not block",
                    "HD_KERNEL_WAITS");
    require_refused(hd_wait(runtime, child, HD_FOREVER), "may not block");
    require_refused(hd_wait(runtime, child, 1), "may not block");
    require_refused(hd_wait_each(runtime, &child, 1, HD_FOREVER), "may not block");
    require_refused(hd_wait_any(runtime, &child, 1, HD_FOREVER, &index), "may not block");
    require_refused(hd_acquire(runtime, use, NULL, &access), "may not block");
    require_refused(hd_buffer_unwrap(on->counter), "may not block");
    require_refused(hd_close(runtime), "may not close");

    hd_status tried = hd_wait(runtime, child, 0);
    require(tried == HD_OK || tried == HD_BUSY);
    require_ok(hd_try_acquire(runtime, use, NULL, &access));
    return hd_release(runtime, &access);
}

static void a_kernel_may_block_only_if_it_says_so(void **state)
{
    const rig *on = *state;
    submit(on->runtime, SCRIPT(on, block_or_close, NULL), HD_USES(hd_read(on->counter)));
    rig_wait(on);
}

static hd_status submit_from_reducer(const hd_call *call)
{
    hd_buffer *buffer;
    hd_runtime *runtime = hd_call_runtime(call);
    require_refused(hd_buffer_create(runtime, &(hd_buffer_desc){.size = 1}, &buffer), "reducer");
    require_refused(hd_wait_all(runtime, 0), "reducer");
    require_refused(hd_release_early(call, 0), "a task's kernel");
    return HD_OK;
}

static void a_reducers_kernels_may_only_compute(void **state)
{
    const rig *on = *state;
    hd_kernel *kernel = make_waiting_kernel(on->runtime, "meddler", submit_from_reducer);
    hd_reducer *reducer;
    assert_ok(hd_reducer_create(on->runtime, kernel, kernel, &reducer));
    submit(on->runtime, .kernel = on->nothing, HD_USES(hd_reduce(on->counter, reducer)));
    rig_wait(on);
}

/* The members have been recycled by the time that the refusal meets their group. */
static void a_refusal_leaves_an_open_reduction_intact(void **state)
{
    const rig *on = *state;
    hd_use use = hd_reduce(on->counter, on->sum);
    for (int i = 0; i < 4; i++) {
        hd_task member = submit(on->runtime, .kernel = on->increment, HD_USES(use));
        assert_ok(hd_wait(on->runtime, member, HD_FOREVER));
    }
    assert_ok(hd_buffer_unwrap(make_zeroed(on->runtime, 8)));
    assert_refused(try_submit(on->runtime, .kernel = on->increment, HD_USES(use), .after_count = 1),
                   "`after` is NULL");
    assert_int_equal(read_number(on->runtime, on->counter), 4);
}

static hd_status call_other_runtime(const hd_call *call)
{
    const rig *other = call->args;
    hd_status status = try_submit(other->runtime, .kernel = other->increment,
                                  HD_USES(hd_readwrite(other->counter)));
    return status ? status : hd_wait_all(other->runtime, HD_FOREVER);
}

static void a_kernel_may_call_another_runtime(void **state)
{
    const rig *on = *state;
    rig other = rig_plain(1);
    hd_kernel *kernel = make_kernel(on->runtime, "delegate", call_other_runtime);
    for (int i = 0; i < 50; i++)
        submit(on->runtime, .kernel = kernel, HD_ARGS(&other));
    rig_wait(on);
    assert_int_equal(read_number(other.runtime, other.counter), 50);
    rig_close(&other);
}

#define ON_A_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_RIG(a_refusal_names_the_submission),
        ON_A_RIG(regions_must_lie_in_their_buffer),
        ON_A_RIG(rows_and_planes_may_not_overlap),
        ON_A_RIG(unwritten_bytes_may_not_be_read),
        ON_A_RIG(a_task_must_be_well_formed),
        ON_A_RIG(a_restriction_must_match_a_worker),
        ON_A_RIG(things_of_another_runtime_are_refused),
        ON_A_RIG(buffers_and_kernels_must_be_well_formed),
        ON_A_RIG(memory_may_not_be_wrapped_twice),
        ON_A_RIG(acquires_and_handles_must_be_well_formed),
        ON_A_RIG(a_kernel_may_block_only_if_it_says_so),
        ON_A_RIG(a_reducers_kernels_may_only_compute),
        ON_A_RIG(a_refusal_leaves_an_open_reduction_intact),
        ON_A_RIG(a_kernel_may_call_another_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
