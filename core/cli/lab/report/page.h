/* Writes the report's HTML: page_begin, page_add_run for each run, and page_end. */
#ifndef HEDDLE_CLI_LAB_REPORT_PAGE_H
#define HEDDLE_CLI_LAB_REPORT_PAGE_H

#include "figures.h"

/* The caller frees it. */
GString *page_begin(void);
void page_add_run(GString *page, const analysis *run, const json_t *figures);
void page_end(GString *page);

#endif
