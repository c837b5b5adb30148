#include "errors.h"

#include <CL/cl_ext.h>
#include <glib.h>

#define NAMED(code, ...)            \
    {                               \
        code, #code, "" __VA_ARGS__ \
    }

static const struct {
    cl_int code;
    const char *name, *advice;
} errors[] = {
    NAMED(CL_DEVICE_NOT_FOUND),
    NAMED(CL_DEVICE_NOT_AVAILABLE, "the device is gone, or another process has it to itself"),
    NAMED(CL_COMPILER_NOT_AVAILABLE, "this driver cannot compile source"),
    NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the device's memory is full; lower `memory_limit`"),
    NAMED(CL_OUT_OF_RESOURCES,
          "a kernel may have gone out of bounds, run too long, or needed too many registers or too "
          "much local memory; oclgrind finds the first"),
    NAMED(CL_OUT_OF_HOST_MEMORY, "the driver ran out of the host's memory"),
    NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
    NAMED(CL_MEM_COPY_OVERLAP),
    NAMED(CL_BUILD_PROGRAM_FAILURE),
    NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET, "a wrapped sub-buffer is not aligned for this device"),
    NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "a command that it waited for failed"),
    NAMED(CL_INVALID_VALUE, "a wrapped cl_mem may be smaller than its buffer"),
    NAMED(CL_INVALID_DEVICE_TYPE),
    NAMED(CL_INVALID_PLATFORM),
    NAMED(CL_INVALID_DEVICE),
    NAMED(CL_INVALID_CONTEXT, "a wrapped cl_mem must be made in this device's \"context\""),
    NAMED(CL_INVALID_QUEUE_PROPERTIES),
    NAMED(CL_INVALID_COMMAND_QUEUE, "some drivers say this once a kernel has crashed"),
    NAMED(CL_INVALID_HOST_PTR),
    NAMED(CL_INVALID_MEM_OBJECT, "a wrapped handle must be a cl_mem that has not been released"),
    NAMED(CL_INVALID_BINARY),
    NAMED(CL_INVALID_BUILD_OPTIONS, "check `build_options`"),
    NAMED(CL_INVALID_PROGRAM),
    NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
    NAMED(CL_INVALID_KERNEL_NAME, "`entry` must name a __kernel function"),
    NAMED(CL_INVALID_KERNEL_DEFINITION),
    NAMED(CL_INVALID_KERNEL),
    NAMED(CL_INVALID_ARG_INDEX),
    NAMED(CL_INVALID_ARG_VALUE, "the parameter is not of the kind that Heddle passes"),
    NAMED(CL_INVALID_ARG_SIZE, "the parameter's size is not that of the value"),
    NAMED(CL_INVALID_KERNEL_ARGS),
    NAMED(CL_INVALID_WORK_DIMENSION),
    NAMED(CL_INVALID_WORK_GROUP_SIZE, "the kernel cannot run with that many threads in a group"),
    NAMED(CL_INVALID_WORK_ITEM_SIZE, "the device cannot run that many threads in a group"),
    NAMED(CL_INVALID_GLOBAL_OFFSET),
    NAMED(CL_INVALID_EVENT_WAIT_LIST),
    NAMED(CL_INVALID_EVENT),
    NAMED(CL_INVALID_OPERATION, "the flags of a wrapped cl_mem may forbid the host's access"),
    NAMED(CL_INVALID_BUFFER_SIZE, "that is more than the device allocates at once"),
    NAMED(CL_INVALID_GLOBAL_WORK_SIZE, "the task has too many blocks or groups"),
    NAMED(CL_INVALID_PROPERTY),
    NAMED(CL_PLATFORM_NOT_FOUND_KHR),
};

char *error_describe(cl_int code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++) {
        if (errors[i].code != code)
            continue;
        return *errors[i].advice ? g_strdup_printf("%s (%s)", errors[i].name, errors[i].advice)
                                 : g_strdup(errors[i].name);
    }
    return g_strdup_printf("OpenCL error %d", code);
}

hd_status error_status(cl_int code)
{
    switch (code) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_INVALID_BUFFER_SIZE:
        return HD_NO_MEMORY;
    case CL_DEVICE_NOT_AVAILABLE:
    case CL_INVALID_COMMAND_QUEUE: /* the plugin's queues are valid while the device lives */
        return HD_DEVICE_LOST;
    default:
        return HD_FAILED;
    }
}
