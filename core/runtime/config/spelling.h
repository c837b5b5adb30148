/* Help with a name that is not known. */
#ifndef HEDDLE_RUNTIME_CONFIG_SPELLING_H
#define HEDDLE_RUNTIME_CONFIG_SPELLING_H

#include <glib.h>

/* Such as `did you mean "fifo"? (choices: debug, fifo, ws)`. The caller frees it. */
char *spelling_advice(const char *word, const GPtrArray *choices);

#endif
