/* Writing Graphviz. */
#ifndef HEDDLE_RUNTIME_DOT_H
#define HEDDLE_RUNTIME_DOT_H

#include "words.h"

/* Appends `text` as a quoted string. */
void dot_quote(prose *out, const char *text);
/* The same for prose, which it finishes. */
void dot_quote_label(prose *out, prose *label);

#endif
