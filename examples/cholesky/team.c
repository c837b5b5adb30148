#include "team.h"

#include <math.h>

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
    return status == HD_OK ? ranks_reduce(runtime, HD_MIN, &self->smallest_memory, 1) : status;
}
