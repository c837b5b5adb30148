/* The OpenCL calls that the plugin makes, found at run time. */
#ifndef HEDDLE_OPENCL_API_H
#define HEDDLE_OPENCL_API_H

#include <heddle-plugin/device.h>

/* Only OpenCL 1.2 is required; the newer declarations are for `unified`. */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#define OPENCL_CALLS(X)          \
    X(BuildProgram)              \
    X(CreateBuffer)              \
    X(CreateCommandQueue)        \
    X(CreateContext)             \
    X(CreateKernel)              \
    X(CreateProgramWithBinary)   \
    X(CreateProgramWithSource)   \
    X(EnqueueMarkerWithWaitList) \
    X(EnqueueMigrateMemObjects)  \
    X(EnqueueNDRangeKernel)      \
    X(EnqueueReadBuffer)         \
    X(EnqueueReadBufferRect)     \
    X(EnqueueWriteBuffer)        \
    X(EnqueueWriteBufferRect)    \
    X(Finish)                    \
    X(Flush)                     \
    X(GetDeviceIDs)              \
    X(GetDeviceInfo)             \
    X(GetEventInfo)              \
    X(GetEventProfilingInfo)     \
    X(GetKernelInfo)             \
    X(GetKernelWorkGroupInfo)    \
    X(GetMemObjectInfo)          \
    X(GetPlatformIDs)            \
    X(GetPlatformInfo)           \
    X(GetProgramBuildInfo)       \
    X(GetProgramInfo)            \
    X(ReleaseCommandQueue)       \
    X(ReleaseContext)            \
    X(ReleaseEvent)              \
    X(ReleaseKernel)             \
    X(ReleaseMemObject)          \
    X(ReleaseProgram)            \
    X(SetEventCallback)          \
    X(SetKernelArg)

typedef struct opencl_api {
#define DECLARE(name) __typeof__(cl##name) *(name);
    OPENCL_CALLS(DECLARE)
    DECLARE(SetKernelArgSVMPointer) /* NULL in a loader older than OpenCL 2.0 */
#undef DECLARE
} opencl_api;

/* `library` is the option of that name. What it loads stays loaded, since drivers own threads. */
hd_status api_load(opencl_api *cl, const hd_host *host, const char *library);

/* Text without its padding, or "" if the query fails. Free it with g_free. */
char *api_platform_text(const opencl_api *cl, cl_platform_id platform, cl_platform_info what);
char *api_device_text(const opencl_api *cl, cl_device_id device, cl_device_info what);
/* A number or a bit field of 32 or 64 bits, or 0 if the device does not know the query. */
uint64_t api_device_number(const opencl_api *cl, cl_device_id device, cl_device_info what);

#endif
