/* The sums that `stats` keeps. Times are in nanoseconds. */
#ifndef HEDDLE_STATS_TOTALS_H
#define HEDDLE_STATS_TOTALS_H

#include "common/lanes.h"
#include "common/outcome.h"
#include "common/span.h"

#include <glib.h>

typedef struct kernel_totals {
    uint32_t kernel;
    uint64_t tasks;
    uint64_t blocks;
    uint64_t time, shortest, longest; /* of blocks */
    uint64_t outcomes[OUTCOME_COUNT];
} kernel_totals;

typedef struct phase_totals {
    uint64_t count, time;
} phase_totals;

typedef struct lane_totals {
    lane_role role;
    uint32_t device;
    uint64_t tasks;
    uint64_t runs, busy; /* of blocks, or of copies */
    uint64_t idle;
    span seen; /* covers its runs and phases */
} lane_totals;

enum {
    WAY_COUNT = HD_WAY_CPU + 1
};

typedef struct placement_totals {
    uint64_t tasks[WAY_COUNT]; /* by hd_way; ways newer than this file come under 0 */
} placement_totals;

typedef struct copy_totals {
    uint64_t count, bytes;
} copy_totals;

typedef struct device_totals {
    const char *name;
    uint64_t launches, chained;
    copy_totals in, out;
    GArray *placements; /* of placement_totals, by kernel */
} device_totals;

typedef struct totals {
    const hd_profile_host *profile;
    GArray *kernels;        /* of kernel_totals, by kernel */
    GArray *worker_phases;  /* of phase_totals, by hd_phase */
    GArray *program_phases; /* the same */
    lane_totals *lanes;
    device_totals *devices;
    uint32_t device_count;
    span active; /* covers every run and copy */
} totals;

void totals_init(totals *self, const hd_profile_host *profile);
void totals_free(totals *self);
void totals_add(totals *self, const hd_profile_event *events, size_t count);

static inline double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

#endif
