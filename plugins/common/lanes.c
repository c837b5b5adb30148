#include "lanes.h"

#include <glib.h>
#include <string.h>

lane_role lane_role_of(const hd_profile_host *profile, size_t lane)
{
    if (lane >= profile->lane_count)
        return LANE_PROGRAM;
    const char *engine = profile->lanes[lane]->engine;
    if (lane < profile->worker_count)
        return strcmp(engine, "driver") == 0 ? LANE_DRIVER : LANE_HOST_ENGINE;
    bool copies = strcmp(engine, "copy in") == 0 || strcmp(engine, "copy out") == 0;
    return copies ? LANE_COPIES : LANE_ENGINE;
}

bool lanes_are_alike(const hd_profile_host *profile, size_t one, size_t other)
{
    return profile->lanes[one]->device == profile->lanes[other]->device &&
           strcmp(profile->lanes[one]->engine, profile->lanes[other]->engine) == 0;
}

char *lane_label(const hd_profile_host *profile, size_t lane)
{
    const hd_worker_info *info = profile->lanes[lane];
    if (lane < profile->worker_count)
        return g_strdup_printf("worker %zu (%s %s)", lane, info->device_name, info->engine);
    if (lane_role_of(profile, lane) == LANE_COPIES)
        return g_strdup_printf("%s %s", info->device_name, info->engine);
    size_t number = 0;
    for (size_t earlier = profile->worker_count; earlier < lane; earlier++)
        number += lanes_are_alike(profile, earlier, lane);
    return g_strdup_printf("%s %s %zu", info->device_name, info->engine, number);
}

const char *way_name(uint64_t way)
{
    static const char *const names[] = {[HD_WAY_OPERATOR] = "operator",
                                        [HD_WAY_NATIVE] = "native",
                                        [HD_WAY_FUNCTION] = "function",
                                        [HD_WAY_PORTABLE] = "portable",
                                        [HD_WAY_CPU] = "cpu"};
    return way < G_N_ELEMENTS(names) && names[way] ? names[way] : "other";
}
