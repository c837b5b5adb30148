/* Operands in the opencl device's memory. It runs on PoCL, and again under Oclgrind. */
#include "fixture.h"

enum {
    SIDE = 19,
    CELLS = 3 * SIDE * SIDE
};

/* In elements. */
typedef struct box {
    size_t offset, width, rows, pitch, planes, plane_pitch;
} box;

static hd_region region_of(hd_buffer *buffer, box shape)
{
    return hd_box3(buffer, INTS(shape.offset), INTS(shape.width), shape.rows, INTS(shape.pitch),
                   shape.planes, INTS(shape.plane_pitch));
}

static size_t cell_of(box shape, size_t i)
{
    size_t row = i / shape.width;
    return shape.offset + row / shape.rows * shape.plane_pitch + row % shape.rows * shape.pitch +
           i % shape.width;
}

static void strided_operands_leave_their_gaps_alone(void **state)
{
    hd_runtime *runtime = *state;
    hd_kernel *kernels[] = {make_coded(runtime, "portable", portable_add),
                            make_coded(runtime, "native", native_add)};
    static const box pairs[][2] = {
        {{3, 5, 4, SIDE, 1, 0}, {2 * SIDE + 7, 5, 4, SIDE, 1, 0}},
        {{0, 1, SIDE, SIDE, 1, 0}, {SIDE - 1, 1, SIDE, SIDE, 1, 0}},     /* columns */
        {{SIDE - 2, 6, 3, SIDE, 1, 0}, {1, 6, 3, 7, 1, 0}},              /* across the edge */
        {{0, 4, 4, 4, 1, 0}, {CELLS - 3 * SIDE - 4, 4, 4, SIDE, 1, 0}},  /* up to the last byte */
        {{1, 3, 2, SIDE, 3, SIDE * SIDE}, {5, 3, 2, 9, 3, SIDE * SIDE}}, /* planes */
    };
    for (size_t test = 0; test < 2 * G_N_ELEMENTS(pairs); test++) {
        const box *pair = pairs[test / 2];
        int32_t actual[CELLS], expected[CELLS];
        for (size_t i = 0; i < CELLS; i++)
            actual[i] = expected[i] = -(int32_t)i;
        for (size_t i = 0; i < pair[0].width * pair[0].rows * pair[0].planes; i++)
            expected[cell_of(pair[1], i)] = (int32_t)cell_of(pair[0], i) + 5000;

        hd_buffer *from = make_sequence(runtime, CELLS, 0);
        hd_buffer *to = make_wrapped(runtime, actual, sizeof actual);
        submit_add(runtime, kernels[test % 2], region_of(from, pair[0]), region_of(to, pair[1]),
                   5000);
        hd_buffer_drop(from);
        assert_ok(hd_buffer_unwrap(to));
        assert_memory_equal(actual, expected, sizeof actual);
    }
}

/* Each element is read just after it was written through the other operand. */
static void overlapping_operands_alias(void **state)
{
    hd_runtime *runtime = *state;
    hd_kernel *ramp = make_coded(runtime, "ramp", OPENCL_C(.data = native_source, .entry = "ramp"));
    hd_buffer *data = make_zeroed(runtime, INTS(40));
    submit(runtime, .kernel = ramp,
           HD_USES(hd_read(hd_range(data, 0, INTS(39))),
                   hd_readwrite(hd_range(data, INTS(1), INTS(39)))));
    assert_sequence(runtime, data, 0, 1);
}

static void empty_operands_have_no_memory(void **state)
{
    hd_runtime *runtime = *state;
    hd_buffer *data = make_sequence(runtime, 4, 1);
    hd_region nothing = hd_range(data, INTS(2), 0);
    submit_add(runtime, make_coded(runtime, "portable", portable_add), nothing, nothing, 1);
    submit_add(runtime, make_coded(runtime, "native", native_add), nothing, nothing, 1);
    assert_ok(hd_wait_all(runtime, HD_FOREVER));
    assert_sequence(runtime, data, 1, 1);
}

static cl_mem make_cl_mem(cl_context context, int32_t first, size_t count)
{
    g_autofree int32_t *values = g_new(int32_t, count);
    for (size_t i = 0; i < count; i++)
        values[i] = first + (int32_t)i;
    cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, INTS(count), values, NULL);
    assert_non_null(memory);
    return memory;
}

static hd_buffer *wrap_cl_mem(hd_runtime *runtime, cl_mem memory, size_t count)
{
    hd_buffer *buffer = NULL;
    assert_ok(hd_buffer_create(
        runtime, &(hd_buffer_desc){.size = INTS(count), .memory = memory, .space = "opencl0"},
        &buffer));
    return buffer;
}

/* With the program's own queue. */
static void transfer(hd_runtime *runtime, hd_place place, int32_t *values, size_t count, bool out)
{
    cl_command_queue queue =
        clCreateCommandQueue(hd_device_native(runtime, "opencl0", "context"),
                             hd_device_native(runtime, "opencl0", "device"), 0, NULL);
    cl_int error = out ? clEnqueueReadBuffer(queue, place.handle, CL_TRUE, place.offset,
                                             INTS(count), values, 0, NULL, NULL)
                       : clEnqueueWriteBuffer(queue, place.handle, CL_TRUE, place.offset,
                                              INTS(count), values, 0, NULL, NULL);
    assert_int_equal(error, CL_SUCCESS);
    assert_int_equal(clFinish(queue), CL_SUCCESS);
    clReleaseCommandQueue(queue);
}

/* The allocator gives a released cl_mem's value to the next one, which must not be taken for it. */
static void the_programs_own_memory_is_used_in_place(void **state)
{
    (void)state;
    hd_runtime *runtime = open_counted("");
    hd_kernel *add = make_coded(runtime, "add", native_add);
    cl_context context = hd_device_native(runtime, "opencl0", "context");
    for (int32_t round = 0; round < 4; round++) {
        cl_mem from = make_cl_mem(context, 10 * round, 3), to = make_cl_mem(context, 0, 3);
        hd_buffer *buffers[] = {wrap_cl_mem(runtime, from, 3), wrap_cl_mem(runtime, to, 3)};
        submit_add(runtime, add, buffers[0], buffers[1], 2);
        assert_ok(hd_buffer_unwrap(buffers[0]));
        assert_ok(hd_buffer_unwrap(buffers[1]));
        int32_t values[3];
        transfer(runtime, (hd_place){to, 0}, values, 3, true);
        for (int32_t i = 0; i < 3; i++)
            assert_int_equal(values[i], 10 * round + i + 2);
        assert_int_equal(clReleaseMemObject(from), CL_SUCCESS);
        assert_int_equal(clReleaseMemObject(to), CL_SUCCESS);
    }
    usage used;
    close_counted(runtime, &used, 1);
    assert_int_equal(used.bytes_in + used.bytes_out, 0);
}

static void unwrapping_writes_the_hosts_changes_back(void **state)
{
    hd_runtime *runtime = *state;
    cl_mem memory = make_cl_mem(hd_device_native(runtime, "opencl0", "context"), 1, 4);
    hd_buffer *buffer = wrap_cl_mem(runtime, memory, 4);
    hd_access access = acquire(runtime, hd_readwrite(hd_range(buffer, INTS(2), INTS(1))));
    *(int32_t *)access.operand.data *= 10;
    assert_ok(hd_release(runtime, &access));
    assert_ok(hd_buffer_unwrap(buffer));
    int32_t values[4];
    transfer(runtime, (hd_place){memory, 0}, values, 4, true);
    assert_memory_equal(values, ((int32_t[]){1, 2, 30, 4}), sizeof values);
    clReleaseMemObject(memory);
}

static void wrongly_wrapped_memory_fails_the_task(void **state)
{
    hd_runtime *runtime = *state;
    hd_kernel *add = make_coded(runtime, "add", native_add);
    cl_device_id device = hd_device_native(runtime, "opencl0", "device");
    cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_mem small = make_cl_mem(hd_device_native(runtime, "opencl0", "context"), 0, 7);
    cl_mem foreign = make_cl_mem(other, 0, 8);
    hd_buffer *buffers[] = {wrap_cl_mem(runtime, small, 8), wrap_cl_mem(runtime, foreign, 8)};
    hd_buffer *out = make_zeroed(runtime, INTS(8));
    assert_task_fails(runtime, submit_add(runtime, add, buffers[0], out, 1),
                      "ends at byte 32 of a wrapped cl_mem that has 28");
    assert_task_fails(runtime, submit_add(runtime, add, buffers[1], out, 1), "CL_INVALID_CONTEXT");
    assert_ok(hd_buffer_unwrap(buffers[0]));
    assert_ok(hd_buffer_unwrap(buffers[1]));
    clReleaseMemObject(small);
    clReleaseMemObject(foreign);
    clReleaseContext(other);
}

static void an_acquire_gives_the_native_handle(void **state)
{
    hd_runtime *runtime = *state;
    hd_buffer *data = make_sequence(runtime, 8, 0);
    hd_access access;
    assert_ok(
        hd_acquire(runtime, hd_readwrite(hd_range(data, INTS(3), INTS(2))), "opencl0", &access));
    int32_t values[2];
    transfer(runtime, access.place, values, 2, true);
    assert_memory_equal(values, ((int32_t[]){3, 4}), sizeof values);
    transfer(runtime, access.place, (int32_t[]){30, 40}, 2, false);
    assert_ok(hd_release(runtime, &access));

    access = acquire(runtime, hd_read(data));
    assert_memory_equal(access.operand.data, ((int32_t[]){0, 1, 2, 30, 40, 5, 6, 7}), INTS(8));
    assert_ok(hd_release(runtime, &access));
}

static void native_objects_belong_together(void **state)
{
    hd_runtime *runtime = *state;
    cl_device_id device = NULL;
    cl_platform_id platform = NULL;
    clGetContextInfo(hd_device_native(runtime, "opencl0", "context"), CL_CONTEXT_DEVICES,
                     sizeof(cl_device_id), &device, NULL);
    clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    assert_non_null(platform);
    assert_ptr_equal(hd_device_native(runtime, "opencl0", "device"), device);
    assert_ptr_equal(hd_device_native(runtime, "opencl0", "platform"), platform);
    assert_null(hd_device_native(runtime, "opencl0", "stream"));
}

static void a_memory_limit_evicts_and_writes_back(void **state)
{
    (void)state;
    enum {
        BUFFERS = 12,
        COUNT = 256,
        ROUNDS = 3
    };
    hd_runtime *runtime = open_counted("memory_limit = \"4 KiB\";");
    hd_kernel *add = make_coded(runtime, "add", native_add);
    hd_buffer *buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = make_sequence(runtime, COUNT, 1000 * i);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BUFFERS; i++)
            submit(runtime, .kernel = add, HD_USES(hd_read(buffers[i]), hd_readwrite(buffers[i])),
                   HD_ARGS(&(int32_t){1}));
        assert_ok(hd_wait_all(runtime, HD_FOREVER));
    }
    for (int i = 0; i < BUFFERS; i++)
        assert_sequence(runtime, buffers[i], 1000 * i + ROUNDS, 1);
    usage used;
    close_counted(runtime, &used, 1);
    /* At most four buffers can stay from one round to the next. */
    assert_in_range(used.bytes_in / INTS(COUNT), BUFFERS + (ROUNDS - 1) * (BUFFERS - 4),
                    ROUNDS * BUFFERS);
}

int main(void)
{
    need_a_platform();
    const struct CMUnitTest tests[] = {
        WITH_RUNTIME(strided_operands_leave_their_gaps_alone),
        WITH_RUNTIME(overlapping_operands_alias),
        WITH_RUNTIME(empty_operands_have_no_memory),
        cmocka_unit_test(the_programs_own_memory_is_used_in_place),
        WITH_RUNTIME(unwrapping_writes_the_hosts_changes_back),
        WITH_RUNTIME(wrongly_wrapped_memory_fails_the_task),
        WITH_RUNTIME(an_acquire_gives_the_native_handle),
        WITH_RUNTIME(native_objects_belong_together),
        cmocka_unit_test(a_memory_limit_evicts_and_writes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
