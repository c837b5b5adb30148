/* No wake-up is lost. Workers do not spin, and the outside thread waits without a timer and mostly
 * without calling Heddle, so nothing can make up for one. */
#include <support/rig.h>

#define ROUND_TRIPS 3000

typedef void (*round_trip)(const rig *on, latch *done, unsigned number);

static void go_round(const char *scheduler, round_trip trip)
{
    unsigned trips = rounds_of(ROUND_TRIPS);
    for (unsigned workers = 1; workers <= 3; workers++) {
        rig on = rig_open(scheduler, workers, "spin = \"0 s\"; stall_timeout = \"0 s\";");
        latch done = LATCH;
        for (unsigned number = 1; number <= trips; number++) {
            trip(&on, &done, number);
            latch_await(&done, number);
        }
        rig_close(&on);
        assert_int_equal(latch_count(&done), trips);
    }
}

static void by_submission(const rig *on, latch *done, unsigned number)
{
    (void)number;
    submit(on->runtime, .kernel = on->signal, SIGNAL(done, NULL, 0));
}

static void by_release(const rig *on, latch *done, unsigned number)
{
    (void)number;
    hd_access held = acquire(on->runtime, hd_write(on->counter));
    submit(on->runtime, .kernel = on->signal, HD_USES(hd_read(on->counter)), SIGNAL(done, NULL, 0));
    assert_ok(hd_release(on->runtime, &held));
}

static void by_another_worker(const rig *on, latch *done, unsigned number)
{
    uint32_t workers = (uint32_t)hd_worker_count(on->runtime);
    hd_task first = submit(on->runtime, .kernel = on->nothing, HD_ON_WORKER(number % workers));
    submit(on->runtime, .kernel = on->signal, HD_AFTER(first), HD_ON_WORKER((number + 1) % workers),
           SIGNAL(done, NULL, 0));
}

/* The waiter itself must be woken, whether or not it borrows a worker. */
static void by_waiting(const rig *on, latch *done, unsigned number)
{
    hd_task task = submit(on->runtime, .kernel = on->signal, SIGNAL(done, NULL, 0));
    assert_ok(hd_wait(on->runtime, task, number % 2 ? HD_FOREVER : HD_FOREVER - 1));
}

static void a_submission_wakes_a_worker(void **state)
{
    go_round(*state, by_submission);
}

static void a_release_wakes_a_worker(void **state)
{
    go_round(*state, by_release);
}

static void a_worker_wakes_another(void **state)
{
    go_round(*state, by_another_worker);
}

static void a_worker_wakes_the_waiter(void **state)
{
    go_round(*state, by_waiting);
}

/* A waiter that is satisfied leaves behind the successors of what it ran. */
static void work_goes_on_when_a_waiter_leaves(void **state)
{
    for (unsigned workers = 1; workers <= 3; workers++) {
        rig on = rig_open(*state, workers, "");
        latch done = LATCH;
        for (unsigned round = 1; round <= 200; round++) {
            hd_task first = submit(on.runtime, .kernel = on.nothing);
            for (int i = 0; i < 3; i++)
                submit(on.runtime, .kernel = on.signal, HD_AFTER(first), SIGNAL(&done, NULL, 0));
            assert_ok(hd_wait(on.runtime, first, HD_FOREVER));
            latch_await(&done, 3 * round);
        }
        rig_close(&on);
    }
}

static void run_a_burst_unattended(hd_runtime *runtime)
{
    rig on = rig_around(runtime);
    latch done = LATCH;
    for (int i = 0; i < 5000; i++)
        submit(on.runtime, .kernel = on.signal, HD_USES(hd_commute(on.counter)),
               SIGNAL(&done, NULL, 0));
    latch_await(&done, 5000);
    rig_close(&on);
}

/* With a worker for each processor, one is kept back while the submitter is busy. */
static void tasks_finish_with_no_further_call(void **state)
{
    run_a_burst_unattended(open_runtime(*state, 0, ""));
    run_a_burst_unattended(open_runtime(*state, 1, ""));
}

static void poll_until_a_task_has_run(const char *scheduler, bool others_are_busy)
{
    rig on = rig_open(scheduler, 0, "");
    unsigned busy = others_are_busy ? (unsigned)hd_worker_count(on.runtime) - 1 : 0;
    latch entered = LATCH, done = LATCH;
    for (unsigned i = 0; i < busy; i++)
        submit(on.runtime, .kernel = on.signal, SIGNAL(&entered, &done, 1));
    latch_await(&entered, busy);
    submit(on.runtime, .kernel = on.signal, SIGNAL(&done, NULL, 0));
    while (!latch_count(&done))
        read_number(on.runtime, on.counter);
    rig_close(&on);
}

/* Acquires make the submitter look busy, but it will never help with the work. */
static void polling_does_not_keep_a_worker_back(void **state)
{
    poll_until_a_task_has_run(*state, false);
    poll_until_a_task_has_run(*state, true);
}

static void debug_runs_out_of_patience(void **state)
{
    (void)state;
    run_a_burst_unattended(
        open_runtime("{ plugin = \"debug\"; order = \"reverse\"; patience = \"5 ms\"; }", 2, ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_EVERY_SCHEDULER(a_submission_wakes_a_worker),
        UNDER_EVERY_SCHEDULER(a_release_wakes_a_worker),
        UNDER_EVERY_SCHEDULER(a_worker_wakes_another),
        UNDER_EVERY_SCHEDULER(a_worker_wakes_the_waiter),
        UNDER_EVERY_SCHEDULER(work_goes_on_when_a_waiter_leaves),
        UNDER_EVERY_SCHEDULER(tasks_finish_with_no_further_call),
        UNDER_PARALLEL_SCHEDULERS(polling_does_not_keep_a_worker_back),
        cmocka_unit_test(debug_runs_out_of_patience),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
