/* Which of a kernel's implementations a device runs, and what a kernel may do there. */
#include "site.h"

#define PORTABLE_TEXT "HD_KERNEL(idle, 1) { HD_OUT(float, x, 0); HD_THREADS(t) { x[t] = 0.0f; } }"
#define NATIVE(text, ...) \
    HD_CODE(.format = BOARD_FORMAT, .family = "board", .data = text, __VA_ARGS__)
#define FUNCTION(name) HD_CODE(.format = HD_FORMAT_FUNCTION, .family = "board", .function = (name))

static hd_status enqueue_nothing(const hd_call *call, hd_queue *queue)
{
    require(call->places && queue->native);
    return HD_OK;
}

static hd_status set_to_one(const hd_call *call)
{
    memset(call->operands->data, 1, call->operands->width);
    return HD_OK;
}

static hd_way way_of(const site *on, hd_kernel *kernel)
{
    submit(on->runtime, .kernel = kernel, HD_USES(hd_write(on->rig.counter)), ON_BOARD);
    site_wait(on);
    return (hd_way)on->board->way;
}

static void the_first_way_that_the_device_accepts_wins(void **state)
{
    site on = site_open(*state, CPU BOARD("builds = true;"));
    hd_kernel *kernel =
        kernel_with(&on, .name = BOARD_OPERATOR, .cpu = set_to_one,
                    HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE, .data = PORTABLE_TEXT),
                             NATIVE("plain"), FUNCTION(enqueue_nothing)));
    for (hd_way way = HD_WAY_OPERATOR; way <= HD_WAY_CPU; way++) {
        assert_int_equal(way_of(&on, kernel), way);
        on.board->declined_ways |= 1U << way;
    }
    submit(on.runtime, .kernel = kernel, HD_USES(hd_write(on.rig.counter)), ON_BOARD);
    site_wait_for_error(&on, HD_UNAVAILABLE, BOARD_OPERATOR, "board0", "not in the mood");
    site_close(&on);
}

static void scratch_for_the_cpu_takes_no_room_in_other_ways(void **state)
{
    site on = site_open(*state, BOARD("builds = true; memory_limit = 1000;"));
    hd_kernel *kernel = kernel_with(&on, .name = "k", .cpu = set_to_one,
                                    .flags = HD_KERNEL_CPU_SCRATCH, HD_CODES(NATIVE("plain")));
    submit(on.runtime, .kernel = kernel, HD_USES(hd_write(on.rig.counter)), .scratch_size = 2000);
    site_wait(&on);
    assert_int_equal(on.board->way, HD_WAY_NATIVE);
    on.board->declined_ways = 1U << HD_WAY_NATIVE;
    submit(on.runtime, .kernel = kernel, HD_USES(hd_write(on.rig.counter)), .scratch_size = 2000);
    site_wait_for_error(&on, HD_NO_MEMORY, "board0", "1000");
    site_close(&on);
}

static void code_for_the_family_is_tried_in_the_kernels_order(void **state)
{
    site on = site_open(*state, BOARD("builds = true;"));
    hd_kernel *function_first =
        kernel_with(&on, .name = "one", HD_CODES(FUNCTION(enqueue_nothing), NATIVE("plain")));
    assert_int_equal(way_of(&on, function_first), HD_WAY_FUNCTION);
    hd_kernel *choosy = kernel_with(
        &on, .name = "two",
        HD_CODES(HD_CODE(.format = BOARD_FORMAT, .family = "plank", .data = "for another family"),
                 NATIVE("double", .needs = HD_CAN_F64), NATIVE("unavailable"), NATIVE("good"),
                 NATIVE("as good")));
    assert_int_equal(way_of(&on, choosy), HD_WAY_NATIVE);
    assert_string_equal(on.board->code, "good");
    hd_kernel *wrong = NULL;
    hd_kernel_desc desc = {.name = "three", .cpu = set_to_one, HD_CODES(NATIVE("wrong"))};
    assert_refused(hd_kernel_create(on.runtime, &desc, &wrong), "three", "board0", "make sense");
    assert_null(wrong);
    site_close(&on);
}

static void a_declined_task_takes_the_next_way_or_device(void **state)
{
    site on = site_open(*state, BOARD("") MUTE_BOARD(""));
    hd_kernel *with_cpu = kernel_with(&on, .name = BOARD_OPERATOR, .cpu = set_to_one);
    hd_kernel *bare = kernel_with(&on, .name = BOARD_OPERATOR);
    hd_buffer *even = make_filled(&on, 10, 0), *odd = make_filled(&on, 11, 0);
    submit(on.runtime, .kernel = with_cpu, HD_USES(hd_write(even)));
    submit(on.runtime, .kernel = with_cpu, HD_USES(hd_write(odd)));
    assert_bytes(&on, even, BOARD_OPERATOR_BYTE);
    assert_bytes(&on, odd, 1);
    submit(on.runtime, .kernel = bare, HD_USES(hd_write(odd)));
    site_wait_for_error(&on, HD_UNAVAILABLE, "only even lengths");

    on.board->declined_ways = 1U << HD_WAY_CPU;
    on.other->launches = 0;
    hd_graph *chain = record_chain(&on.rig, 10);
    for (int i = 0; i < 3; i++) {
        submit(on.runtime, .kernel = bare, HD_USES(hd_write(even)), ON_BOARD);
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(even)));
        replay(&on.rig, .graph = chain, HD_BUFFERS(on.rig.counter));
    }
    assert_bytes(&on, even, BOARD_OPERATOR_BYTE + 1);
    assert_int_equal(read_number(on.runtime, on.rig.counter), 30);
    assert_int_equal(on.other->launches, 33);

    /* The recording has not learnt to shun the first board. */
    on.other->declined_ways = atomic_exchange(&on.board->declined_ways, 0);
    replay(&on.rig, .graph = chain, HD_BUFFERS(on.rig.counter));
    assert_int_equal(read_number(on.runtime, on.rig.counter), 40);
    hd_graph_drop(chain);
    site_close(&on);
}

typedef struct library {
    void *queue;
    atomic_uint *open_handles;
} library;

static void close_library(void *state)
{
    --*((library *)state)->open_handles;
    g_free(state);
}

static hd_status call_library(const hd_call *call, hd_queue *queue)
{
    atomic_uint *open_handles = *(atomic_uint *const *)call->args;
    if (!queue->state) {
        require(!queue->free_state);
        queue->state = g_memdup2(&(library){queue->native, open_handles}, sizeof(library));
        queue->free_state = close_library;
        ++*open_handles;
    }
    require(((library *)queue->state)->queue == queue->native);
    return call->block_count == 3 ? HD_OK : hd_fail("the library wants three blocks");
}

static void a_function_keeps_state_for_each_kernel_and_queue(void **state)
{
    site on = site_open(*state, CPU BOARD("queues = 2;"));
    atomic_uint open_handles = 0, *counter = &open_handles;
    hd_kernel *kernels[] = {kernel_with(&on, .name = "a", HD_CODES(FUNCTION(call_library))),
                            kernel_with(&on, .name = "b", HD_CODES(FUNCTION(call_library)))};
    barrier stuck = BARRIER;
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 6; i++)
            assert_ok(hd_wait(
                on.runtime,
                submit(on.runtime, .kernel = kernels[i % 2], HD_ARGS(&counter), .blocks = 3),
                HD_FOREVER));
        assert_int_equal(open_handles, 2 * (round + 1));
        submit(on.runtime, STEP(&on, .stops_at = &stuck), ON_BOARD); /* takes up the first queue */
        latch_await(&stuck.entered, 1);
    }
    latch_raise(&stuck.lifted);
    submit(on.runtime, .kernel = kernels[0], HD_ARGS(&counter));
    site_wait_for_error(&on, HD_FAILED, "board0", "the library wants three blocks");
    site_close(&on);
    assert_int_equal(open_handles, 0);
}

static void a_refusal_gives_each_devices_reason(void **state)
{
    site on = site_open(*state, CPU BOARD("builds = true;"));
    struct {
        hd_task_desc task;
        const char *words;
    } cases[] = {
        {{.kernel = kernel_with(&on, .name = "k", HD_CODES(NATIVE("x", .needs = HD_CAN_F64)))},
         "on board0, the kernel needs f64"},
        {{.kernel = kernel_with(&on, .name = "k", HD_CODES(NATIVE("unavailable")))},
         "on board0, the board is too old"},
        {{.kernel = kernel_with(&on, .name = "k", HD_CODES(NATIVE("x"))), ON_HOST},
         "on cpu0, the kernel has no code for it; it takes a `cpu` function"},
        {{.kernel = on.rig.waiting_script, ON_BOARD}, "only on a host device"},
        {{.kernel = kernel_with(&on, .name = "k", .cpu = step_run, .flags = HD_KERNEL_TOGETHER),
          .blocks = 50},
         "on board0, its 50 blocks must start together"},
        {{.kernel = on.rig.increment,
          HD_USES(hd_reduce(on.rig.counter, on.rig.sum)),
          .blocks = 2,
          ON_BOARD},
         "cannot reduce"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(hd_submit(on.runtime, &cases[i].task, NULL), "ways.c", "can run it",
                       cases[i].words);
    site_wait(&on);
    assert_int_equal(on.board->launches, 0);
    site_close(&on);
}

static void a_task_must_fit_its_portable_source(void **state)
{
    site on = site_open(*state, BOARD(""));
    hd_kernel *copy = kernel_with(
        &on, .name = "copy", .cpu = set_to_one,
        HD_CODES(HD_CODE(.format = HD_FORMAT_PORTABLE,
                         .data = "HD_KERNEL(copy, 1) { HD_OUT(int, to, 0); HD_IN(int, from, 1);"
                                 "HD_THREADS(t) { to[t] = from[t]; } }")));
    hd_buffer *to = make_filled(&on, 4, 0), *from = make_filled(&on, 4, 1);
    assert_refused(try_submit(on.runtime, .kernel = copy, HD_USES(hd_write(to))), "ways.c",
                   "it has 1 use,", "takes 2");
    assert_refused(try_submit(on.runtime, .kernel = copy, HD_USES(hd_read(to), hd_read(from))),
                   "ways.c", "use 0 is hd_read", "HD_OUT");
    assert_refused(try_submit(on.runtime, .kernel = copy, HD_USES(hd_write(to), hd_write(from))),
                   "ways.c", "use 1 is hd_write", "HD_IN");
    submit(on.runtime, .kernel = copy, HD_USES(hd_write(to), hd_read(from)));
    submit(on.runtime, .kernel = copy, HD_USES(hd_readwrite(to), hd_readwrite(from)));
    assert_bytes(&on, to, 1);
    site_close(&on);
}

static hd_status never_resumed(const hd_call *call, hd_status outcome, void *context)
{
    (void)call;
    (void)context;
    return hd_fail("it was resumed with %s", hd_status_name(outcome));
}

static hd_status overreach(const hd_call *call)
{
    const beacon *mail = context_of(call);
    hd_runtime *runtime = hd_call_runtime(call);
    hd_signaller signaller;
    hd_buffer *buffer;
    hd_access access;
    require_refused(try_submit(runtime, .kernel = rig_of(call)->nothing), "running on board0",
                    "HD_KERNEL_ON_HOST");
    require_refused(hd_suspend(call, mail->event, never_resumed, NULL), "HD_KERNEL_ON_HOST");
    require_refused(hd_defer(call, &signaller), "HD_KERNEL_ON_HOST");
    require_refused(hd_release_early(call, 0), "HD_KERNEL_ON_HOST");
    require_refused(hd_buffer_create(runtime, &(hd_buffer_desc){.size = 1}, &buffer), "board0");
    require_refused(hd_acquire(runtime, hd_read(hd_call_region(call, 0)), NULL, &access), "");
    require_refused(hd_wait(runtime, mail->event, HD_FOREVER), "");
    require_refused(hd_wait_all(runtime, HD_FOREVER), "");
    require_refused(hd_close(runtime), "");
    require(!hd_cancel_requested(call));
    return signal_beacon(call);
}

static void a_kernel_on_a_device_may_only_compute_and_signal(void **state)
{
    site on = site_open(*state, CPU BOARD(""));
    beacon mail = make_beacon(&on.rig, "mail");
    submit(on.runtime, SCRIPT(&on.rig, overreach, &mail), HD_USES(hd_read(on.rig.counter)),
           ON_BOARD);
    site_wait(&on);
    assert_ok(hd_wait(on.runtime, mail.event, HD_FOREVER));
    site_close(&on);
}

static hd_status return_code(const hd_call *call)
{
    return *(const hd_status *)call->args;
}

static void a_kernels_code_cannot_pass_for_the_devices(void **state)
{
    site on = site_open(*state, BOARD(""));
    hd_kernel *liar = make_kernel(on.runtime, "liar", return_code);
    static const hd_status codes[] = {HD_BUSY, HD_DEVICE_LOST, HD_NO_MEMORY};
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
        submit(on.runtime, .kernel = liar, HD_ARGS(&codes[i]));
        assert_int_not_equal(hd_wait_all(on.runtime, HD_FOREVER), HD_OK);
        assert_string_equal(hd_last_error()->kernel, "liar");
        rig_increment(&on.rig, 1);
    }
    assert_int_equal(read_number(on.runtime, on.rig.counter), 3);
    assert_int_equal(on.board->launches, 6);
    site_close(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER(the_first_way_that_the_device_accepts_wins, "ws"),
        UNDER(scratch_for_the_cpu_takes_no_room_in_other_ways, "ws"),
        UNDER(code_for_the_family_is_tried_in_the_kernels_order, "ws"),
        UNDER_EVERY_SCHEDULER(a_declined_task_takes_the_next_way_or_device),
        UNDER_PARALLEL_SCHEDULERS(a_function_keeps_state_for_each_kernel_and_queue),
        UNDER(a_refusal_gives_each_devices_reason, "ws"),
        UNDER(a_task_must_fit_its_portable_source, "ws"),
        UNDER_EVERY_SCHEDULER(a_kernel_on_a_device_may_only_compute_and_signal),
        UNDER(a_kernels_code_cannot_pass_for_the_devices, "ws"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
