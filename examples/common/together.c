#include "together.h"

#include <math.h>
#include <string.h>

#define OUTCOMES (BAD_INPUT + 1)

/* The bytes are copied, so that no task uses them after a failure. */
static hd_status exchange_in(hd_buffer *buffer, hd_runtime *runtime, hd_exchange_desc desc,
                             void *bytes)
{
    hd_access access;
    hd_status status = hd_acquire(runtime, hd_write(buffer), NULL, &access);
    if (status != HD_OK)
        return status;
    memcpy(access.operand.data, bytes, hd_buffer_size(buffer));
    desc.data = hd_whole(buffer);
    if ((status = hd_release(runtime, &access)) || (status = hd_exchange(runtime, &desc, NULL)) ||
        (status = hd_acquire(runtime, hd_read(buffer), NULL, &access)))
        return status;
    memcpy(bytes, access.operand.data, hd_buffer_size(buffer));
    return hd_release(runtime, &access);
}

static hd_status exchange(hd_runtime *runtime, hd_exchange_desc desc, void *bytes, size_t size)
{
    if (hd_rank_count(runtime) == 1 || !size)
        return HD_OK;
    hd_buffer *buffer = NULL;
    hd_status status =
        hd_buffer_create(runtime, &(hd_buffer_desc){size, .name = "values to share"}, &buffer);
    if (status == HD_OK)
        status = exchange_in(buffer, runtime, desc, bytes);
    hd_buffer_drop(buffer);
    return status;
}

hd_status ranks_follow(hd_runtime *runtime, void *bytes, size_t size)
{
    return exchange(runtime, (hd_exchange_desc){HD_BROADCAST, .peer = LEADER}, bytes, size);
}

hd_status ranks_reduce(hd_runtime *runtime, uint32_t function, double *values, size_t count)
{
    hd_exchange_desc desc = {HD_ALLREDUCE, .type = HD_F64, .function = function};
    return exchange(runtime, desc, values, count * sizeof *values);
}

outcome ranks_agree(hd_runtime *runtime, outcome own)
{
    uint32_t rank = hd_rank(runtime);
    double first = own == FINE ? INFINITY : (double)rank * OUTCOMES + own;
    if (ranks_reduce(runtime, HD_MIN, &first, 1) != HD_OK)
        return own == FINE ? runtime_failed() : own;
    if (isinf(first))
        return FINE;
    complaints_release((uint64_t)first / OUTCOMES == rank);
    return (outcome)((uint64_t)first % OUTCOMES);
}
