/* Where numa sends each task, whom it wakes, and from whom a worker steals. */
#include "stage.h"

#define READS(datum, bytes)      \
    {                            \
        HD_READ, datum, bytes, 0 \
    }
#define READS_FROM(memories, datum, bytes) \
    {                                      \
        HD_READ, datum, bytes, memories    \
    }
#define ON(node, socket)                         \
    {                                            \
        .numa_node = (node), .package = (socket) \
    }
#define TWO_NODES_OF_TWO ON(0, 0), ON(0, 0), ON(1, 1), ON(1, 1)
/* Workers 1 and 2 drive devices with their own memories. */
#define CPU_AND_TWO_BOARDS    \
    ON(0, 0), {-1, -1, 1, 1}, \
    {                         \
        -1, -1, 2, 2          \
    }

/* With every worker idle, the worker that is woken for the task. It gets it at once. */
#define home_of(self, count, ...) find_home(self, count, (order){__VA_ARGS__})
static uint32_t find_home(stage *self, uint32_t worker_count, order wanted)
{
    for (uint32_t worker = 0; worker < worker_count; worker++)
        assert_int_equal(ask(self, worker), 0);
    woken(self);
    uint64_t id = stage_announce(self, OUTSIDE, wanted);
    uint32_t called = woken(self);
    assert_int_equal(ask(self, called == HD_NO_WORKER ? 0 : called), id);
    return called;
}

static void a_task_goes_where_most_of_its_bytes_were_written(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(ON(0, 0), ON(1, 0), ON(2, 1));
    write_on(self, 1, 101);
    write_on(self, 2, 102);
    write_on(self, 2, 103);
    assert_int_equal(home_of(self, 3, .uses = {READS(101, 1)}), 1);
    assert_int_equal(home_of(self, 3, .uses = {READS(101, 9), READS(102, 10)}), 2);
    assert_int_equal(home_of(self, 3, .uses = {READS(101, 11), READS(102, 10)}), 1);
    assert_int_equal(home_of(self, 3, .uses = {READS(101, 11), READS(102, 6), READS(103, 6)}), 2);
    assert_int_equal(home_of(self, 3, .uses = {READS(999, 1000), READS(101, 1)}), 1);
    assert_int_equal(home_of(self, 3, .uses = {READS(999, 1000)}), HD_NO_WORKER);
    assert_int_equal(
        home_of(self, 3,
                .uses = {{HD_UNTRACKED, 102, 99, 0}, {HD_REDUCE, 103, 99, 0}, READS(101, 1)}),
        1);
}

static void an_output_outweighs_two_inputs(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(ON(0, 0), ON(1, 1));
    write_on(self, 0, 101);
    write_on(self, 0, 102);
    write_on(self, 1, 103);
    assert_int_equal(
        home_of(self, 2, .uses = {READS(101, 8), READS(102, 8), {HD_READWRITE, 103, 8, 0}}), 1);
    assert_int_equal(home_of(self, 2, .uses = {READS(101, 25), {HD_COMMUTE, 103, 8, 0}}), 0);
    assert_int_equal(home_of(self, 2, .uses = {READS(103, 8)}), 0);
}

static void a_thief_moves_what_it_writes_but_not_what_it_reads(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(ON(0, 0), ON(1, 1));
    write_on(self, 0, 101);
    write_on(self, 0, 102);
    uint64_t id = announce(self, OUTSIDE, .uses = {READS(101, 8), {HD_READWRITE, 102, 8, 0}});
    assert_int_equal(ask(self, 1), id);
    assert_int_equal(home_of(self, 2, .uses = {READS(101, 8)}), 0);
    assert_int_equal(home_of(self, 2, .uses = {READS(102, 8)}), 1);
}

static void most_of_many_data_are_remembered_and_none_wrongly(void **state)
{
    (void)state;
    enum {
        DATA = 20000
    };
    g_autoptr(stage) self = STAGE(ON(0, 0), ON(1, 1), ON(2, 2));
    for (uint64_t i = 1; i <= DATA; i++)
        write_on(self, i % 3, i << 12);
    int forgotten = 0;
    for (uint64_t i = 1; i <= DATA; i++) {
        uint32_t home = home_of(self, 3, .uses = {READS(i << 12, 8)});
        assert_true(home == i % 3 || home == HD_NO_WORKER);
        forgotten += home == HD_NO_WORKER;
    }
    assert_in_range(forgotten, 0, DATA / 10);
}

static void a_task_goes_to_the_memory_that_holds_its_inputs(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(CPU_AND_TWO_BOARDS);
    assert_int_equal(home_of(self, 3, .uses = {READS_FROM(4, 101, 8)}), 2);
    assert_int_equal(home_of(self, 3, .uses = {READS_FROM(1 | 2, 101, 8), READS_FROM(2, 102, 1)}),
                     1);
    assert_int_equal(home_of(self, 3, .uses = {{HD_WRITE, 101, 99, 2}, READS_FROM(4, 102, 1)}), 2);
    assert_int_equal(home_of(self, 3, .uses = {READS_FROM(7, 101, 8)}), HD_NO_WORKER);
    assert_int_equal(
        home_of(self, 3, .uses = {READS_FROM(4, 101, 8), READS_FROM(2, 102, 1)}, .devices = 3), 1);
    /* No worker has this memory. */
    assert_int_equal(home_of(self, 3, .uses = {READS_FROM(UINT64_C(1) << 63, 101, 8)}),
                     HD_NO_WORKER);
}

static void the_memory_comes_first_and_then_the_node(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(ON(0, 0), ON(1, 1), {-1, -1, 1, 1});
    write_on(self, 1, 101);
    assert_int_equal(
        home_of(self, 3, .uses = {READS(101, 1), READS(999, 9), READS_FROM(2, 102, 9)}), 1);
    assert_int_equal(home_of(self, 3, .uses = {READS(101, 8), READS_FROM(2, 102, 9)}), 2);
}

/* Each worker has its own node, and gets a task. The thief must take them in this order. */
static void assert_steals(const place *places, uint32_t thief, const char *wanted)
{
    uint32_t count = (uint32_t)strlen(wanted);
    g_autoptr(stage) self = stage_open(places, count);
    for (uint32_t worker = 0; worker < count; worker++)
        write_on(self, worker, 100 + worker);
    for (uint32_t worker = 0; worker < count; worker++)
        announce(self, OUTSIDE, .uses = {READS_FROM(1U << places[worker].memory, 100 + worker, 8)});
    g_autoptr(GString) taken = g_string_new(NULL);
    for (uint64_t id; (id = ask(self, thief));)
        g_string_append_c(taken, (char)('0' + id - count - 1));
    assert_string_equal(taken->str, wanted);
}

static void a_worker_steals_from_the_nearest(void **state)
{
    (void)state;
    const place interleaved[] = {ON(0, 0), ON(1, 1), ON(2, 0), ON(3, 1), ON(4, 2), ON(5, 0)};
    assert_steals(interleaved, 0, "025134");
    assert_steals(interleaved, 3, "314502");
    assert_steals(interleaved, 4, "450123");
    const place with_board[] = {ON(0, 0), {-1, -1, 1, 1}, ON(1, 1)};
    assert_steals(with_board, 0, "021");
}

static void node_numbers_may_be_sparse_or_unknown(void **state)
{
    (void)state;
    const place sparse[] = {ON(INT32_MAX, 70000), ON(8, 3), ON(250, 70000), ON(0, 3)};
    assert_steals(sparse, 0, "0213");
    assert_steals(sparse, 3, "3102");
    const place no_nodes[] = {ON(-1, 0), ON(-1, 1), ON(-1, -1)};
    assert_steals(no_nodes, 1, "120");
    const place no_packages[] = {ON(0, -1), ON(1, 5), ON(2, -1)};
    assert_steals(no_packages, 0, "012");
}

static void more_nodes_than_it_can_remember_still_work(void **state)
{
    (void)state;
    place places[300];
    for (int32_t i = 0; i < 300; i++)
        places[i] = (place)ON(i, i / 2);
    g_autoptr(stage) self = stage_open(places, 300);
    write_on(self, 254, 101);
    assert_int_equal(home_of(self, 300, .uses = {READS(101, 8)}), 254);
    write_on(self, 299, 101);
    assert_int_equal(home_of(self, 300, .uses = {READS(101, 8)}), HD_NO_WORKER);
}

static void one_node_is_one_queue(void **state)
{
    (void)state;
    for (int32_t node = -1; node <= 0; node++) {
        g_autoptr(stage) self = STAGE(ON(node, node), ON(node, node));
        write_on(self, 1, 101);
        for (uint32_t i = 0; i < 6; i++)
            announce(self, i % 3 == 2 ? OUTSIDE : i % 3, .uses = {READS(101, 8)});
        for (uint32_t i = 0; i < 6; i++)
            assert_int_equal(ask(self, i % 2), 2 + i);
        assert_int_equal(ask(self, 0), 0);
        assert_int_equal(woken(self), HD_NO_WORKER);
    }
}

static void a_thief_leaves_a_task_to_the_worker_that_was_woken_for_it(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(TWO_NODES_OF_TWO);
    write_on(self, 2, 101);
    uint64_t first = announce(self, 0, .uses = {READS(101, 8)});
    assert_int_equal(woken(self), 3);
    assert_int_equal(ask(self, 0), 0);
    assert_int_equal(woken(self), 0);
    /* Nobody there is free for a second. */
    uint64_t second = announce(self, 1, .uses = {READS(101, 8)});
    assert_int_equal(woken(self), HD_NO_WORKER);
    assert_int_equal(ask(self, 0), first);
    assert_int_equal(ask(self, 1), 0);
    assert_int_equal(ask(self, 3), second);
    assert_int_equal(insist(self, 1), 0);
}

static void but_not_if_that_worker_stays_away(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(TWO_NODES_OF_TWO);
    write_on(self, 2, 101);
    uint64_t id = announce(self, OUTSIDE, .uses = {READS(101, 8)});
    assert_int_equal(ask(self, 0), 0);
    assert_int_equal(insist(self, 0), id);
    id = announce(self, OUTSIDE, .uses = {READS(101, 8)});
    assert_int_equal(ask(self, 0), id);
    /* Once it is back, it is counted on again. */
    assert_int_equal(ask(self, 3), 0);
    id = announce(self, OUTSIDE, .uses = {READS(101, 8)});
    assert_int_equal(ask(self, 0), 0);
    assert_int_equal(ask(self, 3), id);
}

static void a_chain_stays_with_its_worker_and_wakes_nobody(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(TWO_NODES_OF_TWO);
    write_on(self, 2, 101);
    for (int link = 0; link < 3; link++) {
        uint64_t id = announce(self, 2, .uses = {{HD_READWRITE, 101, 8, 0}});
        assert_int_equal(woken(self), HD_NO_WORKER);
        assert_int_equal(ask(self, 0), 0);
        woken(self);
        assert_int_equal(ask(self, 2), id);
    }
}

static void the_sign_of_a_priority_comes_before_nearness(void **state)
{
    (void)state;
    g_autoptr(stage) self = STAGE(ON(0, 0), ON(1, 1));
    uint64_t background = announce(self, 0, .priority = INT32_MIN);
    uint64_t pinned = announce(self, 1, .is_pinned = true, .worker = 0);
    uint64_t far = announce(self, 1, .priority = 0), near = announce(self, 0, .priority = 0);
    uint64_t urgent = announce(self, 1, .priority = 1);
    const uint64_t wanted[] = {urgent, pinned, near, far, background, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        assert_int_equal(ask(self, 0), wanted[i]);
}

/* Looking past the others' tasks each time would take minutes. */
static void a_worker_finds_its_tasks_behind_many_that_it_may_not_run(void **state)
{
    (void)state;
    const uint64_t many = rounds_of(200000);
    guard_against_hang("%s", "behind many tasks");
    g_autoptr(stage) self = STAGE(CPU_AND_TWO_BOARDS);
    for (uint64_t i = 0; i < many; i++)
        announce(self, 0, .devices = 1);
    for (uint64_t i = 0; i < many; i++) {
        uint64_t id = announce(self, 0, .devices = i % 2 ? 1 | 2 : 1 | 2 | 4);
        assert_int_equal(ask(self, i % 2 ? 1 : 2), id);
    }
    assert_int_equal(insist(self, 1), 0);
    uint64_t last = announce(self, 0, .devices = 1 | 2);
    for (uint64_t i = 1; i <= many; i++)
        assert_int_equal(ask(self, 0), i);
    assert_int_equal(ask(self, 0), last);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_goes_where_most_of_its_bytes_were_written),
        cmocka_unit_test(an_output_outweighs_two_inputs),
        cmocka_unit_test(a_thief_moves_what_it_writes_but_not_what_it_reads),
        cmocka_unit_test(most_of_many_data_are_remembered_and_none_wrongly),
        cmocka_unit_test(a_task_goes_to_the_memory_that_holds_its_inputs),
        cmocka_unit_test(the_memory_comes_first_and_then_the_node),
        cmocka_unit_test(a_worker_steals_from_the_nearest),
        cmocka_unit_test(node_numbers_may_be_sparse_or_unknown),
        cmocka_unit_test(more_nodes_than_it_can_remember_still_work),
        cmocka_unit_test(one_node_is_one_queue),
        cmocka_unit_test(a_thief_leaves_a_task_to_the_worker_that_was_woken_for_it),
        cmocka_unit_test(but_not_if_that_worker_stays_away),
        cmocka_unit_test(a_chain_stays_with_its_worker_and_wakes_nobody),
        cmocka_unit_test(the_sign_of_a_priority_comes_before_nearness),
        cmocka_unit_test(a_worker_finds_its_tasks_behind_many_that_it_may_not_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
