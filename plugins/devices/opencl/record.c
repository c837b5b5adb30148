#include "record.h"

#include "queue.h"

cl_int record_take(queue *lane, record **taken)
{
    static const hd_portable_failure zeros;
    const opencl_api *cl = lane->owner->cl;
    cl_int error = CL_SUCCESS;
    if (!lane->spare_records) {
        cl_mem memory =
            cl->CreateBuffer(lane->owner->context, CL_MEM_READ_WRITE, sizeof zeros, NULL, &error);
        if (error)
            return error;
        lane->spare_records = g_new0(record, 1);
        lane->spare_records->memory = memory;
    }
    record *self = lane->spare_records;
    if (!self->zeroed)
        error = cl->EnqueueWriteBuffer(lane->native, self->memory, CL_FALSE, 0, sizeof zeros,
                                       &zeros, 0, NULL, NULL);
    if (error)
        return error;
    lane->spare_records = self->next_spare;
    *taken = self;
    return CL_SUCCESS;
}

cl_int record_fetch(const queue *lane, record *self, cl_event *event)
{
    return lane->owner->cl->EnqueueReadBuffer(lane->native, self->memory, CL_FALSE, 0,
                                              sizeof self->copy, &self->copy, 0, NULL, event);
}

void record_put_back(queue *lane, record *self, bool fetched)
{
    if (!self)
        return;
    self->zeroed = fetched && !self->copy.which;
    self->next_spare = lane->spare_records;
    lane->spare_records = self;
}

void record_free_spares(queue *lane)
{
    while (lane->spare_records) {
        record *spare = lane->spare_records;
        lane->spare_records = spare->next_spare;
        lane->owner->cl->ReleaseMemObject(spare->memory);
        g_free(spare);
    }
}
