/* Shorthand for graphs. Each call must succeed, but for try_replay. */
#ifndef HEDDLE_TESTS_RECORDER_H
#define HEDDLE_TESTS_RECORDER_H

#include "script.h"

#include <heddle/graph.h>

#define begin_graph(on, ...) begin_graph_as(on, &(hd_graph_desc){__VA_ARGS__})
#define replay(on, ...) replay_at(on, &(hd_replay_desc){__VA_ARGS__}, __FILE__, __LINE__)
#define try_replay(on, ...) hd_replay((on)->runtime, &(hd_replay_desc){__VA_ARGS__}, NULL)

hd_graph *begin_graph_as(const rig *on, const hd_graph_desc *desc);
hd_task replay_at(const rig *on, const hd_replay_desc *desc, const char *file, int line);
hd_buffer *make_graph_scratch(hd_graph *graph, size_t size);

/* An ended graph, "chain", that adds `length` to the number in its one buffer of 8 bytes. */
hd_graph *record_chain(const rig *on, unsigned length);

#endif
