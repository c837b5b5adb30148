/* The results of `heddle check`. The text is drawn from the JSON, so the two cannot disagree. */
#ifndef HEDDLE_CLI_CHECK_REPORT_H
#define HEDDLE_CLI_CHECK_REPORT_H

#include "verdict.h"

typedef struct report {
    json_t *root;
    bool as_json; /* otherwise text is printed as the cases end */
} report;

report report_begin(const hd_plugin_file *file, bool as_json);
/* `output` is what the case printed, or NULL. */
void report_add(report *self, const check_case *one, const json_t *verdict, const char *output);
/* Frees it, and returns the exit status. `planned` counts the cases that were not run too. */
int report_end(report *self, size_t planned);

void print_cases(const GPtrArray *cases, bool as_json);

#endif
