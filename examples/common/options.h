/* Command-line options, from a table. */
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

#include "problem.h"

#define MAX_SETTINGS 24

/* What the options that may be repeated were given, in order. Several can share a list. The caller
 * gives `items` room for argc of them. */
typedef struct mentions {
    struct mention {
        const struct setting *option;
        const char *text;
    } * items;
    size_t count;
} mentions;

/* An option. Whichever of `count`, `flag`, `real`, `text` and `list` is set says what it takes, and
 * that variable holds the default. A table ends with an empty row. */
typedef struct setting {
    const char *name;
    const char *help;
    size_t *count;
    size_t most;
    bool may_be_zero;
    bool *flag;
    double *real; /* finite, and not negative */
    const char **text;
    mentions *list;
    const char *value; /* what the help calls it; "N" if NULL */
    char letter;       /* for a short form; may be 0 */
    bool *given;       /* set if the option is there; may be NULL */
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
