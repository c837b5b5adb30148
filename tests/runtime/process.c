/* A runtime as a guest in its process. */
#include <support/census.h>
#include <support/script.h>

#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNDER_ALL_SIX(test) \
    UNDER_EVERY_SCHEDULER(test), UNDER(test, "prio"), UNDER(test, "numa"), UNDER(test, "heft")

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

/* A witness aborts if it is called after its close. */
static rig open_among_witnesses(unsigned number)
{
    static const char *const schedulers[] = {"ws",   "prio",  "numa",   "heft",
                                             "fifo", "debug", "witness"};
    const char *scheduler = schedulers[number % G_N_ELEMENTS(schedulers)];
    g_autofree char *cpu = g_strdup_printf("{ plugin = \"cpu\"; workers = %u; }", 1 + number % 3);
    return rig_around(open_configured(
        "plugin_path = [ \"" BUILD_DIR "/tests/runtime/.libs\" ]; scheduler = \"%s\";"
        "devices = %s; profilers = [ %s ];",
        scheduler, number / 2 % 2 ? "\"witness\"" : cpu, number % 5 ? "" : "\"witness\""));
}

/* Each is closed with tasks in flight, and with its results still on its device. */
static void open_and_close_in_pairs(unsigned count)
{
    uint64_t totals[2] = {0};
    rig pair[2] = {0};
    for (unsigned i = 0; i < count; i++) {
        rig *on = &pair[i % 2];
        rig_close(on);
        *on = open_among_witnesses(i);
        on->counter = make_wrapped(on->runtime, &totals[i % 2], sizeof *totals);
        rig_increment(on, 50);
    }
    rig_close(&pair[0]);
    rig_close(&pair[1]);
    assert_int_equal(totals[0], 25 * count);
    assert_int_equal(totals[1], 25 * count);
}

static void two_hundred_runtimes_come_and_go_in_pairs(void **state)
{
    (void)state;
    open_and_close_in_pairs(28); /* plugins stay loaded, and the allocator keeps its arenas */
    census before = census_take(SIZE_MAX);
    open_and_close_in_pairs(200);
    census after = census_take(before.threads);
    assert_true(after.threads <= before.threads);
    assert_int_equal(after.descriptors, before.descriptors);
    assert_in_range(after.heap, 0, before.heap + 200 * 1024);
}

static hd_status open_with_profiler(const char *profiler, const char *output, hd_runtime **runtime)
{
    g_autofree char *text =
        g_strdup_printf("profilers = { plugin = \"%s\"; output = \"%s\"; };", profiler, output);
    hd_config *config = NULL;
    assert_ok(hd_config_parse(text, "test.conf", &config));
    hd_status status = hd_open_with(config, runtime);
    hd_config_free(config);
    return status;
}

static void a_profilers_troubles_leave_the_results_alone(void **state)
{
    hd_runtime *runtime = NULL;
    assert_error(open_with_profiler(*state, "/dev/null/out", &runtime), HD_IO, "test.conf:1",
                 *state, "cannot open '/dev/null/out'");
    if (access("/dev/full", W_OK) != 0)
        skip();
    uint64_t total = 0;
    assert_ok(open_with_profiler(*state, "/dev/full", &runtime));
    rig on = rig_around(runtime);
    on.counter = make_wrapped(runtime, &total, sizeof total);
    rig_increment(&on, 5000); /* more events than a batch holds */
    rig_wait(&on);
    assert_error(hd_close(runtime), HD_IO, *state, "cannot write '/dev/full': No space left");
    assert_int_equal(total, 5000);
}
#define WITH_PROFILER(test, profiler)                       \
    {                                                       \
#test " with " profiler, test, NULL, NULL, profiler \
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

#ifdef __linux__
static hd_status check_mask(const hd_call *call)
{
    const cpu_set_t *allowed = context_of(call);
    cpu_set_t own, both;
    require(sched_getaffinity(0, sizeof own, &own) == 0);
    CPU_AND(&both, &own, allowed);
    require(CPU_EQUAL(&both, &own));
    return HD_OK;
}

static void workers_stay_inside_a_mask_without_the_first_processor(void **state)
{
    (void)state;
    cpu_set_t original, mask;
    assert_int_equal(sched_getaffinity(0, sizeof original, &original), 0);
    if (CPU_COUNT(&original) < 2)
        skip();
    mask = original;
    for (int cpu = 0; CPU_EQUAL(&mask, &original); cpu++)
        CPU_CLR(cpu, &mask);
    assert_int_equal(sched_setaffinity(0, sizeof mask, &mask), 0);
    rig on = rig_around(
        open_configured("devices = ({ plugin = \"cpu\"; workers = 3; pin = \"always\"; });"));
    /* Kernels that may wait run only on the workers' own threads. */
    for (uint32_t i = 0; i < 100; i++)
        submit(on.runtime, WAITING_SCRIPT(&on, check_mask, &mask));
    assert_ok(hd_close(on.runtime));
    assert_int_equal(sched_setaffinity(0, sizeof original, &original), 0);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_ALL_SIX(after_a_fork_the_child_is_refused_and_the_parent_finishes),
        UNDER_ALL_SIX(a_program_may_exit_with_tasks_in_flight),
        cmocka_unit_test(two_hundred_runtimes_come_and_go_in_pairs),
        WITH_PROFILER(a_profilers_troubles_leave_the_results_alone, "stats"),
        WITH_PROFILER(a_profilers_troubles_leave_the_results_alone, "trace"),
        WITH_PROFILER(a_profilers_troubles_leave_the_results_alone, "graph"),
        WITH_PROFILER(a_profilers_troubles_leave_the_results_alone, "record"),
        cmocka_unit_test(workers_are_described),
#ifdef __linux__
        cmocka_unit_test(workers_stay_inside_a_mask_without_the_first_processor),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
