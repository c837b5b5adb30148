#include "api.h"

#include <dlfcn.h>
#include <glib.h>

#ifdef __APPLE__
#define LOADER "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#else
#define LOADER "libOpenCL.so.1"
#endif

static hd_status find_calls(opencl_api *cl, const hd_host *host, void *library, const char *path)
{
    const char *missing = NULL;
#define FIND(name)                                                      \
    if (!(cl->name = (__typeof__(cl->name))dlsym(library, "cl" #name))) \
        missing = "cl" #name;
    OPENCL_CALLS(FIND)
    if (missing)
        return host->fail(host, HD_UNAVAILABLE, "%s lacks %s, so it is not OpenCL 1.2 or later",
                          path, missing);
    FIND(SetKernelArgSVMPointer)
#undef FIND
    return HD_OK;
}

hd_status api_load(opencl_api *cl, const hd_host *host, const char *library)
{
    bool automatic = strcmp(library, "auto") == 0;
    /* Handles pass between the program and the plugin, so both must call one implementation. This
     * also finds one that was preloaded, as Oclgrind's is. */
    if (automatic && dlsym(RTLD_DEFAULT, "clGetPlatformIDs"))
        return find_calls(cl, host, RTLD_DEFAULT, "the program's OpenCL library");

    const char *path = automatic ? LOADER : library;
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        return host->fail(host, HD_UNAVAILABLE,
                          "cannot open the OpenCL loader (%s); install one, such as Debian's "
                          "ocl-icd-libopencl1, or give its path as `library`",
                          dlerror());
    hd_status status = find_calls(cl, host, handle, path);
    dlclose(handle);
    return status;
}

char *api_platform_text(const opencl_api *cl, cl_platform_id platform, cl_platform_info what)
{
    size_t size = 0;
    cl->GetPlatformInfo(platform, what, 0, NULL, &size);
    char *text = g_malloc0(size + 1);
    cl->GetPlatformInfo(platform, what, size, text, NULL);
    return g_strstrip(text);
}

char *api_device_text(const opencl_api *cl, cl_device_id device, cl_device_info what)
{
    size_t size = 0;
    cl->GetDeviceInfo(device, what, 0, NULL, &size);
    char *text = g_malloc0(size + 1);
    cl->GetDeviceInfo(device, what, size, text, NULL);
    return g_strstrip(text);
}

uint64_t api_device_number(const opencl_api *cl, cl_device_id device, cl_device_info what)
{
    union {
        uint32_t narrow;
        uint64_t wide;
    } number = {.wide = 0};
    size_t size = 0;
    if (cl->GetDeviceInfo(device, what, sizeof number, &number, &size) != CL_SUCCESS)
        return 0;
    return size == sizeof number.narrow ? number.narrow : number.wide;
}
