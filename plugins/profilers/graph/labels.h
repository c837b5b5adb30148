/* The words on tasks and edges. Each function appends the inside of a Graphviz string. */
#ifndef HEDDLE_GRAPH_LABELS_H
#define HEDDLE_GRAPH_LABELS_H

#include "tasks.h"

void label_time(GString *text, uint64_t nanoseconds);
void label_task(GString *text, const hd_profile_host *profile, const task *self);

/* A line for each reason why `to` follows `from`. `hazards` are those that were reported. */
void label_edge(GString *text, const hd_profile_host *profile, const task *from, const task *to,
                uint32_t hazards);

#endif
