/* Reads what the profilers wrote, a trace in the way that a viewer does. */
#ifndef HEDDLE_TESTS_PROFILERS_READING_H
#define HEDDLE_TESTS_PROFILERS_READING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <jansson.h>

/* Runs a test in an empty folder, which is also its TMPDIR. */
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)
int enter_folder(void **state);
int leave_folder(void **state);

char *read_text(const char *path);
json_t *read_json(const char *path);
void assert_contains(const char *text, const char *part);

/* `expected_text` has single quotes in place of double ones. */
void assert_json(const json_t *value, const char *expected_text);

int64_t integer_at(const json_t *object, const char *key);
/* "" if there is none. */
const char *string_at(const json_t *object, const char *key);
int64_t nanoseconds_at(const json_t *event, const char *key);
const json_t *args_of(const json_t *event);

/* The one row of a `stats` table whose `key` is `value`. */
const json_t *row_of(const json_t *stats, const char *table, const char *key, const char *value);

/* Checks that every slice lies on a named lane, and overlaps no other there. */
json_t *read_trace(const char *path);
/* The events whose `key` is `value`, in the file's order. */
json_t *events_with(const json_t *trace, const char *key, const char *value);
size_t count_with(const json_t *trace, const char *key, const char *value);
const char *lane_name(const json_t *trace, const json_t *event);
/* `expected` is like "1>2:RAW 1>3:WAR", sorted as text. Tasks are counted from `first` as 1. */
void assert_arrows(const json_t *trace, uint64_t first, const char *expected);
/* The only arrows are a RAW from ids[0] to ids[1], from ids[2] to ids[3], and so on. */
void assert_arrow_in_each_pair(const json_t *trace, const uint64_t *ids, size_t pairs);

#endif
