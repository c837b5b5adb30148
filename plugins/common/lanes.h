/* What a profile's lanes stand for, and the words for what happens on a device's. */
#ifndef HEDDLE_COMMON_LANES_H
#define HEDDLE_COMMON_LANES_H

#include <heddle-plugin/profiler.h>

typedef enum lane_role {
    LANE_HOST_ENGINE, /* a worker of a host device */
    LANE_DRIVER,      /* the worker of a queued device */
    LANE_ENGINE,      /* of a queued device */
    LANE_COPIES,
    LANE_PROGRAM
} lane_role;

lane_role lane_role_of(const hd_profile_host *profile, size_t lane);

/* Whether two lanes have the same device and the same kind of engine. */
bool lanes_are_alike(const hd_profile_host *profile, size_t one, size_t other);

/* Such as "worker 1 (cpu0 core)", "ascend-sim0 cube 3" or "opencl0 copy in", unescaped. Not for the
 * program's lane. Free it with g_free. */
char *lane_label(const hd_profile_host *profile, size_t lane);

/* Such as "portable". */
const char *way_name(uint64_t way);

#endif
