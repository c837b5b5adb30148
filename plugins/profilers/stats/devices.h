/* The tables of `stats` that are about devices. */
#ifndef HEDDLE_STATS_DEVICES_H
#define HEDDLE_STATS_DEVICES_H

#include "table.h"
#include "totals.h"

/* The sums of some lanes. */
typedef struct lane_sums {
    uint64_t count, used;
    uint64_t tasks, runs, busy;
    uint64_t most_busy; /* of any one */
} lane_sums;

/* The lanes on which a device runs kernels. */
lane_sums devices_sum_engines(const totals *sums, uint32_t device);

/* The mean of the devices' own, so that one with a hundred engines does not drown out the rest. */
double devices_mean_utilisation(const totals *sums);

/* As text, these are empty while every device is a host device: the workers then say it all. */
void devices_fill(const totals *sums, table *rows);
void devices_fill_engines(const totals *sums, table *rows);
void devices_fill_placements(const totals *sums, table *rows);

#endif
