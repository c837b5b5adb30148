/* The short names that profilers give to the reasons for an edge. */
#ifndef HEDDLE_COMMON_HAZARD_H
#define HEDDLE_COMMON_HAZARD_H

#include <heddle-plugin/profiler.h>

static inline const char *hazard_name(uint32_t hazard)
{
    static const char *const names[] = {[HD_HAZARD_READ_AFTER_WRITE] = "RAW",
                                        [HD_HAZARD_WRITE_AFTER_READ] = "WAR",
                                        [HD_HAZARD_WRITE_AFTER_WRITE] = "WAW",
                                        [HD_HAZARD_AFTER] = "after"};
    return hazard < sizeof names / sizeof names[0] ? names[hazard] : "other";
}

#endif
