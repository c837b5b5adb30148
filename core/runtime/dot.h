/* Writing Graphviz. */
#ifndef HEDDLE_RUNTIME_DOT_H
#define HEDDLE_RUNTIME_DOT_H

#include <heddle/heddle.h>

#include <glib.h>

/* Appends `text` as a quoted string. */
void dot_quote(GString *out, const char *text);

/* Hands text to the program, in memory that it can free. */
hd_status text_export(const char *text, char **exported);

#endif
