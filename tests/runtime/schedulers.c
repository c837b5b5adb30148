/* The orders that ws, fifo and debug promise. */
#include <support/script.h>

#define DEBUG(options) "{ plugin = \"debug\"; patience = \"1000 s\"; " options " }"

/* c follows a, and e follows c; b and d are free. */
static void submit_five(const rig *on, GString *order)
{
    hd_task previous = {0};
    for (int letter = 'a'; letter <= 'e'; letter++) {
        bool in_chain = (letter - 'a') % 2 == 0;
        hd_task task = submit(on->runtime, .kernel = on->note, NOTE(order, letter),
                              .after = &previous, .after_count = in_chain);
        previous = in_chain ? task : previous;
    }
}

static void assert_order_of_five(const char *scheduler, const char *wanted)
{
    for (unsigned round = 0; round < 30; round++) {
        rig on = rig_open(scheduler, 1 + round % 3, "");
        g_autoptr(GString) order = g_string_new(NULL);
        submit_five(&on, order);
        rig_close(&on);
        assert_string_equal(order->str, wanted);
    }
}

static void debug_runs_the_first_or_the_last_ready_task(void **state)
{
    (void)state;
    assert_order_of_five(DEBUG(""), "abcde");
    assert_order_of_five(DEBUG("order = \"reverse\";"), "dbace");
}

/* The later one is ready first. */
static void debug_orders_commute_tasks_too(void **state)
{
    (void)state;
    rig on = rig_open(DEBUG(""), 2, "");
    hd_buffer *shared = make_zeroed(on.runtime, 1);
    g_autoptr(GString) order = g_string_new(NULL);
    blockade busy;
    blockade_begin(&busy, &on);
    submit(on.runtime, .kernel = on.note, HD_USES(hd_commute(shared)), NOTE(order, 'a'),
           HD_AFTER(busy.task));
    submit(on.runtime, .kernel = on.note, HD_USES(hd_commute(shared)), NOTE(order, 'b'));
    blockade_lift(&busy);
    rig_close(&on);
    assert_string_equal(order->str, "ab");
}

/* Tasks of every kind, with waits among them, and more of them than the smaller window holds. */
static char *order_of_a_mixed_program(const char *scheduler, unsigned workers, const char *options)
{
    static const hd_mode modes[] = {HD_READ,    HD_READ,   HD_READ,   HD_COMMUTE, HD_COMMUTE,
                                    HD_COMMUTE, HD_REDUCE, HD_REDUCE, HD_WRITE};
    rig on = rig_open(scheduler, workers, options);
    hd_buffer *numbers = make_zeroed(on.runtime, 8 * 4);
    GString *order = g_string_new(NULL);
    hd_task awaited = {0};
    for (size_t i = 0; i < 90; i++) {
        hd_use use = hd_use_of(hd_range(numbers, 8 * (i % 4), 8), modes[i / 4 % 9], on.sum);
        hd_task task = submit(on.runtime, .kernel = on.note, HD_USES(use), NOTE(order, '!' + i),
                              .blocks = i % 7 ? 1 : 2);
        awaited = i % 30 == 5 ? task : awaited;
        if (i % 30 == 20)
            assert_ok(hd_wait(on.runtime, awaited, HD_FOREVER));
    }
    rig_close(&on);
    return g_string_free(order, FALSE);
}

static void debug_repeats_itself_exactly(void **state)
{
    (void)state;
    static const char *const schedulers[] = {DEBUG(""), DEBUG("order = \"reverse\";"),
                                             DEBUG("order = \"random\";")};
    static const char *const windows[] = {"", "window = 9;", "window = 9; spin = \"0 s\";"};
    for (size_t s = 0; s < G_N_ELEMENTS(schedulers); s++) {
        for (size_t w = 0; w < G_N_ELEMENTS(windows); w++) {
            g_autofree char *first = order_of_a_mixed_program(schedulers[s], 1, windows[w]);
            for (unsigned round = 0; round < 15; round++) {
                g_autofree char *again =
                    order_of_a_mixed_program(schedulers[s], 1 + round % 3, windows[w]);
                assert_string_equal(again, first);
            }
        }
    }
}

static void debugs_random_order_follows_the_seed(void **state)
{
    (void)state;
    g_autofree char *own = order_of_a_mixed_program(DEBUG("order = \"random\";"), 2, "seed = 7;");
    g_autofree char *same = order_of_a_mixed_program(DEBUG("order = \"random\";"), 2, "seed = 7;");
    g_autofree char *other = order_of_a_mixed_program(DEBUG("order = \"random\";"), 2, "seed = 8;");
    assert_string_equal(own, same);
    assert_string_not_equal(own, other);
}

/* A worker must not choose while the release has announced only some of them. */
static void debug_keeps_its_order_behind_a_release(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 12; round++) {
        rig on = rig_open(DEBUG(""), 1 + round % 3, "");
        g_autoptr(GString) order = g_string_new(NULL), wanted = g_string_new(NULL);
        hd_access held = acquire(on.runtime, hd_write(on.counter));
        for (int i = 0; i < 900; i++) {
            submit(on.runtime, .kernel = on.note, HD_USES(hd_read(on.counter)),
                   NOTE(order, '!' + i % 89));
            g_string_append_c(wanted, (char)('!' + i % 89));
        }
        assert_ok(hd_release(on.runtime, &held));
        rig_close(&on);
        assert_string_equal(order->str, wanted->str);
    }
}

#define PATIENCE_US 100000

static hd_status outlast_patience(const hd_call *call)
{
    gint64 began = g_get_monotonic_time();
    g_usleep(PATIENCE_US + 10000);
    *(gint64 *)context_of(call) = g_get_monotonic_time() - began;
    return HD_OK;
}

/* NULL if the program itself was held up for so long that the scheduler was right to go on. */
static char *order_around_a_long_wait(void)
{
    rig on = rig_open("{ plugin = \"debug\"; order = \"reverse\"; patience = \"100 ms\"; }", 2, "");
    GString *order = g_string_new(NULL);
    gint64 began = g_get_monotonic_time(), slept = 0;
    for (int letter = 'a'; letter <= 'f'; letter++) {
        if (letter == 'd') {
            hd_task slow = submit(on.runtime, SCRIPT(&on, outlast_patience, &slept));
            assert_ok(hd_wait(on.runtime, slow, HD_FOREVER));
            g_usleep(2000);
        }
        submit(on.runtime, .kernel = on.note, NOTE(order, letter));
    }
    rig_close(&on);
    return g_string_free(order, g_get_monotonic_time() - began - slept >= PATIENCE_US);
}

static void a_long_wait_does_not_use_up_debugs_patience(void **state)
{
    (void)state;
    g_autofree char *order = NULL;
    while (!order)
        order = order_around_a_long_wait();
    assert_string_equal(order, "fedcba");
}

static void fifo_runs_tasks_as_they_became_ready(void **state)
{
    (void)state;
    rig on = rig_open("\"fifo\"", 1, "");
    g_autoptr(GString) order = g_string_new(NULL);
    blockade busy;
    blockade_begin(&busy, &on);
    submit_five(&on, order);
    submit(on.runtime, .kernel = on.note, NOTE(order, 'f'), .priority = 9);
    blockade_lift(&busy);
    rig_close(&on);
    assert_string_equal(order->str, "abdfce");
}

static void ws_heeds_the_sign_of_a_priority(void **state)
{
    (void)state;
    for (size_t behind_blockade = 0; behind_blockade < 2; behind_blockade++) {
        rig on = rig_plain(1);
        g_autoptr(GString) order = g_string_new(NULL);
        blockade busy;
        blockade_begin(&busy, &on);
        for (int i = 0; i < 12; i++) {
            int sign = i % 3 - 1;
            submit(on.runtime, .kernel = on.note, NOTE(order, "-0+"[sign + 1]),
                   .priority = sign * (1 + i), .after = &busy.task, .after_count = behind_blockade);
        }
        blockade_lift(&busy);
        rig_close(&on);
        assert_string_equal(order->str, "++++0000----");
    }
}

/* More than any deque or ring holds, set off by a worker or by a release. */
static void thousands_of_tasks_become_ready_at_once(void **state)
{
    for (unsigned round = 0; round < 4; round++) {
        rig on = rig_open(*state, 1 + round % 2 * 2, "window = 100000;");
        latch ran = LATCH;
        blockade busy;
        hd_access held = acquire(on.runtime, hd_write(make_zeroed(on.runtime, 1)));
        blockade_begin(&busy, &on);
        for (int i = 0; i < 5000; i++)
            submit(on.runtime, .kernel = on.signal, HD_AFTER(round < 2 ? busy.task : held.task),
                   .priority = round % 2 ? i % 3 - 1 : 0, SIGNAL(&ran, NULL, 0));
        assert_ok(hd_release(on.runtime, &held));
        blockade_lift(&busy);
        rig_close(&on);
        assert_int_equal(latch_count(&ran), 5000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(debug_runs_the_first_or_the_last_ready_task),
        cmocka_unit_test(debug_orders_commute_tasks_too),
        cmocka_unit_test(debug_repeats_itself_exactly),
        cmocka_unit_test(debugs_random_order_follows_the_seed),
        cmocka_unit_test(debug_keeps_its_order_behind_a_release),
        cmocka_unit_test(a_long_wait_does_not_use_up_debugs_patience),
        cmocka_unit_test(fifo_runs_tasks_as_they_became_ready),
        cmocka_unit_test(ws_heeds_the_sign_of_a_priority),
        UNDER_EVERY_SCHEDULER(thousands_of_tasks_become_ready_at_once),
        UNDER(thousands_of_tasks_become_ready_at_once, "prio"),
        UNDER(thousands_of_tasks_become_ready_at_once, "heft"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
