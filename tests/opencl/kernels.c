/* Each kind of kernel on the opencl device. It runs on PoCL, and again under Oclgrind. */
#include "fixture.h"

#include <heddle/graph.h>

static void a_long_chain_stays_on_the_device(void **state)
{
    (void)state;
    enum {
        COUNT = 37,
        ROUNDS = 150
    };
    hd_runtime *runtime = open_counted("");
    hd_kernel *portable = make_coded(runtime, "portable", portable_add);
    hd_kernel *native = make_coded(runtime, "native", native_add);
    hd_buffer *a = make_sequence(runtime, COUNT, 5), *b = make_unwritten(runtime, "b", INTS(COUNT));
    int64_t began = g_get_monotonic_time();
    for (int32_t i = 0; i < ROUNDS; i++) {
        submit_add(runtime, portable, a, b, i);
        submit_add(runtime, native, b, a, 2);
    }
    assert_sequence(runtime, a, 5 + ROUNDS * (ROUNDS - 1) / 2 + 2 * ROUNDS, 1);
    int64_t elapsed_ns = 1000 * (g_get_monotonic_time() - began);
    usage used;
    close_counted(runtime, &used, 1);
    assert_int_equal(used.launches, 2 * ROUNDS);
    assert_int_equal(used.bytes_in, INTS(COUNT));
    assert_int_equal(used.bytes_out, INTS(COUNT));
    assert_in_range(used.busy_ns, 1, elapsed_ns);
}

/* PoCL 3.1 gives a static subroutine the wrong memory if every call passes one shared array, and it
 * is too long to be inlined early. */
static void a_subroutine_reaches_shared_memory(void **state)
{
    static const char source[] =
        "HD_FUNCTION void mix(HD_LOCAL int *cells, HD_GLOBAL const int *x, uint t) {\n"
        "    HD_UNROLL for (uint i = 0; i < 32; i++)\n"
        "        if (x[i] % 3 != (int)t) cells[t] += x[i];\n"
        "}\n"
        "HD_KERNEL(twice, 3) {\n"
        "    HD_IN(int, x, 0);\n"
        "    HD_OUT(int, sums, 1);\n"
        "    HD_SHARED(int, cells)[3];\n"
        "    HD_THREADS(t) { cells[t] = 0; mix(cells, x, t); }\n"
        "    HD_THREADS(t) { mix(cells, x + 1, t); }\n"
        "    HD_THREADS(t) { sums[t] = cells[(t + 1) % 3]; }\n"
        "}\n";
    hd_runtime *runtime = *state;
    int32_t sums[3] = {0}, expected[3] = {0};
    for (int32_t i = 0; i < 2 * 32; i++)
        for (int32_t t = 0, x = i % 32 + i / 32; t < 3; t++)
            expected[t] += x % 3 != (t + 1) % 3 ? x : 0;
    hd_buffer *in = make_sequence(runtime, 33, 0), *out = make_wrapped(runtime, sums, sizeof sums);
    submit(runtime,
           .kernel =
               make_coded(runtime, "twice", HD_CODE(.format = HD_FORMAT_PORTABLE, .data = source)),
           HD_USES(hd_read(in), hd_write(out)), ON_OPENCL);
    assert_ok(hd_buffer_unwrap(out));
    assert_memory_equal(sums, expected, sizeof sums);
}

static void blocks_have_their_own_scratch(void **state)
{
    hd_runtime *runtime = *state;
    hd_kernel *tally = make_coded(runtime, "tally",
                                  OPENCL_C(.data = native_source, .entry = "tally", .threads = 4));
    hd_buffer *sums = make_unwritten(runtime, "sums", INTS(9));
    submit(runtime, .kernel = tally, HD_USES(hd_write(sums)), .blocks = 9, .scratch_size = 20);
    assert_sequence(runtime, sums, 20, 3);
}

static void the_source_may_fix_its_threads(void **state)
{
    hd_runtime *runtime = *state;
    hd_buffer *sizes = make_unwritten(runtime, "sizes", INTS(4));
    hd_code code = OPENCL_C(.data = native_source, .entry = "fixed");
    submit(runtime, .kernel = make_coded(runtime, "fixed", code), HD_USES(hd_write(sizes)));
    assert_sequence(runtime, sizes, 4, 0);

    code.threads = 2;
    assert_task_fails(
        runtime,
        submit(runtime, .kernel = make_coded(runtime, "halved", code), HD_USES(hd_write(sizes))),
        "requires groups of 4 x 1 x 1 threads, not 2");
}

static hd_status fill_on_the_host(const hd_call *call)
{
    for (size_t i = 0; i < call->operands[1].width / INTS(1); i++)
        ((int32_t *)call->operands[1].data)[i] = 9;
    return HD_OK;
}

static hd_status fill_second_operand(const hd_call *call, hd_queue *queue)
{
    hd_call shifted = *call;
    shifted.operands++;
    shifted.places++;
    return fill_with_sevens(&shifted, queue);
}

static uint32_t countless_groups(const hd_call *call)
{
    (void)call;
    return UINT32_MAX;
}

/* Only the portable source objects to a negative input, and only the function gives sevens. */
static void the_first_implementation_that_fits_wins(void **state)
{
    hd_runtime *runtime = *state;
    hd_buffer *negative = make_sequence(runtime, 1, -5), *out = make_zeroed(runtime, INTS(1));
    hd_code function = FUNCTION(fill_second_operand);
    hd_code foreign = native_add, too_wide = native_add, too_long = native_add;
    foreign.family = "cuda";
    too_wide.threads = 1 << 20;
    too_long.groups = countless_groups;

    submit_add(runtime, make_coded(runtime, "k", portable_add, native_add, function), negative, out,
               1);
    assert_sequence(runtime, out, -4, 0);
    submit_add(runtime, make_coded(runtime, "k", portable_add, function, native_add), negative, out,
               1);
    assert_sequence(runtime, out, 7, 0);
    assert_task_fails(
        runtime,
        submit_add(runtime, make_coded(runtime, "k", foreign, too_wide, too_long, portable_add),
                   negative, out, 1),
        "column 0 has -5");

    hd_kernel *declined = make_described(
        runtime, &(hd_kernel_desc){.name = "k", .cpu = fill_on_the_host, HD_CODES(too_long)});
    submit(runtime, .kernel = declined, HD_USES(hd_read(negative), hd_write(out)),
           HD_ARGS(&(int32_t){1}));
    assert_sequence(runtime, out, 9, 0);
}

static void a_failing_kernel_spoils_only_its_own_output(void **state)
{
    hd_runtime *runtime = *state;
    hd_kernel *add = make_coded(runtime, "add", portable_add);
    hd_buffer *good = make_sequence(runtime, 20, 0), *bad = make_sequence(runtime, 20, -1);
    hd_buffer *spoiled = make_zeroed(runtime, INTS(20)), *next = make_zeroed(runtime, INTS(20));
    hd_buffer *unrelated = make_zeroed(runtime, INTS(20));
    for (int32_t round = 0; round < 3; round++) {
        submit_add(runtime, add, bad, spoiled, 1);
        hd_task reader = submit_add(runtime, add, spoiled, next, 1);
        submit_add(runtime, add, good, unrelated, round);
        assert_task_fails(runtime, reader, "column 0 has -1", "opencl0", "kernels.c");
        assert_sequence(runtime, unrelated, round, 1);

        submit_add(runtime, add, good, spoiled, 3);
        assert_sequence(runtime, spoiled, 3, 1);
    }
}

static hd_status fill_and_then_fail(const hd_call *call, hd_queue *queue)
{
    return fill_with_sevens(call, queue) ? HD_FAILED : hd_fail("second thoughts");
}

static void a_function_may_fail_after_enqueuing(void **state)
{
    hd_runtime *runtime = *state;
    hd_kernel *kernel = make_coded(runtime, "fickle", FUNCTION(fill_and_then_fail));
    hd_buffer *out = make_zeroed(runtime, INTS(8));
    assert_task_fails(runtime, submit(runtime, .kernel = kernel, HD_USES(hd_write(out))),
                      "second thoughts");
    submit(runtime, .kernel = make_coded(runtime, "fill", FUNCTION(fill_with_sevens)),
           HD_USES(hd_write(out)));
    assert_sequence(runtime, out, 7, 0);
}

static void a_compile_error_names_file_and_line(void **state)
{
    hd_runtime *runtime = *state;
    hd_kernel *kernel =
        make_coded(runtime, "typo",
                   OPENCL_C(.data = "kernel void typo(void) {\n  int x = nonesuch;\n}\n",
                            .file = "my kernels/typo.cl", .line = 40));
    for (int i = 0; i < 2; i++)
        assert_task_fails(runtime, submit(runtime, .kernel = kernel), "does not compile",
                          "my kernels/typo.cl:41:", "nonesuch");

    /* The dialect's checker lets this one through, and with a `cpu` function so does the host. */
    hd_code portable = HD_CODE(.format = HD_FORMAT_PORTABLE, .file = "twice.hdk", .line = 7,
                               .data = "HD_KERNEL(k, 1) {\n"
                                       "    switch (HD_BLOCK) {\n"
                                       "    case 1: break;\n"
                                       "    case 1: break; } }\n");
    kernel = make_described(
        runtime, &(hd_kernel_desc){.name = "twice", .cpu = fill_on_the_host, HD_CODES(portable)});
    assert_task_fails(runtime, submit(runtime, .kernel = kernel, ON_OPENCL), "twice.hdk:10:");
}

static void source_that_does_not_suit_the_task_is_explained(void **state)
{
    hd_runtime *runtime = *state;
    hd_buffer *data = make_zeroed(runtime, INTS(4));
    hd_kernel *unnamed = make_coded(runtime, "unnamed", OPENCL_C(.data = native_source));
    hd_kernel *misnamed = make_coded(runtime, "k", OPENCL_C(.data = native_source, .entry = "ad"));
    hd_kernel *add = make_coded(runtime, "add", native_add);
    assert_task_fails(runtime, submit(runtime, .kernel = unnamed), "`entry` must name", "tally");
    assert_task_fails(runtime, submit(runtime, .kernel = misnamed), "\"ad\"", "tally",
                      "CL_INVALID_KERNEL_NAME");
    assert_task_fails(runtime, submit(runtime, .kernel = add, HD_USES(hd_read(data))),
                      "has 5 parameters, but the task gives 2");
    assert_task_fails(runtime,
                      submit(runtime, .kernel = add, HD_USES(hd_read(data), hd_read(data)),
                             HD_ARGS(&(int64_t){1})),
                      "parameter 4", "CL_INVALID_ARG_SIZE");
}

static void build_options_reach_the_compiler(void **state)
{
    (void)state;
    hd_code code = OPENCL_C(.data = "kernel void k(global int *x, hd_view at) {"
                                    "  *HD_ROW(int, x, at, 0) = ANSWER; }");
    for (int32_t answer = 41; answer <= 42; answer++) {
        g_autofree char *options = g_strdup_printf("build_options = \"-DANSWER=%d\";", answer);
        hd_runtime *runtime = open_opencl(options);
        hd_buffer *out = make_zeroed(runtime, INTS(1));
        submit(runtime, .kernel = make_coded(runtime, "k", code), HD_USES(hd_write(out)));
        assert_sequence(runtime, out, answer, 0);
        close_opencl(runtime);
    }
}

static void a_replay_takes_other_buffers_and_scalars(void **state)
{
    hd_runtime *runtime = *state;
    hd_kernel *first = make_coded(runtime, "first", portable_add);
    hd_kernel *second = make_coded(runtime, "second", native_add);
    hd_buffer *model = make_zeroed(runtime, INTS(16)), *between = NULL;
    hd_graph *graph = NULL;
    assert_ok(hd_graph_begin(runtime, &(hd_graph_desc){HD_BUFFERS(model), .scalars_size = INTS(1)},
                             &graph));
    assert_ok(hd_graph_scratch(graph, INTS(16), &between));
    submit(runtime, .kernel = first, HD_USES(hd_read(model), hd_write(between)), ON_OPENCL,
           HD_ARGS(&(int32_t){0}), .record = graph, HD_BINDINGS({0, 0, INTS(1)}));
    submit(runtime, .kernel = second, HD_USES(hd_read(between), hd_write(model)), ON_OPENCL,
           HD_ARGS(&(int32_t){100}), .record = graph);
    assert_ok(hd_graph_end(graph));

    hd_buffer *buffers[] = {make_sequence(runtime, 16, 0), make_sequence(runtime, 16, 1000)};
    for (int32_t i = 0; i < 6; i++)
        assert_ok(hd_replay(
            runtime, &(hd_replay_desc){graph, HD_BUFFERS(buffers[i % 2]), HD_SCALARS(&i)}, NULL));
    hd_graph_drop(graph);
    assert_sequence(runtime, buffers[0], 300 + 0 + 2 + 4, 1);
    assert_sequence(runtime, buffers[1], 1300 + 1 + 3 + 5, 1);
}

static void several_queues_keep_dependencies(void **state)
{
    (void)state;
    hd_runtime *runtime = open_opencl("queues = 3;");
    hd_kernel *add = make_coded(runtime, "add", portable_add);
    hd_buffer *buffers[2][5];
    for (int i = 0; i < 10; i++)
        buffers[i / 5][i % 5] = make_sequence(runtime, 24, i);
    for (int round = 0; round < 10; round++)
        for (int i = 0; i < 5; i++)
            submit_add(runtime, add, buffers[round % 2][i], buffers[!(round % 2)][(i + 1) % 5], 1);
    for (int i = 0; i < 5; i++)
        assert_sequence(runtime, buffers[0][i], i + 10, 1);
    close_opencl(runtime);
}

int main(void)
{
    need_a_platform();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_chain_stays_on_the_device),
        WITH_RUNTIME(a_subroutine_reaches_shared_memory),
        WITH_RUNTIME(blocks_have_their_own_scratch),
        WITH_RUNTIME(the_source_may_fix_its_threads),
        WITH_RUNTIME(the_first_implementation_that_fits_wins),
        WITH_RUNTIME(a_failing_kernel_spoils_only_its_own_output),
        WITH_RUNTIME(a_function_may_fail_after_enqueuing),
        WITH_RUNTIME(a_compile_error_names_file_and_line),
        WITH_RUNTIME(source_that_does_not_suit_the_task_is_explained),
        cmocka_unit_test(build_options_reach_the_compiler),
        WITH_RUNTIME(a_replay_takes_other_buffers_and_scalars),
        cmocka_unit_test(several_queues_keep_dependencies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
