/* numa in the real runtime, on made-up machines. */
#include <support/rig.h>

#define MOST_WORKERS 8

static rig open_on(const char *topology, const char *more_devices, const char *options)
{
    return rig_around(open_configured("scheduler = \"numa\"; runtime = { %s };"
                                      "devices = ({ plugin = \"cpu\"; topology = \"%s\"; } %s);",
                                      options, topology, more_devices));
}

static char digit_of(const rig *on, uint32_t worker)
{
    return (char)('0' + hd_worker(on->runtime, worker)->numa_node);
}

/* Each worker writes a buffer. All are then held while a reader of each buffer becomes ready, and
 * one of the given node is let go. `wanted` has the nodes of the buffers that it reads, in turn. */
static void assert_reads(const char *topology, char node, const char *wanted)
{
    rig on = open_on(topology, "", "");
    uint32_t count = (uint32_t)hd_worker_count(on.runtime), thief = 0;
    assert_int_equal(count, strlen(wanted));
    while (digit_of(&on, thief) != node)
        thief++;
    hd_buffer *buffers[MOST_WORKERS];
    for (uint32_t i = 0; i < count; i++) {
        buffers[i] = make_zeroed(on.runtime, sizeof(uint64_t));
        submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(buffers[i])),
               HD_ON_WORKER(i));
    }
    rig_wait(&on);

    latch held = LATCH, lifted = LATCH, done = LATCH;
    for (uint32_t i = 0; i < count; i++)
        submit(on.runtime, .kernel = on.signal, HD_ON_WORKER(i),
               SIGNAL(&held, i == thief ? &lifted : &done, 1));
    latch_await(&held, count);
    /* With a priority, they are announced at once. */
    g_autoptr(GString) diary = g_string_new(NULL);
    hd_task readers[MOST_WORKERS];
    for (uint32_t i = count; i--;)
        readers[i] = submit(on.runtime, .kernel = on.note, HD_USES(hd_read(buffers[i])),
                            NOTE(diary, digit_of(&on, i)), .priority = 1);
    submit(on.runtime, .kernel = on.signal, .after = readers, .after_count = count,
           SIGNAL(&done, NULL, 0));
    latch_raise(&lifted);
    latch_await(&done, 1);
    rig_close(&on);
    assert_string_equal(diary->str, wanted);
}

static void a_worker_takes_from_its_node_then_its_package_then_the_rest(void **state)
{
    (void)state;
    assert_reads("package:2 numa:1 core:2 pu:1", '0', "0011");
    assert_reads("package:2 numa:1 core:2 pu:1", '1', "1100");
    assert_reads("package:2 group:2 numa:1 core:1 pu:1", '1', "1023");
    assert_reads("package:2 group:2 numa:1 core:2 pu:1", '3', "33220011");
    assert_reads("package:2 numa:1(indexes=7,2) core:1 pu:1", '7', "72");
}

/* They end only if all run at once, though all their data is on one node. */
static void no_worker_idles_beside_a_ready_task(void **state)
{
    rig on = open_on("package:2 group:2 numa:1 core:1 pu:1", "", *state);
    latch met = LATCH;
    for (unsigned round = 1; round <= 40; round++) {
        submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(on.counter)),
               HD_ON_WORKER(round % 4));
        for (int i = 0; i < 4; i++)
            submit(on.runtime, .kernel = on.signal, HD_USES(hd_read(on.counter)),
                   SIGNAL(&met, &met, 4 * round));
        latch_await(&met, 4 * round);
    }
    assert_int_equal(read_number(on.runtime, on.counter), 40);
    rig_close(&on);
}

static void assert_counts(const char *topology, const char *more_devices)
{
    enum {
        BUFFERS = 16
    };
    rig on = open_on(topology, more_devices, "");
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    hd_buffer *buffers[BUFFERS];
    uint64_t wanted[BUFFERS] = {0};
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = make_zeroed(on.runtime, sizeof(uint64_t) << i % 4);
    for (unsigned left = rounds_of(5000); left; left--) {
        int a = g_rand_int_range(dice, 0, BUFFERS);
        int b = (a + g_rand_int_range(dice, 1, BUFFERS)) % BUFFERS;
        submit(on.runtime, .kernel = on.increment,
               HD_USES(hd_readwrite(buffers[a]), hd_commute(buffers[b])),
               .priority = g_rand_int_range(dice, -1, 2),
               .where = left % 5 ? NULL : &(hd_where){.family = "cpu"});
        wanted[a]++;
        wanted[b]++;
    }
    for (int i = 0; i < BUFFERS; i++)
        assert_int_equal(read_number(on.runtime, buffers[i]), wanted[i]);
    rig_close(&on);
}

static void every_task_runs_once(void **state)
{
    (void)state;
    assert_counts("core:3 pu:1", "");
    assert_counts("package:2 group:2 numa:1 core:2 pu:1", "");
    assert_counts("package:2 numa:1 core:1 pu:1", ", { plugin = \"ascend-sim\"; chip = \"a3\"; }");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_takes_from_its_node_then_its_package_then_the_rest),
        cmocka_unit_test_prestate(no_worker_idles_beside_a_ready_task, ""),
        cmocka_unit_test_prestate(no_worker_idles_beside_a_ready_task, "spin = \"0 s\";"),
        cmocka_unit_test(every_task_runs_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
