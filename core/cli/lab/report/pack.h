/* A run's tasks and tracks in few bytes, for the page. page/unpack.js reads them, and since both
 * travel in one file, the layout needs no version. */
#ifndef HEDDLE_CLI_LAB_REPORT_PACK_H
#define HEDDLE_CLI_LAB_REPORT_PACK_H

#include "analysis.h"

/* The caller frees it. */
GString *pack_run(const analysis *self);

#endif
