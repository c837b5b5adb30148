/* A table that is filled once and printed as text or as JSON, the same in every locale. */
#ifndef HEDDLE_STATS_TABLE_H
#define HEDDLE_STATS_TABLE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct table {
    bool json;
    GPtrArray *headings;
    GPtrArray *cells; /* row after row, already formatted */
} table;

table table_create(bool json);

/* Each adds the next cell. A heading that has not been seen yet starts a column, so every row must
 * have the same headings. In JSON, a time's key ends in _ns and a share lies between 0 and 1. */
void table_add_name(table *self, const char *heading, const char *name);
void table_add_count(table *self, const char *heading, uint64_t count);
void table_add_time(table *self, const char *heading, uint64_t nanoseconds);
void table_add_bytes(table *self, const char *heading, uint64_t bytes);
void table_add_share(table *self, const char *heading, double share);

/* Appends aligned columns, or an array of objects, and frees the table. */
void table_finish(table *self, GString *text);

#endif
