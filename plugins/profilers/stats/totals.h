/* The sums that `stats` keeps. Times are in nanoseconds. */
#ifndef HEDDLE_STATS_TOTALS_H
#define HEDDLE_STATS_TOTALS_H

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

typedef struct worker_totals {
    uint64_t tasks, busy, idle;
    span seen; /* covers its runs and phases */
} worker_totals;

typedef struct totals {
    GArray *kernels;        /* of kernel_totals, by kernel */
    GArray *worker_phases;  /* of phase_totals, by hd_phase */
    GArray *program_phases; /* the same */
    worker_totals *workers;
    size_t worker_count;
    span active; /* covers every run */
} totals;

void totals_init(totals *self, size_t worker_count);
void totals_free(totals *self);
void totals_add(totals *self, const hd_profile_event *events, size_t count);

#endif
