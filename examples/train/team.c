#include "team.h"

#include <glib.h>

static outcome exchange_in_place(hd_runtime *runtime, hd_exchange_desc desc, void *bytes,
                                 size_t size)
{
    if (hd_rank_count(runtime) == 1 || !size)
        return FINE;
    hd_buffer *buffer = NULL;
    if (hd_buffer_wrap(runtime, bytes, size, &buffer) != HD_OK)
        return runtime_failed();
    desc.data = hd_whole(buffer);
    hd_task task;
    outcome result = outcome_of(hd_exchange(runtime, &desc, &task));
    if (result == FINE)
        result = outcome_of(hd_wait(runtime, task, HD_FOREVER));
    if (hd_buffer_unwrap(buffer) != HD_OK && result == FINE)
        result = runtime_failed();
    return result;
}

outcome team_follow(hd_runtime *runtime, void *bytes, size_t size)
{
    return exchange_in_place(runtime, (hd_exchange_desc){HD_BROADCAST, .peer = LEADER}, bytes,
                             size);
}

outcome team_sum(hd_runtime *runtime, double *values, size_t count)
{
    return exchange_in_place(runtime,
                             (hd_exchange_desc){HD_ALLREDUCE, .type = HD_F64, .function = HD_SUM},
                             values, count * sizeof *values);
}

outcome team_agree(hd_runtime *runtime, outcome own)
{
    uint32_t ranks = hd_rank_count(runtime);
    g_autofree double *all = g_new0(double, ranks);
    all[hd_rank(runtime)] = own;
    if (team_sum(runtime, all, ranks) != FINE)
        return JOB_FAILED;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (all[rank] == FINE)
            continue;
        if (rank != LEADER && is_leader(runtime))
            complain((place){0}, "stopping, since rank %u cannot go on", rank);
        return (outcome)all[rank];
    }
    return own;
}
