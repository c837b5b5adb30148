#include "cuda_driver.h"

#include "common/accelerator/library.h"

#include <glib.h>
#include <heddle/tools.h>

#define WORKSPACE_BYTES ((size_t)32 << 20)

driver_api cu;
cu_stream own_stream;
static cublas_api blas;
static blas_handle handle;
static cu_address workspace;
static cu_result (*copy_within)(cu_address, cu_address, size_t, cu_stream);

void must_cuda(unsigned error, const char *call)
{
    if (error)
        die("%s gave %u", call, error);
}

static void must_load(const char *missing)
{
    if (missing)
        die("%s", missing);
}

/* The baselines must call the same libraries as the plugin. */
static const char *option(const bench *on, const char *name)
{
    const hd_setting *found = hd_setup_setting(hd_runtime_setup(on->runtime), "cuda", name);
    return found ? found->text : NULL;
}

static void open_driver(const bench *on)
{
    static const char *const names[] = {"libcuda.so.1", NULL};
    static const library_symbol symbols[] = {{"cuMemcpyDtoDAsync_v2", 0, true}, {0}};
    must_load(driver_api_load(&cu, option(on, "library")));
    must_load(library_open(&(library_desc){names, .symbols = symbols}, option(on, "library"),
                           (void *)&copy_within));
    MUST_CUDA(cu.CtxPushCurrent(hd_device_native(on->runtime, on->device, "context")));
    MUST_CUDA(cu.StreamCreate(&own_stream, CU_OWN_PACE));
}

static void open_cublas(const bench *on)
{
    int version = 0;
    MUST_CUDA(cu.DriverGetVersion(&version));
    must_load(cublas_api_load(&blas, option(on, "cublas_library"), version));
    MUST_CUDA(blas.Create(&handle));
    MUST_CUDA(blas.SetStream(handle, own_stream));
    MUST_CUDA(cu.MemAlloc(&workspace, WORKSPACE_BYTES));
    MUST_CUDA(blas.SetWorkspace(handle, as_pointer(workspace), WORKSPACE_BYTES));
}

static void close_driver(void)
{
    cu_context left = NULL;
    if (handle) {
        MUST_CUDA(blas.Destroy(handle));
        MUST_CUDA(cu.MemFree(workspace));
    }
    MUST_CUDA(cu.StreamDestroy(own_stream));
    MUST_CUDA(cu.CtxPopCurrent(&left));
}

void *cuda_compile(const bench *on, const char *source, size_t *size)
{
    nvrtc_api rtc;
    int version = 0, major = 0, minor = 0;
    const cu_device *id = hd_device_native(on->runtime, on->device, "device");
    MUST_CUDA(cu.DriverGetVersion(&version));
    MUST_CUDA(cu.DeviceGetAttribute(&major, CU_MAJOR, *id));
    MUST_CUDA(cu.DeviceGetAttribute(&minor, CU_MINOR, *id));
    must_load(nvrtc_api_load(&rtc, option(on, "nvrtc_library"), version));
    g_autofree char *target = g_strdup_printf("-arch=sm_%d%d", major, minor);
    rtc_program made = NULL;
    MUST_CUDA(rtc.CreateProgram(&made, source, "bench.cu", 0, NULL, NULL));
    MUST_CUDA(rtc.CompileProgram(made, 1, (const char *[]){target}));
    MUST_CUDA(rtc.GetCUBINSize(made, size));
    char *cubin = g_malloc(*size);
    MUST_CUDA(rtc.GetCUBIN(made, cubin));
    MUST_CUDA(rtc.DestroyProgram(&made));
    return cubin;
}

static void *address(hd_place place)
{
    return (char *)place.handle + place.offset;
}

static unsigned blas_type(uint32_t type)
{
    return type == HD_F64   ? BLAS_F64
           : type == HD_F32 ? BLAS_F32
           : type == HD_F16 ? BLAS_F16
                            : BLAS_BF16;
}

static void gemm(const product *work, const hd_place *places)
{
    if (!handle)
        open_cublas(work->on);
    uint32_t type = work->desc.a.type;
    int n = (int)work->desc.a.shape[0];
    hd_scalar one = hd_scalar_of(type, 1), zero = hd_scalar_of(type, 0);
    for (size_t i = 0; i < work->count; i++)
        MUST_CUDA(blas.GemmEx(handle, BLAS_PLAIN, BLAS_PLAIN, n, n, n, &one, address(places[1]),
                              blas_type(type), n, address(places[0]), blas_type(type), n, &zero,
                              address(places[2]), blas_type(work->desc.c.type), n,
                              type == HD_F64 ? BLAS_SUM_F64 : BLAS_SUM_F32, BLAS_ANY_METHOD));
    MUST_CUDA(cu.StreamSynchronize(own_stream));
}

static void copy(hd_place to, hd_place from, size_t size, size_t count)
{
    if (!copy_within)
        die("the driver lacks cuMemcpyDtoDAsync_v2");
    for (size_t i = 0; i < count; i++)
        MUST_CUDA(copy_within((uintptr_t)address(to), (uintptr_t)address(from), size, own_stream));
    MUST_CUDA(cu.StreamSynchronize(own_stream));
}

const baselines cuda_baselines = {"cuda", open_driver, close_driver,      "cuBLAS",
                                  gemm,   copy,        cuda_time_launches};
