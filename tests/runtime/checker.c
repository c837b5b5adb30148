/* runtime.check_access finds wrong declarations, and no others. */
#include <support/recorder.h>

#define CHECKED(test) EVERYWHERE_WITH(test, "check_access = true;")
#define SIZE 64

typedef struct canvas {
    unsigned char bytes[SIZE];
    hd_buffer *buffer;
    size_t offset; /* where the kernel writes */
} canvas;

static void canvas_open(canvas *self, const rig *on, size_t offset)
{
    *self = (canvas){.offset = offset};
    hd_buffer_desc desc = {.size = SIZE, .memory = self->bytes, .name = "canvas"};
    assert_ok(hd_buffer_create(on->runtime, &desc, &self->buffer));
}

static hd_status scribble(const hd_call *call)
{
    canvas *self = context_of(call);
    if (call->block + 1 == call->block_count)
        self->bytes[self->offset] = 1;
    return HD_OK;
}

static void a_write_to_a_read_only_region_fails_its_task(void **state)
{
    const rig *on = *state;
    canvas art;
    canvas_open(&art, on, 13);
    hd_task task =
        submit(on->runtime, SCRIPT(on, scribble, &art), HD_USES(hd_read(art.buffer)), .blocks = 3);
    rig_wait_for_error(on, HD_FAILED, "(script", "checker.c", "offset 13 of buffer \"canvas\"",
                       "declared read-only");
    assert_int_equal(hd_last_error()->task, task.id);
    assert_ok(hd_buffer_unwrap(art.buffer));
    assert_int_equal(art.bytes[13], 0);
}

static void a_write_outside_its_regions_fails_its_task(void **state)
{
    const rig *on = *state;
    canvas art;
    canvas_open(&art, on, 0);
    for (; art.offset < SIZE; art.offset++) {
        bool inside =
            art.offset / 8 >= 2 && art.offset / 8 < 5 && art.offset % 8 >= 3 && art.offset % 8 < 7;
        g_autofree char *place = g_strdup_printf("offset %zu of", art.offset);
        submit(on->runtime, SCRIPT(on, scribble, &art),
               HD_USES(hd_write(hd_box(art.buffer, 19, 4, 3, 8))));
        if (inside)
            rig_wait(on);
        else
            rig_wait_for_error(on, HD_FAILED, "(script", place, "outside its regions");
        assert_int_equal(art.bytes[art.offset], inside);
    }
}

static hd_status have_a_child_scribble(const hd_call *call)
{
    canvas *self = context_of(call);
    require_child(call, NULL, SCRIPT(rig_of(call), scribble, self), HD_USES(hd_read(self->buffer)));
    return HD_OK;
}

static hd_status release_and_scribble(const hd_call *call)
{
    require_ok(hd_release_early(call, 0));
    return scribble(call);
}

static void children_replays_and_released_regions_are_checked(void **state)
{
    const rig *on = *state;
    canvas art;
    canvas_open(&art, on, 5);
    hd_task parent = submit(on->runtime, SCRIPT(on, have_a_child_scribble, &art),
                            HD_USES(hd_readwrite(art.buffer)));
    rig_wait_for_error(on, HD_FAILED, "offset 5 of buffer \"canvas\"", "read-only");
    assert_int_not_equal(hd_last_error()->task, parent.id);

    hd_graph *graph = begin_graph(on, HD_BUFFERS(art.buffer));
    submit(on->runtime, SCRIPT(on, scribble, &art), HD_USES(hd_read(art.buffer)), .record = graph);
    assert_ok(hd_graph_end(graph));
    replay(on, .graph = graph, HD_BUFFERS(art.buffer));
    rig_wait_for_error(on, HD_FAILED, "(script", "offset 5 of buffer \"canvas\"", "read-only");

    submit(on->runtime, SCRIPT(on, release_and_scribble, &art),
           HD_USES(hd_write(hd_range(art.buffer, 0, 8)), hd_write(hd_range(art.buffer, 8, 8))));
    rig_wait_for_error(on, HD_FAILED, "offset 5 of buffer \"canvas\"", "outside its regions");
}

static hd_region cell(hd_buffer *buffer, size_t index)
{
    return hd_range(buffer, 8 * index, 8);
}

static hd_status increment_by_block(const hd_call *call)
{
    number_at(call, 0)[call->block]++;
    return HD_OK;
}

static hd_status increment_with_a_child(const hd_call *call)
{
    const rig *on = rig_of(call);
    require_child(call, NULL, .kernel = on->increment,
                  HD_USES(hd_readwrite(hd_call_region(call, 0))));
    require_ok(hd_wait_all(on->runtime, HD_FOREVER));
    ++*number_at(call, 0);
    return hd_release_early(call, 0);
}

static void neighbours_in_one_buffer_raise_no_alarm(void **state)
{
    const rig *on = *state;
    hd_runtime *runtime = on->runtime;
    uint64_t numbers[8] = {0};
    hd_buffer *row = make_wrapped(runtime, numbers, sizeof numbers);
    beacon mail = make_beacon(on, NULL);
    for (int round = 0; round < 30; round++) {
        submit(runtime, SCRIPT(on, increment_by_block, NULL),
               HD_USES(hd_readwrite(hd_range(row, 0, 24))), .blocks = 3);
        submit(runtime, WAITING_SCRIPT(on, increment_with_a_child, NULL),
               HD_USES(hd_readwrite(cell(row, 3)), hd_read(cell(row, 0))));
        submit(runtime, .kernel = on->increment,
               HD_USES(hd_commute(cell(row, 4)), hd_reduce(cell(row, 5), on->sum)));
        submit(runtime, SCRIPT(on, suspend_until_beacon, &mail),
               HD_USES(hd_readwrite(cell(row, 6))));
        submit(runtime, WAITING_SCRIPT(on, wait_for_beacon, &mail),
               HD_USES(hd_readwrite(cell(row, 7))));
    }
    submit(runtime, SCRIPT(on, signal_beacon, &mail));
    assert_ok(hd_buffer_unwrap(row));
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        assert_int_equal(numbers[i], i == 3 ? 60 : 30);
}

static hd_status defer(const hd_call *call)
{
    return hd_defer(call, context_of(call));
}

/* Accesses begin before and during a checked kernel, and end during it. */
static void other_threads_rightful_writes_raise_no_alarm(void **state)
{
    const rig *on = *state;
    hd_runtime *runtime = on->runtime;
    uint64_t numbers[4] = {0};
    hd_buffer *row = make_wrapped(runtime, numbers, sizeof numbers);
    hd_signaller completion;
    latch entered = LATCH, written = LATCH;
    submit(runtime, SCRIPT(on, defer, &completion), HD_USES(hd_write(cell(row, 1))));
    await_dump(on, "has deferred");
    hd_access before = acquire(runtime, hd_write(cell(row, 2)));
    submit(runtime, .kernel = on->signal, HD_USES(hd_read(cell(row, 0))),
           SIGNAL(&entered, &written, 1));
    latch_await(&entered, 1);
    hd_access during = acquire(runtime, hd_write(cell(row, 3)));
    numbers[1] = numbers[2] = numbers[3] = 7;
    assert_ok(hd_signal(runtime, &completion, HD_OK, NULL));
    assert_ok(hd_release(runtime, &before));
    assert_ok(hd_release(runtime, &during));
    latch_raise(&written);
    rig_wait(on);
    assert_int_equal(numbers[1] + numbers[2] + numbers[3], 21);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHECKED(a_write_to_a_read_only_region_fails_its_task),
        CHECKED(a_write_outside_its_regions_fails_its_task),
        CHECKED(children_replays_and_released_regions_are_checked),
        CHECKED(neighbours_in_one_buffer_raise_no_alarm),
        CHECKED(other_threads_rightful_writes_raise_no_alarm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
