/* A replay equals the same tasks submitted afresh. */
#include <support/recorder.h>

#include <heddle/scope.h>

typedef struct line {
    uint64_t slope, offset;
} line;

typedef struct scalars {
    uint64_t unused, slope;
} scalars;

static hd_status apply_line(const hd_call *call)
{
    const line *args = call->args;
    *number_at(call, 1) = args->slope * *number_at(call, 0) + args->offset;
    return HD_OK;
}

/* out = 2 * (slope * in + 1), by way of scratch. Only the slope is bound. */
static hd_graph *record_lines(const rig *on, hd_buffer *in, hd_buffer *out)
{
    hd_kernel *kernel = make_kernel(on->runtime, "line", apply_line);
    hd_graph *graph =
        begin_graph(on, .name = "lines", HD_BUFFERS(in, out), .scalars_size = sizeof(scalars));
    hd_buffer *between = make_graph_scratch(graph, 8);
    submit(on->runtime, .kernel = kernel, HD_USES(hd_read(in), hd_write(between)),
           HD_ARGS(&(line){999, 1}), HD_BINDINGS(HD_BIND(line, slope, scalars, slope)),
           .record = graph);
    submit(on->runtime, .kernel = kernel, HD_USES(hd_read(between), hd_write(out)),
           HD_ARGS(&(line){2, 0}), .record = graph);
    assert_ok(hd_graph_end(graph));
    return graph;
}

static hd_graph *record_lines_on_stand_ins(const rig *on)
{
    hd_buffer *in = make_unwritten(on->runtime, NULL, 8),
              *out = make_unwritten(on->runtime, NULL, 8);
    hd_graph *graph = record_lines(on, in, out);
    assert_ok(hd_buffer_unwrap(in));
    assert_ok(hd_buffer_unwrap(out));
    return graph;
}

/* Nothing waits between the replays, and each one's input is gone before the next. */
static void buffers_and_scalars_are_bound_anew_each_time(void **state)
{
    const rig *on = *state;
    hd_graph *graph = record_lines_on_stand_ins(on);
    uint64_t inputs[100], outputs[100] = {0};
    for (uint64_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
        inputs[i] = i;
        hd_buffer *in = make_wrapped(on->runtime, &inputs[i], 8),
                  *out = make_wrapped(on->runtime, &outputs[i], 8);
        submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(in)));
        replay(on, .graph = graph, HD_BUFFERS(in, out), HD_SCALARS(&(scalars){.slope = i % 7}));
        submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(in), hd_readwrite(out)));
        hd_buffer_drop(in);
        hd_buffer_drop(out);
    }
    rig_wait(on);
    for (uint64_t i = 0; i < G_N_ELEMENTS(inputs); i++)
        assert_int_equal(outputs[i], 2 * (i % 7 * (i + 1) + 1) + 1);
}

static void buffers_that_were_the_same_may_be_the_same_again(void **state)
{
    const rig *on = *state;
    hd_graph *graph = record_lines(on, on->counter, on->counter);
    hd_buffer *both = make_zeroed(on->runtime, 8);
    for (int i = 0; i < 2; i++)
        replay(on, .graph = graph, HD_BUFFERS(both, both), HD_SCALARS(&(scalars){.slope = 3}));
    assert_int_equal(read_number(on->runtime, both), 14);
    assert_int_equal(read_number(on->runtime, on->counter), 0);
}

static void nested_graphs_pass_their_scalars_on(void **state)
{
    const rig *on = *state;
    hd_graph *inner = record_lines_on_stand_ins(on);
    hd_buffer *out = make_unwritten(on->runtime, NULL, 8);
    hd_graph *outer = begin_graph(on, HD_BUFFERS(on->counter, out), .scalars_size = sizeof(line));
    hd_buffer *between = make_graph_scratch(outer, 8);
    replay(on, .graph = inner, HD_BUFFERS(on->counter, between), HD_SCALARS(&(scalars){0}),
           HD_BINDINGS(HD_BIND(scalars, slope, line, offset)), .record = outer);
    replay(on, .graph = inner, HD_BUFFERS(between, out), HD_SCALARS(&(scalars){.slope = 5}),
           .record = outer);
    hd_graph_drop(inner);
    assert_ok(hd_graph_end(outer));
    for (uint64_t i = 1; i <= 10; i++) {
        rig_increment(on, 1);
        replay(on, .graph = outer, HD_BUFFERS(on->counter, out), HD_SCALARS(&(line){.offset = i}));
        assert_int_equal(read_number(on->runtime, out), 2 * (5 * 2 * (i * i + 1) + 1));
    }
    hd_graph_drop(outer);
}

static hd_status note_address(const hd_call *call)
{
    *(void **)context_of(call) = call->operands[0].data;
    return HD_OK;
}

static void scratch_is_reused_within_and_between_replays(void **state)
{
    const rig *on = *state;
    void *addresses[3], *first = NULL;
    hd_graph *graph = begin_graph(on, .name = "scratch");
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        hd_buffer *scratch = make_graph_scratch(graph, 256);
        assert_refused(try_submit(on->runtime, .kernel = on->nothing, HD_USES(hd_read(scratch)),
                                  .record = graph),
                       "no earlier task writes");
        submit(on->runtime, SCRIPT(on, note_address, &addresses[i]), HD_USES(hd_write(scratch)),
               .record = graph);
        if (i == 0)
            hd_buffer_drop(scratch);
    }
    assert_ok(hd_graph_end(graph));
    for (int round = 0; round < 5; round++) {
        assert_ok(hd_wait(on->runtime, replay(on, .graph = graph), HD_FOREVER));
        first = first ? first : addresses[0];
        assert_ptr_equal(addresses[0], first);
        assert_ptr_equal(addresses[1], first);
        assert_ptr_not_equal(addresses[2], first);
    }
}

typedef struct meeting {
    latch arrived;
    beacon all_here;
} meeting;

/* Keeps its input in scratch while the other replays do the same. */
static hd_status meet(const hd_call *call)
{
    meeting *self = context_of(call);
    *number_at(call, 1) = *number_at(call, 0);
    latch_raise(&self->arrived);
    require_ok(hd_wait(hd_call_runtime(call), self->all_here.event, HD_FOREVER));
    *number_at(call, 0) = 2 * *number_at(call, 1);
    return HD_OK;
}

static void replays_of_one_graph_overlap_and_outlive_its_handle(void **state)
{
    const rig *on = *state;
    meeting all = {LATCH, make_beacon(on, NULL)};
    uint64_t numbers[] = {1, 2, 3, 4, 5};
    hd_graph *graph = begin_graph(on, HD_BUFFERS(on->counter));
    submit(on->runtime, WAITING_SCRIPT(on, meet, &all),
           HD_USES(hd_readwrite(on->counter), hd_write(make_graph_scratch(graph, 8))),
           .record = graph);
    submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)),
           .record = graph);
    assert_ok(hd_graph_end(graph));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        replay(on, .graph = graph, HD_BUFFERS(make_wrapped(on->runtime, &numbers[i], 8)));
    hd_graph_drop(graph);
    latch_await(&all.arrived, G_N_ELEMENTS(numbers));
    submit(on->runtime, SCRIPT(on, signal_beacon, &all.all_here));
    rig_wait(on);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        assert_int_equal(numbers[i], 2 * (i + 1) + 1);
}

/* Each blocks until the other has arrived, however many quick tasks come before them. */
static void independent_tasks_of_a_replay_meet(void **state)
{
    const rig *on = *state;
    for (unsigned before = 0; before < 400; before = 2 * before + 1) {
        latch arrived = LATCH;
        hd_buffer *count = make_zeroed(on->runtime, 8);
        hd_graph *graph = begin_graph(on, HD_BUFFERS(count));
        for (unsigned i = 0; i < before; i++)
            submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(count)),
                   .record = graph);
        for (int i = 0; i < 2; i++)
            submit(on->runtime, .kernel = on->signal, HD_USES(hd_read(count)),
                   SIGNAL(&arrived, &arrived, 2), .record = graph);
        assert_ok(hd_graph_end(graph));
        for (int round = 0; round < 5; round++) {
            assert_ok(
                hd_wait(on->runtime, replay(on, .graph = graph, HD_BUFFERS(count)), HD_FOREVER));
            assert_int_equal(arrived.count, 2);
            arrived.count = 0;
        }
        assert_int_equal(read_number(on->runtime, count), 5 * before);
    }
}

static hd_status flip(const hd_call *call)
{
    *number_at(call, 0) ^= 1;
    return HD_OK;
}

static void a_gate_is_read_at_each_replay(void **state)
{
    const rig *on = *state;
    hd_buffer *flag = make_zeroed(on->runtime, 8), *out = make_zeroed(on->runtime, 8);
    hd_region gate = hd_whole(flag);
    hd_graph *graph = begin_graph(on, HD_BUFFERS(flag, on->counter, out));
    submit(on->runtime, SCRIPT(on, flip, NULL), HD_USES(hd_readwrite(flag)), .record = graph);
    submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)), .gate = &gate,
           .record = graph);
    submit(on->runtime, .kernel = on->increment, HD_USES(hd_write(out)), .gate = &gate,
           .record = graph);
    assert_ok(hd_graph_end(graph));
    for (unsigned round = 1; round <= 6; round++) {
        hd_access access;
        replay(on, .graph = graph, HD_BUFFERS(flag, on->counter, out));
        assert_int_equal(read_number(on->runtime, on->counter), (round + 1) / 2);
        if (round % 2)
            assert_int_equal(read_number(on->runtime, out), (round + 1) / 2);
        else
            assert_error(hd_acquire(on->runtime, hd_read(out), NULL, &access), HD_ELIDED,
                         "(increment");
    }
}

static hd_status add_block_number(const hd_call *call)
{
    *(uint64_t *)call->scratch = call->block;
    *number_at(call, 0) += *(uint64_t *)call->scratch;
    return HD_OK;
}

static hd_status have_a_child_increment(const hd_call *call)
{
    require_child(call, NULL, .kernel = rig_of(call)->increment,
                  HD_USES(hd_readwrite(hd_call_region(call, 0))));
    return HD_OK;
}

static hd_status increment_and_release(const hd_call *call)
{
    ++*number_at(call, 0);
    return hd_release_early(call, 0);
}

static void a_graph_may_hold_every_kind_of_task(void **state)
{
    const rig *on = *state;
    hd_runtime *runtime = on->runtime;
    beacon mail = make_beacon(on, NULL);
    hd_buffer *stand_in = make_unwritten(runtime, NULL, 8);
    hd_graph *graph = begin_graph(on, HD_BUFFERS(stand_in));
    hd_use update = hd_readwrite(stand_in), sum = hd_reduce(stand_in, on->sum);
    submit(runtime, SCRIPT(on, add_block_number, NULL), HD_USES(sum), .blocks = 5,
           .scratch_size = 8, .record = graph);
    submit(runtime, .kernel = on->increment, HD_USES(sum), .record = graph);
    submit(runtime, .kernel = on->increment, HD_USES(hd_commute(stand_in)), HD_ON_WORKER(0),
           .record = graph);
    submit(runtime, SCRIPT(on, have_a_child_increment, NULL), HD_USES(update), .record = graph);
    submit(runtime, SCRIPT(on, suspend_until_beacon, &mail), HD_USES(update), .record = graph);
    submit(runtime, SCRIPT(on, increment_and_release, NULL), HD_USES(update), .priority = 1,
           .record = graph);
    assert_ok(hd_graph_end(graph));
    for (int i = 0; i < 20; i++)
        replay(on, .graph = graph, HD_BUFFERS(on->counter));
    await_dump(on, "is suspended");
    beacon_signal(&mail, on);
    assert_int_equal(read_number(runtime, on->counter), 20 * 15);
}

static hd_status replay_as_a_child(const hd_call *call)
{
    const rig *on = rig_of(call);
    hd_graph *graph = context_of(call);
    hd_buffer *given = hd_call_region(call, 0).buffer;
    require_refused(try_replay(on, .graph = graph, HD_BUFFERS(on->counter)), "hazard");
    require_ok(try_replay(on, .graph = graph, HD_BUFFERS(given)));
    require_ok(hd_wait_all(on->runtime, HD_FOREVER));
    *number_at(call, 0) *= 10;
    return try_replay(on, .graph = graph, HD_BUFFERS(given));
}

static void a_kernel_may_replay_on_what_it_declared(void **state)
{
    const rig *on = *state;
    hd_buffer *given = make_zeroed(on->runtime, 8);
    submit(on->runtime, WAITING_SCRIPT(on, replay_as_a_child, record_chain(on, 3)),
           HD_USES(hd_readwrite(given)));
    assert_int_equal(read_number(on->runtime, given), 33);
}

static hd_status fail_if_told(const hd_call *call)
{
    *number_at(call, 0) = 5;
    return *(const bool *)context_of(call) ? hd_fail("as told") : HD_OK;
}

static void its_tasks_fail_one_by_one(void **state)
{
    const rig *on = *state;
    bool fails;
    hd_access access;
    hd_buffer *pair = make_zeroed(on->runtime, 16);
    hd_region good = hd_range(pair, 0, 8), bad = hd_range(pair, 8, 8);
    latch followed = LATCH;
    hd_graph *graph = begin_graph(on, HD_BUFFERS(pair));
    hd_task risky = submit(on->runtime, SCRIPT(on, fail_if_told, &fails), HD_USES(hd_write(bad)),
                           .record = graph);
    submit(on->runtime, .kernel = on->signal, SIGNAL(&followed, NULL, 0), HD_AFTER(risky),
           .record = graph);
    submit(on->runtime, .kernel = on->signal, SIGNAL(&followed, NULL, 0), HD_USES(hd_read(bad)),
           .record = graph);
    submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(good)), .record = graph);
    assert_ok(hd_graph_end(graph));
    for (unsigned round = 1; round <= 4; round++) {
        fails = round % 2;
        replay(on, .graph = graph, HD_BUFFERS(pair));
        assert_int_equal(read_number(on->runtime, pair), round);
        if (fails) {
            assert_error(hd_acquire(on->runtime, hd_read(bad), NULL, &access), HD_FAILED,
                         "as told");
            rig_wait_for_error(on, HD_FAILED, "(script", "graphs.c", "as told");
        }
        rig_wait(on);
        assert_int_equal(latch_count(&followed), round / 2 * 2);
    }
    assert_ok(hd_buffer_unwrap(pair));
}

static void a_spoiled_input_skips_only_its_readers(void **state)
{
    const rig *on = *state;
    hd_buffer *spoiled = make_zeroed(on->runtime, 8), *out = make_zeroed(on->runtime, 8);
    hd_graph *graph = begin_graph(on, HD_BUFFERS(spoiled, out, on->counter));
    submit(on->runtime, .kernel = on->nothing, HD_USES(hd_read(spoiled), hd_write(out)),
           .record = graph);
    submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)),
           .record = graph);
    assert_ok(hd_graph_end(graph));
    submit(on->runtime, .kernel = on->failing, HD_USES(hd_write(spoiled)));
    /* Both before and after the failed task has been recycled. */
    for (unsigned round = 1; round <= 2; round++) {
        hd_task task = replay(on, .graph = graph, HD_BUFFERS(spoiled, out, on->counter));
        assert_error(hd_wait(on->runtime, task, HD_FOREVER), HD_FAILED, "it broke");
        assert_int_equal(read_number(on->runtime, on->counter), round);
        rig_wait_for_error(on, HD_FAILED, "it broke");
    }
    assert_error(hd_buffer_unwrap(out), HD_FAILED, "it broke");
}

static void a_cancelled_replay_leaves_the_graph_usable(void **state)
{
    const rig *on = *state;
    beacon mail = make_beacon(on, NULL);
    latch ran = LATCH;
    hd_scope *scope;
    hd_graph *graph = begin_graph(on, .name = "paused");
    hd_task paused = submit(on->runtime, SCRIPT(on, suspend_until_beacon, &mail), .record = graph);
    submit(on->runtime, .kernel = on->signal, SIGNAL(&ran, NULL, 0), HD_AFTER(paused),
           .record = graph);
    assert_ok(hd_graph_end(graph));
    assert_ok(hd_scope_create(on->runtime, NULL, &scope));
    hd_task first = replay(on, .graph = graph, .scope = scope);
    hd_task second = replay(on, .graph = graph, HD_AFTER(first));
    await_dump(on, "is suspended");
    assert_ok(hd_scope_cancel(scope));
    assert_error(hd_wait(on->runtime, second, HD_FOREVER), HD_CANCELLED, "was cancelled");
    rig_wait_for_error(on, HD_CANCELLED, "was cancelled");
    beacon_signal(&mail, on);
    assert_ok(hd_wait(on->runtime, replay(on, .graph = graph), HD_FOREVER));
    assert_int_equal(latch_count(&ran), 1);
}

static void more_tasks_become_ready_than_any_queue_holds(void **state)
{
    const rig *on = *state;
    latch ran = LATCH;
    hd_graph *graph = begin_graph(on, HD_BUFFERS(on->counter));
    for (int i = 0; i < 2 * 5000; i++) {
        submit(on->runtime, .kernel = on->signal, SIGNAL(&ran, NULL, 0),
               HD_USES(hd_read(on->counter)), .record = graph);
        if (i % 5000 == 4999)
            submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(on->counter)),
                   .record = graph);
    }
    assert_ok(hd_graph_end(graph));
    for (int i = 0; i < 2; i++)
        replay(on, .graph = graph, HD_BUFFERS(on->counter));
    assert_int_equal(read_number(on->runtime, on->counter), 4);
    assert_int_equal(latch_count(&ran), 4 * 5000);
}

static void an_empty_graph_only_passes_on_its_edges(void **state)
{
    const rig *on = *state;
    hd_graph *graph = record_chain(on, 0);
    assert_ok(
        hd_wait(on->runtime, replay(on, .graph = graph, HD_BUFFERS(on->counter)), HD_FOREVER));
    hd_task failed = submit(on->runtime, .kernel = on->failing);
    hd_task after = replay(on, .graph = graph, HD_BUFFERS(on->counter), HD_AFTER(failed));
    assert_error(hd_wait(on->runtime, after, HD_FOREVER), HD_FAILED, "it broke");
    rig_wait_for_error(on, HD_FAILED, "it broke");
    assert_int_equal(read_number(on->runtime, on->counter), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(buffers_and_scalars_are_bound_anew_each_time),
        EVERYWHERE(buffers_that_were_the_same_may_be_the_same_again),
        EVERYWHERE(nested_graphs_pass_their_scalars_on),
        EVERYWHERE(scratch_is_reused_within_and_between_replays),
        EVERYWHERE(replays_of_one_graph_overlap_and_outlive_its_handle),
        ON_RIG(independent_tasks_of_a_replay_meet, "ws", 2, ""),
        ON_RIG(independent_tasks_of_a_replay_meet, "ws", 4, "spin = \"0 s\";"),
        ON_RIG(independent_tasks_of_a_replay_meet, "fifo", 2, ""),
        EVERYWHERE(a_gate_is_read_at_each_replay),
        EVERYWHERE(a_graph_may_hold_every_kind_of_task),
        EVERYWHERE(a_kernel_may_replay_on_what_it_declared),
        EVERYWHERE(its_tasks_fail_one_by_one),
        EVERYWHERE(a_spoiled_input_skips_only_its_readers),
        EVERYWHERE(a_cancelled_replay_leaves_the_graph_usable),
        EVERYWHERE_WITH(more_tasks_become_ready_than_any_queue_holds, "window = 4;"),
        EVERYWHERE(an_empty_graph_only_passes_on_its_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
