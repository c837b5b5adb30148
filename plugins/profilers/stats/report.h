/* The tables that `stats` prints. */
#ifndef HEDDLE_STATS_REPORT_H
#define HEDDLE_STATS_REPORT_H

#include "totals.h"

/* Sorts the kernels of `sums`, which can then take no more events. */
GString *report_create(totals *sums, bool json);

#endif
