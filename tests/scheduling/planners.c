/* What prio and heft choose in a real runtime. tests/lab has them in simulation. */
#include "cache_folder.h"

#include <memory/site.h>

#define PRIO "\"prio\""
#define HEFT "\"heft\""
#define SLOW_US 30000

/* Alone: a. A chain: b, c, d. A chain: e, f. Alone, with a priority: g above zero, h below. */
static void assert_order(const char *scheduler, const char *wanted)
{
    rig on = rig_open(scheduler, 1, "");
    g_autoptr(GString) order = g_string_new(NULL);
    blockade busy;
    blockade_begin(&busy, &on);
    hd_task previous = {0};
    for (int letter = 'a'; letter <= 'h'; letter++)
        previous = submit(on.runtime, .kernel = on.note, NOTE(order, letter), .after = &previous,
                          .after_count = strchr("cdf", letter) != NULL,
                          .priority = (letter == 'g') - (letter == 'h'));
    blockade_lift(&busy);
    rig_close(&on);
    assert_string_equal(order->str, wanted);
}

static void prio_goes_by_priority_and_then_by_the_longest_path(void **state)
{
    (void)state;
    assert_order(PRIO, "gbceadfh");
}

static void heft_goes_by_the_longest_path_alone(void **state)
{
    (void)state;
    assert_order(HEFT, "bceadfgh");
}

static hd_status slow_on_device(const hd_call *call)
{
    if (call->device == *(const uint32_t *)call->args)
        g_usleep(SLOW_US);
    return HD_OK;
}

static uint64_t launches_in_a_chain(const char *name, uint32_t slow_device)
{
    site on = site_open(HEFT, ONE_CPU BOARD(""));
    detour lingering; /* a task that has run must not keep others from being timed */
    detour_prepare(&lingering, &on, NULL);
    latch_await(&lingering.started, 1);
    hd_kernel *kernel = make_kernel(on.runtime, name, slow_on_device);
    for (int i = 0; i < 40; i++)
        submit(on.runtime, .kernel = kernel, HD_USES(hd_readwrite(on.rig.counter)),
               HD_ARGS(&slow_device));
    read_number(on.runtime, on.rig.counter);
    assert_ok(hd_signal(on.runtime, &lingering.go, HD_OK, NULL));
    site_wait(&on);
    uint64_t launches = on.board->launches;
    site_close(&on);
    return launches;
}

static void heft_tries_each_device_and_remembers_the_faster(void **state)
{
    (void)state;
    assert_in_range(launches_in_a_chain("for the host", 1), 3, 10);
    assert_in_range(launches_in_a_chain("for the board", 0), 30, 37);
    assert_int_equal(launches_in_a_chain("for the host", 1), 0);
}

/* The second board is twice as fast, but its link would take longer than that saves. */
static void heft_weighs_transfers(void **state)
{
    for (int is_far = 0; is_far < 2; is_far++) {
        write_estimates(*state,
                        "heddle estimates 1\n"
                        "board: a test double\trun\tstep\t4096\t2000000000\t16\t" FAR_DAY "\n"
                        "board: a mute test double\trun\tstep\t4096\t1000000000\t16\t" FAR_DAY "\n"
                        "board: a mute test double\tcopy\tin\t0\t%s\t16\t" FAR_DAY "\n",
                        is_far ? "5000000000" : "5000");
        site on = site_open(HEFT, BOARD("") MUTE_BOARD(""));
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(make_zeroed(on.runtime, 4096))));
        site_wait(&on);
        assert_int_equal(on.board->launches, is_far);
        assert_int_equal(on.other->launches, !is_far);
        site_close(&on);
    }
}

/* Each is planned for the faster board, but the first waits for the second. */
static void heft_moves_work_from_behind_a_task_that_overruns(void **state)
{
    write_estimates(*state, "heddle estimates 1\n"
                            "board: a test double\trun\tsignal\t0\t20000000\t16\t" FAR_DAY "\n"
                            "board: a mute test double\trun\tsignal\t0\t1000\t16\t" FAR_DAY "\n");
    site on = site_open(HEFT, BOARD("") MUTE_BOARD(""));
    latch entered = LATCH, met = LATCH;
    submit(on.runtime, .kernel = on.rig.signal, SIGNAL(&entered, &met, 1));
    latch_await(&entered, 1);
    for (int i = 0; i < 2; i++) /* the driver takes one more, which then waits on its queue */
        submit(on.runtime, .kernel = on.rig.signal, SIGNAL(&met, NULL, 0));
    site_wait(&on);
    assert_true(on.board->launches >= 1);
    site_close(&on);
}

static hd_status nap_in_blocks(const hd_call *call)
{
    if (call->device == 0 || call->block == 0)
        g_usleep(call->device ? 25000 : 10000);
    return HD_OK;
}

/* The host's work is four times 10 ms, which its workers share; the board's is 25 ms. */
static void heft_knows_that_blocks_are_shared(void **state)
{
    (void)state;
    site on = site_open(HEFT, "{ plugin = \"cpu\"; workers = 4; }," BOARD(""));
    hd_kernel *kernel = make_kernel(on.runtime, "nap", nap_in_blocks);
    for (int i = 0; i < 16; i++)
        submit(on.runtime, .kernel = kernel, .blocks = 4, HD_USES(hd_readwrite(on.rig.counter)));
    site_wait(&on);
    assert_in_range(on.board->launches, 3, 9);
    site_close(&on);
}

/* The worker that helps with the blocks has not called `next` since it got NULL. */
static void heft_wakes_a_worker_that_really_sleeps(void **state)
{
    (void)state;
    site on = site_open(HEFT, "{ plugin = \"cpu\"; workers = 3; }," BOARD(""));
    for (int round = 0; round < 10; round++) {
        latch entered = LATCH, met = LATCH;
        g_usleep(1000);
        submit(on.runtime, .kernel = on.rig.signal, .blocks = 2, SIGNAL(&entered, &met, 1),
               ON_HOST);
        latch_await(&entered, 2);
        g_usleep(1000);
        submit(on.runtime, .kernel = on.rig.signal, SIGNAL(&met, NULL, 0), ON_HOST);
        latch_await(&met, 1);
        site_wait(&on);
    }
    site_close(&on);
}

static void heft_stops_offering_what_a_device_gives_up(void **state)
{
    (void)state;
    site on = site_open(HEFT, ONE_CPU BOARD("room = 10;"));
    hd_buffer *data = make_filled(&on, 100, 0);
    for (int i = 0; i < 100; i++)
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)));
    assert_bytes(&on, data, 100);
    assert_in_range(on.board->refusals, 1, 20);
    site_close(&on);
}

/* There are more sets of devices than prio has shelves for. */
static void prio_takes_tasks_for_any_set_of_devices(void **state)
{
    (void)state;
    g_autoptr(GString) devices = g_string_new(NULL);
    for (int i = 0; i < 20; i++)
        g_string_append_printf(devices, "%s{ plugin = \"cpu\"; workers = 1; }", i ? "," : "");
    rig on = rig_around(open_configured("scheduler = " PRIO "; devices = (%s);", devices->str));
    latch entered = LATCH, lifted = LATCH, ran = LATCH;
    for (int i = 0; i < 60; i++) {
        g_autofree char *name = g_strdup_printf("cpu%d", i % 20);
        submit(on.runtime, .kernel = on.signal, HD_ON_DEVICE(name),
               SIGNAL(i < 20 ? &entered : &ran, &lifted, 1));
        if (i == 19)
            latch_await(&entered, 20);
    }
    latch_raise(&lifted);
    rig_close(&on);
    assert_int_equal(latch_count(&ran), 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_OWN_CACHE(prio_goes_by_priority_and_then_by_the_longest_path),
        WITH_OWN_CACHE(prio_takes_tasks_for_any_set_of_devices),
        WITH_OWN_CACHE(heft_goes_by_the_longest_path_alone),
        WITH_OWN_CACHE(heft_tries_each_device_and_remembers_the_faster),
        WITH_OWN_CACHE(heft_weighs_transfers),
        WITH_OWN_CACHE(heft_moves_work_from_behind_a_task_that_overruns),
        WITH_OWN_CACHE(heft_knows_that_blocks_are_shared),
        WITH_OWN_CACHE(heft_wakes_a_worker_that_really_sleeps),
        WITH_OWN_CACHE(heft_stops_offering_what_a_device_gives_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
