/* A chain of small dependent kernels, through Heddle and through direct OpenCL calls; and
 * what Heddle costs while a device keeps it waiting. */
#include "must.h"

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ITEMS = 64,
    WARM_UP = 2000
};

#define STEP "x[i] = x[i] * 3 + step;"
static const char direct_source[] = "kernel void advance(global uint *x, uint step) {"
                                    "    uint i = get_global_id(0);" STEP "}";
static const char native_source[] =
    "kernel void advance(global uint *base, hd_view at, uint step) {"
    "    global uint *x = HD_ROW(uint, base, at, 0);"
    "    uint i = get_global_id(0);" STEP "}";
static const char portable_source[] = "HD_KERNEL(advance, 64) {"
                                      "    HD_EXACT_ARGS(uint, step);"
                                      "    HD_OUT(uint, x, 0);"
                                      "    HD_THREADS(i) {" STEP "} }";

static void must_cl(cl_int error)
{
    if (error)
        die("OpenCL error %d", error);
}

/* Both ways run on the device that the configuration names first. */
static hd_runtime *open_runtime(cl_device_id *device)
{
    hd_runtime *runtime = NULL;
    must(hd_open(NULL, &runtime));
    if (!(*device = hd_device_native(runtime, "opencl0", "device")))
        die("%s", hd_last_error()->message);
    return runtime;
}

typedef struct direct_calls {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem memory;
} direct_calls;

static double chain_directly(const direct_calls *self, uint32_t count, uint32_t *values)
{
    const size_t items = ITEMS;
    double begin = wall_seconds();
    for (uint32_t step = 0; step < count; step++) {
        must_cl(clSetKernelArg(self->kernel, 1, sizeof step, &step));
        must_cl(clEnqueueNDRangeKernel(self->queue, self->kernel, 1, NULL, &items, &items, 0, NULL,
                                       NULL));
    }
    must_cl(clFinish(self->queue));
    double seconds = wall_seconds() - begin;
    must_cl(clEnqueueReadBuffer(self->queue, self->memory, CL_TRUE, 0, ITEMS * sizeof *values,
                                values, 0, NULL, NULL));
    return seconds;
}

static double run_directly(cl_device_id device, uint32_t count, uint32_t *values)
{
    cl_int error = CL_SUCCESS;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    must_cl(error);
    cl_program program =
        clCreateProgramWithSource(context, 1, (const char *[]){direct_source}, NULL, NULL);
    must_cl(clBuildProgram(program, 1, &device, "", NULL, NULL));
    direct_calls self = {
        .queue = clCreateCommandQueue(context, device, 0, NULL),
        .kernel = clCreateKernel(program, "advance", NULL),
        .memory =
            clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, ITEMS * sizeof *values, values, NULL),
    };
    must_cl(clSetKernelArg(self.kernel, 0, sizeof(cl_mem), &self.memory));
    chain_directly(&self, WARM_UP, values);
    return chain_directly(&self, count, values);
}

static double chain_of_tasks(hd_runtime *runtime, hd_kernel *kernel, hd_buffer *buffer,
                             uint32_t count)
{
    double begin = wall_seconds();
    for (uint32_t step = 0; step < count; step++)
        must(hd_submit(runtime,
                       &(hd_task_desc){.kernel = kernel,
                                       HD_USES(hd_readwrite(buffer)),
                                       HD_ARGS(&step),
                                       HD_ON_FAMILY("opencl")},
                       NULL));
    must(hd_wait_all(runtime, HD_FOREVER));
    return wall_seconds() - begin;
}

static hd_kernel *create_kernel(hd_runtime *runtime, hd_code code)
{
    hd_kernel *kernel = NULL;
    must(hd_kernel_create(runtime, &(hd_kernel_desc){.name = "bench", HD_CODES(code)}, &kernel));
    return kernel;
}

static double run_as_tasks(hd_runtime *runtime, hd_code code, uint32_t count, uint32_t *values)
{
    hd_kernel *kernel = create_kernel(runtime, code);
    hd_buffer *buffer = NULL;
    must(hd_buffer_wrap(runtime, values, ITEMS * sizeof *values, &buffer));
    chain_of_tasks(runtime, kernel, buffer, WARM_UP);
    double seconds = chain_of_tasks(runtime, kernel, buffer, count);
    must(hd_buffer_unwrap(buffer));
    must(hd_close(runtime));
    return seconds;
}

static uint32_t advance(uint32_t value, uint32_t count)
{
    for (uint32_t step = 0; step < count; step++)
        value = value * 3 + step;
    return value;
}

static void measure_chain(const char *way, uint32_t count)
{
    uint32_t values[ITEMS];
    for (uint32_t i = 0; i < ITEMS; i++)
        values[i] = i;
    cl_device_id device = NULL;
    hd_runtime *runtime = open_runtime(&device);
    hd_code portable = HD_CODE(.format = HD_FORMAT_PORTABLE, .data = portable_source);
    hd_code native =
        HD_CODE(.format = "opencl-c", .family = "opencl", .data = native_source, .threads = ITEMS);
    double seconds = 0;
    if (strcmp(way, "direct") == 0) {
        must(hd_close(runtime));
        seconds = run_directly(device, count, values);
    } else if (strcmp(way, "portable") == 0 || strcmp(way, "opencl-c") == 0) {
        seconds = run_as_tasks(runtime, *way == 'p' ? portable : native, count, values);
    } else {
        die("'%s' is not direct, portable or opencl-c", way);
    }
    for (uint32_t i = 0; i < ITEMS; i++)
        if (values[i] != advance(advance(i, WARM_UP), count))
            die("element %u is wrong", i);
    printf("{\"task_ns\": %.1f}\n", 1e9 * seconds / count);
}

static hd_status await_event(const hd_call *call, hd_queue *queue)
{
    return clEnqueueMarkerWithWaitList(queue->native, 1, call->args, NULL) ? HD_FAILED : HD_OK;
}

/* The span includes the submission, and so the threads' going to sleep. */
static void measure_pending(void)
{
    cl_device_id device = NULL;
    hd_runtime *runtime = open_runtime(&device);
    hd_kernel *kernel =
        create_kernel(runtime, (hd_code)HD_CODE(.format = HD_FORMAT_FUNCTION, .family = "opencl",
                                                .function = await_event));
    cl_event gate = clCreateUserEvent(hd_device_native(runtime, "opencl0", "context"), NULL);

    double wall = wall_seconds();
    double cpu = process_cpu_seconds();
    must(hd_submit(runtime,
                   &(hd_task_desc){.kernel = kernel, .args = &gate, .args_size = sizeof(cl_event)},
                   NULL));
    if (hd_wait_all(runtime, UINT64_C(2000000000)) != HD_TIMEOUT)
        die("the task did not wait for its event");
    double cores = (process_cpu_seconds() - cpu) / (wall_seconds() - wall);
    must_cl(clSetUserEventStatus(gate, CL_COMPLETE));
    must(hd_wait_all(runtime, HD_FOREVER));
    must_cl(clReleaseEvent(gate));
    must(hd_close(runtime));
    printf("{\"cpu_percent\": %.4f}\n", 100 * cores);
}

static void report_device(void)
{
    hd_runtime *runtime = NULL;
    bool present = hd_open(NULL, &runtime) == HD_OK;
    must(hd_close(runtime));
    printf("{\"present\": %s}\n", present ? "true" : "false");
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "probe") == 0)
        report_device();
    else if (argc == 2 && strcmp(argv[1], "pending") == 0)
        measure_pending();
    else if (argc == 3)
        measure_chain(argv[1], (uint32_t)parse_count(argv[2], "the count of kernels"));
    else
        die("usage: %s probe | pending | direct|portable|opencl-c COUNT", argv[0]);
    return EXIT_SUCCESS;
}
