#ifndef HEDDLE_CLI_LAB_REPORT_FIGURES_H
#define HEDDLE_CLI_LAB_REPORT_FIGURES_H

#include "../../cli.h"
#include "analysis.h"

/* One entry of `runs`, as docs/report.md describes it. The page's tables show the same. */
json_t *run_figures(const analysis *self, const char *path);

#endif
