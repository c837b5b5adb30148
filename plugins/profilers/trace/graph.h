/* Where and when each task ran, and which tasks it followed, gathered from events in any order. */
#ifndef HEDDLE_TRACE_GRAPH_H
#define HEDDLE_TRACE_GRAPH_H

#include "paged.h"

#include <heddle-plugin/profiler.h>

typedef struct placement {
    uint64_t begin, end;
    uint16_t lane;
    bool ran;
} placement;

typedef struct launch_note {
    uint8_t way; /* an hd_way, or 0 if the task was never launched */
    bool chained;
} launch_note;

typedef struct graph {
    paged tasks;
    uint64_t slot_count;
    paged links;
    uint64_t link_count;
} graph;

/* `self` is all zero. */
void graph_init(graph *self, uint64_t most_events);
void graph_free(const graph *self);
/* The errno of a failure that lost part of the graph, or zero. */
int graph_error(const graph *self);

/* A spool_visitor, with a graph as its context. */
void graph_add(void *context, const hd_profile_event *event);

/* The block, or the piece of a paused run, that ended last. */
placement graph_last_run(graph *self, uint64_t task);

launch_note graph_launch(graph *self, uint64_t task);

/* `first` is its HD_PROFILE_RUN. It may not use the graph. */
typedef void predecessor_visitor(void *context, const placement *first, const placement *last,
                                 uint32_t hazard);

/* Visits, once each, the predecessors of `task` that ran. Of several hazards between one pair, the
 * lowest is given. */
void graph_visit_predecessors(graph *self, uint64_t task, predecessor_visitor *visit,
                              void *context);

#endif
