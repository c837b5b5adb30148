/* Command-line options, from a table. */
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

#include "problem.h"

#define MAX_SETTINGS 16

/* An option that takes a whole number, or with `flag` in place of `count`, none. The variable holds
 * the default. A table ends with an empty row. */
typedef struct setting {
    const char *name;
    const char *help;
    size_t *count;
    size_t most;
    bool may_be_zero;
    bool *flag;
} setting;

/* What every example takes, beside its table. */
typedef struct arguments {
    bool json;
    bool help;
    char **operands; /* ends with NULL */
} arguments;

outcome options_parse(int argc, char **argv, const setting *table, arguments *found);
/* Prints a line for each option, and the exit statuses. A default of zero is not shown. */
void options_describe(const setting *table);

/* Decimal digits alone. */
bool parse_count(const char *word, size_t *count);

#endif
