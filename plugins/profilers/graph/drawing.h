/* Writes tasks in the language of Graphviz, one statement on each line. */
#ifndef HEDDLE_GRAPH_DRAWING_H
#define HEDDLE_GRAPH_DRAWING_H

#include "common/output.h"
#include "tasks.h"

/* The tasks are linked and marked. `notice`, unless NULL, heads the file and the picture; it needs
 * no escaping. A failure is left in `file`. */
void drawing_write(const tasks *all, const hd_profile_host *profile, const char *notice,
                   output *file);

#endif
