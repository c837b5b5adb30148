/* A replay begins in order on one worker. Wherever that ends, the result must be the same. */
#include <support/recorder.h>

#include <stdatomic.h>

enum {
    CHAINS = 4,
    TASKS = 2000,
    ROUNDS = 40
};

typedef struct plot {
    uint64_t index, odd_one, failing;
    atomic_bool *overtaken;
} plot;

/* The odd one waits for the task after it, which only a worker that ends the sprint can run. */
static hd_status add_one(const hd_call *call)
{
    const plot *args = call->args;
    if (args->index == args->odd_one + 1)
        atomic_store(args->overtaken, true);
    while (args->index == args->odd_one && !atomic_load(args->overtaken))
        g_thread_yield();
    if (args->index == args->failing)
        return hd_fail("as planned");
    ++*number_at(call, 0);
    return HD_OK;
}

static void a_task_that_blocks_or_fails_midway_hides_no_other(void **state)
{
    const rig *on = *state;
    hd_kernel *kernel = make_kernel(on->runtime, "add one", add_one);
    hd_buffer *sums = make_zeroed(on->runtime, CHAINS * 8);
    atomic_bool overtaken;
    hd_graph *graph = begin_graph(on, HD_BUFFERS(sums), .scalars_size = sizeof(plot));
    for (uint64_t i = 0; i < TASKS; i++)
        submit(on->runtime, .kernel = kernel,
               HD_USES(hd_readwrite(hd_range(sums, i % CHAINS * 8, 8))),
               HD_ARGS(&(plot){.index = i, .overtaken = &overtaken}),
               HD_BINDINGS(HD_BIND(plot, odd_one, plot, odd_one),
                           HD_BIND(plot, failing, plot, failing)),
               .record = graph);
    assert_ok(hd_graph_end(graph));

    for (uint64_t round = 0; round < ROUNDS; round++) {
        /* Tasks of chain 0 block; in every other round, one of chain 3 fails. */
        plot scalars = {.odd_one = round * 12 * CHAINS,
                        .failing = round % 2 ? (ROUNDS - round) * 12 * CHAINS + 3 : TASKS};
        hd_buffer *fresh = make_zeroed(on->runtime, CHAINS * 8);
        atomic_store(&overtaken, false);
        assert_ok(hd_replay(
            on->runtime, &(hd_replay_desc){.graph = graph, HD_BUFFERS(fresh), HD_SCALARS(&scalars)},
            NULL));
        assert_int_equal(hd_wait_all(on->runtime, HD_FOREVER), round % 2 ? HD_FAILED : HD_OK);
        for (size_t chain = 0; chain < CHAINS; chain++) {
            hd_access sum;
            hd_status status =
                hd_acquire(on->runtime, hd_read(hd_range(fresh, chain * 8, 8)), NULL, &sum);
            assert_int_equal(status, round % 2 && chain == 3 ? HD_FAILED : HD_OK);
            if (status)
                continue;
            assert_int_equal(*(uint64_t *)sum.operand.data, TASKS / CHAINS);
            assert_ok(hd_release(on->runtime, &sum));
        }
        /* A refused read counts as a skipped task. */
        assert_int_equal(hd_wait_all(on->runtime, HD_FOREVER), round % 2 ? HD_FAILED : HD_OK);
    }
}

/* The trunk's last task is followed by two, of which the first waits for the second. */
static void a_chain_that_branches_is_shared_from_there_on(void **state)
{
    const rig *on = *state;
    hd_kernel *kernel = make_kernel(on->runtime, "add one", add_one);
    for (uint64_t trunk = 1; trunk < TASKS; trunk = trunk * 3 + 1) {
        hd_buffer *sums = make_zeroed(on->runtime, 16);
        atomic_bool overtaken;
        hd_graph *graph = begin_graph(on, HD_BUFFERS(sums), .scalars_size = sizeof(plot));
        for (uint64_t i = 0; i < trunk + 2; i++)
            submit(on->runtime, .kernel = kernel,
                   HD_USES(hd_readwrite(i < trunk ? hd_whole(sums)
                                                  : hd_range(sums, (i - trunk) * 8, 8))),
                   HD_ARGS(&(plot){.index = i, .odd_one = trunk, .overtaken = &overtaken}),
                   HD_BINDINGS(HD_BIND(plot, failing, plot, failing)), .record = graph);
        assert_ok(hd_graph_end(graph));

        for (uint64_t round = 1; round <= ROUNDS; round++) {
            plot scalars = {.failing = round < ROUNDS ? TASKS + 2 : trunk / 2};
            atomic_store(&overtaken, false);
            assert_ok(hd_replay(
                on->runtime,
                &(hd_replay_desc){.graph = graph, HD_BUFFERS(sums), HD_SCALARS(&scalars)}, NULL));
            assert_int_equal(hd_wait_all(on->runtime, HD_FOREVER),
                             round < ROUNDS ? HD_OK : HD_FAILED);
            assert_int_equal(atomic_load(&overtaken), round < ROUNDS);
            if (round == ROUNDS)
                break;
            hd_access both = acquire(on->runtime, hd_read(sums));
            assert_int_equal(((uint64_t *)both.operand.data)[0], round * (trunk + 1));
            assert_int_equal(((uint64_t *)both.operand.data)[1], round);
            assert_ok(hd_release(on->runtime, &both));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_RIG(a_task_that_blocks_or_fails_midway_hides_no_other, "ws", 2, ""),
        ON_RIG(a_task_that_blocks_or_fails_midway_hides_no_other, "ws", 4, "spin = \"0 s\";"),
        ON_RIG(a_chain_that_branches_is_shared_from_there_on, "ws", 2, ""),
        ON_RIG(a_chain_that_branches_is_shared_from_there_on, "ws", 4, "spin = \"0 s\";"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
