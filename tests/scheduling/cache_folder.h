/* A cache folder for one test, so that no other test's estimates reach it. */
#ifndef HEDDLE_TESTS_CACHE_FOLDER_H
#define HEDDLE_TESTS_CACHE_FOLDER_H

#include <support/harness.h>

/* The test's state is the path of the estimates. */
int cache_folder_set_up(void **state);
int cache_folder_tear_down(void **state);
#define WITH_OWN_CACHE(test) \
    cmocka_unit_test_setup_teardown(test, cache_folder_set_up, cache_folder_tear_down)

void write_bytes(const char *path, const char *bytes, size_t size);
/* Adds the digest that makes the text a sound file. */
void write_estimates(const char *path, const char *format, ...) HD_PRINTF(2, 3);

/* A day on which nothing has been learnt yet, so that such estimates never grow old. */
#define FAR_DAY "999999"

#endif
