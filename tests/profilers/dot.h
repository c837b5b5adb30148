/* Reads what the `graph` profiler wrote. Tasks are named by their ids. */
#ifndef HEDDLE_TESTS_PROFILERS_DOT_H
#define HEDDLE_TESTS_PROFILERS_DOT_H

#include "reading.h"

/* What Graphviz makes of the file, which must be without a complaint. NULL if it is not installed.
 */
char *render_dot(const char *path, const char *format);

/* Gives {"label", "tasks": {"7": TASK}, "edges": {"7>9": EDGE}}. A task or an edge has "label" and
 * "class"; a task also has "parent", which is "" or the owner of the cluster around it. The labels'
 * line breaks are given as '|', but for those within one reason, and margins are left out. */
json_t *parse_dot(const char *path);
/* The same, and has Graphviz lay it out if it is installed. */
json_t *read_dot(const char *path);

size_t dot_count(const json_t *dot, const char *table);
/* These fail if there is no such task or edge. */
const char *dot_task(const json_t *dot, uint64_t id, const char *key);
const char *dot_edge(const json_t *dot, uint64_t from, uint64_t to, const char *key);
uint64_t dot_parent(const json_t *dot, uint64_t id);

#endif
