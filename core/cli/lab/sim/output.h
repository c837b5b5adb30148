/* What `heddle sim` prints. The text is made from the JSON, so they cannot disagree. */
#ifndef HEDDLE_CLI_LAB_SIM_OUTPUT_H
#define HEDDLE_CLI_LAB_SIM_OUTPUT_H

#include "../../cli.h"
#include "simulation.h"

/* Members of one of `results`. */
json_t *outcome_to_json(const problem *posed, const outcome *result);
/* Takes the results. */
json_t *comparison_to_json(const problem *posed, bool is_on_recorded_machine, json_t *results);
void print_comparison(const json_t *comparison);

#endif
