/* A runtime as a guest in its process. */
#include <support/rig.h>

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_exits_with(pid_t child, int code)
{
    int status = 0;
    assert_true(child > 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), code);
}

static pid_t fork_with_guard(void)
{
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        guard_against_hang("the child");
    return child;
}

static bool every_call_says_forked(const rig *on, hd_task task)
{
    hd_access access = {.task = task};
    hd_buffer *buffer;
    hd_reducer *reducer;
    hd_buffer_drop(on->counter);
    const hd_status statuses[] = {
        try_submit(on->runtime, .kernel = on->nothing),
        hd_wait(on->runtime, task, HD_FOREVER),
        hd_wait_all(on->runtime, HD_FOREVER),
        hd_cancel(on->runtime, task),
        hd_acquire(on->runtime, hd_read(on->counter), NULL, &access),
        hd_release(on->runtime, &access),
        hd_buffer_create(on->runtime, &(hd_buffer_desc){.size = 1}, &buffer),
        hd_reducer_create(on->runtime, on->nothing, on->nothing, &reducer),
        hd_buffer_unwrap(on->counter),
        hd_close(on->runtime),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++) {
        if (statuses[i] != HD_FORKED)
            return false;
    }
    return strstr(hd_last_error()->message, "fork") != NULL;
}

static void after_a_fork_the_child_is_refused_and_the_parent_finishes(void **state)
{
    rig on = rig_open(*state, 1, "");
    blockade busy;
    blockade_begin(&busy, &on);
    rig_increment(&on, 100);
    pid_t child = fork_with_guard();
    if (child == 0)
        _exit(every_call_says_forked(&on, busy.task) ? 7 : 1);
    blockade_lift(&busy);
    assert_exits_with(child, 7);
    assert_int_equal(read_number(on.runtime, on.counter), 100);
    rig_close(&on);
}

/* The child opens a runtime of its own, which also shows that it can. */
static void a_program_may_exit_with_tasks_in_flight(void **state)
{
    pid_t child = fork_with_guard();
    if (child == 0) {
        static rig on;
        static latch never = LATCH;
        on = rig_open(*state, 3, "");
        rig_increment(&on, 900);
        submit(on.runtime, .kernel = on.signal, SIGNAL(NULL, &never, 1));
        exit(7);
    }
    assert_exits_with(child, 7);
}

/* The double frees its state when it closes, so AddressSanitizer sees any call after that. */
static void two_hundred_runtimes_come_and_go_in_pairs(void **state)
{
    (void)state;
    static const char *const schedulers[] = {"\"ws\"", "\"fifo\"", "\"debug\"", "\"double\""};
    uint64_t totals[2] = {0};
    rig pair[2] = {0};
    for (unsigned i = 0; i < 200; i++) {
        rig *on = &pair[i % 2];
        rig_close(on);
        *on = rig_open(schedulers[i % 4], 1 + i % 3, "");
        on->counter = make_wrapped(on->runtime, &totals[i % 2], sizeof *totals);
        rig_increment(on, 50);
    }
    rig_close(&pair[0]);
    rig_close(&pair[1]);
    assert_int_equal(totals[0], 5000);
    assert_int_equal(totals[1], 5000);
}

static void workers_are_described(void **state)
{
    (void)state;
    hd_runtime *runtime = open_configured("devices = ( { plugin = \"cpu\"; workers = 1; },"
                                          "            { plugin = \"cpu\"; workers = 2; } );");
    assert_int_equal(hd_worker_count(runtime), 3);
    for (size_t i = 0; i < 3; i++) {
        const hd_worker_info *worker = hd_worker(runtime, i);
        assert_string_equal(worker->device_name, i ? "cpu1" : "cpu0");
        assert_string_equal(worker->family, "cpu");
        assert_int_equal(worker->device, i > 0);
    }
    assert_null(hd_worker(runtime, 3));
    assert_ok(hd_close(runtime));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(after_a_fork_the_child_is_refused_and_the_parent_finishes),
        UNDER_EVERY_SCHEDULER(a_program_may_exit_with_tasks_in_flight),
        cmocka_unit_test(two_hundred_runtimes_come_and_go_in_pairs),
        cmocka_unit_test(workers_are_described),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
