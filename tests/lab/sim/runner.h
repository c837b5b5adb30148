/* Runs `heddle sim` in a test's own folder. */
#ifndef HEDDLE_TESTS_LAB_SIM_RUNNER_H
#define HEDDLE_TESTS_LAB_SIM_RUNNER_H

#include "config/fixture.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* The command must succeed. Returns its JSON. The test doubles can be named. */
json_t *simulate(const char *format, ...) G_GNUC_PRINTF(1, 2);
const json_t *result_at(const json_t *output, size_t index);
void assert_seconds(const json_t *object, const char *key, double expected);
/* The caller frees it. */
char *contents_of(const char *path);

#endif
