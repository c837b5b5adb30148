/* What the readers' tests share. Every dag that these return keeps the promises of dag.h. */
#ifndef HEDDLE_TESTS_LAB_READ_SUPPORT_H
#define HEDDLE_TESTS_LAB_READ_SUPPORT_H

#include "faults.h"

/* NULL if it is refused. `said` is then the error, and otherwise the warnings. */
dag *try_bytes(const void *bytes, size_t size);
extern char said[4096];

/* Each must succeed without a warning. */
dag *read_bytes(const void *bytes, size_t size);
dag *read_file(const char *path);

/* What was last said must contain every fragment. */
#define assert_said(...) check_said((const char *[]){__VA_ARGS__, NULL})
void check_said(const char *const *fragments);

uint32_t task_with_id(const dag *graph, uint64_t id);
const char *kernel_of(const dag *graph, uint32_t task);
/* Directly or not. */
bool follows(const dag *graph, uint32_t later, uint32_t earlier);

/* `expected` is like "1>2 1>3 2>4": by id, and sorted. Joins that have a greater id than
 * `last_id` are looked through. */
void assert_edges(const dag *graph, uint64_t last_id, const char *expected);
/* `expected` is like "r8 w16 rw4": modes and sizes, in the dag's order. */
void assert_uses(const dag *graph, uint64_t id, const char *expected);

#endif
