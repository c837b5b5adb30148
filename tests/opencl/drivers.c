/* Choosing devices, the cache, and drivers that differ from PoCL or go wrong. */
#include "fixture.h"
#include "loader_double.h"

#include <dlfcn.h>
#include <glib/gstdio.h>

#define DOUBLE_PATH BUILD_DIR "/tests/opencl/.libs/loader-double.so"
#define THROUGH_DOUBLE "library = \"" DOUBLE_PATH "\";"
#define ONE_DOUBLE THROUGH_DOUBLE "device = \"0\";"
#define ALWAYS_CACHED "cache = \"always\";"

static loader_script *script;
static const char *this_program;

static int reset_script(void **state)
{
    (void)state;
    *script = (loader_script){0};
    return 0;
}

#define SCRIPTED(test) cmocka_unit_test_setup(test, reset_script)

static size_t count_devices(const char *options)
{
    hd_runtime *runtime = open_opencl(options);
    size_t count = hd_worker_count(runtime) - 1;
    close_opencl(runtime);
    return count;
}

static void devices_are_chosen_by_type_index_and_name(void **state)
{
    (void)state;
    hd_runtime *runtime = open_opencl("");
    cl_device_id second = hd_device_native(runtime, "opencl1", "device");
    close_opencl(runtime);
    char name[256] = "";
    assert_int_equal(clGetDeviceInfo(second, CL_DEVICE_NAME, sizeof name, name, NULL), CL_SUCCESS);
    g_autofree char *shouted = g_ascii_strup(name + 1, 5);
    g_autofree char *by_name = g_strdup_printf("device = \"%s\";", shouted);

    assert_int_equal(count_devices("type = \"cpu\";"), 2);
    assert_int_equal(count_devices(by_name), 2);
    assert_int_equal(count_devices("platform = \"0\"; device = \" 1, 0,1\";"), 2);
    runtime = open_opencl("device = \"1\";");
    assert_int_equal(hd_worker_count(runtime), 2);
    assert_ptr_equal(hd_device_native(runtime, "opencl0", "device"), second);
    close_opencl(runtime);

    assert_error(try_opencl("type = \"gpu\";", &runtime), HD_UNAVAILABLE, "type \"gpu\"", name);
    assert_error(try_opencl("device = \"0, 2\";", &runtime), HD_UNAVAILABLE, "matches \"2\"",
                 "device 1: ");
    assert_error(try_opencl("platform = \"acme\";", &runtime), HD_UNAVAILABLE,
                 "no OpenCL platform matches \"acme\"", "platform 0: Portable");
}

static void an_absent_loader_is_explained(void **state)
{
    (void)state;
    hd_runtime *runtime = NULL;
    assert_error(try_opencl("library = \"/nowhere/libOpenCL.so\";", &runtime), HD_UNAVAILABLE,
                 "/nowhere/libOpenCL.so", "install one");
    assert_error(try_opencl("library = \"libglib-2.0.so.0\";", &runtime), HD_UNAVAILABLE,
                 "lacks cl");
    runtime = open_opencl("library = \"/nowhere/libOpenCL.so\"; optional = true;");
    assert_contains(hd_skip_reason(runtime, "opencl"), "cannot open the OpenCL loader");
    assert_ok(hd_close(runtime));
}

static void data_passes_between_two_devices(void **state)
{
    (void)state;
    hd_runtime *runtime = open_counted("");
    hd_kernel *add = make_coded(runtime, "add", native_add);
    hd_buffer *buffers[] = {make_sequence(runtime, 50, 0), make_zeroed(runtime, INTS(50))};
    for (int32_t i = 0; i < 10; i++)
        submit(runtime, .kernel = add,
               HD_USES(hd_read(buffers[i % 2]), hd_write(buffers[!(i % 2)])), HD_ARGS(&i),
               HD_ON_DEVICE(i % 2 ? "opencl1" : "opencl0"));
    assert_sequence(runtime, buffers[0], 45, 1);
    usage used[2];
    close_counted(runtime, used, 2);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(used[i].launches, 5);
        assert_int_equal(used[i].bytes_in, 5 * INTS(50));
    }
}

/* Adds 1 to a new sequence. */
static hd_task begin_add(hd_runtime *runtime, hd_kernel *add, size_t count, hd_buffer **out)
{
    *out = make_unwritten(runtime, "out", INTS(count));
    hd_buffer *in = make_sequence(runtime, count, 0);
    return submit_add(runtime, add, in, *out, 1);
}

static void assert_adds(hd_runtime *runtime, hd_kernel *add, size_t count)
{
    hd_buffer *out = NULL;
    begin_add(runtime, add, count, &out);
    assert_sequence(runtime, out, 1, 1);
}

static void a_drivers_errors_have_names_and_spare_the_device(void **state)
{
    (void)state;
    hd_runtime *runtime = open_opencl(ONE_DOUBLE);
    hd_kernel *kernels[] = {make_coded(runtime, "add", native_add),
                            make_coded(runtime, "add", portable_add)};
    hd_buffer *out = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(kernels); i++) {
        hd_kernel *add = kernels[i];
        script->copy_error = -1234;
        assert_task_fails(runtime, begin_add(runtime, add, 8, &out), "cannot copy",
                          "OpenCL error -1234");
        script->launch_error = CL_OUT_OF_RESOURCES;
        assert_task_fails(runtime, begin_add(runtime, add, 8, &out), "cannot launch 3 groups",
                          "CL_OUT_OF_RESOURCES (a kernel may have gone out of bounds");
        script->kernel_status = CL_OUT_OF_RESOURCES;
        assert_task_fails(runtime, begin_add(runtime, add, 8, &out), "kernel add ended abnormally");
        assert_adds(runtime, add, 8);
    }
    close_opencl(runtime);
}

static void full_memory_is_answered_by_evicting(void **state)
{
    (void)state;
    const cl_int errors[] = {CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES};
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++) {
        hd_runtime *runtime = open_opencl(ONE_DOUBLE);
        hd_kernel *add = make_coded(runtime, "add", native_add);
        assert_adds(runtime, add, 100000);
        script->allocation_error = errors[i];
        assert_adds(runtime, add, 50000);
        assert_int_equal(script->allocation_error, CL_SUCCESS);
        close_opencl(runtime);
    }
}

static hd_status add_on_the_host(const hd_call *call)
{
    const int32_t *from = call->operands[0].data;
    for (size_t i = 0; i < call->operands[1].width / INTS(1); i++)
        ((int32_t *)call->operands[1].data)[i] = from[i] + *(const int32_t *)call->args;
    return HD_OK;
}

static void a_dead_device_is_lost_and_the_host_goes_on(void **state)
{
    (void)state;
    hd_runtime *runtime = open_opencl(ONE_DOUBLE);
    hd_kernel *add = make_described(
        runtime, &(hd_kernel_desc){.name = "add", .cpu = add_on_the_host, HD_CODES(native_add)});
    hd_buffer *stranded = NULL, *out = NULL;
    assert_ok(hd_wait(runtime, begin_add(runtime, add, 8, &stranded), HD_FOREVER));

    script->dies_with_kernel = true;
    script->kernel_status = CL_OUT_OF_RESOURCES;
    assert_task_ends(runtime, begin_add(runtime, add, 8, &out), HD_DEVICE_LOST,
                     "kernel add ended abnormally: CL_OUT_OF_RESOURCES");
    hd_access access;
    assert_error(hd_acquire(runtime, hd_read(stranded), NULL, &access), HD_DEVICE_LOST, "opencl0");
    (void)!hd_wait_all(runtime, HD_FOREVER);

    hd_buffer *in = make_sequence(runtime, 8, 0);
    submit(runtime, .kernel = add, HD_USES(hd_read(in), hd_write(out)), HD_ARGS(&(int32_t){2}));
    assert_sequence(runtime, out, 2, 1);
    close_opencl(runtime);
}

static void code_that_needs_f64_passes_over_a_device_without(void **state)
{
    (void)state;
    hd_code wide = FUNCTION(fill_with_sevens);
    wide.needs = HD_CAN_F64;
    for (int hidden = 0; hidden < 2; hidden++) {
        script->hides_f64 = hidden;
        hd_runtime *runtime = open_opencl(ONE_DOUBLE);
        hd_kernel *kernel = make_coded(runtime, "wide", wide);
        hd_buffer *out = make_zeroed(runtime, INTS(2));
        hd_status status = try_submit(runtime, .kernel = kernel, HD_USES(hd_write(out)));
        assert_int_equal(status == HD_OK, !hidden);
        assert_sequence(runtime, out, hidden ? 0 : 7, 0);
        close_opencl(runtime);
    }
}

static void a_kernel_that_compiles_too_large_is_passed_over(void **state)
{
    (void)state;
    script->most_kernel_threads = 4;
    hd_runtime *runtime = open_opencl(ONE_DOUBLE);
    hd_code too_wide = OPENCL_C(.data = native_source, .entry = "ramp", .threads = 8);
    assert_adds(runtime, make_coded(runtime, "add", too_wide, native_add), 8);
    hd_buffer *out = NULL;
    assert_task_ends(runtime, begin_add(runtime, make_coded(runtime, "wide", too_wide), 8, &out),
                     HD_UNAVAILABLE, "allows 4 threads in a group, not 8");
    close_opencl(runtime);
}

/* PoCL's kernels can use any address, whether or not it says so. */
static void unified_memory_copies_nothing(void **state)
{
    (void)state;
    hd_runtime *runtime = NULL;
    assert_error(try_opencl(ONE_DOUBLE "unified = true;", &runtime), HD_UNAVAILABLE,
                 "needs fine-grained system SVM");
    script->claims_system_svm = true;
    runtime = open_counted(ONE_DOUBLE "unified = true;");
    assert_adds(runtime, make_coded(runtime, "portable", portable_add), 33);
    assert_adds(runtime, make_coded(runtime, "native", native_add), 33);

    int32_t sums[5] = {0};
    hd_buffer *wrapped = make_wrapped(runtime, sums, sizeof sums);
    hd_kernel *tally = make_coded(runtime, "tally",
                                  OPENCL_C(.data = native_source, .entry = "tally", .threads = 4));
    submit(runtime, .kernel = tally, HD_USES(hd_write(hd_range(wrapped, INTS(1), INTS(3)))),
           .blocks = 3, .scratch_size = 16);
    assert_ok(hd_wait_all(runtime, HD_FOREVER));
    assert_memory_equal(sums, ((int32_t[]){0, 16, 19, 22, 0}), sizeof sums);
    usage used;
    close_counted(runtime, &used, 1);
    assert_int_equal(used.launches, 3);
    assert_int_equal(used.bytes_in + used.bytes_out, 0);
}

static void unchanged_parameters_are_not_set_again(void **state)
{
    (void)state;
    hd_runtime *runtime = open_opencl(ONE_DOUBLE);
    hd_kernel *add = make_coded(runtime, "add", native_add);
    hd_buffer *data = make_sequence(runtime, 8, 0);
    for (int i = 0; i < 20; i++)
        submit(runtime, .kernel = add, HD_USES(hd_read(data), hd_readwrite(data)),
               HD_ARGS(&(int32_t){i / 10}));
    assert_sequence(runtime, data, 10, 1);
    assert_int_equal(script->arguments_set, 5 + 1);
    close_opencl(runtime);
}

static hd_status await_event(const hd_call *call, hd_queue *queue)
{
    return clEnqueueMarkerWithWaitList(queue->native, 1, call->args, NULL) ? HD_FAILED : HD_OK;
}

/* Opens a runtime whose one task waits for the event, and returns once the driver has a callback
 * for it, which the double keeps. */
static hd_runtime *open_blocked(cl_event *gate, hd_task *task)
{
    hd_runtime *runtime = open_opencl(ONE_DOUBLE);
    *gate = clCreateUserEvent(hd_device_native(runtime, "opencl0", "context"), NULL);
    script->keeps_callback = true;
    *task = submit(runtime, .kernel = make_coded(runtime, "await", FUNCTION(await_event)),
                   .args = gate, .args_size = sizeof(cl_event));
    while (!script->kept_callback)
        g_usleep(1000);
    return runtime;
}

static void a_callback_after_closing_is_harmless(void **state)
{
    (void)state;
    cl_event gate = NULL;
    hd_task task;
    hd_runtime *runtime = open_blocked(&gate, &task);
    assert_int_equal(hd_wait(runtime, task, 20 * MILLISECOND), HD_TIMEOUT);
    assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
    /* Other work wakes the host, which then sees the end without the callback. */
    assert_adds(runtime, make_coded(runtime, "add", native_add), 4);
    assert_ok(hd_wait(runtime, task, HD_FOREVER));
    clReleaseEvent(gate);
    close_opencl(runtime);
    script->kept_callback(NULL, CL_COMPLETE, script->kept_context);
}

/* The other process of the next test. */
static int report_compilations(const char *options, bool refuses_binary)
{
    g_autofree char *all = g_strconcat(ONE_DOUBLE, options, NULL);
    script->binary_error = refuses_binary ? CL_INVALID_BINARY : CL_SUCCESS;
    hd_runtime *runtime = open_opencl(all);
    hd_kernel *add = make_coded(runtime, "add", native_add);
    assert_int_equal(script->compilations + script->binaries_loaded, 0);
    assert_adds(runtime, add, 8);
    assert_adds(runtime, add, 8);
    close_opencl(runtime);
    printf("compiled %d, loaded %d", script->compilations, script->binaries_loaded);
    return 0;
}

static void assert_prints(char **environment, const char *expected, const char *const *words)
{
    g_autofree char *output = NULL;
    int status = -1;
    assert_true(g_spawn_sync(NULL, (char **)words, environment, G_SPAWN_SEARCH_PATH, NULL, NULL,
                             &output, NULL, &status, NULL));
    assert_int_equal(status, 0);
    assert_string_equal(output, expected);
}

static void compiled_kernels_serve_later_processes(void **state)
{
    (void)state;
    g_autofree char *folder = g_dir_make_tmp("heddle-cache-XXXXXX", NULL);
    g_autofree char *pocl_cache = g_build_filename(g_get_user_cache_dir(), "pocl", "kcache", NULL);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "XDG_CACHE_HOME", folder, true);
    environment = g_environ_setenv(environment, "POCL_CACHE_DIR", pocl_cache, true);
    static const char *const runs[][3] = {
        {"accept", ALWAYS_CACHED, "compiled 1, loaded 0"},
        {"accept", ALWAYS_CACHED, "compiled 0, loaded 1"},
        {"refuse", ALWAYS_CACHED, "compiled 1, loaded 0"},
        {"accept", "cache = \"never\";", "compiled 1, loaded 0"},
        {"accept", "", "compiled 1, loaded 0"}, /* left to PoCL */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        assert_prints(environment, runs[i][2],
                      (const char *[]){this_program, runs[i][0], runs[i][1], NULL});
    assert_prints(environment, "", (const char *[]){"rm", "-r", folder, NULL});
}

static void source_with_an_include_is_compiled_afresh(void **state)
{
    (void)state;
    g_autofree char *header = g_build_filename(BUILD_DIR, "tests/opencl/.libs/answer.h", NULL);
    g_autofree char *source = g_strdup_printf(
        "# include \"%s\"\nkernel void k(global int *x, hd_view v) { *HD_ROW(int, x, v, 0) = N; }",
        header);
    for (int32_t answer = 1; answer <= 2; answer++) {
        g_autofree char *text = g_strdup_printf("#define N %d\n", answer);
        assert_true(g_file_set_contents(header, text, -1, NULL));
        hd_runtime *runtime = open_opencl(ALWAYS_CACHED "device = \"0\";");
        hd_buffer *out = make_zeroed(runtime, INTS(1));
        submit(runtime, .kernel = make_coded(runtime, "k", OPENCL_C(.data = source)),
               HD_USES(hd_write(out)));
        assert_sequence(runtime, out, answer, 0);
        close_opencl(runtime);
    }
    assert_int_equal(g_unlink(header), 0);
}

int main(int argc, char **argv)
{
    /* The indices below are those of a machine with PoCL alone. */
    g_setenv("OCL_ICD_VENDORS", "pocl.icd", true);
    g_setenv("POCL_DEVICES", "pthread pthread", true);
    need_a_platform();
    this_program = argv[0];
    void *library = dlopen(DOUBLE_PATH, RTLD_NOW | RTLD_LOCAL);
    script = library ? dlsym(library, "loader_double") : NULL;
    if (!script)
        g_error("%s", dlerror());
    if (argc == 3)
        return report_compilations(argv[2], strcmp(argv[1], "refuse") == 0);

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(devices_are_chosen_by_type_index_and_name),
        cmocka_unit_test(an_absent_loader_is_explained),
        cmocka_unit_test(data_passes_between_two_devices),
        SCRIPTED(a_drivers_errors_have_names_and_spare_the_device),
        SCRIPTED(full_memory_is_answered_by_evicting),
        SCRIPTED(a_dead_device_is_lost_and_the_host_goes_on),
        SCRIPTED(code_that_needs_f64_passes_over_a_device_without),
        SCRIPTED(a_kernel_that_compiles_too_large_is_passed_over),
        SCRIPTED(unified_memory_copies_nothing),
        SCRIPTED(unchanged_parameters_are_not_set_again),
        SCRIPTED(a_callback_after_closing_is_harmless),
        cmocka_unit_test(compiled_kernels_serve_later_processes),
        cmocka_unit_test(source_with_an_include_is_compiled_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
