/* A cache records once for each recorder, key, set of sizes and aliasing. */
#include <support/recorder.h>

typedef struct shop {
    const rig *on;
    hd_graph_cache *cache;
    latch recordings;
} shop;

typedef struct key {
    shop *from;
    uint64_t length;
} key;

static shop open_shop(const rig *on, size_t capacity)
{
    shop self = {.on = on, .recordings = LATCH};
    assert_ok(hd_graph_cache_create(on->runtime, capacity, &self.cache));
    return self;
}

/* Adds the key's length to the last number of the first buffer. */
static hd_status record_increments(hd_runtime *runtime, hd_graph *graph, hd_buffer *const *buffers,
                                   const void *bytes)
{
    const key *wanted = bytes;
    hd_region last = hd_range(buffers[0], hd_buffer_size(buffers[0]) - 8, 8);
    latch_raise(&wanted->from->recordings);
    for (uint64_t i = 0; i < wanted->length; i++)
        require_ok(try_submit(runtime, .kernel = wanted->from->on->increment,
                              HD_USES(hd_readwrite(last)), .record = graph));
    return wanted->length ? HD_OK : hd_fail("there is nothing to record");
}

/* `outer` is the graph to record the replay in, if any. */
static hd_status run_cached(hd_recorder recorder, key wanted, hd_buffer *first, hd_buffer *second,
                            hd_graph *outer)
{
    hd_graph *graph;
    hd_graph_desc desc = {.name = "cached", HD_BUFFERS(first, second)};
    hd_status status =
        hd_graph_cache_get(wanted.from->cache, recorder, &wanted, sizeof wanted, &desc, &graph);
    if (status)
        return status;
    status =
        try_replay(wanted.from->on, .graph = graph, HD_BUFFERS(first, second), .record = outer);
    hd_graph_drop(graph);
    return status;
}

static hd_status add(shop *from, uint64_t length, hd_buffer *buffer)
{
    return run_cached(record_increments, (key){from, length}, buffer, buffer, NULL);
}

static void two_shapes_alternate_with_two_recordings(void **state)
{
    const rig *on = *state;
    shop self = open_shop(on, 2);
    uint64_t pair[2] = {0};
    hd_buffer *larger = make_wrapped(on->runtime, pair, sizeof pair);
    for (int i = 0; i < 1000; i++) {
        assert_ok(add(&self, 2, on->counter));
        assert_ok(add(&self, 2, larger));
    }
    assert_int_equal(latch_count(&self.recordings), 2);
    assert_int_equal(read_number(on->runtime, on->counter), 2000);
    assert_ok(hd_buffer_unwrap(larger));
    assert_int_equal(pair[0], 0);
    assert_int_equal(pair[1], 2000);
}

static hd_status record_twice(hd_runtime *runtime, hd_graph *graph, hd_buffer *const *buffers,
                              const void *bytes)
{
    (void)runtime;
    for (int i = 0; i < 2; i++)
        require_ok(
            run_cached(record_increments, *(const key *)bytes, buffers[0], buffers[1], graph));
    return HD_OK;
}

static void key_aliasing_and_recorder_tell_graphs_apart(void **state)
{
    const rig *on = *state;
    shop self = open_shop(on, 8);
    for (unsigned round = 1; round <= 3; round++) {
        hd_buffer *fresh = make_zeroed(on->runtime, 8);
        assert_ok(add(&self, 1, fresh));
        assert_ok(add(&self, 10, fresh));
        assert_ok(run_cached(record_increments, (key){&self, 10}, fresh, on->counter, NULL));
        assert_ok(run_cached(record_twice, (key){&self, 10}, fresh, fresh, NULL));
        assert_int_equal(read_number(on->runtime, fresh), 41);
        assert_int_equal(latch_count(&self.recordings), 3);
    }
    hd_graph_cache_drop(self.cache);
}

/* The acquire keeps every replay in flight while its graph is evicted. */
static void the_graph_used_longest_ago_is_evicted(void **state)
{
    static const unsigned steps[][2] = {{1, 1}, {2, 2}, {1, 2}, {3, 3}, {1, 3}, {2, 4}, {3, 5}};
    const rig *on = *state;
    shop self = open_shop(on, 2);
    hd_access held = acquire(on->runtime, hd_read(on->counter));
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        assert_ok(add(&self, steps[i][0], on->counter));
        assert_int_equal(latch_count(&self.recordings), steps[i][1]);
    }
    hd_graph_cache_drop(self.cache);
    assert_ok(hd_release(on->runtime, &held));
    assert_int_equal(read_number(on->runtime, on->counter), 13);
}

static void a_recorders_failure_is_returned_and_not_kept(void **state)
{
    const rig *on = *state;
    shop self = open_shop(on, 2);
    hd_graph *graph;
    for (int i = 0; i < 2; i++)
        assert_error(add(&self, 0, on->counter), HD_FAILED, "recording \"cached\"",
                     "nothing to record");
    assert_int_equal(latch_count(&self.recordings), 2);
    assert_refused(hd_graph_cache_get(self.cache, NULL, NULL, 0, &(hd_graph_desc){0}, &graph),
                   "a recorder");
    assert_refused(add(&self, 1, NULL), "buffers[0] is NULL");
    assert_refused(hd_graph_cache_create(on->runtime, 0, &self.cache), "at least one");
    hd_graph_cache_drop(NULL);
}

static hd_status add_from_a_kernel(const hd_call *call)
{
    for (uint64_t length = 1; length <= 3; length++)
        require_ok(add(context_of(call), length, hd_call_region(call, 0).buffer));
    return HD_OK;
}

static void kernels_share_a_cache(void **state)
{
    const rig *on = *state;
    shop self = open_shop(on, 2);
    hd_buffer *buffers[50];
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++) {
        buffers[i] = make_zeroed(on->runtime, 8);
        submit(on->runtime, SCRIPT(on, add_from_a_kernel, &self),
               HD_USES(hd_readwrite(buffers[i])));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        assert_int_equal(read_number(on->runtime, buffers[i]), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(two_shapes_alternate_with_two_recordings),
        ONCE(key_aliasing_and_recorder_tell_graphs_apart),
        ONCE(the_graph_used_longest_ago_is_evicted),
        ONCE(a_recorders_failure_is_returned_and_not_kept),
        EVERYWHERE(kernels_share_a_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
