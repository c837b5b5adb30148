/* Tasks that give up a region before they end. */
#include <support/script.h>

typedef struct producer {
    beacon start, finish;
    bool fails;
} producer;

/* Gives up its first operand between two events. */
static hd_status produce(const hd_call *call)
{
    const producer *self = context_of(call);
    hd_runtime *runtime = hd_call_runtime(call);
    require_ok(hd_wait(runtime, self->start.event, HD_FOREVER));
    *number_at(call, 0) = 10;
    require_ok(hd_release_early(call, 0));
    require_ok(hd_wait(runtime, self->finish.event, HD_FOREVER));
    *number_at(call, 1) = 20;
    return self->fails ? hd_fail("too late") : HD_OK;
}

static hd_task start_producer(const rig *on, producer *self, hd_buffer *pair, bool fails)
{
    *self = (producer){make_beacon(on, NULL), make_beacon(on, NULL), fails};
    return submit(on->runtime, WAITING_SCRIPT(on, produce, self),
                  HD_USES(hd_write(hd_range(pair, 0, 8)), hd_write(hd_range(pair, 8, 8))));
}

static hd_task increment_at(const rig *on, hd_buffer *pair, size_t offset)
{
    return submit(on->runtime, .kernel = on->increment,
                  HD_USES(hd_readwrite(hd_range(pair, offset, 8))));
}

static void only_those_that_need_nothing_else_start_early(void **state)
{
    const rig *on = *state;
    uint64_t numbers[2] = {0};
    hd_buffer *pair = make_wrapped(on->runtime, numbers, sizeof numbers);
    producer job;
    hd_task task = start_producer(on, &job, pair, false);
    hd_task before = increment_at(on, pair, 0);
    hd_task held[] = {task, increment_at(on, pair, 8),
                      submit(on->runtime, .kernel = on->nothing, HD_AFTER(task))};
    beacon_signal(&job.start, on);
    assert_ok(hd_wait(on->runtime, before, HD_FOREVER));
    increment_at(on, pair, 0);
    assert_int_equal(read_number(on->runtime, pair), 12);
    size_t index;
    assert_error(hd_wait_any(on->runtime, held, 3, 2 * MILLISECOND, &index), HD_TIMEOUT, "in time");
    beacon_signal(&job.finish, on);
    assert_ok(hd_buffer_unwrap(pair));
    assert_int_equal(numbers[1], 21);
}

static void a_failure_afterwards_spares_the_released_bytes(void **state)
{
    const rig *on = *state;
    for (int sweeps = 0; sweeps < 2; sweeps++) {
        hd_buffer *pair = make_unwritten(on->runtime, "pair", 16);
        producer job;
        hd_task task = start_producer(on, &job, pair, true);
        beacon_signal(&job.start, on);
        beacon_signal(&job.finish, on);
        assert_error(hd_wait(on->runtime, task, HD_FOREVER), HD_FAILED, "too late");
        if (sweeps)
            rig_wait_for_error(on, HD_FAILED, "too late");
        assert_ok(hd_wait(on->runtime, increment_at(on, pair, 0), HD_FOREVER));
        assert_error(hd_wait(on->runtime, increment_at(on, pair, 8), HD_FOREVER), HD_FAILED,
                     "too late");
        assert_int_equal(read_number(on->runtime, pair), 11);
        rig_wait_for_error(on, HD_FAILED, "too late");
    }
}

/* It keeps its worker until the successor has run. */
static hd_status release_and_block(const hd_call *call)
{
    require_ok(hd_release_early(call, 0));
    latch_await(context_of(call), 1);
    return HD_OK;
}

static void a_writer_overlaps_the_reader_that_let_go(void **state)
{
    const rig *on = *state;
    for (int round = 0; round < 100; round++) {
        latch written = LATCH;
        submit(on->runtime, SCRIPT(on, release_and_block, &written), HD_USES(hd_read(on->counter)));
        submit(on->runtime, .kernel = on->signal, HD_USES(hd_write(on->counter)),
               SIGNAL(&written, NULL, 0));
        rig_wait(on);
    }
}

static hd_status release_around_a_child(const hd_call *call)
{
    const rig *on = rig_of(call);
    require_refused(hd_release_early(call, 2), "no operand 2");
    require_refused(hd_release_early(call, 1), "not a read, write or readwrite");
    require_child(call, NULL, SCRIPT(on, suspend_until_beacon, context_of(call)),
                  HD_USES(hd_readwrite(on->counter)));
    require_refused(hd_release_early(call, 0), "a child uses it");
    require_ok(signal_beacon(call));
    require_ok(hd_wait_all(on->runtime, HD_FOREVER));
    require_ok(hd_release_early(call, 0));
    require_refused(hd_release_early(call, 0), "released already");
    require_refused(try_submit(on->runtime, .kernel = on->nothing, HD_USES(hd_read(on->counter))),
                    "hazard", "has released");
    return HD_OK;
}

static hd_status release_in_a_block(const hd_call *call)
{
    require_refused(hd_release_early(call, 0), "several blocks");
    return HD_OK;
}

static void unsafe_releases_are_refused(void **state)
{
    const rig *on = *state;
    beacon mail = make_beacon(on, NULL);
    hd_buffer *shared = make_zeroed(on->runtime, 8);
    submit(on->runtime, WAITING_SCRIPT(on, release_around_a_child, &mail),
           HD_USES(hd_readwrite(on->counter), hd_commute(shared)));
    submit(on->runtime, SCRIPT(on, release_in_a_block, NULL), HD_USES(hd_read(shared)),
           .blocks = 2);
    rig_wait(on);
    assert_int_equal(read_number(on->runtime, on->counter), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(only_those_that_need_nothing_else_start_early),
        EVERYWHERE(a_failure_afterwards_spares_the_released_bytes),
        ON_RIG(a_writer_overlaps_the_reader_that_let_go, "ws", 2, ""),
        ON_RIG(a_writer_overlaps_the_reader_that_let_go, "ws", 4, ""),
        ON_RIG(a_writer_overlaps_the_reader_that_let_go, "fifo", 2, ""),
        EVERYWHERE(unsafe_releases_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
