#include "fixture.h"

#include <glib/gstdio.h>
#include <jansson.h>

static const char portable_source[] =
    "HD_KERNEL(add, 8)\n"
    "{\n"
    "    HD_EXACT_ARGS(int, amount);\n"
    "    HD_IN(int, from, 0);\n"
    "    HD_OUT(int, to, 1);\n"
    "    for (uint i = HD_GROUP; i < HD_PLANES(to) * HD_ROWS(to); i += HD_GROUPS) {\n"
    "        uint p = i / HD_ROWS(to);\n"
    "        uint r = i % HD_ROWS(to);\n"
    "        HD_THREADS(t) {\n"
    "            for (uint c = t; c < HD_WIDTH(to); c += 8) {\n"
    "                int value = from[p * HD_PLANE_PITCH(from) + r * HD_PITCH(from) + c];\n"
    "                if (value < 0)\n"
    "                    HD_FAIL(\"column %u has %d\", c, value);\n"
    "                to[p * HD_PLANE_PITCH(to) + r * HD_PITCH(to) + c] = value + amount;\n"
    "            }\n"
    "        }\n"
    "    }\n"
    "}\n";

const char native_source[] =
    "kernel void add(global char *from, hd_view f, global char *to, hd_view t, int amount) {\n"
    "    for (ulong p = 0; p < t.planes; p++)\n"
    "        for (ulong r = 0; r < t.rows; r++)\n"
    "            for (ulong c = get_global_id(0); c < t.width / 4; c += get_global_size(0))\n"
    "                HD_ROW(int, to + p * t.plane_pitch, t, r)[c] =\n"
    "                    HD_ROW(int, from + p * f.plane_pitch, f, r)[c] + amount;\n"
    "}\n"
    "kernel void ramp(global int *from, hd_view f, global int *to, hd_view t) {\n"
    "    for (ulong c = 0; c < t.width / 4; c++)\n"
    "        HD_ROW(int, to, t, 0)[c] = HD_ROW(int, from, f, 0)[c] + 1;\n"
    "}\n"
    "kernel void tally(global int *to, hd_view t, global int *scratch, hd_view s) {\n"
    "    size_t block = get_group_id(1);\n"
    "    global int *mine = HD_ROW(int, scratch, s, block);\n"
    "    mine[get_local_id(0)] = block;\n"
    "    barrier(CLK_GLOBAL_MEM_FENCE);\n"
    "    if (get_local_id(0) == 0)\n"
    "        HD_ROW(int, to, t, 0)[block] = mine[1] + mine[2] + mine[3] + s.width;\n"
    "}\n"
    "kernel __attribute__((reqd_work_group_size(4, 1, 1))) void fixed(global int *to, hd_view t) "
    "{\n"
    "    HD_ROW(int, to, t, 0)[get_global_id(0)] = get_local_size(0);\n"
    "}\n";

static uint32_t three_groups(const hd_call *call)
{
    (void)call;
    return 3;
}

const hd_code portable_add =
    HD_CODE(.format = HD_FORMAT_PORTABLE, .data = portable_source, .groups = three_groups);
const hd_code native_add =
    OPENCL_C(.data = native_source, .entry = "add", .threads = 4, .groups = three_groups);

hd_status fill_with_sevens(const hd_call *call, hd_queue *queue)
{
    cl_int error =
        clEnqueueFillBuffer(queue->native, call->places[0].handle, &(int32_t){7}, sizeof(int32_t),
                            call->places[0].offset, call->operands[0].width, 0, NULL, NULL);
    return error ? hd_fail("clEnqueueFillBuffer gave %d", error) : HD_OK;
}

hd_kernel *make_described(hd_runtime *runtime, const hd_kernel_desc *desc)
{
    hd_kernel *kernel = NULL;
    assert_ok(hd_kernel_create(runtime, desc, &kernel));
    return kernel;
}

/* The value for the option `platform`, or NULL if there is none to test on. */
static const char *platform_to_test(void)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    if (clGetPlatformIDs(G_N_ELEMENTS(platforms), platforms, &count) != CL_SUCCESS)
        return NULL;
    for (cl_uint i = 0; i < MIN(count, G_N_ELEMENTS(platforms)); i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable Computing"))
            return "portable computing";
        if (strstr(name, "Oclgrind"))
            return "oclgrind";
    }
    return NULL;
}

void need_a_platform(void)
{
    if (platform_to_test())
        return;
    puts("skipped: PoCL is not installed");
    exit(77);
}

static hd_status try_with(const char *options, const char *profilers, hd_runtime **runtime)
{
    g_autofree char *platform = strstr(options, "platform")
                                    ? g_strdup("")
                                    : g_strdup_printf("platform = \"%s\";", platform_to_test());
    g_autofree char *text =
        g_strdup_printf("devices = ( { plugin = \"cpu\"; workers = 1; },"
                        "            { plugin = \"opencl\"; %s %s } ); profilers = ( %s );",
                        platform, options, profilers);
    guard_against_hang("%s", text);
    hd_config *config = NULL;
    assert_ok(hd_config_parse(text, "test.conf", &config));
    hd_status status = hd_open_with(config, runtime);
    hd_config_free(config);
    return status;
}

hd_status try_opencl(const char *options, hd_runtime **runtime)
{
    return try_with(options, "", runtime);
}

hd_runtime *open_opencl(const char *options)
{
    hd_runtime *runtime = NULL;
    assert_ok(try_opencl(options, &runtime));
    return runtime;
}

/* Every object holds its context, and PoCL's threads may take a moment to let go of the last. */
void close_opencl(hd_runtime *runtime)
{
    cl_context context = hd_device_native(runtime, "opencl0", "context");
    assert_int_equal(clRetainContext(context), CL_SUCCESS);
    assert_ok(hd_close(runtime));
    cl_uint holders = 0;
    for (int waited = 0; waited < 5000 && holders != 1; waited++) {
        g_usleep(waited ? 1000 : 0);
        clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof holders, &holders, NULL);
    }
    assert_int_equal(holders, 1);
    clReleaseContext(context);
}

int runtime_set_up(void **state)
{
    *state = open_opencl("");
    return 0;
}

int runtime_tear_down(void **state)
{
    close_opencl(*state);
    return 0;
}

static char *stats_path;

hd_runtime *open_counted(const char *options)
{
    assert_true(g_close(g_file_open_tmp("heddle-stats-XXXXXX", &stats_path, NULL), NULL));
    g_autofree char *profiler =
        g_strdup_printf("{ plugin = \"stats\"; format = \"json\"; output = \"%s\"; }", stats_path);
    hd_runtime *runtime = NULL;
    assert_ok(try_with(options, profiler, &runtime));
    return runtime;
}

void close_counted(hd_runtime *runtime, usage *rows, size_t count)
{
    close_opencl(runtime);
    json_t *stats = json_load_file(stats_path, 0, NULL);
    assert_int_equal(g_unlink(stats_path), 0);
    g_free(stats_path);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(json_object_get(stats, "devices"), 1 + i);
        json_int_t launches = 0, in = 0, out = 0, busy = 0;
        assert_int_equal(json_unpack(row, "{sIsIsIsI}", "launches", &launches, "bytes_in", &in,
                                     "bytes_out", &out, "busy_ns", &busy),
                         0);
        rows[i] = (usage){launches, in, out, busy};
    }
    json_decref(stats);
}

hd_buffer *make_sequence(hd_runtime *runtime, size_t count, int32_t first)
{
    hd_buffer *buffer = make_unwritten(runtime, "sequence", INTS(count));
    hd_access access = acquire(runtime, hd_write(buffer));
    for (size_t i = 0; i < count; i++)
        ((int32_t *)access.operand.data)[i] = first + (int32_t)i;
    assert_ok(hd_release(runtime, &access));
    return buffer;
}

void assert_sequence(hd_runtime *runtime, hd_buffer *buffer, int32_t first, int32_t step)
{
    hd_access access = acquire(runtime, hd_read(buffer));
    for (size_t i = 0; i < hd_buffer_size(buffer) / INTS(1); i++)
        assert_int_equal(((int32_t *)access.operand.data)[i], first + step * (int32_t)i);
    assert_ok(hd_release(runtime, &access));
}
