/* Reads the groups of a file in the configuration's syntax by a table. Whatever fails has printed a
 * message with file and line. */
#ifndef HEDDLE_CLI_LAB_SIM_FIELDS_H
#define HEDDLE_CLI_LAB_SIM_FIELDS_H

#include "../../cli.h"

/* Types of rows beside those of options. Of the first, only `node` is read. */
#define FIELD_LIST ((hd_option_type)100)
#define FIELD_RATE ((hd_option_type)101) /* such as "25 GB/s"; bytes a second */

typedef struct field {
    const hd_node *node; /* NULL if the group does not have it */
    const char *text;
    int64_t integer;
    double real;
} field;

/* Fills a field for each row, from the group or else from the row's default, if it has one. `what`
 * is such as "a link". */
bool read_fields(const hd_node *group, const char *what, const hd_option *rows, size_t count,
                 field *fields);
bool read_field(const hd_node *node, const hd_option *row, field *value);

/* A lone value or group stands for a list of one, and NULL for an empty one. NULL past the last. */
const hd_node *list_item(const hd_node *list, size_t index);

/* Returns false. */
bool bad_node(const hd_node *node, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
