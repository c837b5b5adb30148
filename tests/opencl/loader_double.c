#include "loader_double.h"

#include <dlfcn.h>
#include <pthread.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED loader_script loader_double;
static _Atomic(cl_event) doomed;

/* Keeps the linker from dropping the real loader, where the plugin finds every other call. */
EXPORTED __typeof__(clFinish) *const loader_anchor = clFinish;

static void *real_loader;

static void open_real_loader(void)
{
    real_loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
}

static void *find(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_real_loader);
    return dlsym(real_loader, name);
}

#define REAL(name) ((__typeof__(name) *)find(#name))

static cl_int next_error(atomic_int *error)
{
    return loader_double.dead ? CL_OUT_OF_RESOURCES : atomic_exchange(error, CL_SUCCESS);
}

EXPORTED cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value,
                                size_t *size_out)
{
    cl_int error = REAL(clGetDeviceInfo)(device, what, size, value, size_out);
    if (value && what == CL_DEVICE_DOUBLE_FP_CONFIG && loader_double.hides_f64)
        *(cl_device_fp_config *)value = 0;
    if (value && what == CL_DEVICE_SVM_CAPABILITIES)
        *(cl_device_svm_capabilities *)value =
            loader_double.claims_system_svm ? CL_DEVICE_SVM_FINE_GRAIN_SYSTEM : 0;
    return error;
}

EXPORTED cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                         cl_kernel_work_group_info what, size_t size, void *value,
                                         size_t *size_out)
{
    cl_int error = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, size, value, size_out);
    if (what == CL_KERNEL_WORK_GROUP_SIZE && loader_double.most_kernel_threads)
        *(size_t *)value = loader_double.most_kernel_threads;
    return error;
}

EXPORTED cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                               cl_int *error)
{
    *error = next_error(&loader_double.allocation_error);
    return *error ? NULL : REAL(clCreateBuffer)(context, flags, size, host, error);
}

EXPORTED cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                     size_t offset, size_t size, const void *host, cl_uint count,
                                     const cl_event *awaited, cl_event *event)
{
    cl_int error = next_error(&loader_double.copy_error);
    return error ? error
                 : REAL(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, size, host, count,
                                              awaited, event);
}

EXPORTED cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                       const size_t *offset, const size_t *grid,
                                       const size_t *group, cl_uint count, const cl_event *awaited,
                                       cl_event *event)
{
    cl_int error = next_error(&loader_double.launch_error);
    if (!error)
        error = REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, grid, group, count,
                                             awaited, event);
    if (!error && event && loader_double.kernel_status && !doomed)
        doomed = *event;
    return error;
}

EXPORTED cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t size, void *value,
                               size_t *size_out)
{
    cl_int error = REAL(clGetEventInfo)(event, what, size, value, size_out);
    if (event == doomed && *(cl_int *)value == CL_COMPLETE) {
        *(cl_int *)value = loader_double.kernel_status;
        loader_double.dead = loader_double.dies_with_kernel;
    }
    return error;
}

EXPORTED cl_int clReleaseEvent(cl_event event)
{
    if (event == doomed) {
        loader_double.kernel_status = CL_COMPLETE;
        doomed = NULL;
    }
    return REAL(clReleaseEvent)(event);
}

EXPORTED cl_int clSetEventCallback(cl_event event, cl_int status, event_callback callback,
                                   void *context)
{
    if (!atomic_exchange(&loader_double.keeps_callback, false))
        return REAL(clSetEventCallback)(event, status, callback, context);
    loader_double.kept_context = context;
    loader_double.kept_callback = callback;
    return CL_SUCCESS;
}

EXPORTED cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    loader_double.arguments_set++;
    return REAL(clSetKernelArg)(kernel, index, size, value);
}

EXPORTED cl_program clCreateProgramWithSource(cl_context context, cl_uint count,
                                              const char **strings, const size_t *lengths,
                                              cl_int *error)
{
    loader_double.compilations++;
    return REAL(clCreateProgramWithSource)(context, count, strings, lengths, error);
}

EXPORTED cl_program clCreateProgramWithBinary(cl_context context, cl_uint count,
                                              const cl_device_id *devices, const size_t *lengths,
                                              const unsigned char **binaries, cl_int *statuses,
                                              cl_int *error)
{
    if (next_error(&loader_double.binary_error))
        return NULL;
    loader_double.binaries_loaded++;
    return REAL(clCreateProgramWithBinary)(context, count, devices, lengths, binaries, statuses,
                                           error);
}
