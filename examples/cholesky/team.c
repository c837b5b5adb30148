#include "team.h"

#include <math.h>
#include <string.h>

#define OUTCOMES (BAD_INPUT + 1)

hd_status team_form(team *self, hd_runtime *runtime)
{
    *self = (team){runtime, hd_rank(runtime), hd_rank_count(runtime), .smallest_memory = INFINITY};
    /* A square sends least. Otherwise it is wide, since columns of tiles are more alike in their
     * work than rows. */
    for (uint32_t rows = 1; rows <= self->size / rows; rows++)
        if (self->size % rows == 0)
            self->grid_rows = rows;
    for (size_t i = 0; i < hd_worker_count(runtime); i++)
        if (hd_worker(runtime, i)->memory_size)
            self->smallest_memory =
                fmin(self->smallest_memory, (double)hd_worker(runtime, i)->memory_size);
    double workers = (double)hd_worker_count(runtime);
    hd_status status = team_sum(self, &workers, 1);
    self->workers = (size_t)workers;
    if (self->size > 1)
        complaints_hold();
    return status == HD_OK ? team_reduce(self, HD_MIN, &self->smallest_memory, 1) : status;
}

/* The values are copied, so that no task uses them after a failure. */
static hd_status reduce_in(hd_buffer *buffer, hd_runtime *runtime, uint32_t function,
                           double *values)
{
    hd_access access;
    hd_status status = hd_acquire(runtime, hd_write(buffer), NULL, &access);
    if (status != HD_OK)
        return status;
    memcpy(access.operand.data, values, hd_buffer_size(buffer));
    hd_exchange_desc desc = {HD_ALLREDUCE, hd_whole(buffer), .type = HD_F64, .function = function};
    if ((status = hd_release(runtime, &access)) || (status = hd_exchange(runtime, &desc, NULL)) ||
        (status = hd_acquire(runtime, hd_read(buffer), NULL, &access)))
        return status;
    memcpy(values, access.operand.data, hd_buffer_size(buffer));
    return hd_release(runtime, &access);
}

hd_status team_reduce(const team *self, uint32_t function, double *values, size_t count)
{
    if (self->size == 1)
        return HD_OK;
    hd_buffer *buffer = NULL;
    hd_buffer_desc desc = {.size = count * sizeof(double), .name = "values to reduce"};
    hd_status status = hd_buffer_create(self->runtime, &desc, &buffer);
    if (status == HD_OK)
        status = reduce_in(buffer, self->runtime, function, values);
    hd_buffer_drop(buffer);
    return status;
}

outcome team_agree(const team *self, outcome own)
{
    double first = own == FINE ? INFINITY : (double)self->rank * OUTCOMES + own;
    if (team_reduce(self, HD_MIN, &first, 1) != HD_OK)
        return own == FINE ? runtime_failed() : own;
    if (isinf(first))
        return FINE;
    complaints_release((uint64_t)first / OUTCOMES == self->rank);
    return (outcome)((uint64_t)first % OUTCOMES);
}
