#include "device.h"

#include "choose.h"
#include "errors.h"
#include "program.h"
#include "queue.h"

static uint64_t number(const device *self, cl_device_info what)
{
    return api_device_number(self->cl, self->id, what);
}

static bool shares_all_memory(const device *self)
{
    return self->cl->SetKernelArgSVMPointer &&
           number(self, CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM;
}

static void read_limits(device *self)
{
    g_autofree size_t *sizes = g_new0(size_t, 1 + number(self, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
    self->cl->GetDeviceInfo(self->id, CL_DEVICE_MAX_WORK_ITEM_SIZES,
                            number(self, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS) * sizeof *sizes, sizes,
                            NULL);
    self->most_threads = MIN(sizes[0], number(self, CL_DEVICE_MAX_WORK_GROUP_SIZE));
    self->most_shared_bytes = number(self, CL_DEVICE_LOCAL_MEM_SIZE);
    self->most_items = number(self, CL_DEVICE_ADDRESS_BITS) < 64 ? UINT32_MAX : SIZE_MAX;
    self->most_parameter_bytes = number(self, CL_DEVICE_MAX_PARAMETER_SIZE);
    self->allocates_lazily = !number(self, CL_DEVICE_HOST_UNIFIED_MEMORY);
}

static void allow_for_the_platform(device *self)
{
    g_autofree char *name = api_platform_text(self->cl, self->platform, CL_PLATFORM_NAME);
    self->thread_safe = strcmp(name, "Oclgrind") != 0;
    /* PoCL has a cache of its own, and to give out a binary it compiles every kernel again, for
     * groups of any size. That takes several times as long as the first compilation. */
    if (self->settings->always_caches || strcmp(name, "Portable Computing Language") != 0)
        self->cache = self->settings->cache;
}

static void describe_in_words(device *self)
{
    const opencl_api *cl = self->cl;
    g_autofree char *name = api_device_text(cl, self->id, CL_DEVICE_NAME);
    g_autofree char *version = api_device_text(cl, self->id, CL_DEVICE_VERSION);
    g_autofree char *driver = api_device_text(cl, self->id, CL_DRIVER_VERSION);
    g_autofree char *platform = api_platform_text(cl, self->platform, CL_PLATFORM_NAME);
    g_autofree char *build = api_platform_text(cl, self->platform, CL_PLATFORM_VERSION);
    self->identity = g_strjoin("\n", name, version, driver, platform, build, NULL);
    self->description = g_strdup_printf(
        "%s (%s), on %s\n%s, driver %s\n%" G_GUINT64_FORMAT
        " compute units, groups of up to %zu threads%s",
        name, choose_type_of(cl, self->id), platform, version, driver,
        number(self, CL_DEVICE_MAX_COMPUTE_UNITS), self->most_threads,
        shares_all_memory(self) && !self->settings->unified ? "; it allows `unified`" : "");
}

static void describe(device *self)
{
    static const char *const formats[] = {HD_FORMAT_PORTABLE, FORMAT_OPENCL_C, HD_FORMAT_FUNCTION,
                                          NULL};
    static const char *const formats_without_compiler[] = {HD_FORMAT_FUNCTION, NULL};
    const settings *shared = self->settings;
    self->engines = g_new(hd_engine_desc, shared->launch_queues);
    for (size_t i = 0; i < shared->launch_queues; i++)
        self->engines[i] = (hd_engine_desc){.size = sizeof(hd_engine_desc),
                                            .kind = "queue",
                                            .os_cpu = -1,
                                            .numa_node = -1,
                                            .package = -1,
                                            .core = -1};
    self->desc = (hd_device_desc){
        .size = sizeof(hd_device_desc),
        .family = "opencl",
        .description = self->description,
        .flags = HD_DEVICE_REPORTS_RUNS |
                 (shared->unified ? HD_DEVICE_UNIFIED | HD_DEVICE_ADDRESSES : 0),
        .engines = self->engines,
        .engine_count = shared->launch_queues,
        .capabilities = number(self, CL_DEVICE_DOUBLE_FP_CONFIG) ? HD_CAN_F64 : 0,
        .formats = number(self, CL_DEVICE_COMPILER_AVAILABLE) ? formats : formats_without_compiler,
        .queue_count = shared->launch_queues,
        .memory_size = number(self, CL_DEVICE_GLOBAL_MEM_SIZE),
        .largest_allocation = number(self, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
    };
}

static cl_int start(device *self)
{
    const opencl_api *cl = self->cl;
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)self->platform, 0};
    cl_int error = CL_SUCCESS;
    self->context = cl->CreateContext(properties, 1, &self->id, NULL, NULL, &error);
    if (!error)
        self->errands = cl->CreateCommandQueue(self->context, self->id, 0, &error);
    if (!error)
        self->probe =
            cl->CreateBuffer(self->context, CL_MEM_READ_WRITE, sizeof(cl_uint), NULL, &error);
    size_t wanted = HD_QUEUE_LAUNCH + self->settings->launch_queues;
    self->queues = g_new0(queue, wanted);
    for (; !error && self->queue_count < wanted; self->queue_count++)
        error = queue_open(&self->queues[self->queue_count], self, (uint32_t)self->queue_count);
    return error;
}

hd_status device_open(device *self, const settings *shared, uint32_t index, cl_device_id id)
{
    const hd_host *host = shared->host;
    *self = (device){.settings = shared,
                     .cl = &shared->cl,
                     .index = index,
                     .id = id,
                     .bell = bell_new(shared->services, index),
                     .allocations = g_hash_table_new(NULL, NULL),
                     .programs = g_ptr_array_new_with_free_func(program_free)};
    pthread_mutex_init(&self->lock, NULL);
    self->cl->GetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &self->platform, NULL);
    read_limits(self);
    allow_for_the_platform(self);
    describe_in_words(self);
    describe(self);

    g_autofree char *name = api_device_text(self->cl, id, CL_DEVICE_NAME);
    /* CL_MEM_USE_HOST_PTR will not do: a driver may keep a copy until the buffer is mapped. */
    if (shared->unified && !shares_all_memory(self))
        return host->fail(host, HD_UNAVAILABLE,
                          "`unified` needs fine-grained system SVM, which %s lacks", name);
    cl_int error = start(self);
    if (!error)
        return HD_OK;
    g_autofree char *words = error_describe(error);
    return host->fail(host, HD_UNAVAILABLE, "cannot start %s: %s", name, words);
}

void device_close(device *self)
{
    const opencl_api *cl = self->cl;
    bell_drop(self->bell);
    for (size_t i = 0; i < self->queue_count; i++)
        queue_close(&self->queues[i]);
    g_free(self->queues);
    g_ptr_array_unref(self->programs);
    g_hash_table_unref(self->allocations);
    if (self->probe)
        cl->ReleaseMemObject(self->probe);
    if (self->errands)
        cl->ReleaseCommandQueue(self->errands);
    if (self->context)
        cl->ReleaseContext(self->context);
    pthread_mutex_destroy(&self->lock);
    g_free(self->loss);
    g_free(self->identity);
    g_free(self->description);
    g_free(self->engines);
}

hd_status device_lose(device *self, const char *cause)
{
    pthread_mutex_lock(&self->lock);
    if (!self->loss) {
        self->loss = g_strdup(cause);
        atomic_store(&self->lost, true);
        for (size_t i = 0; i < self->queue_count; i++)
            queue_leave_host_memory(&self->queues[i]);
    }
    pthread_mutex_unlock(&self->lock);
    const hd_host *host = self->settings->host;
    return host->fail(host, HD_DEVICE_LOST, "%s", self->loss);
}

static bool answers(const device *self)
{
    const cl_uint word = 0;
    cl_int error = self->cl->EnqueueWriteBuffer(self->errands, self->probe, CL_TRUE, 0, sizeof word,
                                                &word, 0, NULL, NULL);
    return !error || error_status(error) == HD_NO_MEMORY;
}

hd_status device_fail(device *self, cl_int error, const char *what, ...)
{
    va_list arguments;
    va_start(arguments, what);
    g_autofree char *deed = g_strdup_vprintf(what, arguments);
    va_end(arguments);
    g_autofree char *words = error_describe(error);
    g_autofree char *cause = g_strconcat(deed, ": ", words, NULL);

    hd_status status = error_status(error);
    if (status == HD_DEVICE_LOST || (status == HD_FAILED && !answers(self)))
        return device_lose(self, cause);
    const hd_host *host = self->settings->host;
    return host->fail(host, status, "%s", cause);
}
