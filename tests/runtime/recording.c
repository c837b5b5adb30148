/* What a recording takes, what a replay of it refuses, and its picture. */
#include <support/recorder.h>

#include <heddle/scope.h>
#include <stdlib.h>

static hd_graph *record_a_copy(const rig *on, hd_buffer *from, hd_buffer *to)
{
    hd_graph *graph = begin_graph(on, .name = "copy", HD_BUFFERS(from, to));
    submit(on->runtime, .kernel = on->failing, HD_USES(hd_read(from), hd_write(to)),
           .record = graph);
    assert_ok(hd_graph_end(graph));
    return graph;
}

static void other_sizes_and_aliasing_are_refused(void **state)
{
    const rig *on = *state;
    hd_buffer *a = on->counter, *b = make_zeroed(on->runtime, 8);
    hd_graph *apart = record_a_copy(on, a, b), *together = record_a_copy(on, a, a);
    assert_refused(try_replay(on, .graph = apart, HD_BUFFERS(b, b)), "copy", "recording.c",
                   "buffers[0] and buffers[1] are the same, but were different");
    assert_refused(try_replay(on, .graph = together, HD_BUFFERS(a, b)),
                   "are different, but were the same");
    assert_refused(try_replay(on, .graph = apart, HD_BUFFERS(a, make_zeroed(on->runtime, 9))),
                   "buffers[1] has 9 bytes, but had 8");
    assert_refused(try_replay(on, .graph = apart, HD_BUFFERS(make_zeroed(on->runtime, 7), b)),
                   "buffers[0] has 7 bytes");
    assert_refused(try_replay(on, .graph = apart, HD_BUFFERS(a)), "1 buffers", "with 2");
    assert_refused(try_replay(on, .graph = apart, HD_BUFFERS(a, NULL)), "buffers[1] is NULL");
    assert_refused(
        try_replay(on, .graph = apart, HD_BUFFERS(make_unwritten(on->runtime, "fresh", 8), b)),
        "\"fresh\"", "no earlier task writes");
}

static void aliasing_is_found_among_many_buffers(void **state)
{
    const rig *on = *state;
    hd_buffer *buffers[200];
    size_t count = G_N_ELEMENTS(buffers);
    for (size_t i = 0; i < count; i++)
        buffers[i] = make_zeroed(on->runtime, 8);
    hd_graph *graph = begin_graph(on, .buffers = buffers, .buffer_count = count);
    for (size_t i = 0; i < count; i++)
        submit(on->runtime, .kernel = on->increment, HD_USES(hd_readwrite(buffers[i])),
               .record = graph);
    assert_ok(hd_graph_end(graph));
    buffers[150] = on->counter;
    replay(on, .graph = graph, .buffers = buffers, .buffer_count = count);
    buffers[30] = on->counter;
    assert_refused(try_replay(on, .graph = graph, .buffers = buffers, .buffer_count = count),
                   "buffers[30] and buffers[150] are the same");
    assert_int_equal(read_number(on->runtime, on->counter), 1);
}

static void foreign_buffers_and_handles_are_refused(void **state)
{
    const rig *on = *state;
    hd_runtime *runtime = on->runtime;
    rig other = rig_plain(1);
    hd_graph *graph = begin_graph(on, .name = "mine", HD_BUFFERS(on->counter)),
             *second = begin_graph(on, .name = "theirs"), *unmade;
    hd_buffer *theirs = make_graph_scratch(second, 8);
    hd_task recorded = submit(runtime, .kernel = on->nothing, .record = second);
    hd_task real = submit(runtime, .kernel = on->nothing);
    assert_refused(try_submit(runtime, .kernel = on->nothing,
                              HD_USES(hd_write(make_unwritten(runtime, "stray", 8))),
                              .record = graph),
                   "\"stray\"", "neither among the buffers of \"mine\"");
    assert_refused(
        try_submit(runtime, .kernel = on->nothing, HD_USES(hd_write(theirs)), .record = graph),
        "nor its scratch");
    assert_refused(try_submit(runtime, .kernel = on->nothing, HD_USES(hd_write(theirs))),
                   "scratch of a graph");
    assert_refused(try_submit(runtime, .kernel = on->nothing, HD_AFTER(recorded), .record = graph),
                   "not recorded in \"mine\"");
    assert_refused(try_submit(runtime, .kernel = on->nothing, HD_AFTER(real), .record = graph),
                   "not recorded in \"mine\"");
    assert_refused(try_submit(runtime, .kernel = on->nothing, HD_AFTER(recorded)), "in its graph");
    assert_refused(hd_wait(runtime, recorded, 0), "in its graph");
    assert_refused(try_submit(other.runtime, .kernel = other.nothing, .record = graph),
                   "another runtime");
    assert_refused(hd_graph_begin(runtime, &(hd_graph_desc){HD_BUFFERS(other.counter)}, &unmade),
                   "another runtime");
    assert_ok(hd_graph_end(graph));
    assert_refused(try_replay(on, .graph = graph, HD_BUFFERS(other.counter)), "another runtime");
    assert_refused(try_replay(&other, .graph = graph, HD_BUFFERS(other.counter)),
                   "another runtime");
    rig_close(&other);
}

static hd_status try_binding(const rig *on, hd_graph *graph, hd_binding binding)
{
    return try_submit(on->runtime, .kernel = on->nothing, HD_ARGS(&(uint64_t){0}),
                      HD_BINDINGS(binding), .record = graph);
}

static void bindings_must_fit_both_sides(void **state)
{
    const rig *on = *state;
    hd_graph *graph = begin_graph(on, .scalars_size = 4),
             *outer = begin_graph(on, .scalars_size = 64);
    assert_ok(try_binding(on, graph, (hd_binding){4, 0, 4}));
    assert_refused(try_binding(on, graph, (hd_binding){5, 0, 4}), "past the end of its arguments");
    assert_refused(try_binding(on, graph, (hd_binding){SIZE_MAX, 0, 2}),
                   "past the end of its arguments");
    assert_refused(try_binding(on, graph, (hd_binding){0, 1, 4}), "4 bytes of scalars");
    assert_refused(try_binding(on, graph, (hd_binding){0, SIZE_MAX, 2}), "4 bytes of scalars");
    assert_refused(try_binding(on, NULL, (hd_binding){0, 0, 4}), "not being recorded");
    assert_refused(
        try_submit(on->runtime, .kernel = on->nothing, .binding_count = 1, .record = graph),
        "NULL");
    assert_ok(hd_graph_end(graph));

    assert_refused(try_replay(on, .graph = graph), "0 bytes of scalars", "for 4");
    assert_refused(try_replay(on, .graph = graph, HD_SCALARS(&(uint64_t){0})),
                   "8 bytes of scalars");
    static const size_t outside[] = {1, SIZE_MAX - 15};
    for (size_t i = 0; i < G_N_ELEMENTS(outside); i++)
        assert_refused(try_replay(on, .graph = graph, HD_SCALARS(&(uint32_t){0}),
                                  HD_BINDINGS({outside[i], 0, 4}), .record = outer),
                       "past the end of its arguments");
}

static void each_call_has_its_time(void **state)
{
    const rig *on = *state;
    hd_graph *graph = begin_graph(on, .name = "early");
    hd_buffer *scratch;
    hd_scope *scope;
    char *text;
    assert_ok(hd_scope_create(on->runtime, NULL, &scope));
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, .scope = scope, .record = graph),
                   "give the replay one");
    assert_refused(try_replay(on, .graph = graph), "still being recorded");
    assert_refused(try_replay(on, .graph = graph, .record = graph), "still being recorded");
    assert_refused(hd_graph_to_graphviz(graph, &text), "has ended");
    assert_refused(hd_graph_scratch(graph, 0, &scratch), "may not be zero");
    assert_ok(hd_graph_end(graph));
    assert_refused(hd_graph_end(graph), "\"early\" has ended");
    assert_refused(hd_graph_scratch(graph, 8, &scratch), "\"early\" has ended");
    assert_refused(try_submit(on->runtime, .kernel = on->nothing, .record = graph), "has ended");
    assert_refused(try_replay(on, .graph = NULL), "NULL");
    assert_refused(hd_graph_end(NULL), "NULL");
    hd_graph_drop(NULL);
}

static void an_unfinished_recording_can_be_dropped(void **state)
{
    const rig *on = *state;
    hd_graph *inner = record_chain(on, 2), *graph = begin_graph(on, HD_BUFFERS(on->counter));
    replay(on, .graph = inner, HD_BUFFERS(on->counter), .record = graph);
    submit(on->runtime, .kernel = on->increment,
           HD_USES(hd_reduce(on->counter, on->sum), hd_write(make_graph_scratch(graph, 8))),
           .record = graph);
    hd_graph_drop(graph);
    replay(on, .graph = inner, HD_BUFFERS(on->counter));
    assert_int_equal(read_number(on->runtime, on->counter), 2);
}

static void the_picture_shows_tasks_regions_and_needed_edges(void **state)
{
    const rig *on = *state;
    hd_buffer *image = make_zeroed(on->runtime, 16);
    hd_graph *graph = begin_graph(on, .name = "a \"quoted\" name", HD_BUFFERS(on->counter, image));
    hd_buffer *scratch = make_graph_scratch(graph, 8);
    submit(on->runtime, .kernel = on->nothing,
           HD_USES(hd_read(hd_range(image, 4, 4)), hd_write(scratch)), .blocks = 3,
           .record = graph);
    submit(on->runtime, .kernel = on->increment, HD_USES(hd_read(scratch), hd_write(on->counter)),
           .record = graph);
    submit(on->runtime, .kernel = on->note, HD_USES(hd_read(scratch), hd_read(on->counter)),
           .record = graph);
    replay(on, .graph = record_chain(on, 1), HD_BUFFERS(on->counter), .record = graph);
    assert_ok(hd_graph_end(graph));
    char *text;
    assert_ok(hd_graph_to_graphviz(graph, &text));
    assert_contains(text, "digraph \"a \\\"quoted\\\" name\" {", "nothing, 3 blocks",
                    "reads bytes 4 to 7 of buffers[1]", "writes scratch 0", "writes buffers[0]",
                    "chain", "t0 -> t1;", "t1 -> t2;", "t2 -> t3;");
    assert_null(strstr(text, "t0 -> t2"));
    free(text);
}

static hd_status write_seven(const hd_call *call)
{
    *number_at(call, 0) = 7;
    return HD_OK;
}

static void a_dropped_stand_in_is_not_mistaken_for_a_later_buffer(void **state)
{
    const rig *on = *state;
    hd_kernel *kernel = make_kernel(on->runtime, "write seven", write_seven);
    hd_buffer *stand_ins[256], *bound[256];
    for (size_t i = 0; i < G_N_ELEMENTS(bound); i++) {
        stand_ins[i] = make_unwritten(on->runtime, NULL, 8);
        bound[i] = make_zeroed(on->runtime, 8);
    }
    hd_graph *graph = begin_graph(on, .buffers = stand_ins, .buffer_count = G_N_ELEMENTS(bound));
    for (size_t i = 0; i < G_N_ELEMENTS(bound); i++)
        assert_ok(hd_buffer_unwrap(stand_ins[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(bound); i++) {
        submit(on->runtime, .kernel = kernel, HD_USES(hd_write(make_graph_scratch(graph, 8))),
               .record = graph);
        assert_refused(try_submit(on->runtime, .kernel = kernel,
                                  HD_USES(hd_write(make_zeroed(on->runtime, 8))), .record = graph),
                       "neither among");
    }
    assert_ok(hd_graph_end(graph));
    replay(on, .graph = graph, .buffers = bound, .buffer_count = G_N_ELEMENTS(bound));
    for (size_t i = 0; i < G_N_ELEMENTS(bound); i++)
        assert_int_equal(read_number(on->runtime, bound[i]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ONCE(other_sizes_and_aliasing_are_refused),
        ONCE(aliasing_is_found_among_many_buffers),
        ONCE(foreign_buffers_and_handles_are_refused),
        ONCE(a_dropped_stand_in_is_not_mistaken_for_a_later_buffer),
        ONCE(bindings_must_fit_both_sides),
        ONCE(each_call_has_its_time),
        ONCE(an_unfinished_recording_can_be_dropped),
        ONCE(the_picture_shows_tasks_regions_and_needed_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
