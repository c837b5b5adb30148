/* What a runtime tells a scheduler of operands and successors, and what it prefetches. */
#include "scout.h"

#include <memory/site.h>
#include <support/capture.h>

#include <heddle/graph.h>

#define SIZE (4 * KIB)

static hd_status do_nothing(const hd_call *call)
{
    (void)call;
    return HD_OK;
}

static void operands_have_sizes_modes_and_holders(void **state)
{
    (void)state;
    site on = site_open(SCOUT, CPU BOARD(""));
    hd_buffer *data = make_unwritten(on.runtime, NULL, 100), *own = make_filled(&on, 8, 1);
    submit(on.runtime, SET(&on, 1), HD_USES(hd_write(hd_range(data, 10, 40))), ON_BOARD);
    site_wait(&on);
    capture warnings = capture_begin();
    /* Neither mode is prefetched, so the bytes stay where they are. */
    hd_use part = hd_untracked(hd_range(data, 10, 40));
    submit(on.runtime, .kernel = on.rig.nothing, .priority = TOLD,
           HD_USES(part, hd_write(own), part, hd_untracked(hd_range(data, 50, 40))));
    site_close(&on);
    g_autofree char *told = capture_end(&warnings);
    assert_contains(told, "operands [40 bytes, mode 6, in 2] [8 bytes, mode 2, in 1] "
                          "[40 bytes, mode 6, in 2, the first again] [40 bytes, mode 6, in 1];");
}

static void successors_are_listed_once_and_through_commute_groups(void **state)
{
    (void)state;
    rig on = rig_open(SCOUT, 1, "");
    hd_buffer *a = make_zeroed(on.runtime, 8), *b = make_zeroed(on.runtime, 8);
    hd_buffer *shared = make_zeroed(on.runtime, 8);
    hd_kernel *reads = make_kernel(on.runtime, "reads", do_nothing);
    hd_kernel *follows = make_kernel(on.runtime, "follows", do_nothing);
    hd_kernel *sums = make_kernel(on.runtime, "sums", do_nothing);
    capture warnings = capture_begin();
    blockade busy;
    blockade_begin(&busy, &on);
    hd_task first = submit(on.runtime, .kernel = on.nothing, .priority = TOLD,
                           HD_USES(hd_write(a), hd_write(b), hd_commute(shared)));
    submit(on.runtime, .kernel = on.nothing, HD_USES(hd_commute(shared)));
    submit(on.runtime, .kernel = reads, HD_USES(hd_read(a), hd_read(b)));
    submit(on.runtime, .kernel = follows, HD_AFTER(first));
    submit(on.runtime, .kernel = sums, HD_USES(hd_read(shared), hd_read(a)));
    blockade_lift(&busy);
    rig_close(&on);
    g_autofree char *told = capture_end(&warnings);
    assert_contains(told, "; successors reads follows sums;");
}

static void a_replays_tasks_have_successors(void **state)
{
    (void)state;
    rig on = rig_open(SCOUT, 2, "");
    hd_kernel *reads = make_kernel(on.runtime, "reads", do_nothing);
    hd_graph *graph;
    assert_ok(hd_graph_begin(on.runtime, &(hd_graph_desc){HD_BUFFERS(on.counter)}, &graph));
    submit(on.runtime, .kernel = on.increment, HD_USES(hd_readwrite(on.counter)), .record = graph,
           .priority = TOLD);
    for (int i = 0; i < 2; i++)
        submit(on.runtime, .kernel = reads, HD_USES(hd_read(on.counter)), .record = graph);
    assert_ok(hd_graph_end(graph));
    capture warnings = capture_begin();
    hd_status status =
        hd_replay(on.runtime, &(hd_replay_desc){.graph = graph, HD_BUFFERS(on.counter)}, NULL);
    rig_close(&on);
    g_autofree char *told = capture_end(&warnings);
    assert_ok(status);
    assert_contains(told, "; successors reads reads;");
}

/* The task waits for a writer of one input, while the other travels. */
static void only_written_inputs_are_prefetched(void **state)
{
    (void)state;
    site on = site_open(SCOUT, ONE_CPU BOARD(""));
    hd_buffer *early = make_filled(&on, SIZE, 0), *late = make_filled(&on, SIZE / 4, 5);
    hd_buffer *sum = make_unwritten(on.runtime, NULL, SIZE);
    barrier first = BARRIER, second = BARRIER;
    submit(on.runtime, STEP(&on, .add = 2, .stops_at = &first), HD_USES(hd_readwrite(early)),
           ON_HOST);
    latch_await(&first.entered, 1);
    submit(on.runtime, STEP(&on, .add = 1, .stops_at = &second), ON_HOST,
           HD_USES(hd_readwrite(late), hd_read(early)));
    submit(on.runtime, SET(&on, 0), HD_USES(hd_write(sum), hd_read(early), hd_read(late)),
           ON_BOARD);
    latch_raise(&first.lifted);
    latch_await(&second.entered, 1);
    await_count(&on.board->bytes[HD_QUEUE_IN], SIZE);
    assert_int_equal(on.board->launches, 0);
    latch_raise(&second.lifted);
    assert_bytes(&on, sum, 2 + 5 + 1 + 2);
    site_close(&on);
}

static void the_hosts_inputs_are_prefetched_too(void **state)
{
    (void)state;
    site on = site_open(SCOUT, ONE_CPU BOARD(""));
    hd_buffer *data = make_unwritten(on.runtime, NULL, SIZE);
    submit(on.runtime, SET(&on, 3), HD_USES(hd_write(data)), ON_BOARD);
    site_wait(&on);
    barrier host = BARRIER;
    submit(on.runtime, STEP(&on, .stops_at = &host), HD_USES(hd_readwrite(on.rig.counter)),
           ON_HOST);
    latch_await(&host.entered, 1);
    submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_HOST);
    await_count(&on.board->bytes[HD_QUEUE_OUT], SIZE);
    latch_raise(&host.lifted);
    assert_bytes(&on, data, 4);
    site_close(&on);
}

/* Only `after`, or a commute group, keeps the reader from the bytes that are not written yet. */
static void untracked_writes_are_not_overtaken(void **state)
{
    (void)state;
    for (size_t by_after = 0; by_after < 2; by_after++) {
        site on = site_open(SCOUT, ONE_CPU BOARD(""));
        hd_buffer *data = make_filled(&on, SIZE, 1), *other = make_filled(&on, SIZE / 2, 10);
        hd_buffer *sum = make_unwritten(on.runtime, NULL, SIZE);
        hd_use turn = by_after ? hd_read(on.rig.counter) : hd_commute(on.rig.counter);
        site_wait(&on);
        barrier half = BARRIER;
        hd_task writer = submit(on.runtime, STEP(&on, .add = 2, .stops_at = &half),
                                HD_USES(hd_untracked(data), turn), ON_HOST);
        latch_await(&half.entered, 1);
        submit(on.runtime, SET(&on, 0), HD_USES(hd_write(sum), hd_read(data), hd_read(other), turn),
               .after = &writer, .after_count = by_after, ON_BOARD);
        await_count(&on.board->bytes[HD_QUEUE_IN], SIZE / 2);
        latch_raise(&half.lifted);
        assert_bytes(&on, sum, 13);
        site_close(&on);
    }
}

typedef struct visit {
    latch written;
    hd_access access;
} visit;

static void write_sevens(void *context, hd_status status, const hd_access *access)
{
    visit *self = context;
    if (!status) {
        memset(access->operand.data, 7, access->operand.width);
        self->access = *access;
    }
    latch_raise(&self->written);
}

/* Until the release is through, the host's old bytes pass for the latest. */
static void an_acquire_on_a_device_is_not_overwritten(void **state)
{
    (void)state;
    site on = site_open(SCOUT, ONE_CPU BOARD(""));
    for (int round = 0; round < 100; round++) {
        hd_buffer *data = make_filled(&on, 64, 1);
        visit one = {.written = LATCH};
        assert_ok(hd_acquire_async(on.runtime, hd_write(data), "board0", write_sevens, &one));
        submit(on.runtime, ADD(&on, 1), HD_USES(hd_readwrite(data)), ON_BOARD);
        latch_await(&one.written, 1);
        release(&on, &one.access);
        assert_bytes(&on, data, 8);
    }
    site_close(&on);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_have_sizes_modes_and_holders),
        cmocka_unit_test(successors_are_listed_once_and_through_commute_groups),
        cmocka_unit_test(a_replays_tasks_have_successors),
        cmocka_unit_test(only_written_inputs_are_prefetched),
        cmocka_unit_test(the_hosts_inputs_are_prefetched_too),
        cmocka_unit_test(untracked_writes_are_not_overtaken),
        cmocka_unit_test(an_acquire_on_a_device_is_not_overwritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
