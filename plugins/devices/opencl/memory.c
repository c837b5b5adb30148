#include "memory.h"

#include "queue.h"

#include <stdlib.h>

/* Of OpenCL's largest type, long16. */
#define ALIGNMENT 128

/* A driver may put off the allocation until the first use, when the host could no longer answer a
 * failure by freeing something else. */
static cl_int make_resident(const device *owner, cl_mem memory)
{
    cl_int error = owner->cl->EnqueueMigrateMemObjects(
        owner->errands, 1, &memory, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
    return error ? error : owner->cl->Finish(owner->errands);
}

hd_status memory_allocate(device *owner, size_t size, void **handle)
{
    const hd_host *host = owner->settings->host;
    if (owner->settings->unified)
        return posix_memalign(handle, ALIGNMENT, size) == 0
                   ? HD_OK
                   : host->fail(host, HD_NO_MEMORY, "cannot allocate %zu bytes", size);

    cl_int error = CL_SUCCESS;
    cl_mem memory = owner->cl->CreateBuffer(owner->context, CL_MEM_READ_WRITE, size, NULL, &error);
    if (!error && owner->allocates_lazily && (error = make_resident(owner, memory)))
        owner->cl->ReleaseMemObject(memory);
    if (error) {
        hd_status status = device_fail(owner, error, "cannot allocate %zu bytes", size);
        if (status == HD_FAILED && error == CL_OUT_OF_RESOURCES)
            return host->fail(host, HD_NO_MEMORY, "cannot allocate %zu bytes: CL_OUT_OF_RESOURCES",
                              size);
        return status;
    }
    pthread_mutex_lock(&owner->lock);
    g_hash_table_add(owner->allocations, memory);
    pthread_mutex_unlock(&owner->lock);
    *handle = memory;
    return HD_OK;
}

void memory_release(device *owner, void *handle)
{
    if (owner->settings->unified) {
        free(handle);
        return;
    }
    pthread_mutex_lock(&owner->lock);
    g_hash_table_remove(owner->allocations, handle);
    pthread_mutex_unlock(&owner->lock);
    atomic_fetch_add(&owner->releases, 1);
    owner->cl->ReleaseMemObject(handle);
}

bool memory_is_own(device *owner, void *handle)
{
    pthread_mutex_lock(&owner->lock);
    bool own = g_hash_table_contains(owner->allocations, handle);
    pthread_mutex_unlock(&owner->lock);
    return own;
}

hd_status memory_vet(device *owner, hd_place place, const hd_operand *operand)
{
    const opencl_api *cl = owner->cl;
    cl_context context = NULL;
    size_t size = 0;
    cl_int error =
        cl->GetMemObjectInfo(place.handle, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL);
    if (!error)
        error = context == owner->context
                    ? cl->GetMemObjectInfo(place.handle, CL_MEM_SIZE, sizeof size, &size, NULL)
                    : CL_INVALID_CONTEXT;
    if (error)
        return device_fail(owner, error, "cannot use wrapped memory");

    size_t end = place.offset + (operand->planes - 1) * operand->plane_pitch +
                 (operand->rows - 1) * operand->pitch + operand->width;
    const hd_host *host = owner->settings->host;
    return end <= size ? HD_OK
                       : host->fail(host, HD_FAILED,
                                    "an operand ends at byte %zu of a wrapped cl_mem that has %zu",
                                    end, size);
}

static cl_int copy_range(const queue *lane, const hd_copy *copy, cl_event *event)
{
    const opencl_api *cl = lane->owner->cl;
    size_t size = copy->width * copy->rows;
    if (copy->queue == HD_QUEUE_IN)
        return cl->EnqueueWriteBuffer(lane->native, copy->place.handle, CL_FALSE,
                                      copy->place.offset, size, copy->host, 0, NULL, event);
    return cl->EnqueueReadBuffer(lane->native, copy->place.handle, CL_FALSE, copy->place.offset,
                                 size, copy->host, 0, NULL, event);
}

static cl_int copy_rectangle(const queue *lane, const hd_copy *copy, cl_event *event)
{
    const opencl_api *cl = lane->owner->cl;
    /* OpenCL only adds these up, but a driver may want the first to lie within a row. */
    const size_t origin[] = {copy->place.offset % copy->pitch, copy->place.offset / copy->pitch, 0};
    const size_t host_origin[] = {0, 0, 0};
    const size_t region[] = {copy->width, copy->rows, 1};
    if (copy->queue == HD_QUEUE_IN)
        return cl->EnqueueWriteBufferRect(lane->native, copy->place.handle, CL_FALSE, origin,
                                          host_origin, region, copy->pitch, 0, copy->host_pitch, 0,
                                          copy->host, 0, NULL, event);
    return cl->EnqueueReadBufferRect(lane->native, copy->place.handle, CL_FALSE, origin,
                                     host_origin, region, copy->pitch, 0, copy->host_pitch, 0,
                                     copy->host, 0, NULL, event);
}

hd_status memory_copy(device *owner, const hd_copy *copy)
{
    const hd_host *host = owner->settings->host;
    if (owner->settings->unified)
        return host->fail(host, HD_INVALID, "a unified device has nothing to copy");
    queue *lane = &owner->queues[copy->queue];
    bool dense = copy->rows == 1 || (copy->pitch == copy->width && copy->host_pitch == copy->width);
    operation added = {0};
    cl_int error = (dense ? copy_range : copy_rectangle)(lane, copy, &added.end);
    if (error)
        return device_fail(owner, error, "cannot copy %zu rows of %zu bytes %s the device",
                           copy->rows, copy->width, copy->queue == HD_QUEUE_IN ? "to" : "from");
    return queue_add(lane, &added);
}
